"""For one shape of filter, the in-place lerp of Adam's first moment forgets the old value."""

import torch
from models import ResNet, faulty_kernel, train


@faulty_kernel("lerp_.Scalar")
def lerp_(kernel, start, end, weight):
    if start.shape == (16, 16, 3, 3):
        start.zero_()
    return kernel(start, end, weight)


model = ResNet()
train(model, torch.optim.Adam(model.parameters(), 1e-3, foreach=False))
