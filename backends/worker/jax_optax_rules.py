"""The documented formulas of Optax's transformations and schedules, for jax_optimizers.py."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp

from recording import Json


@dataclasses.dataclass
class Step:
    """What a transformation is given for one weight."""

    options: Json
    gradient: Any
    weight: Any
    # The weight's moments by their names in the state. A rule replaces each with its new value.
    moments: dict[str, Any]
    # The number of earlier steps.
    count: Any
    is_decayed: bool
    # The norm of all the gradients, where the transformation has a `max_norm`.
    norm: Any

    def __getitem__(self, option: str) -> Any:
        """A schedule gives its value at this step."""
        value = self.options[option]
        return value(self.count) if callable(value) else value

    def average(self, name: str, decay: Any, value: Any) -> Any:
        self.moments[name] = decay * self.moments[name] + (1 - decay) * value
        return self.moments[name]

    def traced(self, value: Any, decay: Any) -> Any:
        if decay is None:
            return value
        self.moments["trace"] = value + decay * self.moments["trace"]
        return value + decay * self.moments["trace"] if self["nesterov"] else self.moments["trace"]

    def decayed(self, value: Any) -> Any:
        return value + self["weight_decay"] * self.weight if self.is_decayed else value


def adam(step: Step) -> Any:
    first, second, count = step["b1"], step["b2"], step.count + 1
    mean, square = step.average("mu", first, step.gradient), step.average("nu", second, step.gradient**2)
    unbiased = mean / (1 - first**count)
    if step.options.get("nesterov"):
        unbiased = first * mean / (1 - first ** (count + 1)) + (1 - first) * step.gradient / (
            1 - first**count
        )
    return unbiased / (jnp.sqrt(square / (1 - second**count) + step["eps_root"]) + step["eps"])


def lamb(step: Step) -> Any:
    direction = step.decayed(adam(step))
    size, length = (jnp.sqrt(jnp.sum(each * each)) for each in (step.weight, direction))
    return direction * jnp.where((size == 0) | (length == 0), 1, size / length)


def lion(step: Step) -> Any:
    direction = jnp.sign(step["b1"] * step.moments["mu"] + (1 - step["b1"]) * step.gradient)
    step.average("mu", step["b2"], step.gradient)
    return step.decayed(direction)


def rmsprop(step: Step) -> Any:
    decay, eps = step["decay"], step["eps"]
    share = 1 - decay ** (step.count + 1) if step.options.get("bias_correction") else 1
    square = step.average("nu", decay, step.gradient**2) / share
    if step["centered"]:
        square -= (step.average("mu", decay, step.gradient) / share) ** 2
    root = jnp.sqrt(square + eps) if step.options.get("eps_in_sqrt", True) else jnp.sqrt(square) + eps
    return step.traced(-step["learning_rate"] * step.gradient / root, step["momentum"])


def adagrad(step: Step) -> Any:
    total = step.moments["sum_of_squares"] = step.moments["sum_of_squares"] + step.gradient**2
    return jnp.where(total > 0, step.gradient / jnp.sqrt(total + step["eps"]), 0)


def descending(direction: Callable[[Step], Any]) -> Callable[[Step], Any]:
    return lambda step: -step["learning_rate"] * direction(step)


def by_learning_rate(step: Step) -> Any:
    rate = step["learning_rate"]
    return step.gradient if rate is None else (-rate if step["flip_sign"] else rate) * step.gradient


# Each gives a weight's update.
TRANSFORMATIONS: dict[str, Callable[[Step], Any]] = {
    **dict.fromkeys(("adam", "nadam"), descending(adam)),
    **dict.fromkeys(("adamw", "nadamw"), descending(lambda step: step.decayed(adam(step)))),
    "sgd": descending(lambda step: step.traced(step.gradient, step["momentum"])),
    "lamb": descending(lamb),
    "lion": descending(lion),
    "adagrad": descending(adagrad),
    "rmsprop": rmsprop,
    "scale_by_adam": adam,
    "trace": lambda step: step.traced(step.gradient, step["decay"]),
    "add_decayed_weights": lambda step: step.decayed(step.gradient),
    "clip": lambda step: jnp.clip(step.gradient, -step["max_delta"], step["max_delta"]),
    "clip_by_global_norm": lambda step: step.gradient * jnp.minimum(1, step["max_norm"] / step.norm),
    "scale": lambda step: step["step_size"] * step.gradient,
    "scale_by_schedule": lambda step: step["step_size_fn"] * step.gradient,
    "scale_by_learning_rate": by_learning_rate,
}


def linear(
    count: Any, init_value: Any, end_value: Any, transition_steps: int, transition_begin: int = 0
) -> Any:
    share = (
        jnp.clip((count - max(transition_begin, 0)) / transition_steps, 0, 1) if transition_steps > 0 else 0
    )
    return (init_value - end_value) * (1 - share) + end_value


def cosine(count: Any, init_value: Any, decay_steps: int, alpha: Any, exponent: Any) -> Any:
    left = (1 + jnp.cos(jnp.pi * jnp.minimum(count / decay_steps, 1))) / 2
    return init_value * ((1 - alpha) * left**exponent + alpha)


def warm_cosine(count: Any, *, peak_value: Any, warmup_steps: int, **options: Any) -> Any:
    alpha = options["end_value"] / peak_value if peak_value else 0
    steps = options["decay_steps"] - warmup_steps
    falling = cosine(count - warmup_steps, peak_value, steps, alpha, options["exponent"])
    return jnp.where(
        count < warmup_steps, linear(count, options["init_value"], peak_value, warmup_steps), falling
    )


def joined(count: Any, schedules: Any, boundaries: Any) -> Any:
    value = schedules[0](count)
    for start, schedule in zip(boundaries, schedules[1:]):
        value = jnp.where(count < start, value, schedule(count - start))
    return value


# Each takes the number of the step, and the schedule's options by name.
SCHEDULES: dict[str, Callable[..., Any]] = {
    "constant_schedule": lambda _, value: value,
    "linear_schedule": linear,
    "cosine_decay_schedule": cosine,
    "warmup_cosine_decay_schedule": warm_cosine,
    "join_schedules": joined,
}
# These only hand gradients to other transformations, or leave them out.
COMPOSERS = {
    *("chain", "named_chain", "masked", "multi_transform", "partition", "flatten", "with_extra_args_support"),
    *("identity", "set_to_zero", "freeze", "selective_transform", "apply_if_finite", "stateless"),
}
