"""Records each graph that torch.compile runs as one call: its steps as written, and the compiled results."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from python_state import State
from recording import InexpressibleError, Json, Operands, Recording
from torch_uncompiled import StepCounter, doubt_about, run_uncompiled
from torch_writes import UPDATES, version_of

# A graph that runs again and again is judged this many times.
MOST_RUNS = 4
# This many calls of a compiled function, which may use several graphs, are also run uncompiled.
MOST_CALLS = 16


class Tracer(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, watcher: Any, recording: Recording) -> None:
        super().__init__()
        self.watcher = watcher
        self.recording = recording
        self.operands = Operands(recording.library)
        self.steps: list[Json] = []
        self.tensors: list[Json] = []
        # Keeps the results alive, so that their ids are not reused.
        self.results: list[Any] = []
        self.writes_to_input = False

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
        self.writes_to_input |= any(each._version != old for each, old in versions[: len(operands.tensors)])
        if step is None and made:
            raise InexpressibleError(f"a step that is not recorded, {getattr(function, '__name__', '')}")
        if step is not None and made:
            for item, each in enumerate(made):
                operands.known[id(each)] = {"step": len(self.steps), "item": -1 if each is result else item}
            self.steps.append({**step, "results": list(map(self.recording.library.form, made))})
            self.results += made
        return result

    def add_call(self, results: Any, modes: list[str], inside: str = "") -> int:
        devices = (each["device"] for each in self.tensors)
        state = {
            "device": max(devices, key=lambda each: each != "cpu", default="cpu"),
            "modes": modes,
            "inside": inside,
            "source": self.recording.source(),
            "results": [self.operands.known.get(id(each)) for each in self.recording.tensors_in(results)],
        }
        return self.recording.add_call(self.steps, self.tensors, state)


@contextlib.contextmanager
def recorded_updates(
    api: str, args: Any, kwargs: Any, watcher: Any, recording: Recording
) -> Iterator[list[Any]]:
    """Yields the arguments that the enclosed call is known to update, and records the updates as a graph."""
    tracer, updates = Tracer(watcher, recording), []
    if api in UPDATES and recording.is_judging:
        with contextlib.suppress(InexpressibleError, RuntimeError, TypeError), torch.no_grad(), tracer:
            updates = UPDATES[api](*args, **kwargs)
    targets = [target for target, _ in updates]
    yield targets
    if updates:
        recording.end(tracer.add_call([value for _, value in updates], [], api), targets)


def run_aside(graph: Any, inputs: Any, mode: Any) -> Any:
    """Runs the graph as written, with no effect on the script."""
    if next(graph.buffers(), None) is not None:
        raise InexpressibleError("buffers of its own, which running it twice could change")
    copies = [each.detach().clone() if isinstance(each, torch.Tensor) else each for each in inputs]
    with torch.random.fork_rng(devices=[]), mode:
        return graph(*copies)


class Compiler:
    """Intercepts the script's use of torch.compile."""

    def __init__(self, watcher: Any, recording: Recording) -> None:
        self.watcher = watcher
        self.recording = recording
        self.graphs = 0
        # The number of steps in all recorded graphs.
        self.steps = 0

    def recorded(self, graph: Any, compiled: Callable[..., Any]) -> Any:
        recording, runs = self.recording, 0
        self.graphs += 1

        def run(*inputs: Any) -> Any:
            nonlocal runs
            runs += 1
            tracer = Tracer(self.watcher, recording)
            try:
                if runs > MOST_RUNS:
                    raise InexpressibleError("been judged on its first runs only")
                results = run_aside(graph, inputs, tracer if recording.is_judging else self.watcher)
            except (InexpressibleError, RuntimeError) as reason:
                recording.pass_over("torch.compile", str(reason).partition("\n")[0])
                return compiled(*inputs)
            self.steps += len(tracer.steps)
            if tracer.writes_to_input:
                recording.pass_over("torch.compile", "written to an argument")
            if not tracer.steps or not recording.tensors_in(results):
                return compiled(*inputs)
            number = tracer.add_call(results, ["compile"])
            with recording.running(number):
                outputs = compiled(*inputs)
            recording.end(number, outputs)
            return outputs

        return run

    def unwatched(self, function: Callable[..., Any]) -> Any:
        """Runs `function` without the recorder's modes, which the compiler would otherwise trace."""

        @functools.wraps(function)
        def run(*args: Any, **kwargs: Any) -> Any:
            modes = [torch.overrides._pop_mode() for _ in range(torch._C._len_torch_function_stack())]
            try:
                with self.recording.compiling(), contextlib.ExitStack() as others:
                    for mode in reversed(modes):
                        if mode is not self.watcher:
                            torch.overrides._push_mode(mode)
                            others.callback(torch.overrides._pop_mode)
                    return function(*args, **kwargs)
            finally:
                for mode in reversed(modes):
                    torch.overrides._push_mode(mode)

        return run

    def checked(self, compiled: Callable[..., Any], plain: Callable[..., Any]) -> Any:
        """Wraps `compiled`, and reports each call whose graphs do not cover everything that `plain` does."""
        recording, calls = self.recording, 0

        def check(*args: Any, **kwargs: Any) -> Any:
            nonlocal calls
            calls += 1
            try:
                if not recording.is_judging:
                    raise InexpressibleError("been compared step by step, uncompiled")
                if calls > MOST_CALLS:
                    raise InexpressibleError("been judged on its first runs only")
                state = State((plain, args, kwargs), recording, version_of)
            except InexpressibleError as reason:
                recording.pass_over("torch.compile", str(reason))
                return compiled(*args, **kwargs)

            def ending_with(result: Any) -> Any:
                return result, args, kwargs, state.changes(result)

            counter = StepCounter(self.watcher.api_of, recording)
            expected = run_uncompiled(lambda: ending_with(plain(*args, **kwargs)), counter, recording)
            steps, gaps = self.steps, sum(recording.passed_over.values())
            result = compiled(*args, **kwargs)
            is_passed_over = sum(recording.passed_over.values()) > gaps
            try:
                doubt = doubt_about(expected, ending_with(result), self.steps - steps, recording)
            except (InexpressibleError, RuntimeError, TypeError):
                doubt = "results that cannot be read"
            if doubt and not is_passed_over:
                recording.pass_over("torch.compile", doubt)
            return result

        outermost = self.unwatched(check)

        @functools.wraps(compiled)
        def run(*args: Any, **kwargs: Any) -> Any:
            # Inside another compiled function, the outer compiler traces the plain Python.
            return (plain if recording.is_compiling else outermost)(*args, **kwargs)

        return run


