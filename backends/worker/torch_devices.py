"""The adapter for a PyTorch device that is neither a CPU nor CUDA, such as one that a module registers.

Such a device is asked for little: `to(device)` and `cpu()`. Whatever else it has is found by trying.
"""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import mmap
from collections.abc import Iterator
from typing import Any

import torch

from torch_adapter import DTYPE_NAMES, TorchAdapter

# These need the whole precision of float32, and more range than float16 has. There are about as many as in
# a short operand with its guards.
ROUND_TRIP = [1.5, -2.25, 0.0, 1 + 2.0**-23, -(2.0**100), 7.0] * 32
WITHOUT_VIEWS = (
    "a write to a strided view does not reach its storage on {}, so each input is a dense copy, "
    "and strides and writes outside a tensor are not judged"
)


class RoundTripError(Exception):
    pass


@contextlib.contextmanager
def on_host() -> Iterator[None]:
    """Keeps the modes that a device's module may have entered away from the worker's own CPU tensors."""
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
        yield


def bytes_of(tensor: torch.Tensor) -> torch.Tensor:
    """One row for each element of a CPU tensor."""
    flat = torch.empty(tensor.numel(), dtype=tensor.dtype)
    flat.view(tensor.shape).copy_(tensor.detach())
    return flat.view(torch.uint8).view(-1, tensor.element_size())


@dataclasses.dataclass
class Copy:
    """An operand that shares no memory with its storage in the arena."""

    storage: torch.Tensor
    in_arena: torch.Tensor
    on_device: torch.Tensor
    # As it came back before the call, since the trip itself may change the bits of a NaN.
    before: torch.Tensor

    def write_back(self) -> None:
        """Brings the elements that the call changed into the arena. A new shape or dtype changes them all."""
        now = self.on_device.cpu()
        with on_host():
            old, view = self.before, self.in_arena
            new = bytes_of(now) if (now.shape, now.dtype) == (view.shape, view.dtype) else ~old
            if torch.equal(new, old):
                return
            changed = (new != old).any(1)
            places = torch.arange(self.storage.numel()).as_strided(
                view.shape, view.stride(), view.storage_offset()
            )
            self.storage.view(torch.uint8).view(-1, old.shape[1])[places.flatten()[changed]] = new[changed]


class DeviceAdapter(TorchAdapter):
    def __init__(self, device: str) -> None:
        super().__init__(device)
        self.has_views = False
        self.copies: list[Copy] = []
        # Why the device cannot hold each dtype that has been tried, or nothing if it can.
        self.lacks: dict[torch.dtype, str] = {}

    def round_trip(self) -> torch.Tensor:
        stage = "to it"
        try:
            sent = torch.tensor(ROUND_TRIP, dtype=torch.float32, device="cpu").to(self.device)
            stage = "back from it"
            values = sent.cpu().tolist()
        except Exception as error:
            raise RoundTripError(f"a copy {stage} raised {type(error).__name__}: {error}") from None
        for right, value in itertools.zip_longest(ROUND_TRIP, values):
            if value != right:
                raise RoundTripError(f"{right} came back from it as {value}")
        return sent

    def start(self) -> None:
        self.has_views = self.do_views_share(self.round_trip())

    def recover(self) -> Exception | None:
        """An error that sticks would otherwise pass for a refusal of every later call."""
        try:
            self.round_trip()
        except RoundTripError as fault:
            return fault
        return None

    def is_device_assert(self, fault: Exception) -> bool:
        return False

    def do_views_share(self, sent: torch.Tensor) -> bool:
        try:
            view = sent.as_strided((2,), (2,), 1)
            if view.stride() != (2,):
                return False
            view.copy_(torch.zeros(2, device="cpu").to(self.device))
            return bool(sent.cpu().tolist() == [0 if i in (1, 3) else x for i, x in enumerate(ROUND_TRIP)])
        except Exception:
            return False

    def survey(self, setup: dict[str, Any]) -> dict[str, Any]:
        notes = [] if self.has_views else [WITHOUT_VIEWS.format(self.device)]
        return {**super().survey(setup), "notes": notes}

    def require(self, dtype: torch.dtype) -> None:
        """A device that narrows a dtype would be judged on inputs that it never had."""
        if dtype not in self.lacks:
            with on_host():
                zeros = torch.zeros(2 * dtype.itemsize, dtype=torch.uint8).view(dtype)
            try:
                kept = zeros.to(self.device).cpu().dtype
                self.lacks[dtype] = "" if kept == dtype else f"it comes back as {DTYPE_NAMES[kept]}"
            except Exception as error:
                self.lacks[dtype] = f"{type(error).__name__}: {error}"
        if self.lacks[dtype]:
            raise NotImplementedError(f"{self.device} holds no {DTYPE_NAMES[dtype]} ({self.lacks[dtype]})")

    def view(self, arena: mmap.mmap, buffer: list[Any]) -> torch.Tensor:
        name, start, count, shape, strides, offset = buffer
        dtype = self.dtype(name)
        self.require(dtype)
        if self.has_views:
            return super().view(arena, buffer)
        if count == 0 or 0 in shape:
            return torch.empty(shape, dtype=dtype, device="cpu").to(self.device)
        with on_host():
            storage = torch.frombuffer(arena, dtype=dtype, count=count, offset=start)
            in_arena = storage.as_strided(shape, strides, offset)
            # A device may adopt the memory that it is given, and the arena is used again.
            dense = in_arena.clone(memory_format=torch.contiguous_format)
        on_device = dense.to(self.device)
        returned = on_device.cpu()
        with on_host():
            self.copies.append(Copy(storage, in_arena, on_device, bytes_of(returned)))
        return on_device

    def finish(self) -> None:
        copies, self.copies = self.copies, []
        super().finish()
        for each in copies:
            each.write_back()

    def export(self, value: Any) -> tuple[str, list[int], int, int, Any]:
        if isinstance(value, torch.Tensor):
            try:
                # The copy comes first, so that no other operator of the device has a part in the result.
                value = value.cpu()
            except Exception:
                self.require(value.dtype)
                raise
        with on_host():
            return super().export(value)

    def strides(self, value: Any) -> list[int]:
        return super().strides(value) if self.has_views else []
