"""PyTorch, for the worker."""

from __future__ import annotations

import mmap
from typing import Any

import torch

# PyTorch raises RuntimeError for all of these, so only the text tells them apart.
UNSUPPORTED = (
    "not implemented for",
    "not supported for",
    "nsupported dtype",
    "does not support",
    "doesn't support",
)
OUT_OF_MEMORY = ("can't allocate memory", "std::bad_alloc")
INTERNAL_ASSERT = "INTERNAL ASSERT FAILED"


class TorchAdapter:
    def __init__(self, device: str) -> None:
        self.version = str(torch.__version__)
        self.device = device
        # Each storage in the arena, with its copy on the device.
        self.copies: list[tuple[torch.Tensor, torch.Tensor]] = []

    def start(self) -> None:
        torch.ones(1, device=self.device).cpu()

    def dtype(self, name: str) -> Any:
        return getattr(torch, name)

    def view(self, arena: mmap.mmap, buffer: list[Any]) -> torch.Tensor:
        dtype, start, count, shape, strides, offset = buffer
        storage = torch.frombuffer(arena, dtype=getattr(torch, dtype), count=count, offset=start)
        if self.device != "cpu":
            self.copies.append((storage, storage.to(self.device, copy=True)))
            storage = self.copies[-1][1]
        return storage.as_strided(shape, strides, offset)

    def finish(self) -> None:
        copies, self.copies = self.copies, []
        for storage, on_device in copies:
            storage.copy_(on_device)

    def export(self, value: Any) -> tuple[str, list[int], int, int, Any]:
        if not isinstance(value, torch.Tensor):
            return f"a {type(value).__name__} object", [], 0, 0, None
        if value.is_conj() or value.is_neg() or self.device != "cpu":
            value = value.resolve_conj().resolve_neg().cpu()
        dense = value.contiguous()
        name = str(dense.dtype).removeprefix("torch.")
        return name, list(dense.shape), dense.data_ptr(), dense.numel() * dense.element_size(), dense

    # A dispatch mode would change the paths that composite operators take, and the profiler does not.
    def start_operator_trace(self) -> None:
        extras = torch._C._profiler._ExperimentalConfig()
        config = torch.autograd.ProfilerConfig(torch.autograd.ProfilerState.CPU, *[False] * 5, extras)
        torch.autograd._enable_profiler_legacy(config)

    def stop_operator_trace(self) -> list[str]:
        threads = torch.autograd._disable_profiler_legacy()
        return sorted({event.name() for events in threads for event in events if event.kind() == "push"})

    def classify(self, error: Exception) -> str:
        text = str(error)
        if INTERNAL_ASSERT in text:
            return "assert"
        if any(phrase in text for phrase in OUT_OF_MEMORY):
            return "memory"
        # Other processes share a GPU's memory, so running out of it says nothing about the call.
        is_out_of_device_memory = type(error).__name__ == "OutOfMemoryError"
        if is_out_of_device_memory or isinstance(error, NotImplementedError):
            return "unsupported"
        return "unsupported" if any(phrase in text for phrase in UNSUPPORTED) else "raised"


def create(device: str) -> TorchAdapter:
    return TorchAdapter(device)
