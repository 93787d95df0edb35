"""PyTorch's rules of indexing, in terms of NumPy's. See torch_placing.py."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from formulas import Term, op_term
from torch_placing import Copied, Pool, form_of

# A shorter list that holds more than numbers stands for a tuple.
LONGEST_TUPLE_AS_LIST = 32


def array_of(item: Any) -> Any:
    if isinstance(item, (list, tuple)):
        return [array_of(each) for each in item]
    return item.values if isinstance(item, Copied) else item


def plain_item(item: Any) -> Any:
    """An item of an index as None, Ellipsis, a slice, an int, an array of int64 or a mask."""
    if item is None or item is Ellipsis:
        return item
    if isinstance(item, slice):
        ends = (item.start, item.stop, item.step)
        return slice(*(each.values.item() if isinstance(each, Copied) else each for each in ends))
    array = np.asarray(array_of(item))
    if array.dtype == bool or (array.dtype == "uint8" and not isinstance(item, np.generic)):
        return array.astype(bool)
    return array.astype("int64") if array.ndim else operator.index(array.item())


def axes_used(item: Any) -> int:
    if item is None or item is Ellipsis:
        return 0
    return int(item.ndim) if isinstance(item, np.ndarray) and item.dtype == bool else 1


def indexed(places: Any, index: Any) -> Any:
    """It differs from NumPy in two ways.

    Integers are applied first, so they take no part in the broadcast. An Ellipsis of no axes parts nothing.
    """
    if isinstance(index, list) and len(index) < LONGEST_TUPLE_AS_LIST:
        is_flat = all(isinstance(each, (numbers.Number, np.generic)) for each in index)
        index = index if is_flat else tuple(index)
    given = [plain_item(each) for each in (index if isinstance(index, tuple) else (index,))]
    whole = [slice(None)] * (places.ndim - sum(map(axes_used, given)))
    items = [each for item in given for each in (whole if item is Ellipsis else [item])]
    first = [each if isinstance(each, int) else slice(None) for each in items for _ in range(axes_used(each))]
    return np.asarray(places[tuple(first)])[tuple(each for each in items if not isinstance(each, int))]


def getitem(pool: Pool, x: Copied, index: Any) -> Term:
    return pool.taken(indexed(x.places, index))


def spread(value: Copied, shape: Sequence[int]) -> Any:
    """The value's places, flat. It may have more leading axes of size 1 than its target."""
    if 0 in shape:
        return np.zeros(0, "int64")
    return np.broadcast_to(
        value.places.reshape(value.shape[max(value.ndim - len(shape), 0) :]), shape
    ).ravel()


def written(pool: Pool, x: Copied, targets: Any, value: Copied, shown: Any = None) -> Term:
    """The elements of `x`, or those at the places `shown`, after a write. Of several writes, any may win.

    `x` must be the pool's first member.
    """
    result, sources, targets = x.places.flatten(), spread(value, np.shape(targets)), np.ravel(targets)
    result[targets] = sources
    observed, shown = pool.results[0], x.places if shown is None else shown
    if len(targets) and observed.size and (observed.shape, observed.dtype) == (shown.shape, value.dtype):
        after = x.bits.copy()
        after[shown.ravel()] = observed.bits
        has_won = (value.bits[sources - value.places.flat[0]] == after[targets]).all(1)
        result[targets[has_won]] = sources[has_won]
    return pool.taken(result[shown], x.dtype)


def setitem(pool: Pool, x: Copied, index: Any, value: Any) -> Term:
    return written(pool, x, indexed(x.places, index), pool.operand(value))


def added(pool: Pool, x: Copied, targets: Any, sources: Any) -> Term:
    flat = pool.flat(x.dtype)
    total = op_term(
        "index_add",
        form_of(x.dtype, [x.size]),
        x=pool.stored(x.data, x.dtype, [x.size]),
        axis=0,
        index=pool.integers(targets),
        source=pool.gathered(flat, sources.shape, sources),
    )
    return pool.gathered(total, x.shape)


def with_slices(indices: Sequence[Any]) -> tuple[Any, ...]:
    """In an operator's indices, None is a whole axis, and a 0-d tensor is broadcast like any other."""
    return tuple(
        slice(None) if each is None else each.values.astype(bool) if each.dtype == "uint8" else each.values
        for each in indices
    )


def index(pool: Pool, input: Copied, indices: Any) -> Term:
    return pool.taken(input.places[with_slices(indices)])


def index_put(pool: Pool, input: Copied, indices: Any, values: Copied, accumulate: bool = False) -> Term:
    targets = input.places[with_slices(indices)]
    if accumulate and np.size(targets):
        return added(pool, input, np.ravel(targets), spread(values, np.shape(targets)))
    return written(pool, input, targets, values)


def clamped(x: Copied, indices: Sequence[Any]) -> Any:
    """An index that the mask hides may be out of range."""
    items = zip(with_slices(indices), x.shape)
    return x.places[tuple(e if isinstance(e, slice) else np.clip(e, -n, n - 1) for e, n in items)]


def masked_index(pool: Pool, x: Copied, mask: Copied, indices: Any, fill: Any) -> Term:
    if not x.size:
        hollow = np.zeros(
            [max(n, 1) if i < len(indices) and indices[i] else n for i, n in enumerate(x.shape)]
        )
        shape = hollow[tuple(e if isinstance(e, slice) else e * 0 for e in with_slices(indices))].shape
        return pool.taken(np.broadcast_to(pool.operand(fill).places, shape), x.dtype)
    return pool.taken(np.where(mask.values, clamped(x, indices), pool.operand(fill).places), x.dtype)


def masked_accumulate(pool: Pool, x: Copied, mask: Copied, indices: Any, values: Copied) -> Term:
    if not x.size:
        return pool.taken(x.places)
    targets = np.asarray(clamped(x, indices))
    is_kept = np.broadcast_to(mask.values, targets.shape).ravel()
    return added(pool, x, targets.ravel()[is_kept], spread(values, targets.shape)[is_kept])
