"""JAX's primitives in NumPy, so that a reference shares no kernel with XLA.

Each takes the primitive's parameters and then its operands. It returns None for a form that it lacks.
"""

from __future__ import annotations

import functools
import itertools
import math
import string
from collections.abc import Callable, Sequence
from typing import Any

import ml_dtypes
import numpy as np

Reference = Callable[..., Any]


def divide(a: Any, b: Any) -> Any:
    """An integer quotient is rounded towards zero."""
    if a.dtype.kind not in "iu":
        return a / b
    return (a - np.fmod(a, b)) // b if b.all() else None


def converted(p: Any, x: Any) -> Any:
    """A float that an integer dtype cannot hold saturates, which is left to XLA."""
    dtype = np.dtype(p["new_dtype"])
    # NumPy gives the dtypes of ml_dtypes no kind.
    if "int" in dtype.name and "float" in x.dtype.name:
        limits, values = ml_dtypes.iinfo(dtype), x.astype(np.float64)
        if not ((values >= limits.min) & (abs(values) < limits.max)).all():
            return None
    return x.astype(dtype)


def dot_general(p: Any, a: Any, b: Any) -> Any:
    (a_summed, b_summed), (a_batch, b_batch) = p["dimension_numbers"]
    left, right = list(string.ascii_letters[: a.ndim]), list(string.ascii_letters[a.ndim : a.ndim + b.ndim])
    for i, j in zip((*a_summed, *a_batch), (*b_summed, *b_batch)):
        right[j] = left[i]
    free = [each for each in (*left, *right) if (each in left) != (each in right)]
    formula = f"{''.join(left)},{''.join(right)}->{''.join([left[i] for i in a_batch] + free)}"
    dtype = p["preferred_element_type"] or a.dtype
    return np.einsum(formula, a.astype(dtype), b.astype(dtype), optimize=True)


def padded(x: Any, fill: Any, config: Sequence[tuple[int, int, int]]) -> Any:
    """`config` has, for each axis, the padding before, after and between its elements."""
    for axis, (before, after, between) in enumerate(config):
        inner = max((x.shape[axis] - 1) * (between + 1) + 1, 0)
        shape = [*x.shape[:axis], max(before, 0) + inner + max(after, 0), *x.shape[axis + 1 :]]
        wider, lead = np.full(shape, fill, x.dtype), (slice(None),) * axis
        wider[(*lead, slice(max(before, 0), max(before, 0) + inner, between + 1))] = x
        x = wider[(*lead, slice(max(-before, 0), shape[axis] + min(after, 0)))]
    return x


