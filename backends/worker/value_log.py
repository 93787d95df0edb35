"""Writes samples of a run's tensors, for engine/trace/value_log.cc to compare with another run's.

The log holds the script's values, so it is a temporary file and never part of a recording.
"""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import Any

from recording import InexpressibleError, Recording, digest_of

# In the order of LoggedValue::Role.
RESULT, GRADIENT, OUTPUT, WEIGHT = range(4)
SAMPLES = 128
# A line takes about 3 kB. Past this many, only outputs and weights are logged.
MOST_RESULTS = 100_000
FRACTION_BITS = {
    "float16": 11,
    "bfloat16": 8,
    "float32": 24,
    "complex64": 24,
    "float64": 53,
    "complex128": 53,
}


class ValueLog:
    def __init__(self, recording: Recording, *, is_kept: bool = True) -> None:
        self.recording = recording
        file = recording.setup["value_log"]
        # Lines are written whole, so that a forked child has none of them to write again.
        self.lines = Path(file).open("w", buffering=1) if file and is_kept else None  # noqa: SIM115
        self.count = 0

    def add(self, role: int, api: str, tensor: Any, **facts: Any) -> None:
        """`facts` may set the "module" and "source", and the "is_free" and "error" of a LoggedValue."""
        recording, library = self.recording, self.recording.library
        self.count += 1
        if self.lines is None or not recording.is_on or (self.count > MOST_RESULTS and role < OUTPUT):
            return
        try:
            form = library.form(tensor)
        except InexpressibleError:
            return
        if form["device"] == "meta" or not math.prod(form["shape"]):
            return
        sample = (complex(each).real for each in library.sample(tensor, SAMPLES))
        line = {
            "role": role,
            "api": api,
            "module": recording.module(),
            "source": recording.source(),
            "shape": form["shape"],
            "digest": digest_of(library.dense(tensor)).hex(),
            "sample": [each if math.isfinite(each) else 0.0 for each in sample],
            "unit": 2.0 ** -FRACTION_BITS.get(form["dtype"], math.inf),
            "is_finite": library.is_finite(tensor),
            "is_free": recording.is_listed(api, "ambiguous") or recording.is_listed(api, "draws"),
            "error": 0.0,
        }
        self.lines.write(json.dumps({**line, **facts}) + "\n")
