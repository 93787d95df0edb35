"""Runs each call of a script's compiled or exported functions beside its twin, and follows it backward."""

from __future__ import annotations

import contextlib
import functools
import importlib
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

import escapes
from comparisons import Comparisons, Sightings
from python_state import World
from recording import InexpressibleError, Recording
from torch_backward import OWNER, WATCHED, Edge, edges_of, nodes_from
from torch_twin import TorchTwin, TorchWorld, gradient_place
from twin import Call

COMPILE = "torch.compile"
EXPORT = "torch.export"
# An exported program has the module that it was made from under this name.
SOURCE = "ulpfuzz_source_"


@contextlib.contextmanager
def without_mode(watcher: Any) -> Iterator[None]:
    """Takes away the recorder's mode, which a compiler would otherwise trace."""
    modes = [torch.overrides._pop_mode() for _ in range(torch._C._len_torch_function_stack())][::-1]
    try:
        with contextlib.ExitStack() as others:
            for mode in (each for each in modes if each is not watcher):
                torch.overrides._push_mode(mode)
                others.callback(torch.overrides._pop_mode)
            yield
    finally:
        for mode in modes:
            torch.overrides._push_mode(mode)


def graph_count() -> int:
    counters = getattr(sys.modules.get("torch._dynamo.utils"), "counters", {})
    return int(counters.get("stats", {}).get("unique_graphs", 0))


class Region:
    """The autograd nodes that one compiled call made. It gathers the gradients that enter and leave them."""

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
        self.seeds: dict[str, Any] = {}
        self.slopes: dict[str, Any] = {}
        self.is_closed = True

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
        for node in nodes_from((each.node for each in outputs.values()), self.is_outside):
            node.metadata[OWNER] = WATCHED
            exits = []
            for i, (target, number) in enumerate(node.next_functions):
                leaving = [place for place, edge in self.inputs.items() if edge.is_at(target, number)]
                inner = [place for place, edge in outputs.items() if edge.is_at(target, number)]
                exits += [(i, place, True) for place in leaving] + [(i, place, False) for place in inner]
                is_beyond = target is not None and (hasattr(target, "variable") or self.is_outside(target))
                self.is_closed &= bool(leaving) or not is_beyond
            node.register_hook(functools.partial(self.on_gradients, exits))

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
        self.twin.compare_gradients(seeds, error if error and not slopes else got, inputs)


