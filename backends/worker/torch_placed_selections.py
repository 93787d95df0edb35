"""The calls whose results have a shape that depends on the values. See torch_placing.py."""

from __future__ import annotations

import collections
import itertools
import math
from typing import Any

import numpy as np

from formulas import Term, op_term
from torch_placing import Copied, Pool, form_of


def nonzero(pool: Pool, input: Copied, *, as_tuple: bool = False) -> Any:
    if as_tuple:
        return list(map(pool.exactly, np.nonzero(np.atleast_1d(input.values))))
    return pool.exactly(np.argwhere(input.values))


def where(pool: Pool, condition: Copied) -> Any:
    return nonzero(pool, condition, as_tuple=True)


def nonzero_static(pool: Pool, input: Copied, *, size: int, fill_value: int = -1) -> Term:
    found = np.argwhere(input.values)[:size]
    return pool.exactly(np.concatenate([found, np.full((size - len(found), input.ndim), fill_value)]))


def one_hot(pool: Pool, tensor: Copied, num_classes: int = -1) -> Term:
    """It is restated only where the largest value gives the number of classes."""
    return pool.exactly(tensor.values[..., None] == np.arange(tensor.values.max() + 1))


def masked_select(pool: Pool, input: Copied, mask: Copied) -> Term:
    places, is_kept = np.broadcast_arrays(input.places, mask.values != 0)
    return pool.taken(places[is_kept])


def repeat_interleave(
    pool: Pool, input: Any = None, repeats: Any = None, dim: int | None = None, *, output_size: Any = None
) -> Term:
    if input is None or repeats is None:
        counts = input or repeats
        return pool.taken(pool.of_array(np.arange(counts.size)).places.repeat(counts.values), counts.dtype)
    return pool.taken(input.places.repeat(pool.operand(repeats).values, dim))


def bincount(pool: Pool, input: Copied, weights: Copied | None = None, minlength: int = 0) -> Term:
    if not input.size:
        return pool.exactly(np.zeros(minlength))
    bins = max(int(input.values.max()) + 1, minlength)
    dtype = "int64" if weights is None else "float32" if weights.dtype == "float32" else "float64"
    index = pool.integers(input.values)
    return op_term(
        "bincount", form_of(dtype, [bins]), bins=bins, index=index, weights=weights and weights.term
    )


def rows_of(array: Any, dim: int | None) -> Any:
    if dim is None:
        return array.reshape(array.size, 1)
    moved = np.moveaxis(np.atleast_1d(array), dim, 0)
    return moved.reshape(len(moved), int(np.prod(moved.shape[1:])))


def has_nan(row: tuple[Any, ...]) -> bool:
    return any(each != each for each in row)


class Groups:
    """The sets of equal elements, or of equal slices. NaN equals nothing, so each is a set of its own."""

    def __init__(self, x: Copied, dim: int | None, *, are_runs: bool) -> None:
        self.dim, self.are_runs, self.rows = dim, are_runs, rows_of(x.values, dim)
        self.keys = keys = list(map(tuple, self.rows.tolist()))
        self.is_alone = list(map(has_nan, keys))
        order = list(range(len(keys)))
        if not are_runs:
            order.sort(key=lambda i: (self.is_alone[i], () if self.is_alone[i] else keys[i]))
        # The set of each row, and one row of each set.
        self.of_row, self.chosen = [0] * len(keys), list[int]()
        for i in order:
            if not self.chosen or self.is_alone[i] or keys[i] != keys[self.chosen[-1]]:
                self.chosen.append(i)
            self.of_row[i] = len(self.chosen) - 1

    def follow(self, values: Copied, inverse: Copied | None, *, is_sorted: bool) -> None:
        """Takes the library's choices if they are right.

        It may choose either zero, the places of the rows with a NaN, and any order if it need not sort.
        """
        rows = rows_of(values.values, self.dim)
        if rows.shape != (len(self.chosen), self.rows.shape[1]):
            return
        said = inverse.values.ravel().tolist() if inverse and inverse.size == len(self.keys) else None
        alike = collections.defaultdict(list)
        for i in reversed(range(len(self.keys))):
            own = self.of_row[i] if self.are_runs else said[i] if said and self.is_alone[i] else None
            alike[repr(self.keys[i]), own].append(i)
        chosen = []
        for k, key in enumerate(map(tuple, rows.tolist())):
            members = alike[repr(key), k] or alike[repr(key), None]
            if not members:
                return
            chosen.append(members.pop())
        sets = [self.of_row[i] for i in chosen]
        ordered = [self.of_row[i] for i in chosen if not self.is_alone[i]]
        if len(set(sets)) == len(sets) and (
            not is_sorted or all(a < b for a, b in zip(ordered, ordered[1:]))
        ):
            renumbered = dict(zip(sets, itertools.count()))
            self.chosen, self.of_row = chosen, [renumbered[each] for each in self.of_row]


def distinct(
    pool: Pool, x: Copied, groups: Groups, wanted: tuple[bool, bool], *, is_sorted: bool
) -> list[Term]:
    dim, results = groups.dim, pool.results
    groups.follow(results[0], results[1] if wanted[0] and results[1:] else None, is_sorted=is_sorted)
    inverse = np.array(groups.of_row, "int64")
    extras = (inverse.reshape(x.shape) if dim is None else inverse, np.bincount(inverse))
    values = np.take(np.atleast_1d(x.places), np.array(groups.chosen, "int64"), dim)
    return [pool.taken(values), *map(pool.exactly, itertools.compress(extras, wanted))]


def unique(
    pool: Pool,
    input: Copied,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> list[Term]:
    groups = Groups(input, dim, are_runs=False)
    return distinct(pool, input, groups, (return_inverse, return_counts), is_sorted=sorted)


def unique_consecutive(
    pool: Pool,
    input: Copied,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> list[Term]:
    groups = Groups(input, dim, are_runs=True)
    return distinct(pool, input, groups, (return_inverse, return_counts), is_sorted=True)


def unravel_index(pool: Pool, indices: Copied, shape: Any) -> list[Term]:
    sizes = [shape] if isinstance(shape, int) else list(shape)
    flat = indices.values.astype("int64")
    return [pool.exactly(flat // math.prod(sizes[i + 1 :]) % size) for i, size in enumerate(sizes)]
