"""A classifier that passes its features through the Poincare ball."""

import torch
from torch import nn


class ToBall(nn.Module):
    def forward(self, v):
        norm = v.norm(dim=-1, keepdim=True).clamp_min(1e-7)
        return torch.tanh(norm) * v / norm


class ToTangent(nn.Module):
    def forward(self, p):
        norm = p.norm(dim=-1, keepdim=True).clamp_min(1e-7)
        return torch.atanh(norm) * p / norm


class HyperbolicNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(40, 32), nn.LeakyReLU(), nn.Linear(32, 12))
        self.to_ball = ToBall()
        self.to_tangent = ToTangent()
        self.head = nn.Linear(12, 5)

    def forward(self, x):
        return self.head(self.to_tangent(self.to_ball(self.encoder(x))))


torch.manual_seed(14)
model = HyperbolicNet()
