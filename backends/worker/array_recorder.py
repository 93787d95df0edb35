"""Records a script's own calls of any library that has an array adapter, and its compiled functions."""

from __future__ import annotations

import builtins
import contextlib
import functools
import importlib.machinery
import importlib.util
import inspect
import operator
import threading
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

import escapes
from array_compilers import Compilers
from array_counterparts import hold_to_counterpart
from array_entries import Entries, profiled
from array_following import following, swapped
from array_tensors import ArrayTensors
from recording import InexpressibleError, Json, Operands, Recording
from script_operators import HOOK, rewritten
from script_view import Function, View, is_script
from trail import RAISED, Trail

KIND_RANKS = {"b": 0, "i": 1, "u": 1, "f": 2, "V": 2, "c": 3}

Arguments = tuple[Any, ...]
# These methods also accept their one tuple as separate arguments.
UNPACKED = ("reshape", "transpose")
# The script's files that have been compiled with their operators rewritten.
REWRITTEN: set[str] = set()


def tensors(setup: Json) -> ArrayTensors:
    return ArrayTensors(setup)


def code_of(source: bytes | str, file: str, _recording: Recording) -> types.CodeType:
    # Numba compiles a function's bytecode, and cannot compile the hook.
    if "numba" in repr(source):
        return compile(source, file, "exec", dont_inherit=True)
    REWRITTEN.add(file)
    code: types.CodeType = compile(rewritten(source, file), file, "exec", dont_inherit=True)
    return code


def is_plain(result: Any) -> bool:
    """Whether a result only answers a question about its arguments, such as their shape or their equality."""
    if isinstance(result, (tuple, list)):
        return all(map(is_plain, result))
    return isinstance(result, (bool, int, str, np.dtype, type))


def real_function(value: Any) -> Any:
    return value.__wrapped__ if type(value) is Function and "plain_" not in vars(value) else value


def is_basic(index: Any) -> bool:
    items = index if isinstance(index, tuple) else (index,)
    return all(
        each is None or each is Ellipsis or isinstance(each, (int, np.integer, slice)) for each in items
    )


class ThreadState(threading.local):
    # True while a library call is running, since the library may call back into the script.
    is_inside = False
    # Whether the primitives that run are judged, where the library shows them. A described call's are not.
    sees_parts = True