def window_slices(shape: Any, window: Any, strides: Any, dilation: Any) -> Any:
    """Yields each position in a window, with the slices that pick it from all windows."""
    counts = [max((n - (w - 1) * d - 1) // s + 1, 0) for n, w, s, d in zip(shape, window, strides, dilation)]
    for at in itertools.product(*map(range, window)):
        yield at, tuple(slice(i * d, i * d + n * s, s) for i, d, n, s in zip(at, dilation, counts, strides))


def convolution(p: Any, x: Any, kernel: Any) -> Any:
    numbers, groups, batches = p["dimension_numbers"], p["feature_group_count"], p["batch_group_count"]
    x, kernel = x.transpose(numbers.lhs_spec), kernel.transpose(numbers.rhs_spec)
    x = padded(x, 0, [(0, 0, 0)] * 2 + [(*each, d - 1) for each, d in zip(p["padding"], p["lhs_dilation"])])
    inputs = np.stack(np.split(x, batches, 0) if batches > 1 else np.split(x, groups, 1))
    kernel = np.stack(np.split(kernel, len(inputs), 0))
    slices = window_slices(x.shape[2:], kernel.shape[3:], p["window_strides"], p["rhs_dilation"])
    total: Any = sum(
        np.einsum("gnc...,goc->ngo...", inputs[(..., *own)], kernel[(..., *at)], optimize=True)
        for at, own in slices
    )
    return total.reshape(total.shape[0], -1, *total.shape[3:]).transpose(np.argsort(numbers.out_spec))


def reduce_window(combine: Any, fill: float, p: Any, x: Any) -> Any:
    if x.dtype.kind != "f":
        return None
    x = padded(x, fill, [(*each, d - 1) for each, d in zip(p["padding"], p["base_dilation"])])
    slices = window_slices(x.shape, p["window_dimensions"], p["window_strides"], p["window_dilation"])
    return functools.reduce(combine, (x[own] for _, own in slices))


def positions(
    shape: Any,
    indices: Any,
    picked: Sequence[int],
    window_axes: Any,
    lone_axes: Any,
    starts: Any,
    batches: Any,
) -> tuple[list[Any], list[Any]]:
    """For each element of a gather's result or a scatter's updates, its window's start and its place in that.

    `picked` is the shape of that array, `lone_axes` are the operand's axes that a window lacks, `starts` the
    axes that an index names, and `batches` pairs the operand's batch axes with those of the indices.
    """
    grid = np.indices(picked, sparse=True)
    outer = [grid[axis] for axis in range(len(picked)) if axis not in window_axes]
    first, within = [np.zeros((), np.int64)] * len(shape), [np.zeros((), np.int64)] * len(shape)
    for k, axis in enumerate(starts):
        first[axis] = indices[(*outer, k)].astype(np.int64)
    for axis, of_indices in batches:
        first[axis] = outer[of_indices]
    kept = [axis for axis in range(len(shape)) if axis not in (*lone_axes, *(each for each, _ in batches))]
    for axis, window_axis in zip(kept, window_axes):
        within[axis] = grid[window_axis]
    return first, within


def gather(p: Any, x: Any, indices: Any) -> Any:
    numbers, sizes = p["dimension_numbers"], p["slice_sizes"]
    batches = list(
        zip(
            getattr(numbers, "operand_batching_dims", ()), getattr(numbers, "start_indices_batching_dims", ())
        )
    )
    lone = (*numbers.collapsed_slice_dims, *(each for each, _ in batches))
    picked = list(indices.shape[:-1])
    for axis, size in zip(numbers.offset_dims, (n for i, n in enumerate(sizes) if i not in lone)):
        picked.insert(axis, size)
    first, within = positions(
        x.shape, indices, picked, numbers.offset_dims, lone, numbers.start_index_map, batches
    )
    clipped = [np.clip(each, 0, n - size) for each, n, size in zip(first, x.shape, sizes)]
    result = np.broadcast_to(x[tuple(a + b for a, b in zip(clipped, within))], picked)
    is_outside = functools.reduce(np.logical_or, (a != b for a, b in zip(first, clipped)), np.False_)
    return np.where(is_outside, p["fill_value"], result) if p["mode"].name == "FILL_OR_DROP" else result


def scatter(combine: Any, p: Any, x: Any, indices: Any, updates: Any) -> Any:
    """Updates that meet with nothing to `combine` them may land in any order."""
    numbers = p["dimension_numbers"]
    batches = list(
        zip(
            getattr(numbers, "operand_batching_dims", ()),
            getattr(numbers, "scatter_indices_batching_dims", ()),
        )
    )
    axes = (numbers.update_window_dims, numbers.inserted_window_dims, numbers.scatter_dims_to_operand_dims)
    first, within = positions(x.shape, indices, updates.shape, *axes, batches)
    clipped = [np.clip(each, 0, n - 1 - own.max(initial=0)) for each, n, own in zip(first, x.shape, within)]
    is_kept = np.ones(updates.shape, bool)
    for a, b in zip(first, clipped if p["mode"].name != "CLIP" else ()):
        is_kept &= a == b
    at = [np.broadcast_to(a + b, updates.shape)[is_kept] for a, b in zip(clipped, within)]
    flat, result = np.ravel_multi_index(at, x.shape), x.flatten()
    if combine is None and len(np.unique(flat)) < len(flat):
        return None
    (np.put if combine is None else combine.at)(result, flat, updates[is_kept])
    return result.reshape(x.shape)


def window_at(x: Any, starts: Sequence[Any], sizes: Sequence[int]) -> tuple[slice, ...]:
    clipped = (int(np.clip(start, 0, n - size)) for start, n, size in zip(starts, x.shape, sizes))
    return tuple(slice(start, start + size) for start, size in zip(clipped, sizes))


def updated(_: Any, x: Any, update: Any, *starts: Any) -> Any:
    result = x.copy()
    result[window_at(x, starts, update.shape)] = update
    return result


def cumulative(function: Any, p: Any, x: Any) -> Any:
    flip = functools.partial(np.flip, axis=p["axis"]) if p["reverse"] else np.asarray
    return flip(function.accumulate(flip(x), p["axis"], dtype=x.dtype))


def sorted_together(p: Any, *arrays: Any) -> Any:
    order = np.lexsort(arrays[: p["num_keys"]][::-1], p["dimension"])
    return [np.take_along_axis(each, order, p["dimension"]) for each in arrays]


def top_k(p: Any, x: Any) -> Any:
    if p.get("axis", -1) not in (-1, x.ndim - 1) or x.dtype.kind != "f" or np.isnan(x).any():
        return None
    order = np.argsort(-x, kind="stable")[..., : p["k"]]
    return [np.take_along_axis(x, order, -1), order]


def rounded(p: Any, x: Any) -> Any:
    return np.rint(x) if p["rounding_method"].name == "TO_NEAREST_EVEN" else None


NAMED_ALIKE = "add exp exp2 expm1 log log1p sqrt cbrt floor ceil square abs sign real imag"
TRIGONOMETRIC = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
ELEMENTWISE: dict[str, Any] = {
    **{name: getattr(np, name) for name in (*NAMED_ALIKE.split(), *TRIGONOMETRIC)},
    **{f"a{name}": getattr(np, f"arc{name}") for name in (*TRIGONOMETRIC, "tan2")},
    "add_any": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": divide,
    "pow": np.power,
    "max": np.maximum,
    "min": np.minimum,
    "neg": np.negative,
    "is_finite": np.isfinite,
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    **{name: np.vectorize(getattr(math, name), [np.float64]) for name in ("erf", "erfc")},
    "not": np.invert,
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
    **dict.fromkeys(("copy", "copy_p", "stop_gradient", "name", "sharding_constraint"), np.asarray),
    "rem": lambda a, b: np.fmod(a, b) if np.all(b) else None,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "clamp": lambda low, x, high: np.minimum(np.maximum(x, low), high),
    "select_n": lambda which, *cases: np.choose(np.asarray(which, int), cases),
}
REDUCING = {"sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum}
REFERENCES: dict[str, Reference] = {
    **{name: lambda _, *operands, f=each: f(*operands) for name, each in ELEMENTWISE.items()},
    **{
        f"reduce_{name}": lambda p, x, f=each: f.reduce(x, tuple(p["axes"]), x.dtype) if x.size else None
        for name, each in {**REDUCING, "and": np.bitwise_and, "or": np.bitwise_or}.items()
    },
    **{f"cum{name}": functools.partial(cumulative, each) for name, each in REDUCING.items()},
    "reduce_window_sum": functools.partial(reduce_window, np.add, 0),
    "reduce_window_max": functools.partial(reduce_window, np.maximum, -np.inf),
    "reduce_window_min": functools.partial(reduce_window, np.minimum, np.inf),
    "argmax": lambda p, x: np.argmax(x, p["axes"][0]),
    "argmin": lambda p, x: np.argmin(x, p["axes"][0]),
    "integer_pow": lambda p, x: x ** p["y"],
    "round": rounded,
    "convert_element_type": converted,
    "dot_general": dot_general,
    "conv_general_dilated": convolution,
    "gather": gather,
    "scatter": functools.partial(scatter, None),
    **dict.fromkeys(("scatter-add", "scatter_add"), functools.partial(scatter, np.add)),
    "sort": sorted_together,
    "top_k": top_k,
    "pad": lambda p, x, fill: padded(x, fill, p["padding_config"]),
    "concatenate": lambda p, *parts: np.concatenate(parts, p["dimension"]),
    "stack": lambda p, *parts: np.stack(parts, p["axis"]),
    "unstack": lambda p, x: list(np.moveaxis(x, p["axis"], 0)),
    "split": lambda p, x: np.split(x, np.cumsum(p["sizes"])[:-1], p["axis"]),
    "tile": lambda p, x: np.tile(x, p["reps"]),
    "iota": lambda p: np.broadcast_to(np.indices(p["shape"], sparse=True)[p["dimension"]], p["shape"]).astype(
        p["dtype"]
    ),
    "reshape": lambda p, x: np.transpose(x, p["dimensions"] or range(x.ndim)).reshape(p["new_sizes"]),
    "transpose": lambda p, x: np.transpose(x, p["permutation"]),
    "squeeze": lambda p, x: np.squeeze(x, tuple(p["dimensions"])),
    "rev": lambda p, x: np.flip(x, tuple(p["dimensions"])),
    "slice": lambda p, x: x[
        tuple(map(slice, p["start_indices"], p["limit_indices"], p["strides"] or [1] * x.ndim))
    ],
    "dynamic_slice": lambda p, x, *starts: x[window_at(x, starts, p["slice_sizes"])],
    "dynamic_update_slice": updated,
    "broadcast_in_dim": lambda p, x: np.broadcast_to(
        np.expand_dims(x, tuple(set(range(len(p["shape"]))) - set(p["broadcast_dimensions"]))), p["shape"]
    ),
}


def results_in_numpy(name: str, parameters: Any, operands: Sequence[Any], avals: Sequence[Any]) -> Any:
    """Returns the results, or None. Float operands must be wide, and `avals` are the real results' types."""
    if name not in REFERENCES or not all(isinstance(each, (np.ndarray, np.generic)) for each in operands):
        return None
    # NumPy's branch cuts and complex order are not XLA's.
    if any(each.dtype.kind == "c" for each in operands):
        return None
    results = REFERENCES[name](parameters, *map(np.asarray, operands))
    if results is None:
        return None
    results = results if isinstance(results, list) else [results]
    return [
        np.asarray(each, aval.dtype if np.dtype(aval.dtype).kind in "biu" else None)
        for each, aval in zip(results, avals)
    ]
