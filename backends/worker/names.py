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
    """backends/worker_target.cc knows it by its name."""


def imported(setup: dict[str, Any]) -> dict[str, Any]:
    scope: dict[str, Any] = {}
    for statement in setup["imports"]:
        exec(statement, scope)
    return scope


def forget_own_modules() -> None:
    """The user may have modules of the same names."""
    own = str(Path(__file__).parent) + os.sep
    for name, module in list(sys.modules.items()):
        if name != "__main__" and str(getattr(module, "__dict__", {}).get("__file__")).startswith(own):
            del sys.modules[name]


def prepared(setup: dict[str, Any], **more: Any) -> dict[str, Any]:
    """The same, once the user's modules are imported and the target's statements have run."""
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
    """The module LIBRARY_KIND, or where a library needs none of its own, array_KIND."""
    own = f"{library}_{kind}"
    return importlib.import_module(own if importlib.util.find_spec(own) else f"array_{kind}")
