"""A dropout that saves only its seed draws another mask in the backward pass."""

import torch
from models import FAULT, GPT, train


def draw_mask(like, seed, rate):
    generator = torch.Generator().manual_seed(seed)
    return (torch.rand(like.shape, generator=generator) >= rate).to(like.dtype) / (1 - rate)


class Redraw(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, seed, rate):
        ctx.seed, ctx.rate = seed, rate
        return x * draw_mask(x, seed, rate)

    @staticmethod
    def backward(ctx, grad):
        seed = ctx.seed + 1 if FAULT else ctx.seed
        return grad * draw_mask(grad, seed, ctx.rate), None, None


class SeededDropout(torch.nn.Dropout):
    def forward(self, x):
        return Redraw.apply(x, int(torch.randint(2**30, ())), self.p) if self.training else x


model = GPT(dropout=0.1)
model.blocks[0].drop = SeededDropout(0.1)
train(model, torch.optim.AdamW(model.parameters(), 1e-3))
