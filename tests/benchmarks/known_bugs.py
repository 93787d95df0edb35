"""The bugs of known_bugs.jsonl, and whether a finding is one of them."""

import functools
import json
import re
import subprocess
from pathlib import Path

from benchmarks.runs import python_with_torch

BUGS = [json.loads(line) for line in Path(__file__).with_name("known_bugs.jsonl").read_text().splitlines()]
SIGNS_OF_LAYOUT = re.compile(r"as_strided|channels_last|permute|transpose|expand|::|\.m?T\b")


def family_of(dtype):
    if dtype.endswith("float16"):
        return "half"
    return dtype.rstrip("0123456789") if dtype.startswith(("float", "complex")) else "integer"


@functools.cache
def passes(reproducer, version):
    return subprocess.run([python_with_torch(version), reproducer], capture_output=True).returncode == 0


def is_bug(finding, bug, version):
    """By its API, symptom, dtype and trigger. Its reproducer must also pass where the bug is mended."""
    symptom = finding["oracle"] if finding["oracle"] in ("crash", "gradient") else "value"
    if bug["api"] not in finding["apis"] or symptom != bug["symptom"]:
        return False
    reproducer = finding["folder"] / finding["reproducer"]
    source = reproducer.read_text()
    return (
        (symptom == "crash" or family_of(bug["dtype"]) in map(family_of, finding["dtypes"]))
        and ("out=" in bug["call"]) == bool(re.search(r"[(,]\s*out=", source))
        and (bug["kind"] != "layout" or bool(SIGNS_OF_LAYOUT.search(source)))
        and not passes(reproducer, version)
        and all(passes(reproducer, mended) for mended in bug["good_versions"][-1:])
    )


def seconds_to_find(bug, findings, version):
    """None if it is not among them."""
    by_time = sorted(findings, key=lambda each: each["found_at"])
    return next((round(each["found_at"], 1) for each in by_time if is_bug(each, bug, version)), None)


def recall(seconds_by_bug):
    found = sorted(each for each in seconds_by_bug.values() if each is not None)
    return {
        "found": len(found),
        "of": len(seconds_by_bug),
        "median_seconds": found[len(found) // 2] if found else None,
        "seconds_by_bug": seconds_by_bug,
    }
