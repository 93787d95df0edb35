"""Calls for each second of processor time, the workers' included, with one job and with two.

Usage, from tests/: python3 -m benchmarks.job_scaling CALLS FUZZ_ARGUMENT...
"""

import ctypes
import json
import os
import resource
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from benchmarks.runs import ANY_GAP
from support.program import BUILT

PR_SET_CHILD_SUBREAPER = 36


def rate(jobs, calls, seed, words):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with tempfile.TemporaryDirectory() as out:
        command = [
            BUILT,
            "fuzz",
            f"--jobs={jobs}",
            f"--calls={calls}",
            f"--seed={seed}",
            "--out",
            out,
            *ANY_GAP,
            *words,
        ]
        assert subprocess.run(command, capture_output=True).returncode in (0, 1)
        made = json.loads(Path(out, "report.json").read_text())["totals"]["calls"]
    with suppress(ChildProcessError):
        while True:
            os.wait()
    return made / (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)


if __name__ == "__main__":
    # So that the time of a worker which outlasts its fork server is counted too.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    for seed in (1, 2):
        one, two = (rate(jobs, sys.argv[1], seed, sys.argv[2:]) for jobs in (1, 2))
        print(f"seed {seed}: one job {one:.0f}, two jobs {two:.0f}, ratio {two / one:.2f}", flush=True)
