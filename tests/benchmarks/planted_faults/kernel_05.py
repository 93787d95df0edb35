"""A bfloat16 matrix product drops the terms that do not fill a group of 8."""

import torch
from models import GPT, faulty_kernel, train


@faulty_kernel("addmm")
def addmm(kernel, bias, a, b, **options):
    if a.dtype == torch.bfloat16:
        end = a.shape[1] // 8 * 8
        a, b = a[:, :end], b[:end]
    return kernel(bias, a, b, **options)


model = GPT()
train(model, torch.optim.AdamW(model.parameters(), 1e-3), autocast=True)
