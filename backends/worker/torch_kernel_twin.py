"""Compares what a PyTorch kernel left with what its reference leaves, for oracles/kernel_oracle.h."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_flatten

from kernel_noise import Width, kernel_shadows, width_of
from recording import Json
from shadow import AMPLITUDES, Noise
from torch_shadow import Replay, Tape, WideTensors, is_plain, step_of
from torch_trial_plain import is_float, places_in
from torch_twin import TorchWorld, contents_of, dense
from twin import Call, Contents, Twin

RANDOM = "results that depend on random numbers, which a kernel may draw in its own way"


# What a reference computes from the result of one of these is out of the tape's sight.
ESCAPES = ("numpy", "__array__", "__dlpack__", "tolist", "data_ptr")

Conversion = Callable[[Any], Any]


def is_quantizing(function: Any, result: torch.dtype) -> bool:
    is_step = step_of(function, result) is not None and result != torch.bool
    return is_step or bool(result.is_floating_point and result.itemsize == 1)


class Escapes(TorchFunctionMode):  # type: ignore[misc]
    is_seen = False

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.is_seen |= getattr(function, "__name__", "") in ESCAPES
        return function(*args, **(kwargs or {}))


class KernelTwin(Twin):
    """`rerun` runs the reference again, with its floats converted if a conversion is given."""

    arrays = WideTensors()
    tensors = TorchWorld()

    def __init__(
        self,
        kernel: Json,
        reference: Json,
        rerun: Callable[[Conversion | None], Json],
        width: Width,
        pairs: int,
    ) -> None:
        super().__init__(Call(print, print, (), {}))
        self.rerun, self.width = rerun, width
        # The number of pairs of noisy replays. With none, the reference is not replayed at all.
        self.pairs = pairs
        self.tape = Tape()
        self.shadowed: Json = {}
        self.wanted = dict(reference)
        self.compiled, self.eager = kernel, self.wanted
        for place, x in reference.items():
            own = kernel.get(place)
            # A reference that works in float64 does so for its own accuracy.
            is_widened = width is Width.SINGLE and getattr(x, "dtype", None) == torch.float64
            if is_widened and isinstance(own, torch.Tensor) and own.is_floating_point():
                self.wanted[place] = x.to(own.dtype)

    def run(self) -> None:
        try:
            with Escapes() as escapes, self.tape:
                self.shadowed = self.rerun(None)
            self.tape.is_whole &= not escapes.is_seen
        except Exception:
            self.tape.is_whole = False

    def quantizes(self) -> bool:
        results = ((each.function, view) for each in self.tape.operations for view in each.views()[-1:])
        return any(is_quantizing(function, view.dtype) for function, view in results)

    def replay_whole(self, noise: Noise) -> Json:
        """With no tape, the reference itself runs in float64, and only its inputs and results are moved."""
        left = self.rerun(lambda x: noise.moved(x.double(), x.dtype))
        wide = {place: dense(x).to(x.device) for place, x in left.items() if isinstance(x, torch.Tensor)}
        return {
            place: noise.moved(x.double(), self.wanted[place].dtype) if x.is_floating_point() else x
            for place, x in wide.items()
            if place in self.wanted
        }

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
        if not self.shadowed and self.tape.is_whole:
            self.run()
        self.shadowed = {place: x for place, x in self.shadowed.items() if place in differing}
        shadows: Any = None
        for replay in (self.replay, self.replay_whole):
            if shadows is None and not self.doubt:
                shadows = self.replayed(
                    functools.partial(kernel_shadows, replay, self.arrays, self.width, self.pairs)
                )
        for place in (shadows or {}).keys() & differing:
            eager[place]["shadow"] = shadows[place]
        if self.tape.random and (self.tape.reads_values or not self.tape.is_whole):
            self.doubt = self.doubt or RANDOM
        for place, x in self.shadowed.items() if self.tape.is_whole else ():
            if is_plain(x) and self.tape.view_of(x).storage in self.tape.random:
                eager[place]["doubt"] = RANDOM

    def replayed(self, measure: Callable[[], Any]) -> Any:
        """A reference may refuse float64 with any exception."""
        try:
            return super().replayed(measure)
        except Exception:
            return None


def compared(results: list[Any], function: Any, given: list[Any]) -> tuple[Json, list[Contents], bool]:
    """Compares results that the caller has with a function's. It also says whether that quantizes."""

    def rerun(convert: Conversion | None) -> Json:
        copies = [convert(x.detach()) if convert and is_float(x) else x.detach().clone() for x in given]
        with torch.no_grad():
            return named_results(tree_flatten(function(*copies))[0])

    def named_results(tensors: list[Any]) -> Json:
        return places_in(tensors if len(tensors) > 1 else tensors[0])

    def store(contents: Contents) -> int:
        stored.append(contents)
        return len(stored) - 1

    stored: list[Contents] = []
    width = width_of([x.dtype for x in given])
    twin = KernelTwin(named_results(results), rerun(None), rerun, width, len(AMPLITUDES))
    twin.run()
    return twin.comparison(store), stored, twin.quantizes()
