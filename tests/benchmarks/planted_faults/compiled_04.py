"""Inductor's lowering of average pooling counts the padding when it is told not to."""

import torch
from models import FAULT, UNet, aten, disable_graph_caches
from torch._inductor import lowering

true_lowering = lowering.lowerings[aten.avg_pool2d.default]


def avg_pool2d(x, size, stride=(), padding=0, ceil_mode=False, count_include_pad=True, divisor_override=None):
    return true_lowering(x, size, stride, padding, ceil_mode, True, divisor_override)


disable_graph_caches()
if FAULT:
    lowering.lowerings[aten.avg_pool2d.default] = avg_pool2d

model = UNet().eval()
with torch.no_grad():
    results = torch.compile(model)(*model.batch()[0])
print(results.mean((0, 1, 2)))
