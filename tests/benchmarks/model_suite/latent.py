"""Small models with a NaN or an infinity that uniform inputs do not show. cases.jsonl has their ranges."""

import torch
import torch.nn.functional as F
from torch import nn


def mlp(*widths, act=nn.ReLU):
    layers = [each for a, b in zip(widths, widths[1:]) for each in (nn.Linear(a, b), act())]
    return nn.Sequential(*layers[:-1])


class Siamese(nn.Module):
    def __init__(self):
        super().__init__()
        self.encode = mlp(16, 32, 8)

    def forward(self, a, b):
        return (self.encode(a) - self.encode(b)).pow(2).sum(-1).sqrt()


class DeadFeatures(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = mlp(48, 64, 24)
        self.body[-1].bias.data.fill_(0.25)

    def forward(self, x):
        h = self.body(x).relu()
        return h / h.norm(dim=-1, keepdim=True)


class PaddedAttention(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.qkv = nn.Embedding(5000, 16), nn.Linear(16, 48)

    def forward(self, ids):
        q, k, v = self.qkv(self.embed(ids)).chunk(3, -1)
        return (q @ k.mT / 4).masked_fill((ids == 4711)[:, None], -torch.inf).softmax(-1) @ v


class LearnedSparsity(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate, self.value = mlp(12, 32, 16, act=nn.GELU), nn.Linear(12, 16)

    def forward(self, x):
        scores = self.gate(x)
        return scores.masked_fill(scores < 0.03, -torch.inf).softmax(-1) * self.value(x)


class Entropy(nn.Module):
    def __init__(self):
        super().__init__()
        self.policy = mlp(64, 128, 10)

    def forward(self, x):
        p = (self.policy(x) * 10).softmax(-1)
        return -(p * p.log()).sum(-1)


class Discriminator(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(3, 8, 3), nn.LeakyReLU(), nn.Flatten(), nn.Linear(8 * 14 * 14, 1))

    def forward(self, image):
        return -(1 - torch.sigmoid(self.body(image.float() / 255) * 16)).log().mean()


class Variational(nn.Module):
    def __init__(self):
        super().__init__()
        self.encode = mlp(128, 64, 64, 8)

    def forward(self, x):
        mean, log_variance = self.encode(x).chunk(2, -1)
        return (mean**2 + log_variance.exp() - log_variance).sum(-1)


class AngularMargin(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.centres = mlp(32, 64, 16, act=nn.Tanh), nn.Parameter(torch.randn(10, 16))

    def forward(self, x):
        cosine = F.normalize(self.embed(x)) @ F.normalize(self.centres).T
        return (cosine.acos() + 0.5).cos()


class Standardise(nn.Module):
    def __init__(self):
        super().__init__()
        self.filter, self.head = nn.Conv1d(2, 4, 5), nn.Linear(28, 1)

    def forward(self, x):
        h = self.filter(x)
        return self.head((h - h.mean(-1, keepdim=True)) / h.std(-1, keepdim=True))


class OnePassVariance(nn.Module):
    def __init__(self):
        super().__init__()
        self.project, self.gain = nn.Linear(24, 6), nn.Parameter(torch.ones(6))

    def forward(self, x):
        h = self.project(x) + 30
        mean = h.mean(-1, keepdim=True)
        return self.gain * (h - mean) * ((h * h).mean(-1, keepdim=True) - mean * mean + 1e-6).rsqrt()


class PowerPooling(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 4, 5)

    def forward(self, image):
        return (self.conv(image) + 2.2).pow(2.5).mean((2, 3)).pow(0.4)


class HalfEnergy(nn.Module):
    def __init__(self):
        super().__init__()
        self.q, self.k = nn.Linear(64, 64), nn.Linear(64, 64)

    def forward(self, x):
        with torch.autocast("cpu", torch.float16):
            return (self.q(x) @ self.k(x).mT / 8).softmax(-1)


class GaussianProcess(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Linear(8, 8)

    def forward(self, x):
        h = self.features(x)
        kernel = (-(h[:, None] - h).pow(2).sum(-1)).exp()
        return torch.linalg.cholesky(kernel).diagonal().log().sum()


class Perspective(nn.Module):
    def __init__(self):
        super().__init__()
        self.camera = mlp(6, 32, 3, act=nn.Tanh)

    def forward(self, x):
        point = self.camera(x)
        return point[:, :2] / (point[:, 2:] + 0.3)


class GuardedBranch(nn.Module):
    def __init__(self):
        super().__init__()
        self.route, self.expert = nn.Linear(32, 1), nn.Linear(32, 4)

    def forward(self, x):
        if self.route(x).mean() > 1.2:
            return (self.expert(x) + 1.5).log()
        return self.expert(x)


class MaskedRoot(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = mlp(40, 40, 4, act=nn.SiLU)

    def forward(self, x):
        h = self.body(x) + 1.8
        return torch.where(h > 0, h.sqrt(), 0.0)


class Recurrence(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.rate = nn.Embedding(2000, 16), nn.Linear(16, 1)

    def forward(self, ids):
        return (self.rate(self.embed(ids)) * 2).cumsum(1).exp().log1p()


class TokenDepth(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.place = nn.Embedding(3000, 24), nn.Parameter(torch.randn(12, 24))
        self.head = mlp(12 * 24, 32, 1)

    def forward(self, ids):
        return (self.head((self.embed(ids) + self.place).flatten(1)) + 1.4).sqrt()


class Buckets(nn.Module):
    """No gradient leads from the result to the input."""

    def __init__(self):
        super().__init__()
        self.effects = nn.Parameter(torch.randn(24, 9))

    def forward(self, x):
        buckets = torch.bucketize(x, torch.linspace(-0.8, 0.8, 8))
        return (self.effects[torch.arange(24), buckets].sum(-1) + 24).log()
