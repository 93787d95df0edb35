"""Loads the CUPTI probe of cuda/, with the environment's own libcupti."""

from __future__ import annotations

import ctypes
import os
import sys
from pathlib import Path
from typing import Any

from adapter import Adapter

READER = ctypes.CFUNCTYPE(None, ctypes.c_char_p)


def cupti_candidates(release: str) -> list[str]:
    """Paths to try if the library has no libcupti loaded: the user's, a wheel's, the environment's, the
    system's."""
    name = f"libcupti.so.{release}"
    in_wheels = [found for folder in sys.path for found in sorted(Path(folder).glob(f"nvidia/*/lib/{name}"))]
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    others = [
        Path(sys.prefix, "lib", name),
        name,
        toolkit / "lib64" / name,
        toolkit / "extras/CUPTI/lib64" / name,
    ]
    named = os.environ.get("ULPFUZZ_CUPTI")
    return [named] if named else [str(each) for each in (*in_wheels, *others)]


class GpuProbe:
    """Every method raises OSError, with the reason, if it fails."""

    def __init__(self, folder: str, adapter: Adapter) -> None:
        self.adapter = adapter
        self.library = ctypes.CDLL(str(Path(folder, "libulpfuzz_cupti.so")))
        self.library.ulpfuzz_current_call.restype = ctypes.POINTER(ctypes.c_int32)
        paths = [os.fsencode(each) for each in cupti_candidates(adapter.cuda_release())]
        self.require("open_cupti", (ctypes.c_char_p * (len(paths) + 1))(*paths, None))

    def require(self, name: str, *arguments: Any) -> None:
        function = getattr(self.library, f"ulpfuzz_{name}")
        function.restype = ctypes.c_char_p
        reason = function(*arguments)
        if reason:
            raise OSError(os.fsdecode(reason))

    def trace_launches(self, memory: int) -> ctypes.c_int32:
        """Returns the shared mark that attributes launches to a call: its index in the batch, or -1."""
        self.require("trace_launches", memory)
        current: ctypes.c_int32 = self.library.ulpfuzz_current_call().contents
        current.value = 0
        self.adapter.launch_kernel()
        current.value = -1
        if self.library.ulpfuzz_take_launch_count() == 0:
            raise OSError("CUPTI accepted the subscription, but reported nothing of a known launch")
        return current

    def count_instructions(self, device: int) -> None:
        self.require("count_instructions", device)

    def write_instructions(self, path: str) -> list[Any]:
        texts: list[bytes] = []
        self.require("read_instructions", READER(texts.append))
        Path(path).write_bytes(texts[0])
        return []
