"""Measures a tensor's errors against the float64 replay, for the test in oracles/compiled_norms.cc.

A whole model has too many elements to store each with a tolerance of its own, and too many steps to replay
eleven times. So its results are reduced to norms here, and noisy replays are made only while they are needed.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from recording import Json
from shadow import AMPLITUDES, Noise, Rounding, WideArrays, distance

# The multiples of the uncompiled call's error and of the spread that oracles/compiled_norms.cc passes, by
# root mean square and at the worst element. More replays only widen the spread, and change nothing then.
TIMES_EAGER = (4, 8)
TIMES_SPREAD = (1, 2)
# A smaller error, as a share of the values, is at worst suspect.
SLIGHT = 2.0**-11
# The norm of fewer elements may halve by chance.
FEWEST_FOR_SIZE = 32
# One in this many elements is left out of `steady_ratio`. A tensor that is judged by its elements may have a
# tenth undecided.
UNSTEADY = 100
# A tensor of more elements gets its noise in one pass, from a tile of this prime length.
TILE = 65_537


class CoarseNoise(Noise):
    """Noise for a whole model. It moves no large operand, since the noise of a sum's other factor serves."""

    def operand(self, x: Any, dtype: Any, rounding: Rounding, terms: int = 1) -> Any:
        return x if math.prod(x.shape) > 16 * TILE else super().operand(x, dtype, rounding, terms)

    def result(self, x: Any, dtype: Any, rounding: Rounding, terms: int = 1) -> Any:
        count = math.prod(x.shape)
        if count <= TILE or rounding is Rounding.NONE or not self.amplitude:
            return super().result(x, dtype, rounding, terms)
        flat = x.reshape(-1)
        sample = flat[:: count // TILE]
        if rounding is Rounding.CORRECT and (self.arrays.rounded(sample, dtype) == sample).all():
            return x
        factors = self.moved(self.arrays.functions.ones_like(flat[:TILE]), dtype, terms)
        return x * self.arrays.functions.tile(factors, (count // TILE + 1,))[:count].reshape(x.shape)


def norms_of(x: Any) -> list[float]:
    """The root mean square and the largest of some distances."""
    flat = x.reshape(-1)
    return [math.sqrt(float(flat @ flat) / len(flat)), float(flat.max())] if len(flat) else [0.0, 0.0]


def apart(arrays: WideArrays, a: Any, wide: Any) -> Any:
    plain = abs(a - wide)
    return plain if math.isfinite(float(plain.sum())) else distance(arrays, wide, a)


class Errors:
    """The norms of one tensor's errors on both sides, and the element where the compiled side errs most."""

    def __init__(self, arrays: WideArrays, compiled: Any, eager: Any, wide: Any) -> None:
        xp = arrays.functions
        own, others = apart(arrays, compiled, wide), apart(arrays, eager, wide)
        if not math.isfinite(float(others.sum())):
            # Both sides overflow alike where float64 does not.
            is_shared = ~xp.isfinite(others) & (distance(arrays, compiled, eager) == 0)
            own, others = xp.where(is_shared, 0.0, own), xp.where(is_shared, 0.0, others)
        self.compiled, self.eager = norms_of(own), norms_of(others)
        size = abs(wide)
        self.value = norms_of(
            size if math.isfinite(float(size.sum())) else xp.where(size < math.inf, size, 0)
        )
        self.spread = [0.0, 0.0]
        self.size_ratio, self.steady_ratio = 1.0, math.inf
        # Both sides' errors and the spread, by element. They are kept only where few digits are left.
        self.elements: list[Any] = []
        if math.prod(own.shape) >= FEWEST_FOR_SIZE and self.compiled[0] > self.value[0] / 4:
            self.elements = [each.reshape(-1) for each in (own, others, xp.zeros_like(own))]
            sizes = [norms_of(abs(arrays.widened(each)))[0] for each in (compiled, eager)]
            least = min(sizes[1], self.value[0])
            self.size_ratio = sizes[0] / least if 0 < least < math.inf else 1.0
        self.worst = int(own.argmax()) if math.prod(own.shape) else 0

    def widen(self, distances: Any, scale: float) -> None:
        self.spread = [max(old, new * scale) for old, new in zip(self.spread, norms_of(distances))]
        if self.elements:
            own, others, spread = self.elements
            spread += distances.reshape(-1) * scale
            steady = spread.argsort()[: len(spread) - len(spread) // UNSTEADY]
            eager = norms_of(others[steady])[0]
            self.steady_ratio = norms_of(own[steady])[0] / eager if 0 < eager < math.inf else math.inf

    def is_settled(self) -> bool:
        return all(
            self.compiled[i] <= max(TIMES_EAGER[i] * self.eager[i], TIMES_SPREAD[i] * self.spread[i])
            for i in (0, 1)
        )

    def is_gross(self) -> bool:
        return not self.is_settled() and self.compiled[1] > SLIGHT * self.value[1]

    def entry(self) -> Json:
        """Each number is hexadecimal text, since JSON has no infinity."""
        sides = {"compiled": self.compiled, "eager": self.eager, "spread": self.spread, "value": self.value}
        texts = {name: [each.hex() for each in norms] for name, norms in sides.items()}
        return {**texts, "size_ratio": self.size_ratio.hex(), "steady_ratio": self.steady_ratio.hex()}


def measure_errors(
    replay: Callable[[Noise], dict[str, Any]], arrays: WideArrays, pairs: dict[str, tuple[Any, Any]]
) -> tuple[dict[str, Errors], dict[str, Any]]:
    """`pairs` has the compiled and the uncompiled tensor of each place. It also returns the wide values."""
    plain = replay(Noise(arrays))
    errors = {place: Errors(arrays, *pair, plain[place]) for place, pair in pairs.items() if place in plain}
    for seed, amplitude in enumerate(AMPLITUDES):
        for sign in (1, -1):
            unsettled = [place for place, each in errors.items() if not each.is_settled()]
            noisy = replay(CoarseNoise(arrays, sign * amplitude, seed)) if unsettled else {}
            for place in unsettled:
                errors[place].widen(apart(arrays, noisy[place], plain[place]), AMPLITUDES[0] / amplitude)
            del noisy
    return errors, plain
