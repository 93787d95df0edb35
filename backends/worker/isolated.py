"""Imports a worker module into a process where the user may have modules of the same names."""

from __future__ import annotations

import importlib
import sys
from pathlib import Path
from types import ModuleType

FOLDER = Path(__file__).parent


def load(name: str) -> ModuleType:
    """Restores `sys.modules` and `sys.path`, so the module must not import its neighbours lazily."""
    own = {each.stem for each in FOLDER.glob("*.py")}
    others = {each: sys.modules.pop(each) for each in own if each in sys.modules}
    sys.path.insert(0, str(FOLDER))
    try:
        return importlib.import_module(name)
    finally:
        sys.path.remove(str(FOLDER))
        for each in own:
            sys.modules.pop(each, None)
        sys.modules.update(others)
