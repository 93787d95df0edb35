"""Holds a script's own `custom_vjp` and `custom_jvp` rules to what JAX makes of the plain function."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

import escapes
from jax_replay import evaluate
from jax_twin import ResultTwin
from script_view import is_script

AUTODIFF = "autodiff on its plain function"
OWN_GRADIENT = "a gradient of its own design, which its plain function does not define"
# A function with one of these steps has a true slope of zero, so its rule gives a surrogate on purpose.
STEPS = ("round", "floor", "ceil", "sign", "stop_gradient", "callback")
# So does one with no other steps than these, such as a gradient reversal or a straight-through clip.
PASSING = {"copy", "convert_element_type", "clamp", "max", "min", "gt", "ge", "lt", "le", "jit", "pjit"}
Add = Callable[[str, str, str, ResultTwin], None]


def primitives_in(jaxpr: Any) -> Iterator[str]:
    """A softmax stops the gradient of the maximum that it subtracts. That changes no slope."""
    maxima: set[int] = set()
    for equation in jaxpr.eqns:
        name = equation.primitive.name
        variables = [id(each) for each in equation.invars if not hasattr(each, "val")]
        if name == "reduce_max" or maxima.issuperset(variables):
            maxima.update(map(id, equation.outvars))
        if name != "stop_gradient" or not maxima.issuperset(variables):
            yield name
        for inner in jax.core.jaxprs_in_params(equation.params):
            yield from primitives_in(inner)


def are_concrete(values: Any) -> bool:
    return not any(isinstance(each, jax.core.Tracer) for each in jax.tree_util.tree_leaves(values))


def is_float(value: Any) -> bool:
    return bool(jax.numpy.issubdtype(jax.numpy.result_type(value), jax.numpy.inexact))


class Rules:
    def __init__(self, watcher: Any, add: Add) -> None:
        self.watcher = watcher
        self.add = add

    def compare(
        self, custom: Any, plain: Any, primals: Any, got: Callable[[], Any], right: Callable[[], Any]
    ) -> None:
        """`got` and `right` give lists of derivatives, by the rule and by autodiff. None stands for zero."""
        name = getattr(custom.fun, "__name__", "a custom rule")
        with self.watcher.inside(sees_parts=False), jax.disable_jit(False):
            try:
                steps = set(primitives_in(jax.make_jaxpr(plain)(*primals).jaxpr))
                closed, expected = jax.make_jaxpr(right)(), right()
                own = [jax.numpy.zeros_like(b) if a is None else a for a, b in zip(got(), expected)]
                twin = ResultTwin(own, expected, lambda noise: evaluate(closed, [], noise), place="gradients")
            except Exception as error:
                self.watcher.recording.passed_over[
                    name, f"a plain function with no derivative ({error})"
                ] += 1
                return
            if steps <= PASSING or any(part in each for each in steps for part in STEPS):
                twin.doubt = OWN_GRADIENT
            self.add(name, "", AUTODIFF, twin)

    def checked_vjp(self, custom: Any, forward: Any, backward: Any) -> tuple[Any, Any]:
        count = len(custom.nondiff_argnums)

        @functools.wraps(forward)
        def keep_inputs(*args: Any) -> Any:
            result, saved = forward(*args)
            return result, (
                saved,
                tuple(each for i, each in enumerate(args) if i not in custom.nondiff_argnums),
            )

        @functools.wraps(backward)
        def check(*args: Any) -> Any:
            fixed, (saved, primals), seed = args[:count], *args[count:]
            gradients = backward(*fixed, saved, seed)
            if self.watcher.thread.sees_parts and are_concrete((primals, seed)):
                plain = with_fixed(custom, fixed)
                floats = [i for i, each in enumerate(primals) if all(map(is_float, leaves(each)))]

                def got() -> list[Any]:
                    return [each for i in floats for each in leaves_like(gradients[i], primals[i])]

                self.compare(
                    custom,
                    plain,
                    primals,
                    got,
                    lambda: leaves([jax.vjp(plain, *primals)[1](seed)[i] for i in floats]),
                )
            return gradients

        return keep_inputs, check

    def checked_jvp(self, custom: Any, rule: Any) -> Any:
        @functools.wraps(rule)
        def check(*args: Any) -> Any:
            *fixed, primals, _ = args
            if (
                self.watcher.thread.sees_parts
                and are_concrete(primals)
                and all(map(is_float, leaves(primals)))
            ):
                plain, random = with_fixed(custom, fixed), np.random.default_rng(0)
                tangents = jax.tree_util.tree_map(
                    lambda each: random.normal(size=np.shape(each)).astype(jax.numpy.result_type(each)),
                    primals,
                )
                self.compare(
                    custom,
                    plain,
                    primals,
                    lambda: leaves(rule(*fixed, primals, tangents)[1]),
                    lambda: leaves(jax.jvp(plain, tuple(primals), tuple(tangents))[1]),
                )
            return rule(*args)

        return check


def leaves(tree: Any) -> list[Any]:
    return list(jax.tree_util.tree_leaves(tree))


def leaves_like(gradient: Any, primal: Any) -> list[Any]:
    if gradient is None:
        return [None] * len(leaves(primal))
    return list(jax.tree_util.tree_structure(primal).flatten_up_to(gradient))


def with_fixed(custom: Any, fixed: Sequence[Any]) -> Callable[..., Any]:
    def plain(*primals: Any) -> Any:
        args = list(primals)
        for i, each in zip(sorted(custom.nondiff_argnums), fixed):
            args.insert(i, each)
        return custom.fun(*args)

    return plain


def is_scripts_rule(rule: Any, more: Any) -> bool:
    """A rule that takes symbolic zeros has other arguments, and is left as it is."""
    return is_script(getattr(getattr(rule, "__code__", None), "co_filename", "-packages/")) and not any(more)


@contextlib.contextmanager
def watching_custom_rules(watcher: Any, add: Add) -> Iterator[None]:
    rules = Rules(watcher, add)

    def wrap_vjp(plain_define: Any) -> Any:
        def define(custom: Any, fwd: Any, bwd: Any, *args: Any, **kwargs: Any) -> Any:
            if is_scripts_rule(bwd, (*args, *kwargs.values())):
                fwd, bwd = rules.checked_vjp(custom, fwd, bwd)
            return plain_define(custom, fwd, bwd, *args, **kwargs)

        return define

    def wrap_jvp(plain_define: Any) -> Any:
        def define(custom: Any, jvp: Any, *args: Any, **kwargs: Any) -> Any:
            is_own = is_scripts_rule(jvp, (*args, *kwargs.values()))
            plain_define(custom, rules.checked_jvp(custom, jvp) if is_own else jvp, *args, **kwargs)
            return jvp

        return define

    with (
        escapes.replaced(jax.custom_vjp, "defvjp", wrap_vjp),
        escapes.replaced(jax.custom_jvp, "defjvp", wrap_jvp),
    ):
        yield
