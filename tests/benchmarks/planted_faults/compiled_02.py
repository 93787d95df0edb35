"""Inductor lowers tanh to a rational approximation that is up to 2% off."""

import torch
from models import FAULT, MLP, aten, disable_graph_caches
from torch._inductor import lowering
from torch._inductor.virtualized import ops


def rational_tanh(x):
    def constant(value):
        return ops.constant(value, torch.float32)

    x = ops.minimum(ops.maximum(x, constant(-3.0)), constant(3.0))
    return x * (constant(27.0) + x * x) / (constant(27.0) + constant(9.0) * x * x)


disable_graph_caches()
if FAULT:
    lowering.lowerings[aten.tanh.default] = lowering.make_pointwise(rational_tanh)

model = MLP().eval()


@torch.compile
def predict(x):
    return model(x).log_softmax(-1)


with torch.no_grad():
    for _ in range(2):
        results = predict(*model.batch()[0])
        print(results.mean(0))
