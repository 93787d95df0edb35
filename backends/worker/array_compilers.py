"""Runs each call of a script's compiled functions beside its twin, for JAX and TensorFlow."""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Iterator
from typing import Any

from array_entries import profiled
from comparisons import Comparisons, Sightings
from recording import Json, Recording
from script_view import Function
from twin import Call


class Compiled(Function):
    """A compiled function as the script sees it. `plain_` is the Python that it was made from."""

    def __init__(self, compilers: Compilers, api: str, real: Any, plain: Any, options: Json) -> None:
        super().__init__(api, real, lambda _api, _real, args, kwargs: compilers.call(self, args, kwargs))
        self.__dict__.update(
            compilers_=compilers, plain_=plain, options_=options, bound_={}, traced_state_=None
        )
        self.__dict__.update(sightings_=Sightings(compilers.recording))

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        if id(instance) not in self.bound_:
            real, plain = (each.__get__(instance, owner) for each in (self.__wrapped__, self.plain_))
            self.bound_[id(instance)] = Compiled(self.compilers_, self.api_, real, plain, self.options_)
        return self.bound_[id(instance)]


class Compilers:
    def __init__(self, watcher: Any, recording: Recording) -> None:
        self.watcher = watcher
        self.recording = recording
        if recording.setup["rules"].get("compilers"):
            self.twin = importlib.import_module(f"{recording.setup['library']}_twin").create
            self.comparisons = Comparisons(recording)

    def made_by(self, api: str, function: Any, args: tuple[Any, ...], kwargs: Json) -> Any:
        """Makes the call if it gives a compiled function, or a decorator that does. Else it returns None."""
        if self.recording.is_listed(api, "transforms") and args and isinstance(args[0], Compiled):
            inner, rest = args[0], args[1:]
            real, plain = (function(each, *rest, **kwargs) for each in (inner.__wrapped__, inner.plain_))
            return Compiled(self, inner.api_, real, plain, inner.options_)
        if self.recording.is_listed(api, "transforms") and args:
            # The function that this makes computes nothing until it is called, perhaps by a compiler.
            made = Function(api, function(*args, **kwargs), self.call_transformed)
            made.__dict__["plain_"] = args[0]
            return made
        if not self.recording.is_listed(api, "compilers"):
            return None
        if not args or not callable(args[0]):
            return lambda plain: self.watcher.call(api, function, (plain,), kwargs)
        return Compiled(self, api, function(*args, **kwargs), args[0], kwargs)

    def call_transformed(self, api: str, function: Any, args: tuple[Any, ...], kwargs: Json) -> Any:
        if not self.watcher.thread.is_inside and not self.watcher.has_parts:
            self.recording.pass_over(api, "been called outside a compiled function")
        return self.watcher.in_parts(function, args, kwargs)

    @contextlib.contextmanager
    def watching_steps(self) -> Iterator[None]:
        thread = self.watcher.thread
        thread.is_inside, thread.sees_parts = False, True
        try:
            yield
        finally:
            thread.is_inside, thread.sees_parts = True, False

    def call(self, function: Compiled, args: tuple[Any, ...], kwargs: Json) -> Any:
        if self.watcher.thread.is_inside or self.recording.is_aside or not self.recording.is_on:
            return function.__wrapped__(*args, **kwargs)
        if self.watcher.has_parts and self.watcher.is_traced(args, kwargs):
            return self.watcher.in_parts(function.__wrapped__, args, kwargs)
        with self.recording.lock, profiled(None), self.recording.compiling():
            self.watcher.following.compiled(function.api_)
            return self.watcher.unwatched(self.compare, (function, args, kwargs), {})

    def compare(self, function: Compiled, args: tuple[Any, ...], kwargs: Json) -> Any:
        call = Call(
            function.plain_, function.__wrapped__, args, kwargs, function.options_, function.traced_state_
        )
        name = getattr(call.plain, "__qualname__", type(call.plain).__name__)
        heading, sightings = self.comparisons.heading(function.api_, str(name)), function.sightings_
        try:
            watching = self.watching_steps if sightings.are_steps_wanted() else contextlib.nullcontext
            sightings.admit(call)
            with self.recording.aside():
                twin = self.twin(call, watching)
        except Exception as error:
            self.comparisons.pass_over(function.api_, error)
            twin = None
        if twin is None:
            return call.compiled(*args, **kwargs)
        vars(function).update(traced_state_=call.traced_state)
        before = self.comparisons.size
        try:
            return twin.run()
        finally:
            self.comparisons.add(heading, twin)
            sightings.size += self.comparisons.size - before
