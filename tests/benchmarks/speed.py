"""Judged calls a second on ten small ops, beside the loops of bare_loops.py."""

import json
import statistics
import subprocess
import tempfile
from pathlib import Path

from benchmarks.runs import campaign, python_with_torch
from support.program import repeated

VERSION = "2.14.1"
APIS = [f"torch.{each}" for each in ("add", "log1p", "sum", "cumsum", "matmul", "gather", "softmax")]
APIS += [f"torch.nn.functional.{each}" for each in ("layer_norm", "max_pool2d", "conv2d")]
OPTIONS = ["--max-elements", "64", "--jobs", "1", "--oracle", "reference", "--dtype", "float32"]


def loops(seconds):
    command = [python_with_torch(VERSION), Path(__file__).with_name("bare_loops.py"), str(seconds)]
    return json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))


def measure(_out, seed, scale):
    seconds = 30 * scale
    # On both sides of the campaign, since the speed of a shared host drifts.
    before = loops(seconds / 10)
    with tempfile.TemporaryDirectory() as folder:
        words = ["--target", f"torch@{VERSION}", "--seed", seed, *OPTIONS, *repeated("--api", APIS)]
        totals = campaign(Path(folder), seconds, *words)["totals"]
    after = loops(seconds / 10)
    bare, opinfo = (statistics.mean([before[each], after[each]]) for each in ("bare", "opinfo"))
    rate = totals["judged"] / totals["seconds"]
    return {
        "version": VERSION,
        "seconds": seconds,
        "judged_a_second": round(rate),
        "mean_elements": round(totals["elements"] / totals["judged"], 1),
        "blocks": totals["blocks"],
        "bare_a_second": round(bare),
        "opinfo_a_second": round(opinfo),
        "of_bare": round(rate / bare, 3),
        "times_opinfo": round(rate / opinfo, 1),
    }
