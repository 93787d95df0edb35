"""Holds a script's own `custom_vjp` and `custom_jvp` rules to what JAX makes of the plain function."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax._src import core

import escapes
from jax_deferred import Add, Deferred
from jax_twin import ResultTwin
from script_view import is_script

AUTODIFF = "autodiff on its plain function"
OWN_GRADIENT = "a gradient of its own design, which its plain function does not define"
# A function with one of these steps has a true slope of zero, so its rule gives a surrogate on purpose.
STEPS = ("round", "floor", "ceil", "sign", "stop_gradient", "callback")
# So does one with no other steps than these, such as a gradient reversal or a straight-through clip.
PASSING = {"copy", "convert_element_type", "clamp", "max", "min", "gt", "ge", "lt", "le", "jit", "pjit"}
# Gives a derivative for each float array. None stands for zero.
Derivatives = Callable[[], list[Any]]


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
        for inner in core.jaxprs_in_params(equation.params):
            yield from primitives_in(inner)


def is_float(value: Any) -> bool:
    return bool(jax.numpy.issubdtype(jax.numpy.result_type(value), jax.numpy.inexact))


class Rules:
    def __init__(self, deferred: Deferred, add: Add) -> None:
        self.deferred = deferred
        self.watcher = deferred.watcher
        self.add = add

    def checked(
        self, name: str, plain: Callable[[], Any], got: Derivatives, right: Derivatives, passed: Any
    ) -> Any:
        """`got` is by the rule, and `right` by autodiff. The result takes the place of `passed`."""
        with self.watcher.inside(sees_parts=False), jax.disable_jit(False):
            try:
                steps = set(primitives_in(jax.make_jaxpr(plain)().jaxpr))
                closed = jax.make_jaxpr(right)()
                own = [
                    jax.numpy.zeros(like.shape, like.dtype) if each is None else jax.numpy.asarray(each)
                    for each, like in zip(got(), closed.out_avals)
                ]
            except Exception as error:
                self.deferred.pass_over(name, f"a plain function with no derivative ({error})")
                return passed

        def report(twin: ResultTwin) -> None:
            if steps <= PASSING or any(part in each for each in steps for part in STEPS):
                twin.doubt = OWN_GRADIENT
            self.add(name, "", AUTODIFF, twin)

        return self.deferred.checked(name, passed, own, closed, report, "gradients")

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
            if not self.watcher.thread.sees_parts:
                return gradients
            plain, floats = by_floats(custom, fixed, primals)

            def got() -> list[Any]:
                own = [each for pair in zip(gradients, primals) for each in leaves_like(*pair)]
                return [each for each, primal in zip(own, leaves(primals)) if is_float(primal)]

            def right() -> list[Any]:
                return list(jax.vjp(plain, *floats)[1](seed))

            return self.checked(name_of(custom), lambda: plain(*floats), got, right, gradients)

        return keep_inputs, check

    def checked_jvp(self, custom: Any, rule: Any) -> Any:
        @functools.wraps(rule)
        def check(*args: Any) -> Any:
            *fixed, primals, tangents = args
            if not self.watcher.thread.sees_parts:
                return rule(*args)
            (plain, floats), random = by_floats(custom, fixed, primals), np.random.default_rng(0)
            drawn = jax.tree_util.tree_map(functools.partial(drawn_tangent, random), primals)
            float_tangents = [each for each in leaves(drawn) if is_float(each)]

            def got() -> list[Any]:
                return list(filter(is_float, leaves(rule(*fixed, primals, drawn)[1])))

            def right() -> list[Any]:
                return list(filter(is_float, leaves(jax.jvp(plain, floats, float_tangents)[1])))

            return rule(
                *fixed, self.checked(name_of(custom), lambda: plain(*floats), got, right, primals), tangents
            )

        return check

    def unchecked(self, custom: Any, rule: Any) -> Any:
        @functools.wraps(rule)
        def count(*args: Any) -> Any:
            self.deferred.pass_over(name_of(custom), "a rule that takes symbolic zeros")
            return rule(*args)

        return count


def name_of(custom: Any) -> str:
    return str(getattr(custom.fun, "__name__", "a custom rule"))


def drawn_tangent(random: np.random.Generator, primal: Any) -> Any:
    if not is_float(primal):
        return np.zeros(np.shape(primal), jax.dtypes.float0)
    return np.asarray(random.normal(size=np.shape(primal)), jax.numpy.result_type(primal))


def leaves(tree: Any) -> list[Any]:
    return list(jax.tree_util.tree_leaves(tree))


def leaves_like(gradient: Any, primal: Any) -> list[Any]:
    if gradient is None:
        return [None] * len(leaves(primal))
    return list(jax.tree_util.tree_structure(primal).flatten_up_to(gradient))


def by_floats(custom: Any, fixed: Sequence[Any], primals: Any) -> tuple[Callable[..., Any], list[Any]]:
    """The plain function as one of the float arrays in `primals` alone, and those arrays."""

    def plain(*floats: Any) -> Any:
        given = iter(floats)
        args = list(jax.tree_util.tree_map(lambda each: next(given) if is_float(each) else each, primals))
        for i, each in zip(sorted(custom.nondiff_argnums), fixed):
            args.insert(i, each)
        return custom.fun(*args)

    return plain, list(filter(is_float, leaves(primals)))


def is_scripts(rule: Any) -> bool:
    inner = rule.func if isinstance(rule, functools.partial) else rule
    return is_script(getattr(getattr(inner, "__code__", None), "co_filename", "-packages/"))


@contextlib.contextmanager
def watching_custom_rules(deferred: Deferred, add: Add) -> Iterator[None]:
    rules = Rules(deferred, add)

    def wrap_vjp(plain_define: Any) -> Any:
        def define(
            custom: Any, fwd: Any, bwd: Any, symbolic_zeros: bool = False, *rest: Any, **more: Any
        ) -> Any:
            if is_scripts(bwd) and symbolic_zeros:
                bwd = rules.unchecked(custom, bwd)
            elif is_scripts(bwd):
                fwd, bwd = rules.checked_vjp(custom, fwd, bwd)
            return plain_define(custom, fwd, bwd, symbolic_zeros, *rest, **more)

        return define

    def wrap_jvp(plain_define: Any) -> Any:
        def define(custom: Any, jvp: Any, symbolic_zeros: bool = False) -> Any:
            plain_define(custom, rules.checked_jvp(custom, jvp) if is_scripts(jvp) else jvp, symbolic_zeros)
            return jvp

        return define

    def wrap_jvps(plain_define: Any) -> Any:
        def define(custom: Any, *jvps: Any) -> None:
            plain_define(custom, *jvps)
            if any(map(is_scripts, jvps)):
                custom.jvp = rules.checked_jvp(custom, custom.jvp)

        return define

    with (
        escapes.replaced(jax.custom_vjp, "defvjp", wrap_vjp),
        escapes.replaced(jax.custom_jvp, "defjvp", wrap_jvp),
        escapes.replaced(jax.custom_jvp, "defjvps", wrap_jvps),
    ):
        yield
