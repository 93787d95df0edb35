"""States indexing and updates as formulas. NumPy says which elements an index names."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from array_following import swapped
from formulas import given, op_term, record_formula
from recording import InexpressibleError, Recording

# The op of configs/ops/93-updates.ulp for each way to combine an element with its updates.
COMBINING = {
    "add": "rows_added",
    "sub": "rows_subtracted",
    "mul": "rows_multiplied",
    "div": "rows_divided",
    "min": "rows_lowered",
    "max": "rows_raised",
}


class Indexing:
    """Each method records what `observed` should be, or raises one of the errors that `or_gap` names."""

    def __init__(self, recording: Recording, api: str) -> None:
        self.recording = recording
        self.api = api
        self.adapter = recording.library.adapter  # type: ignore[attr-defined]

    @contextlib.contextmanager
    def or_gap(self, *, has_parts: bool = False) -> Iterator[None]:
        """With `has_parts`, the primitives that the call has run decide it instead."""
        try:
            yield
        except (InexpressibleError, IndexError, TypeError, ValueError) as error:
            is_worded = isinstance(error, InexpressibleError)
            if not has_parts:
                self.recording.pass_over(self.api, str(error) if is_worded else "an index that NumPy refuses")

    def host(self, value: Any) -> Any:
        if isinstance(value, slice):
            return slice(*map(self.host, (value.start, value.stop, value.step)))
        return self.adapter.to_host(value) if self.adapter.is_tensor(value) else value

    def positions(self, x: Any, index: Any) -> Any:
        """The row-major positions of the elements of `x[index]`."""
        return np.asarray(np.arange(np.prod(x.shape, dtype=int)).reshape(x.shape)[swapped(index, self.host)])

    def state(self, op: str, about: str, observed: Any, **arrays: Any) -> None:
        """The result has the form of the array `x`."""
        terms = {name: given(self.recording, np.array(each, order="C")) for name, each in arrays.items()}
        form = self.recording.library.form(np.array(arrays["x"], order="C"))
        record_formula(self.recording, op_term(op, form, **terms), observed, inside=self.api, about=about)

    def picked(self, x: Any, index: Any, observed: Any, about: str = "its result") -> None:
        self.state("identical_copy", about, observed, x=self.host(x)[swapped(index, self.host)])

    def updated(
        self, x: Any, index: Any, how: str, values: Any, observed: Any, about: str = "its result"
    ) -> None:
        """`how` is "set", or a key of COMBINING. The values must have the dtype of `x`, or be numbers."""
        x, result = self.host(x), self.host(observed)
        if result.shape != x.shape or result.dtype != x.dtype:
            self.state("identical_copy", about, observed, x=x)
            return
        if getattr(self.host(values), "dtype", x.dtype) != x.dtype:
            raise InexpressibleError("updates of another dtype")
        places = self.positions(x, index)
        source = np.broadcast_to(np.asarray(self.host(values), x.dtype), places.shape).reshape(-1)
        places, flat = places.reshape(-1), x.flatten()
        if how == "set" or not places.size:
            flat[places] = source
            # Of several values for one element, any may land last.
            has_landed = (result.reshape(-1)[places] == source) | (
                (source != source) & (result != result).reshape(-1)[places]
            )
            if len(np.unique(places)) < len(places):
                flat[places[has_landed]] = source[has_landed]
            self.state("identical_copy", about, observed, x=flat.reshape(x.shape))
        else:
            flat_result = self.adapter.to_tensor(result.reshape(-1))
            self.state(COMBINING[how], about, flat_result, x=flat, index=places, source=source)
