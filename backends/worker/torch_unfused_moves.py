"""What PyTorch's calls that only pick and place elements compute, in simpler ones. See torch_unfused.py."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from recording import InexpressibleError
from torch_placed import is_restated, is_undefined_write

MOST_KINKS = 100


def pieces(x: Any, lengths: Sequence[int], dim: int) -> tuple[Any, ...]:
    starts = itertools.accumulate(lengths, initial=0)
    return tuple(x.narrow(dim, start, length) for start, length in zip(starts, lengths))


def split(tensor: Any, split_size_or_sections: Any = None, dim: int = 0, **named: Any) -> tuple[Any, ...]:
    size = named.get("split_size", named.get("split_sizes", split_size_or_sections))
    if not isinstance(size, int):
        return pieces(tensor, size, dim)
    whole = tensor.shape[dim]
    return pieces(tensor, [min(size, whole - at) for at in range(0, whole, size)] or [0], dim)


def chunk(input: Any, chunks: int, dim: int = 0) -> tuple[Any, ...]:
    whole = input.shape[dim]
    return split(input, -(-whole // chunks), dim) if whole else pieces(input, [0] * chunks, dim)


def unbind(input: Any, dim: int = 0) -> tuple[Any, ...]:
    return tuple(input.select(dim, i) for i in range(input.shape[dim]))


def cat(tensors: Sequence[Any], dim: int = 0, *, axis: int | None = None) -> Any:
    dim = dim if axis is None else axis
    dtype = tensors[0].dtype
    for each in tensors:
        dtype = torch.promote_types(dtype, each.dtype)
    # An empty vector fits any shape.
    kept = [each for each in tensors if each.shape != (0,)] or tensors[:1]
    shape = list(kept[0].shape)
    shape[dim] = sum(each.shape[dim] for each in kept)
    result, start = kept[0].new_zeros(shape, dtype=dtype), 0
    for each in kept:
        result.narrow(dim, start, each.shape[dim]).copy_(each)
        start += each.shape[dim]
    return result


def stack(tensors: Sequence[Any], dim: int = 0, *, axis: int | None = None) -> Any:
    dim = dim if axis is None else axis
    return cat([each.unsqueeze(dim) for each in tensors], dim)


def tensor_split(input: Any, where: Any, dim: int = 0) -> tuple[Any, ...]:
    whole, where = input.shape[dim], where.tolist() if torch.is_tensor(where) else where
    if isinstance(where, int):
        return pieces(input, [whole // where + (i < whole % where) for i in range(where)], dim)
    spans = (range(whole)[a:b] for a, b in zip([0, *where], [*where, whole]))
    return tuple(input.narrow(dim, each.start, len(each)) for each in spans)


def nonzero(input: Any, *, as_tuple: bool = False) -> Any:
    is_zero = input.reshape(-1) == 0
    flat = is_zero.byte().sort(stable=True).indices[: len(is_zero) - int(is_zero.sum())]
    columns = [flat // math.prod(input.shape[axis + 1 :]) % size for axis, size in enumerate(input.shape)]
    if as_tuple:
        # They are the columns of one matrix.
        return unbind(stack(columns or [flat], 1), 1)
    return stack(columns, 1) if columns else flat.new_zeros(len(flat), 0)


def is_picking(item: Any) -> bool:
    """Whether an item of an index picks elements one by one, where a slice or a number gives a view."""
    return isinstance(item, (list, tuple, range)) or getattr(item, "ndim", 0) > 0


def items_of(index: Any) -> tuple[Any, ...]:
    return index if isinstance(index, tuple) else (index,)


def picked(x: Any, index: Any) -> Any:
    """Indexing with tensors. Their broadcast axes come first unless the tensors stand side by side."""
    items: list[Any] = []
    for item in items_of(index):
        own = torch.as_tensor(item, device=x.device) if is_picking(item) else item
        is_mask = is_picking(own) and own.dtype in (torch.bool, torch.uint8)
        items += nonzero(own, as_tuple=True) if is_mask else [own]
    spare = x.dim() - sum(each is not None and each is not Ellipsis for each in items)
    items = [each for item in items for each in ([slice(None)] * spare if item is Ellipsis else [item])]
    view = x[tuple(slice(None) if is_picking(each) else each for each in items)]
    items = [each for each in items if each is None or isinstance(each, slice) or is_picking(each)]
    axes = [axis for axis, each in enumerate(items) if is_picking(each)]
    flat: Any = 0
    for axis in axes:
        flat = flat * view.shape[axis] + items[axis].long() % max(view.shape[axis], 1)
    first = axes[0] if axes == list(range(axes[0], axes[-1] + 1)) else 0
    others = [axis for axis in range(view.dim()) if axis not in axes]
    view = view.permute(*others[:first], *axes, *others[first:]).flatten(first, first + len(axes) - 1)
    shape = (*view.shape[:first], *flat.shape, *view.shape[first + 1 :])
    return view.index_select(first, flat.reshape(-1)).reshape(shape)


def assigned(x: Any, index: Any, value: Any) -> None:
    positions = torch.arange(x.numel(), device=x.device).view(x.shape)
    positions = picked(positions, index) if any(map(is_picking, items_of(index))) else positions[index]
    value = value.to(x) if torch.is_tensor(value) else x.new_tensor(value)
    value = value.reshape(value.shape[max(value.dim() - positions.dim(), 0) :]).expand(positions.shape)
    positions, value = positions.reshape(-1), value.reshape(-1)
    result = x.reshape(-1).scatter(0, positions, value)
    if not torch.isclose(result.gather(0, positions), value, 0, 0, equal_nan=True).all():
        raise InexpressibleError("a write that overlaps itself")
    x.copy_(result.view(x.shape))


def repeated(input: Any, repeats: Any, dim: int | None = None, *, output_size: Any = None) -> Any:
    x, axis = (input.reshape(-1), 0) if dim is None else (input, dim)
    counts = repeats.expand(x.shape[axis]).tolist()
    return x.index_select(axis, repeats.new_tensor([i for i, each in enumerate(counts) for _ in range(each)]))


def distinct(input: Any, *, return_inverse: bool, return_counts: bool, **options: Any) -> Any:
    """It is `unique` if it has the option `sorted`, and else `unique_consecutive`."""
    flat = input.reshape(-1)
    order = flat.argsort() if "sorted" in options else torch.arange(len(flat), device=flat.device)
    ranked = flat.index_select(0, order)
    is_first = cat([torch.ones_like(ranked[:1], dtype=torch.bool), ranked[1:] != ranked[:-1]])
    groups = is_first.cumsum(0) - 1
    inverse = torch.zeros_like(order).scatter(0, order, groups).view(input.shape)
    made = [picked(ranked, is_first), *[inverse] * return_inverse, *[groups.bincount()] * return_counts]
    return tuple(made) if made[1:] else made[0]


def selecting(name: str, axis_at: int) -> Callable[..., Any]:
    """At a tie, the gradient goes to the element that the library says it has picked."""

    def run(input: Any, *args: Any, **kwargs: Any) -> Any:
        made = getattr(torch, name)(input.detach(), *args, **kwargs)
        dim = kwargs.get("dim", kwargs.get("axis", [*args[axis_at:], -1][0]))
        indices = made.indices if made.indices.dim() == input.dim() else made.indices.unsqueeze(dim)
        return type(made)((input.gather(dim, indices).view(made.values.shape).clone(), made.indices))

    return run


SELECTING = {
    name: selecting(name, at) for name, at in {"topk": 1, "kthvalue": 1, "sort": 0, "median": 0}.items()
}


def padded_embedding(input: Any, weight: Any, padding_idx: int, **_options: Any) -> Any:
    """The padding's row gets no gradient."""
    rows = weight.index_select(0, input.reshape(-1)).reshape(*input.shape, weight.shape[1])
    return torch.where((input == padding_idx % len(weight))[..., None], rows.detach(), rows)


