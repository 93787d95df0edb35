"""Usage: onnx_models.py FOLDER. Writes small models and inputs for the tests, in the runtimes' Python."""

import os
import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

os.chdir(sys.argv[1])
RANDOM = np.random.default_rng(0)


def save(name, text, opset=20, **weights):
    """Each node is named after its first result."""
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}]> g {text}')
    for node in model.graph.node:
        node.name = node.output[0]
    for key, shape in weights.items():
        values = RANDOM.standard_normal(shape, np.float32) / 4
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, key))
    onnx.save(model, f"{name}.onnx")


save(
    "block",
    """(int64[batch, length] ids) => (float[batch, length, 16] y)
    <float one = {1}, float half = {0.5}, float root = {1.4142135}> {
      x = Gather(table, ids)
      up = MatMul(x, w1)
      scaled = Div(up, root)
      erf = Erf(scaled)
      gate = Add(erf, one)
      gated = Mul(up, gate)
      gelu = Mul(gated, half)
      down = MatMul(gelu, w2)
      sum = Add(x, down)
      y = LayerNormalization(sum, gain)
    }""",
    table=(50, 16),
    w1=(16, 64),
    w2=(64, 16),
    gain=(16,),
)
np.savez("ids.npz", ids=np.arange(40).reshape(2, 20))
np.savez("other_name.npz", tokens=np.arange(40).reshape(2, 20))
np.save("floats.npy", np.ones((2, 20), np.float32))
Path("test_data_set_0").mkdir()
onnx.save_tensor(onnx.numpy_helper.from_array(np.arange(6).reshape(2, 3)), "test_data_set_0/input_0.pb")

# The logarithm shows the digits that Erf loses near zero.
save("log_of_erf", "(float[2] x) => (float[2] y) { erf = Erf(x) y = Log(erf) }")
np.save("small.npy", np.array([1e-5, 0.5], np.float32))

save(
    "quotient",
    """(int64[2] a, int64[2] b) => (int64[2] y) <int64 one = {1}> {
      size = Abs(a)
      inverse = Div(one, size)
      times = Mul(inverse, b)
      y = Neg(times)
    }""",
)
np.savez("pair.npz", a=np.array([2, 1]), b=np.array([7, 7]))

save("product", "(float[8, 64] x) => (float[8, 64] y) { up = MatMul(x, w) y = Relu(up) }", w=(64, 64))
save("root", "(float[4] x) => (float[4] y) { low = Neg(x) root = Sqrt(low) y = Exp(root) }")
np.save("ones.npy", np.ones(4, np.float32))
