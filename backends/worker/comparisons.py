"""Writes the comparisons of a script's compiled calls, as engine/trace/compiled_calls.cc reads them.

They hold the script's values, so they go to temporary files and never into a recording.
"""

from __future__ import annotations

import contextlib
import json
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from recording import MOST_BYTES, InexpressibleError, Json, Recording
from runner import describe
from twin import Call, Contents, Twin

UNCOMPILED = "the uncompiled call"
# The steps of this many calls of a function are each held to their descriptions too.
MOST_STEPPED_CALLS = 2
# A function's calls are compared until either limit. After that only a call of a new form is.
MOST_CALLS = 256
MOST_REPEATED_BYTES = 256 << 20


class Sightings:
    """The calls of one compiled function so far."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.count = 0
        self.size = 0
        self.forms: set[str] = set()
        # What narrowing its first failure down has added to the heading.
        self.narrowing: Json | None = None

    def are_steps_wanted(self) -> bool:
        return self.count < MOST_STEPPED_CALLS

    def admit(self, call: Call) -> None:
        """Raises InexpressibleError for a call that is past the limits, or that could race with its twin."""
        if threading.current_thread() is not threading.main_thread():
            raise InexpressibleError("run in another thread")
        tensors = self.recording.tensors_in((call.args, call.kwargs))
        form = repr(
            [(each.dtype, tuple(each.shape)) for each in tensors if not getattr(each, "is_nested", False)]
        )
        self.count += 1
        if form in self.forms and (self.count > MOST_CALLS or self.size > MOST_REPEATED_BYTES):
            raise InexpressibleError("been judged on its first runs only")
        self.forms.add(form)


class Comparisons:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        # The files stay open until the process ends. They are flushed as written, so a crash loses nothing.
        self.lines = Path(recording.setup["comparisons"]).open("w", buffering=1)  # noqa: SIM115
        self.values = Path(recording.setup["compared_values"]).open("wb", buffering=0)  # noqa: SIM115
        self.size = 0

    def heading(self, api: str, function: str, reference: str = UNCOMPILED, module: str = "") -> Json:
        """`function` names what a compiler was given, and `reference` is what reports call the twin."""
        place = {"source": self.recording.source(), "module": module or self.recording.module()}
        return {"api": api, "function": function, "reference": reference, **place}

    def pass_over(self, api: str, error: Exception) -> None:
        """Names a call whose twin could not be made. No fault in making one may end the script."""
        is_worded = isinstance(error, InexpressibleError)
        self.recording.pass_over(
            api, str(error) if is_worded else f"state that cannot be read ({describe(error)})"
        )

    def add(self, heading: Json, twin: Twin, narrow: Callable[[Json], Json] | None = None) -> None:
        """`narrow` takes the heading of a call that is grossly off, and returns more of it."""
        if heading.get("only_backward") and not heading.get("is_backward"):
            return
        tensors: list[Any] = []

        def store(contents: Contents) -> int:
            dtype, shape, data = contents
            if self.size + len(data) > MOST_BYTES:
                raise InexpressibleError(f"no room, after {MOST_BYTES >> 30} GiB of values")
            tensors.append([dtype, shape, self.size])
            self.size += self.values.write(data)
            return len(tensors) - 1

        try:
            with self.recording.aside():
                comparison = twin.comparison(store)
        except Exception as reason:
            self.recording.pass_over(heading["api"], f"results that cannot be compared ({reason})")
        else:
            if narrow is not None and twin.is_grossly_off:
                # Whatever goes wrong in the search for a culprit, the call itself is still judged.
                with contextlib.suppress(Exception), self.recording.aside():
                    heading = {**heading, **narrow(heading)}
            self.lines.write(json.dumps({**heading, "tensors": tensors, "comparison": comparison}) + "\n")
