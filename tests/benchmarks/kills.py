"""The ordeal of tests/campaigns/test_faults.py, on a real campaign and with time for checkpoints.

Usage, from tests/: python3 -m benchmarks.kills FUZZ_ARGUMENT...
"""

import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from support.killing import Ordeal
from support.program import Program

with tempfile.TemporaryDirectory() as folder:
    ordeal = Ordeal(Program(Path(folder)), random.Random(1))
    for run in range(20):
        words = ("--resume",) if run else ("--time", "1h", *sys.argv[1:])
        ordeal.run_and_kill(("fuzz", "--out", "out", *words), seconds=0.8, workers=10)
    report = ordeal.finish("--calls", 1)
    print(
        f"20 kills of the engine and {ordeal.workers_killed} of workers"
        f"; all {len(ordeal.shown)} findings shown are kept"
    )
    print(
        f"{report['totals']['calls']} calls in {report['totals']['seconds']:.0f} s;",
        Counter(each["rank"] for each in report["findings"]),
    )
    print("Blamed on a kill:", [each["id"] for each in report["findings"] if "SIGKILL" in each["summary"]])
