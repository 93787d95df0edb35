"""A Siamese network with a contrastive loss."""

import torch
from torch import nn


class Distance(nn.Module):
    def forward(self, a, b):
        return torch.sqrt(((a - b) ** 2).sum(-1))


class Siamese(nn.Module):
    def __init__(self):
        super().__init__()
        self.tower = nn.Sequential(
            nn.Conv2d(1, 4, 3),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Flatten(),
            nn.Linear(36, 16),
            nn.Tanh(),
            nn.Linear(16, 8),
        )
        self.distance = Distance()

    def forward(self, left, right, same):
        d = self.distance(self.tower(left), self.tower(right))
        return (same * d**2 + (1 - same) * torch.relu(1 - d) ** 2).mean()


torch.manual_seed(4)
model = Siamese()
