"""Decides which of PyTorch's calls are restated with NumPy's help. The target need not have NumPy."""

from __future__ import annotations

import importlib.util
from collections.abc import Sequence
from typing import Any

import torch

from recording import InexpressibleError, Recording
from torch_shadow import is_plain
from torch_writes import overlap

HAS_NUMPY = importlib.util.find_spec("numpy") is not None
if HAS_NUMPY:
    from torch_placed_rules import ON_STORAGE, RULES, Restatement

OWNERS = ("torch", "torch.Tensor", "torch.functional", "torch.ops.aten")
# A restatement stores an int64 for each element. Larger calls are left to their descriptions and their twins.
MOST_ELEMENTS = 1 << 22
# Models make these calls in every layer, and have other references for them.
FREQUENT = ("__getitem__", "__setitem__", "repeat_interleave", "index_put", "index_put_")
MOST_IN_FREQUENT = 1 << 16


def is_restated(name: str, tensors: Sequence[Any]) -> bool:
    if not HAS_NUMPY or name not in RULES or not all(map(is_plain, tensors)):
        return False
    if RULES[name] in ON_STORAGE:
        # A storage holds its values without a view's pending conjugation or negation.
        stored = tensors[0].untyped_storage().nbytes() // tensors[0].element_size()
        return stored <= MOST_ELEMENTS and not (tensors[0].is_conj() or tensors[0].is_neg())
    most = MOST_IN_FREQUENT if name in FREQUENT else MOST_ELEMENTS
    return all(each.numel() <= most for each in tensors)


def is_usual_form(name: str, args: Any, kwargs: Any) -> bool:
    """Descriptions cover these calls unless they have a tensor for an integer, a sorter or a lone condition."""
    if name in ("narrow", "repeat_interleave"):
        others = [*args[1:], *kwargs.values()]
        return bool(others) and not any(map(torch.is_tensor, others))
    if name == "searchsorted":
        return kwargs.get("sorter") is None
    return name == "where" and bool(args[1:] or kwargs)


def is_undefined_write(name: str, tensors: list[Any]) -> bool:
    """What a write leaves is undefined if its target overlaps itself or its other arguments."""
    if not name.endswith(("__setitem__", "put_")):
        return False
    is_expanded = any(size > 1 and not step for size, step in zip(tensors[0].shape, tensors[0].stride()))
    return is_expanded or any(overlap(tensors[0], each) for each in tensors[1:])


def restatement(recording: Recording, api: str, args: Any, kwargs: Any) -> Restatement | None:
    """It must be made before the call, which may change its arguments."""
    owner, _, name = api.rpartition(".")
    if not recording.is_judging or recording.is_aside or owner not in OWNERS or not args:
        return None
    if torch._C._are_functorch_transforms_active() or is_usual_form(name, args, kwargs):
        return None
    tensors = recording.tensors_in((args, kwargs))
    if not is_restated(name, tensors) or is_undefined_write(name, tensors):
        return None
    try:
        return Restatement(recording, api, args, kwargs, MOST_ELEMENTS)
    except InexpressibleError:
        return None
