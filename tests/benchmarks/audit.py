"""Checks a campaign's findings above `suspect` without the engine's reference or bounds.

Usage, from tests/: python3 -m benchmarks.audit CAMPAIGN_FOLDER

A finding holds if its reproducer fails on every failing target and passes on every passing one, and
if a second opinion on the value agrees with the expected one and not with the observed one. Whether
the library documents the behaviour is left to the reader. The targets' Pythons need mpmath.
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.runs import read_report, serious

SECOND_OPINION = Path(__file__).with_name("second_opinion.py")
SECOND_SLOPE = Path(__file__).with_name("second_slope.py")


def fails(python, reproducer):
    return subprocess.run([python, reproducer], capture_output=True, check=False).returncode != 0


def audit(finding, report):
    """Whether the finding holds, and the evidence."""
    pythons = {target["name"]: target["python"] for target in report["targets"]}
    folder = finding["folder"]
    reproducer = folder / finding["reproducer"]
    for name in finding["failing"] + finding["passing"]:
        if fails(pythons[name], reproducer) != (name in finding["failing"]):
            return False, f"the reproducer does the opposite on {name}"
    if finding["element"] is None:
        return True, "no value to check"
    if finding["relation"]:
        return True, "the library disagrees with itself"
    command = [pythons[finding["failing"][0]], SECOND_OPINION, finding["op"], reproducer]
    if finding["oracle"] == "gradient":
        command[1:3] = SECOND_SLOPE, folder / finding["case"]
    opinion = subprocess.run(command, capture_output=True, text=True, check=False)
    return opinion.returncode == 0, (opinion.stdout or opinion.stderr).strip().splitlines()[-1]


def audit_all(pairs):
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        yield from pool.map(lambda pair: audit(*pair), pairs)


def main(folder):
    report = read_report(folder)
    findings = serious(report)
    held = 0
    for finding, (holds, evidence) in zip(findings, audit_all([(each, report) for each in findings])):
        held += holds
        print(f"{'holds' if holds else 'DOUBT'}  {finding['id']:22} {evidence}", flush=True)
    print(f"{held} of {len(findings)} hold")
    return 0 if held == len(findings) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
