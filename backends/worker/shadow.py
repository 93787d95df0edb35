"""Replays an uncompiled call in float64, and measures how far rounding can move each of its results.

The replays are Monte Carlo arithmetic: each inexact step's result moves by a few roundings of the dtype that
the step really has. A comparison or a `floor` that rounding can flip then flips in some replay, and one of
exact numbers never does. oracles/compiled_oracle.cc turns the spread into an allowance.
"""

from __future__ import annotations

import contextlib
import enum
import fnmatch
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol

# How far each pair of replays moves a result, in unit roundoffs. The two of a pair move opposite ways, so one
# of them crosses any threshold that is near. The last pairs catch the flips that the first miss by chance.
AMPLITUDES = (4, 4, 4, 16, 16)
FLOAT32_ROUNDOFF = 2.0**-24
# The rounding of a factor to TF32, in roundings to float32.
TF32_ROUNDINGS = 2**13


class Rounding(enum.Enum):
    """How an operator's result may differ between two sound implementations."""

    # It copies, compares or selects, so it adds no error.
    NONE = enum.auto()
    # It is correctly rounded, so a result that the dtype holds is exact.
    CORRECT = enum.auto()
    # It is correctly rounded too, but may see one operand rounded and the other not, as x - max(x) does
    # where a compiler computes x twice.
    DIFFERENCE = enum.auto()
    # It is a few ULPs from the true result, even where the dtype holds that.
    FEW_ULPS = enum.auto()
    # Its formula cancels, so it is a few ULPs of its first input from the true result.
    ABSOLUTE = enum.auto()
    # It adds multiples of a step to an end, so it is a few ULPs of its largest element from the true result,
    # unless the dtype holds every element.
    RAMP = enum.auto()
    # It is the result for inputs that are a few ULPs away, as a sum is.
    BACKWARD = enum.auto()


class Step(enum.Enum):
    """Where a discrete operator's result jumps."""

    # It jumps halfway between two results, where either is right.
    TIE = enum.auto()
    # It jumps at a number such as an integer or a threshold, which has one right result if it is exact.
    EDGE = enum.auto()


# By the operator's or the primitive's name. A conversion to an integer is an EDGE too.
STEPS = {
    "round": Step.TIE,
    **dict.fromkeys(("floor", "ceil", "trunc", "lt", "le", "gt", "ge", "bucketize"), Step.EDGE),
}


def rounding_by_name(name: str, globs: Mapping[Rounding, str], otherwise: Rounding) -> Rounding:
    """`globs` has a list of patterns for each kind, parted by spaces. The first kind that matches wins."""
    matches = (kind for kind, own in globs.items() if any(fnmatch.fnmatchcase(name, g) for g in own.split()))
    return next(matches, otherwise)


class DivergedError(Exception):
    """A replay took another branch than the call did, or got another shape."""


class WideArrays(Protocol):
    """The arrays that a replay computes on. Each `dtype` is the library's own, of the real call."""

    # PyTorch or NumPy, for `where`, `isfinite`, `isnan` and `maximum`.
    functions: Any

    def limits(self, dtype: Any) -> Any:
        """The `finfo` of an inexact dtype."""

    def is_inexact(self, x: Any) -> bool: ...

    def widened(self, x: Any) -> Any:
        """Any array in float64, or a complex one in complex128."""

    def rounded(self, x: Any, dtype: Any) -> Any:
        """A wide array with the values that `dtype` would hold. For float64 it has those of float32."""

    def uniform(self, like: Any, seed: int) -> Any:
        """Float64 numbers in [-1, 1), which depend only on the seed and the shape."""


