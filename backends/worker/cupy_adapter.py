"""CuPy, for the worker."""

from __future__ import annotations

import mmap
from typing import Any

import cupy

from array_adapter import ArrayAdapter, strided


class CupyAdapter(ArrayAdapter):
    unsupported = ("Wrong type", "Unsupported dtype", "is unsupported in linalg", "not supported")
    # The classes that CuPy raises for a status of the runtime, the driver, the compiler or a vendor library.
    internal_errors = (
        "CompileException",
        "NVRTCError",
        "CUDARuntimeError",
        "CUDADriverError",
        "CUBLASError",
        "CUSOLVERError",
        "CuSparseError",
        "CuFFTError",
        "CURANDError",
    )

    def __init__(self, device: str) -> None:
        super().__init__(device, cupy.__version__)
        # By its start, each storage in the arena and its copy on the device.
        self.storages: dict[int, tuple[Any, Any]] = {}

    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, cupy.ndarray)

    def to_tensor(self, value: Any, dtype: Any = None) -> Any:
        return cupy.asarray(value, dtype)

    def to_host(self, tensor: Any) -> Any:
        return cupy.asnumpy(tensor)

    def dtype(self, name: str) -> Any:
        return cupy.dtype(name)

    def count_gpus(self) -> int:
        return int(cupy.cuda.runtime.getDeviceCount())

    def use_gpu(self, index: int) -> None:
        cupy.cuda.Device(index).use()

    def hardware(self) -> str:
        return str(cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode())

    def compute_capability(self) -> str:
        return str(getattr(cupy.cuda.Device(), "compute_capability", ""))

    def cuda_release(self) -> str:
        return str(cupy.cuda.runtime.runtimeGetVersion() // 1000)

    def release_memory(self) -> None:
        cupy.get_default_memory_pool().free_all_blocks()

    def view(self, arena: mmap.mmap, buffer: list[Any]) -> Any:
        start = buffer[1]
        if start not in self.storages:
            storage = self.storage(arena, buffer)
            self.storages[start] = storage, cupy.asarray(storage)
        return strided(cupy, self.storages[start][1], *buffer[3:])

    def finish(self) -> None:
        storages, self.storages = self.storages, {}
        cupy.cuda.Device().synchronize()
        for storage, on_device in storages.values():
            storage[:] = cupy.asnumpy(on_device)

    def strides(self, value: Any) -> list[int]:
        return [each // value.itemsize for each in value.strides] if self.is_tensor(value) else []


def create(device: str) -> CupyAdapter:
    return CupyAdapter(device)
