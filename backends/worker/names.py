"""Finds what dotted names stand for, among the names that a dialect's imports bind."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import pkgutil
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent
FORGOTTEN: dict[str, types.ModuleType] = {}


class UserModuleError(Exception):
    """A user's module failed to import. backends/worker_target.cc matches this class by name."""


def imported(setup: dict[str, Any]) -> dict[str, Any]:
    scope: dict[str, Any] = {}
    for statement in setup["imports"]:
        exec(statement, scope)
    return scope


def forget_own_modules() -> None:
    """Removes the worker's modules from `sys.modules`, since the user may have modules of the same names."""
    own = str(FOLDER) + os.sep
    for name, module in list(sys.modules.items()):
        if name != "__main__" and str(getattr(module, "__dict__", {}).get("__file__")).startswith(own):
            FORGOTTEN[name] = sys.modules.pop(name)


@contextlib.contextmanager
def own_modules() -> Iterator[None]:
    """Lets the worker's modules be imported while the user's code runs."""
    users = {
        each.stem: sys.modules.pop(each.stem) for each in FOLDER.glob("*.py") if each.stem in sys.modules
    }
    sys.modules.update(FORGOTTEN)
    sys.path.insert(0, str(FOLDER))
    try:
        yield
    finally:
        sys.path.remove(str(FOLDER))
        forget_own_modules()
        sys.modules.update(users)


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


def part_of(setup: dict[str, Any], kind: str) -> Any:
    """Imports the first of LIBRARY_KIND, the one that libraries with the same APIs share, and array_KIND."""
    owners = (setup["library"], setup.get("api_prefix", "").removesuffix("."), "array")
    return importlib.import_module(
        next(n for n in (f"{each}_{kind}" for each in owners) if (FOLDER / f"{n}.py").exists())
    )
