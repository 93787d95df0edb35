"""States indexing and updates as formulas. NumPy says which elements an index names."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from array_following import swapped
from formulas import given, op_term, record_formula
from recording import InexpressibleError, Recording

# The ops for each way to combine an element with its updates: with several, and with one.
COMBINING = {
    "add": ("rows_added", "add"),
    "sub": ("rows_subtracted", "sub"),
    "mul": ("rows_multiplied", "mul"),
    "div": ("rows_divided", "div"),
    "min": ("rows_lowered", "minimum"),
    "max": ("rows_raised", "maximum"),
}
# What a call that cannot be stated raises.
UNSTATED = (InexpressibleError, IndexError, OverflowError, TypeError, ValueError)


class Indexing:
    """Each method records what `observed` should be, or raises one of UNSTATED."""

    def __init__(self, recording: Recording, api: str) -> None:
        self.recording = recording
        self.api = api
        self.adapter = recording.library.adapter  # type: ignore[attr-defined]

    @contextlib.contextmanager
    def or_gap(self) -> Iterator[None]:
        try:
            yield
        except UNSTATED as error:
            is_worded = isinstance(error, InexpressibleError)
            self.recording.pass_over(self.api, str(error) if is_worded else "an index that NumPy refuses")

    def host(self, value: Any) -> Any:
        if isinstance(value, slice):
            return slice(*map(self.host, (value.start, value.stop, value.step)))
        return self.adapter.to_host(value) if self.adapter.is_tensor(value) else value

    def positions(self, x: Any, index: Any) -> Any:
        """The row-major positions of the elements of `x[index]`."""
        return np.asarray(np.arange(np.prod(x.shape, dtype=int)).reshape(x.shape)[swapped(index, self.host)])

    def state(self, op: str, about: str, observed: Any, **arrays: Any) -> None:
        """The result has the form of the first array."""
        # A result of a dtype that the engine lacks raises here, before a call has begun.
        self.recording.library.form(observed)
        terms = {name: given(self.recording, np.array(each, order="C")) for name, each in arrays.items()}
        form = self.recording.library.form(np.array(next(iter(arrays.values())), order="C"))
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
        places, flat, got = places.reshape(-1), x.flatten(), result.reshape(-1)
        touched, slots = np.unique(places, return_inverse=True)
        if how == "set":
            flat[places] = source
            # Of several values for one element, any may land last.
            has_landed = (got[places] == source) | ((source != source) & (got[places] != got[places]))
            if len(touched) < len(places):
                flat[places[has_landed]] = source[has_landed]
        elif len(touched) < len(places):
            own = self.adapter.to_tensor(got[touched])
            self.state(COMBINING[how][0], about, own, x=flat[touched], index=slots, source=source)
        elif len(places):
            self.state(
                COMBINING[how][1], about, self.adapter.to_tensor(got[places]), a=flat[places], b=source
            )
        if how != "set":
            if 0 < len(touched) == len(flat):
                return
            # The other elements must stay as they were.
            flat[touched] = got[touched]
        self.state("identical_copy", about, observed, x=flat.reshape(x.shape))
