"""Records each graph that torch.compile runs as one call: its steps as written, and the compiled results."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from recording import InexpressibleError, Json, Operands, Recording

# A graph that runs again and again is judged this many times.
MOST_RUNS = 4


class Tracer(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, watcher: Any, recording: Recording) -> None:
        super().__init__()
        self.watcher = watcher
        self.recording = recording
        self.operands = Operands(recording.library)
        self.steps: list[Json] = []
        self.tensors: list[Json] = []
        # Keeps each identity from being used again.
        self.results: list[Any] = []

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        api, operands = self.watcher.api_of(function), self.operands
        step = self.watcher.step(operands, api, args, kwargs or {}) if api else None
        self.recording.require_room(operands.tensors)
        first = len(self.tensors)
        self.tensors += map(self.recording.contents, operands.tensors[first:], operands.forms[first:])
        versions = [(each, each._version) for each in (*operands.tensors, *self.results)]
        result = function(*args, **(kwargs or {}))
        made = self.recording.tensors_in(result)
        if any(each._version != old and not any(each is own for own in made) for each, old in versions):
            raise InexpressibleError("a write through a view")
        if step is None and made:
            raise InexpressibleError(f"a step that is not recorded, {getattr(function, '__name__', '')}")
        if step is not None and made:
            for item, each in enumerate(made):
                operands.known[id(each)] = {"step": len(self.steps), "item": -1 if each is result else item}
            self.steps.append({**step, "results": list(map(self.recording.library.form, made))})
            self.results += made
        return result


def run_aside(graph: Any, inputs: Any, mode: Any) -> Any:
    """Runs the graph as written, with no effect on the script."""
    if next(graph.buffers(), None) is not None:
        raise InexpressibleError("buffers of its own, which running it twice could change")
    copies = [each.detach().clone() if isinstance(each, torch.Tensor) else each for each in inputs]
    with torch.random.fork_rng(devices=[]), mode:
        return graph(*copies)


def recorded(graph: Any, compiled: Callable[..., Any], watcher: Any, recording: Recording) -> Any:
    runs = 0

    def run(*inputs: Any) -> Any:
        nonlocal runs
        runs += 1
        tracer = Tracer(watcher, recording)
        try:
            if runs > MOST_RUNS:
                raise InexpressibleError("been judged on its first runs only")
            results = run_aside(graph, inputs, tracer if recording.is_judging else watcher)
            if not recording.is_judging:
                raise InexpressibleError(
                    "been compared step by step, uncompiled; add +compile to both targets"
                )
        except (InexpressibleError, RuntimeError) as reason:
            recording.pass_over("torch.compile", str(reason).partition("\n")[0])
            return compiled(*inputs)
        if not tracer.steps:
            return compiled(*inputs)
        state = {
            "device": max(
                (each["device"] for each in tracer.tensors), key=lambda d: d != "cpu", default="cpu"
            ),
            "modes": ["compile"],
            "source": recording.source(),
            "results": [tracer.operands.known.get(id(each)) for each in recording.tensors_in(results)],
        }
        number = recording.add_call(tracer.steps, tracer.tensors, state)
        with recording.running(number):
            outputs = compiled(*inputs)
        recording.end(number, outputs)
        return outputs

    return run


def unwatched(function: Callable[..., Any], watcher: Any) -> Any:
    """The compiler would otherwise trace the recorder."""

    @functools.wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        modes = [torch.overrides._pop_mode() for _ in range(torch._C._len_torch_function_stack())]
        try:
            with contextlib.ExitStack() as others:
                for mode in reversed(modes):
                    if mode is not watcher:
                        torch.overrides._push_mode(mode)
                        others.callback(torch.overrides._pop_mode)
                return function(*args, **kwargs)
        finally:
            for mode in reversed(modes):
                torch.overrides._push_mode(mode)

    return run


@contextlib.contextmanager
def compiled_graphs(watcher: Any, recording: Recording) -> Iterator[None]:
    def wrap_backend(backend: Any) -> None:
        original = backend.__call__

        def compile_graph(self: Any, graph: Any, *args: Any, **kwargs: Any) -> Any:
            # A backend may rewrite the graph that it is given.
            steps = torch.fx.Graph()
            steps.output(steps.graph_copy(graph.graph, {}))
            written = torch.fx.GraphModule(graph, steps)
            return recorded(written, original(self, graph, *args, **kwargs), watcher, recording)

        backend.__call__ = compile_graph

    plain_compile = torch.compile

    @functools.wraps(plain_compile)
    def compile_unwatched(model: Any = None, **options: Any) -> Any:
        compiled = unwatched(plain_compile, watcher)(model, **options)
        if isinstance(compiled, torch.nn.Module):
            compiled.forward = unwatched(compiled.forward, watcher)
            return compiled
        return compiled if model is None else unwatched(compiled, watcher)

    for name in ("_TorchCompileInductorWrapper", "_TorchCompileWrapper"):
        if hasattr(torch, name):
            wrap_backend(getattr(torch, name))
    torch.compile = compile_unwatched
    try:
        yield
    finally:
        torch.compile = plain_compile
