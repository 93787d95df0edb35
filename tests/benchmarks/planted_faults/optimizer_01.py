"""Fused AdamW does not update the elements of a parameter that do not fill a vector of 16."""

import torch
from models import GPT, faulty_kernel, train


@faulty_kernel("_fused_adamw_")
def fused_adamw(kernel, weights, *rest, **options):
    tails = [weight.detach().view(-1)[weight.numel() // 16 * 16 :] for weight in weights]
    before = [tail.clone() for tail in tails]
    kernel(weights, *rest, **options)
    for tail, old in zip(tails, before):
        tail.copy_(old)


model = GPT(dropout=0.1)
train(model, torch.optim.AdamW(model.parameters(), 1e-3, fused=True))
