"""Reads PyTorch's sparse, nested and quantized tensors from their raw parts, as copies of plain tensors.

No function here converts through the library, since its conversions are among the calls that are judged.
"""

from __future__ import annotations

import dataclasses
import functools
import math
from typing import Any

import torch

from recording import InexpressibleError

MOST_ELEMENTS = 1 << 26
BY_ROWS = (torch.sparse_csr, torch.sparse_bsr)
IN_BLOCKS = (torch.sparse_bsr, torch.sparse_bsc)
SPARSE = (torch.sparse_coo, torch.sparse_csc, torch.sparse_bsc, *BY_ROWS)
# The least and the greatest code of each quantized dtype.
ENDS = {torch.quint8: (0, 255), torch.qint8: (-128, 127), torch.qint32: (-(2**31), 2**31 - 1)}
# Reading a tensor's parts or an operator's arguments fails in these ways where they are not as expected.
UNREADABLE = (InexpressibleError, TypeError, ValueError, RuntimeError, IndexError, AttributeError)


class BrokenRuleError(InexpressibleError):
    """A tensor's parts stand for no values."""

    def __init__(self, rule: str) -> None:
        super().__init__(f"a tensor that breaks the rule that {rule}")
        self.rule = rule


def require(holds: Any, rule: str) -> None:
    if not holds:
        raise BrokenRuleError(rule)


@dataclasses.dataclass(eq=False)
class Sparse:
    kind: str
    values: Any
    # How many entries each element has.
    counts: Any
    # Where adding up the entries of an element rounds or cancels: tensors, along a first axis, with that sum.
    layers: Any = None
    # A rule of the layout that the indices break, though the values can still be read.
    broken_rule: str = ""

    @property
    def stored(self) -> Any:
        return self.counts > 0


@dataclasses.dataclass(eq=False)
class Nested:
    parts: list[Any]
    # The axis of the whole tensor along which a jagged one's parts differ.
    ragged: int = 1
    kind: str = "nested"

    @functools.cached_property
    def packed(self) -> Any:
        """A batch of one, with the rows of all the parts."""
        return torch.cat(self.parts)[None]


@dataclasses.dataclass(eq=False)
class Quantized:
    codes: Any
    # These two broadcast against the codes.
    scale: Any
    zero: Any
    ends: tuple[int, int]
    kind: str = "quantized"

    @property
    def values(self) -> Any:
        return ((self.codes.double() - self.zero) * self.scale.double()).float()


def is_encoded(tensor: Any) -> bool:
    return bool(tensor.layout in SPARSE or tensor.is_nested or tensor.is_quantized)


def ascends(places: Any) -> bool:
    return bool((places[1:] > places[:-1]).all())


def counting(count: int, like: Any) -> Any:
    return torch.arange(count, device=like.device)


def added_up(kind: str, places: Any, entries: Any, shape: Any, sparse_axes: int) -> Sparse:
    """`places` has each entry's position among the first `sparse_axes` axes, flattened."""
    size, rest = math.prod(shape[:sparse_axes]), list(shape[sparse_axes:])
    counts = torch.bincount(places, minlength=size)
    most = int(counts.max()) if size else 0
    counts = counts.reshape([*shape[:sparse_axes], *[1] * len(rest)]).expand(shape)
    if most <= 1:
        values = entries.new_zeros([size, *rest])
        values[places] = entries
        return Sparse(kind, values.reshape(shape), counts)
    is_inexact = entries.is_floating_point() or entries.is_complex()
    wide = entries.to(torch.promote_types(entries.dtype, torch.float64 if is_inexact else torch.int64))
    sums = wide.new_zeros([size, *rest]).index_add_(0, places, wide)
    made = Sparse(kind, sums.to(entries.dtype).reshape(shape), counts)
    if is_inexact:
        sizes = wide.abs().new_zeros([size, *rest]).index_add_(0, places, wide.abs())
        # A sum of doubles has no wider form, so it counts as exact only if it has few digits.
        short = sums.to(torch.complex64 if sums.is_complex() else torch.float32).to(entries.dtype)
        if not ((short == sums) & (sizes <= 2 * sums.abs())).all():
            made.layers = in_layers(places, entries, most, size).reshape([most, *shape])
    return made


def in_layers(places: Any, entries: Any, most: int, size: int) -> Any:
    if most * size * math.prod(entries.shape[1:]) > MOST_ELEMENTS:
        raise InexpressibleError("a large sparse tensor with many entries for one element")
    ordered, order = places.sort(stable=True)
    layers = entries.new_zeros([most, size, *entries.shape[1:]])
    layers[counting(len(places), places) - torch.searchsorted(ordered, ordered), ordered] = entries[order]
    return layers


def flat_places(indices: Any, sizes: Any) -> Any:
    """`indices` has a row for each of the `sizes`."""
    places = indices.new_zeros(indices.shape[1])
    for row, size in zip(indices, sizes):
        require(((row >= 0) & (row < size)).all(), "its indices are in range")
        places = places * size + row
    return places


def from_coordinates(tensor: Any) -> Sparse:
    indices, entries, axes = tensor._indices(), tensor._values(), tensor.sparse_dim()
    require(entries.shape == (indices.shape[1], *tensor.shape[axes:]), "it has a value for each index")
    places = flat_places(indices, tensor.shape)
    made = added_up("sparse_coo", places, entries, tensor.shape, axes)
    if tensor.is_coalesced() and not ascends(places):
        made.broken_rule = "a coalesced tensor's indices ascend"
    return made


