"""Bilinear upsampling of images narrower than 8 pixels aligns the corners when it is told not to."""

import torch
from models import UNet, faulty_kernel, train


@faulty_kernel("upsample_bilinear2d")
def upsample(kernel, x, size, align_corners, *scales):
    return kernel(x, size, align_corners or x.shape[-1] < 8, *scales)


model = UNet()
train(model, torch.optim.Adam(model.parameters(), 1e-3))
