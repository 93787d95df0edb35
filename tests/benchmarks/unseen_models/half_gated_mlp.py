"""Two gated feed-forward blocks, served in float16."""

import torch
from torch import nn


class GatedBlock(nn.Module):
    def __init__(self, width, hidden, std):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.gate = nn.Linear(width, hidden, bias=False)
        self.up = nn.Linear(width, hidden, bias=False)
        self.down = nn.Linear(hidden, width, bias=False)
        nn.init.normal_(self.gate.weight, std=std)
        nn.init.normal_(self.up.weight, std=std)

    def forward(self, x):
        h = self.norm(x)
        h = nn.functional.gelu(self.gate(h)) * self.up(h)
        return x + self.down(h)


class Tower(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Linear(64, 64)
        self.blocks = nn.Sequential(GatedBlock(64, 48, 0.2), GatedBlock(64, 48, 6.5))
        self.norm = nn.LayerNorm(64)
        self.head = nn.Linear(64, 4)

    def forward(self, x):
        return self.head(self.norm(self.blocks(self.embed(x))))


torch.manual_seed(3)
model = Tower().half()
