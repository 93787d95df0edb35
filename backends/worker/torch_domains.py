"""The table of the boundaries past which PyTorch's operators stop being finite, or change a model's path.

A measure gives a margin for each element or row of one operand: it is positive on the safe side, and 0 or
less at the boundary and past it. A measure gives None for a call that the row is not about.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

# The operand that stands for an operator's first result.
RESULT = -1
# A wide float is watched for overflow once it passes this, since nearly every product is far from the limit.
LARGE = 2.0**16
# A decomposition of a larger matrix would cost more than the run that it watches.
MOST_ROWS = 256
# How much of the search a boundary gets. Past a pole a result is not finite. Past the others, only some
# later step may be.
POLE, CAUSE, HINT = 1.0, 0.4, 0.15


class Domain(NamedTuple):
    # The operators' names, parted by spaces, without the marks of their in-place forms.
    operators: str
    name: str
    operand: int
    # It takes the operand as float64, the operand's own dtype, and all of the call's arguments.
    measure: Callable[[Any, Any, Any], Any]
    weight: float = POLE


def log_of_largest(dtype: Any) -> float:
    return math.log(torch.finfo(dtype if dtype.is_floating_point else torch.float32).max)


def log_of_smallest(dtype: Any) -> float:
    """The logarithm of a number that rounds to zero."""
    limits = torch.finfo(dtype if dtype.is_floating_point else torch.float32)
    return math.log(limits.tiny) + math.log(limits.eps) - 1


def log_of_roundoff(dtype: Any) -> float:
    return math.log(torch.finfo(dtype if dtype.is_floating_point else torch.float32).eps / 4)


def headroom(y: Any, dtype: Any, _args: Any) -> Any:
    if not dtype.is_floating_point or (torch.finfo(dtype).max > LARGE and not y.abs().max() > LARGE):
        return None
    return log_of_largest(dtype) - y.abs().clamp_min(1e-300).log()


def fractional_base(x: Any, _dtype: Any, args: Any) -> Any:
    return x if torch.is_tensor(args[1]) or args[1] != int(args[1]) else None


def inverted_base(x: Any, _dtype: Any, args: Any) -> Any:
    return x.abs() if not torch.is_tensor(args[1]) and args[1] < 0 else None


def unmasked_count(x: Any, _dtype: Any, args: Any) -> Any:
    is_masked = x == -math.inf
    return (~is_masked).sum(args[1]).double() if is_masked.any() else None


def of_matrices(measure: Callable[[Any], Any]) -> Callable[[Any, Any, Any], Any]:
    return lambda x, *_: measure(x) if max(x.shape[-2:]) <= MOST_ROWS and x.isfinite().all() else None


def least_gap(spectrum: Any) -> Any:
    return spectrum.diff().abs() if spectrum.shape[-1] > 1 else None


def of_excess(measure: Callable[[Any], Any], place: int = 1) -> Callable[[Any, Any, Any], Any]:
    """The excess is by how much the operand is above the argument at `place`, or 0 if there is none."""

    def of_call(x: Any, _dtype: Any, args: Any) -> Any:
        limit = args[place] if len(args) > 1 else 0
        return None if limit is None else measure(torch.atleast_1d(x - limit * 1))

    return of_call


def row_sum_above(excess: Any) -> Any:
    return excess.relu().sum(-1)


def row_sum_below(excess: Any) -> Any:
    return row_sum_above(-excess)


def changed_count(excess: Any) -> Any:
    return (excess != 0).sum(-1).double()


LOGARITHMS = "log log2 log10 sqrt rsqrt logit special_ndtri special_entr"
UNIT = "acos asin atanh erfinv"
PRODUCTS = "mm addmm bmm baddbmm convolution mul div pow prod cumprod sum cumsum _to_copy"
SPREADS = (
    "linalg_vector_norm norm std std_mean var var_mean _cdist_forward _euclidean_dist _pdist_forward hypot"
)
SOLVERS = (
    "linalg_inv_ex _linalg_solve_ex _linalg_det _linalg_slogdet linalg_lu_factor_ex linalg_qr linalg_lstsq"
)
ORDERS = "gt ge lt le"
DOMAINS = (
    Domain(LOGARITHMS, "zero", 0, lambda x, *_: x),
    Domain("xlogy", "zero", 1, lambda x, *_: x),
    Domain("log1p " + UNIT, "minus one", 0, lambda x, *_: x + 1),
    Domain("special_xlog1py", "minus one", 1, lambda x, *_: x + 1),
    Domain("logit special_ndtri binary_cross_entropy " + UNIT, "one", 0, lambda x, *_: 1 - x),
    Domain("binary_cross_entropy", "zero", 0, lambda x, *_: x, CAUSE),
    Domain("acosh", "one", 0, lambda x, *_: x - 1),
    Domain("div fmod remainder floor_divide", "zero", 1, lambda x, *_: x.abs()),
    Domain("addcdiv", "zero", 2, lambda x, *_: x.abs()),
    Domain("reciprocal lgamma digamma", "zero", 0, lambda x, *_: x.abs()),
    Domain("pow", "zero", 0, fractional_base),
    Domain("pow", "pole", 0, inverted_base),
    Domain("atan2", "origin", 0, lambda y, _, args: torch.hypot(y, args[1].double())),
    Domain("angle", "origin", 0, lambda x, *_: x.abs()),
    Domain("tan", "pole", 0, lambda x, *_: x.cos().abs(), CAUSE),
    Domain(SPREADS, "zero", RESULT, lambda y, *_: y, CAUSE),
    Domain("exp expm1", "overflow", 0, lambda x, dtype, _: log_of_largest(dtype) - x),
    Domain("exp2", "overflow", 0, lambda x, dtype, _: log_of_largest(dtype) - x * math.log(2)),
    Domain("sinh cosh i0 special_i1", "overflow", 0, lambda x, dtype, _: log_of_largest(dtype) + 1 - x.abs()),
    Domain(PRODUCTS, "overflow", RESULT, headroom, CAUSE),
    Domain("exp sigmoid softplus", "underflow", 0, lambda x, dtype, _: x - log_of_smallest(dtype), CAUSE),
    Domain("sigmoid", "saturation", 0, lambda x, dtype, _: -log_of_roundoff(dtype) - x, CAUSE),
    Domain("tanh", "saturation", 0, lambda x, dtype, _: 1 - log_of_roundoff(dtype) / 2 - x.abs(), HINT),
    Domain("erf erfc", "saturation", 0, lambda x, dtype, _: -log_of_smallest(dtype) - x * x, HINT),
    Domain(
        "_softmax", "underflow", 0, lambda x, dtype, a: x.log_softmax(a[1]) - log_of_smallest(dtype), CAUSE
    ),
    Domain("_softmax _log_softmax", "masked row", 0, unmasked_count),
    Domain(
        "linalg_cholesky_ex cholesky", "singular", 0, of_matrices(lambda x: torch.linalg.eigvalsh(x)[..., 0])
    ),
    Domain(SOLVERS, "singular", 0, of_matrices(lambda x: torch.linalg.svdvals(x)[..., -1])),
    Domain("_linalg_eigh", "repeated", 0, of_matrices(lambda x: least_gap(torch.linalg.eigvalsh(x)))),
    Domain("_linalg_svd", "repeated", 0, of_matrices(lambda x: least_gap(torch.linalg.svdvals(x)))),
    Domain("relu", "dead row", 0, of_excess(row_sum_above), HINT),
    Domain("hardtanh clamp clamp_min", "row at floor", 0, of_excess(row_sum_above), HINT),
    Domain("clamp_max", "row at ceiling", 0, of_excess(row_sum_below), HINT),
    Domain("hardtanh clamp", "row at ceiling", 0, of_excess(row_sum_below, 2), HINT),
    Domain(ORDERS, "row below", 0, of_excess(row_sum_above), CAUSE),
    Domain(ORDERS, "row above", 0, of_excess(row_sum_below), CAUSE),
    Domain(ORDERS, "flip", 0, of_excess(torch.abs), HINT),
    Domain("eq ne", "row equal", 0, of_excess(changed_count), HINT),
)
# These operators are a model's layers. Each has the place of its weight among the arguments, and the axis
# of its result that numbers the neurons.
LAYERS = {"addmm": (2, -1), "mm": (1, -1), "convolution": (1, 1)}
# The number at this place is one that the model treats apart, such as a threshold or a padding token.
LANDMARKS = {**dict.fromkeys(f"{ORDERS} eq ne sub rsub".split(), 1), "embedding": 2}


def name_of(function: Any) -> str:
    return str(function.overloadpacket.__name__).rstrip("_")


@functools.cache
def domains_of(name: str) -> tuple[Domain, ...]:
    return tuple(each for each in DOMAINS if name in each.operators.split())
