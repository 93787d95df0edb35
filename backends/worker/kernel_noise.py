"""The noise of the replays that judge a user's kernel, which are sharper than those of a compiled call.

A quantizer's rounding is part of its result. So a replay really rounds, and shows the ties.
"""

from __future__ import annotations

import enum
import types
from collections.abc import Callable
from typing import Any

from shadow import AMPLITUDES, Noise, Step, WideArrays, shadows_of

# The usual noise is twelve times a sound error. That leaves room for serial sums in float32, which a rounding
# to half precision never has to cover.
HALF_SHARE = 1 / 3
# An operand of a discrete step is pushed this many times as far as a result moves, so that no earlier noise
# cancels the push.
PUSH = 2


class Width(enum.Enum):
    """The widest float that a kernel must compute in, which is that of its inputs."""

    SINGLE = enum.auto()
    DOUBLE = enum.auto()


def width_of(dtypes: list[Any]) -> Width:
    is_double = any(str(each).endswith(("float64", "complex128")) for each in dtypes)
    return Width.DOUBLE if is_double else Width.SINGLE


def is_quantized(dtype: Any) -> bool:
    return "float8" in str(dtype) or "float4" in str(dtype)


class KernelNoise(Noise):
    def __init__(self, plain: Noise, width: Width) -> None:
        super().__init__(plain.arrays, plain.amplitude)
        self.draws = plain.draws
        self.width = width
        self.pair = plain.draws >> 20
        self.steps = 0

    def limits(self, dtype: Any) -> Any:
        own = self.arrays.limits(dtype)
        if is_quantized(dtype) or (own.bits == 64 and self.width is Width.SINGLE):
            return self.arrays.limits(self.arrays.functions.float32)
        share = HALF_SHARE if own.bits == 16 else 1
        return types.SimpleNamespace(
            eps=float(own.eps) * share, max=own.max, tiny=float(own.tiny) * float(own.eps)
        )

    def before_step(self, x: Any, dtype: Any, step: Step, /) -> Any:
        # A value and a zero point may both lie on ties. So the first pair pushes every step one way, and each
        # later pair takes the way from one bit of the step's number.
        self.steps += 1
        way = -1 if (2 * self.steps >> self.pair) & 1 else 1
        pushed = x * (1 + way * PUSH * self.amplitude * float(self.limits(dtype).eps) / 2)
        if step is Step.TIE:
            return pushed
        return self.arrays.functions.where(self.arrays.rounded(x, dtype) == x, x, pushed)

    def stored(self, x: Any, dtype: Any, /) -> Any:
        return self.arrays.rounded(self.before_step(x, dtype, Step.TIE), dtype) if is_quantized(dtype) else x


def kernel_shadows(
    replay: Callable[[Noise], dict[str, Any]], arrays: WideArrays, width: Width, pairs: int
) -> dict[str, tuple[Any, Any]]:
    """As `shadows_of`, but an integer's spread is how far a replay moved it."""

    def widened(noise: Noise) -> dict[str, Any]:
        return {place: arrays.widened(x) for place, x in replay(KernelNoise(noise, width)).items()}

    return shadows_of(widened, arrays, AMPLITUDES[:pairs])
