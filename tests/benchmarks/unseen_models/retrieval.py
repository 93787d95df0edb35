"""A retrieval model that scores queries against a learned catalogue."""

import torch
from torch import nn


class UnitLength(nn.Module):
    def forward(self, h):
        return h / h.norm(dim=-1, keepdim=True)


class Retriever(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(48, 64), nn.Tanh(), nn.Linear(64, 28), nn.ReLU())
        self.unit = UnitLength()
        self.catalogue = nn.Linear(28, 10, bias=False)

    def forward(self, query):
        return torch.log_softmax(self.catalogue(self.unit(self.encoder(query))) / 0.1, -1)


torch.manual_seed(12)
model = Retriever()
