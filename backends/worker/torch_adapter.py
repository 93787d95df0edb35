"""PyTorch, for the worker."""

from __future__ import annotations

import contextlib
import importlib
import mmap
import sys
from typing import Any

import torch

from torch_arithmetic import TRITON_FLUSHING, arithmetic_of

# PyTorch raises RuntimeError for all of these, so only the text tells them apart.
UNSUPPORTED = (
    "not implemented for",
    "not supported for",
    "not supported on",
    "cuFFT only supports",
    "nsupported dtype",
    "does not support",
    "doesn't support",
    # So say the devices that translate operators for a compiler.
    "no lowering",
)
OUT_OF_MEMORY = ("can't allocate memory", "std::bad_alloc")
OUT_OF_DEVICE_MEMORY = (
    "CUDA out of memory",
    "error: out of memory",
    "_OUT_OF_MEMORY",
    "_ALLOC_FAILED",
    "_ALLOCATION_FAILED",
)
# cuDNN fails so on a valid convolution of floats, and also refuses integers so.
NO_ENGINE = "unable to find an engine"
# A launch or a vendor library that fails on a valid call is the library's fault, as an assert is.
INTERNAL_ERRORS = (
    "INTERNAL ASSERT FAILED",
    "CUDA error:",
    "CUDA driver error",
    "CUBLAS_STATUS_",
    "CUDNN_STATUS_",
    "cuDNN error",
    "cuDNN Frontend error",
    "cuFFT error",
    "cusolver error",
    "CUSPARSE_STATUS_",
    "nvrtc",
    "NVRTC error",
    NO_ENGINE,
)
DTYPES = {name: each for name, each in vars(torch).items() if isinstance(each, torch.dtype)}
DTYPE_NAMES = {each: str(each).removeprefix("torch.") for each in DTYPES.values()}


