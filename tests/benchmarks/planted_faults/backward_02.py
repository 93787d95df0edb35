"""The input gradient of a depthwise convolution with 16 groups uses a transposed filter."""

import torch
from models import UNet, faulty_kernel, train


@faulty_kernel("convolution_backward")
def convolution_backward(kernel, grad, x, weight, *rest):
    if weight.shape[:2] == (16, 1):
        weight = weight.transpose(2, 3).contiguous()
    return kernel(grad, x, weight, *rest)


model = UNet()
train(model, torch.optim.AdamW(model.parameters(), 1e-3))
