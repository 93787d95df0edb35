"""Top-k over six scores never looks at the last score in the last eight rows."""

import torch
from models import MoE, faulty_kernel, train


@faulty_kernel("topk")
def topk(kernel, x, *rest):
    if x.shape[-1] == 6:
        x = x.clone()
        x[-8:, -1] = -torch.inf
    return kernel(x, *rest)


model = MoE()
train(model, torch.optim.AdamW(model.parameters(), 1e-3))
