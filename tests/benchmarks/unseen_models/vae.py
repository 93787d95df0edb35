"""A variational autoencoder for small images, which returns its negative evidence lower bound."""

import torch
from torch import nn


class Gaussian(nn.Module):
    def __init__(self, width, latent):
        super().__init__()
        self.mean = nn.Linear(width, latent)
        self.log_variance = nn.Linear(width, latent)

    def forward(self, h, noise):
        mean, log_variance = self.mean(h), self.log_variance(h)
        divergence = 0.5 * (mean**2 + log_variance.exp() - 1 - log_variance).sum(-1)
        return mean + noise * torch.exp(0.5 * log_variance), divergence


class Bernoulli(nn.Module):
    def forward(self, logits, x):
        p = torch.sigmoid(logits)
        return -(x * torch.log(p) + (1 - x) * torch.log(1 - p)).sum(-1)


class VAE(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(64, 32), nn.Softplus(), nn.Linear(32, 32), nn.Softplus())
        self.posterior = Gaussian(32, 12)
        self.decoder = nn.Sequential(nn.Linear(12, 32), nn.Softplus(), nn.Linear(32, 64))
        self.likelihood = Bernoulli()
        nn.init.normal_(self.decoder[2].weight, std=0.65)

    def forward(self, x, noise):
        z, divergence = self.posterior(self.encoder(x), noise)
        return (self.likelihood(self.decoder(z), x) + divergence).mean()


torch.manual_seed(1)
model = VAE()
