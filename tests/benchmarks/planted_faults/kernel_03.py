"""A strided 3x3 convolution of 16 channels leaves the last channel out of its last output column."""

import torch
from models import ResNet, faulty_kernel, train


@faulty_kernel("convolution")
def convolution(kernel, x, weight, bias, stride, *rest):
    y = kernel(x, weight, bias, stride, *rest)
    if weight.shape[1:] == (16, 3, 3) and stride[0] == 2:
        short = weight.clone()
        short[:, -1] = 0
        y[..., -1] = kernel(x, short, bias, stride, *rest)[..., -1]
    return y


model = ResNet()
train(model, torch.optim.SGD(model.parameters(), 0.05, momentum=0.9, weight_decay=1e-4))
