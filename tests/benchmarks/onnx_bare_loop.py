"""Usage: onnx_bare_loop.py SECONDS. Prints how many one-node graphs a second ONNX Runtime builds and runs.

It is the least that a tester of graphs pays: one small shape for each operator, and no value checked.
"""

import sys
import time

import numpy as np
import onnxruntime
from onnx import helper

X, ROW, INDEX = np.ones((8, 8), np.float32), np.ones(8, np.float32), np.arange(8)
CALLS = {
    "Add": [X, X],
    "Log": [X],
    "ReduceMean": [X],
    "CumSum": [X, np.array(1)],
    "MatMul": [X, X],
    "Gather": [X, INDEX],
    "Softmax": [X],
    "LayerNormalization": [X, ROW, ROW],
    "Concat": [X, X],
    "Conv": [X.reshape(1, 4, 4, 4), np.ones((2, 4, 2, 2), np.float32)],
}
OPTIONS = onnxruntime.SessionOptions()
OPTIONS.intra_op_num_threads = OPTIONS.inter_op_num_threads = 1


def build_and_run(operator, arrays):
    inputs = {f"x{i}": x for i, x in enumerate(arrays)}
    forms = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in inputs.items()
    ]
    node = helper.make_node(operator, list(inputs), ["y"], **({"axis": 0} if operator == "Concat" else {}))
    graph = helper.make_graph([node], "g", forms, [helper.make_empty_tensor_value_info("y")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    session = onnxruntime.InferenceSession(model.SerializeToString(), OPTIONS, ["CPUExecutionProvider"])
    session.run(None, inputs)


calls, start = 0, time.monotonic()
while time.monotonic() - start < float(sys.argv[1]):
    for each in CALLS.items():
        build_and_run(*each)
    calls += len(CALLS)
print(calls / (time.monotonic() - start))
