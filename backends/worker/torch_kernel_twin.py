"""Compares what a PyTorch kernel left with what its reference leaves, for oracles/kernel_oracle.h."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import torch

from kernel_noise import Width, kernel_shadows
from recording import Json
from shadow import Noise
from torch_shadow import Replay, Tape, WideTensors, is_plain
from torch_twin import TorchWorld, contents_of, dense
from twin import Call, Contents, Twin

RANDOM = "results that depend on random numbers, which a kernel may draw in its own way"


class KernelTwin(Twin):
    """`watched` runs the reference once more and returns what it leaves. Only a difference needs that run."""

    arrays = WideTensors()
    tensors = TorchWorld()

    def __init__(
        self, kernel: Json, reference: Json, watched: Callable[[], Json], width: Width, pairs: int
    ) -> None:
        super().__init__(Call(print, print, (), {}))
        self.watched, self.width = watched, width
        # The number of pairs of noisy replays. With none, the reference is not replayed at all.
        self.pairs = pairs
        self.tape = Tape()
        self.shadowed: Json = {}
        self.compiled, self.eager = kernel, dict(reference)
        for place, x in reference.items():
            own = kernel.get(place)
            # A reference that works in float64 does so for its own accuracy.
            is_widened = width is Width.SINGLE and getattr(x, "dtype", None) == torch.float64
            if is_widened and isinstance(own, torch.Tensor) and own.is_floating_point():
                self.eager[place] = x.to(own.dtype)

    def run(self) -> None:
        with contextlib.suppress(Exception), self.tape:
            self.shadowed = self.watched()

    def contents(self, tensor: Any) -> Contents:
        return contents_of(tensor)

    def plain_array(self, tensor: Any) -> Any:
        return dense(tensor)

    def facts_about(self, side: Json) -> dict[str, Json]:
        tensors = {place: x for place, x in side.items() if isinstance(x, torch.Tensor)}
        return {
            place: {"kind": f"a {'tensor' if is_plain(x) else type(x).__name__} on {x.device.type}"}
            for place, x in tensors.items()
        }

    def replay(self, noise: Noise) -> Json:
        plain = {
            place: x for place, x in self.shadowed.items() if isinstance(x, torch.Tensor) and is_plain(x)
        }
        return Replay(self.tape, noise).values_of({place: self.tape.view_of(x) for place, x in plain.items()})

    def add_references(self, compiled: dict[str, Json], eager: dict[str, Json]) -> None:
        tensors = [
            place for place in eager if "tensor" in eager[place] and "tensor" in compiled.get(place, {})
        ]
        differing = [
            place
            for place in tensors
            if contents_of(eager[place]["tensor"]) != contents_of(compiled[place]["tensor"])
        ]
        if not differing or not self.pairs:
            return
        if not self.shadowed:
            self.run()
        self.shadowed = {place: x for place, x in self.shadowed.items() if place in differing}
        shadows = (
            self.replayed(lambda: kernel_shadows(self.replay, self.arrays, self.width, self.pairs)) or {}
        )
        for place, shadow in shadows.items():
            eager[place]["shadow"] = shadow
            if self.tape.view_of(self.shadowed[place]).storage in self.tape.random:
                eager[place]["doubt"] = RANDOM
        if self.tape.random and (self.tape.reads_values or not shadows):
            self.doubt = self.doubt or RANDOM
