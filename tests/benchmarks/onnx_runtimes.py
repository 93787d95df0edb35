"""Measures ONNX Runtime and OpenVINO as targets. Run it from tests/. docs/onnx.md has the figures."""

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

from benchmarks.runs import campaign, serious
from support.kernels import KERNELS
from support.program import BUILT, repeated
from support.targets import ONNXRUNTIME, OPENVINO, python_of

TARGETS = {"onnxruntime": ONNXRUNTIME, "openvino": OPENVINO}
# Wrong results that were known before the targets were written: an operator, a dtype and a summary's pattern.
KNOWN = {
    "onnxruntime": [
        ("Div", "int", "Div, then Mul"),
        ("Sigmoid", "float32", ""),
        ("Elu", "float32", ""),
        ("Pow", "int64", ""),
        ("ReduceSum", "int64", ""),
        ("ReduceMax", "float", "for nan"),
    ],
    "openvino": [
        ("Softplus", "float32", "ULP"),
        ("Elu", "float32", "ULP"),
        ("Erf", "float32", "ULP"),
        ("Pow", "int64", ""),
        ("ReduceSum", "int64", ""),
        ("ReduceSum", "int32", ""),
        ("Div", "int32", ""),
        ("ReduceMax", "float32", "for -inf"),
        ("ReduceMax", "float", "for nan"),
        ("Relu", "float", "for nan"),
        ("Cast", "float", "to=float16"),
    ],
}
SMALL = "Add Log ReduceMean CumSum MatMul Gather Softmax LayerNormalization Concat Conv"
NODES = """
import onnx, sys
graph = onnx.shape_inference.infer_shapes(onnx.load(sys.argv[1])).graph
floats = {each.name for each in graph.value_info if each.type.tensor_type.elem_type == 1}
print(*(each.name for each in graph.node if each.op_type != "Constant" and each.output[0] in floats))
"""


def is_about(finding, operator, dtype, pattern):
    has_dtype = any(dtype in each for each in finding["dtypes"])
    is_named = f"onnx.{operator}" in finding["apis"] or finding["id"].startswith(f"{operator}.")
    return is_named and has_dtype and re.search(pattern, finding["summary"])


def recall(options):
    words = ["--target", TARGETS[options.runtime], "--seed", options.seed, "--jobs", 1]
    report = campaign(options.out / options.runtime, options.seconds, *words)
    findings = serious(report)
    return {
        "operators_judged": sum(each["judged"] > 0 for each in report["apis"]),
        "findings": len(findings),
        "known": {
            " ".join(known): [each["id"] for each in findings if is_about(each, *known)]
            for known in KNOWN[options.runtime]
        },
    }


def speed(options):
    def bare():
        command = [python_of(ONNXRUNTIME), Path(__file__).with_name("onnx_bare_loop.py"), "3"]
        return float(subprocess.check_output(command, env={**os.environ, "ORT_DISABLE_TELEMETRY": "1"}))

    words = ["--target", ONNXRUNTIME, "--seed", options.seed, "--jobs", 1, "--max-elements", 64]
    words += [
        "--oracle",
        "reference",
        "--dtype",
        "float32",
        *repeated("--api", [f"onnx.{x}" for x in SMALL.split()]),
    ]
    before = bare()
    with tempfile.TemporaryDirectory() as folder:
        totals = campaign(Path(folder), 30, *words)["totals"]
    loop, rate = statistics.mean([before, bare()]), totals["judged"] / totals["seconds"]
    return {"judged_a_second": round(rate), "bare_a_second": round(loop), "of_bare": round(rate / loop, 3)}


def corrupted(options):
    """Which node is blamed for a fault in each of ten nodes of --model."""
    names = subprocess.check_output([python_of(ONNXRUNTIME), "-c", NODES, options.model], text=True).split()
    outcomes = {}
    for node in random.Random(options.seed).sample(names, 10):
        environment = {
            "PYTHONPATH": str(KERNELS),
            "CORRUPT_NODE": node,
            "CORRUPT_FROM": str(options.least_nodes),
        }
        with tempfile.TemporaryDirectory() as folder:
            words = ["--target", TARGETS[options.runtime], "--import", "corrupt_runtime", "--out", folder]
            done = subprocess.run(
                [BUILT, "judge", options.model, *words],
                env=os.environ | environment,
                capture_output=True,
                text=True,
            )
        blamed = re.search(r"First bad place: ([^,]+),", done.stdout)
        outcomes[node] = blamed[1] if blamed else f"exit status {done.returncode}"
    return {"blamed": sum(node == each for node, each in outcomes.items()), "places": outcomes}


def main():
    sections = {each.__name__: each for each in (recall, speed, corrupted)}
    parser = argparse.ArgumentParser(prog="python3 -m benchmarks.onnx_runtimes", description=__doc__)
    parser.add_argument("section", choices=sections)
    parser.add_argument("--runtime", choices=TARGETS, default="onnxruntime")
    parser.add_argument("--out", type=Path, help="for recall; an unfinished campaign there goes on")
    parser.add_argument("--seconds", type=float, default=600, help="for recall")
    parser.add_argument("--model", help="for corrupted")
    parser.add_argument("--least-nodes", type=int, default=1, help="for corrupted: 2 spares the node alone")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print(json.dumps(sections[options.section](options), indent=1))


if __name__ == "__main__":
    main()
