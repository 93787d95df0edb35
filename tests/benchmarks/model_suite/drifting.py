"""Models with a shortcut that is accurate for usual activations, and errs more the larger they get.

Each takes its shortcut only on a target in the mode `no-onednn`, which stands in for another backend.
"""

import math

import torch
from torch import nn


class Shortcut(nn.Module):
    def __init__(self, exact, fast, gain):
        super().__init__()
        self.exact, self.fast, self.gain = exact, fast, gain

    def forward(self, x):
        return (self.exact if torch.backends.mkldnn.enabled else self.fast)(x * self.gain)


def around(*shortcut):
    return nn.Sequential(nn.Linear(32, 4), Shortcut(*shortcut))


def short_sine():
    def series(x):
        return sum((-1) ** k * x ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(5))

    return around(torch.sin, series, 1.0)


def clipped_tanh():
    return around(torch.tanh, lambda x: x.clamp(-2.2, 2.2).tanh(), 1.0)


def short_exponential():
    return around(torch.exp, lambda x: sum(x**k / math.factorial(k) for k in range(8)), 0.6)
