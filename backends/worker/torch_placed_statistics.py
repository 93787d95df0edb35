"""The calls that compute, in forms that no one description has. See torch_placing.py."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from formulas import Term, op_term
from torch_placing import Copied, Pool, form_of


def slope(x: Copied, axis: int, spacing: Any, order: int) -> Term:
    form = form_of(x.dtype if "float" in x.dtype or "complex" in x.dtype else "float32", x.shape)
    if isinstance(spacing, Copied) and spacing.ndim:
        return op_term("slopes_along_at", form, x=x.term, axis=axis, order=order, at=spacing.term)
    step = spacing.values.item() if isinstance(spacing, Copied) else spacing
    return op_term("slopes_along", form, x=x.term, axis=axis, order=order, step=float(step))


def gradient(_: Pool, input: Copied, *, spacing: Any = None, dim: Any = None, edge_order: int = 1) -> Any:
    axes = range(input.ndim) if dim is None else [dim] if isinstance(dim, int) else dim
    spacings = (
        spacing if isinstance(spacing, (list, tuple)) else [1 if spacing is None else spacing] * len(axes)
    )
    return [slope(input, axis, own, edge_order) for axis, own in zip(axes, spacings)]


def edges_of(pool: Pool, column: Any, bins: Any, span: Any) -> Term:
    if isinstance(bins, Copied):
        return pool.alone(bins)
    # The extremes stand for the column, so that the step is short.
    ends = np.array(span if span is not None else [column.min(), column.max()] if len(column) else [0, 1])
    form = form_of(column.dtype.name, [bins + 1])
    return op_term("bin_edges", form, x=pool.of_array(ends.astype(column.dtype)).term, bins=bins)


def masses(pool: Pool, points: Any, edges: Sequence[Any], weight: Copied | None) -> Term:
    """Each bin holds its lower edge, and the last its upper one too."""
    shape, dtype = [len(each) - 1 for each in edges], points.dtype.name
    is_inside = np.all([(each >= own[0]) & (each <= own[-1]) for each, own in zip(points.T, edges)], 0)
    bins = [np.searchsorted(own[:-1], each[is_inside], "right") - 1 for each, own in zip(points.T, edges)]
    weights = np.ones(len(points), dtype) if weight is None else weight.values.ravel()
    nothing = pool.of_array(np.zeros(int(np.prod(shape)), dtype))
    index, source = pool.integers(np.ravel_multi_index(bins, shape)), pool.of_array(weights[is_inside]).term
    return op_term(
        "index_add", form_of(dtype, nothing.shape), x=nothing.term, axis=0, index=index, source=source
    )


def densities(pool: Pool, mass: Term, edges: Sequence[Any]) -> Term:
    def ends(part: slice) -> list[Term]:
        grids = np.meshgrid(*(each[part] for each in edges), indexing="ij")
        return [pool.of_array(each.ravel()).term for each in grids]

    widths = [high.step("torch.sub", low) for low, high in zip(ends(slice(-1)), ends(slice(1, None)))]
    total = Term(form_of(mass.form["dtype"], []), "torch.sum", (mass,))
    return functools.reduce(lambda a, b: a.step("torch.div", b), [total, *widths], mass)


def histogramdd(
    pool: Pool, input: Copied, bins: Any, range: Any = None, weight: Any = None, density: bool = False
) -> list[Term]:
    """The edges are judged by themselves, and the bins are then those of the library's own edges."""
    points = input.values.reshape(-1, input.shape[-1])
    each_bins = bins if isinstance(bins, (list, tuple)) else [bins] * points.shape[1]
    spans = [None] * len(each_bins) if range is None else list(zip(range[::2], range[1::2]))
    stated = list(map(functools.partial(edges_of, pool), points.T, each_bins, spans))
    edges = [each.values for each in pool.results[1:]]
    mass = masses(pool, points, edges, weight)
    shape = [len(each) - 1 for each in edges]
    return [pool.gathered(densities(pool, mass, edges) if density else mass, shape), *stated]


def histogram(pool: Pool, input: Copied, bins: Any = 100, **options: Any) -> list[Term]:
    return histogramdd(pool, Copied(pool, input.data, input.dtype, [input.size, 1]), [bins], **options)


def segment_reduce(
    pool: Pool,
    data: Copied,
    reduce: str,
    *,
    lengths: Any = None,
    offsets: Any = None,
    axis: int = 0,
    unsafe: bool = False,
    initial: Any = None,
) -> Term:
    ends = np.insert(lengths.values.cumsum(-1), 0, 0, -1) if offsets is None else offsets.values
    before, after, count = data.shape[: ends.ndim - 1], data.shape[ends.ndim :], ends.shape[-1] - 1
    rows, width = math.prod(before), math.prod(after)
    reduced = op_term(
        "segments_between",
        form_of(data.dtype, [rows, count, width]),
        x=pool.stored(data.data, data.dtype, [rows, data.shape[axis], width]),
        axis=1,
        offsets=pool.integers(ends.reshape(rows, count + 1)),
        reduce=reduce,
        initial=None if initial is None else float(initial),
    )
    return pool.gathered(reduced, [*before, count, *after])


def searchsorted(
    pool: Pool,
    sorted_sequence: Copied,
    input: Any,
    *,
    sorter: Copied,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
) -> Term:
    rows = np.arange(sorted_sequence.size).reshape(sorted_sequence.shape)
    ordered = sorted_sequence.bits[np.take_along_axis(rows, sorter.values, -1)]
    edges = pool.stored(ordered.tobytes(), sorted_sequence.dtype, rows.shape)
    is_tensor = isinstance(input, Copied)
    form = form_of("int32" if out_int32 else "int64", input.shape if is_tensor else ())
    options = {"is_right": right or side == "right", "is_narrow": out_int32}
    name = "searchsorted_mixed" if sorted_sequence.ndim == 1 else "searchsorted"
    return op_term(name, form, edges=edges, values=input.term if is_tensor else input, **options)


def hash_tensor(pool: Pool, input: Copied, dim: Any = None, *, keepdim: bool = False, mode: int = 0) -> Term:
    """The exclusive or of the elements' bits, once they are widened to 64."""
    bits = input.values.astype("float64" if "float" in input.dtype else "int64").view("uint64")
    axes = tuple(np.atleast_1d(dim).tolist()) if input.ndim and dim not in (None, (), []) else None
    return pool.alone(pool.of_array(np.asarray(np.bitwise_xor.reduce(bits, axes, keepdims=keepdim))))
