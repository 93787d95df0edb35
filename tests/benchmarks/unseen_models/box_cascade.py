"""Two stages of box regression, of which the second is trained on the first one's boxes."""

import torch
from torch import nn


class BoxCoder(nn.Module):
    def forward(self, boxes, centres, sizes):
        extent = boxes[:, 2:] - boxes[:, :2]
        shift = (centres - (boxes[:, :2] + boxes[:, 2:]) / 2) / extent
        scale = torch.log(sizes / extent)
        return torch.cat([shift, scale], -1)


class Cascade(nn.Module):
    def __init__(self):
        super().__init__()
        self.trunk = nn.Sequential(
            nn.Conv2d(3, 8, 3),
            nn.ReLU(),
            nn.Conv2d(8, 8, 3),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(72, 24),
            nn.ReLU(),
        )
        self.first = nn.Linear(24, 4)
        self.second = nn.Linear(24, 4)
        self.coder = BoxCoder()
        self.register_buffer("anchor", torch.tensor([0.4, 0.4, 0.6, 0.6]))

    def forward(self, crops, centres, sizes):
        h = self.trunk(crops)
        targets = self.coder(self.anchor + 0.2 * self.first(h), centres, sizes)
        return nn.functional.smooth_l1_loss(self.second(h), targets)


torch.manual_seed(9)
model = Cascade()
