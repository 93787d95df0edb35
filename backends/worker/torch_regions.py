"""Runs a call beside its twin, and compares the gradients that backward passes take through it."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from comparisons import Comparisons
from recording import InexpressibleError, Json, Recording
from torch_backward import OWNER, WATCHED, Backward, Edge, edges_of, is_cast_node, nodes_from
from torch_trail import TorchTrail
from torch_twin import TorchTwin, gradient_place
from twin import Call, Watching

Narrow = Callable[[Json], Json]


class RecordingMode(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """The base of the recorder's modes, which must not be on while a compiler or a fast path runs."""


@contextlib.contextmanager
def without_recording_modes() -> Iterator[None]:
    modes = [torch.overrides._pop_mode() for _ in range(torch._C._len_torch_function_stack())][::-1]
    try:
        with contextlib.ExitStack() as others:
            for mode in (each for each in modes if not isinstance(each, RecordingMode)):
                torch.overrides._push_mode(mode)
                others.callback(torch.overrides._pop_mode)
            yield
    finally:
        for mode in modes:
            torch.overrides._push_mode(mode)


class Region:
    """The autograd nodes that one call made. It gathers the gradients that enter and leave them."""

    def __init__(self, twin: TorchTwin, heading: dict[str, Any], passes: list[Region]) -> None:
        """It must be made before the call."""
        self.twin = twin
        self.heading = heading
        self.passes = passes
        tensors = {id(each): (place, each) for place, each in reversed(twin.world.places.items())}
        own = [(place, each) for place, each in tensors.values() if isinstance(each, torch.Tensor)]
        self.inputs = {own[i][0]: edge for i, edge in edges_of([each for _, each in own]).items()}
        self.like = {place: each.detach() for place, each in own if place in self.inputs}
        self.first_node = torch._C._autograd._get_sequence_nr()
        self.is_cast = torch._C._is_any_autocast_enabled()
        self.seeds: dict[str, Any] = {}
        self.slopes: dict[str, Any] = {}
        self.is_closed = True
        self.narrow: Narrow | None = None

    def is_outside(self, node: Any) -> bool:
        return bool(node._sequence_nr() < self.first_node)

    def follow(self) -> None:
        outputs: dict[str, Edge] = {}
        for place, each in self.twin.after.items():
            node: Any = getattr(each, "grad_fn", None)
            is_new = node is not None and not any(
                edge.is_at(node, each.output_nr) for edge in outputs.values()
            )
            if is_new and not self.is_outside(node):
                outputs[place] = Edge(node, each.output_nr, None)
                node.register_prehook(functools.partial(self.on_seed, place, each.output_nr))

        def is_shared_copy(node: Any) -> bool:
            is_of_weight = is_cast_node(node) and hasattr(node.next_functions[0][0], "variable")
            return self.is_cast and is_of_weight and not any(each.node is node for each in outputs.values())

        roots = (each.node for each in outputs.values())
        for node in nodes_from(roots, lambda each: self.is_outside(each) or is_shared_copy(each)):
            node.metadata.setdefault(OWNER, WATCHED)
            exits = []
            for i, (first, output) in enumerate(node.next_functions):
                target, number = first.next_functions[0] if is_shared_copy(first) else (first, output)
                if target is not first:
                    first.metadata.setdefault(OWNER, WATCHED)
                leaving = [place for place, edge in self.inputs.items() if edge.is_at(target, number)]
                inner = [place for place, edge in outputs.items() if edge.is_at(target, number)]
                exits += [(i, place, True) for place in leaving] + [(i, place, False) for place in inner]
                is_beyond = target is not None and (hasattr(target, "variable") or self.is_outside(target))
                self.is_closed &= bool(leaving) or not is_beyond
            node.register_hook(functools.partial(self.on_gradients, exits))
        # The hooks hold the twin, so its hold on the results would be a cycle that Python cannot collect.
        self.twin.forget_results()

    def add(self, totals: dict[str, Any], place: str, gradient: Any, sign: int = 1) -> None:
        if gradient is None:
            return
        with torch._C.DisableTorchFunction(), torch.no_grad():
            totals[place] = gradient * sign + totals[place] if place in totals else gradient * sign
        if self not in self.passes:
            self.passes.append(self)

    def on_seed(self, place: str, output: int, gradients: Sequence[Any]) -> None:
        self.add(self.seeds, place, gradients[output])

    def on_gradients(self, exits: list[tuple[int, str, bool]], gradients: Sequence[Any], _: Any) -> None:
        for i, place, is_input in exits:
            # What one output hands to another is no part of that one's seed.
            self.add(self.slopes if is_input else self.seeds, place, gradients[i], 1 if is_input else -1)

    def inputs_towards(self, asked: Sequence[Any]) -> list[str]:
        """The inputs whose whole gradients a pass needs, in order to give those of the `asked` tensors."""

        def leads_there(edge: Edge) -> bool:
            targets = [(edge.node, edge.output)]
            targets += [
                each for node in nodes_from([edge.node], lambda _: False) for each in node.next_functions
            ]
            goals = [Edge(x.grad_fn, x.output_nr, x) for x in asked]
            return any(x is edge.leaf for x in asked) or any(
                goal.is_at(*each) for goal in goals for each in targets
            )

        return [place for place, edge in self.inputs.items() if not asked or leads_there(edge)]

    def compare(self, asked: Sequence[Any], error: Exception | None) -> None:
        """Makes the twin compare the pass that has just ended. Raises InexpressibleError."""
        seeds, slopes, self.seeds, self.slopes = self.seeds, self.slopes, {}, {}
        if not self.is_closed:
            raise InexpressibleError("a gradient that passes through the base of a view that it was given")
        inputs = self.inputs_towards(asked)
        with torch.no_grad():
            got = {gradient_place(at): slopes.get(at, torch.zeros_like(self.like[at])) for at in inputs}
            if self.is_cast:
                got = {gradient_place(at): got[gradient_place(at)].to(self.like[at].dtype) for at in inputs}
        self.twin.compare_gradients(seeds, error if error and not slopes else got, inputs)


