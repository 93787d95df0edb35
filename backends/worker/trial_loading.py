"""Finds a trial's kernel and reference. A reproducer copies this file."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import sys
from pathlib import Path
from typing import Any


def module_of(spec: Any) -> Any:
    """An answer often has the file name of its problem, so a file whose name is taken gets another."""
    name, path = spec["module"], Path(spec["folder"], spec["module"] + ".py")
    if spec["folder"] and spec["folder"] not in sys.path:
        sys.path.insert(0, spec["folder"])
    if not spec["folder"] or not path.is_file():
        return importlib.import_module(name)
    while name in sys.modules and getattr(sys.modules[name], "__file__", None) != str(path):
        name += "_"
    if name not in sys.modules:
        source: Any = importlib.util.spec_from_file_location(name, path)
        sys.modules[name] = importlib.util.module_from_spec(source)
        source.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def named(spec: Any) -> Any:
    return functools.reduce(getattr, spec["function"].split("."), module_of(spec))
