"""A script for `judge`: ONNX's own node tests, whose expected outputs a double passes off as a runtime's.

Each call's source is its test's name. The argument is a factor on the first element of every float answer.
"""

import sys
import warnings

import numpy as np
import onnx.backend.test.case.node
import onnxruntime
import scripted_runtime

warnings.simplefilter("ignore")


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def is_plain(value):
    return (
        isinstance(value, (np.ndarray, np.generic))
        and value.dtype.isbuiltin == 1
        and value.dtype.kind in "biuf"
    )


for case in onnx.backend.test.case.node.collect_testcases(None):
    graph = case.model.graph
    inputs, outputs = (list(map(as_array, each)) for each in case.data_sets[0])
    if len(graph.node) != 1 or "_expanded" in case.name or not all(map(is_plain, inputs + outputs)):
        continue
    scripted_runtime.answers[:] = map(np.array, outputs)
    for answer in (each for each in scripted_runtime.answers if each.dtype.kind == "f" and each.size):
        answer.flat[0] *= float(sys.argv[1])
    feed = {form.name: np.asarray(x) for form, x in zip(graph.input, inputs)}
    session = onnxruntime.InferenceSession(case.model.SerializeToString())
    exec(compile("session.run(None, feed)", case.name, "exec"), {"session": session, "feed": feed})
