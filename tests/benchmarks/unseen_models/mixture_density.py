"""A recurrent mixture density network, which returns its negative log likelihood."""

import torch
from torch import nn


class MixtureLoss(nn.Module):
    def forward(self, raw, target):
        logits, mean, log_scale = raw.chunk(3, -1)
        scale = torch.exp(log_scale)
        density = torch.exp(-0.5 * ((target - mean) / scale) ** 2) / (2.5066283 * scale)
        return -torch.log((torch.softmax(logits, -1) * density).sum(-1)).mean()


class Forecaster(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn = nn.GRU(6, 24, batch_first=True)
        self.head = nn.Linear(24, 9)
        self.loss = MixtureLoss()
        nn.init.normal_(self.head.weight, std=0.8)

    def forward(self, history, target):
        return self.loss(self.head(self.rnn(history)[0][:, -1]), target)


torch.manual_seed(15)
model = Forecaster()