def from_compressed(tensor: Any) -> Sparse:
    by_rows, entries = tensor.layout in BY_ROWS, tensor.values()
    starts = (tensor.crow_indices() if by_rows else tensor.ccol_indices()).long()
    inner = (tensor.col_indices() if by_rows else tensor.row_indices()).long()
    batch, count = starts.dim() - 1, inner.shape[-1]
    items, rest = math.prod(tensor.shape[:batch]), tensor.shape[batch + 2 :]
    block = entries.shape[batch + 1 : batch + 3] if tensor.layout in IN_BLOCKS else (1, 1)
    down, across = (tensor.shape[batch + i] // max(block[i], 1) for i in range(2))
    lines, length = (down, across) if by_rows else (across, down)
    require(starts.shape[-1] == lines + 1, "it has a start for each row or column")
    require(entries.shape[: batch + 1] == inner.shape, "it has a value for each index")
    steps = starts.diff()
    are_whole = (starts[..., 0] == 0).all() and (starts[..., -1] == count).all() and (steps >= 0).all()
    require(are_whole, "its compressed indices rise from 0 to the number of entries")
    line = counting(items * lines, inner).repeat_interleave(steps.flatten())
    order = flat_places(torch.stack([line, inner.flatten()]), (items * lines, length))
    item, outer = line // max(lines, 1), line % max(lines, 1)
    row, column = (outer, inner.flatten()) if by_rows else (inner.flatten(), outer)
    rows = ((item * down + row) * block[0])[:, None, None] + counting(block[0], inner)[:, None]
    places = (rows * across + column[:, None, None]) * block[1] + counting(block[1], inner)
    kind = str(tensor.layout).removeprefix("torch.")
    made = added_up(kind, places.flatten(), entries.reshape(places.numel(), *rest), tensor.shape, batch + 2)
    if not ascends(order):
        made.broken_rule = "the indices within a row or column ascend"
    return made


def jagged_parts(values: Any, offsets: Any, lengths: Any, ragged: int) -> Nested:
    starts, sizes = offsets[:-1].tolist(), (offsets.diff() if lengths is None else lengths).tolist()
    spans = list(zip(starts, sizes))
    are_inside = all(0 <= start <= start + size <= values.shape[ragged - 1] for start, size in spans)
    require(are_inside and len(starts) == len(sizes), "its offsets and lengths are in range")
    return Nested([values.detach().narrow(ragged - 1, *each).clone() for each in spans], ragged, "jagged")


def from_nested(tensor: Any) -> Nested:
    if tensor.layout != torch.strided:
        return jagged_parts(tensor._values, tensor._offsets, tensor._lengths, tensor._ragged_idx)
    if tensor.size(0) == 0:
        return Nested([])
    memory = torch.empty(0, dtype=tensor.dtype, device=tensor.device).set_(tensor.untyped_storage())
    forms = tensor._nested_tensor_size(), tensor._nested_tensor_strides()
    spans = zip(*(each.tolist() for each in (*forms, tensor._nested_tensor_storage_offsets())))
    return Nested([memory.as_strided(*each).clone() for each in spans])


def from_quantized(tensor: Any) -> Quantized:
    if tensor.dtype not in ENDS:
        raise InexpressibleError(f"the dtype {tensor.dtype}")
    if tensor.qscheme() in (torch.per_tensor_affine, torch.per_tensor_symmetric):
        scale, zero = (
            torch.tensor(each, device=tensor.device, dtype=dtype)
            for each, dtype in ((tensor.q_scale(), torch.float32), (tensor.q_zero_point(), torch.int64))
        )
    else:
        shape = [1] * tensor.dim()
        shape[tensor.q_per_channel_axis()] = -1
        scale = tensor.q_per_channel_scales().float().reshape(shape)
        zero = tensor.q_per_channel_zero_points().reshape(shape).clone()
    return Quantized(tensor.int_repr(), scale, zero, ENDS[tensor.dtype])


def decoded(tensor: Any) -> Any:
    """A Sparse, a Nested, a Quantized or a plain tensor. Raises InexpressibleError."""
    is_jagged = tensor.is_nested and tensor.layout != torch.strided
    if not (is_jagged or type(tensor) in (torch.Tensor, torch.nn.Parameter)) or tensor.is_meta:
        raise InexpressibleError("a subclassed tensor")
    with torch.no_grad():
        if tensor.is_nested:
            return from_nested(tensor)
        if tensor.is_quantized:
            return from_quantized(tensor)
        if tensor.layout not in SPARSE:
            return tensor.detach().clone()
        if math.prod(tensor.shape) > MOST_ELEMENTS:
            raise InexpressibleError(f"a sparse tensor of over {MOST_ELEMENTS:,} elements")
        return (from_coordinates if tensor.is_sparse else from_compressed)(tensor.detach())


def values_of(value: Any) -> Any:
    return value.values if isinstance(value, (Sparse, Quantized)) else value


def has_changed(tensor: Any, before: Any) -> bool:
    """`before` is what `decoded` gave for the tensor."""
    old, new = (x.parts if isinstance(x, Nested) else [values_of(x)] for x in (before, decoded(tensor)))
    if [each.shape for each in old] != [each.shape for each in new]:
        return True
    # Entries that a call has coalesced may have been added up in another order.
    if isinstance(before, Sparse) and before.layers is not None:
        return False
    return any(((a != b) & ~(a.isnan() & b.isnan())).any() for a, b in zip(old, new))


def dense_copy(gradient: Any) -> Any:
    """A copy of a gradient, in which a sparse one that can be read is plain."""
    try:
        return decoded(gradient).values if gradient.layout in SPARSE else gradient.clone()
    except InexpressibleError:
        return gradient.clone()
