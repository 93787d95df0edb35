"""Holds Optax's transformations and schedules to their formulas, and names those that have none."""

from __future__ import annotations

import builtins
import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
from jax.tree_util import tree_leaves, tree_map

import escapes
from jax_deferred import Add, Deferred
from jax_optax_rules import COMPOSERS, SCHEDULES, TRANSFORMATIONS, Step
from recording import OWN_FORMULA, Json

MOMENTS = ("mu", "nu", "trace", "sum_of_squares")
NAMESPACES = ("optax", "optax.contrib", "optax.schedules", "optax.transforms")


def fields_of(state: Any) -> Json:
    """A chain's state is a tuple of named ones. Of several counts, which grow alike, the last is taken."""
    parts = tree_leaves(state, is_leaf=lambda each: hasattr(each, "_fields"))
    return {name: value for each in parts for name, value in each._asdict().items()}


def is_real(value: Any) -> bool:
    return bool(jnp.issubdtype(jnp.result_type(value), jnp.floating))


def module_of(path: Any) -> str:
    names = [str(getattr(each, "key", getattr(each, "name", getattr(each, "idx", each)))) for each in path]
    return ".".join(names[names[:1] == ["params"] : -1])


def steps_of(options: Json, gradients: Any, state: Any, weights: Any) -> Iterator[Step]:
    fields, own, mask = fields_of(state), tree_leaves(gradients), options.get("mask")
    mask = True if mask is None else mask(gradients) if callable(mask) else mask
    # A mask may stop short of the leaves.
    decays = tree_leaves(tree_map(lambda flag, part: [bool(flag)] * len(tree_leaves(part)), mask, gradients))
    norm = jnp.sqrt(sum(jnp.sum(each * each) for each in own)) if "max_norm" in options else None
    moments = {name: tree_leaves(fields[name]) for name in MOMENTS if name in fields}
    for i, weight in enumerate(own if weights is None else tree_leaves(weights)):
        before = {name: each[i] for name, each in moments.items()}
        yield Step(options, own[i], weight, before, fields.get("count"), decays[i], norm)


class Optax:
    def __init__(self, deferred: Deferred, add: Add) -> None:
        self.deferred = deferred
        self.watcher = deferred.watcher
        self.add = add

    @contextlib.contextmanager
    def unwatched(self) -> Iterator[None]:
        with self.watcher.inside(sees_parts=False), jax.disable_jit(False):
            yield

    def checked(self, name: str, got: list[Any], formula: Callable[[], Any], module: str = "") -> Any:
        """Returns what is to be used in place of the first of `got`."""
        with self.unwatched():
            closed = jax.make_jaxpr(formula)()
        report = functools.partial(self.add, f"optax.{name}", "", "its formula", module=module)
        return self.deferred.checked(f"optax.{name}", got[0], got, closed, report)

    def checked_update(self, name: str, options: Json, given: Any, made: Any) -> Any:
        (updates, tree), after = jax.tree_util.tree_flatten_with_path(made[0]), fields_of(made[1])
        moments = [tree_leaves(after[each]) for each in MOMENTS if each in after]
        with self.unwatched():
            steps = list(steps_of(options, *given))

        def formula(step: Step) -> list[Any]:
            return [TRANSFORMATIONS[name](step), *step.moments.values()]

        results = [
            self.checked(name, [update, *new], functools.partial(formula, step), module_of(path))
            for (path, update), step, *new in zip(updates, steps, *moments)
        ]
        return tree.unflatten(results), made[1]

    def transformation(self, name: str, options: Json, real: Any) -> Any:
        def update(updates: Any, state: Any, params: Any = None, **more: Any) -> Any:
            made = real.update(updates, state, params, **more)
            if not self.watcher.thread.sees_parts:
                return made
            with self.watcher.inside(sees_parts=True):
                if name in TRANSFORMATIONS and all(map(is_real, tree_leaves(updates))):
                    return self.checked_update(name, options, (updates, state, params), made)
            self.deferred.pass_over(f"optax.{name}", OWN_FORMULA)
            return made

        return type(real)(real.init, update)

    def schedule(self, name: str, options: Json, real: Any) -> Any:
        def value_at(count: Any) -> Any:
            made = real(count)
            if not self.watcher.thread.sees_parts:
                return made
            if name not in SCHEDULES:
                self.deferred.pass_over(f"optax.{name}", OWN_FORMULA)
                return made
            formula = functools.partial(SCHEDULES[name], count, **options)
            with self.watcher.inside(sees_parts=True):
                same = self.checked(name, [jnp.asarray(made)], lambda: [formula()])
                return same if isinstance(made, jax.Array) else made

        return value_at

    def watched(self, name: str, plain: Any) -> Any:
        @functools.wraps(plain)
        def make(*args: Any, **kwargs: Any) -> Any:
            made = plain(*args, **kwargs)
            is_schedule = inspect.isfunction(made) and ("schedule" in name or "decay" in name)
            if not is_schedule and not isinstance(made, sys.modules["optax"].GradientTransformation):
                return made
            bound = inspect.signature(plain).bind(*args, **kwargs)
            bound.apply_defaults()
            return (self.schedule if is_schedule else self.transformation)(name, bound.arguments, made)

        return make

    def wrap(self) -> None:
        for namespace in (sys.modules[each] for each in NAMESPACES if each in sys.modules):
            for name, each in list(vars(namespace).items()):
                is_function = inspect.isfunction(each) or isinstance(each, functools.partial)
                if is_function and name not in COMPOSERS and not name.startswith("_"):
                    setattr(namespace, name, self.watched(name, each))


def watching_optimizers(deferred: Deferred, add: Add) -> contextlib.AbstractContextManager[None]:
    """Optax is wrapped once the script has imported it."""
    waiting = [Optax(deferred, add)]

    def wrap(plain_import: Any) -> Any:
        def watched_import(*args: Any, **kwargs: Any) -> Any:
            module, optax = plain_import(*args, **kwargs), sys.modules.get("optax")
            if waiting and optax and not getattr(optax.__spec__, "_initializing", False):
                waiting.pop().wrap()
            return module

        return watched_import

    return escapes.replaced(builtins, "__import__", wrap)
