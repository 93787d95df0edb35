"""Restates calls on sparse tensors. Most mean what they do on dense ones, and the tables have the others."""

from __future__ import annotations

import cmath
import contextlib
from collections.abc import Callable
from typing import Any

import torch

from recording import InexpressibleError
from torch_encodings import Sparse, added_up, flat_places, values_of
from torch_encodings_claims import Claim, Made, as_dense, converted, leaves_of, mapped, picked
from torch_tensors import member

SYNONYMS = {
    "sparse_addmm": "torch.addmm",
    "sspaddmm": "torch.addmm",
    "smm": "torch.mm",
    "hspmm": "torch.mm",
    "sparse_sparse_matmul": "torch.mm",
    "sparse_broadcast_to": "torch.broadcast_to",
}
CONVERSIONS = ("to_dense", "coalesce", "coalesced", "to", "type", "data")
# A layout decides whether these reach the elements that are not stored.
OF_STORED_ONLY = ("fill", "ones_like", "full_like", "rand_like", "randn_like", "normal", "uniform")
PRODUCTS = ("mul", "mm", "mv", "linear", "div", "sparse_mask")
UNSTORED_FACTOR = "a zero that is not stored may skip a product with a number that is not finite"


def from_coordinates(made: Made) -> list[Claim]:
    result = made.results[0]
    shape, device = result.values.shape, result.values.device
    indices = torch.as_tensor(made.argument(0, "indices", default=[[]]), device=device).long()
    if len(made.args) + ("values" in made.kwargs) < 2:
        return [converted(torch.zeros_like(result.values), result)]
    entries = torch.as_tensor(made.argument(1, "values"), dtype=result.values.dtype, device=device)
    entries = entries.expand(indices.shape[1]) if entries.dim() == 0 else entries
    wanted = added_up("", flat_places(indices, shape), entries, shape, len(indices))
    return [converted(wanted.values, result.values)]


def from_diagonals(made: Made) -> list[Claim]:
    diagonals, offsets = made.argument(0, "diagonals"), made.argument(1, "offsets")
    wanted = diagonals.new_zeros(made.argument(2, "shape"))
    for row, offset in zip(torch.atleast_2d(diagonals), offsets.flatten().tolist()):
        # An entry keeps its column.
        entries = row[max(offset, 0) :][: len(wanted.diagonal(offset))]
        wanted.diagonal(offset)[: len(entries)] = entries
    return [converted(wanted, made.results[0])]


def stored_in(value: Any) -> Any:
    return value.stored if isinstance(value, Sparse) else torch.ones_like(value, dtype=torch.bool)


def product(made: Made) -> list[Claim]:
    a, b, reduce = (
        made.argument(0, "sparse"),
        made.argument(1, "dense"),
        made.argument(2, "reduce", default=""),
    )
    if not reduce:
        return [Claim("torch.mm", (a, b), {}, made.results)]
    reduce = {"max": "amax", "min": "amin"}.get(reduce, reduce)
    arguments = {"a": a, "stored": stored_in(a), "b": b, "reduce": reduce}
    return [Claim("op.sparse_reduced_product", (), arguments, made.results)]


def sampled_product(made: Made) -> list[Claim]:
    arguments = {
        "c": made.first,
        "stored": stored_in(made.first),
        "a": made.argument(1, "mat1"),
        "b": made.argument(2, "mat2"),
        **{name: made.kwargs.get(name, 1) for name in ("beta", "alpha")},
    }
    return [Claim("op.sparse_sampled_product", (), arguments, made.results)]


def total(made: Made) -> list[Claim]:
    """Integers keep their dtype where axes are given."""
    axes = made.argument(1, "dim", default=None)
    keywords = {} if axes is None or isinstance(axes, torch.dtype) else {"dim": axes}
    dtype = values_of(made.results[0]).dtype
    if dtype == (made.first.values.dtype if made.first.values.is_floating_point() else torch.int64):
        return [Claim("torch.sum", (made.first,), keywords, made.results)]
    if dtype.is_floating_point or dtype.is_complex:
        return [Claim("torch.sum", (made.first,), {**keywords, "dtype": dtype}, made.results)]
    wide = Claim("torch.sum", (made.first,), keywords, [values_of(made.results[0]).long()])
    return [Claim("torch.Tensor.to", (wide, dtype), {}, made.results)]


def over_stored(api: str) -> Callable[[Made], list[Claim]]:
    def restated(made: Made) -> list[Claim]:
        dtype = made.argument(2, "dtype", default=None)
        x = made.first
        if isinstance(dtype, torch.dtype) and dtype != x.values.dtype:
            x = x.values.to(dtype)
        arguments = {"x": x, "stored": made.first.stored, "layout": "coo", "axis": made.argument(1, "dim")}
        return [Claim(api, (), arguments, made.results)]

    return restated


