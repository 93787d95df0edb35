"""Records a script's own calls of any library that has an array adapter, and its compiled functions."""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from array_tensors import ArrayTensors
from recording import InexpressibleError, Json, Operands, Recording
from script_view import Function, View, is_script

# A compiled function that runs again and again is judged this many times.
MOST_RUNS = 4
KIND_RANKS = {"b": 0, "i": 1, "u": 1, "f": 2, "V": 2, "c": 3}

Arguments = tuple[Any, ...]


def tensors(setup: Json) -> ArrayTensors:
    return ArrayTensors(setup)


class Graph:
    """The steps of a function that is run aside, uncompiled."""

    def __init__(self, recording: Recording, arguments: Arguments) -> None:
        self.operands = Operands(recording.library)
        self.operands.encode(arguments)
        self.steps: list[Json] = []
        # Keeps each identity from being used again.
        self.results: list[Any] = []


class Watcher:
    def __init__(self, recording: Recording, library: ArrayTensors) -> None:
        self.recording = recording
        self.library = library
        self.rules = recording.setup["rules"]
        self.places: dict[str, list[Any]] = recording.setup["tensor_places"]
        self.thread = threading.get_ident()
        # While the library is at work, which it may do by calling the script back.
        self.is_inside = False
        self.graph: Graph | None = None

    def unwatched(self, function: Any, args: Arguments, kwargs: Json) -> Any:
        before, self.is_inside = self.is_inside, True
        try:
            return function(*args, **kwargs)
        finally:
            self.is_inside = before

    def as_tensor(self, value: Any, like: Any) -> Any:
        """A Python number beside a tensor takes its dtype, unless it is of a higher kind."""
        if value is None or self.library.is_tensor(value):
            return value
        if not isinstance(value, (bool, int, float, complex, list, tuple, np.ndarray, np.generic)):
            raise InexpressibleError(f"an argument of type {type(value).__name__}")
        dtype = None
        if like is not None and type(value) in (bool, int, float, complex):
            own = np.dtype(self.library.adapter.host_dtype(like.dtype.name))
            if KIND_RANKS[np.asarray(value).dtype.kind] > KIND_RANKS[own.kind]:
                return value
            dtype = like.dtype
        return self.library.adapter.to_tensor(value, dtype)

    def step(self, operands: Operands, api: str, args: Arguments, kwargs: Json) -> Json:
        given: dict[Any, Any] = {**dict(enumerate(args)), **kwargs}
        places = [each for each in self.places.get(api, ()) if each in given]
        like = next((given[each] for each in places if self.library.is_tensor(given[each])), None)
        for place in places:
            given[place] = self.as_tensor(given[place], like)
        # One that is no operand, such as an axis that NumPy has computed.
        plain = {
            key: each.item() if key not in places and isinstance(each, np.integer) else each
            for key, each in given.items()
        }
        return operands.step(
            api, [plain[i] for i in range(len(args))], {name: plain[name] for name in kwargs}
        )

    def doubt_about(self, forms: list[Json], result: Any) -> str:
        """Why a result that is off the formula may yet be right."""
        dtypes = [each["dtype"] for each in forms] + [
            each.dtype.name for each in self.recording.tensors_in(result)
        ]
        has_default = not forms or not all("float" in each or "complex" in each for each in dtypes)
        is_narrow = self.library.adapter.to_tensor(np.zeros(())).dtype.name != "float64"
        return "the script has 64-bit types turned off" if has_default and is_narrow else ""

    def call(self, api: str, function: Any, args: Arguments, kwargs: Json) -> Any:
        recording = self.recording
        if self.is_inside or not recording.is_on or threading.get_ident() != self.thread:
            return function(*args, **kwargs)
        if recording.is_listed(api, "compilers") and args and callable(args[0]):
            return self.compiled(api, args[0], function(*args, **kwargs), kwargs)
        if recording.is_listed(api, "unrecorded"):
            return function(*args, **kwargs)
        if self.graph is not None:
            return self.add_step(self.graph, api, function, args, kwargs)
        operands = Operands(self.library)
        try:
            step = self.unwatched(self.step, (operands, api, args, kwargs), {})
            state = {"device": self.library.adapter.device.partition(":")[0], "modes": []}
            seen, is_new = recording.begin(step, operands, state)
        except (InexpressibleError, TypeError, ValueError, OverflowError) as reason:
            result = self.unwatched(function, args, kwargs)
            if recording.tensors_in(result):
                recording.pass_over(api, str(reason).partition("\n")[0])
            return result
        if not is_new:
            return self.unwatched(function, args, kwargs)
        with recording.running(seen.number):
            result = self.unwatched(function, args, kwargs)
            self.wait_for(result)
        out = recording.tensors_in(kwargs.get("out"))
        written = [i for i, each in enumerate(operands.tensors) if any(each is own for own in out)]
        is_aliased = any(np.may_share_memory(a, b) for a in out for b in args if isinstance(b, np.ndarray))
        recording.end(
            seen.number,
            result,
            written=written,
            is_random=recording.is_listed(api, "random"),
            doubt="it writes to memory that it reads"
            if is_aliased
            else self.doubt_about(operands.forms, result),
        )
        return result

    def wait_for(self, result: Any) -> None:
        """A library may run a call after it has returned, and a crash must be that call's."""
        for each in self.recording.tensors_in(result):
            self.library.adapter.to_host(each)

    def add_step(self, graph: Graph, api: str, function: Any, args: Arguments, kwargs: Json) -> Any:
        known = len(graph.operands.tensors)
        step = graph.operands.step(api, args, kwargs)
        if len(graph.operands.tensors) > known:
            raise InexpressibleError("a tensor that is neither an argument nor a recorded call's result")
        result = self.unwatched(function, args, kwargs)
        made = self.recording.tensors_in(result)
        for item, each in enumerate(made):
            graph.operands.known[id(each)] = {
                "step": len(graph.steps),
                "item": -1 if each is result else item,
            }
        if made:
            graph.steps.append({**step, "results": list(map(self.library.form, made))})
            graph.results += made
        return result

    def run_aside(self, source: Any, args: Arguments) -> int:
        """Records the steps of a function that is about to run compiled. Returns the call's number."""
        recording = self.recording
        inputs = tuple(self.as_tensor(each, None) for each in args)
        self.graph = graph = Graph(recording, inputs)
        try:
            results = recording.tensors_in(source(*inputs))
        finally:
            self.graph = None
        slots = [graph.operands.known.get(id(each)) for each in results]
        if not graph.steps or not slots or None in slots:
            raise InexpressibleError("a result that no recorded call made")
        operands = graph.operands
        recording.require_room(operands.tensors)
        state = {
            "device": self.library.adapter.device.partition(":")[0],
            "modes": ["compile"],
            "results": slots,
        }
        contents = list(map(recording.contents, operands.tensors, operands.forms))
        return recording.add_call(graph.steps, contents, {**state, "source": recording.source()})

    def compiled(self, api: str, source: Any, real: Any, options: Json) -> Any:
        recording, runs = self.recording, 0

        def run(_api: str, _function: Any, args: Arguments, kwargs: Json) -> Any:
            nonlocal runs
            if self.is_inside or self.graph is not None:
                return (real if self.is_inside else source)(*args, **kwargs)
            runs += 1
            try:
                if (
                    not recording.is_judging
                    or runs > MOST_RUNS
                    or kwargs
                    or options.keys() & set(self.rules["static"])
                ):
                    raise InexpressibleError("been compiled, which only 'judge' follows, for its first runs")
                number = self.run_aside(source, args)
            except Exception as reason:
                recording.pass_over(api, str(reason).partition("\n")[0])
                return self.unwatched(real, args, kwargs)
            with recording.running(number):
                result = self.unwatched(real, args, kwargs)
                self.wait_for(result)
            recording.end(number, result, doubt=self.doubt_about(self.forms_of(args), result))
            return result

        return Function(api, real, run)

    def forms_of(self, args: Arguments) -> list[Json]:
        return [self.library.form(self.as_tensor(each, None)) for each in args if each is not None]

    def operator(self, api: str, method: Any, is_reflected: bool) -> Callable[..., Any]:
        @functools.wraps(method)
        def watched(own: Any, *others: Any) -> Any:
            file = sys._getframe(1).f_code.co_filename
            if not is_script(file) or not self.recording.is_users(file) or not self.library.is_tensor(own):
                return method(own, *others)
            operands = (*others, own) if is_reflected else (own, *others)
            return self.call(api, lambda *_: method(own, *others), operands, {})

        return watched

    def watch_operators(self) -> None:
        """The dialect lists the tensor's class, and then each method with the API that it stands for."""
        listed = self.rules.get("operators", ())
        owner = eval(listed[0], self.library.scope) if listed else None
        for name, api in (each.split() for each in listed[1:]):
            for method, is_reflected in ((f"__{name}__", False), (f"__r{name}__", True)):
                if hasattr(owner, method):
                    setattr(owner, method, self.operator(api, getattr(owner, method), is_reflected))


@contextlib.contextmanager
def watching(recording: Recording) -> Iterator[None]:
    library = recording.library
    assert isinstance(library, ArrayTensors)
    watcher = Watcher(recording, library)
    roots = {
        each.__name__: name for name, each in library.scope.items() if isinstance(each, types.ModuleType)
    }
    namespaces = {
        api.rpartition(".")[0] for api in (*recording.described, *watcher.rules.get("compilers", ()))
    }
    namespaces.update(watcher.rules.get("namespaces", ()))
    watcher.watch_operators()
    with View(roots, namespaces, watcher.call).shown():
        yield
