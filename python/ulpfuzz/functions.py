"""Names a Python function so that a worker, which is another process, can find it."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import inspect
import os
import shutil
import sys
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, Union

from ulpfuzz.lib._engine import UsageError

Function = Union[str, Callable[..., Any]]
# How long a pickled function stays after its last check.
KEPT_SECONDS = 30 * 24 * 3600


def importable_name(function: Callable[..., Any]) -> str | None:
    module = sys.modules.get(getattr(function, "__module__", None) or "")
    path = getattr(function, "__qualname__", "")
    file = Path(getattr(module, "__file__", None) or "")
    if not inspect.isfunction(function) or function.__module__ == "__main__" or file.suffix != ".py":
        return None
    # The command takes only ASCII names, and only paths that are UTF-8.
    if not path.isascii() or not str(file).isprintable():
        return None
    found = functools.reduce(lambda owner, name: getattr(owner, name, None), path.split("."), module)
    return f"{file}:{path}" if found is function and file.is_file() else None  # type: ignore[comparison-overlap]


def pickle_cache() -> Path:
    """Only its owner may enter, since a pickle holds weights and captured values. Unused ones are removed."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ulpfuzz-pickled"
    cache.mkdir(mode=0o700, parents=True, exist_ok=True)
    cache.chmod(0o700)
    for folder in cache.iterdir():
        # Another process may be removing it too.
        with contextlib.suppress(OSError):
            if time.time() - folder.stat().st_mtime > KEPT_SECONDS:
                shutil.rmtree(folder)
    return cache


def name_for_worker(function: Function, role: str) -> str:
    """A lambda, a closure or a layer is pickled into a module, which stays for its reproducers to import."""
    if isinstance(function, str):
        return function
    if not callable(function):
        raise UsageError(
            f"the {role} is of type {type(function).__name__}; give a function, or 'FILE.py:FUNC'"
        )
    if name := importable_name(function):
        return name
    import cloudpickle

    try:
        pickled = cloudpickle.dumps(function)
    except Exception as error:
        remedy = "define it at the top level of a module"
        raise UsageError(f"the {role} cannot be sent to a worker ({error}); {remedy}") from error
    module = pickle_cache() / hashlib.sha256(pickled).hexdigest()[:16] / f"pickled_{role}.py"
    module.parent.mkdir(mode=0o700, exist_ok=True)
    # Another process may be importing it.
    draft = module.with_suffix(f".{uuid.uuid4().hex}")
    draft.touch(mode=0o600)
    draft.write_text(f"import pickle\n\n{role} = pickle.loads({pickled!r})\n")
    draft.replace(module)
    return f"{module}:{role}"


def added_folders() -> list[str]:
    """What a script, pytest or the user has put on `sys.path`."""
    folders = [Path(each).absolute() for each in sys.path]
    own = {Path(sys.prefix), Path(sys.base_prefix)}
    is_added = [
        each.is_dir() and own.isdisjoint(each.parents) and "-packages" not in each.name for each in folders
    ]
    return list(dict.fromkeys(str(each) for each, wanted in zip(folders, is_added) if wanted))
