"""Finds what a call changes in the Python objects that it can reach: attributes, globals and containers."""

from __future__ import annotations

import collections
import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from recording import InexpressibleError, Recording
from script_view import is_script

# A walk of this many takes about half a second.
MOST_OBJECTS = 200_000
PLAIN = (bool, int, float, complex, str, bytes, type(None))

Place = tuple[Any, ...]


def names_in(code: Any) -> Iterator[str]:
    yield from code.co_names
    for each in filter(inspect.iscode, code.co_consts):
        yield from names_in(each)


class State:
    """A snapshot of the objects that `roots` reach. `version_of` detects changes to a tensor's contents.

    The walk enters any instance, but only the script's own functions, classes and modules, since everything
    is reachable through a package's. It raises InexpressibleError if there are too many objects.
    """

    def __init__(self, roots: Any, recording: Recording, version_of: Callable[[Any], int]) -> None:
        self.roots = roots
        self.recording = recording
        self.version_of = version_of
        # Keep the objects alive, so that their ids are not reused.
        self.before = self.reachable(None)
        self.marks = {place: self.mark_of(each) for place, each in self.before.items()}

    def changes(self, result: Any) -> list[tuple[str, Any]]:
        """Lists each place that has changed, with its value or "gone". `result` counts as new."""
        after = self.reachable(result)
        changed = {at: each for at, each in after.items() if self.marks.get(at) != self.mark_of(each)}
        changed.update(dict.fromkeys(self.before.keys() - after.keys(), "gone"))
        # A container is listed only by type, since its items have places of their own.
        return [
            (repr(at), each if self.is_leaf(each) else type(each).__name__)
            for at, each in sorted(changed.items(), key=lambda item: repr(item[0]))
        ]

    def is_leaf(self, value: Any) -> bool:
        return isinstance(value, PLAIN) or self.recording.library.is_tensor(value)

    def mark_of(self, value: Any) -> Any:
        if self.recording.library.is_tensor(value):
            return id(value), self.version_of(value)
        return repr(value) if isinstance(value, PLAIN) else type(value)

    def reachable(self, result: Any) -> dict[Place, Any]:
        """Maps the shortest path to each reachable object to that object."""
        found: dict[Place, Any] = {}
        seen: set[int] = set()
        queue: collections.deque[tuple[Place, Any]] = collections.deque([((), (self.roots, result))])
        while queue:
            place, value = queue.popleft()
            found[place] = value
            if self.is_leaf(value) or id(value) in seen:
                continue
            seen.add(id(value))
            queue += (((*place, key), each) for key, each in self.members_of(value))
            if len(found) + len(queue) > MOST_OBJECTS:
                raise InexpressibleError(f"over {MOST_OBJECTS} Python objects within its reach")
        return found

    def is_scripts(self, file: str) -> bool:
        return is_script(file) and self.recording.is_users(file)

    def members_of(self, owner: Any) -> Iterable[tuple[Any, Any]]:
        if inspect.isfunction(owner):
            return self.members_of_function(owner)
        if inspect.ismethod(owner):
            return enumerate((owner.__self__, owner.__func__))
        if isinstance(owner, functools.partial):
            return enumerate((owner.func, owner.args, owner.keywords))
        if inspect.ismodule(owner) or inspect.isclass(owner):
            home = owner if inspect.ismodule(owner) else sys.modules.get(owner.__module__)
            file = getattr(home, "__dict__", {}).get("__file__")
            if home is not sys.modules["__main__"] and not (file and self.is_scripts(file)):
                return []
        return [*items_of(owner), *attributes_of(owner)]

    def members_of_function(self, function: Any) -> Iterator[tuple[Any, Any]]:
        code, scope = function.__code__, function.__globals__
        if not self.is_scripts(code.co_filename):
            yield "wrapped", getattr(function, "__wrapped__", None)
            return
        for name, cell in zip(code.co_freevars, function.__closure__ or ()):
            with contextlib.suppress(ValueError):  # The variable has no value yet.
                yield name, cell.cell_contents
        yield from ((name, scope[name]) for name in dict.fromkeys(names_in(code)) if name in scope)
        yield "defaults", (function.__defaults__, function.__kwdefaults__)


def items_of(owner: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(owner, dict):
        # The order of a dict's keys is part of its value.
        return [
            ((i, key if isinstance(key, PLAIN) else None), each)
            for i, (key, each) in enumerate(owner.items())
        ]
    if isinstance(owner, (list, tuple, collections.deque)):
        return enumerate(owner)
    if isinstance(owner, (set, frozenset)):
        return [("size", len(owner)), *((repr(each), True) for each in owner if isinstance(each, PLAIN))]
    with contextlib.suppress(TypeError, ValueError):  # Only a buffer, such as a NumPy array, has bytes.
        return [("bytes", hash(memoryview(owner).tobytes()))]
    return []


def attributes_of(owner: Any) -> Iterator[tuple[Any, Any]]:
    """Names with two leading underscores are Python's own, or marks that a compiler leaves."""
    slots = {name: getattr(owner, name, None) for name in vars(type(owner)).get("__slots__", ())}
    for name, each in {**getattr(owner, "__dict__", {}), **slots}.items():
        if not name.startswith("__") or name == "__call__":
            yield name, each
    yield "__class__", owner.__bases__ if inspect.isclass(owner) else type(owner)
