"""What bindings call to drive optimizers, schedulers and layers over several steps.

A reproducer copies these functions, so they follow the rules in shared_transforms.py.
"""

from __future__ import annotations

from typing import Any

import torch


def as_parameters(tensors: Any, gradients: Any = None) -> list[Any]:
    made = [torch.nn.Parameter(each.detach().clone()) for each in tensors]
    for parameter, gradient in zip(made, gradients or ()):
        parameter.grad = gradient.clone()
    return made


def learning_rate(rate: float, is_tensor: bool) -> Any:
    return torch.tensor(rate, dtype=torch.float64) if is_tensor else rate


def descended(optimizer: Any, gradients: Any, late_gradients: Any, reloads: bool, kept: str = "") -> Any:
    # The second parameter has a gradient only in the last steps, so its count of steps lags.
    weights = optimizer.param_groups[0]["params"]
    late_gradients = [None] * (len(gradients) - len(late_gradients)) + list(late_gradients)
    for pair in zip(gradients, late_gradients):
        for weight, gradient in zip(weights, pair):
            weight.grad = None if gradient is None else gradient.clone()
            if gradient is not None and isinstance(optimizer, torch.optim.SparseAdam):
                weight.grad = gradient.to_sparse()
        optimizer.step()
        if reloads:
            optimizer.load_state_dict(optimizer.state_dict())
    return (*[each.detach() for each in weights], *([optimizer.state[weights[0]][kept]] if kept else []))


def optimizer_at(rates: Any, is_tensor: bool) -> Any:
    # It is kept on `rates`, where `schedule_stages` finds it.
    groups = [
        {"params": [torch.zeros(1, requires_grad=True)], "lr": each.clone() if is_tensor else each.item()}
        for each in rates
    ]
    rates.optimizer = torch.optim.SGD(groups, lr=1.0, momentum=0.9)
    return rates.optimizer


def schedule_stages(rates: Any, stages: Any, optimizer: Any = None) -> list[Any]:
    kinds = vars(torch.optim.lr_scheduler)
    return [kinds[kind](optimizer or rates.optimizer, *options) for kind, *options in stages]


def harmonic_factor(offset: float) -> Any:
    return lambda epoch: offset / (offset + epoch)


def scheduled(scheduler: Any, rates: Any, epochs: int, way: str, metrics: Any = None, key: str = "lr") -> Any:
    from copy import deepcopy

    optimizer, seen, start = scheduler.optimizer, [], way == "reload" and deepcopy(scheduler)
    for epoch in range(epochs):
        is_asked = way == "get_last_lr" and key == "lr" and epoch > 0
        now = scheduler.get_last_lr() if is_asked else [each[key] for each in optimizer.param_groups]
        seen.append([float(each) for each in now])
        if way == "reload":
            states, scheduler = (optimizer.state_dict(), scheduler.state_dict()), deepcopy(start)
            optimizer = scheduler.optimizer
            optimizer.load_state_dict(states[0])
            scheduler.load_state_dict(states[1])
        optimizer.step()
        if epoch + 1 < epochs:
            scheduler.step(*([metrics[epoch]] if metrics else [epoch + 1] if way == "by_epoch" else []))
    return rates.new_tensor(seen)


def rates_at_epoch(scheduler: Any, rates: Any, epoch: int) -> Any:
    scheduler.step(epoch)
    return rates.new_tensor([float(each["lr"]) for each in scheduler.optimizer.param_groups])


def minimised(optimizer: Any, curvature: Any, steps: int) -> Any:
    weight = optimizer.param_groups[0]["params"][0]

    def closure() -> Any:
        weight.grad = curvature * weight.detach()
        return (weight.grad * weight.detach()).sum() / 2

    for _ in range(steps):
        optimizer.step(closure)
    return weight.detach()


def descended_with_scaler(scaler: Any, w: Any, gradients: Any, overflows: Any, way: str) -> Any:
    weight = torch.nn.Parameter(w.detach().clone(memory_format=torch.contiguous_format))
    optimizer = torch.optim.SGD([weight], 0.5, momentum=0.5, fused=way == "fused")
    for gradient, overflow in zip(gradients, overflows):
        weight.grad = scaler.scale(gradient).contiguous()
        if overflow:
            weight.grad.view(-1)[-1] = float(overflow)
        if way == "unscaled":
            scaler.unscale_(optimizer)
        scaler.step(optimizer)
        scaler.update()
    return weight.detach(), w.new_tensor(scaler.get_scale())


def kept_with_gradients(owner: Any, gradients: Any) -> list[Any]:
    # They are kept on `owner`, where `gradients_after` finds them.
    owner.parameters = as_parameters(gradients, gradients)
    return list(owner.parameters)


def gradients_after(result: Any, owner: Any) -> Any:
    return (*[each.grad for each in owner.parameters], *([] if result is None else [result]))


def called_with(layer: Any, weights: Any, *inputs: Any, training: bool = True, **options: Any) -> Any:
    names = [name for name, _ in layer.named_parameters()]
    given = dict(zip(names, [each for each in weights if each is not None]))
    result = torch.func.functional_call(layer.train(training), given, inputs, options)
    if not isinstance(result, tuple):
        return result
    parts = [part for each in result for part in (each if isinstance(each, tuple) else [each])]
    return tuple(each for each in parts if each is not None)


def after_batches(layer: Any, batches: Any, modes: Any) -> Any:
    with torch.no_grad():
        for batch, training in zip(batches, modes):
            result = layer.train(training)(batch)
    return result, layer.running_mean, layer.running_var


def showing_first_key(mask: Any) -> Any:
    return None if mask is None else mask & (torch.arange(mask.shape[-1], device=mask.device) > 0)
