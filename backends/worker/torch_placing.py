"""States a result that only rearranges its arguments as a gather from them.

NumPy rearranges the numbers of the elements, and the engine gathers by them, so PyTorch has no part in it.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from formulas import Term, given, op_term
from recording import InexpressibleError, Recording
from torch_wrappers import promoted

NUMBER_DTYPES = {bool: "bool", int: "int64", float: "float64", complex: "complex128"}


def form_of(dtype: str, shape: Sequence[int]) -> dict[str, Any]:
    sizes = list(map(int, shape))
    return {"dtype": dtype, "shape": sizes, "strides": [0] * len(sizes), "device": "cpu", "gradient": False}


class Copied:
    """A tensor's elements as they were when this was made."""

    def __init__(self, pool: Pool, data: bytes, dtype: str, shape: Sequence[int]) -> None:
        self.pool, self.data, self.dtype = pool, data, dtype
        self.shape, self.ndim, self.size = tuple(shape), len(shape), int(np.prod(shape))

    @functools.cached_property
    def values(self) -> Any:
        if self.dtype == "bfloat16":
            wide = np.frombuffer(self.data, "uint16").astype("uint32") << 16
            return wide.view("float32").reshape(self.shape)
        return np.frombuffer(self.data, self.dtype).reshape(self.shape)

    @property
    def bits(self) -> Any:
        """A row of bytes for each element."""
        return np.frombuffer(self.data, "uint8").reshape(self.size, len(self.data) // max(self.size, 1))

    @functools.cached_property
    def places(self) -> Any:
        """The number of each element in the pool, which this tensor joins at the first use."""
        start = sum(each.size for each in self.pool.members)
        self.pool.members.append(self)
        return np.arange(start, start + self.size, dtype="int64").reshape(self.shape)

    @functools.cached_property
    def term(self) -> Term:
        return self.pool.stored(self.data, self.dtype, self.shape)


class Pool:
    """The elements that one call's results are taken from."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.members: list[Copied] = []
        # What the call returned. Where several answers are right, a rule may take the library's choice.
        self.results: list[Copied] = []

    def copied(self, tensor: Any) -> Copied:
        library = self.recording.library
        data = bytes(library.dense(tensor)) if tensor.numel() else b""
        return Copied(self, data, library.form(tensor)["dtype"], tensor.shape)

    def of_array(self, array: Any) -> Copied:
        return Copied(self, array.tobytes(), array.dtype.name, array.shape)

    def operand(self, value: Any) -> Copied:
        """A tensor, or a Python number with all its digits."""
        if isinstance(value, Copied):
            return value
        number = value.item() if isinstance(value, np.generic) else value
        if type(number) not in NUMBER_DTYPES:
            raise InexpressibleError(f"an argument of type {type(value).__name__}")
        return self.of_array(np.array(number, NUMBER_DTYPES[type(number)]))

    def zero(self, dtype: str) -> Any:
        """The place of a zero."""
        width = torch.empty(0, dtype=getattr(torch, dtype), device="cpu").element_size()
        return Copied(self, bytes(width), dtype, ()).places

    def stored(self, data: bytes, dtype: str, shape: Sequence[int]) -> Term:
        kind = getattr(torch, dtype)
        if not data:
            return given(self.recording, torch.empty(shape, dtype=kind, device="cpu"))
        return given(self.recording, torch.frombuffer(bytearray(data), dtype=kind).view(tuple(shape)))

    def integers(self, array: Any) -> Term:
        return self.of_array(np.asarray(array, "int64")).term

    def exactly(self, array: Any) -> Term:
        """A result of integers that has been worked out here."""
        return self.alone(self.of_array(np.asarray(array, "int64")))

    def alone(self, tensor: Copied, places: Any = None) -> Term:
        """A result that has the elements of one tensor, in their own order or at these flat places."""
        own = Copied(Pool(self.recording), tensor.data, tensor.dtype, tensor.shape)
        return own.pool.taken(own.places if places is None else own.places.ravel()[places])

    def gathered(self, flat: Term, shape: Sequence[int], places: Any = None) -> Term:
        places = np.arange(int(np.prod(shape))).reshape(shape) if places is None else places
        return op_term("take_flat", form_of(flat.form["dtype"], shape), x=flat, index=self.integers(places))

    def common_dtype(self) -> str:
        kinds = [getattr(torch, each.dtype) for each in self.members]
        return str(functools.reduce(promoted, kinds)).removeprefix("torch.")

    def flat(self, dtype: str) -> Term:
        """All the elements, converted to one dtype."""
        if not any(each.size for each in self.members):
            self.zero(dtype)
        runs = []
        for own, group in itertools.groupby((e for e in self.members if e.size), lambda each: each.dtype):
            members = list(group)
            size = [sum(each.size for each in members)]
            run = self.stored(b"".join(each.data for each in members), own, size)
            runs.append(
                run if own == dtype else op_term("convert", form_of(dtype, size), x=run, to=kind_of(dtype))
            )
        return functools.reduce(joined, runs)

    def taken(self, places: Any, dtype: str = "") -> Term:
        return self.gathered(self.flat(dtype or self.common_dtype()), np.shape(places), places)

    def each_taken(self, pieces: Sequence[Any]) -> list[Term]:
        flat = self.flat(self.common_dtype())
        return [self.gathered(flat, np.shape(each), each) for each in pieces]


def kind_of(dtype: str) -> Any:
    return getattr(torch, dtype)


def joined(a: Term, b: Term) -> Term:
    form = form_of(a.form["dtype"], [a.form["shape"][0] + b.form["shape"][0]])
    return op_term("concat", form, x=a, axis=0, other=b)
