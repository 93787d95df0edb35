"""Gives a script its own view of a library, in which functions are watched.

The library and other packages keep the real modules, so nothing that they do changes.
"""

from __future__ import annotations

import builtins
import contextlib
import inspect
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

# Takes a function's name, the function, and its arguments and keywords.
Watch = Callable[[str, Any, "tuple[Any, ...]", "dict[str, Any]"], Any]
UFUNC_METHODS = ("accumulate", "at", "outer", "reduce", "reduceat")


def is_script(file: str) -> bool:
    return "-packages/" not in file and not file.startswith((sys.base_prefix + "/lib", "<frozen "))


class Function:
    """A watched function. It forwards attributes to the real one, as a ufunc's methods need."""

    def __init__(self, api: str, function: Any, watch: Watch) -> None:
        self.__dict__.update(api_=api, __wrapped__=function, watch_=watch)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.watch_(self.api_, self.__wrapped__, args, kwargs)

    def __getattr__(self, name: str) -> Any:
        own = getattr(self.__dict__["__wrapped__"], name)
        return Function(f"{self.api_}.{name}", own, self.watch_) if name in UFUNC_METHODS else own

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __reduce__(self) -> Any:
        return next, (iter([self.__wrapped__]),)


class View:
    def __init__(self, roots: dict[str, str], namespaces: set[str], watch: Watch) -> None:
        """`roots` maps each top-level module to its prefix in API names."""
        self.roots = roots
        self.namespaces = namespaces
        self.watch = watch
        self.made: dict[str, Any] = {}

    def of(self, path: str, real: Any) -> Any:
        if path not in self.made:
            inside = path + "."
            if inspect.ismodule(real) and any((each + ".").startswith(inside) for each in self.namespaces):
                self.made[path] = self.module(path, real)
            elif callable(real) and not inspect.isclass(real) and path.rpartition(".")[0] in self.namespaces:
                self.made[path] = Function(path, real, self.watch)
        return self.made.get(path, real)

    def module(self, path: str, real: Any) -> types.ModuleType:
        view = self

        class Module(types.ModuleType):
            def __getattr__(self, name: str) -> Any:
                return view.of(f"{path}.{name}", getattr(real, name))

            def __setattr__(self, name: str, value: Any) -> None:
                view.made.pop(f"{path}.{name}", None)
                setattr(real, name, value)

            def __dir__(self) -> list[str]:
                return dir(real)

        return Module(real.__name__, real.__doc__)

    @contextlib.contextmanager
    def shown(self) -> Iterator[None]:
        plain_import = builtins.__import__

        def watched_import(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> Any:
            module = plain_import(name, globals, locals, fromlist, level)
            root, dot, rest = name.partition(".")
            if level != 0 or root not in self.roots or not is_script(sys._getframe(1).f_code.co_filename):
                return module
            return self.of(self.roots[root] + (dot + rest if fromlist else ""), module)

        builtins.__import__ = watched_import
        try:
            yield
        finally:
            builtins.__import__ = plain_import