def under_mask(made: Made) -> list[Claim]:
    mask = made.argument(1, "mask")
    claim = Claim(
        "torch.where", (mask.stored, made.first, values_of(made.first).new_zeros(())), {}, made.results
    )
    if (mask.counts > 1).any():
        claim.doubt = "the mask has several entries for one element"
    return [claim]


def solved(made: Made) -> list[Claim]:
    """The second result is a copy of a dense matrix, and holds nothing for a sparse one."""
    matrix = values_of(made.argument(1, "A"))
    copy = matrix.expand(*made.results[0].shape[:-2], *matrix.shape[-2:])
    return [Claim(made.api, made.args, made.kwargs, [made.results[0], copy])]


def copied(made: Made) -> list[Claim]:
    """A sparse target takes the shape of its source."""
    is_resized = isinstance(made.first, Sparse)
    return [converted(made.argument(1, "src", "other"), made.results[0]) if is_resized else as_dense(made)]


def norm(made: Made) -> list[Claim]:
    """A sparse tensor has only the norms of all its elements."""
    order = made.argument(1, "p", default=2)
    order = 2 if order in ("fro", None) else order
    claim = Claim("torch.linalg.vector_norm", (made.first, order), {}, made.results)
    return [claim if values_of(made.results[0]).dim() == 0 else as_dense(made)]


RESTATED: dict[str, Callable[[Made], list[Claim]]] = {
    "sparse_coo_tensor": from_coordinates,
    "spdiags": from_diagonals,
    "sparse_mm": product,
    "sparse_sampled_addmm": sampled_product,
    "sparse_sum": total,
    "sparse_softmax": over_stored("op.sparse_softmax"),
    "sparse_log_softmax": over_stored("op.sparse_log_softmax"),
    "sparse_mask": under_mask,
    "triangular_solve": solved,
    "copy": copied,
    "norm": norm,
    "native_norm": norm,
    "getitem": picked,
}


def is_hostile_factor(value: Any, is_divisor: bool) -> bool:
    value = values_of(value)
    if torch.is_tensor(value):
        return not value.isfinite().all() or (is_divisor and bool((value == 0).any()))
    return isinstance(value, (int, float, complex)) and (
        not cmath.isfinite(value) or (is_divisor and value == 0)
    )


def skips_products(made: Made) -> bool:
    """Whether the dense formula may give NaN where the library does not touch an element."""
    if not any(part in made.name for part in PRODUCTS):
        return False
    factors = leaves_of((made.args, made.kwargs))
    return any(
        is_hostile_factor(other, "div" in made.name)
        for each in made.operands(Sparse)
        if not each.stored.all()
        for other in factors
        if other is not each
    )


def with_open_choices_made(claim: Claim) -> None:
    """Takes from the library's dense call what a sparse one leaves open: the signs of zeros, and the result
    of a lane that is wholly masked out."""
    result, mask = values_of(claim.results[0]), values_of(claim.kwargs.get("mask"))
    is_masked = claim.api.startswith("torch.masked.") and mask is not None
    has_zeros = result.is_floating_point() and (result == 0).any()
    if claim.api.startswith("op.") or len(claim.results) > 1 or not (is_masked or has_zeros):
        return
    with contextlib.suppress(RuntimeError, TypeError, ValueError, AttributeError):
        args, kwargs = mapped(
            lambda x: values_of(x).clone() if torch.is_tensor(values_of(x)) else x, (claim.args, claim.kwargs)
        )
        dense = member(claim.api)(*args, **kwargs)
        if dense.shape != result.shape or dense.dtype != result.dtype:
            return
        is_open = (result == 0) & (dense == 0)
        if is_masked and isinstance(claim.results[0], Sparse):
            is_open |= ~torch.masked._output_mask(member(claim.api), *args, **kwargs)
        claim.results = [torch.where(is_open, dense, result)]


def sparse_claims(made: Made) -> list[Claim]:
    if made.name in OF_STORED_ONLY or "resize" in made.name:
        raise InexpressibleError("a sparse tensor, for which its meaning is not the dense one")
    if made.name in RESTATED:
        claims = RESTATED[made.name](made)
    elif made.name.startswith("to_sparse") or made.name in CONVERSIONS:
        claims = [converted(made.first, made.results[0])]
    else:
        claims = [as_dense(made, SYNONYMS.get(made.name, ""))]
        claims[0].kwargs = {name: each for name, each in made.kwargs.items() if name != "layout"}
    if skips_products(made):
        claims[0].doubt = UNSTORED_FACTOR
    with_open_choices_made(claims[0])
    return claims
