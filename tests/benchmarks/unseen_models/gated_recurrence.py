"""A sequence model with gated linear attention in its parallel form."""

import torch
from torch import nn


class GatedLinearAttention(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.qkv = nn.Linear(width, 3 * width)
        self.forget = nn.Linear(width, width)
        nn.init.constant_(self.forget.bias, 1.0)

    def forward(self, x):
        q, k, v = self.qkv(x).chunk(3, -1)
        decay = nn.functional.logsigmoid(self.forget(x)).cumsum(1)
        q = q * torch.exp(decay)
        k = k * torch.exp(-decay)
        return (q @ k.transpose(1, 2)).tril() @ v


class SequenceModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(16, 16), nn.LayerNorm(16))
        self.mixer = GatedLinearAttention(16)
        self.head = nn.Sequential(nn.LayerNorm(16), nn.Linear(16, 4))

    def forward(self, x):
        h = self.embed(x)
        return self.head(h + self.mixer(h))


torch.manual_seed(13)
model = SequenceModel()
