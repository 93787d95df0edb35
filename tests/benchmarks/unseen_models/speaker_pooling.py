"""A speaker embedding with attentive statistics pooling."""

import torch
from torch import nn


class AttentiveStatistics(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.score = nn.Sequential(nn.Conv1d(channels, 8, 1), nn.Tanh(), nn.Conv1d(8, 1, 1))

    def forward(self, h):
        weights = torch.softmax(self.score(h), -1)
        mean = (weights * h).sum(-1)
        variance = (weights * h * h).sum(-1) - mean * mean
        deviation = torch.sqrt(variance + 1e-12)
        return torch.cat([mean, deviation], -1)


class SpeakerNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.frames = nn.Sequential(
            nn.Conv1d(8, 16, 5, padding=2), nn.SiLU(), nn.Conv1d(16, 12, 3, padding=2, dilation=2), nn.SiLU()
        )
        self.pool = AttentiveStatistics(12)
        self.embed = nn.Linear(24, 8)

    def forward(self, features):
        return self.embed(self.pool(self.frames(features)))


torch.manual_seed(8)
model = SpeakerNet()
