"""Blocks of libtorch_cpu that PyTorch's own OpInfo samples reach, under a campaign's probe.

The workers import this file, and each call of `run_next_entry` runs one entry of the table: every sample of
every dtype, forward and backward.
"""

import contextlib
import csv
import functools
import os
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# More than any release has entries.
CALLS = 1000
DESCRIPTION = """
op next_entry {
  arg x: tensor(float32, [4])
  out y = x
}
library torch {
  next_entry: opinfo_blocks.run_next_entry(x)
}
"""


@functools.cache
def entries():
    from torch_examples import sample_tables

    return sample_tables()[0]


def run_next_entry(x):
    from torch_examples import run_backward

    # On disk, so that the count outlives a worker that a sample kills.
    progress = Path(os.environ["OPINFO_PROGRESS"])
    done = progress.read_text().split()
    for entry in entries()[len(done) :][:1]:
        progress.write_text(" ".join([*done, "0"]))
        calls = 0
        for dtype in entry.supported_dtypes("cpu"):
            needs_grad = entry.supports_autograd and (dtype.is_floating_point or dtype.is_complex)
            with contextlib.suppress(Exception):
                for sample in entry.sample_inputs("cpu", dtype, requires_grad=needs_grad):
                    calls += 1
                    with contextlib.suppress(Exception):
                        run_backward(entry.op(sample.input, *sample.args, **sample.kwargs))
        progress.write_text(" ".join([*done, str(calls)]))
    return x.clone()


def blocks_of(campaign):
    with (campaign / "coverage" / "functions.tsv").open() as table:
        rows = csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE)
        return sum(int(row["reached"]) for row in rows if row["object"] == "libtorch_cpu.so")


def opinfo_baseline(target):
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "entries.ulp").write_text(DESCRIPTION)
        (scratch / "progress").touch()
        command = [ROOT / "build" / "bin" / "ulpfuzz", "fuzz", "--target", target, "--out", "out"]
        command += ["--descriptions", "entries.ulp", "--api", "opinfo_blocks.*", "--calls", str(CALLS)]
        command += ["--jobs", "1", "--oracle", "memory", "--feedback", "blocks", "--timeout", "5m"]
        paths = {
            "PYTHONPATH": str(Path(__file__).resolve().parent),
            "OPINFO_PROGRESS": str(scratch / "progress"),
        }
        subprocess.run(command, cwd=scratch, env=os.environ | paths, stdout=subprocess.DEVNULL, check=True)
        calls = list(map(int, (scratch / "progress").read_text().split()))
        return {"entries": len(calls), "samples": sum(calls), "blocks": blocks_of(scratch / "out")}
