"""An adapter for any library whose tensors are made from NumPy's arrays, and read back as them."""

from __future__ import annotations

import abc
import mmap
from collections.abc import Iterator
from typing import Any

import numpy as np

# Enough for vector code, and for a matrix unit.
LENGTH = 256
OUT_OF_MEMORY = (
    "RESOURCE_EXHAUSTED",
    "ResourceExhausted",
    "OutOfMemory",
    "bad_alloc",
    "Out of memory",
    "cudaErrorMemoryAllocation",
    "_OUT_OF_MEMORY",
    "_ALLOC_FAILED",
    "_ALLOCATION_FAILED",
)


class ArrayAdapter(abc.ABC):
    """See adapter.py. What is left here is right for a library with no GPU."""

    # Words in an exception's class or text that say that a dtype or a feature is missing, or that the
    # library is at fault.
    unsupported: tuple[str, ...] = ()
    internal_errors: tuple[str, ...] = ()

    def __init__(self, device: str, version: str) -> None:
        self.version = version
        self.device = device
        self.is_cuda = device.startswith("cuda")
        self.gpu_count = 1
        self.host_dtypes: dict[str, Any] = {}

    @abc.abstractmethod
    def is_tensor(self, value: Any) -> bool:
        """One that has values, and so no stand-in of a compiler."""

    @abc.abstractmethod
    def to_tensor(self, value: Any, dtype: Any = None) -> Any:
        """On the device, from an array, or from numbers as the library itself takes them."""

    @abc.abstractmethod
    def dtype(self, name: str) -> Any: ...

    def to_host(self, tensor: Any) -> Any:
        return np.asarray(tensor)

    def host_dtype(self, name: str) -> Any:
        return np.dtype(self.dtype(name))

    def hardware(self) -> str:
        return ""

    def compute_capability(self) -> str:
        """Its digits, such as "90", or nothing if the library does not say."""
        return ""

    def use_gpu(self, index: int) -> None:
        raise OSError("this library has no GPU")

    def count_gpus(self) -> int:
        return 0

    def cuda_release(self) -> str:
        return ""

    def choose_device(self, ordinal: int) -> int:
        if self.device == "cpu":
            return 0
        if not self.is_cuda:
            raise OSError("this library's devices are cpu and cuda")
        named = self.device.partition(":")[2]
        self.gpu_count = 1 if named else self.count_gpus()
        if self.gpu_count == 0:
            raise OSError("the library sees no GPU")
        chosen = int(named) if named else ordinal % self.gpu_count
        self.use_gpu(chosen)
        return chosen

    def start(self) -> None:
        self.to_host(self.to_tensor(np.ones(1, np.float32)))

    def launch_kernel(self) -> None:
        self.to_host(-self.to_tensor(np.ones(64, np.float32)))

    def flushing(self) -> Iterator[str]:
        """Through the bits, since making or comparing a subnormal may itself flush it."""
        for name, bits, fraction in (("float32", np.int32, 23), ("float64", np.int64, 52)):
            for side, pattern, factor in (
                ("inputs", 1 << (fraction - 1), 4.0),
                ("results", 1 << fraction, 0.25),
            ):
                x = self.to_tensor(np.full(LENGTH, pattern, bits).view(name))
                if not self.to_host(x * self.to_tensor(np.full(LENGTH, factor, name))).view(bits).all():
                    yield f"flushes-{name}-{side}"

    def arithmetic(self) -> Iterator[str]:
        """tolerance/arithmetic.h reads the words."""
        yield from self.flushing()
        if not self.is_cuda:
            return
        yield from ("tensor-cores", "atomics", "cuda-math", "fast-convolutions")
        if capability := self.compute_capability():
            yield f"compute-capability-{capability}"
        x = np.full((LENGTH, LENGTH), 1 + 2.0**-12, np.float32)
        if (self.to_host(self.to_tensor(x) @ self.to_tensor(np.eye(LENGTH, dtype=np.float32))) != x).any():
            yield "tf32"

    def survey(self, setup: dict[str, Any]) -> dict[str, Any]:
        return {"arithmetic": list(self.arithmetic()), "hardware": self.hardware(), "devices": self.gpu_count}

    def recover(self) -> Exception | None:
        fault = None
        # The first try may only collect an error that does not stick.
        for _ in range(2 if self.is_cuda else 0):
            try:
                self.launch_kernel()
                return None
            except Exception as error:
                fault = error
        return fault

    def is_device_assert(self, fault: Exception) -> bool:
        return False

    def fall_back_to_cpu(self) -> None:
        raise NotImplementedError("no fault is a device assert")

    def release_memory(self) -> None:
        return

    def storage(self, arena: mmap.mmap, buffer: list[Any]) -> Any:
        name, start, count = buffer[:3]
        if name not in self.host_dtypes:
            self.host_dtypes[name] = self.host_dtype(name)
        return np.frombuffer(arena, self.host_dtypes[name], count, start)

    def view(self, arena: mmap.mmap, buffer: list[Any]) -> Any:
        return self.to_tensor(strided(np, self.storage(arena, buffer), *buffer[3:]))

    def finish(self) -> None:
        return

    def export(self, value: Any) -> tuple[str, list[int], int, int, Any]:
        if not self.is_tensor(value):
            return f"a {type(value).__name__} object", [], 0, 0, None
        dense = np.asarray(self.to_host(value), order="C")
        return dense.dtype.name, list(dense.shape), dense.__array_interface__["data"][0], dense.nbytes, dense

    def strides(self, value: Any) -> list[int]:
        return []

    def start_operator_trace(self) -> None:
        raise NotImplementedError("the library has no list of them")

    def stop_operator_trace(self) -> list[str]:
        return []

    def classify(self, error: Exception, dtypes: list[str] | None = None) -> str:
        text = f"{type(error).__name__}: {error}"
        if any(phrase in text for phrase in OUT_OF_MEMORY):
            # Other processes share a GPU's memory, so running out of it says nothing about the call.
            return "skipped" if self.is_cuda else "memory"
        if isinstance(error, MemoryError):
            return "memory"
        if isinstance(error, NotImplementedError) or any(phrase in text for phrase in self.unsupported):
            return "unsupported"
        return "assert" if any(phrase in text for phrase in self.internal_errors) else "raised"


def strided(library: Any, storage: Any, shape: list[int], strides: list[int], offset: int) -> Any:
    """A view of a vector of NumPy's, or of a library that copies its interface."""
    if storage.size == 0:
        return library.empty(shape, storage.dtype)
    steps = [each * storage.itemsize for each in strides]
    if library is np:
        return np.ndarray(shape, storage.dtype, storage, offset * storage.itemsize, steps)
    return library.lib.stride_tricks.as_strided(storage[offset:], shape, steps)