def rectified(input: Any, inplace: bool = False) -> Any:
    """The slope at zero is zero, as PyTorch defines it."""
    result = torch.where(input <= 0, torch.zeros_like(input), input)
    return input.copy_(result) if inplace else result


def max_pooled(input: Any, *args: Any, return_indices: bool = False, **kwargs: Any) -> Any:
    """At a tie, the gradient goes to the element that the library says it has picked."""
    _, indices = torch.nn.functional.max_pool2d(input.detach(), *args, **kwargs, return_indices=True)
    result = input.flatten(-2).gather(-1, indices.flatten(-2)).view(indices.shape).clone()
    return (result, indices) if return_indices else result


def is_followed(x: Any) -> bool:
    return bool(torch.is_grad_enabled() and getattr(x, "requires_grad", False))


def has_many_kinks(name: str, x: Any) -> bool:
    """A description takes either slope at a kink or a tie, but can look into only so many of them."""
    return is_followed(x) and (name == "max_pool2d" or bool((x == 0).sum() > MOST_KINKS))


def indexing_form(x: Any, index: Any, *value: Any) -> Callable[..., Any] | None:
    """The operators that a plain index runs decide it, but not the gradient of a write through one.

    A restatement is the better judge of a write, since it lets any of several writes to one element win.
    """
    items = items_of(index)
    # A lone truth value adds an axis, and a bare list of lists may stand for a tuple.
    is_odd = any(isinstance(each, bool) or getattr(each, "shape", None) == () for each in items)
    is_odd |= isinstance(index, list) and not all(isinstance(each, int) for each in index)
    tensors = [each for each in (x, *items, *value) if torch.is_tensor(each)]
    is_stated = (
        value and is_restated("__setitem__", tensors) and not is_undefined_write("__setitem__", tensors)
    )
    is_needed = (any(map(is_picking, items)) and not is_stated) or (
        value and any(map(is_followed, (x, *value)))
    )
    return (assigned if value else picked) if is_needed and not is_odd else None


