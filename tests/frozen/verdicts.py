"""Compares verdicts with those of verdicts.json, or stores them there under ULPFUZZ_TEST_FREEZE=1."""

import json
import os
from pathlib import Path

FILE = Path(__file__).with_name("verdicts.json")


def store(paths):
    """Each verdict has a line of its own, so that a difference names its case."""
    blocks = []
    for path, verdicts in sorted(paths.items()):
        lines = [f"  {json.dumps(name)}: {json.dumps(each)}" for name, each in sorted(verdicts.items())]
        blocks.append(f" {json.dumps(path)}: {{\n" + ",\n".join(lines) + "\n }")
    FILE.write_text("{\n" + ",\n".join(blocks) + "\n}\n")


def assert_frozen(path, seen):
    paths = json.loads(FILE.read_text())
    if os.environ.get("ULPFUZZ_TEST_FREEZE") == "1":
        store({**paths, path: seen})
        return
    frozen = paths[path]
    differences = [
        f"{name}\n    was {frozen.get(name, 'absent')}\n    is  {seen.get(name, 'absent')}"
        for name in sorted({*frozen, *seen})
        if frozen.get(name, "absent") != seen.get(name, "absent")
    ]
    if differences:
        raise AssertionError(f"{len(differences)} verdicts of '{path}' differ:\n" + "\n".join(differences))
