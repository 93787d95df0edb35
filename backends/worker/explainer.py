"""Measures each operator of a run against float64, as engine/trace/explained_steps.cc reads it.

Beside each tensor is kept its deviation: what must be added to it to get the value of a run in float64. An
operator then runs twice more, in float64: on its real inputs, which shows its own error, and on the inputs
with their deviations, which shows the error that it inherits. LIBRARY_explainer.py finds the operators.
"""

from __future__ import annotations

import dataclasses
import json
import math
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from recording import SECONDS_BETWEEN_COUNTS, Json, Recording
from shadow import WideArrays

# A line takes about 400 bytes of temporary file.
MOST_STEPS = 1_000_000


@dataclasses.dataclass
class Operand:
    """A float input of a step."""

    # Its real values, in float64.
    values: Any
    dtype: Any
    # The steps that wrote it, the latest last.
    makers: Sequence[int] = ()


@dataclasses.dataclass
class Result:
    """A float result of a step, in three runs."""

    real: Any
    # These two are in float64: from the real inputs, and from the inputs of the wider run.
    local: Any
    wide: Any


class Steps:
    def __init__(self, recording: Recording, arrays: WideArrays) -> None:
        self.recording = recording
        self.arrays = arrays
        # Lines are written whole, so that a crash loses none and a forked child writes none again.
        self.lines = Path(recording.setup["steps"]).open("w", buffering=1)  # noqa: SIM115
        self.count = 0
        self.counted_at = time.monotonic()

    def has_room(self, api: str) -> bool:
        if self.count >= MOST_STEPS:
            self.recording.pass_over(api, f"no room, after {MOST_STEPS} steps")
        return self.count < MOST_STEPS and self.recording.is_on

    def finite_part(self, x: Any) -> Any:
        xp = self.arrays.functions
        return x if math.isfinite(abs(x.sum().item())) else xp.where(xp.isfinite(x), x, 0)

    def norm(self, x: Any) -> float:
        """The root mean square, with zero for each element that is not finite."""
        flat = abs(x.reshape(-1)) if "complex" in str(x.dtype) else x.reshape(-1)
        squares = float(flat @ flat)
        if math.isfinite(squares):
            return math.sqrt(squares / len(flat))
        flat = self.finite_part(flat)
        largest = float(abs(flat).max())
        return largest and largest * self.norm(flat / largest)

    def kinds_in(self, x: Any) -> Json:
        xp = self.arrays.functions
        return {"has_nan": bool(xp.isnan(x).any()), "has_infinity": bool(xp.isinf(x).any())}

    def description(self, operand: Operand) -> Json:
        xp, x = self.arrays.functions, operand.values
        real = x.real.reshape(-1)
        finite = real[xp.isfinite(real)]
        parts = [f"{str(operand.dtype).removeprefix('torch.')}{list(x.shape)}"]
        if len(finite):
            parts.append(f"from {float(finite.min()):.3g} to {float(finite.max()):.3g}")
        counts = {"zero": real == 0, "infinite": xp.isinf(real), "NaN": xp.isnan(real)}
        parts += [f"{int(each.sum())} {name}" for name, each in counts.items() if each.any()]
        return {"text": ", ".join(parts), "step": [None, *operand.makers][-1], **self.kinds_in(x)}

    def add(self, heading: Json, operands: Sequence[Operand], result: Result) -> tuple[int, Any]:
        """Returns the step's number, and the result's deviation or None.

        `heading` has the step's place, its "name", and whether it "is_auxiliary" or "has_infinite_option".
        """
        xp, dtype = self.arrays.functions, result.real.dtype
        real = self.arrays.widened(result.real)
        deviation = self.finite_part(result.wide - real)
        is_fresh = result.wide is result.local
        line = {
            **heading,
            "dtype": str(dtype).removeprefix("torch."),
            "inputs": sorted({step for each in operands for step in each.makers}),
            "is_additive": self.recording.is_listed(heading["name"], "additive"),
            "norm": self.norm(real),
            "wide_norm": self.norm(result.wide),
            "total": (total := self.norm(deviation)),
            "own": total if is_fresh else self.norm(result.local - real),
            "inherited": 0.0 if is_fresh else self.norm(result.wide - result.local),
        }
        largest, limit = float(abs(real).max()), float(self.arrays.limits(dtype).max)
        if not math.isfinite(largest):
            line.update(self.kinds_in(real), described_inputs=list(map(self.description, operands)))
            line["is_finite_when_wide"] = bool(xp.isfinite(result.local[~xp.isfinite(real)]).all())
            largest = float(abs(self.finite_part(real)).max())
        if largest >= limit * 0.99:
            # The dtype's own extreme is a mask, and not a value that has grown so large.
            largest = float(xp.where(abs(real) < limit * 0.99, abs(real), 0).max())
        self.lines.write(json.dumps({**line, "fill": largest / limit}) + "\n")
        self.count += 1
        if time.monotonic() > self.counted_at + SECONDS_BETWEEN_COUNTS:
            self.counted_at = time.monotonic()
            print(f"Explained {self.count:,} steps", file=sys.__stderr__)
        return self.count - 1, deviation if total else None

    def note_read(self, makers: Sequence[int]) -> None:
        for step in makers if self.recording.is_on else ():
            self.lines.write(json.dumps({"read": step}) + "\n")
