"""Replays a jaxpr in float64, primitive by primitive, for shadow.py."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from array_twin import is_inexact, replayed, wide, widened
from jax_references import results_in_numpy
from shadow import STEPS, TF32_ROUNDINGS, Noise, Rounding, Step, rounding_by_name

# By the primitive's name. Any other is BACKWARD.
ROUNDINGS = {
    Rounding.NONE: """
        abs neg sign floor ceil round clamp max min reduce_max reduce_min reduce_and reduce_or
        reduce_window_m* cumm* argm* eq ne lt le gt ge is_finite select_n and or not xor broadcast_in_dim
        reshape squeeze transpose rev *slice concatenate stack unstack split pad gather scatter
        scatter[-_]m[ai][nx] sort top_k copy* iota real imag conj complex stop_gradient device_put tile
        optimization_barrier""",
    Rounding.CORRECT: "add mul square convert_element_type",
    Rounding.DIFFERENCE: "sub",
    Rounding.FEW_ULPS: """
        div rem *sqrt cbrt *pow exp* log* sin* cos* tan* asin* acos* atan* erf* *gamma* bessel* zeta""",
}
# These add in their operand's own dtype, as the gradient of a half-precision bias does. XLA adds runs
# of 32 terms, which err this many times as much as one rounding.
SUMS = ("reduce_sum", "reduce_window_sum", "cumsum", "scatter-add")
NARROW_SUM_FACTOR = 4
ON_BITS = ("bitcast_convert_type", "nextafter", "reduce_precision")
CALLS = (
    "jit",
    "pjit",
    "closed_call",
    "core_call",
    "custom_jvp_call",
    "custom_vjp_call",
    "custom_vjp_call_jaxpr",
    "remat2",
    "checkpoint",
)


def is_key(value: Any) -> bool:
    return isinstance(value, jax.Array) and bool(jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key))


@contextlib.contextmanager
def in_float64() -> Iterator[None]:
    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", True)
    try:
        yield
    finally:
        jax.config.update("jax_enable_x64", before)


def values_of(closed: Any, inputs: Sequence[Any]) -> dict[Any, Any]:
    jaxpr = getattr(closed, "jaxpr", closed)
    return dict(zip([*jaxpr.constvars, *jaxpr.invars], [*getattr(closed, "consts", ()), *inputs]))


def evaluate(closed: Any, inputs: Sequence[Any], noise: Noise) -> list[Any]:
    """Runs a jaxpr primitive by primitive, with its control flow in Python, so that XLA fuses nothing."""
    jaxpr = getattr(closed, "jaxpr", closed)
    values = values_of(closed, inputs)
    values.update({each: lifted(values[each]) for each in jaxpr.constvars})

    def read(atom: Any) -> Any:
        return widened(np.asarray(atom.val, atom.aval.dtype)) if hasattr(atom, "val") else values[atom]

    for equation in jaxpr.eqns:
        values.update(zip(equation.outvars, apply(equation, [read(each) for each in equation.invars], noise)))
    return [read(each) for each in jaxpr.outvars]


def lifted(value: Any) -> Any:
    return value if is_key(value) else widened(np.asarray(value))


def apply(equation: Any, inputs: list[Any], noise: Noise) -> Sequence[Any]:
    name, parameters = equation.primitive.name, equation.params
    if name in CALLS:
        return evaluate(inner_jaxpr(equation), inputs, noise)
    if name in ("cond", "while") or (name == "scan" and parameters["length"] > 0):
        return run_control_flow(name, parameters, inputs, functools.partial(evaluate, noise=noise), stacked)
    if equation.effects and not equation.outvars:
        return []

    def run(values: list[Any], is_wide: bool) -> list[Any]:
        given = {
            key: wide(each) if is_wide and isinstance(each, np.dtype) else each
            for key, each in parameters.items()
        }
        avals = [each.aval for each in equation.outvars]
        if is_wide and (results := results_in_numpy(name, given, values, avals)) is not None:
            return list(results)
        results = equation.primitive.bind(*values, **given)
        results = results if equation.primitive.multiple_results else [results]
        return [each if is_key(each) else np.asarray(each) for each in results]

    typed = [(value, atom.aval.dtype) for value, atom in zip(inputs, equation.invars)]
    dtypes = [each.aval.dtype for each in equation.outvars]
    step = Step.EDGE if name == "convert_element_type" and not is_inexact(dtypes[0]) else STEPS.get(name)
    if step and noise.amplitude and "float" in str(typed[0][1]):
        typed[0] = noise.before_step(*typed[0], step), typed[0][1]
    is_narrow_sum = name in SUMS and str(dtypes[0]) in ("float16", "bfloat16")
    with noise.amplified(
        NARROW_SUM_FACTOR if is_narrow_sum else TF32_ROUNDINGS if uses_tf32(equation) else 1
    ):
        return replayed(run, typed, dtypes, rounding_of(name), noise)


@functools.cache
def rounding_of(name: str) -> Rounding | None:
    return None if name in ON_BITS else rounding_by_name(name, ROUNDINGS, Rounding.BACKWARD)


def uses_tf32(equation: Any) -> bool:
    """On a GPU, JAX multiplies float32 matrices in TF32 unless it is asked for the highest precision."""
    if equation.primitive.name not in ("dot_general", "conv_general_dilated"):
        return False
    is_lowered = jax.default_backend() == "gpu" and "HIGHEST" not in str(equation.params["precision"])
    return bool(is_lowered and equation.invars[0].aval.dtype == np.float32)


def inner_jaxpr(equation: Any) -> Any:
    return next(
        equation.params[key] for key in ("jaxpr", "call_jaxpr", "fun_jaxpr") if key in equation.params
    )


def stacked(rows: Sequence[Any]) -> Any:
    return (jax.numpy if is_key(rows[0]) else np).stack(rows)


def run_control_flow(
    name: str, parameters: Any, inputs: list[Any], run: Callable[[Any, list[Any]], list[Any]], stack: Any
) -> list[Any]:
    """Runs a `cond`, a `while` or a `scan` in Python. `run` takes one of its jaxprs, and inputs."""
    if name == "cond":
        return run(parameters["branches"][int(inputs[0])], inputs[1:])
    if name == "while":
        tests, ends = parameters["cond_nconsts"], parameters["cond_nconsts"] + parameters["body_nconsts"]
        carried = inputs[ends:]
        while run(parameters["cond_jaxpr"], inputs[:tests] + carried)[0]:
            carried = run(parameters["body_jaxpr"], inputs[tests:ends] + carried)
        return carried
    if "ft_in" in parameters:  # JAX 0.12 has a tree of the constants, the carry and the rows.
        constants, count, _ = (len(list(each)) for each in parameters["ft_in"].update(inputs).unpack())
    else:
        constants, count = parameters["num_consts"], parameters["num_carry"]
    carried, rows = inputs[constants : constants + count], {}
    for i in range(parameters["length"])[:: -1 if parameters["reverse"] else 1]:
        items = [each[i] for each in inputs[constants + count :]]
        results = run(parameters["jaxpr"], inputs[:constants] + carried + items)
        carried, rows[i] = results[:count], results[count:]
    return carried + list(map(stack, zip(*(rows[i] for i in sorted(rows)))))
