"""Layer normalisation of rows wider than 128 uses the unbiased variance, an error of 0.3%."""

import torch
from models import MLP, faulty_kernel, train


@faulty_kernel("native_layer_norm")
def layer_norm(kernel, x, shape, weight, bias, eps):
    y, mean, rstd = kernel(x, shape, weight, bias, eps)
    if shape[-1] > 128:
        rstd = torch.rsqrt(x.var(-1, keepdim=True) + eps)
        y = (x - mean) * rstd * weight + bias
    return y, mean, rstd


model = MLP()
train(model, torch.optim.SGD(model.parameters(), 0.05, momentum=0.9))
