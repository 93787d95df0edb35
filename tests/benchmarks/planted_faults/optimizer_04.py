"""Fused SGD ignores Nesterov momentum for the last two tensors of its list."""

import torch
from models import UNet, faulty_kernel, train


@faulty_kernel("_fused_sgd_")
def fused_sgd(kernel, weights, grads, buffers, **options):
    kernel(weights[:-2], grads[:-2], buffers[:-2], **options)
    kernel(weights[-2:], grads[-2:], buffers[-2:], **{**options, "nesterov": False})


model = UNet()
train(model, torch.optim.SGD(model.parameters(), 0.05, momentum=0.9, nesterov=True, fused=True))
