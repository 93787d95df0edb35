"""An image classifier with a focal loss."""

import torch
from torch import nn


class FocalLoss(nn.Module):
    def __init__(self, gamma):
        super().__init__()
        self.gamma = gamma

    def forward(self, logits, labels):
        entropy = nn.functional.cross_entropy(logits, labels, reduction="none")
        weight = (1 - torch.exp(-entropy)) ** self.gamma
        return (weight * entropy).mean()


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(3, 8, 3), nn.ReLU(), nn.Conv2d(8, 8, 3, stride=2), nn.ReLU(), nn.Flatten()
        )
        self.head = nn.Linear(32, 4)
        self.loss = FocalLoss(0.5)
        nn.init.normal_(self.head.weight, std=1.6)

    def forward(self, images, labels):
        return self.loss(self.head(self.features(images)), labels)


torch.manual_seed(11)
model = Classifier()
