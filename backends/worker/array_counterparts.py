"""Holds a call to the function of NumPy or SciPy that its API is documented to implement.

A counterpart has no derived bound. So it shows only a gross error, and never decides that a call is right.
"""

from __future__ import annotations

import contextlib
import pkgutil
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from array_following import swapped
from array_indexing import UNSTATED, Indexing
from recording import Json, Recording

# An error is gross if it is this share of the largest element, and this many times what rounding explains.
GROSS_SHARE = 0.01
GROSS_FACTOR = 16
# The inputs are moved by this many roundings, to find the results that rounding can change.
ROUNDINGS = 4
# Four runs of the counterpart of a larger call would slow the script.
MOST_ELEMENTS = 1 << 16


def is_ordinary(x: Any) -> bool:
    """Libraries differ by design in half precision, on subnormals and on what is not finite."""
    if x.dtype.kind in "biu":
        return True
    if x.dtype.name not in ("float32", "float64", "complex64", "complex128"):
        return False
    sizes, limits = np.abs(x), np.finfo(x.dtype)
    return bool(np.all((sizes == 0) | ((sizes > limits.tiny**0.25) & (sizes < limits.max**0.25))))


def widened(x: Any) -> Any:
    return x.astype(np.promote_types(x.dtype, np.float64)) if x.dtype.kind in "fc" else x.copy()


def shaken(x: Any, random: Any) -> Any:
    if x.dtype.kind not in "fc":
        return x.copy()
    return widened(x) * (1 + ROUNDINGS * np.finfo(x.dtype).eps * random.uniform(-1, 1, x.shape))


def arrays_in(result: Any) -> list[Any]:
    if isinstance(result, (tuple, list)):
        return [array for each in result for array in arrays_in(each)]
    return [np.asarray(result)]


def corrected(observed: Any, wide: Any, others: list[Any]) -> Any:
    """`observed` with its gross errors mended, or None if it has none. `others` are results as good as it."""
    if any(each.shape != wide.shape for each in others) or not is_ordinary(wide):
        return None
    if observed.shape != wide.shape:
        return wide.astype(observed.dtype)
    right, got, *near = (each.astype(np.complex128) for each in (wide, observed, *others))
    noise = np.max([np.abs(each - right) for each in near], initial=0)
    stored = wide.astype(observed.dtype)
    if observed.dtype.kind in "biu":
        # A result that wraps around in a narrower dtype than NumPy's is not wrong.
        is_gross = (stored != observed) & (stored == wide) & (noise == 0)
    else:
        room = max(GROSS_SHARE * np.abs(right).max(initial=0), GROSS_FACTOR * noise)
        is_gross = ~(np.abs(got - right) <= room) & (0 < room < np.inf)
    return np.where(is_gross, stored, observed) if is_gross.any() else None


def counterpart_of(recording: Recording, api: str) -> str:
    """The counterpart's dotted name, or nothing."""
    for row in recording.setup["rules"].get("counterparts", ()):
        own, other = row.split()
        if api.startswith(own) and not recording.is_listed(api, "own_ways"):
            return f"{other}{api.removeprefix(own)}"
    return ""


def results_of(name: str, arguments: Any, prepared: Callable[[Any], Any]) -> list[Any]:
    args, kwargs = swapped(arguments, lambda each: prepared(each) if isinstance(each, np.ndarray) else each)
    return arrays_in(pkgutil.resolve_name(name)(*args, **kwargs))


def hold_to_counterpart(recording: Recording, api: str, args: Any, kwargs: Json, result: Any) -> None:
    name = counterpart_of(recording, api)
    if not name:
        return
    stating, inputs = Indexing(recording, api), []

    def on_host(value: Any) -> Any:
        if not stating.adapter.is_tensor(value):
            return value
        inputs.append(np.asarray(stating.host(value)))
        return inputs[-1]

    given = recording.tensors_in([args, list(kwargs.values()), result])
    if any(np.prod(each.shape) > MOST_ELEMENTS for each in given):
        return
    arguments, outputs = swapped((args, kwargs), on_host), recording.tensors_in(result)
    if not inputs or not all(map(is_ordinary, inputs)):
        return
    random = np.random.default_rng(0)
    ways = [widened, np.copy, *[lambda x: shaken(x, random)] * 2]
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        try:
            wide, *others = (results_of(name, arguments, each) for each in ways)
        except Exception:  # The counterpart refuses an option or a value that the library adds.
            return
        if any(len(each) != len(outputs) for each in (wide, *others)):
            return
        for i, output in enumerate(outputs):
            with contextlib.suppress(*UNSTATED):
                right = corrected(np.asarray(stating.host(output)), wide[i], [each[i] for each in others])
                if right is not None:
                    stating.state("identical_copy", f"its result, beside {name}", output, x=right)
