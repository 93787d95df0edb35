"""What a recording needs to know of a library, from its array adapter."""

from __future__ import annotations

import contextlib
import importlib
import numbers
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

import names
from array_adapter import ArrayAdapter
from recording import InexpressibleError, Json, known_dtype
from signatures import python_signatures


class ArrayTensors:
    def __init__(self, setup: Json) -> None:
        library = setup["library"]
        self.adapter: ArrayAdapter = importlib.import_module(f"{library}_adapter").create(setup["device"])
        self.version = self.adapter.version
        self.folders = tuple(
            str(Path(str(sys.modules[name].__file__)).parent) + os.sep for name in (library, "numpy")
        )
        self.is_tensor = self.adapter.is_tensor
        self.classify = self.adapter.classify
        self.scope = names.imported(setup)
        self.described: list[str] = setup["described"]
        self.dtypes: list[str] = setup["dtypes"]

    def member(self, api: str) -> Any:
        try:
            return names.resolve(api, self.scope)
        except (ImportError, AttributeError):
            return None

    def form(self, tensor: Any) -> Json:
        shape = list(tensor.shape)
        strides = self.adapter.strides(tensor)
        if len(strides) != len(shape) or any(each < 0 for each in strides):
            strides = [int(np.prod(shape[axis + 1 :])) for axis in range(len(shape))]
        return {
            "dtype": known_dtype(tensor.dtype.name, self.dtypes),
            "shape": shape,
            "strides": strides,
            "device": self.adapter.device.partition(":")[0],
            "gradient": False,
        }

    def offset(self, tensor: Any) -> int:
        return 0

    def size(self, tensor: Any) -> int:
        return int(np.prod(tensor.shape)) * int(np.dtype(self.adapter.host_dtype(tensor.dtype.name)).itemsize)

    def sample(self, tensor: Any, most: int) -> list[Any]:
        flat = self.adapter.to_host(tensor).reshape(-1)
        # An odd step meets every column of the usual widths.
        return list(flat[:: flat.size // most | 1].tolist())

    def is_finite(self, tensor: Any) -> bool:
        return bool(np.isfinite(self.adapter.to_host(tensor)).all())

    def dense(self, tensor: Any) -> Any:
        return self.adapter.to_host(tensor).tobytes()

    def constant(self, value: Any) -> Any:
        if isinstance(value, numbers.Integral):
            return int(value)
        if isinstance(value, numbers.Real):
            return {"float": str(float(value))}
        # Python's own types stand for whichever dtype is the default.
        if any(value is each for each in (bool, int, float, complex)):
            return {"dtype": known_dtype(self.adapter.to_tensor(np.zeros((), value)).dtype.name, self.dtypes)}
        if not isinstance(value, type) or value.__module__ != "builtins":
            with contextlib.suppress(TypeError, ValueError):
                return {
                    "dtype": known_dtype(np.dtype(getattr(value, "as_numpy_dtype", value)).name, self.dtypes)
                }
        raise InexpressibleError(f"an argument of type {type(value).__name__}")

    def signatures(self, api: str) -> Json:
        function = self.member(api)
        return {
            "names": [each for each in self.described if each != api and self.member(each) is function],
            "signatures": list(python_signatures(self, function)),
        }
