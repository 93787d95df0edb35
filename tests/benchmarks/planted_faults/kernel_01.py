"""GELU uses a sigmoid approximation for the columns that do not fill a vector of 16."""

import torch
from models import GPT, faulty_kernel, train


@faulty_kernel("gelu")
def gelu(kernel, x, **options):
    y = kernel(x, **options)
    start = x.shape[-1] // 16 * 16
    y[..., start:] = x[..., start:] * torch.sigmoid(1.702 * x[..., start:])
    return y


model = GPT(dropout=0.1)
train(model, torch.optim.AdamW(model.parameters(), 1e-3))
