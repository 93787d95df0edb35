"""The relations of NumPy, SciPy and CuPy. shared_transforms.py gives the rules for these functions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy

from shared_transforms import (
    Axes,
    Function,
    Positions,
    Tensors,
    changed_along,
    changed_at,
    on_poisoned_heap,
    row_pieces,
)
from shared_transforms import scaled_by_four as scaled_by_four
from shared_transforms import sensitivity as sensitivity


def placed_in(storage: Any, x: Any, strides: Sequence[int], offset: int) -> Any:
    """Copies x into a view of `storage`, whose strides and offset are in elements."""
    steps = [each * x.itemsize for each in strides]
    view = numpy.lib.stride_tricks.as_strided(storage[offset:], x.shape, steps)
    numpy.copyto(view, x)
    return view


def on_contiguous_copies(f: Function, arguments: Tensors, where: Positions) -> Any:
    return f(*changed_at(arguments, where, lambda x: x.copy()))


def in_pieces(f: Function, arguments: Tensors, axes: Axes, output_axis: int, rows: int, at: int = 0) -> Any:
    def take(x: Any, axis: int, start: int, count: int) -> Any:
        return x.take(numpy.arange(start, start + count, like=x), axis)

    return numpy.concatenate(row_pieces(f, arguments, axes, rows, at, take), output_axis)


def with_rows_rotated(
    f: Function, arguments: Tensors, axes: Axes, output_axis: int, rows: int, at: int
) -> Any:
    rotated = changed_along(arguments, axes, lambda x, axis: numpy.roll(x, at, axis))
    return numpy.roll(f(*rotated), rows - at, output_axis)


def in_wider_dtype(f: Function, arguments: Tensors, where: Positions, dtype: Any = None) -> Any:
    wide = changed_at(
        arguments, where, lambda x: x.astype("complex128" if x.dtype.kind == "c" else "float64")
    )
    return f(*wide).astype(f(*arguments).dtype if dtype is None else dtype)


def with_poisoned_memory(f: Function, arguments: Tensors) -> Any:
    return on_poisoned_heap(f, arguments)


def nudged(x: Any, run: int) -> Any:
    signs = numpy.sin(numpy.arange(x.size, like=x) * run + run)
    return x * (1 + 2 * numpy.finfo(x.dtype).eps * signs).reshape(x.shape).astype(x.dtype)


def largest_gap(centre: Any, others: Tensors) -> Any:
    # Multiplying by 1 turns booleans into integers.
    results = numpy.stack([centre, *others]) * 1
    return abs(results[1:] - results[0]).max(0)
