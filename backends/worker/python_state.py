"""The Python objects that a call can reach, which are copied to run it aside and compared afterwards."""

from __future__ import annotations

import collections
import contextlib
import copy
import dataclasses
import dis
import enum
import functools
import inspect
import io
import logging
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Protocol

from recording import InexpressibleError
from script_view import Function, is_script

# A walk of this many takes about half a second.
MOST_OBJECTS = 200_000
PLAIN = (bool, int, float, complex, str, bytes, type(None))
# These stand for something outside the process's memory, so a copy of the world shares them.
UNCOPIED = (io.IOBase, logging.Logger, type(threading.Lock()), type(threading.RLock()), threading.local)
WORKER = str(Path(__file__).parent)
UNBOUND = object()


class Tensors(Protocol):
    """What a world needs to know of a library."""

    def is_tensor(self, value: Any) -> bool: ...

    def is_shared(self, value: Any) -> bool:
        """Whether the object is neither copied nor looked into."""

    def uncompiled(self, value: Any) -> Any:
        """What a compiled object was made from, or else the object itself."""

    def mark_of(self, tensor: Any) -> Any:
        """A value that changes when the tensor does."""

    def copies_of(self, tensors: list[Any]) -> dict[int, Any]:
        """Maps the id of each tensor to a copy. The copies share memory as the tensors do."""


class Description(str):
    """Stands for an object that is no tensor and no plain value. Its members have places of their own."""

    def __repr__(self) -> str:
        return str(self)


@dataclasses.dataclass(frozen=True)
class Variable:
    """A name whose owner cannot be copied: a global, a closure's cell, or a class's attribute."""

    get: Callable[[], Any]
    set: Callable[[Any], None]


def attribute(owner: Any, name: str) -> Variable:
    def get() -> Any:
        if inspect.isclass(owner) or inspect.ismodule(owner):
            return vars(owner).get(name, UNBOUND)
        with contextlib.suppress(ValueError):  # A cell raises this while its variable has no value.
            return getattr(owner, name)
        return UNBOUND

    def put(value: Any) -> None:
        if value is not UNBOUND:
            setattr(owner, name, value)
        elif get() is not UNBOUND:
            delattr(owner, name)

    return Variable(get, put)


def entry(scope: dict[str, Any], name: str) -> Variable:
    def put(value: Any) -> None:
        if value is UNBOUND:
            scope.pop(name, None)
        else:
            scope[name] = value

    return Variable(lambda: scope.get(name, UNBOUND), put)


@functools.cache
def globals_named_in(code: Any) -> list[str]:
    names = [each.argval for each in dis.get_instructions(code) if each.opname.endswith(("_GLOBAL", "_NAME"))]
    inner = (name for each in filter(inspect.iscode, code.co_consts) for name in globals_named_in(each))
    return list(dict.fromkeys([*names, *inner]))


def is_scripts_file(file: str | None) -> bool:
    return file is not None and is_script(file) and not file.startswith(WORKER)


def is_scripts(owner: Any) -> bool:
    """Whether a class or a module is the script's own, and not a package's."""
    home = owner if inspect.ismodule(owner) else sys.modules.get(owner.__module__)
    return home is sys.modules["__main__"] or is_scripts_file(getattr(home, "__dict__", {}).get("__file__"))


