"""Models for tests/cli/test_model_search.py."""

import os

import torch
from torch import nn

EXAMPLES = [torch.tensor([7.654321, 1.0, 2.0])]


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = nn.Linear(32, 8)

    def forward(self, x):
        return (self.mix(x) + 1.9).log()


class Stack(nn.Module):
    """Two blocks share a line that fails in the forward pass. Another fails only in the backward pass."""

    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList([Block(), Block()])
        self.scale = nn.Parameter(torch.ones(32))

    def forward(self, x):
        length = (x * self.scale).pow(2).sum(-1).sqrt()
        return {"length": length, "features": [each(x) for each in self.blocks]}


def strict(image, ids, keep, scale):
    assert 0.1 <= image.double().min() <= image.double().max() <= 0.7
    assert 2 <= ids.min() <= ids.max() < 9
    # Each of these lies just outside a range, and so draws the search to it.
    return (image.float() - 0.09).log().sum() * scale + (9.5 - ids.float()).sqrt() * keep


class MaskedLogits(nn.Linear):
    def __init__(self):
        super().__init__(4, 3)

    def forward(self, x):
        return super().forward(x).masked_fill(torch.tensor([True, False, False]), -torch.inf)


def labels(x):
    return x.argmax(-1)


class Stateful(nn.Linear):
    def __init__(self):
        super().__init__(4, 3)
        self.calls = 0

    def forward(self, x):
        self.calls += 1
        return super().forward(x) / (self.calls < 20)


def secret(x):
    """Only an example comes near this pole, which has no slope and no landmark."""
    return 1 / (x[0].detach().view(torch.int32) ^ EXAMPLES[0][0].view(torch.int32)).bool().float()


def unseeded():
    torch.manual_seed(int.from_bytes(os.urandom(4), "little"))
    return nn.Linear(4, 3)


class TwoHeads(nn.Module):
    def __init__(self):
        super().__init__()
        self.tested, self.untested = nn.Linear(4, 1, bias=False), nn.Linear(4, 1, bias=False)

    def forward(self, x):
        return self.tested(x), self.untested(x)
