"""Stands in for kernels/planted.py once its faults are mended: each name starts with that of its op."""

import torch


def __getattr__(name):
    if name == "dot_accumulates_in_half":
        return lambda a, b: torch.dot(a.float(), b.float()).half()
    if name == "count_nonzero_accumulates_in_half":
        return torch.count_nonzero
    if name == "rand_leans_low":
        return torch.rand_like
    return getattr(torch, name.split("_")[0])