class World:
    """A snapshot of the objects that `roots` reach, each at the place that names the shortest path to it.

    The walk enters any instance, but only the script's own functions, classes and modules, since everything
    is reachable through a package's. It raises InexpressibleError if there are too many objects.
    """

    def __init__(self, roots: dict[str, Any], tensors: Tensors) -> None:
        self.roots = roots
        self.tensors = tensors
        self.places: dict[str, Any] = {}
        self.variables: dict[tuple[int, str], Variable] = {}
        # The classes and modules whose attributes are variables.
        self.owners: list[Any] = []
        self.shared: list[Any] = []
        self.compiled: list[Any] = []
        self.walk()

    def walk(self) -> None:
        # Holds the objects too, so that their ids are not reused.
        seen: dict[int, Any] = {}
        queue = collections.deque(self.roots.items())
        while queue:
            place, given = queue.popleft()
            value = self.tensors.uncompiled(given)
            self.compiled += [given] * (value is not given)
            while place in self.places:
                place += "'"
            is_leaf = isinstance(value, PLAIN) or self.tensors.is_tensor(value)
            self.places[place] = value if is_leaf else description_of(value)
            # Equal tuples may or may not be one object.
            if id(value) not in seen or isinstance(value, tuple):
                seen[id(value)] = value
                queue += self.members_of(place, value)
            if len(self.places) + len(queue) > MOST_OBJECTS:
                raise InexpressibleError(f"over {MOST_OBJECTS} Python objects within its reach")

    def members_of(self, place: str, owner: Any) -> Iterable[tuple[str, Any]]:
        if isinstance(owner, PLAIN):
            return []
        if self.tensors.is_tensor(owner):
            is_leaf = getattr(owner, "is_leaf", False) and owner.grad is not None
            return [(f"{place}.grad", owner.grad)] if is_leaf else []
        if isinstance(owner, UNCOPIED) or self.tensors.is_shared(owner):
            self.shared.append(owner)
            return []
        if isinstance(owner, Function) or inspect.isfunction(owner):
            self.shared.append(owner)
            return self.members_of_function(place, owner)
        if inspect.ismethod(owner):
            return [(f"{place}.__self__", owner.__self__), (f"{place}.__func__", owner.__func__)]
        if isinstance(owner, (staticmethod, classmethod, property)):
            return [(f"{place}.__func__", owner.fget if isinstance(owner, property) else owner.__func__)]
        if isinstance(owner, functools.partial):
            return [(f"{place}.{name}", getattr(owner, name)) for name in ("func", "args", "keywords")]
        if inspect.ismodule(owner) or inspect.isclass(owner):
            self.shared.append(owner)
            return self.members_of_namespace(owner) if is_scripts(owner) else []
        return [*items_of(place, owner), *attributes_of(place, owner)]

    def bind(self, owner: Any, name: str, variable: Variable, place: str) -> list[tuple[str, Any]]:
        is_new = self.variables.setdefault((id(owner), name), variable) is variable
        value = variable.get()
        return [(place, value)] if is_new and value is not UNBOUND else []

    def members_of_namespace(self, owner: Any) -> Iterator[tuple[str, Any]]:
        self.owners.append(owner)
        for name, value in list(vars(owner).items()):
            place = f"{owner.__name__}.{name}"
            if hasattr(type(value), "__get__") or isinstance(value, type(owner)):
                yield place, value
            elif not name.startswith(("__", "_abc_")) and not isinstance(owner, enum.EnumMeta):
                key = vars(owner) if inspect.ismodule(owner) else owner
                yield from self.bind(key, name, attribute(owner, name), place)
        for base in getattr(owner, "__bases__", ()):
            yield f"{owner.__name__}.__bases__", base

    def members_of_function(self, place: str, function: Any) -> Iterator[tuple[str, Any]]:
        wrapped = vars(function).get("__wrapped__")
        if isinstance(function, Function):
            yield f"{place}.__wrapped__", vars(function).get("plain_")
            return
        code, scope = function.__code__, function.__globals__
        is_own = is_scripts_file(code.co_filename)
        for name, cell in zip(code.co_freevars, function.__closure__ or ()):
            variable = attribute(cell, "cell_contents")
            # Of a package's decorator, only the function that it wraps is followed.
            if is_own or (wrapped is not None and variable.get() is wrapped):
                yield from self.bind(cell, "", variable, name if is_own else f"{place}.__wrapped__")
        if is_own:
            for name in globals_named_in(code):
                yield from self.bind(scope, name, entry(scope, name), name)
            for name in ("__defaults__", "__kwdefaults__"):
                yield from self.bind(function, name, attribute(function, name), f"{function.__name__}.{name}")

    def marks(self) -> dict[str, Any]:
        is_tensor, mark_of = self.tensors.is_tensor, self.tensors.mark_of
        return {
            place: mark_of(each) if is_tensor(each) else repr(each) for place, each in self.places.items()
        }

    def with_result(self, result: Any) -> World:
        return World({**self.roots, "result": result}, self.tensors)

    def copy(self, *, shares_tensors: bool = False) -> Copy:
        own = [each for each in self.places.values() if self.tensors.is_tensor(each)]
        try:
            memo = {id(each): each for each in (UNBOUND, *self.shared, *own)}
            memo.update({} if shares_tensors else self.tensors.copies_of(own))
            for each in self.compiled:
                memo[id(each)] = copy.deepcopy(self.tensors.uncompiled(each), memo)
            values = [(each, copy.deepcopy(each.get(), memo)) for each in self.variables.values()]
            roots = copy.deepcopy(self.roots, memo)
            # The memo keeps each original alive in a list under its own id.
            originals: Any = memo.get(id(memo), ())
            pairs = [(each, memo[id(each)]) for each in originals if id(each) in memo]
            return Copy(roots, values, self.owners, pairs)
        except Exception as error:
            raise InexpressibleError(f"state that cannot be copied to run it uncompiled ({error})") from None


