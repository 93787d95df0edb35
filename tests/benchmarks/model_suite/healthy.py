"""Models that are finite on their whole ranges, and on which sound targets differ only by rounding."""

import torch
import torch.nn.functional as F
from torch import nn


def classifier():
    return nn.Sequential(
        nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 32), nn.GELU(), nn.Linear(32, 5), nn.LogSoftmax(-1)
    )


def convolutional():
    layers = (nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(8, 8, 3))
    return nn.Sequential(*layers, nn.GroupNorm(2, 8), nn.SiLU(), nn.Flatten(), nn.Linear(72, 4))


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(100, 16), nn.Linear(16, 100)
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(16, 2, 32, 0.0, batch_first=True) for _ in range(2)
        )

    def forward(self, ids):
        h = self.embed(ids)
        mask = torch.full((ids.shape[1],) * 2, -torch.inf).triu(1)
        for block in self.blocks:
            h = block(h, mask)
        return F.cross_entropy(self.head(h)[:, :-1].flatten(0, 1), ids[:, 1:].flatten())


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv, self.gain = nn.Linear(16, 48), nn.Parameter(torch.ones(16))

    def forward(self, x):
        q, k, v = self.qkv(x * (x.pow(2).mean(-1, keepdim=True) + 1e-6).rsqrt() * self.gain).chunk(3, -1)
        future = torch.ones(x.shape[1], x.shape[1], dtype=torch.bool).triu(1)
        return (q @ k.mT / 4).masked_fill(future, -torch.inf).softmax(-1) @ v


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.head = nn.GRU(8, 12, batch_first=True), nn.Linear(12, 2)

    def forward(self, x):
        return F.normalize(self.head(self.cell(x)[0]), dim=-1)


class Router(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate, self.experts = nn.Linear(16, 4), nn.Linear(16, 4)

    def forward(self, x):
        shares, chosen = self.gate(x).softmax(-1).topk(2)
        return (shares * self.experts(x).gather(-1, chosen)).sum(-1), chosen
