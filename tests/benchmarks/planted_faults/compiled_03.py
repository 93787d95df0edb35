"""Inductor's decomposition of GELU's gradient rounds the constant of the normal density to 0.39."""

import torch
from models import FAULT, GPT, aten, disable_graph_caches, train
from torch._inductor import decomposition


def gelu_backward(grad, x, approximate="none"):
    return grad * (0.5 * (1 + torch.erf(x * 0.5**0.5)) + 0.39 * x * torch.exp(-0.5 * x * x))


disable_graph_caches()
if FAULT:
    decomposition.decompositions[aten.gelu_backward.default] = gelu_backward

model = GPT(dropout=0.1)
model.blocks[2].mlp.compile()
train(model, torch.optim.AdamW(model.parameters(), 1e-3))
