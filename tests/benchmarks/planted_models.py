"""Gives `judge` training scripts with a planted fault, and the same without it. Run it from tests/.

Usage: python3 -m benchmarks.planted_models TORCH_TARGET JAX_TARGET [FOLDER] [NAME...]

JAX's environment needs Flax and Optax. FOLDER has the scripts and their index.json. A fault is caught if the
run fails. It is blamed rightly if the first finding's first module is one that the fault touches or a part of
one, or if a fault in compiled code has a finding that names the compiled function.
"""

import collections
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from support.program import BUILT

OWN = Path(__file__).parent / "planted_faults"


def report_of(script, target, *, has_fault):
    with tempfile.TemporaryDirectory() as scratch:
        command = [BUILT, "judge", "--target", target, "--out", "out", script]
        environment = {**os.environ, "FAULT": str(int(has_fault))}
        subprocess.run(command, cwd=scratch, env=environment, capture_output=True, check=False)
        return json.loads(Path(scratch, "out", "report.json").read_text())


def is_blamed_rightly(fault, finding):
    if fault["region"] and fault["region"].rpartition(".")[2] in finding["call"]:
        return True
    first = [*finding["modules"], ""][0]
    return any(f"{first}.".startswith(f"{each}.") for each in fault["modules"]) or not (
        fault["modules"] or fault["region"]
    )


def main(torch, jax, folder=OWN, *names):
    counts = collections.Counter()
    for fault in json.loads(Path(folder, "index.json").read_text()):
        if names and fault["name"] not in names:
            continue
        script, target = Path(folder, fault["file"]).resolve(), {"torch": torch, "jax": jax}[fault["library"]]
        planted, healthy = (report_of(script, target, has_fault=each) for each in (True, False))
        first = next((each for each in planted["findings"] if each["fails_run"]), None)
        is_right = first is not None and is_blamed_rightly(fault, first)
        counts.update([f"planted: {planted['outcome']}", f"healthy: {healthy['outcome']}"])
        counts["blamed rightly"] += is_right
        blamed = first and (first["call"].partition(";")[0][:50], first["modules"][:2])
        words = (
            f"{planted['outcome']:10} {'right' if is_right else 'WRONG':5} healthy {healthy['outcome']:10}"
        )
        print(words, fault["name"], blamed, flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main(*sys.argv[1:])
