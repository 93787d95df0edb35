"""A double: the real runtimes of ONNX, with one node's result made 1% too large.

CORRUPT_NODE names the node. With CORRUPT_FROM=2 the fault needs a graph of two nodes, as a fusion's does.
"""

import os
import sys

import onnx


def corrupted(source):
    model = onnx.load_from_string(source) if isinstance(source, bytes) else onnx.load(source)
    nodes = model.graph.node
    at = next((i for i, each in enumerate(nodes) if each.name == os.environ["CORRUPT_NODE"]), None)
    if at is not None and len(nodes) >= int(os.environ.get("CORRUPT_FROM", "1")):
        result, nodes[at].output[0] = nodes[at].output[0], "sound result"
        model.graph.initializer.append(onnx.helper.make_tensor("fault", onnx.TensorProto.FLOAT, [], [1.01]))
        nodes.insert(at + 1, onnx.helper.make_node("Mul", ["sound result", "fault"], [result]))
    return model.SerializeToString()


def corrupt(owner, method):
    plain = getattr(owner, method)

    def load(self, model, *args, **kwargs):
        return plain(self, corrupted(model), *args, **kwargs)

    setattr(owner, method, load)


if "openvino" in sys.modules:
    corrupt(sys.modules["openvino"].Core, "read_model")
else:
    corrupt(sys.modules["onnxruntime"].InferenceSession, "__init__")
