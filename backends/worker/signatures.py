"""Records parameters and defaults, so that a call can match a binding that passes its arguments otherwise."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Iterator
from typing import Any

from recording import InexpressibleError, Json, Operands, Tensors


def parameter(library: Tensors, name: str, default: Any, **facts: Any) -> Json:
    """`default` may be inspect.Parameter.empty. A default that cannot be encoded matches only itself."""
    entry = {"name": name, **facts}
    if default is not inspect.Parameter.empty:
        try:
            entry["default"] = None if library.is_tensor(default) else Operands(library).encode(default)
        except InexpressibleError:
            entry["default"] = None
    return entry


def python_signatures(library: Tensors, function: Any) -> Iterator[list[Json]]:
    """Yields the function's signature, unless it takes *args or has no readable signature."""
    with contextlib.suppress(TypeError, ValueError):
        parameters = inspect.signature(function).parameters.values()
        if all(each.kind != each.VAR_POSITIONAL for each in parameters):
            yield [
                parameter(library, each.name, each.default, named=each.kind == each.KEYWORD_ONLY)
                for each in parameters
                if each.kind != each.VAR_KEYWORD
            ]
