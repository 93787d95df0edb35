"""The documented update of each of PyTorch's optimizers, as formulas of described steps.

Each new value is stated from the observed values that it depends on, so errors do not add up.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, Union

import torch

from formulas import given
from recording import InexpressibleError, Recording
from torch_formulas import Value
from torch_references import real_parts
from torch_wrappers import promoted

WEIGHT = "the weight"
DIRECTION = "the direction"
# The state that is one number for a whole parameter.
NUMBERS = ("step", "mu_product", "eta", "mu")
# Yields the name and the formula of each tensor that a step changes, or the value of such a number.
Updates = Iterator[tuple[str, Union[Value, float]]]


class Step:
    """One parameter and its state, as they were before a step. A complex number is two real ones."""

    def __init__(self, recording: Recording, parameter: Any, group: Any, state: Any) -> None:
        self.recording = recording
        self.parameter = parameter
        self.options = {name: plain(each) for name, each in group.items() if name != "params"}
        numbers = [*group.get("betas", ()), *group.values()]
        # Such a step computes its factors in tensors of float32, even for a parameter of float64.
        self.is_coarse = any(group.get(each) for each in ("capturable", "differentiable")) or any(
            torch.is_tensor(each) and each.dtype != torch.float64 for each in numbers
        )
        self.numbers = {name: float(state[name]) for name in NUMBERS if name in state}
        self.count = self.numbers.get("step", 0) + 1
        tensors = {name: each for name, each in state.items() if name not in self.numbers}
        self.before = {name: self.value(each) for name, each in tensors.items() if torch.is_tensor(each)}
        self.weight = self.value(parameter)
        self.gradient = None if parameter.grad is None else self.value(parameter.grad)
        # The optimizer's state for the parameter, once the step has run.
        self.after: Any = {}
        # What Muon's iteration was given and what it returned.
        self.orthogonalised: tuple[Any, Any] | None = None

    def __getitem__(self, option: str) -> Any:
        return self.options[option]

    def value(self, tensor: Any) -> Value:
        if tensor.is_sparse:
            zeros = torch.zeros(tensor.shape, dtype=tensor.dtype, device=tensor.device)
            return self.plus_entries(self.value(zeros), tensor, 1.0)
        return Value.of(given(self.recording, real_parts(tensor)))

    def plus_entries(self, start: Value, sparse: Any, factor: float) -> Value:
        """Adds a sparse tensor's entries in any order, since several may have one index."""
        rows, values = rows_of(sparse), real_parts(sparse._values())
        flat = start.reshaped([math.prod(sparse.shape[: sparse.sparse_dim()]), *values.shape[1:]])
        arguments = (flat, 0, self.value(rows), self.value(values) * factor)
        return Value(flat.form, "torch.index_add", arguments).reshaped(start.form["shape"])

    def old(self, name: str) -> Value | None:
        return self.before.get(name)

    def new(self, name: str) -> Value:
        return self.value(self.after[name])

    def rounded(self, number: float) -> Value:
        """A fused kernel may round such a number to its own precision, which shows in 1 - number."""
        dtype = promoted(real_parts(self.parameter).dtype, torch.float32)
        dtype = torch.float32 if self.is_coarse else dtype
        return self.value(torch.ones((), dtype=dtype, device="cpu")) * number

    def loosened(self, weight: Value) -> Value:
        """The new weight, with the error that coarse factors give to the old one and to its change."""
        if not self.is_coarse or weight.form["dtype"] != "float64":
            return weight
        one = self.rounded(0.1) * 10.0
        return self.weight * one + (weight - self.weight) * one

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


def rows_of(sparse: Any) -> Any:
    """The place of each entry among the sparse axes, flattened."""
    strides = [math.prod(sparse.shape[i + 1 : sparse.sparse_dim()]) for i in range(sparse.sparse_dim())]
    return (sparse._indices() * sparse._indices().new_tensor(strides)[:, None]).sum(0)


def plain(option: Any) -> Any:
    if isinstance(option, (tuple, list)):
        return tuple(map(plain, option))
    return option.item() if isinstance(option, torch.Tensor) else option


def sgd(step: Step) -> Updates:
    slope, old, name = step.slope(), step.old("momentum_buffer"), "momentum_buffer"
    if step["momentum"]:
        yield name, slope * 1.0 if old is None else old * step["momentum"] + slope * (1 - step["dampening"])
        slope = slope + step.new(name) * step["momentum"] if step["nesterov"] else step.new(name)
    if not step.parameter.grad.is_sparse or step["weight_decay"]:
        yield WEIGHT, step.weight - slope * step["lr"]
        return
    weight, rate = step.weight, step["lr"]
    if step["nesterov"] or not step["momentum"]:
        weight = step.plus_entries(weight, step.parameter.grad, rate if step["maximize"] else -rate)
    if step["momentum"]:
        buffer, rate = step.after[name], rate * step["momentum"] if step["nesterov"] else rate
        weight = (
            step.plus_entries(weight, buffer, -rate) if buffer.is_sparse else weight - step.new(name) * rate
        )
    yield WEIGHT, weight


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
    weight, slope = step.with_decay(is_decoupled=step.options.get("decoupled_weight_decay", False))
    yield from moments(step, slope)
    now, ahead = (
        step["betas"][0] * (1 - 0.5 * 0.96 ** (each * step["momentum_decay"]))
        for each in (step.count, step.count + 1)
    )
    yield "mu_product", step.numbers.get("mu_product", 1.0) * now
    product = step.rounded(float(step.after["mu_product"]))
    mean = slope * (1 - now) / (1 - product) + step.new("exp_avg") * ahead / (1 - product * ahead)
    root = (step.new("exp_avg_sq") / step.correction(step["betas"][1])).then("sqrt") + step["eps"]
    yield WEIGHT, weight - mean / root * step["lr"]


