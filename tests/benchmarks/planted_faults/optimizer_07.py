"""The library's AdamW step applies weight decay twice to matrices of 48 by 64."""

import sys

import torch
from models import FAULT, Llama, train

adam = sys.modules["torch.optim.adam"]
true_step = adam._single_tensor_adam


def single_tensor_adam(weights, *rest, lr, weight_decay, **options):
    for weight in weights:
        if weight.shape == (48, 64):
            weight.mul_(1 - lr * weight_decay)
    true_step(weights, *rest, lr=lr, weight_decay=weight_decay, **options)


if FAULT:
    adam._single_tensor_adam = single_tensor_adam

model = Llama()
train(model, torch.optim.AdamW(model.parameters(), 3e-3, weight_decay=0.1, foreach=False))
