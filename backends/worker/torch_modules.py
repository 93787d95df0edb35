"""Names the module that is running, or that owns a parameter, by its path in the model.

The modules are found on the stack, since a forward hook would be traced by a compiler and would turn off a
layer's fast path.
"""

from __future__ import annotations

import contextlib
import inspect
import sys
import weakref
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import Any

import torch

# torch.compile wraps a module in another, under this name.
WRAPPED = "_orig_mod"


def running_modules() -> list[tuple[Any, FrameType]]:
    """The modules that this thread is inside, the innermost first."""
    found = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if frame.f_code.co_name in ("forward", "_call_impl"):
            module = frame.f_locals.get("self")
            if isinstance(module, torch.nn.Module):
                found.append((module, frame))
        frame = frame.f_back
    return found


def variable_of(module: Any, frame: FrameType | None) -> str:
    """A lone layer has no path, so it goes by the script's name for it, or else by its class."""
    while frame is not None:
        is_worker = Path(frame.f_code.co_filename).parent == Path(__file__).parent
        if not is_worker and not frame.f_globals.get("__name__", "").startswith("torch."):
            for name, value in frame.f_locals.items():
                if value is module and name != "self":
                    return name
        frame = frame.f_back
    return type(module).__name__


class ModulePaths:
    """A model's own path is empty, as in `named_modules`, and so is that of a call outside any module."""

    def __init__(self) -> None:
        self.parents: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()
        self.paths: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Learns each module's parent, so that a part which the script calls directly has its whole path."""

        def adopt(parent: Any, _name: str, child: Any) -> None:
            # A slice of a ModuleList registers its members again, and is soon dropped.
            if child is not None and self.parent_of(child) is None:
                self.parents[child] = weakref.ref(parent)

        with torch.nn.modules.module.register_module_module_registration_hook(adopt):
            yield

    def parent_of(self, module: Any) -> Any:
        return self.parents[module]() if module in self.parents else None

    def learn(self, module: Any, frame: FrameType | None = None) -> None:
        """Names every module of the model that `module` belongs to."""
        lineage = [module]
        while (parent := self.parent_of(lineage[-1])) is not None and parent not in lineage:
            lineage.append(parent)
        for path, each in lineage[-1].named_modules():
            self.paths[each] = ".".join(name for name in path.split(".") if name != WRAPPED)
        if not self.paths.get(module) and next(module.children(), None) is None:
            self.paths[module] = variable_of(module, frame or sys._getframe(2))

    def path_of(self, module: Any) -> str:
        """A module's method stands for the module."""
        module = module.__self__ if inspect.ismethod(module) else module
        if not isinstance(module, torch.nn.Module):
            return ""
        if module not in self.paths:
            self.learn(module)
        return self.paths.setdefault(module, "")

    def name_copy(self, original: Any, copy: Any) -> None:
        if isinstance(original, torch.nn.Module):
            self.paths[copy] = self.path_of(original)

    def current(self) -> str:
        """The path of the innermost module that is running."""
        running = running_modules()
        if running and running[-1][0] not in self.paths:
            self.learn(*running[-1])
        # A module that a `forward` makes for one call, such as a loss, counts as the one that made it.
        return next((self.paths[each] for each, _ in running if each in self.paths), "")

    def owners(self) -> dict[int, tuple[str, str]]:
        """Maps the id of each parameter, and of its gradient, to its module's path and its own full name."""
        for each in list(self.parents):
            self.path_of(each)
        owners: dict[int, tuple[str, str]] = {}
        for module, path in list(self.paths.items()):
            for name, each in module.named_parameters(recurse=False):
                full = f"{path}.{name}".lstrip(".")
                owners.setdefault(id(each), (path, full))
                if each.is_leaf and each.grad is not None:
                    owners.setdefault(id(each.grad), (path, f"the gradient of {full}"))
        return owners
