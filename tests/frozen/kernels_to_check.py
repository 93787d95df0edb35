"""The kernels of the frozen checks, and their references."""

import torch


def doubled(x):
    return 2 * x


def doubled_with_faults(x):
    """It has one kind of fault at each length from 2 to 7."""
    faults = {
        2: lambda: 2.001 * x,
        3: lambda: x * torch.nan,
        4: lambda: 2 * x[1:],
        5: lambda: 2 * x.double(),
        6: lambda: x.mul_(2),
        7: lambda: torch.where(x.abs() > 1e30, x, 2 * x),
    }
    return faults.get(len(x), lambda: 2 * x)()


def left_tail(x):
    return torch.special.ndtr(x)


def left_tail_again(x):
    return torch.special.ndtr(x)


def row_sum(x):
    return x.sum(-1)


def sum_in_order(x):
    return sum(x.unbind(-1))
