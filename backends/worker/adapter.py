"""What a worker needs from a library. LIBRARY_adapter.py has `create(device)`, which returns one."""

from __future__ import annotations

import mmap
from typing import Any, Protocol


class Adapter(Protocol):
    version: str
    device: str
    # Words in an exception's class or text that say that the library is at fault. Reproducers use them too.
    internal_errors: tuple[str, ...]

    def choose_device(self, ordinal: int) -> int:
        """The GPU that this worker is to use, after the fork and before any kernel."""

    def start(self) -> None:
        """Starts the device. Raises if it does not work."""

    def survey(self, setup: dict[str, Any]) -> dict[str, Any]:
        """The words for its "arithmetic", and for a GPU its "hardware" and the number of "devices"."""

    def cuda_release(self) -> str:
        """The major version of CUDA that the library was built for."""

    def launch_kernel(self) -> None:
        """Runs any one kernel to its end."""

    def recover(self) -> Exception | None:
        """After an error: the device's own, if it can no longer be used."""

    def is_device_assert(self, fault: Exception) -> bool:
        """Whether the device's error came from a kernel's own check."""

    def fall_back_to_cpu(self) -> None:
        """Later views are on the CPU."""

    def release_memory(self) -> None:
        """Gives back what the library keeps for later."""

    def dtype(self, name: str) -> Any:
        """The library's dtype for NumPy's name."""

    def view(self, arena: mmap.mmap, buffer: list[Any]) -> Any:
        """A tensor for [dtype, start, count, shape, strides, offset], guards and gaps included.

        Until `finish`, views with the same start share one storage.
        """

    def finish(self) -> None:
        """Waits for the device, and brings what happened to the views back into the arena."""

    def export(self, value: Any) -> tuple[str, list[int], int, int, Any]:
        """A result's dtype, shape, and the address and size of its row-major bytes, then their owner.

        For anything but a tensor, the dtype is a description of it.
        """

    def strides(self, value: Any) -> list[int]:
        """A result's, in elements. Empty where it is no tensor or the library hides them."""

    def start_operator_trace(self) -> None:
        """Starts listing the operators that run, without changing which do. Raises if it cannot."""

    def stop_operator_trace(self) -> list[str]:
        """Their names."""

    def classify(self, error: Exception, dtypes: list[str] | None = None) -> str:
        """One of "raised", "assert", "unsupported", "unconverted", "memory" and "skipped".

        A worker gives the dtypes of the call's tensors, or an empty list for a script.
        """