def radam(step: Step) -> Updates:
    weight, slope = step.with_decay(is_decoupled=step.options.get("decoupled_weight_decay", False))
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


def asgd(step: Step) -> Updates:
    """The docs give no formula. These are Bottou's rates, from "Stochastic Gradient Descent Tricks"."""
    rate, share, old = step.numbers.get("eta", step["lr"]), step.numbers.get("mu", 1.0), step.old("ax")
    if "eta" not in step.numbers:
        rate = step.after["eta"].new_tensor(rate).item()
    yield WEIGHT, step.weight * (1 - step.rounded(step["lambd"] * rate)) - step.slope() * rate
    weight = step.value(step.parameter)
    yield "ax", weight * 1.0 if old is None else old + (weight - old) * share
    yield "eta", step["lr"] / (1 + step["lambd"] * step["lr"] * step.count) ** step["alpha"]
    yield "mu", 1 / max(1, step.count - step["t0"])


def rprop(step: Step) -> Updates:
    slope, old = step.slope(decays=False), step.old("prev")
    size = step.old("step_size") or step.value(torch.ones_like(real_parts(step.parameter))) * step["lr"]
    if old is not None:
        agreement = slope * old
        has_turned = agreement.test("lt", 0)
        size = (size * step["etas"][1]).where(agreement.test("gt", 0), size)
        size = (step.before["step_size"] * step["etas"][0]).where(has_turned, size)
        slope = (slope.then("sign") * 0.0).where(has_turned, slope)
    yield "step_size", size.then("clamp", *map(float, step["step_sizes"]))
    yield "prev", slope * 1.0
    yield WEIGHT, step.weight - step.new("prev").then("sign") * step.new("step_size")


def adafactor(step: Step) -> Updates:
    """The factors are kept as means and not as sums, as the docs' note says."""
    slope, decay, shape = (
        step.slope(decays=False),
        1 - step.count ** step["beta2_decay"],
        step.parameter.shape,
    )
    least, least_size = step["eps"]
    least = torch.finfo(step.parameter.dtype).eps if least is None else least
    if len(shape) > 1:
        yield step.average("row_var", decay, (slope * slope).mean([-1]))
        yield step.average("col_var", decay, (slope * slope).mean([-2]))
        rows = step.new("row_var")
        square = (rows * step.new("col_var")).shaped(shape) / rows.mean([-2]).then("clamp", min=least)
    else:
        yield step.average("variance", decay, slope * slope)
        square = step.new("variance")
    change = slope / square.then("sqrt").then("clamp", min=least)

    def size_of(value: Value) -> Value:
        return (value * value).mean(range(len(shape))).then("sqrt") if shape else value.then("abs")

    rate = size_of(step.weight).then("clamp", min=least_size) * min(step["lr"], step.count**-0.5)
    change = change / (size_of(change) / step["d"]).then("clamp", min=1.0)
    yield WEIGHT, step.with_decay(is_decoupled=True)[0] - change * rate


def sparse_adam(step: Step) -> Updates:
    """Only the stored entries move. `eps` is added before the correction, as in section 2 of Adam's paper."""
    gradient, zeros = step.parameter.grad, step.value(torch.zeros_like(step.parameter))
    stored = torch.zeros(gradient.shape, dtype=torch.bool, device=gradient.device)
    stored[tuple(gradient._indices())] = True
    is_stored = step.value(stored)
    for name, new in moments(step, step.slope(decays=False)):
        assert isinstance(new, Value)
        yield name, new.where(is_stored, step.old(name) or zeros)
    first, second = map(step.correction, step["betas"])
    change = step.new("exp_avg") / (step.new("exp_avg_sq").then("sqrt") + step["eps"])
    yield (
        WEIGHT,
        (step.weight - change * second.then("sqrt") / first * step["lr"]).where(is_stored, step.weight),
    )


def muon(step: Step) -> Updates:
    """The buffer is the documented one times 1 - momentum, a scale that the iteration takes off."""
    slope, decay = step.slope(decays=False), step["momentum"]
    yield step.average("momentum_buffer", decay, slope)
    if step.orthogonalised is None:
        raise InexpressibleError("an iteration that was not seen")
    buffer = step.new("momentum_buffer")
    if step["nesterov"]:
        yield DIRECTION, slope * (1 - step.rounded(decay)) + buffer * decay
    else:
        yield DIRECTION, step.average("momentum_buffer", decay, slope)[1]
    rows, columns = step.parameter.shape
    scale = {
        "original": max(1, rows / columns) ** 0.5,
        "match_rms_adamw": 0.2 * max(rows, columns) ** 0.5,
        "spectral_unclamped": (rows / columns) ** 0.5,
    }[step["adjust_lr_fn"] or "original"]
    change = step.value(step.orthogonalised[1].to(step.parameter.dtype))
    yield WEIGHT, step.with_decay(is_decoupled=True)[0] - change * (step["lr"] * scale)


# By the name of the class in torch.optim, which older releases may lack.
RULES: dict[str, Callable[[Step], Updates]] = {
    "SGD": sgd,
    "Adam": adam,
    "AdamW": functools.partial(adam, is_decoupled=True),
    "NAdam": nadam,
    "RAdam": radam,
    "Adamax": adamax,
    "RMSprop": rmsprop,
    "Adagrad": adagrad,
    "Adadelta": adadelta,
    "ASGD": asgd,
    "Rprop": rprop,
    "Adafactor": adafactor,
    "SparseAdam": sparse_adam,
    "Muon": muon,
}
