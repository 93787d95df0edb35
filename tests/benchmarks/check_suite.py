"""Runs `ulpfuzz check` on each kernel of kernel_suite/, with `assert_close` on `randn` beside it.

Run it with a Python that has PyTorch, which is also the target.
"""

import argparse
import importlib
import json
import math
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

SUITE = Path(__file__).with_name("kernel_suite")
# What a careful author tries: a small size, an odd one and a model's.
TEST_SIZES = [
    {"B": 4, "M": 16, "K": 16, "N": 64},
    {"B": 7, "M": 33, "K": 50, "N": 100},
    {"B": 32, "M": 128, "K": 128, "N": 4096},
]


def size_of(product, sizes):
    return math.prod(sizes.get(factor) or int(factor) for factor in product.split("*"))


def is_close_on_randn(kernel, reference, arguments):
    torch.manual_seed(0)
    for sizes in TEST_SIZES:
        tensors = [
            torch.randn([size_of(each, sizes) for each in shape.split(",")]).to(getattr(torch, dtype))
            for dtype, shape in re.findall(r"(\w+)\[([\w,*]+)\]", arguments)
        ]
        expected = reference(*tensors)
        try:
            torch.testing.assert_close(kernel(*tensors), expected)
        except AssertionError:
            return False
    return True


def report_of(name, reference, arguments, words, options, out):
    file = SUITE / "suite.py"
    command = [options.program, "check", f"{file}:{name}", "--ref", f"{file}:{reference.__name__}"]
    command += ["--args", arguments, *words, "--target", f"torch@{sys.executable}", "--out", out]
    command += ["--time", options.time, "--seed", options.seed, "--jobs", options.jobs]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    if not (out / "report.json").exists():
        sys.exit(f"{name}: {ended.stderr}")
    return json.loads((out / "report.json").read_text())


def summary_of(report):
    if report["outcome"] == "fail":
        found = next(each for each in report["findings"] if each["fails_run"])
        return f"{found['rank']}: {found['summary'][:150]}"
    gaps = [f"{each['what']}: {each['reason']}" for each in report["unjudged"]]
    return f"incomplete: {gaps[0][:150]}" if gaps else "passes"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these kernels")
    parser.add_argument("--program", default=Path(__file__).parents[2] / "build" / "bin" / "ulpfuzz")
    parser.add_argument("--time", default="20s")
    parser.add_argument("--seed", default="1")
    parser.add_argument("--jobs", default="1")
    parser.add_argument("--out", type=Path, help="keep each kernel's output folder here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        library = os.environ["SUITE_LIBRARY"] = f"{scratch}/libsuite.so"
        subprocess.run(["g++", "-O2", "-shared", "-fPIC", SUITE / "native.cc", "-o", library], check=True)
        sys.path.insert(0, str(SUITE))
        suite = importlib.import_module("suite")
        rows = {True: [], False: []}
        print(f"{'KERNEL':36}{'FAULT':7}{'assert_close':14}ulpfuzz check")
        for name in options.names or suite.ENTRIES:
            is_faulty, reference, arguments, words = suite.ENTRIES[name]
            is_close = is_close_on_randn(getattr(suite, name), reference, arguments)
            report = report_of(name, reference, arguments, words, options, Path(options.out or scratch, name))
            rows[is_faulty].append(
                (report["outcome"] == "fail", report["outcome"] == "incomplete", not is_close)
            )
            said = summary_of(report)
            print(
                f"{name:36}{'yes' if is_faulty else 'no':7}{'passes' if is_close else 'fails':14}{said}",
                flush=True,
            )
    for is_faulty, each in rows.items():
        by_check, incomplete, by_close = (sum(row[i] for row in each) for i in range(3))
        kind = "faulty" if is_faulty else "sound"
        print(f"Of {len(each)} {kind} kernels, check fails {by_check} and leaves {incomplete} incomplete.")
        print(f"assert_close fails {by_close} of them.")


if __name__ == "__main__":
    main()
