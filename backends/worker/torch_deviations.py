"""Keeps the deviation of each PyTorch storage, and the steps that wrote it. See explainer.py."""

from __future__ import annotations

import dataclasses
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from torch_shadow import View

# A storage that many steps write in parts, such as a cache, is taken to come from the latest of them.
MOST_MAKERS = 8
STEPS_BETWEEN_SWEEPS = 32


@dataclasses.dataclass
class Entry:
    reference: Any
    dtype: torch.dtype
    # One number for each element of the storage, or None while all are zero.
    deviation: Any = None
    makers: list[int] = dataclasses.field(default_factory=list)


class Deviations:
    """A write that no operator makes, such as one through NumPy, leaves a stale deviation. That is small."""

    def __init__(self) -> None:
        self.entries: dict[int, Entry] = {}

    def entry_of(self, tensor: Any) -> Entry | None:
        entry = self.entries.get(tensor.untyped_storage()._cdata)
        return entry if entry is not None and entry.dtype == tensor.dtype else None

    def of(self, tensor: Any) -> Any:
        entry = self.entry_of(tensor)
        return None if entry is None or entry.deviation is None else View(tensor).within(entry.deviation)

    def makers_of(self, tensor: Any) -> list[int]:
        entry = self.entry_of(tensor)
        return [] if entry is None else entry.makers

    def write(self, tensor: Any, step: int, deviation: Any) -> None:
        storage = tensor.untyped_storage()
        count = storage.nbytes() // tensor.element_size()
        entry = self.entry_of(tensor)
        is_outgrown = entry is not None and entry.deviation is not None and len(entry.deviation) != count
        if entry is None or is_outgrown or tensor.numel() == count:
            entry = self.entries[storage._cdata] = Entry(StorageWeakRef(storage), tensor.dtype)
        entry.makers = [*entry.makers[1 - MOST_MAKERS :], step]
        if deviation is not None and entry.deviation is None:
            dtype = torch.promote_types(tensor.dtype, torch.float32)
            entry.deviation = torch.zeros(count, dtype=dtype, device=tensor.device)
        if entry.deviation is not None:
            own = View(tensor).within(entry.deviation)
            own.zero_() if deviation is None else own.copy_(deviation)
        if step % STEPS_BETWEEN_SWEEPS == 0:
            self.entries = {key: each for key, each in self.entries.items() if not each.reference.expired()}
