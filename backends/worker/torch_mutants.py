"""Plants faults in a model's weights and layers.

This file is copied whole into reproducers and into the user's tests, so it imports no neighbour. A fault
uses no random numbers of the library, which could differ between targets.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch


def noise_like(weight: Any, seed: int) -> Any:
    """The numbers lie in [-1, 1], and their scale is a power of two near the weights' largest."""
    steps = torch.arange(weight.numel(), device=weight.device) % 65521 + seed % 65521
    noise = (steps * steps % 65521 * 40503 % 65521 - 32760) / 32768
    return (noise * 2.0 ** int(torch.frexp(weight.abs().max().float())[1])).reshape(weight.shape)


def with_rows(weight: Any, rows: list[int], values: Any) -> Any:
    changed = weight.clone()
    changed[rows] = values
    return changed


def rows_for(weight: Any, seed: int) -> list[int]:
    return [seed % len(weight), (seed + 1) % len(weight)]


# Each row gives a weight's new values. A neuron is one index of the weight's first axis.
WEIGHT_FAULTS: dict[str, Callable[[Any, int], Any]] = {
    "add noise to": lambda w, seed: w + noise_like(w, seed) / 4,
    "scale": lambda w, seed: w * (0.125, 0.5, 2, 8)[seed % 4],
    "zero a neuron of": lambda w, seed: with_rows(w, rows_for(w, seed)[:1], 0),
    "negate a neuron of": lambda w, seed: with_rows(w, rows_for(w, seed)[:1], -w[seed % len(w)]),
    "swap two neurons of": lambda w, seed: with_rows(w, rows_for(w, seed), w[rows_for(w, seed)[::-1]]),
    "rotate the elements of": lambda w, _: w.flatten().roll(1).reshape(w.shape),
}
# Each row gives a layer's new result. It applies only where the result has the shape and dtype of the input.
LAYER_FAULTS: dict[str, Callable[[Any, Any, Any], Any]] = {
    "skip": lambda _layer, x, _y: x,
    "repeat": lambda layer, _x, y: layer.forward(y),
    "add a residual around": lambda _layer, x, y: x + y,
}


def possible_faults(layers: Any) -> list[dict[str, Any]]:
    faults = []
    for path, module in layers.named_modules():
        for name, weight in module.named_parameters(recurse=False):
            if weight.is_floating_point() and (torch.nn.parameter.is_lazy(weight) or weight.numel()):
                faults += [{"module": path, "weight": name, "kind": kind} for kind in WEIGHT_FAULTS]
        if path and not isinstance(module, (torch.nn.ModuleList, torch.nn.ModuleDict)):
            faults += [{"module": path, "weight": "", "kind": kind} for kind in LAYER_FAULTS]
    return faults


def plant(layers: Any, fault: dict[str, Any]) -> Callable[[], Any]:
    """Returns the function that takes the fault out again."""
    module = layers.get_submodule(fault["module"])
    if fault["weight"]:
        weight = torch.atleast_1d(getattr(module, fault["weight"]).data)
        saved = weight.clone()
        weight.copy_(WEIGHT_FAULTS[fault["kind"]](saved, fault["seed"]))
        return lambda: weight.copy_(saved)
    change, copies = LAYER_FAULTS[fault["kind"]], []

    # The input is copied first, since the layer may write to it.
    def before(_layer: Any, inputs: Any) -> None:
        copies.append(inputs[0].clone() if len(inputs) == 1 and torch.is_tensor(inputs[0]) else None)

    def after(layer: Any, _inputs: Any, y: Any) -> Any:
        x = copies.pop()
        fits = x is not None and torch.is_tensor(y) and (x.shape, x.dtype) == (y.shape, y.dtype)
        return change(layer, x, y) if fits else y

    hooks = [module.register_forward_pre_hook(before), module.register_forward_hook(after)]
    return lambda: [each.remove() for each in hooks]


def outline_of(layers: Any) -> list[list[str]]:
    """Two models with one outline are instances of the same architecture, though their sizes may differ."""
    return [[path, type(each).__name__] for path, each in layers.named_modules()]
