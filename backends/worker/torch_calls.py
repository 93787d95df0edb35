"""What the recorder must know of one PyTorch call, besides its arguments."""

from __future__ import annotations

import contextlib
import types
from collections.abc import Sequence
from typing import Any

import torch

from recording import Json
from torch_unfused_moves import is_picking, items_of
from torch_writes import overlap

# Python functions call these to decide whether to dispatch to a mode.
MODE_CHECKS = ("has_torch_function", "has_torch_function_unary", "has_torch_function_variadic")


def doubt_about(tensors: Sequence[Any], written: Sequence[int], step: Json, device: str) -> str:
    """Returns a reason why the result may be right even if it misses the formula."""
    is_read_too = "out" in step["keywords"] and step["keywords"]["out"] in step["arguments"]
    if is_read_too or any(i != j and overlap(tensors[i], b) for i in written for j, b in enumerate(tensors)):
        return "it writes to memory that it reads"
    is_default_used = (
        not all(each.is_floating_point() or each.is_complex() for each in tensors) or not tensors
    )
    if is_default_used and torch.get_default_dtype() != torch.float32:
        return "the script has changed the default dtype"
    with contextlib.suppress(RuntimeError):
        if device == "cpu" and torch.get_float32_matmul_precision() != "highest":
            return "the script has lowered the precision of products"
    return ""


def device_of(forms: Sequence[Json], kwargs: Json) -> str:
    # A mode that sets the default device adds its keyword only after this one has seen the call.
    default = torch.empty(0).device if not forms else "cpu"
    devices = {each["device"] for each in forms} | {torch.device(kwargs.get("device") or default).type}
    return str(max(devices, key=lambda each: each != "cpu"))


def is_plain_index(index: Any) -> bool:
    """Whether indexing passes this index to its operators unchanged. It rearranges any other mix first."""
    items = items_of(index)
    picks = list(map(is_picking, items))
    is_whole = [each is Ellipsis or (isinstance(each, slice) and each == slice(None)) for each in items]
    return not any(picks) or all(a or b for a, b in zip(picks, is_whole))


def without_mode_checks(function: Any) -> Any:
    scope = {**function.__globals__, **dict.fromkeys(MODE_CHECKS, lambda *_: False)}
    copy = types.FunctionType(function.__code__, scope, None, function.__defaults__, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy
