"""Judged calls a second and the engine's memory, beside a plain Python loop on the same host.

Usage: python3 tests/benchmarks/throughput.py PYTHON_WITH_TORCH [SECONDS]
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAM = Path(__file__).resolve().parents[2] / "build" / "bin" / "ulpfuzz"

# What a user writes without a fuzzer: random inputs, and the library's own float64 as the truth.
PLAIN_LOOP = """
import sys, time, torch
torch.set_num_threads(1)
ops = [torch.exp, torch.tanh, torch.erf, torch.sigmoid, lambda x: x.sum(0), lambda x: x.softmax(1)]
calls, start = 0, time.monotonic()
while time.monotonic() - start < float(sys.argv[1]):
    for op in ops:
        x = torch.randn(8, 8)
        torch.testing.assert_close(op(x), op(x.double()).float())
        calls += 1
print(calls / (time.monotonic() - start))
"""


def peak_megabytes(pid):
    for line in Path(f"/proc/{pid}/status").read_text().splitlines():
        if line.startswith("VmHWM:"):
            return int(line.split()[1]) / 1024
    return 0


def campaign(python, seconds, *options):
    """The totals of the report, and the most memory that the engine held, workers apart."""
    with tempfile.TemporaryDirectory() as out:
        command = [PROGRAM, "fuzz", "--target", f"torch@{python}", "--time", f"{seconds}s", "--seed", "1"]
        command += ["--described-only", "--fail-on", "none", "--out", out, *options]
        engine = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        peak = 0
        while engine.poll() is None:
            peak = max(peak, peak_megabytes(engine.pid))
            time.sleep(0.1)
        if engine.returncode != 0:
            sys.exit(f"the campaign ended with status {engine.returncode}: {' '.join(map(str, command))}")
        return json.loads((Path(out) / "report.json").read_text())["totals"], peak


def main(python, seconds="60"):
    plain = float(subprocess.check_output([python, "-c", PLAIN_LOOP, "5"]))
    print(f"plain loop with assert_close: {plain:,.0f} calls/s")
    for options in (["--max-elements", "64", "--jobs", "1"], []):
        totals, peak = campaign(python, seconds, *options)
        rate = totals["judged"] / totals["seconds"]
        valid = totals["valid"] / (totals["calls"] - totals["near_misses"])
        print(
            f"ulpfuzz {' '.join(options) or 'with its defaults'}: {rate:,.0f} judged/s "
            f"({rate / plain:.2f} of the loop), {valid:.1%} valid, "
            f"engine peak {peak:.0f} MB"
        )


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
