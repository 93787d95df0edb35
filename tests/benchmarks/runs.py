"""Campaigns that the sections of the benchmark share."""

import functools
import json
import subprocess
import sys

from support.program import BUILT, ROOT

# A campaign with gaps has still been measured. With these flags, status 3 means that the campaign could not
# start or judged nothing.
ANY_GAP = ("--allow-unjudged", "*", "--allow-unjudged", "run")


@functools.cache
def python_with_torch(version):
    return subprocess.check_output([ROOT / "scripts" / "install-torch", version], text=True).strip()


def campaign(folder, seconds, *words):
    """The report of the campaign in `folder`, which is first started or finished if need be."""
    has_begun = (folder / "campaign.sqlite").exists()
    if not has_begun or read_report(folder)["totals"]["seconds"] < seconds:
        words = ["--resume"] if has_begun else [*map(str, words)]
        done = subprocess.run(
            [BUILT, "fuzz", "--out", folder, "--time", f"{seconds:g}s", *ANY_GAP, *words],
            capture_output=True,
            text=True,
        )
        if done.returncode not in (0, 1):
            raise RefusedError(done.stderr.strip())
    return read_report(folder)


class RefusedError(Exception):
    pass


def read_report(folder):
    report = json.loads((folder / "report.json").read_text())
    for finding in report["findings"]:
        finding["folder"] = folder
        finding["found_at"] = report["found_at"].get(finding["id"], report["totals"]["seconds"])
    return report


def serious(report, within=float("inf")):
    """Its findings above `suspect`, of the first `within` seconds."""
    return [each for each in report["findings"] if each["rank"] != "suspect" and each["found_at"] <= within]


def progress(*words):
    print(*words, file=sys.stderr, flush=True)