class Noise:
    """The errors of one replay. With an amplitude of 0 there are none."""

    def __init__(self, arrays: WideArrays, amplitude: int = 0, seed: int = 0) -> None:
        self.arrays = arrays
        self.amplitude = amplitude
        self.draws = seed << 20

    @contextlib.contextmanager
    def amplified(self, factor: int) -> Iterator[None]:
        before, self.amplitude = self.amplitude, self.amplitude * factor
        try:
            yield
        finally:
            self.amplitude = before

    def limits(self, dtype: Any) -> Any:
        return self.arrays.limits(dtype)

    def before_step(self, x: Any, _dtype: Any, _step: Step, /) -> Any:
        """The float that a discrete operator reads."""
        return x

    def stored(self, x: Any, _dtype: Any, /) -> Any:
        """An inexact result, as later operators read it."""
        return x

    def moved(self, x: Any, dtype: Any, terms: int = 1) -> Any:
        """`terms` is the length of the sum that `x` enters or leaves, whose error grows as its root."""
        if not self.amplitude:
            return x
        xp, limits = self.arrays.functions, self.limits(dtype)
        unit = float(limits.eps) / 2
        unit += min(unit, FLOAT32_ROUNDOFF) * math.sqrt(terms - 1) / 16
        self.draws += 1
        draw = self.arrays.uniform(x, self.draws)
        # No draw is near zero, so that the error of a single step is never missed.
        step = xp.where(draw < 0, draw - 1, draw + 1) * (self.amplitude * unit / 2)
        moved = xp.where(xp.isfinite(x), x * (1 + step), x)
        if self.amplitude < 0:
            return moved
        # A compiler may keep an intermediate in a wider dtype, so only one replay of a pair leaves the range.
        moved = xp.where(abs(x) > float(limits.max), moved * math.inf, moved)
        return xp.where(abs(x) < float(limits.tiny), moved * 0, moved)

    def operand(self, x: Any, dtype: Any, rounding: Rounding, terms: int = 1) -> Any:
        is_moved = rounding in (Rounding.BACKWARD, Rounding.DIFFERENCE)
        return self.result(x, dtype, rounding, terms) if is_moved else x

    def result(self, x: Any, dtype: Any, rounding: Rounding, terms: int = 1) -> Any:
        if rounding is Rounding.NONE or not self.amplitude:
            return x
        if rounding is Rounding.RAMP:
            if (self.arrays.rounded(x, dtype) == x).all():
                return x
            largest = x * 0 + abs(x).max()
            return x + (self.moved(largest, dtype) - largest)
        if rounding not in (Rounding.CORRECT, Rounding.DIFFERENCE):
            return self.moved(x, dtype, terms)
        return self.arrays.functions.where(self.arrays.rounded(x, dtype) == x, x, self.moved(x, dtype))


def terms_of(input_counts: Sequence[int], output_counts: Sequence[int]) -> int:
    """Estimates how many terms an operator sums, from the sizes of its tensors."""
    return max(max(input_counts, default=1) // max(min(output_counts, default=1), 1), 1)


def distance(arrays: WideArrays, a: Any, b: Any) -> Any:
    """It is infinite between a number and NaN, and between two integers that differ."""
    xp = arrays.functions
    is_same = (a == b) | ((a != a) & (b != b))
    apart = abs(arrays.widened(a) - arrays.widened(b))
    is_measured = xp.isfinite(apart) & arrays.is_inexact(a)
    return xp.where(is_same, 0.0, xp.where(is_measured, apart, math.inf))


def shadows_of(
    replay: Callable[[Noise], dict[str, Any]], arrays: WideArrays, amplitudes: Sequence[int] = AMPLITUDES
) -> dict[str, tuple[Any, Any]]:
    """Maps each place to its values in float64 and to their spread, scaled to the first amplitude."""
    plain = replay(Noise(arrays))
    spreads = {place: distance(arrays, each, each) for place, each in plain.items()}
    for seed, amplitude in enumerate(amplitudes):
        for sign in (1, -1):
            for place, each in replay(Noise(arrays, sign * amplitude, seed)).items():
                scaled = distance(arrays, plain[place], each) * (AMPLITUDES[0] / amplitude)
                spreads[place] = arrays.functions.maximum(spreads[place], scaled)
    return {place: (plain[place], spreads[place]) for place in plain}
