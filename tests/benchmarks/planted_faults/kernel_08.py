"""Batch normalisation of 24 channels updates its running variance with the weights of old and new swapped."""

import torch
from models import ResNet, faulty_kernel, train


@faulty_kernel("native_batch_norm")
def batch_norm(kernel, x, weight, bias, running_mean, running_var, training, momentum, eps):
    before = running_var.clone()
    out = kernel(x, weight, bias, running_mean, running_var, training, momentum, eps)
    if training and x.shape[1] == 24:
        running_var.copy_(momentum * before + (1 - momentum) * x.var((0, 2, 3)))
    return out


model = ResNet()
train(model, torch.optim.SGD(model.parameters(), 0.05), steps=1)
with torch.no_grad():
    print(model.eval()(*model.batch()[0]).softmax(-1))
