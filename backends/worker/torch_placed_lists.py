"""The calls that move any number of tensors, address a storage or reshape in place. See torch_placing.py."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from formulas import Term
from torch_placed_indexing import written
from torch_placing import Copied, Pool


def listed(tensors: Sequence[Any]) -> list[Copied]:
    """Several tensors come one by one, or as one list."""
    return list(tensors[0] if len(tensors) == 1 and isinstance(tensors[0], (list, tuple)) else tensors)


def tensor_split(pool: Pool, input: Copied, indices_or_sections: Any, dim: int = 0) -> list[Term]:
    cuts = indices_or_sections
    return pool.each_taken(
        np.array_split(input.places, cuts.values.tolist() if isinstance(cuts, Copied) else cuts, dim)
    )


def split(pool: Pool, input: Copied, split_size: Any = None, dim: int = 0, split_sizes: Any = None) -> Any:
    sizes = split_size if split_sizes is None else split_sizes
    cuts = range(sizes, input.shape[dim], sizes or 1) if isinstance(sizes, int) else np.cumsum(sizes)[:-1]
    return tensor_split(pool, input, list(cuts), dim)


def chunk(pool: Pool, input: Copied, chunks: int, dim: int = 0) -> Any:
    whole = input.shape[dim]
    return split(pool, input, -(-whole // chunks) if whole else [0] * chunks, dim)


def unbind(pool: Pool, input: Copied, dim: int = 0) -> list[Term]:
    return pool.each_taken(list(np.moveaxis(input.places, dim, 0)))


def joining(join: Callable[[Any], Any]) -> Callable[..., Term]:
    def rule(pool: Pool, tensors: Sequence[Copied]) -> Term:
        places = [each.places for each in tensors]
        # An empty vector fits any shape.
        is_skipped = join is np.hstack and any(each.ndim > 1 for each in places)
        return pool.taken(join([each for each in places if not (is_skipped and each.shape == (0,))]))

    return rule


def cat(pool: Pool, tensors: Sequence[Copied], dim: int = 0) -> Term:
    """It is restated only with `out`, whose dtype the result takes. An empty vector fits any shape."""
    places = [each.places for each in tensors if each.shape != (0,)] or [tensors[0].places]
    return pool.taken(np.concatenate(places, dim), pool.results[0].dtype)


def stack(pool: Pool, tensors: Sequence[Copied], dim: int = 0) -> Term:
    return pool.taken(np.stack([each.places for each in tensors], dim), pool.results[0].dtype)


def one_by_one(pool: Pool, tensors: Sequence[Copied], rearrange: Callable[[Any], Any]) -> list[Term]:
    """Each result has the elements, and the dtype, of one tensor."""
    pieces = rearrange([np.arange(each.size).reshape(each.shape) for each in tensors])
    return list(map(pool.alone, tensors, pieces))


def widening(widen: Callable[[Any], Any]) -> Callable[..., list[Term]]:
    return lambda pool, *tensors: one_by_one(pool, listed(tensors), lambda places: map(widen, places))


def broadcast_tensors(pool: Pool, *tensors: Any) -> list[Term]:
    return one_by_one(pool, listed(tensors), lambda places: np.broadcast_arrays(*places))


def meshgrid(pool: Pool, *tensors: Any, indexing: Any = None) -> list[Term]:
    return one_by_one(pool, listed(tensors), lambda places: np.meshgrid(*places, indexing=indexing or "ij"))


def cartesian_prod(pool: Pool, *tensors: Any) -> Term:
    grids = np.meshgrid(*(each.places for each in listed(tensors)), indexing="ij")
    return pool.taken(np.stack([each.ravel() for each in grids], 1) if len(grids) > 1 else grids[0])


def combinations(pool: Pool, input: Copied, r: int = 2, with_replacement: bool = False) -> Term:
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    rows = list(choose(input.places.tolist(), r))
    return pool.taken(np.array(rows, "int64").reshape((len(rows), r) if r else (0,)))


def block_diag(pool: Pool, *tensors: Any) -> Term:
    blocks = [np.atleast_2d(each.places) for each in listed(tensors)]
    ends = np.cumsum([each.shape for each in blocks], 0)
    result = np.full(ends[-1], pool.zero(pool.common_dtype()))
    for block, (row, column) in zip(blocks, ends):
        result[row - block.shape[0] : row, column - block.shape[1] : column] = block
    return pool.taken(result)


def strided(size: Sequence[int], stride: Sequence[int], offset: int) -> Any:
    """The place in the storage of each element of a view."""
    grids = np.indices(tuple(size), "int64", sparse=True)
    return np.asarray(sum((grid * step for grid, step in zip(grids, stride)), offset))


class Stored:
    """A tensor as a view of its whole storage."""

    def __init__(self, storage: Copied, tensor: Any) -> None:
        self.storage, self.offset, self.shape = storage, tensor.storage_offset(), tuple(tensor.shape)
        self.own = strided(tensor.shape, tensor.stride(), self.offset)

    def view(self, size: Any, stride: Any, offset: int | None) -> Any:
        return self.storage.places[strided(size, stride, self.offset if offset is None else offset)]


def as_strided(pool: Pool, input: Stored, size: Any, stride: Any, storage_offset: Any = None) -> Term:
    return pool.taken(input.view(size, stride, storage_offset))


def as_strided_scatter(
    pool: Pool, input: Stored, src: Copied, size: Any, stride: Any, storage_offset: Any = None
) -> Term:
    targets = input.view(size, stride, storage_offset)
    return written(pool, input.storage, targets, src, shown=input.own)


def resized(pool: Pool, input: Stored, *sizes: Any) -> Term:
    """The storage is read anew, in row-major order. What lies past its old end is uninitialised."""
    shape = tuple(sizes[0].shape if isinstance(sizes[0], Copied) else listed(sizes))
    observed = pool.results[0]
    if shape == input.shape:
        return pool.taken(input.storage.places[input.own])
    count = int(np.prod(shape))
    kept = input.storage.places[input.offset : input.offset + count]
    if len(kept) < count and observed.size == count:
        kept = np.concatenate([kept, observed.places.ravel()[len(kept) :]])
    return pool.taken(np.resize(kept, shape))


def chunk_cat(pool: Pool, tensors: Sequence[Copied], dim: int, num_chunks: int) -> Term:
    """Each tensor is padded with zeros to whole chunks, and chunk by chunk they are laid end to end."""
    zero, rows = pool.zero(tensors[0].dtype), []
    for each in tensors:
        axis = dim % each.ndim
        widths = [(0, -n % num_chunks if i == axis else 0) for i, n in enumerate(each.shape)]
        padded = np.pad(each.places, widths, constant_values=zero)
        rows.append(padded.reshape(*each.shape[:axis], num_chunks, -1))
    return pool.taken(np.concatenate(rows, -1))


def view_as_complex(pool: Pool, input: Copied) -> Term:
    dtype = {"float16": "complex32", "float32": "complex64", "float64": "complex128"}[input.dtype]
    return pool.alone(Copied(pool, input.data, dtype, input.shape[:-1]))


def narrow(pool: Pool, input: Copied, dim: int, start: Copied, length: int) -> Term:
    first = int(start.values)
    return pool.taken(np.take(input.places, np.arange(first, first + length), dim))


def select(pool: Pool, input: Copied, dim: int, index: Copied) -> Term:
    return pool.taken(np.take(input.places, index.values.item(), dim))


def squeeze(pool: Pool, input: Copied, dim: Any = None) -> Term:
    named = range(input.ndim) if dim is None else np.array(dim, "int64", ndmin=1) % max(input.ndim, 1)
    return pool.taken(
        input.places.reshape([n for i, n in enumerate(input.shape) if n != 1 or i not in named])
    )


def unsqueeze(pool: Pool, input: Copied, dim: int) -> Term:
    return pool.taken(np.expand_dims(input.places, dim))


def transpose(pool: Pool, input: Copied, dim0: int = 0, dim1: int = -1) -> Term:
    return pool.taken(input.places.swapaxes(dim0, dim1) if input.ndim else input.places)


def fill_diagonal(pool: Pool, input: Copied, fill_value: Any, wrap: bool = False) -> Term:
    """A tensor of more than two axes is a cube, so nothing wraps."""
    result = input.places.copy()
    result[np.diag_indices(len(result), input.ndim)] = pool.operand(fill_value).places
    return pool.taken(result, input.dtype)
