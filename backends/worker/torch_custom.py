"""Holds the `backward` of a custom function or operator to what autograd makes of its `forward`."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from torch_backward import OWNER, WATCHED
from torch_regions import Regions
from torch_twin import TorchTwin, contents_of, keeping_global_state
from twin import Call

AUTOGRAD = "autograd on its forward"
OWN_GRADIENT = "a gradient of its own design, which its forward does not define"
# A function with one of these steps has a true slope of zero, so its `backward` gives a surrogate on purpose.
STEPS = {"round", "floor", "ceil", "trunc", "sign", "sgn", "heaviside", "floor_divide"}
# So does one with no other steps than these, such as a gradient reversal or a straight-through clamp.
PASSING = {"clone", "copy", "_to_copy", "clamp", "clamp_min", "clamp_max", "hardtanh", "empty_like"}


class Context:
    """Stands in for autograd's context, while a `forward` runs as plain Python."""

    def __init__(self, args: Any) -> None:
        self.needs_input_grad = tuple(getattr(each, "requires_grad", False) for each in args)

    def ignore(self, *_: Any) -> None:
        pass

    save_for_backward = save_for_forward = set_materialize_grads = ignore
    mark_dirty = mark_non_differentiable = ignore


class CutFinder(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Notes a step through which autograd cannot follow values, such as `detach` or a call of NumPy."""

    def __init__(self) -> None:
        super().__init__()
        self.has_cut = False

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        name = getattr(function, "__name__", "")
        if any(getattr(each, "requires_grad", False) for each in args):
            is_constant = torch.is_tensor(result) and result.is_floating_point() and not result.requires_grad
            is_fresh = name.endswith("_like") or name.startswith("new_")
            self.has_cut |= (is_constant and not is_fresh) or name in ("data_ptr", "item", "tolist", "numpy")
        return result


class CustomTwin(TorchTwin):
    def __init__(self, call: Call) -> None:
        finder = CutFinder()
        super().__init__(call, lambda: finder)
        names = {each.function.overloadpacket.__name__.rstrip("_") for each in self.tape.operations}
        self.is_differentiable = self.tape.is_whole and not finder.has_cut
        self.is_surrogate = bool(names & STEPS) or names <= PASSING

    def choose_places(self, plain: Any) -> None:
        """The forward's own calls are judged as any are, so its results only show that both drew alike."""
        results = {at: each for at, each in self.after.items() if at.startswith("result")}
        mark_of, is_tensor = self.tensors.mark_of, self.tensors.is_tensor
        self.has_same_draws = all(
            is_tensor(plain.after.get(at)) and mark_of(plain.after[at])[:3] == mark_of(each)[:3]
            for at, each in results.items()
            if is_tensor(each)
        )

    def compare_gradients(self, seeds: Any, gradients: Any, inputs: list[str]) -> None:
        super().compare_gradients(seeds, gradients, inputs)
        is_cut = any(not self.plain.after[each].requires_grad for each in seeds) if self.plain else True
        if is_cut or self.is_surrogate or not self.is_differentiable:
            self.doubt = OWN_GRADIENT


def run_custom(regions: Regions, api: str, call: Call) -> Any:
    """`call.compiled` must record the calls of the forward."""
    tensors = regions.recording.tensors_in((call.args, call.kwargs))
    with regions.unwatched():
        has_backward = torch.is_grad_enabled() and any(each.requires_grad for each in tensors)
    heading = {**regions.comparisons.heading(api, "", AUTOGRAD), "only_backward": True}
    twin = regions.twin_for(heading, call, CustomTwin) if has_backward else None
    if twin is None or twin.plain is None:
        return call.compiled(*call.args, **call.kwargs)
    return regions.run(twin, heading)


def run_operator(regions: Regions, api: str, call: Call) -> Any:
    """The calls of the operator's Python are judged on copies, so the operator must give the same bytes."""
    recording = regions.recording
    with torch.no_grad(), keeping_global_state():
        args, kwargs = tree_map_only(torch.Tensor, torch.clone, (call.args, call.kwargs))
        with regions.watcher():
            judged = (call.plain(*args, **kwargs), args, kwargs)
    result = run_custom(regions, api, call)
    real = (result, call.args, call.kwargs)
    if [*map(contents_of, recording.tensors_in(judged))] != [*map(contents_of, recording.tensors_in(real))]:
        recording.pass_over(api, "results that its own Python does not give")
    return result


def recomputing(regions: Regions, plain_backward: Any) -> Any:
    """A checkpoint's backward runs its function again, and a backward pass through that. Both are seen."""

    @functools.wraps(plain_backward)
    def backward(*args: Any) -> Any:
        with regions.watcher():
            return plain_backward(*args)

    return staticmethod(backward)


def watched_apply(regions: Regions, plain_apply: Any) -> Any:
    recording = regions.recording

    def apply(function: Any, /, *args: Any, **kwargs: Any) -> Any:
        real = plain_apply.__get__(None, function)
        if recording.thread.is_nested or not recording.is_on or torch._C._are_functorch_transforms_active():
            return real(*args, **kwargs)
        if (function.__module__, function.__name__) == ("torch.utils.checkpoint", "CheckpointFunction"):
            if not hasattr(function.backward, "__wrapped__"):
                function.backward = recomputing(regions, function.backward)
            result = real(*args, **kwargs)
            for node in filter(None, (each.grad_fn for each in recording.tensors_in(result))):
                node.metadata[OWNER] = WATCHED
            return result
        if not recording.is_users(inspect.unwrap(function.forward).__code__.co_filename):
            return real(*args, **kwargs)

        def plain(*args: Any, **kwargs: Any) -> Any:
            if function.setup_context is not torch.autograd.Function.setup_context:
                return function.forward(*args, **kwargs)
            return function.forward(Context(args), *args, **kwargs)

        return run_custom(regions, function.__name__, Call(plain, real, args, kwargs))

    return classmethod(apply)


def python_of_operator(api: str) -> Any:
    """The function that `torch.library.custom_op` made an operator of, or None."""
    operators = getattr(sys.modules.get("torch._library.custom_ops"), "OPDEFS", {})
    made = operators.get(api.removeprefix("torch.ops.").replace(".", "::"))
    return made._init_fn if made is not None and list(made._backend_fns) == [None] else None


@contextlib.contextmanager
def watching_custom_gradients(regions: Regions) -> Iterator[None]:
    function = torch.autograd.Function
    plain_apply = vars(function)["apply"]
    function.apply = watched_apply(regions, plain_apply)
    try:
        yield
    finally:
        function.apply = plain_apply
