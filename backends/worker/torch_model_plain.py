"""The steps of running a model that a worker and a reproducer share. A reproducer copies those it calls."""

from __future__ import annotations

import inspect
import random
import sys
from collections.abc import Mapping
from typing import Any

import torch


def seed_all() -> None:
    """Makes the weights, and any dropout, the same in every run."""
    random.seed(0)
    torch.default_generator.manual_seed(0)
    if torch.cuda.is_available():
        torch.cuda.manual_seed_all(0)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(0)


def tensors_in(value: Any, place: str = "result", depth: int = 6) -> dict[str, Any]:
    if isinstance(value, (torch.Tensor, float)):
        return {place: torch.as_tensor(value)}
    if isinstance(value, (tuple, list, Mapping)):
        pairs = value.items() if isinstance(value, Mapping) else enumerate(value)
        parts = {f"{place}[{key!r}]": each for key, each in pairs}
    else:
        parts = {f"{place}.{key}": each for key, each in getattr(value, "__dict__", {}).items()}
    found: dict[str, Any] = {}
    for inner, each in parts.items() if depth else ():
        found.update(tensors_in(each, inner, depth - 1))
    return found


def loss_of(results: dict[str, Any]) -> Any:
    """The elements get unequal factors, since the plain sum of a softmax or a norm layer has no gradient."""
    loss = torch.zeros(())
    for each in results.values():
        if each.requires_grad and each.numel():
            factors = torch.arange(each.numel(), device=each.device).cos().reshape(each.shape)
            loss = loss + (each * factors).real.mean()
    return loss


def layers_of(model: Any) -> Any:
    """For a function, this is a module that holds the layers and tensors that the function names."""
    owner = getattr(model, "__self__", model)
    if isinstance(owner, torch.nn.Module):
        return owner
    named = dict(getattr(owner, "__dict__", {}))
    if inspect.isfunction(model):
        outer = inspect.getclosurevars(model)
        named = {**outer.globals, **outer.nonlocals}
    holder = torch.nn.Module()
    holder._modules.update({name: x for name, x in named.items() if isinstance(x, torch.nn.Module)})
    holder._buffers.update({name: x for name, x in named.items() if isinstance(x, torch.Tensor)})
    return holder


def weights_of(layers: Any, loss: Any, inputs: list[Any]) -> dict[str, Any]:
    """A leaf of the graph that is no input counts as a weight, even if no layer holds it."""
    named = [*layers.named_parameters(), *layers.named_buffers()]
    weights = {name: each for name, each in named if each.requires_grad and each.is_leaf}
    known = {id(each) for each in (*weights.values(), *inputs)}
    nodes, seen = [loss.grad_fn], set()
    while nodes:
        if (node := nodes.pop()) is not None and node not in seen:
            seen.add(node)
            nodes += [each for each, _ in node.next_functions]
            if hasattr(node, "variable") and id(node.variable) not in known:
                weights[f"weight {len(weights)}"] = node.variable
    return weights


def gradients_by(loss: Any, leaves: dict[str, Any]) -> dict[str, Any]:
    for each in leaves.values():
        each.grad = None
    if leaves and loss.requires_grad:
        with torch.autocast("cpu", enabled=False), torch.autocast(loss.device.type, enabled=False):
            loss.backward()
    return {f"gradients[{name}]": x.grad.to_dense() for name, x in leaves.items() if x.grad is not None}
