"""A pose regressor with a reprojection loss."""

import torch
from torch import nn


class Rigid(nn.Module):
    def forward(self, points, pose):
        quaternion = nn.functional.normalize(torch.cat([torch.ones_like(pose[:, :1]), pose[:, :3]], -1))
        real, axis = quaternion[:, None, :1], quaternion[:, None, 1:].expand_as(points)
        twice = 2 * torch.linalg.cross(axis, points)
        return points + real * twice + torch.linalg.cross(axis, twice) + pose[:, None, 3:]


class Pinhole(nn.Module):
    def __init__(self):
        super().__init__()
        self.focal = nn.Parameter(torch.tensor(1.2))
        self.register_buffer("offset", torch.tensor([0.0, 0.0, 2.0]))

    def forward(self, points):
        points = points + self.offset
        return self.focal * points[..., :2] / points[..., 2:]


class PoseNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.pose = nn.Sequential(
            nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 16), nn.ReLU(), nn.Linear(16, 6)
        )
        self.rigid = Rigid()
        self.camera = Pinhole()

    def forward(self, features, points, pixels):
        return (self.camera(self.rigid(points, self.pose(features))) - pixels).abs().mean()


torch.manual_seed(10)
model = PoseNet()
