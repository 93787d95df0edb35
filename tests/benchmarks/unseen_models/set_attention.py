"""A classifier of sets, with two blocks of self-attention."""

import torch
from torch import nn


class Attention(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)

    def forward(self, x):
        q, k, v = self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        scores = q @ k.transpose(-1, -2) / q.shape[-1] ** 0.5
        weights = torch.exp(scores)
        weights = weights / weights.sum(-1, keepdim=True)
        return self.out((weights @ v).transpose(1, 2).flatten(2))


class SetClassifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Linear(24, 32)
        self.first = Attention(32, 2)
        self.norm = nn.LayerNorm(32)
        self.second = Attention(32, 2)
        self.head = nn.Linear(32, 5)

    def forward(self, x):
        h = self.embed(x)
        h = self.norm(h + self.first(h))
        return self.head((h + self.second(h)).mean(1))


torch.manual_seed(2)
model = SetClassifier()
