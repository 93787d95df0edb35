"""Finds what dotted names stand for, among the names that a dialect's imports bind."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import pkgutil
import types
from typing import Any


def imported(setup: dict[str, Any]) -> dict[str, Any]:
    scope: dict[str, Any] = {}
    for statement in setup["imports"]:
        exec(statement, scope)
    return scope


def prepared(setup: dict[str, Any], **more: Any) -> dict[str, Any]:
    """The same, once the user's modules are imported and the target's statements have run."""
    scope = {**imported(setup), **more}
    for module in setup["modules"]:
        importlib.import_module(module)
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
