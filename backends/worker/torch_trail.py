"""Adds PyTorch's calls to the trail, with the state of the generators, and their results to the value log."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from typing import Any

import torch

from recording import Recording
from torch_arithmetic import modes_of
from torch_backward import leaves_behind
from torch_modules import ModulePaths
from torch_shadow import is_plain
from torch_writes import shares_memory, stated_targets
from trail import RAISED, Trail
from value_log import GRADIENT, OUTPUT, RESULT, WEIGHT


class TorchTrail(Trail):
    def __init__(self, recording: Recording, paths: ModulePaths, *, is_kept: bool = True) -> None:
        super().__init__(recording, is_kept=is_kept)
        self.paths = paths
        self.nudges = torch.Generator().manual_seed(0)
        self.random_state = 0
        # The leaves that a gradient has reached. The script may have dropped its model when it ends.
        self.weights: dict[int, tuple[str, str, Any]] = {}
        if self.is_on:
            # Seed the default generators, so that two runs of an unseeded script can be compared.
            torch.default_generator.manual_seed(0)
            torch.cuda.manual_seed_all(0)

    def add_call(self, api: str, args: Any, kwargs: Any, result: Any) -> None:
        given, made = self.recording.tensors_in((args, kwargs)), self.recording.tensors_in(result)
        on_cuda = any(each.is_cuda for each in (*given, *made))
        own = [each for each in (*args, *kwargs.values()) if isinstance(each, torch.Generator)]
        states = [each.get_state() for each in (torch.default_generator, *own)]
        if on_cuda and not torch.cuda.is_current_stream_capturing():
            states.append(torch.cuda.get_rng_state())
        digest = zlib.crc32(b"".join(map(self.library.dense, states)))
        self.add(
            api, args, kwargs, result, [*modes_of("cuda" if on_cuda else "cpu"), f"random state {digest:08x}"]
        )
        has_drawn, self.random_state = digest != self.random_state, digest
        if result is RAISED or self.recording.is_listed(api, "unrecorded"):
            return
        # An assignment may leave the rest of its target uninitialised.
        targets = [] if api.endswith("__setitem__") else stated_targets(api, args or given, kwargs)
        fresh = [each for each in made if not any(shares_memory(each, other) for other in given)]
        self.add_results(api, [*self.recording.tensors_in(targets), *fresh], has_drawn=has_drawn)

    def add_results(self, api: str, tensors: Sequence[Any], *, has_drawn: bool = False) -> None:
        for each in filter(is_plain, tensors if self.is_on else ()):
            if self.recording.setup["nudge"] and each.is_floating_point():
                self.nudge(each.data)
            if not self.recording.is_aside:
                self.values.add(RESULT, api, each, **({"is_free": True} if has_drawn else {}))

    def nudge(self, x: Any) -> None:
        """A number of few digits, such as a count or a mask, is taken to be exact."""
        sides = torch.randint(0, 2, x.shape, generator=self.nudges, device="cpu").to(x.device) * 2 - 1
        step = self.recording.setup["nudge"] * torch.finfo(x.dtype).eps / 2
        x.copy_(torch.where(x * 16 == (x * 16).round(), x, x * (1 + sides.double() * step)))

    def add_gradients(self, leaves: Sequence[Any]) -> None:
        owners = self.paths.owners()
        for each in (each for each in leaves if each.grad is not None):
            module, name = owners.get(id(each), ("", "an input"))
            self.values.add(GRADIENT, f"the gradient of {name}", each.grad, module=module)
            if isinstance(each, torch.nn.Parameter):
                self.weights[id(each)] = module, name, each

    def leaves_behind(self, roots: Sequence[Any]) -> list[Any]:
        return leaves_behind(roots) if self.is_on and not self.recording.is_aside else []

    def add_weights(self) -> None:
        for module, name, each in self.weights.values():
            self.values.add(WEIGHT, name, each, module=module, source="")

    def add_unrecorded(self, api: str, args: Any, kwargs: Any, result: Any) -> None:
        """Adds a call that computes nothing, and so is not in the recording."""
        if self.recording.is_listed(api, "reads") and not self.recording.is_aside:
            self.values.add(OUTPUT, api, args[0])
        if self.recording.is_listed(api, "trailed"):
            # A list that becomes a tensor is data, which may differ between runs.
            self.add_call(
                api, [None if isinstance(each, (list, tuple)) else each for each in args], kwargs, result
            )
        elif args and isinstance(result, torch.Tensor) and shares_memory(result, args[0]):
            self.add_alias(result, args[0])
