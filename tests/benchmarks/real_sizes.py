"""Holds `assert_accurate` to results at real sizes, and measures its time and memory.

Run it from tests/, with a Python that has the wheel, PyTorch and NumPy:

    python -m benchmarks.real_sizes verdicts [--device cuda] [--scale 1] [--only GLOB]
    python -m benchmarks.real_sizes costs
"""

import argparse
import fnmatch
import json
import subprocess
import sys
import time
import warnings
from collections import Counter
from pathlib import Path

import torch
import torch.nn.functional as F

import ulpfuzz
from benchmarks.real_size_cases import FAULTY, SOUND


def verdict_on(result, reference, inputs):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            accuracy = ulpfuzz.assert_accurate(result, reference, *inputs)
        except ulpfuzz.Undecided as error:
            return "undecided", str(error)
        except AssertionError as error:
            return "fails", str(error)
    return "suspect" if accuracy.verdict == "suspect" else "passes", accuracy.text


def is_close(result, reference, inputs):
    try:
        torch.testing.assert_close(result, reference(*inputs))
    except AssertionError:
        return False
    return True


def verdicts(options):
    counts = {}
    for label, table in (("sound", SOUND), ("faulty", FAULTY)):
        counts[label] = Counter()
        for name in fnmatch.filter(table, options.only):
            case = table[name](options.scale, options.device)
            start = time.perf_counter()
            verdict, text = verdict_on(*case)
            seconds = time.perf_counter() - start
            counts[label].update(["cases", verdict, *([] if is_close(*case) else ["assert_close rejects"])])
            print(f"{label:6} {name:36} {verdict:9} {seconds:5.1f} s  {text.splitlines()[0]}", flush=True)
    return counts


def softmax(x):
    return x.softmax(-1)


def in_numpy(a, b):
    return a.numpy() @ b.numpy()


# Each has its inputs' shapes for a scale, the function, and the float64 function that it is measured against.
COSTS = {
    "product": (lambda scale: [(int(2048 * scale), 2048), (2048, 2048)], torch.matmul, in_numpy),
    "softmax": (lambda scale: [(int(4096 * scale), 4096)], softmax, softmax),
    "attention": (
        lambda scale: [(1, int(4 * scale), 2048, 128)] * 3,
        F.scaled_dot_product_attention,
        F.scaled_dot_product_attention,
    ),
}


def megabytes(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def seconds_of(function, *arguments):
    # A BLAS keeps its threads spinning for a moment after a call.
    time.sleep(0.3)
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def cost(options):
    """Measures one function in a process of its own, so that the peak of memory is its own."""
    shapes, function, wide_function = COSTS[options.only]
    ulpfuzz.assert_accurate(torch.ones(2), torch.abs, torch.ones(2))
    inputs = [torch.randn(shape) for shape in shapes(options.scale)]
    result = function(*inputs)
    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    ulpfuzz.assert_accurate(result, function, *inputs)
    added = megabytes("VmHWM") - before
    wide = [each.double() for each in inputs]
    times = [
        (seconds_of(ulpfuzz.assert_accurate, result, function, *inputs), seconds_of(wide_function, *wide))
        for _ in range(5)
    ]
    judging, float64 = map(min, zip(*times))
    operands = sum(each.nbytes for each in (*inputs, result)) / 2**20
    return {
        "seconds": judging,
        "times float64": judging / float64,
        "operands MB": operands,
        "added MB": added,
    }


def costs(_options):
    def measured(name, scale):
        words = ["-m", "benchmarks.real_sizes", "cost", "--only", name, "--scale", str(scale)]
        return json.loads(subprocess.check_output([sys.executable, *words]))

    figures = {}
    for name in COSTS:
        small, large = measured(name, 0.5), measured(name, 5)
        figures[name] = measured(name, 1) | {
            "ten times the rows, times the time": large["seconds"] / small["seconds"],
            "at five times the rows": large,
        }
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("section", choices=["verdicts", "costs", "cost"])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--only", default="*")
    options = parser.parse_args()
    section = {"verdicts": verdicts, "costs": costs, "cost": cost}[options.section]
    print(json.dumps(section(options), indent=1))


if __name__ == "__main__":
    main()
