"""Runs each call of a script's compiled or exported functions beside its twin."""

from __future__ import annotations

import contextlib
import functools
import importlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch

import escapes
from comparisons import Sightings
from python_state import World
from recording import InexpressibleError, Json
from torch_narrowing import narrowed
from torch_regions import Regions
from torch_twin import TorchTwin, TorchWorld
from twin import Call

COMPILE = "torch.compile"
EXPORT = "torch.export"
# An exported program has the module that it was made from under this name.
SOURCE = "ulpfuzz_source_"


def graph_count() -> int:
    counters = getattr(sys.modules.get("torch._dynamo.utils"), "counters", {})
    return int(counters.get("stats", {}).get("unique_graphs", 0))


class Compilers:
    """Intercepts the script's use of torch.compile and torch.export."""

    def __init__(self, regions: Regions) -> None:
        self.regions = regions
        self.recording = regions.recording
        self.graphs = 0
        self.plain_compile = torch.compile

    @contextlib.contextmanager
    def unwatched(self) -> Iterator[None]:
        before, is_outermost = graph_count(), not self.recording.thread.is_nested
        try:
            with self.regions.unwatched():
                yield
        finally:
            self.graphs += (graph_count() - before) * is_outermost

    def compare(self, api: str, call: Call, sightings: Sightings) -> Any:
        regions = self.regions
        # `Module.compile` compiles this method of the module.
        named: Any = call.plain
        named = named.__self__ if getattr(named, "__name__", "") == "_call_impl" else named
        name = getattr(named, "__qualname__", type(named).__name__)
        heading = regions.comparisons.heading(api, str(name), module=self.recording.module_of(call.plain))

        def make(call: Call) -> TorchTwin:
            watching = regions.watcher if sightings.are_steps_wanted() else contextlib.nullcontext
            sightings.admit(call)
            return TorchTwin(call, watching)

        twin = regions.twin_for(heading, call, make)
        if twin is None:
            return call.compiled(*call.args, **call.kwargs)
        # Inductor draws dropout's masks in its own way, and nothing that follows from them could be compared.
        config = importlib.import_module("torch._inductor.config")
        before = regions.comparisons.size

        def narrow(heading: Json) -> Json:
            """Only the first failure of a function is narrowed down."""
            if api == COMPILE and sightings.narrowing is None:
                sightings.narrowing = {}
                compile_ = functools.partial(self.plain_compile, **call.options)
                before = graph_count()
                try:
                    with config.patch(fallback_random=True):
                        sightings.narrowing = narrowed(self.recording, twin, compile_, heading)
                finally:
                    self.graphs += (graph_count() - before) * bool(heading.get("is_backward"))
            return sightings.narrowing or {}

        try:
            with config.patch(fallback_random=True) if twin.draws_only_masks() else contextlib.nullcontext():
                return regions.run(twin, heading, narrow)
        finally:
            sightings.size += regions.comparisons.size - before

    def nudged(self, call: Call) -> Any:
        """Rounding errors can be put only between the steps of the uncompiled call."""
        with self.recording.aside(), self.regions.watcher():
            return call.plain(*call.args, **call.kwargs)

    def checked(
        self, api: str, compiled: Any, plain: Any, traced_state: Any = None, options: Any = None
    ) -> Callable[..., Any]:
        recording, sightings = self.recording, Sightings(self.recording)

        def outermost(args: Any, kwargs: Any) -> Any:
            with self.unwatched():
                if not recording.is_on or torch._C._are_functorch_transforms_active():
                    recording.pass_over(api, "run inside vmap or another transform")
                    return compiled(*args, **kwargs)
                call = Call(plain, compiled, args, kwargs, options or {}, traced_state)
                result = self.nudged(call) if recording.setup["nudge"] else self.compare(api, call, sightings)
                self.regions.trail.add_results(api, recording.tensors_in(result))
                return result

        @functools.wraps(compiled)
        def run(*args: Any, **kwargs: Any) -> Any:
            if not recording.thread.is_nested:
                return outermost(args, kwargs)
            # A twin runs the plain Python. An outer compiler traces that too, or else the exported graph.
            return (plain if api == COMPILE or recording.is_aside else compiled)(*args, **kwargs)

        run.__wrapped__ = plain
        return run

    def watched_compile(self, plain_compile: Any) -> Any:
        @functools.wraps(plain_compile)
        def compile_(model: Any = None, **options: Any) -> Any:
            if model is None:
                return functools.partial(compile_, **options)
            # Operators such as torch.cond compile their own branches, in a twin too.
            is_nested = self.recording.thread.is_nested and not self.recording.is_users(
                sys._getframe(1).f_code.co_filename
            )
            with self.unwatched():
                compiled = plain_compile(model, **options)
            if is_nested:
                return functools.partial(self.run_unwatched, compiled)
            if not isinstance(compiled, torch.nn.Module):
                return self.checked(COMPILE, compiled, model, options=options)
            compiled.forward = self.checked(COMPILE, compiled.forward, model, options=options)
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
            is_nested, source = self.recording.thread.is_nested, getattr(program, SOURCE, None)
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
