"""Runs `ulpfuzz check` on kernels of Liger and torchao, each against a plain PyTorch reference.

Usage, from tests/: python3 -m benchmarks.library_kernels PROGRAM PYTHON [NAME...] [--out DIR] [--time S]

PROGRAM is ulpfuzz, and PYTHON has PyTorch, Triton, liger-kernel and torchao. Only pairs whose names contain a
NAME are run. Liger's kernels run on Triton's interpreter, whose bfloat16 is unreliable, so the pairs take
float32 and float16. These kernels are in wide use, so each finding is either news or a false alarm.
"""

import argparse
import json
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

HERE = Path(__file__).resolve().parent
OUTCOMES = {0: "pass", 1: "fail", 3: "incomplete"}

ROWS = "x: {0}[B,N]"
NORM = "x: {0}[B,N], w: {0}[N], eps=1e-6"
GATED = "a: {0}[B,N], b: {0}[B,N]"
LOGITS = "x: {0}[B,V], t: int64[B] < V or -100"
PAIRED = "x: {0}[B,V], y: {0}[B,V]"
HEAD = "x: {0}[B,H], w: {0}[V,H], t: int64[B] < V or -100"
ROTARY = "q: {0}[B,G*H,T,2*D], k: {0}[B,H,T,2*D], cos: {0}[1,T,D], sin: {0}[1,T,D]"
GROUPS = "x: {0}[B,32*G]"
# The first tensor holds logarithms of probabilities, and the target has no gradient.
DIVERGENCE = ["--range", "x=-16:0", "--no-grad", "y"]
ANGLES = ["--range", "cos=-1:1", "--range", "sin=-1:1", "--no-grad", "cos", "--no-grad", "sin"]
# The interpreter runs one program at a time, so the sizes that count programs stay small.
LIMITS = {"B": 24, "G": 4, "C": 8, "H": 8, "T": 16, "D": 64, "L": 4096, "N": 8192, "V": 8192}
BOTH = ("float32", "float16")

# By the kernel's name in its file: the arguments, the dtypes, and further flags.
LIGER = {
    "rms_norm": (NORM, BOTH, []),
    "gemma_rms_norm": (NORM, BOTH, []),
    "add_rms_norm": ("x: {0}[B,N], r: {0}[B,N], w: {0}[N], eps=1e-6", BOTH, []),
    "layer_norm": ("x: {0}[B,N], w: {0}[N], b: {0}[N], eps=1e-5", BOTH, []),
    "group_norm": ("x: {0}[B,G*C,L], w: {0}[G*C], b: {0}[G*C], groups=G, eps=1e-5", BOTH, []),
    "poly_norm": ("x: {0}[B,N], w: {0}[3], b: {0}[1], eps=1e-6", ["float32"], ["--range=-8:8"]),
    "dyt": ("x: {0}[B,N], alpha: {0}[1], w: {0}[N], b: {0}[N]", BOTH, []),
    "swiglu": (GATED, BOTH, []),
    "geglu": (GATED, BOTH, []),
    "relu_squared": (ROWS, BOTH, []),
    "rope": (ROTARY, BOTH, ANGLES),
    "softmax": (ROWS, BOTH, []),
    "sparsemax": (ROWS, ["float32"], []),
    "cross_entropy": (LOGITS, BOTH, ["--writes", "x"]),
    "smoothed_cross_entropy": (LOGITS + ", smoothing=0.1", BOTH, []),
    "capped_cross_entropy": (LOGITS + ", cap=30.0", BOTH, []),
    "linear_cross_entropy": (HEAD, ["float16"], ["--range=-8:8"]),
    "kl_div": (PAIRED, BOTH, [*DIVERGENCE, "--range", "y=0:1"]),
    "jsd": (PAIRED, ["float32"], [*DIVERGENCE, "--range", "y=-16:0"]),
    "tvd": (PAIRED, BOTH, ["--range=0:1", "--no-grad", "y"]),
}
TORCHAO = {
    "int8_rows": (ROWS, ["float32"], []),
    "int8_asymmetric": (ROWS, ["float32"], []),
    "int4_groups": (GROUPS, ["float32"], []),
    "int4_asymmetric_groups": (GROUPS, ["float32"], []),
    "fake_int8": (
        "x: {0}[B,N], scale: {0}[B]",
        ["float32"],
        ["--grad", "--no-grad", "scale", "--range", "scale=0.001:1"],
    ),
    "float8_tensor": (ROWS, ["float32"], []),
    "float8_rows": (ROWS, ["float32"], []),
    "mxfp8": (GROUPS, ["float32"], []),
    "mxfp4": (GROUPS, ["float32"], []),
    "nvfp4": ("x: {0}[B,16*G]", ["float32"], []),
}


def pairs():
    """Each pair's name, its kernel as FILE:FUNCTION, and its flags. The reference is FUNCTION_reference."""
    # Liger copies strided inputs itself, while torchao takes views of them.
    for file, table, common in ("liger_pairs", LIGER, "--grad"), ("torchao_pairs", TORCHAO, "--contiguous"):
        for name, (arguments, dtypes, flags) in table.items():
            for dtype in dtypes:
                kernel = f"{HERE / file}.py:{name}"
                sizes = [each for each in LIMITS if each in arguments and table is LIGER]
                limits = [f"--size={each}=1:{LIMITS[each]}" for each in sizes]
                yield f"{name}-{dtype}", kernel, ["--args", arguments.format(dtype), common, *flags, *limits]


def check(options, kernel, flags, out):
    command = [options.program, "check", kernel, "--ref", f"{kernel}_reference", *flags]
    command += ["--target", f"torch@{options.python}", "--out", out, "--seed", "1", "--jobs", "1"]
    command += ["--time", options.time] if options.time else []
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    # After any other status, a report in the folder would be an earlier run's.
    if run.returncode not in OUTCOMES or not (out / "report.json").exists():
        return run.returncode, run.stderr.strip().splitlines()[-3:]
    report = json.loads((out / "report.json").read_text())
    lines = [f"{each['rank']}: {each['summary']}" for each in report["findings"]]
    return run.returncode, lines + [
        f"unjudged {each['what']}: {each['reason']}" for each in report["unjudged"]
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("program")
    parser.add_argument("python")
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--out", type=Path, help="keeps each pair's output in a folder of its name")
    parser.add_argument("--time", help="seconds for each pair")
    options = parser.parse_intermixed_args()
    chosen = [pair for pair in pairs() if any(name in pair[0] for name in options.names or [""])]
    if not chosen:
        parser.error(f"no pair has such a name; there are {', '.join(pair[0] for pair in pairs())}")
    counts = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for name, kernel, flags in chosen:
            status, lines = check(options, kernel, flags, (options.out or Path(scratch)) / name)
            outcome = OUTCOMES.get(status, "error")
            counts[outcome] += 1
            print(f"{name}: {status} ({outcome})", *lines, sep="\n    ", flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items())))


if __name__ == "__main__":
    main()