class Watcher:
    def __init__(self, recording: Recording, library: ArrayTensors) -> None:
        self.recording = recording
        self.library = library
        self.rules = recording.setup["rules"]
        self.places: dict[str, list[Any]] = recording.setup["tensor_places"]
        self.operators: dict[str, str] = dict(each.split() for each in self.rules.get("operators", ()))
        self.thread = ThreadState()
        # Whether the library shows the primitives that a package or a transform runs.
        self.has_parts = False
        self.compilers = Compilers(self, recording)
        self.trail = Trail(recording)
        self.following = following(self)
        recording.unwatched = lambda: self.inside(sees_parts=False)

    @contextlib.contextmanager
    def inside(self, *, sees_parts: bool) -> Iterator[None]:
        before = self.thread.is_inside, self.thread.sees_parts
        self.thread.is_inside, self.thread.sees_parts = True, sees_parts
        try:
            with profiled(None):
                yield
        finally:
            self.thread.is_inside, self.thread.sees_parts = before

    def unwatched(self, function: Any, args: Arguments, kwargs: Json) -> Any:
        with self.inside(sees_parts=False):
            return function(*args, **kwargs)

    def in_parts(self, function: Any, args: Arguments, kwargs: Json) -> Any:
        with self.inside(sees_parts=self.thread.sees_parts):
            return function(*args, **kwargs)

    def as_tensor(self, value: Any, like: Any) -> Any:
        """Makes a tensor. A Python number takes the dtype of `like`, unless its kind is higher."""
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
        # A NumPy integer in a place that takes no tensor, such as an axis, becomes a Python int.
        plain = {
            key: each.item() if key not in places and isinstance(each, np.integer) else each
            for key, each in given.items()
        }
        return operands.step(
            api, [plain[i] for i in range(len(args))], {name: plain[name] for name in kwargs}
        )

    def state(self) -> Json:
        return {"device": self.library.adapter.device.partition(":")[0], "modes": []}

    def has_narrow_defaults(self) -> bool:
        return bool(self.library.adapter.to_tensor(np.zeros(())).dtype.name != "float64")

    def call(self, api: str, function: Any, args: Arguments, kwargs: Json) -> Any:
        recording = self.recording
        is_computation = not recording.is_listed(api, "unrecorded") and not recording.is_listed(api, "draws")
        if not any(recording.is_listed(api, each) for each in ("compilers", "transforms", "differentiators")):
            # The library knows its own functions by their identity, as `reduce_window` knows `add`.
            args = tuple(map(real_function, args))
        if self.thread.is_inside and self.sees_traced(args, kwargs) and is_computation:
            return self.following.traced(api, function, args, kwargs)
        if self.thread.is_inside or not recording.is_on:
            return function(*args, **kwargs)
        if not is_computation:
            return self.unwatched(function, args, kwargs)
        result = RAISED
        try:
            with recording.lock, profiled(None):
                result = self.computation(api, function, args, kwargs)
        finally:
            # The order of several threads' calls differs between runs.
            if self.trail.is_on and threading.current_thread() is threading.main_thread():
                self.unwatched(self.trail.add, (api, args, kwargs, result), {})
        return result

    def computation(self, api: str, function: Any, args: Arguments, kwargs: Json) -> Any:
        recording = self.recording
        compiled = self.compilers.made_by(api, function, args, kwargs)
        if compiled is not None:
            return compiled
        operands = Operands(self.library)
        is_undescribed = recording.is_listed(api, "in_parts") and api not in recording.described
        if self.has_parts and self.is_traced(args, kwargs):
            return self.following.traced(api, function, args, kwargs)
        if self.has_parts and is_undescribed:
            return self.in_parts(function, args, kwargs)
        if api in recording.described:
            args, kwargs = self.unwatched(swapped, ((args, kwargs), self.following.read), {})
        try:
            step = self.unwatched(self.step, (operands, api, args, kwargs), {})
            seen, is_new = recording.begin(step, operands, self.state())
        except (InexpressibleError, TypeError, ValueError, OverflowError) as reason:
            if self.has_parts and recording.is_listed(api, "in_parts"):
                return self.in_parts(function, args, kwargs)
            result = self.unwatched(function, args, kwargs)
            if self.has_computed(args, result):
                recording.pass_over(api, str(reason).partition("\n")[0])
            return result
        if not is_new:
            return self.unwatched(function, args, kwargs)
        with recording.running(seen.number):
            has_parts = self.has_parts and recording.is_listed(api, "in_parts")
            followed = self.following.recorded(api, seen.number, operands, function)
            result = (self.in_parts if has_parts else self.unwatched)(followed, args, kwargs)
            self.wait_for(result)
        if not recording.tensors_in(result) and self.has_computed(args, result):
            recording.pass_over(api, "a result that is no plain tensor")
        out = recording.tensors_in(kwargs.get("out"))
        written = [i for i, each in enumerate(operands.tensors) if any(each is own for own in out)]
        is_aliased = any(np.may_share_memory(a, b) for a in out for b in args if isinstance(b, np.ndarray))
        recording.end(
            seen.number,
            result,
            written=written,
            twin_decides="all" if has_parts else "",
            is_random=recording.is_listed(api, "random"),
            doubt="it writes to memory that it reads" if is_aliased else "",
            narrow_defaults=self.has_narrow_defaults(),
        )
        if recording.is_judging:
            self.unwatched(hold_to_counterpart, (recording, api, args, kwargs, result), {})
        return result

    def sees_traced(self, args: Arguments, kwargs: Json) -> bool:
        """Whether this is a call that the script's own function makes under a transform."""
        return (
            self.recording.is_on
            and self.has_parts
            and self.thread.sees_parts
            and self.is_traced(args, kwargs)
        )

    def is_traced(self, args: Arguments, kwargs: Json) -> bool:
        """Whether an argument stands for values that a transform, such as `grad`, is following."""
        given = [*args, *kwargs.values()]
        given += [item for each in given if isinstance(each, (list, tuple)) for item in each]
        return any("Tracer" in kind.__name__ for each in given for kind in type(each).__mro__)

    def has_computed(self, args: Arguments, result: Any) -> bool:
        if self.recording.tensors_in(result):
            return True
        return not is_plain(result) and (result is not None or bool(self.recording.tensors_in(args)))

    def wait_for(self, result: Any) -> None:
        """Waits for asynchronous work, so that a crash is attributed to the call that caused it."""
        for each in self.recording.tensors_in(result):
            self.library.adapter.to_host(each)

    def operate(self, name: str, *operands: Any) -> Any:
        """The hook that code rewritten by script_operators.py calls."""
        if name == "builtin":
            return functools.partial(self.operate, "abs") if operands[0] is abs else operands[0]
        with profiled(None):
            has_tensor = any(
                map(self.following.is_operand, operands[: 1 if name in ("getitem", "method") else 2])
            )
        if name == "update":
            if has_tensor and not self.is_traced(operands, {}):
                self.recording.pass_over("an update in place", "a target that is no plain name")
            return operands[0]
        if name == "method":
            bound = getattr(*operands)
            with profiled(None):
                own = (
                    None if self.thread.is_inside else self.following.method(operands[0], operands[1], bound)
                )
            if own is not None:
                return own
            if has_tensor:
                return self.method(operands[1], operands[0])
            # A native random generator may call the library's Python without having a frame of its own.
            home = operands[0].__name__ if inspect.ismodule(operands[0]) else type(operands[0]).__module__
            is_draw = any(
                self.recording.is_listed(f"{each}.{operands[1]}", "draws")
                for each in (home, getattr(bound, "__module__", ""))
            )
            return (lambda *args, **kwargs: self.unwatched(bound, args, kwargs)) if is_draw else bound
        function = getattr(operator, f"__{name}__")
        if not has_tensor or (self.thread.is_inside and not self.sees_traced(operands, {})):
            return function(*operands)
        if name == "getitem" and self.has_parts and self.is_traced(operands, {}):
            return self.in_parts(function, operands, {})
        if name == "getitem":
            return self.following.item(*operands)
        plain = name if name in self.operators else name.removeprefix("i")
        # A variable refuses an operator in place, which its present values would accept.
        if plain != name and self.unwatched(self.following.read, operands[:1], {}) is not operands[0]:
            return function(*operands)
        writes = plain != name and isinstance(operands[0], np.ndarray)
        api = self.operators.get(plain, f"{self.rules['methods'][0]}.__{name}__")
        with profiled(None):
            if any(getattr(getattr(each, "dtype", None), "name", "") == "bool" for each in operands):
                api = self.operators.get(f"{plain}:bool", api)
        return self.call(
            api, lambda *given, **_: function(*given), operands, {"out": operands[0]} if writes else {}
        )

    def plain_item(self, tensor: Any, index: Any) -> Any:
        if is_basic(index) and self.library.is_tensor(tensor):
            return self.unwatched(self.picked, (tensor, index), {})
        return self.call(f"{self.rules['methods'][0]}.__getitem__", operator.getitem, (tensor, index), {})

    def picked(self, tensor: Any, index: Any) -> Any:
        """Basic indexing only copies elements, so its result is compared with NumPy's."""
        result, host = tensor[index], self.library.adapter.to_host
        # JAX clamps an index that is out of range.
        with contextlib.suppress(IndexError):
            expected, got = np.asarray(host(tensor)[index]), np.asarray(host(result))
            if (expected.shape, expected.tobytes()) == (got.shape, got.tobytes()):
                return result
        self.recording.pass_over(
            f"{self.rules['methods'][0]}.__getitem__", "a result that NumPy does not give"
        )
        return result

    def method(self, name: str, tensor: Any) -> Any:
        """A method is recorded as the function of its name, if that is described."""
        owner, namespace = self.rules["methods"]
        api = (
            f"{namespace}.{name}" if f"{namespace}.{name}" in self.recording.described else f"{owner}.{name}"
        )

        def unbound(own: Any, /, *args: Any, **kwargs: Any) -> Any:
            return getattr(own, name)(*args, **kwargs)

        def watched(*args: Any, **kwargs: Any) -> Any:
            is_unpacked = name in UNPACKED and args and all(isinstance(each, int) for each in args)
            given = (tensor, args) if is_unpacked else (tensor, *args)
            return self.call(api, unbound, given, kwargs)

        return watched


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
    setattr(builtins, HOOK, watcher.operate)

    def rewriting(plain_get_code: Any) -> Any:
        def get_code(loader: Any, name: str) -> Any:
            if is_script(loader.path) and recording.is_users(loader.path):
                return code_of(loader.get_data(loader.path), loader.path, recording)
            return plain_get_code(loader, name)

        return get_code

    with contextlib.ExitStack() as stack:
        stack.enter_context(escapes.replaced(importlib.machinery.SourceFileLoader, "get_code", rewriting))
        steps = f"{recording.setup['library']}_steps"
        if importlib.util.find_spec(steps):
            watch_steps = importlib.import_module(steps).watching
            watcher.has_parts = stack.enter_context(watch_steps(watcher, watcher.compilers.comparisons))

        def entries() -> contextlib.AbstractContextManager[None]:
            return profiled(Entries(recording, REWRITTEN, has_parts=watcher.has_parts))

        stack.enter_context(escapes.in_each_thread(recording, entries))
        stack.enter_context(View(roots, namespaces, watcher.call).shown())
        stack.enter_context(entries())
        yield
