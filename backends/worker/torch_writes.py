"""What a PyTorch call writes to, besides its results."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch


def version_of(tensor: torch.Tensor) -> int:
    return 0 if tensor.is_inference() else int(tensor._version)


def overlap(a: torch.Tensor, b: torch.Tensor) -> bool:
    def end(x: torch.Tensor) -> int:
        last = sum((size - 1) * stride for size, stride in zip(x.shape, x.stride()))
        return int(x.data_ptr() + (last + 1) * x.element_size())

    return bool(a.numel() and b.numel() and a.data_ptr() < end(b) and b.data_ptr() < end(a))


def shares_memory(result: torch.Tensor, given: Any) -> bool:
    try:
        return bool(result.untyped_storage().data_ptr() == given.untyped_storage().data_ptr())
    except (AttributeError, RuntimeError, ValueError):  # One of them is no tensor with a storage.
        return False


def stated_targets(api: str, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    """The arguments that the call's name or keywords say it writes to, even if no value changes."""
    is_in_place = kwargs.get("inplace") or api.endswith("__setitem__") or (api[-1] == "_" and api[-2] != "_")
    return [*(args[:1] if is_in_place else ()), kwargs.get("out")]


def running_statistics(
    input: Any,
    running_mean: Any,
    running_var: Any,
    weight: Any = None,
    bias: Any = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> list[tuple[Any, Any]]:
    """Each argument that `batch_norm` writes to, with its new value in described steps."""
    if not training or running_mean is None or running_var is None:
        return []
    x, axes = input.to(running_mean.dtype), [0, *range(2, input.dim())]
    return [
        (old, torch.add(torch.mul(old, 1 - momentum), torch.mul(new, momentum)))
        for old, new in ((running_mean, torch.mean(x, axes)), (running_var, torch.var(x, axes)))
    ]


# For APIs whose descriptions leave out what they write.
UPDATES = {"torch.nn.functional.batch_norm": running_statistics}
