"""Logs what a script's compiled and fused calls give, and its gradients, and changes none of them.

torch_explainer.py runs those calls in steps and logs the same tensors, which shows what observing hides.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch

import escapes
from recording import Json, Recording
from torch_backward import leaves_behind
from torch_fused import WITH_FAST_PATH, without_padding
from torch_modules import ModulePaths
from torch_recorder import code_of as code_of
from torch_recorder import tensors as tensors
from torch_regions import without_recording_modes
from value_log import GRADIENT, RESULT, ValueLog


class Onlooker:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.paths = ModulePaths()
        self.log = ValueLog(recording)
        recording.module = self.paths.current

    def compiled(self, plain_compile: Any, model: Any, options: Json) -> Any:
        return plain_compile(model, **options)

    def facts_about(self, _tensor: Any, _role: int) -> Json:
        return {}

    def unobserved(self) -> contextlib.AbstractContextManager[Any]:
        return without_recording_modes()

    def add(self, role: int, api: str, tensor: Any, **place: str) -> None:
        with self.unobserved():
            self.log.add(role, api, tensor, **place, **self.facts_about(tensor, role))

    def logged(self, api: str, function: Any, owner: Any = None) -> Callable[..., Any]:
        """`owner` is the compiled module. A layer's own `forward` has its module as the first argument."""

        @functools.wraps(function)
        def run(*args: Any, **kwargs: Any) -> Any:
            module = args[0] if api.startswith("torch.nn.") else owner
            is_slow = module is not owner and module.training and not isinstance(module, torch.nn.RNNBase)
            if self.recording.thread.is_nested or is_slow:
                return function(*args, **kwargs)
            with self.recording.compiling():
                result = function(*args, **kwargs)
            with self.unobserved():
                shown = result if module is owner else without_padding(module, args[1:], kwargs, result)
            for each in self.recording.tensors_in(shown):
                self.add(RESULT, api, each, module=self.paths.path_of(module) or self.paths.current())
            return result

        return run

    def watched_compile(self, plain_compile: Any) -> Any:
        @functools.wraps(plain_compile)
        def compile_(model: Any = None, **options: Any) -> Any:
            if model is None:
                return functools.partial(compile_, **options)
            with self.recording.compiling():
                compiled = self.compiled(plain_compile, model, options)
            if not isinstance(compiled, torch.nn.Module):
                return self.logged("torch.compile", compiled)
            compiled.forward = self.logged("torch.compile", compiled.forward, model)
            return compiled

        return compile_

    def watched_backward(self, plain_backward: Any) -> Any:
        @functools.wraps(plain_backward)
        def backward(tensors: Any, *args: Any, **kwargs: Any) -> None:
            with self.unobserved():
                leaves = leaves_behind(self.recording.tensors_in(tensors))
            with self.recording.compiling():
                plain_backward(tensors, *args, **kwargs)
            owners = self.paths.owners()
            for each in (each for each in leaves if each.grad is not None):
                module, name = owners.get(id(each), ("", "an input"))
                self.add(GRADIENT, f"the gradient of {name}", each.grad, module=module)

        return backward

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        # Both runs then start alike, also where the script sets no seed.
        torch.manual_seed(0)
        with contextlib.ExitStack() as stack:
            stack.enter_context(self.paths.watching())
            stack.enter_context(escapes.replaced(torch, "compile", self.watched_compile))
            stack.enter_context(escapes.replaced(torch.autograd, "backward", self.watched_backward))
            for name in (*WITH_FAST_PATH, "LSTM"):
                wrap = functools.partial(self.logged, f"torch.nn.{name}")
                stack.enter_context(escapes.replaced(getattr(torch.nn, name), "forward", wrap))
            yield


def watching(recording: Recording) -> contextlib.AbstractContextManager[None]:
    return Onlooker(recording).watching()
