"""What bindings call to build an index, and to give a fixed shape to a result whose length varies.

A reproducer copies these functions, so they follow the rules in shared_transforms.py.
"""

from __future__ import annotations

from typing import Any

import torch


def padded_with_length(result: Any, room: int, axis: int) -> tuple[Any, Any]:
    shape = list(result.shape)
    shape[axis] = max(room - shape[axis], 0)
    length = torch.tensor(result.shape[axis], device=result.device)
    return torch.cat([result, result.new_zeros(shape)], axis), length


def padded_columns(columns: Any, room: int) -> tuple[Any, Any]:
    return padded_with_length(torch.stack(columns, 1), room, 0)


def padded_groups(results: Any, room: int, axis: int) -> tuple[Any, ...]:
    values, length = padded_with_length(results[0], room, axis)
    return values, results[1], padded_with_length(results[2], room, 0)[0], length


def index_of_items(items: Any, abridges: bool, i: Any, j: Any) -> tuple[Any, ...]:
    """The items are those of configs/ops/59-selections.ulp. An Ellipsis may replace a whole axis."""
    index = [
        {"i": i, "j": j, "new": None, "at": start, "slice": slice(start, end, step)}[kind]
        for kind, start, end, step in items
        if kind != "under"
    ]
    whole = [k for k, each in enumerate(index) if isinstance(each, slice) and each == slice(None, None, 1)]
    if abridges and whole:
        index[whole[0]] = Ellipsis
    return tuple(index)


def target_after(_returned: None, target: Any) -> Any:
    return target
