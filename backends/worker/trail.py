"""Lists every call of a script in order, so that engine/trace/trail.cc can tell two runs of it apart.

A recording has each distinct call once, and so cannot show a step that is skipped, repeated or given another
operand. The trail has them all, with Python's numbers in full and no tensor value.
"""

from __future__ import annotations

import itertools
import json
import math
import numbers
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from recording import LONGEST_LIST, InexpressibleError, Json, Recording
from value_log import ValueLog

# A line takes about 200 bytes of temporary file.
MOST_CALLS = 1_000_000
# Stands for the result of a call that raised.
RAISED = object()


class Trail:
    def __init__(self, recording: Recording, *, is_kept: bool = True) -> None:
        self.recording = recording
        self.library = recording.library
        file = recording.setup["trail"]
        # Lines are written whole, so that a forked child has none of them to write again.
        self.lines = Path(file).open("w", buffering=1) if file and is_kept else None  # noqa: SIM115
        self.values = ValueLog(recording, is_kept=is_kept)
        self.count = 0
        # Maps each tensor's id to a number, given in order of appearance.
        self.numbers: dict[int, int] = {}
        self.fresh_numbers = itertools.count(1)
        self.watched: dict[int, Any] = {}
        self.parts: list[Json] = []

    @property
    def is_on(self) -> bool:
        return self.lines is not None and self.recording.is_on

    def number_of(self, tensor: Any, number: int = 0) -> int:
        """Returns the tensor's number. A new tensor gets `number`, or a fresh one. NumPy scalars get 0."""
        key = id(tensor)
        if key not in self.numbers:
            try:
                self.watched[key] = weakref.ref(tensor, lambda _: self.forget(key))
            except TypeError:
                return 0
            self.numbers[key] = number or next(self.fresh_numbers)
        return self.numbers[key]

    def forget(self, key: int) -> None:
        del self.numbers[key], self.watched[key]

    def add_alias(self, alias: Any, tensor: Any) -> None:
        self.number_of(alias, self.number_of(tensor))

    def encode(self, value: Any, *, is_numbered: bool) -> Any:
        if self.library.is_tensor(value):
            name = f"t{self.number_of(value)}: " if is_numbered else ""
            try:
                form = self.library.form(value)
            except InexpressibleError:
                return {"text": f"{name}tensor"}
            return {"text": f"{name}{form['dtype']}{form['shape']}{' with gradient' * form['gradient']}"}
        if value is None or isinstance(value, (bool, str)):
            return value
        if isinstance(value, numbers.Integral):
            return int(value)
        if isinstance(value, numbers.Real) and math.isfinite(value):
            return float(value)
        if isinstance(value, slice):
            value = ("slice", value.start, value.stop, value.step)
        if isinstance(value, (list, tuple)):
            return [self.encode(each, is_numbered=is_numbered) for each in value[:LONGEST_LIST]]
        # The text of any other object may hold its address.
        is_constant = isinstance(value, (numbers.Number, type)) or type(value).__name__.endswith(
            ("dtype", "DType", "device", "layout", "memory_format")
        )
        return {"text": str(value) if is_constant else type(value).__name__}

    def entry(self, api: str, args: Sequence[Any], kwargs: Json, *, is_numbered: bool) -> Json:
        """Encodes a call. Keywords that are None are left out, since a release may add such an option."""
        names = sorted(name for name, each in kwargs.items() if each is not None)
        return {
            "source": self.recording.source(),
            "api": api,
            "arguments": self.encode(args, is_numbered=is_numbered),
            "keywords": {name: self.encode(kwargs[name], is_numbered=is_numbered) for name in names},
        }

    def write(self, entry: Json) -> None:
        assert self.lines is not None
        self.count += 1
        if self.count > MOST_CALLS:
            reason = f"not been compared between the script's runs, after {MOST_CALLS} calls"
            return self.recording.pass_over(entry["api"], reason)
        self.lines.write(json.dumps(entry) + "\n")
        return None

    def add(
        self, api: str, args: Sequence[Any], kwargs: Json, result: Any, modes: Sequence[str] = ()
    ) -> None:
        """Adds a finished call that the script or the library's Python made."""
        self.parts.clear()
        entry = self.entry(api, args, kwargs, is_numbered=True)
        results = self.encode(self.recording.tensors_in(result), is_numbered=True)
        self.write({**entry, "modes": modes, "results": None if result is RAISED else results})

    def hold_part(self, api: str, args: Sequence[Any], kwargs: Json) -> None:
        """Holds a call that is about to run inside another. It is dropped unless `keep_parts` follows."""
        if self.is_on:
            self.parts.append(
                {**self.entry(api, args, kwargs, is_numbered=False), "modes": [], "results": []}
            )

    def keep_parts(self) -> None:
        """Keeps a random call's parts, since only they show its scale when two sides draw differently."""
        for each in self.parts:
            self.write(each)
        self.parts.clear()
