"""From its eleventh call on rows of 40, the in-place tanh of a GRU cell is 0.4% too small."""

import itertools

import torch
from models import Tagger, faulty_kernel, train

calls = itertools.count(1)


@faulty_kernel("tanh_")
def tanh_(kernel, x):
    kernel(x)
    if x.shape[-1] == 40 and next(calls) > 10:
        x.mul_(0.996)
    return x


model = Tagger(torch.nn.GRU)
train(model, torch.optim.RMSprop(model.parameters(), 1e-3))
