"""What the adapters of ONNX's runtimes share. Their tensors are NumPy's, and only a graph computes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx

from array_adapter import LENGTH, ArrayAdapter
from onnx_graphs import graph_of


class OnnxAdapter(ArrayAdapter):
    # Words in an exception's text that say that the runtime cannot translate a graph into its own operators.
    unconverted: tuple[str, ...] = ()

    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, (np.ndarray, np.generic))

    def to_tensor(self, value: Any, dtype: Any = None) -> Any:
        return np.asarray(value, dtype)

    def dtype(self, name: str) -> Any:
        return np.dtype(name)

    def choose_device(self, ordinal: int) -> int:
        """The runtime itself refuses a device that it lacks."""
        return int(self.device.partition(":")[2] or 0)

    def start(self) -> None:
        self.launch_kernel()
        # The twins of generated programs read these.
        onnx.refusals = (*self.unsupported, *self.unconverted)
        onnx.precision = self.precision()

    def precision(self) -> str:
        """The dtype in which the runtime computes floats that have more digits."""
        return "float64"

    def launch_kernel(self) -> None:
        graph_of(onnx.Relu)(np.ones(64, np.float32))

    def flushing(self) -> Iterator[str]:
        """A runtime that computes float64 in float32 has its own flag for that, and is not probed there."""
        for side, pattern, factor in (("inputs", 1 << 22, 4.0), ("results", 1 << 23, 0.25)):
            x = np.full(LENGTH, pattern, np.int32).view(np.float32)
            if not graph_of(onnx.Mul)(x, np.full(LENGTH, factor, np.float32)).view(np.int32).all():
                yield f"flushes-float32-{side}"

    def classify(self, error: Exception, dtypes: list[str] | None = None) -> str:
        if any(phrase in str(error) for phrase in self.unconverted):
            return "unconverted"
        return super().classify(error, dtypes)