class Compilers:
    """Intercepts the script's use of torch.compile and torch.export."""

    def __init__(self, watcher: Any, recording: Recording) -> None:
        self.watcher = watcher
        self.recording = recording
        self.comparisons = Comparisons(recording)
        # The regions that the running backward pass has entered.
        self.passes: list[Region] = []
        self.graphs = 0

    @contextlib.contextmanager
    def unwatched(self) -> Iterator[None]:
        before, is_outermost = graph_count(), not self.recording.is_compiling
        try:
            with without_mode(self.watcher), self.recording.compiling():
                yield
        finally:
            self.graphs += (graph_count() - before) * is_outermost

    def compare(self, api: str, call: Call, sightings: Sightings) -> Any:
        recording = self.recording
        heading = self.comparisons.heading(api, call)
        try:
            with recording.aside():
                watching = (lambda: self.watcher) if sightings.are_steps_wanted() else contextlib.nullcontext
                sightings.admit(call)
                twin = TorchTwin(call, watching)
        except Exception as error:
            self.comparisons.pass_over(api, error)
            twin = None
        if twin is None:
            return call.compiled(*call.args, **call.kwargs)
        region = Region(twin, heading, self.passes)
        # Inductor draws dropout's masks in its own way, and nothing that follows from them could be compared.
        config = importlib.import_module("torch._inductor.config")
        try:
            with config.patch(fallback_random=True) if twin.draws_only_masks() else contextlib.nullcontext():
                return twin.run()
        finally:
            sightings.size += self.comparisons.add(heading, twin)
            region.follow()

    def checked(self, api: str, compiled: Any, plain: Any, traced_state: Any = None) -> Callable[..., Any]:
        recording, sightings = self.recording, Sightings(self.recording)

        def outermost(args: Any, kwargs: Any) -> Any:
            with self.unwatched():
                if not recording.is_on or torch._C._are_functorch_transforms_active():
                    recording.pass_over(api, "run inside vmap or another transform")
                    return compiled(*args, **kwargs)
                return self.compare(
                    api, Call(plain, compiled, args, kwargs, traced_state=traced_state), sightings
                )

        @functools.wraps(compiled)
        def run(*args: Any, **kwargs: Any) -> Any:
            if not recording.is_compiling:
                return outermost(args, kwargs)
            # A twin runs the plain Python. An outer compiler traces that too, or else the exported graph.
            return (plain if api == COMPILE or recording.is_aside else compiled)(*args, **kwargs)

        run.__wrapped__ = plain
        return run

    def end_backward(self, asked: Any, error: Exception | None) -> None:
        """`asked` has the tensors that the pass differentiated by, or none if it took all."""
        recording = self.recording
        while self.passes and not recording.is_aside:
            region = self.passes.pop(0)
            try:
                with self.unwatched(), recording.aside():
                    region.compare(recording.tensors_in(asked), error)
                    self.watcher.backward.flush()
            except InexpressibleError as reason:
                recording.pass_over(region.heading["api"], str(reason))
            else:
                with self.unwatched():
                    self.comparisons.add({**region.heading, "is_backward": True}, region.twin)

    def watched_compile(self, plain_compile: Any) -> Any:
        @functools.wraps(plain_compile)
        def compile_(model: Any = None, **options: Any) -> Any:
            if model is None:
                return functools.partial(compile_, **options)
            # Operators such as torch.cond compile their own branches, in a twin too.
            is_nested = self.recording.is_compiling and not self.recording.is_users(
                sys._getframe(1).f_code.co_filename
            )
            with self.unwatched():
                compiled = plain_compile(model, **options)
            if is_nested:
                return functools.partial(self.run_unwatched, compiled)
            if not isinstance(compiled, torch.nn.Module):
                return self.checked(COMPILE, compiled, model)
            compiled.forward = self.checked(COMPILE, compiled.forward, model)
            return compiled

        return compile_

    def run_unwatched(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        with self.unwatched():
            return function(*args, **kwargs)

    def watched_export(self, plain_export: Any) -> Any:
        @functools.wraps(plain_export)
        def export(mod: Any, args: Any, kwargs: Any = None, **options: Any) -> Any:
            try:
                program = self.run_unwatched(plain_export, mod, args, kwargs, **options)
            except Exception as error:
                failing = Call(mod, functools.partial(raise_again, error), args, kwargs or {})
                return self.run_unwatched(self.compare, EXPORT, failing, Sightings(self.recording))
            with self.unwatched(), contextlib.suppress(InexpressibleError):
                world = World({"self": mod}, TorchWorld())
                is_tensor = world.tensors.is_tensor
                state = {place: repr(each) for place, each in world.places.items() if not is_tensor(each)}
                # The program shares the module's tensors, and keeps the rest of it as it is now.
                setattr(program, SOURCE, (world.copy(shares_tensors=True).roots["self"], state))
            return program

        return export

    def watched_method(self, method: Any) -> Any:
        """Wraps a method of an exported program that returns its module, or another program."""

        @functools.wraps(method)
        def run(program: Any, *args: Any, **kwargs: Any) -> Any:
            is_nested, source = self.recording.is_compiling, getattr(program, SOURCE, None)
            made = self.run_unwatched(method, program, *args, **kwargs)
            if source is not None and not isinstance(made, torch.nn.Module):
                setattr(made, SOURCE, source)
            elif source is not None and not is_nested:
                made.forward = self.checked(EXPORT, made.forward, *source)
            return made

        return run

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        wraps = [(torch, "compile", self.watched_compile), (torch.export, "export", self.watched_export)]
        wraps += [
            (torch.export.ExportedProgram, name, self.watched_method)
            for name in ("module", "run_decompositions")
        ]
        with contextlib.ExitStack() as stack:
            for owner, name, wrap in wraps:
                if hasattr(owner, name):
                    stack.enter_context(escapes.replaced(owner, name, wrap))
            yield
        if graph_count() > self.graphs:
            self.recording.pass_over("torch._dynamo", "made graphs without torch.compile")


def raise_again(error: Exception, /, *_args: Any, **_kwargs: Any) -> None:
    raise error
