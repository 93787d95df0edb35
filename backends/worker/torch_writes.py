"""What a PyTorch call writes to, besides its results."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from torch_wrappers import is_wrapper


def version_of(tensor: torch.Tensor) -> int:
    return 0 if tensor.is_inference() else int(tensor._version)


def overlap(a: torch.Tensor, b: torch.Tensor) -> bool:
    def end(x: torch.Tensor) -> int:
        last = sum((size - 1) * stride for size, stride in zip(x.shape, x.stride()))
        return int(x.data_ptr() + (last + 1) * x.element_size())

    # A wrapper of another library's array has no address, so only the tensor itself is known to overlap it.
    if is_wrapper(a) or is_wrapper(b):
        return a is b and bool(a.numel())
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
