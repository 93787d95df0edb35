"""Shows the recorder the functions of `torch.signal.windows`, which take no tensor and so consult no mode."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import torch
from torch.overrides import handle_torch_function, has_torch_function_unary

import escapes


@contextlib.contextmanager
def watching_windows(apis: dict[Any, str | None]) -> Iterator[None]:
    """Each window then reaches the modes as one call. `apis` gets the names of the stand-ins."""

    def offered_to_modes(function: Any) -> Any:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            # A mode is off while it handles the call, so this recursion ends with the last one.
            if has_torch_function_unary(None):
                return handle_torch_function(call, (), *args, **kwargs)
            return function(*args, **kwargs)

        apis[call] = f"torch.signal.windows.{function.__name__}"
        return call

    with contextlib.ExitStack() as stack:
        for name in torch.signal.windows.__all__:
            stack.enter_context(escapes.replaced(torch.signal.windows, name, offered_to_modes))
        yield
