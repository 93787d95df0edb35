"""What a worker needs from a library. LIBRARY_adapter.py has `create(device)`, which returns one."""

from __future__ import annotations

import mmap
from typing import Any, Protocol


class Adapter(Protocol):
    version: str

    def start(self) -> None:
        """Starts the device, after the fork. Raises if it does not work."""

    def dtype(self, name: str) -> Any:
        """The library's dtype for NumPy's name."""

    def view(self, arena: mmap.mmap, buffer: list[Any]) -> Any:
        """A tensor for [dtype, start, count, shape, strides, offset], guards and gaps included."""

    def finish(self) -> None:
        """Waits for the device, and brings what happened to the views back into the arena."""

    def export(self, value: Any) -> tuple[str, list[int], int, int, Any]:
        """A result's dtype, shape, and the address and size of its row-major bytes, then their owner.

        For anything but a tensor, the dtype is a description of it.
        """

    def start_operator_trace(self) -> None:
        """Starts listing the operators that run, without changing which do. Raises if it cannot."""

    def stop_operator_trace(self) -> list[str]:
        """Their names."""

    def classify(self, error: Exception) -> str:
        """One of "raised", "assert", "unsupported" and "memory"."""