@dataclasses.dataclass
class Copy:
    roots: dict[str, Any]
    values: list[tuple[Variable, Any]]
    owners: list[Any]
    # Each object that was copied, with its copy.
    pairs: list[tuple[Any, Any]]

    def swap(self) -> None:
        for i, (variable, value) in enumerate(self.values):
            self.values[i] = variable, variable.get()
            variable.set(value)

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        """Within this context, the variables of the script hold their copies."""
        names = [set(vars(each)) for each in self.owners]
        self.swap()
        try:
            yield
        finally:
            self.swap()
            for owner, before in zip(self.owners, names):
                for name in vars(owner).keys() - before:
                    delattr(owner, name)

    def call(self) -> Any:
        return self.roots["self"](*self.roots["args"], **self.roots["kwargs"])


def description_of(value: Any) -> Description:
    name = "a function" if callable(value) and not hasattr(value, "forward") else type(value).__name__
    if isinstance(value, dict):
        # The order of a dict's keys is part of its value.
        return Description(f"{name} with keys {[each for each in value if isinstance(each, PLAIN)]}")
    if isinstance(value, (set, frozenset)):
        items = sorted(repr(each) for each in value if isinstance(each, PLAIN))
        return Description(f"{name} of {len(value)} with {items}")
    if isinstance(value, (list, tuple, collections.deque)):
        return Description(f"{name} of {len(value)}")
    # An object with no attributes to walk, such as a dtype, a range or a date, is known by its text.
    is_constant = isinstance(value, type) or not (hasattr(value, "__dict__") or hasattr(value, "__slots__"))
    text = repr(value) if is_constant and (isinstance(value, type) or not callable(value)) else name
    return Description(name if " at 0x" in text else text)


def items_of(place: str, owner: Any) -> Iterable[tuple[str, Any]]:
    if isinstance(owner, dict):
        keys = [repr(key) if isinstance(key, PLAIN) else f"key {i}" for i, key in enumerate(owner)]
        return [(f"{place}[{key}]", each) for key, each in zip(keys, owner.values())]
    if isinstance(owner, (list, tuple, collections.deque)):
        return [(f"{place}[{i}]", each) for i, each in enumerate(owner)]
    return []


def attributes_of(place: str, owner: Any) -> Iterator[tuple[str, Any]]:
    slots = {name: getattr(owner, name, None) for name in vars(type(owner)).get("__slots__", ())}
    is_own = is_scripts(type(owner))
    for name, each in {**getattr(owner, "__dict__", {}), **slots}.items():
        # These are Python's own names, marks that a compiler leaves, and a package's private notes.
        is_mark = name.startswith(("__", "_dynamo", "_torchdynamo", "_compiled_", "_is_torch_"))
        if not is_mark and (is_own or not name.startswith("_") or not isinstance(each, PLAIN)):
            yield f"{place}.{name}", each
    if is_own:
        yield f"{place}.__class__", type(owner)
