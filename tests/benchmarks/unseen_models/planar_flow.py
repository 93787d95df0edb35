"""A conditional planar flow, which returns the log density of its samples."""

import torch
from torch import nn


class Planar(nn.Module):
    def __init__(self, context, size):
        super().__init__()
        self.size = size
        self.amortise = nn.Linear(context, 2 * size + 1)

    def forward(self, z, h):
        u, w, b = self.amortise(h).split([self.size, self.size, 1], -1)
        t = torch.tanh((w * z).sum(-1, keepdim=True) + b)
        log_det = torch.log(1 + (1 - t**2) * (u * w).sum(-1, keepdim=True))
        return z + u * t, log_det.squeeze(-1)


class Flow(nn.Module):
    def __init__(self):
        super().__init__()
        self.context = nn.Sequential(nn.Linear(24, 32), nn.ELU(), nn.Linear(32, 16), nn.ELU())
        self.steps = nn.ModuleList(Planar(16, 4) for _ in range(3))

    def forward(self, x, z):
        h = self.context(x)
        log_density = -0.5 * (z**2).sum(-1)
        for step in self.steps:
            z, log_det = step(z, h)
            log_density = log_density - log_det
        return log_density


torch.manual_seed(7)
model = Flow()