BY_NAME: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("cat", "concat", "concatenate"), cat),
    **dict.fromkeys(("split", "split_with_sizes"), split),
    "stack": stack,
    "chunk": chunk,
    "unbind": unbind,
    "tensor_split": tensor_split,
    "hsplit": lambda x, indices_or_sections: tensor_split(x, indices_or_sections, min(1, x.dim() - 1)),
    "vsplit": lambda x, indices_or_sections: tensor_split(x, indices_or_sections, 0),
    "dsplit": lambda x, indices_or_sections: tensor_split(x, indices_or_sections, 2),
    "nonzero": nonzero,
    "argwhere": nonzero,
    "masked_select": lambda input, mask: picked(*torch.atleast_1d(torch.broadcast_tensors(input, mask))),
}


def moving_form(name: str, args: Any, kwargs: Any) -> Callable[..., Any] | None:
    if name in ("__getitem__", "__setitem__"):
        return indexing_form(*args)
    if name in SELECTING and args and is_followed(args[0]) and args[0].dim():
        return None if name == "median" and not (args[1:] or kwargs) else SELECTING[name]
    if name == "repeat_interleave" and args and torch.is_tensor([*args[1:], kwargs.get("repeats")][0]):
        return repeated
    if name in ("unique", "unique_consecutive") and kwargs.get("dim") is None and kwargs.get("sorted", True):
        # Only a restatement allows for the several right orders of NaNs.
        return None if is_restated(name, args[:1]) else distinct
    if name == "where" and len(args) == 1 and not kwargs:
        return lambda condition: nonzero(condition, as_tuple=True)
    if name == "embedding" and kwargs.get("padding_idx") is not None:
        has_options = any(kwargs.get(each) for each in ("max_norm", "scale_grad_by_freq", "sparse"))
        return None if has_options else padded_embedding
    if name in ("relu", "max_pool2d") and args and has_many_kinks(name, args[0]):
        return rectified if name == "relu" else max_pooled
    return BY_NAME.get(name)
