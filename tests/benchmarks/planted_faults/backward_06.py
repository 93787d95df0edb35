"""The backward pass of a fused RMS norm averages over one element too few, an error of about 0.1%."""

import torch
from models import FAULT, Llama, train


class FusedRMS(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight):
        rstd = torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-6)
        ctx.save_for_backward(x, weight, rstd)
        return x * rstd * weight

    @staticmethod
    def backward(ctx, grad):
        x, weight, rstd = ctx.saved_tensors
        unit, scaled = x * rstd, grad * weight
        count = x.shape[-1] - 1 if FAULT else x.shape[-1]
        along = (scaled * unit).sum(-1, keepdim=True) / count
        return (scaled - unit * along) * rstd, (grad * unit).flatten(0, -2).sum(0)


class FusedRMSNorm(torch.nn.RMSNorm):
    def forward(self, x):
        return FusedRMS.apply(x, self.weight)


model = Llama()
model.blocks[1].norm2 = FusedRMSNorm(48)
train(model, torch.optim.AdamW(model.parameters(), 1e-3))
