"""Holds the updates of Optax's Adam, AdamW and SGD to their documented formulas, one weight at a time."""

from __future__ import annotations

import builtins
import contextlib
import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

import escapes
from jax_deferred import Add, Deferred
from recording import Json

# Takes the options, the number of the step, a gradient, its weight and its moments. It returns the direction
# of the update, and then the new moments.
Rule = Callable[..., list[Any]]


def adam(options: Json, count: Any, gradient: Any, weight: Any, mean: Any, square: Any) -> list[Any]:
    first, second = options["b1"], options["b2"]
    mean, square = first * mean + (1 - first) * gradient, second * square + (1 - second) * gradient**2
    root = jnp.sqrt(square / (1 - second**count) + options["eps_root"]) + options["eps"]
    direction = mean / (1 - first**count) / root
    return [
        direction + options["weight_decay"] * weight if "weight_decay" in options else direction,
        mean,
        square,
    ]


def sgd(options: Json, _count: Any, gradient: Any, _weight: Any, *traces: Any) -> list[Any]:
    if not traces:
        return [gradient]
    trace = gradient + options["momentum"] * traces[0]
    return [gradient + options["momentum"] * trace if options["nesterov"] else trace, trace]


RULES: dict[str, Rule] = {"adam": adam, "adamw": adam, "sgd": sgd}


def has_formula(name: str, options: Json) -> bool:
    """With any of these options, the update is judged by its primitives alone."""
    is_plain = all(options.get(each) is None for each in ("mask", "mu_dtype", "accumulator_dtype"))
    return (
        is_plain
        and not callable(options.get("weight_decay"))
        and (name == "sgd" or not options.get("nesterov"))
    )


def moments_in(state: Any) -> list[Any]:
    return [getattr(state[0], name) for name in ("mu", "nu", "trace") if hasattr(state[0], name)]


def module_of(path: Any) -> str:
    names = [str(getattr(each, "key", getattr(each, "name", getattr(each, "idx", each)))) for each in path]
    return ".".join(names[names[:1] == ["params"] : -1])


def checked(deferred: Deferred, add: Add, api: str, options: Json, given: Any, made: Any) -> Any:
    """Returns `made`, which is the updates and the new state."""
    (gradients, state, weights), name = given, api.removeprefix("optax.")
    trees = (gradients if weights is None else weights, *moments_in(state), made[0], *moments_in(made[1]))
    rows = zip(jax.tree_util.tree_leaves_with_path(gradients), *map(jax.tree_util.tree_leaves, trees))
    updates = []
    for (path, gradient), weight, *rest in rows:
        before, after = rest[: len(rest) // 2], rest[len(rest) // 2 :]

        def formula(gradient: Any = gradient, weight: Any = weight, before: Any = before) -> list[Any]:
            rate, count = options["learning_rate"], state[0].count + 1 if name != "sgd" else None
            direction, *moments = RULES[name](options, count, gradient, weight, *before)
            return [-(rate(state[-1].count) if callable(rate) else rate) * direction, *moments]

        updates.append(after[0])
        if jnp.issubdtype(gradient.dtype, jnp.floating):
            with deferred.watcher.inside(sees_parts=False), jax.disable_jit(False):
                closed = jax.make_jaxpr(formula)()
            report = functools.partial(add, api, "", "its formula", module=module_of(path))
            updates[-1] = deferred.checked(api, after[0], after, closed, report)
    return jax.tree_util.tree_structure(made[0]).unflatten(updates), made[1]


def judged(deferred: Deferred, add: Add, name: str, plain: Any) -> Any:
    @functools.wraps(plain)
    def make(*args: Any, **kwargs: Any) -> Any:
        optimizer, bound = plain(*args, **kwargs), inspect.signature(plain).bind(*args, **kwargs)
        bound.apply_defaults()

        def update(updates: Any, state: Any, params: Any = None, **more: Any) -> Any:
            made = optimizer.update(updates, state, params, **more)
            if not deferred.watcher.thread.sees_parts:
                return made
            return checked(deferred, add, f"optax.{name}", bound.arguments, (updates, state, params), made)

        return type(optimizer)(optimizer.init, update) if has_formula(name, bound.arguments) else optimizer

    return make


def watching_optimizers(deferred: Deferred, add: Add) -> contextlib.AbstractContextManager[None]:
    """Optax is wrapped once the script has imported it."""
    wrapped: list[Any] = []

    def wrap(plain_import: Any) -> Any:
        def watched_import(*args: Any, **kwargs: Any) -> Any:
            module, optax = plain_import(*args, **kwargs), sys.modules.get("optax")
            if not wrapped and all(hasattr(optax, each) for each in RULES):
                wrapped.append(optax)
                for name in RULES:
                    setattr(optax, name, judged(deferred, add, name, getattr(optax, name)))
            return module

        return watched_import

    return escapes.replaced(builtins, "__import__", wrap)