@contextlib.contextmanager
def compiled_graphs(watcher: Any, recording: Recording) -> Iterator[None]:
    compiler = Compiler(watcher, recording)

    def wrap_backend(backend: Any) -> None:
        original = backend.__call__

        def compile_graph(self: Any, graph: Any, *args: Any, **kwargs: Any) -> Any:
            # A backend may rewrite the graph that it is given.
            steps = torch.fx.Graph()
            steps.output(steps.graph_copy(graph.graph, {}))
            written = torch.fx.GraphModule(graph, steps)
            return compiler.recorded(written, original(self, graph, *args, **kwargs))

        backend.__call__ = compile_graph

    plain_compile = torch.compile

    @functools.wraps(plain_compile)
    def compile_unwatched(model: Any = None, **options: Any) -> Any:
        if model is None:
            return functools.partial(compile_unwatched, **options)
        compiled = compiler.unwatched(plain_compile)(model, **options)
        if not isinstance(compiled, torch.nn.Module):
            return compiler.checked(compiled, model)
        compiled.forward = compiler.checked(compiled.forward, model)
        return compiled

    for name in ("_TorchCompileInductorWrapper", "_TorchCompileWrapper"):
        if hasattr(torch, name):
            wrap_backend(getattr(torch, name))
    torch.compile = compile_unwatched
    try:
        yield
    finally:
        torch.compile = plain_compile
    counters = getattr(sys.modules.get("torch._dynamo.utils"), "counters", {})
    if counters.get("stats", {}).get("unique_graphs", 0) > compiler.graphs:
        recording.pass_over("torch._dynamo", "made graphs without torch.compile")