class TorchAdapter:
    internal_errors: tuple[str, ...] = INTERNAL_ERRORS

    def __init__(self, device: str) -> None:
        self.version = str(torch.__version__)
        self.device = device
        self.is_cuda = device.startswith("cuda")
        self.gpus = [0]
        # By its start, each storage in the arena and its copy on the device. On a CPU the two are one.
        self.storages: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def choose_device(self, ordinal: int) -> int:
        if not self.is_cuda:
            return 0
        named = torch.device(self.device).index
        # One profile must hold for all, so only GPUs of the first one's model are used.
        model = torch.cuda.get_device_name(named or 0)
        alike = [
            each for each in range(torch.cuda.device_count()) if torch.cuda.get_device_name(each) == model
        ]
        self.gpus = alike if named is None else [named]
        chosen = self.gpus[ordinal % len(self.gpus)]
        torch.cuda.set_device(chosen)
        return chosen

    def start(self) -> None:
        values = torch.ones(1, device=self.device).cpu().tolist()
        if values != [1]:
            raise RuntimeError(f"[1.0] came back from it as {values}")

    def survey(self, setup: dict[str, Any]) -> dict[str, Any]:
        words = arithmetic_of(self.device)
        # The compiler's modules, which a preload brings, import Triton too.
        has_users_triton = setup["modules"] and not setup["preload"] and "triton" in sys.modules
        if self.is_cuda and (setup["compiler"] or has_users_triton):
            words += [each for each in TRITON_FLUSHING if each not in words]
        hardware = torch.cuda.get_device_name(self.gpus[0]) if self.is_cuda else ""
        return {"arithmetic": words, "hardware": hardware, "devices": len(self.gpus)}

    def cuda_release(self) -> str:
        return str(torch.version.cuda).partition(".")[0]

    def launch_kernel(self) -> None:
        torch.ones(64, device=self.device).neg().cpu()

    def recover(self) -> Exception | None:
        if not self.is_cuda:
            return None
        # The first try may only collect an error that does not stick.
        with contextlib.suppress(RuntimeError):
            self.launch_kernel()
        try:
            torch.cuda.synchronize()
        except RuntimeError as fault:
            return fault
        return None

    def is_device_assert(self, fault: Exception) -> bool:
        return "device-side assert" in str(fault)

    def fall_back_to_cpu(self) -> None:
        self.device, self.is_cuda = "cpu", False

    def release_memory(self) -> None:
        if self.is_cuda:
            torch.cuda.empty_cache()

    def dtype(self, name: str) -> Any:
        if name not in DTYPES:
            raise NotImplementedError(f"PyTorch {self.version} has no dtype {name}")
        return DTYPES[name]

    def view(self, arena: mmap.mmap, buffer: list[Any]) -> torch.Tensor:
        dtype, start, count, shape, strides, offset = buffer
        if count == 0:
            return torch.empty(shape, dtype=self.dtype(dtype), device=self.device)
        pair = self.storages.get(start)
        if pair is None:
            storage = torch.frombuffer(arena, dtype=self.dtype(dtype), count=count, offset=start)
            on_device = storage if self.device == "cpu" else storage.to(self.device, copy=True)
            pair = self.storages[start] = storage, on_device
        return pair[1].as_strided(shape, strides, offset)

    def finish(self) -> None:
        storages, self.storages = self.storages, {}
        if self.is_cuda:
            torch.cuda.synchronize()
        if self.device != "cpu":
            for storage, on_device in storages.values():
                storage.copy_(on_device if self.is_cuda else on_device.cpu())

    def export(self, value: Any) -> tuple[str, list[int], int, int, Any]:
        if not isinstance(value, torch.Tensor):
            return f"a {type(value).__name__} object", [], 0, 0, None
        # A mode that the user's module has entered may answer a call on the CPU with a tensor of its device.
        is_elsewhere = self.device != "cpu" or not (value.is_cpu or value.device.type == "meta")
        if is_elsewhere or value.is_conj() or value.is_neg():
            value = value.resolve_conj().resolve_neg().cpu()
        dense = value.contiguous()
        address = dense.data_ptr()
        # Autograd returns a derivative that it knows to be zero without any memory.
        if address == 0:
            dense = torch.zeros(dense.shape, dtype=dense.dtype)
            address = dense.data_ptr()
        return DTYPE_NAMES[dense.dtype], [*dense.shape], address, dense.numel() * dense.element_size(), dense

    def strides(self, value: Any) -> list[int]:
        return list(value.stride()) if isinstance(value, torch.Tensor) else []

    # A dispatch mode would change the paths that composite operators take, and the profiler does not.
    def start_operator_trace(self) -> None:
        extras = torch._C._profiler._ExperimentalConfig()
        config = torch.autograd.ProfilerConfig(torch.autograd.ProfilerState.CPU, *[False] * 5, extras)
        torch.autograd._enable_profiler_legacy(config)

    def stop_operator_trace(self) -> list[str]:
        threads = torch.autograd._disable_profiler_legacy()
        return sorted({event.name() for events in threads for event in events if event.kind() == "push"})

    def classify(self, error: Exception, dtypes: list[str] | None = None) -> str:
        text = str(error)
        # Other processes share a GPU's memory, so running out of it says nothing about the call.
        if any(phrase in text for phrase in OUT_OF_DEVICE_MEMORY):
            return "skipped"
        if NO_ENGINE in text and (dtypes is None or any("int" in each for each in dtypes)):
            return "unsupported"
        if any(phrase in text for phrase in INTERNAL_ERRORS):
            return "assert"
        if any(phrase in text for phrase in OUT_OF_MEMORY):
            return "memory"
        if isinstance(error, NotImplementedError):
            return "unsupported"
        return "unsupported" if any(phrase in text for phrase in UNSUPPORTED) else "raised"


def create(device: str) -> TorchAdapter:
    if device.startswith(("cpu", "cuda")):
        return TorchAdapter(device)
    adapter: TorchAdapter = importlib.import_module("torch_devices").DeviceAdapter(device)
    return adapter
