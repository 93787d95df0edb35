"""Finds the innermost module of a miscompiled call that is also wrong when it is compiled alone."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_map

from recording import Json, Recording
from torch_twin import Aside, TorchTwin, TorchWorld, gradient_place, keeping_global_state
from twin import Call

# Each takes seconds.
MOST_COMPILATIONS = 8


@dataclasses.dataclass
class ModuleCall:
    module: Any
    args: Any
    kwargs: Any
    path: str
    inner: list[ModuleCall] = dataclasses.field(default_factory=list)
    # The functions that its own `forward` calls.
    steps: list[str] = dataclasses.field(default_factory=list)


def as_leaf(value: Any) -> Any:
    return value.detach().clone().requires_grad_(value.requires_grad) if torch.is_tensor(value) else value


class ModuleCalls(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Gathers the tree of the modules that run within this context, each with its arguments."""

    def __init__(self, recording: Recording) -> None:
        super().__init__()
        self.recording = recording
        self.stack = [ModuleCall(None, (), {}, "")]
        self.plain_call = torch.nn.Module.__call__

    def __enter__(self) -> Any:
        def call(module: Any, /, *args: Any, **kwargs: Any) -> Any:
            with torch._C.DisableTorchFunction():
                inputs, options = tree_map(as_leaf, (args, kwargs))
            own = ModuleCall(module, inputs, options, self.recording.module_of(module))
            self.stack[-1].inner.append(own)
            self.stack.append(own)
            try:
                return self.plain_call(module, *args, **kwargs)
            finally:
                self.stack.pop()

        torch.nn.Module.__call__ = call
        return super().__enter__()

    def __exit__(self, *ending: object) -> None:
        torch.nn.Module.__call__ = self.plain_call
        super().__exit__(*ending)

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        if torch.is_tensor(result) and not function.__name__.startswith("__get"):
            self.stack[-1].steps.append(function.__name__.strip("_"))
        return result


def is_wrong_alone(call: ModuleCall, compile_: Callable[[Any], Any], *, is_backward: bool) -> bool:
    twin = TorchTwin(Call(call.module, compile_(call.module), call.args, call.kwargs))
    twin.run()
    if is_backward:

        def differentiable(places: dict[str, Any]) -> dict[str, Any]:
            return {at: each for at, each in places.items() if getattr(each, "requires_grad", False)}

        inputs = differentiable(twin.world.places)
        results = {at: each for at, each in differentiable(twin.after).items() if at.startswith("result")}
        seeds = {at: torch.randn_like(each) for at, each in results.items()}
        slopes = torch.autograd.grad(
            [*results.values()], [*inputs.values()], [*seeds.values()], allow_unused=True
        )
        got = {
            gradient_place(at): torch.zeros_like(x) if slope is None else slope
            for (at, x), slope in zip(inputs.items(), slopes)
        }
        twin.compare_gradients(seeds, got, list(inputs))
    twin.comparison(lambda _: 0)
    return twin.is_grossly_off


def narrowed(recording: Recording, twin: TorchTwin, compile_: Callable[[Any], Any], heading: Json) -> Json:
    """Returns the "module" to blame, and in "narrowing" what compiling the modules alone has shown."""
    calls = ModuleCalls(recording)
    Aside(twin.call, twin.world, TorchWorld(), lambda: calls)
    (root,) = calls.stack
    if isinstance(twin.call.plain, torch.nn.Module):
        (root,) = root.inner
    found, candidates = None, list(root.inner)
    tried: set[str] = set()
    while candidates and len(tried) < MOST_COMPILATIONS:
        call = candidates.pop(0)
        forms = [(each.dtype, each.shape) for each in recording.tensors_in((call.args, call.kwargs))]
        kind = repr((call.module, forms))
        if kind in tried:
            continue
        tried.add(kind)
        print(f"Compiling {call.path or type(call.module).__name__} alone", file=sys.__stderr__)
        with keeping_global_state(), torch.enable_grad() if heading.get("is_backward") else torch.no_grad():
            if is_wrong_alone(call, compile_, is_backward=bool(heading.get("is_backward"))):
                found, candidates = call, list(call.inner)
    steps = ", ".join(dict.fromkeys((found or root).steps))
    if found is None:
        is_whole = tried and not candidates
        return (
            {"narrowing": "and the fault vanishes when each of its modules is compiled alone"}
            if is_whole
            else {}
        )
    path = found.path
    own = f", whose own steps are {steps}" if steps else ""
    return {"module": path, "narrowing": f"and also in {path or 'its module'} compiled alone{own}"}
