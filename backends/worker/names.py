"""Finds what dotted names stand for, among the names that a dialect's imports bind."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import os
import pkgutil
import sys
import types
from pathlib import Path
from typing import Any


class UserModuleError(Exception):
    """A user's module failed to import. backends/worker_target.cc matches this class by name."""


def imported(setup: dict[str, Any]) -> dict[str, Any]:
    scope: dict[str, Any] = {}
    for statement in setup["imports"]:
        exec(statement, scope)
    return scope


def forget_own_modules() -> None:
    """Removes the worker's modules from `sys.modules`, since the user may have modules of the same names."""
    own = str(Path(__file__).parent) + os.sep
    for name, module in list(sys.modules.items()):
        if name != "__main__" and str(getattr(module, "__dict__", {}).get("__file__")).startswith(own):
            del sys.modules[name]


def prepared(setup: dict[str, Any], **more: Any) -> dict[str, Any]:
    """Like `imported`, but also imports the user's modules and runs the target's statements."""
    scope = {**imported(setup), **more}
    if setup["folders"]:
        forget_own_modules()
        sys.path[:0] = reversed(setup["folders"])
    for name in setup["modules"]:
        module = setup["aliases"].get(name, name)
        try:
            sys.modules[name] = importlib.import_module(module)
        except (Exception, SystemExit) as error:
            raise UserModuleError(f"cannot import {module} ({type(error).__name__}: {error})") from None
    for statement in setup["statements"]:
        exec(statement, scope)
    return scope


def resolve(path: str, scope: dict[str, Any]) -> Any:
    """Raises ImportError or AttributeError."""
    root, *rest = path.split(".")
    module = scope.get(root)
    if not isinstance(module, types.ModuleType):
        return pkgutil.resolve_name(path)
    try:
        return functools.reduce(getattr, rest, module)
    except AttributeError:
        return pkgutil.resolve_name(".".join([module.__name__, *rest]))


def part_of(library: str, kind: str) -> Any:
    """Imports the module LIBRARY_KIND, or array_KIND if the library has no such module."""
    own = f"{library}_{kind}"
    return importlib.import_module(own if importlib.util.find_spec(own) else f"array_{kind}")
