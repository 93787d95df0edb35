"""Records the runtimes that a script calls beside its own library, each from when the script imports it."""

from __future__ import annotations

import contextlib
import functools
import importlib.machinery
import sys
from collections.abc import Callable, Iterator
from typing import Any

import names
from recording import Json, Recording
from runner import describe


class ImportHooks:
    """A finder that finds nothing new, and calls a function as soon as its module has been imported."""

    def __init__(self) -> None:
        self.waiting: dict[str, Callable[[], None]] = {}

    def after(self, module: str, hook: Callable[[], None]) -> None:
        if module in sys.modules:
            hook()
        else:
            self.waiting[module] = hook

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        spec: Any = (
            importlib.machinery.PathFinder.find_spec(name, path, target) if name in self.waiting else None
        )
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def exec_module(module: Any) -> None:
            execute(module)
            # An attribute of the parent is set only after this returns, and a hook may need it.
            parent, _, own = name.rpartition(".")
            if parent:
                setattr(sys.modules[parent], own, module)
            self.waiting.pop(name, lambda: None)()

        spec.loader.exec_module = exec_module
        return spec


@contextlib.contextmanager
def watching(host: Recording, ending: Json) -> Iterator[None]:
    """`ending` is read at the end, when it says how the script ended."""
    hooks = ImportHooks()
    with contextlib.ExitStack() as stack:

        def start(setup: Json) -> None:
            host.accounted_for.add(setup["library"])
            try:
                with names.own_modules(), host.compiling(), host.unwatched():
                    recorder = names.part_of(setup, "recorder")
                    recording = Recording(recorder.tensors(setup), setup, host)
                    stack.callback(recording.finish, ending)
                    stack.enter_context(recorder.watching(recording))
            except ImportError as error:
                host.pass_over(
                    setup["library"], f"been loaded by the script, and cannot be followed ({describe(error)})"
                )

        def watch_exports() -> None:
            with names.own_modules():
                stack.enter_context(importlib.import_module("torch_exports").watching(host))

        for setup in host.setup["guests"]:
            hooks.after(setup["library"], functools.partial(start, setup))
        if host.is_judging and host.setup["observer"] == "recorder":
            hooks.after("torch.onnx", watch_exports)
        sys.meta_path.insert(0, hooks)
        stack.callback(sys.meta_path.remove, hooks)
        yield
