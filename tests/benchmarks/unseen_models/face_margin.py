"""A face embedding with an additive angular margin."""

import torch
from torch import nn


class AngularMargin(nn.Module):
    def __init__(self, width, classes):
        super().__init__()
        self.centres = nn.Parameter(torch.randn(classes, width))

    def forward(self, features, labels):
        cosine = nn.functional.normalize(features) @ nn.functional.normalize(self.centres).T
        sine = torch.sqrt((1 - cosine**2).abs())
        margin = 0.3 * nn.functional.one_hot(labels, len(self.centres))
        return 16 * (cosine * torch.cos(margin) - sine * torch.sin(margin))


class FaceNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.backbone = nn.Sequential(
            nn.Linear(48, 32), nn.PReLU(), nn.Linear(32, 32), nn.PReLU(), nn.Linear(32, 10, bias=False)
        )
        self.margin = AngularMargin(10, 6)

    def forward(self, x, labels):
        return nn.functional.cross_entropy(self.margin(self.backbone(x), labels), labels)


torch.manual_seed(5)
model = FaceNet()
