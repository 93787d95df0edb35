"""Adds PyTorch's calls to the trail, with the state of the generators that they may draw from."""

from __future__ import annotations

import zlib
from typing import Any

import torch

from recording import Recording
from torch_arithmetic import modes_of
from torch_writes import shares_memory
from trail import Trail


class TorchTrail(Trail):
    def __init__(self, recording: Recording) -> None:
        super().__init__(recording)
        if self.is_on:
            # Seed the default generators, so that two runs of an unseeded script can be compared.
            torch.default_generator.manual_seed(0)
            torch.cuda.manual_seed_all(0)

    def add_call(self, api: str, args: Any, kwargs: Any, result: Any) -> None:
        on_cuda = any(each.is_cuda for each in self.recording.tensors_in((args, result)))
        own = [each for each in (*args, *kwargs.values()) if isinstance(each, torch.Generator)]
        states = [each.get_state() for each in (torch.default_generator, *own)]
        if on_cuda and not torch.cuda.is_current_stream_capturing():
            states.append(torch.cuda.get_rng_state())
        digest = zlib.crc32(b"".join(map(self.library.dense, states)))
        self.add(
            api, args, kwargs, result, [*modes_of("cuda" if on_cuda else "cpu"), f"random state {digest:08x}"]
        )

    def add_unrecorded(self, api: str, args: Any, kwargs: Any, result: Any) -> None:
        """Adds a call that computes nothing, and so is not in the recording."""
        if self.recording.is_listed(api, "trailed"):
            # A list that becomes a tensor is data, which may differ between runs.
            self.add_call(
                api, [None if isinstance(each, (list, tuple)) else each for each in args], kwargs, result
            )
        elif args and isinstance(result, torch.Tensor) and shares_memory(result, args[0]):
            self.add_alias(result, args[0])
