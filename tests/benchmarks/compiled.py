"""Gives compiled programs to `judge`: reductions of public bug reports, and healthy ones. Run it from tests/.

Each runs on the last version that has its bug, and on the last that has none. ulpfuzz installs those.
"""

import collections
import json
import subprocess
import tempfile
from pathlib import Path

from support.program import BUILT

LINES = (Path(__file__).parent / "compiled_programs.jsonl").read_text().splitlines()
PROGRAMS = {each["id"]: each for each in map(json.loads, LINES)}
OUTCOMES = {0: "pass", 1: "fail", 3: "incomplete"}


def outcome_of(program, version):
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "program.py").write_text(program["script"])
        command = [BUILT, "judge", "--target", f"{program['library']}@{version}", "program.py"]
        return OUTCOMES[subprocess.run(command, cwd=scratch, capture_output=True, check=False).returncode]


def main():
    counts = collections.defaultdict(collections.Counter)
    for name, program in PROGRAMS.items():
        runs = [("buggy", each) for each in program["bad_versions"][-1:]]
        runs += [("fixed" if runs else "healthy", each) for each in program["good_versions"][-1:]]
        for kind, version in runs:
            outcome = outcome_of(program, version)
            counts[kind][outcome] += 1
            print(f"{outcome:10} {name} on {version}", flush=True)
    for kind, outcomes in counts.items():
        print(f"Of {outcomes.total()} {kind} programs: {dict(outcomes)}")


if __name__ == "__main__":
    main()
