"""Holds the Python of gradient clipping to its documented formulas. Its kernels are judged as any are."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Iterator
from typing import Any

import torch

import escapes
from formulas import given, record_formula
from recording import InexpressibleError
from torch_formulas import Value
from torch_references import Referee, real_parts
from torch_regions import Regions
from torch_shadow import is_plain

NAMES = ("clip_grad_norm_", "clip_grad_value_", "get_total_norm", "clip_grads_with_norm_")
# The Python treats a whole tensor alike, which shows in these few of its elements.
MOST_SAMPLES = 64
# The kernels' own verdicts decide a smaller error of the norm, which the drift of a long sum may explain.
LEAST_WRONG_NORM = 2.0**-10


def places_in(tensor: Any) -> Any:
    """Evenly spread places, and those of the extremes, which a limit on values meets first."""
    values = real_parts(tensor).reshape(-1)
    even = torch.arange(0, len(values), len(values) // MOST_SAMPLES + 1, device=values.device)
    return torch.cat([even, values.argmin()[None], values.argmax()[None]])


def norm_of(tensors: list[Any], order: float) -> Any:
    sizes = [each.detach().to(torch.promote_types(each.dtype, torch.float64)).abs() for each in tensors]
    return torch.stack([each.norm(order).cpu() for each in sizes]).norm(order)


class Clipping:
    """One call, as it was before it ran. Making it may raise InexpressibleError."""

    def __init__(self, regions: Regions, api: str, tensors: list[Any], arguments: dict[str, Any]) -> None:
        self.regions = regions
        self.referee = Referee(regions.recording, api)
        self.arguments = arguments
        is_writing = api.endswith("_")
        tensors = [each.grad for each in tensors if each.grad is not None] if is_writing else tensors
        if not all(map(is_plain, tensors)):
            raise InexpressibleError("a sparse, nested, quantized or subclassed tensor")
        tensors = [each for each in tensors if each.numel()]
        self.norm = (
            norm_of(tensors, float(arguments["norm_type"])) if "norm_type" in arguments and tensors else None
        )
        self.gradients = tensors if is_writing else []
        self.places = list(map(places_in, self.gradients))
        self.before = self.samples()

    def samples(self) -> list[Any]:
        return [real_parts(each).reshape(-1)[at] for each, at in zip(self.gradients, self.places)]

    def value_of(self, tensor: Any) -> Value:
        return Value.of(given(self.regions.recording, tensor))

    def hold_norm(self, right: Any, norm: Any) -> None:
        limits, order = torch.finfo(norm.dtype), abs(float(self.arguments["norm_type"]))
        allowed = max(LEAST_WRONG_NORM, 4 * limits.eps) * right + limits.tiny
        if abs(norm.item() - right) <= allowed or norm.item() == right.to(norm.dtype):
            return
        # The powers are summed in float32 or wider, and PyTorch documents that such a sum may overflow.
        accumulator = torch.finfo(torch.promote_types(norm.dtype, torch.float32))
        power = right**order if order < torch.inf else right
        if right.isfinite() and right > 0 and not accumulator.tiny / limits.eps < power < accumulator.max:
            self.referee.pass_over("a norm whose sum of powers leaves the range of its dtype")
        else:
            self.referee.hold("the total norm", right, norm, allowed)

    def hold(self, result: Any) -> None:
        if self.norm is not None:
            self.hold_norm(self.norm, result)
        if not self.gradients:
            return
        if "clip_value" in self.arguments:
            limit = float(self.arguments["clip_value"])
            terms = [self.value_of(each).then("clamp", -limit, limit) for each in self.before]
        else:
            norm = torch.as_tensor(self.arguments.get("total_norm", result)).detach().reshape(())
            limit = float(self.arguments["max_norm"])
            if len(set(map(id, self.gradients))) < len(self.gradients) and not norm.item() + 1e-6 <= limit:
                raise InexpressibleError("a gradient that is given twice, and so scaled twice")
            factor = (self.value_of(torch.ones_like(norm)) * limit / (self.value_of(norm) + 1e-6)).then(
                "clamp", max=1.0
            )
            terms = [self.value_of(each) * factor for each in self.before]
        owners = self.regions.trail.paths.owners()
        for gradient, term, after in zip(self.gradients, terms, self.samples()):
            module, about = owners.get(id(gradient), ("", "a gradient"))
            state = {"inside": self.referee.api, "module": module, "about": about}
            record_formula(self.regions.recording, term, after, **state)


def judged(regions: Regions, api: str, plain: Any) -> Any:
    recording, signature = regions.recording, inspect.signature(plain)

    @contextlib.contextmanager
    def reading() -> Iterator[None]:
        try:
            with regions.unwatched():
                yield
        except Exception as error:
            regions.comparisons.pass_over(api, error)

    @functools.wraps(plain)
    def clip(*args: Any, **kwargs: Any) -> Any:
        if recording.thread.is_nested or not recording.is_on:
            return plain(*args, **kwargs)
        bound, clipping = signature.bind(*args, **kwargs), None
        bound.apply_defaults()
        name, tensors = next(iter(bound.arguments.items()))
        if not torch.is_tensor(tensors):
            tensors = bound.arguments[name] = list(tensors)
        with reading():
            clipping = Clipping(
                regions, api, [tensors] if torch.is_tensor(tensors) else tensors, bound.arguments
            )
        result = plain(*bound.args, **bound.kwargs)
        with reading():
            if clipping is not None:
                clipping.hold(result)
        return result

    return clip


@contextlib.contextmanager
def watching_clipping(regions: Regions) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for owner in (torch.nn.utils, torch.nn.utils.clip_grad) if regions.recording.is_judging else ():
            for name in (each for each in NAMES if hasattr(owner, each)):
                wrap = functools.partial(judged, regions, f"torch.nn.utils.{name}")
                stack.enter_context(escapes.replaced(owner, name, wrap))
        yield
