"""NumPy, for the worker."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from array_adapter import ArrayAdapter


class NumpyAdapter(ArrayAdapter):
    unsupported = ("not supported for the input types", "did not contain a loop", "is unsupported in linalg")
    internal_errors = ("SystemError",)

    def is_tensor(self, value: Any) -> bool:
        return type(value) is np.ndarray or isinstance(value, np.generic)

    def to_tensor(self, value: Any, dtype: Any = None) -> Any:
        return np.asarray(value, dtype)

    def dtype(self, name: str) -> Any:
        return np.dtype(name)

    def arithmetic(self) -> Iterator[str]:
        yield from super().arithmetic()
        # Its reductions are documented to accumulate in the dtype that they return.
        yield "float16-accumulators"

    def export(self, value: Any) -> tuple[str, list[int], int, int, Any]:
        return super().export(np.asarray(value) if type(value) in (bool, int) else value)

    def strides(self, value: Any) -> list[int]:
        return [each // value.itemsize for each in value.strides] if self.is_tensor(value) else []


def create(device: str) -> NumpyAdapter:
    return NumpyAdapter(device, np.__version__)
