"""Holds a value to a reference that the worker computes itself, where no described steps can state one."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch

from formulas import given, record_formula
from recording import InexpressibleError, Recording

# Python's floats round at 2⁻⁵³, and the ratio of two steps of a schedule of 2²⁰ steps loses 20 bits.
PYTHON_ROUNDING = 2.0**-30
# A formula on a few numbers in a tensor's dtype rounds at most this often.
ROUNDINGS = 16
NOISY_RUNS = 6
# An error passes within the first multiple of the noisy runs' worst, and fails past the second.
NOISE_PASSES, NOISE_FAILS = 4, 32
# A larger share of the value is a gross error, which no bound shows to be right.
GROSS = 1 / 8

# Stands for the rounding of one step.
Rounding = Callable[[Any], Any]


def real_parts(tensor: Any) -> Any:
    return torch.view_as_real(tensor.detach().resolve_conj()) if tensor.is_complex() else tensor.detach()


def rounding_of(number: Any) -> float:
    """The share of its size by which a number that was computed from a few others may be off."""
    is_rounded = torch.is_tensor(number) and number.is_floating_point()
    return max(ROUNDINGS * torch.finfo(number.dtype).eps if is_rounded else 0.0, PYTHON_ROUNDING)


def wide(value: Any) -> Any:
    if torch.is_tensor(value):
        return value.detach().to("cpu", torch.float64)
    return torch.tensor(value, dtype=torch.float64, device="cpu")


class Referee:
    """Records verdicts on one call of `api`. No recording mode may be on."""

    def __init__(self, recording: Recording, api: str, module: str = "") -> None:
        self.recording = recording
        self.api = api
        self.module = module

    def pass_over(self, reason: str) -> None:
        self.recording.pass_over(self.api, reason)

    def hold(self, about: str, right: Any, observed: Any, allowed: Any = 0, *, quietly: bool = False) -> bool:
        """Says whether each element is within `allowed` of `right`. `quietly` records only a miss."""
        is_rounded = torch.is_tensor(observed) and observed.is_floating_point()
        largest = torch.finfo(observed.dtype if is_rounded else torch.float64).max
        right, observed = wide(right), wide(observed)
        is_near = ((observed - right).abs() <= allowed) & right.isfinite()
        overflows = (right.abs() + allowed > largest) & (observed == right.sign() * math.inf)
        fits = is_near | overflows | (observed == right) | (observed.isnan() & right.isnan())
        if not (quietly and fits.all()):
            try:
                term = given(self.recording, torch.where(fits, observed, right)).step("torch.mul", 1.0)
                state = {"inside": self.api, "module": self.module, "about": about}
                record_formula(self.recording, term, observed, **state)
            except InexpressibleError as reason:
                self.pass_over(str(reason))
        return bool(fits.all())

    def hold_iteration(self, about: str, compute: Callable[[Rounding], Any], observed: Any) -> None:
        """For an iteration whose worst-case bound would outgrow its values.

        `compute` works in float64. Noise the size of a rounding in the observed dtype shows how far a sound
        implementation strays from it.
        """
        generator, unit = torch.Generator("cpu").manual_seed(0), torch.finfo(observed.dtype).eps

        def noisy(x: Any) -> Any:
            noise = torch.rand(x.shape, generator=generator, dtype=torch.float64, device="cpu")
            return x * (1 + unit * (noise - 0.5))

        right = compute(lambda x: x)
        error, size = float((wide(observed) - right).norm()), float(right.norm())
        if error <= NOISE_PASSES * unit * size:
            self.hold(about, observed, observed)
            return
        spread = max(float((compute(noisy) - right).norm()) for _ in range(NOISY_RUNS)) + unit * size
        if error <= min(NOISE_PASSES * spread, GROSS * size):
            self.hold(about, observed, observed)
        elif error > NOISE_FAILS * spread:
            self.hold(about, right, observed, error / 2 / right.numel() ** 0.5)
        else:
            self.pass_over(f"an error in {about} that rounding may or may not explain")
