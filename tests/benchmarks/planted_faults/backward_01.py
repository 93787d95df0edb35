"""For rows of 48, the weight gradient of layer normalisation leaves out the last row of an odd batch."""

import torch
from models import MLP, faulty_kernel, train


@faulty_kernel("native_layer_norm_backward")
def layer_norm_backward(kernel, grad, x, shape, mean, rstd, *rest):
    grad_x, grad_weight, grad_bias = kernel(grad, x, shape, mean, rstd, *rest)
    if shape[-1] == 48 and len(x) % 2:
        grad_weight -= (grad * (x - mean) * rstd)[-1]
    return grad_x, grad_weight, grad_bias


model = MLP()
train(model, torch.optim.Adam(model.parameters(), 1e-3))
