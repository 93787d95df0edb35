"""Watches a model's operators, and measures how near each came to a boundary of torch_domains.py."""

from __future__ import annotations

import collections
import functools
import math
from typing import Any, NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from recording import Json
from torch_domains import LANDMARKS, LAYERS, RESULT, Domain, domains_of, name_of
from torch_model import users_frame
from torch_slopes import Slopes, recording_history

# One line's calls of an operator are told apart up to this many, and of the rest the last is watched.
MOST_REPEATS = 12
# DeepXplore's figure: a neuron is covered once it passes this, with its layer's values scaled to [0, 1].
NEURON_THRESHOLD = 0.75
# engine/model/model_worker.h has these two choices of element too.
NEAREST, EVERY = -1, -2


class Call(NamedTuple):
    name: str
    args: Any
    result: Any


@functools.cache
def interest_in(function: Any) -> str:
    """The operator's name, or nothing if no table has it."""
    name = name_of(function)
    return name if domains_of(name) or name in LAYERS or name in LANDMARKS else ""


@functools.cache
def defaults_of(function: Any) -> tuple[Any, ...]:
    """A mode is not given the last arguments where they have their default values."""
    return tuple(each.default_value for each in function._schema.arguments if not each.kwarg_only)


def margins_of(domain: Domain, call: Call) -> Any:
    """Returns a vector, or None."""
    result = call.result[0] if isinstance(call.result, (tuple, list)) else call.result
    x = result if domain.operand == RESULT else call.args[domain.operand]
    if not torch.is_tensor(x) or not x.numel() or x.layout != torch.strided or x.is_nested:
        return None
    try:
        margins = domain.measure(x.abs().double() if x.is_complex() else x.double(), x.dtype, call.args)
    except (RuntimeError, TypeError, IndexError, ValueError, OverflowError):
        return None
    return None if margins is None or not margins.numel() else margins.reshape(-1)


class Watch(TorchDispatchMode):  # type: ignore[misc]
    """A site is an operator, the line that called it, and how often that line has called it before."""

    def __init__(self, slopes: Slopes | None) -> None:
        super().__init__()
        self.slopes = slopes
        self.calls: dict[str, Call] = {}
        self.counts: collections.Counter[str] = collections.Counter()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = interest_in(function)
        if not name:
            result = function(*args, **kwargs)
            if self.slopes and args:
                self.slopes.notice_copy(args[0], result)
            return result
        kept = (*args, *defaults_of(function)[len(args) :])
        if function._schema.is_mutable:
            with recording_history():
                kept = (args[0].clone(), *kept[1:])
        result = function(*args, **kwargs)
        if self.slopes:
            result = self.slopes.attached(name, function, args, kwargs, result)
        frame = users_frame()
        line = f"{name} {frame.f_code.co_filename}:{frame.f_lineno}" if frame else f"{name} "
        self.counts[line] += 1
        self.calls[f"{line}#{min(self.counts[line], MOST_REPEATS)}"] = Call(name, kept, result)
        return result

    def margins(self) -> list[list[Any]]:
        """Gives each boundary's key and weight, its least margin above 0, and the share that is past it."""
        rows = []
        for site, call in self.calls.items():
            # The calls of one line share its weight, or a recurrent layer would take the whole search.
            repeats = min(self.counts[site.rpartition("#")[0]], MOST_REPEATS)
            for domain in domains_of(call.name):
                if (margins := margins_of(domain, call)) is None:
                    continue
                least, past = margins.min().item(), 0.0
                if not least > 0:
                    is_safe = margins > 0
                    least = margins.where(is_safe, math.inf).min().item()
                    past = 1 - is_safe.sum().item() / len(margins)
                rows.append([f"{site}#{domain.name}", domain.weight / repeats, min(least, 1e300), past])
        return rows

    def landmarks(self) -> list[float]:
        places = ((call.args, LANDMARKS.get(call.name, len(call.args))) for call in self.calls.values())
        numbers = (args[place] for args, place in places if place < len(args))
        return sorted({float(x) for x in numbers if isinstance(x, (int, float)) and math.isfinite(x)})

    def layers(self, names: dict[int, str]) -> list[list[Any]]:
        """Gives each layer's key, its least and greatest value, and a digit for each neuron: 1 if covered."""
        rows = []
        for site, call in self.calls.items():
            if call.name not in LAYERS or not call.result.is_floating_point() or not call.result.numel():
                continue
            place, axis = LAYERS[call.name]
            weight, y = call.args[place], call.result.float()
            key = names.get(id(weight if weight._base is None else weight._base), "")
            low, high = (each.item() for each in y.aminmax())
            if not math.isfinite(high - low):
                continue
            digits = ""
            if key:
                y = y.flatten(2).mean(2) if axis == 1 else y
                least, most = y.aminmax(dim=-1, keepdim=True)
                is_covered = (y - least >= NEURON_THRESHOLD * (most - least)) & (most > least)
                is_covered = is_covered.any(0) if y.shape[-1] > 1 else (y > 0).any(0)
                digits = bytes((is_covered + ord("0")).tolist()).decode()
            rows.append([key or site, low, high, digits])
        return rows

    def aim(self, aim: Json) -> tuple[Json, Any]:
        """Returns the margin of the element that is aimed at, as numbers and as a tensor with a history."""
        site, _, name = aim["key"].rpartition("#")
        call = self.calls.get(site)
        domain = call and next(each for each in domains_of(call.name) if each.name == name)
        margins = margins_of(domain, call) if call and domain else None
        if margins is None:
            return {}, None
        element = aim["element"]
        if element == NEAREST:
            element = int(margins.where(margins > 0, math.inf).argmin())
        if element == EVERY:
            margin = margins.where(margins > 0, 0.0).mean()
        else:
            margin = margins[element % len(margins)]
        value = margin.item()
        return ({"margin": value, "element": element}, margin) if math.isfinite(value) else ({}, None)
