"""Decides which of PyTorch's calls are restated with NumPy's help. The target need not have NumPy."""

from __future__ import annotations

import importlib.util
from collections.abc import Sequence
from typing import Any

import torch

from recording import InexpressibleError, Recording
from torch_shadow import is_plain
from torch_wrappers import is_wrapper
from torch_writes import overlap

HAS_NUMPY = importlib.util.find_spec("numpy") is not None
if HAS_NUMPY:
    from torch_placed_rules import ON_STORAGE, RULES, Restatement

OWNERS = ("torch", "torch.Tensor", "torch.functional", "torch.nn.functional", "torch.ops.aten")
# A restatement stores an int64 for each element. Larger calls are left to their descriptions and their twins.
MOST_ELEMENTS = 1 << 22
# Models make these calls in every layer, and have other references for them.
FREQUENT = ("__getitem__", "__setitem__", "repeat_interleave", "index", "index_put", "index_put_")
MOST_IN_FREQUENT = 1 << 16
# These are restated only with a keyword, or only past the rank that their descriptions draw.
ONLY_WITH = {"searchsorted": "sorter", **dict.fromkeys(("cat", "concat", "concatenate", "stack"), "out")}
ONLY_PAST_RANK = {"fill_diagonal_": 2, "nonzero_static": 4}


def is_restated(name: str, tensors: Sequence[Any]) -> bool:
    if not HAS_NUMPY or name not in RULES or not tensors:
        return False
    if not all(is_plain(each) or (is_wrapper(each) and RULES[name] not in ON_STORAGE) for each in tensors):
        return False
    if RULES[name] in ON_STORAGE:
        # A storage holds its values without a view's pending conjugation or negation.
        stored = tensors[0].untyped_storage().nbytes() // tensors[0].element_size()
        return stored <= MOST_ELEMENTS and not (tensors[0].is_conj() or tensors[0].is_neg())
    most = MOST_IN_FREQUENT if name in FREQUENT else MOST_ELEMENTS
    return all(each.numel() <= most for each in tensors)


def is_usual_form(name: str, args: Any, kwargs: Any) -> bool:
    """Whether a description or a twin covers this form of a call that is otherwise restated."""
    others = [*args[1:], *kwargs.values()]
    if name in ("narrow", "select", "repeat_interleave"):
        return bool(others) and not any(map(torch.is_tensor, others))
    if name in ONLY_WITH:
        return kwargs.get(ONLY_WITH[name]) is None
    if name in ONLY_PAST_RANK:
        return bool(args) and args[0].dim() <= ONLY_PAST_RANK[name]
    if name == "one_hot":
        return others not in ([], [-1])
    return name == "where" and bool(others)


def is_undefined_write(name: str, tensors: list[Any]) -> bool:
    """What a write leaves is undefined if its target overlaps itself or its other arguments."""
    if not name.endswith(("__setitem__", "put_")):
        return False
    is_expanded = any(size > 1 and not step for size, step in zip(tensors[0].shape, tensors[0].stride()))
    return is_expanded or any(overlap(tensors[0], each) for each in tensors[1:])


def restatement(recording: Recording, api: str, args: Any, kwargs: Any) -> Restatement | None:
    """It must be made before the call, which may change its arguments."""
    owner, _, name = api.rpartition(".")
    if not recording.is_judging or recording.is_aside or owner not in OWNERS:
        return None
    if torch._C._are_functorch_transforms_active():
        return None
    tensors = recording.tensors_in((args, kwargs)) if HAS_NUMPY and name in RULES else []
    if (
        not is_restated(name, tensors)
        or is_usual_form(name, args, kwargs)
        or is_undefined_write(name, tensors)
    ):
        return None
    try:
        return Restatement(recording, api, args, kwargs, MOST_ELEMENTS)
    except InexpressibleError:
        return None
