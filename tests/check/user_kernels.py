"""Kernels as a user writes them. Those whose names say how they err have a planted fault."""

import os

import torch
import torch.nn.functional as F


def softmax(x):
    wide = x.float()
    e = (wide - wide.amax(-1, keepdim=True)).exp()
    return (e / e.sum(-1, keepdim=True)).to(x.dtype)


def softmax_without_shift(x):
    e = x.float().exp()
    return (e / e.sum(-1, keepdim=True)).to(x.dtype)


def reference(x, w, eps):
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + eps) * w


def rms_norm(x, w, eps):
    wide = x.double()
    return (wide * w / (wide.square().sum(-1, keepdim=True) / x.shape[-1] + eps).sqrt()).to(x.dtype)


def rms_norm_drops_tail(x, w, eps):
    whole = x[:, : x.shape[-1] // 8 * 8 or None].double()
    return (x.double() * w / (whole.square().sum(-1, keepdim=True) / x.shape[-1] + eps).sqrt()).to(x.dtype)


def doubled(x):
    return 2 * x


def doubled_ignores_strides(x):
    return 2 * x if x.is_contiguous() else 3 * x


def doubled_wrong_past_100(x):
    return torch.where(x.abs() > 100, x, 2 * x)


def doubled_on_a_short_grid(x):
    return torch.cat([2 * x[:65535], x[65535:]])


def doubled_in_place(x):
    return x.mul_(2)


def doubled_dies_on_odd_rows(x):
    if x.shape[-1] % 2 == 1 and x.shape[-1] > 4:
        os.abort()
    return 2 * x


class Squared(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return x * x

    @staticmethod
    def backward(context, grad):
        return grad * context.saved_tensors[0]


def squared(x):
    return x * x


def squared_with_half_the_slope(x):
    return Squared.apply(x)


def by_numpy(x):
    return torch.from_numpy(x.numpy().cumsum(-1)).tanh()


def tanh_of_sums(x):
    return x.double().cumsum(-1).tanh().to(x.dtype)


def tanh_of_sums_in_half(x):
    return x.half().float().cumsum(-1).tanh()


def layer_norm(x, w, b):
    return F.layer_norm(x.double(), w.shape, w.double(), b.double()).to(x.dtype)


def row_sum(x):
    return x.sum(-1)


def sum_of_halves(x):
    return sum(part.sum(-1) for part in x.chunk(2, -1))


def sum_in_narrow_accumulator(x):
    return sum(part.sum(-1) for part in x.split(16, -1))


def weighted_mean(x, w):
    return (torch.softmax(w, -1) * x).sum(-1)


def weighted_mean_scaled_late(x, w):
    weights = (w - w.amax()).exp()
    return (weights * x).sum(-1) / weights.sum()


def sum_left_to_right(x):
    return torch.from_numpy(x.numpy().cumsum(-1)[:, -1].copy())


def row_mean(x):
    return x.mean(-1)


def mean_of_scaled_terms(x):
    return sum((x * (1 / x.shape[-1])).unbind(-1))


def exp(x):
    return x.exp()


def exp_in_base_two(x):
    return (x * 1.4426950408889634).exp2()


def causal_attention(q, k, v):
    return F.scaled_dot_product_attention(q[None], k[None], v[None], is_causal=True)[0]


def attention_that_fills_masked_scores(q, k, v):
    scores = q @ k.T / q.shape[-1] ** 0.5
    return scores.masked_fill(torch.ones_like(scores, dtype=torch.bool).triu(1), -torch.inf).softmax(-1) @ v


def gathered(table, rows):
    return table[rows]