class Regions:
    def __init__(
        self, recording: Recording, backward: Backward, trail: TorchTrail, watcher: Watching
    ) -> None:
        """`watcher` makes a context in which a twin's calls are recorded."""
        self.recording = recording
        self.backward = backward
        self.trail = trail
        self.watcher = watcher
        self.comparisons = Comparisons(recording)
        # The regions that the running backward pass has entered.
        self.passes: list[Region] = []

    @contextlib.contextmanager
    def unwatched(self) -> Iterator[None]:
        with self.recording.lock, without_recording_modes(), self.recording.compiling():
            yield

    def twin_for(self, heading: Json, call: Call, make: Callable[[Call], TorchTwin]) -> TorchTwin | None:
        """Returns None where the twin cannot be made, which is then a gap."""
        call.on_copy = self.trail.paths.name_copy
        try:
            with self.unwatched(), self.recording.aside():
                return make(call)
        except Exception as error:
            self.comparisons.pass_over(heading["api"], error)
            return None

    def run(self, twin: TorchTwin, heading: Json, narrow: Narrow | None = None) -> Any:
        """Makes the real call, and writes its comparison."""
        region = Region(twin, heading, self.passes)
        region.narrow = narrow
        try:
            return twin.run()
        finally:
            with self.unwatched():
                # An eager call that raises is judged as any call is.
                if heading["function"] or not isinstance(twin.compiled, Exception):
                    self.comparisons.add(heading, twin, narrow)
                region.follow()

    def end_backward(self, asked: Any, error: Exception | None) -> None:
        """`asked` has the tensors that the pass differentiated by, or none if it took all."""
        recording = self.recording
        while self.passes and not recording.is_aside:
            region = self.passes.pop(0)
            try:
                with self.unwatched(), recording.aside():
                    region.compare(recording.tensors_in(asked), error)
                    self.backward.flush()
            except InexpressibleError as reason:
                recording.pass_over(region.heading["api"], str(reason))
            else:
                with self.unwatched():
                    self.comparisons.add({**region.heading, "is_backward": True}, region.twin, region.narrow)
                    region.twin.forget_results()
