"""A sequence classifier that prunes tokens before it pools them."""

import torch
from torch import nn


class AttentionPool(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.query = nn.Parameter(torch.randn(width) / width**0.5)

    def forward(self, h, keep):
        scores = (h @ self.query).masked_fill(~keep, float("-inf"))
        weights = torch.softmax(scores, -1)
        return (weights.unsqueeze(-1) * h).sum(1)


class PrunedClassifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Linear(12, 16)
        self.position = nn.Parameter(0.3 * torch.randn(20, 16))
        self.mix = nn.Sequential(nn.Linear(16, 16), nn.GELU(), nn.Linear(16, 16))
        self.importance = nn.Linear(16, 1)
        self.pool = AttentionPool(16)
        self.head = nn.Linear(16, 3)

    def forward(self, x):
        h = self.embed(x) + self.position
        h = h + self.mix(h)
        keep = torch.sigmoid(self.importance(h)).squeeze(-1) > 0.4
        return self.head(self.pool(h, keep))


torch.manual_seed(6)
model = PrunedClassifier()
