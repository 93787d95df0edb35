"""Holds each step of PyTorch's optimizers to its documented update, whichever kernels it runs.

The plain, foreach and fused forms so have one reference, and a wrong formula in the library's Python is seen
too. Each new value is judged from the observed values that it depends on, so errors do not add up.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch

import escapes
from formulas import given, record_formula
from recording import InexpressibleError, Recording
from torch_formulas import Value
from torch_modules import ModulePaths

WEIGHT = "the weight"
# Yields the name and the formula of each tensor that a step changes.
Updates = Iterator[tuple[str, Value]]


class Step:
    """One parameter and its state, as they were before a step."""

    def __init__(self, recording: Recording, parameter: Any, group: Any, state: Any) -> None:
        if parameter.is_complex() or group.get("differentiable"):
            raise InexpressibleError("no formula")
        self.recording = recording
        self.parameter = parameter
        self.options = {name: plain(each) for name, each in group.items() if name != "params"}
        self.numbers = {name: float(state[name]) for name in ("step", "mu_product") if name in state}
        self.count = self.numbers.get("step", 0) + 1
        tensors = {name: each for name, each in state.items() if name not in self.numbers}
        self.before = {name: self.value(each) for name, each in tensors.items() if each is not None}
        self.weight = self.value(parameter)
        self.gradient = None if parameter.grad is None else self.value(parameter.grad)
        # The optimizer's state for the parameter, once the step has run.
        self.after: Any = {}

    def __getitem__(self, option: str) -> Any:
        return self.options[option]

    def value(self, tensor: Any) -> Value:
        return Value.of(given(self.recording, tensor))

    def old(self, name: str) -> Value | None:
        return self.before.get(name)

    def new(self, name: str) -> Value:
        return self.value(self.after[name])

    def rounded(self, number: float) -> Value:
        """A fused kernel may round such a number to its own precision, which shows in 1 - number."""
        dtype = torch.promote_types(self.parameter.dtype, torch.float32)
        return self.value(torch.ones((), dtype=dtype, device="cpu")) * number

    def slope(self, *, decays: bool = True) -> Value:
        assert self.gradient is not None
        slope = self.gradient.then("neg") if self.options.get("maximize") else self.gradient
        return slope + self.weight * self["weight_decay"] if decays and self["weight_decay"] else slope

    def average(self, name: str, decay: float, value: Value) -> tuple[str, Value]:
        old, share = self.old(name), value * (1 - self.rounded(decay))
        return name, share if old is None else old * decay + share

    def correction(self, decay: float) -> Value:
        return 1 - self.rounded(decay).then("pow", self.count)

    def with_decay(self, *, is_decoupled: bool) -> tuple[Value, Value]:
        """The weight and the gradient, one of which has the weight decay."""
        weight = self.weight * (1 - self["lr"] * self["weight_decay"]) if is_decoupled else self.weight
        return weight, self.slope(decays=not is_decoupled)


def plain(option: Any) -> Any:
    if isinstance(option, (tuple, list)):
        return tuple(map(plain, option))
    return option.item() if isinstance(option, torch.Tensor) else option


def sgd(step: Step) -> Updates:
    slope, old, name = step.slope(), step.old("momentum_buffer"), "momentum_buffer"
    if step["momentum"]:
        yield name, slope * 1.0 if old is None else old * step["momentum"] + slope * (1 - step["dampening"])
        slope = slope + step.new(name) * step["momentum"] if step["nesterov"] else step.new(name)
    yield WEIGHT, step.weight - slope * step["lr"]


def moments(step: Step, slope: Value) -> Updates:
    yield step.average("exp_avg", step["betas"][0], slope)
    yield step.average("exp_avg_sq", step["betas"][1], slope * slope)


def adam(step: Step, *, is_decoupled: bool = False) -> Updates:
    weight, slope = step.with_decay(is_decoupled=step.options.get("decoupled_weight_decay", is_decoupled))
    yield from moments(step, slope)
    square, old = step.new("exp_avg_sq"), step.old("max_exp_avg_sq")
    if step["amsgrad"]:
        yield "max_exp_avg_sq", square.then("maximum", old or square)
        square = step.new("max_exp_avg_sq")
    first, second = map(step.correction, step["betas"])
    root = square.then("sqrt") / second.then("sqrt") + step["eps"]
    yield WEIGHT, weight - step.new("exp_avg") / root * step["lr"] / first


def nadam(step: Step) -> Updates:
    weight, slope = step.with_decay(is_decoupled=step["decoupled_weight_decay"])
    yield from moments(step, slope)
    now, ahead = (
        step["betas"][0] * (1 - 0.5 * 0.96 ** (each * step["momentum_decay"]))
        for each in (step.count, step.count + 1)
    )
    product = step.rounded(step.numbers.get("mu_product", 1.0)) * now
    mean = slope * (1 - now) / (1 - product) + step.new("exp_avg") * ahead / (1 - product * ahead)
    root = (step.new("exp_avg_sq") / step.correction(step["betas"][1])).then("sqrt") + step["eps"]
    yield WEIGHT, weight - mean / root * step["lr"]


def radam(step: Step) -> Updates:
    weight, slope = step.with_decay(is_decoupled=step["decoupled_weight_decay"])
    yield from moments(step, slope)
    decay = step["betas"][1]
    first, second = map(step.correction, step["betas"])
    limit = 2 / (1 - decay) - 1
    length = limit - 2 * step.count * decay**step.count / (1 - decay**step.count)
    change = step.new("exp_avg") * step["lr"] / first
    if length > 5:
        ratio = (length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length)
        root = step.new("exp_avg_sq").then("sqrt") + step["eps"]
        change = change * ratio**0.5 * second.then("sqrt") / root
    yield WEIGHT, weight - change


def adamax(step: Step) -> Updates:
    slope, old = step.slope(), step.old("exp_inf")
    yield step.average("exp_avg", step["betas"][0], slope)
    size = slope.then("abs") + step["eps"]
    yield "exp_inf", size if old is None else size.then("maximum", old * step["betas"][1])
    change = step.new("exp_avg") / step.new("exp_inf") * step["lr"]
    yield WEIGHT, step.weight - change / step.correction(step["betas"][0])


def rmsprop(step: Step) -> Updates:
    slope, old = step.slope(), step.old("momentum_buffer")
    yield step.average("square_avg", step["alpha"], slope * slope)
    square = step.new("square_avg")
    if step["centered"]:
        yield step.average("grad_avg", step["alpha"], slope)
        square = square - step.new("grad_avg") * step.new("grad_avg")
    change = slope / (square.then("sqrt") + step["eps"])
    if step["momentum"] > 0:
        yield "momentum_buffer", change if old is None else old * step["momentum"] + change
        change = step.new("momentum_buffer")
    yield WEIGHT, step.weight - change * step["lr"]


def adagrad(step: Step) -> Updates:
    slope = step.slope()
    yield "sum", slope * slope + (step.old("sum") or step["initial_accumulator_value"])
    rate = step["lr"] / (1 + (step.count - 1) * step["lr_decay"])
    yield WEIGHT, step.weight - slope / (step.new("sum").then("sqrt") + step["eps"]) * rate


def adadelta(step: Step) -> Updates:
    slope, old = step.slope(), step.old("acc_delta")
    yield step.average("square_avg", step["rho"], slope * slope)
    scale = step["eps"] ** 0.5 if old is None else (old + step["eps"]).then("sqrt")
    change = slope * scale / (step.new("square_avg") + step["eps"]).then("sqrt")
    yield step.average("acc_delta", step["rho"], change * change)
    yield WEIGHT, step.weight - change * step["lr"]


RULES: dict[Any, Callable[[Step], Updates]] = {
    torch.optim.SGD: sgd,
    torch.optim.Adam: adam,
    torch.optim.AdamW: functools.partial(adam, is_decoupled=True),
    torch.optim.NAdam: nadam,
    torch.optim.RAdam: radam,
    torch.optim.Adamax: adamax,
    torch.optim.RMSprop: rmsprop,
    torch.optim.Adagrad: adagrad,
    torch.optim.Adadelta: adadelta,
}


class Optimizers:
    def __init__(self, recording: Recording, paths: ModulePaths, unwatched: Callable[[], Any]) -> None:
        self.recording = recording
        self.paths = paths
        self.unwatched = unwatched
        self.wrapped: set[Any] = set()

    def steps_of(self, optimizer: Any) -> list[Step] | None:
        """Returns None for a step that no formula covers, such as one on sparse gradients."""
        if any(getattr(optimizer, each, None) is not None for each in ("grad_scale", "found_inf")):
            return None
        parameters = [each for group in optimizer.param_groups for each in group["params"]]
        if len(set(map(id, parameters))) < len(parameters):
            return None
        try:
            return [
                Step(self.recording, each, group, optimizer.state.get(each, {}))
                for group in optimizer.param_groups
                for each in group["params"]
            ]
        except InexpressibleError:
            return None

    def record(self, kind: Any, optimizer: Any, steps: list[Step]) -> None:
        api, owners = f"torch.optim.{kind.__name__}.step", self.paths.owners()
        for step in steps:
            step.after = optimizer.state.get(step.parameter, {})
            module, name = owners.get(id(step.parameter), ("", "a parameter"))
            updates = iter([(WEIGHT, step.weight * 1.0)]) if step.gradient is None else RULES[kind](step)
            try:
                for what, term in updates:
                    observed = step.parameter if what == WEIGHT else step.after[what]
                    about = name if what == WEIGHT else f"{what} of {name}"
                    record_formula(self.recording, term, observed, inside=api, module=module, about=about)
            except (InexpressibleError, KeyError) as reason:
                self.recording.pass_over(api, f"state that cannot be read ({reason})")
            if step.gradient is not None and float(step.after.get("step", step.count)) != step.count:
                self.recording.pass_over(api, "a count of steps that has not grown by one")

    def judged(self, kind: Any, plain_step: Any) -> Any:
        @functools.wraps(plain_step)
        def step(optimizer: Any, closure: Any = None, **more: Any) -> Any:
            if self.recording.thread.is_nested or not self.recording.is_on or more:
                return plain_step(optimizer, closure, **more)
            # Each of these optimizers calls the closure once, before it reads a gradient.
            with torch.enable_grad():
                loss = closure and closure()
            with self.unwatched():
                steps = self.steps_of(optimizer)
                if steps is not None:
                    result = plain_step(optimizer, closure and (lambda: loss))
                    self.record(kind, optimizer, steps)
                    return result
            return plain_step(optimizer, closure and (lambda: loss))

        return step

    def watching(self) -> contextlib.AbstractContextManager[None]:
        """Wraps a class's `step` as its first instance is made, so inside the hooks that a user adds."""

        def wrap(plain_patch: Any) -> Any:
            def patch(optimizer: Any) -> None:
                kind: Any = next((each for each in type(optimizer).__mro__ if each in RULES), None)
                if kind is not None and kind not in self.wrapped:
                    self.wrapped.add(kind)
                    step = kind.step.__wrapped__ if getattr(kind.step, "hooked", False) else kind.step
                    kind.step = self.judged(kind, step)
                plain_patch(optimizer)

            return patch if self.recording.is_judging else plain_patch

        return escapes.replaced(torch.optim.Optimizer, "_patch_step_function", wrap)
