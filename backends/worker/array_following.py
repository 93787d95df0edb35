"""What the recorder follows in one library besides calls on plain tensors. See array_recorder.py."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
from collections.abc import Callable
from typing import Any

from recording import Json, Operands, Recording

Arguments = tuple[Any, ...]


def swapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """Changes each item of a nest of plain lists, tuples and dicts."""
    if type(value) is dict:
        return {name: swapped(each, change) for name, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(swapped(each, change) for each in value)
    return change(value)


def called_with(function: Any, args: Arguments, kwargs: Json, stand_ins: dict[int, Any]) -> Any:
    """`stand_ins` maps the id of an argument to what takes its place."""
    args, kwargs = swapped((args, kwargs), lambda each: stand_ins.get(id(each), each))
    return function(*args, **kwargs)


class Following:
    """Follows nothing. LIBRARY_following.py has the class for a library with derivatives or variables."""

    def __init__(self, watcher: Any) -> None:
        self.watcher = watcher
        self.recording: Recording = watcher.recording

    def is_operand(self, value: Any) -> bool:
        """Whether the library computes an operator that has this operand."""
        return self.recording.library.is_tensor(value)

    def read(self, value: Any) -> Any:
        """The present values of a variable. Anything else is returned as it is."""
        return value

    def method(self, _owner: Any, _name: str, _bound: Any, /) -> Any:
        """What to call in place of a method that is no described function, or None."""
        return None

    def item(self, owner: Any, index: Any, /) -> Any:
        """Gives `owner[index]`."""
        return self.watcher.plain_item(owner, index)

    def recorded(self, _api: str, _number: int, _operands: Operands, function: Any, /) -> Any:
        """What to call in place of the function of a call whose recording has begun."""
        return function

    def traced(self, _api: str, function: Any, args: Arguments, kwargs: Json, /) -> Any:
        """Makes a call on values that a transform is following."""
        return self.watcher.in_parts(function, args, kwargs)

    def compiled(self, _api: str, /) -> None:
        """Is told that a compiled function is about to run."""


def following(watcher: Any) -> Following:
    """Only `judge` follows these, since `diff` has no values to hold them to."""
    name = f"{watcher.recording.setup['library']}_following"
    if watcher.recording.is_judging and importlib.util.find_spec(name):
        # A release may lack the private modules that it needs.
        with contextlib.suppress(ImportError):
            own: Following = importlib.import_module(name).create(watcher)
            return own
    return Following(watcher)
