"""The twin of a call of a jitted function, and its replay in float64. See twin.py and shadow.py."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from array_twin import ArrayTwin, ArrayWorld, replayed, wide, widened
from array_twin import contents_of as contents_of
from python_state import Description
from recording import InexpressibleError
from shadow import Noise, Rounding, rounding_by_name
from twin import Call, Twin, Watching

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
# XLA takes 30 ms to compile a primitive for each new shape, so NumPy replays the commonest.
IN_NUMPY: dict[str, Any] = {
    **{
        name: getattr(np, name)
        for name in ("add", "exp", "log", "sqrt", "sin", "cos", "tanh", "floor", "square")
    },
    "add_any": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
    "neg": np.negative,
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "gt": np.greater,
    "div": lambda a, b: a / b,
    "select_n": lambda which, *cases: np.choose(np.asarray(which, int), cases),
}
WITH_PARAMETERS: dict[str, Any] = {
    "reshape": lambda x, p: np.transpose(x, p["dimensions"] or range(x.ndim)).reshape(p["new_sizes"]),
    "transpose": lambda x, p: np.transpose(x, p["permutation"]),
    "squeeze": lambda x, p: np.squeeze(x, tuple(p["dimensions"])),
    "rev": lambda x, p: np.flip(x, tuple(p["dimensions"])),
    "reduce_sum": lambda x, p: np.sum(x, tuple(p["axes"])),
    "convert_element_type": lambda x, p: x if p["new_dtype"] == x.dtype else None,
    "slice": lambda x, p: x[
        tuple(map(slice, p["start_indices"], p["limit_indices"], p["strides"] or [1] * x.ndim))
    ],
    "broadcast_in_dim": lambda x, p: np.broadcast_to(
        np.expand_dims(x, tuple(set(range(len(p["shape"]))) - set(p["broadcast_dimensions"]))), p["shape"]
    ),
}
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


def on_host(value: Any) -> Any:
    return np.asarray(jax.random.key_data(value) if is_key(value) else value)


def evaluate(closed: Any, inputs: Sequence[Any], noise: Noise) -> list[Any]:
    """Runs a jaxpr primitive by primitive, with its control flow in Python, so that XLA fuses nothing."""
    jaxpr = getattr(closed, "jaxpr", closed)
    values = dict(
        zip([*jaxpr.constvars, *jaxpr.invars], [*map(lifted, getattr(closed, "consts", ())), *inputs])
    )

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
        inner = next(parameters[key] for key in ("jaxpr", "call_jaxpr", "fun_jaxpr") if key in parameters)
        return evaluate(inner, inputs, noise)
    if name == "cond":
        return evaluate(parameters["branches"][int(inputs[0])], inputs[1:], noise)
    if name == "while":
        tests, ends = parameters["cond_nconsts"], parameters["cond_nconsts"] + parameters["body_nconsts"]
        carried = inputs[ends:]
        while evaluate(parameters["cond_jaxpr"], inputs[:tests] + carried, noise)[0]:
            carried = evaluate(parameters["body_jaxpr"], inputs[tests:ends] + carried, noise)
        return carried
    if name == "scan" and parameters["length"] > 0:
        return scan(parameters, inputs, noise)
    if equation.effects and not equation.outvars:
        return []

    def run(values: list[Any], is_wide: bool) -> list[Any]:
        given = {
            key: wide(each) if is_wide and isinstance(each, np.dtype) else each
            for key, each in parameters.items()
        }
        if is_wide and values and values[-1].dtype == np.float64:
            result = IN_NUMPY[name](*values) if name in IN_NUMPY else None
            result = WITH_PARAMETERS[name](values[0], given) if name in WITH_PARAMETERS else result
            if result is not None:
                return [np.asarray(result)]
        results = equation.primitive.bind(*values, **given)
        results = results if equation.primitive.multiple_results else [results]
        return [each if is_key(each) else np.asarray(each) for each in results]

    typed = [(value, atom.aval.dtype) for value, atom in zip(inputs, equation.invars)]
    return replayed(run, typed, [each.aval.dtype for each in equation.outvars], rounding_of(name), noise)


@functools.cache
def rounding_of(name: str) -> Rounding | None:
    return None if name in ON_BITS else rounding_by_name(name, ROUNDINGS, Rounding.BACKWARD)


def scan(parameters: Any, inputs: list[Any], noise: Noise) -> list[Any]:
    constants, count = parameters["num_consts"], parameters["num_carry"]
    carried, rows = inputs[constants : constants + count], {}
    for i in range(parameters["length"])[:: -1 if parameters["reverse"] else 1]:
        items = [each[i] for each in inputs[constants + count :]]
        results = evaluate(parameters["jaxpr"], inputs[:constants] + carried + items, noise)
        carried, rows[i] = results[:count], results[count:]
    columns = zip(*(rows[i] for i in sorted(rows)))
    return carried + [(jax.numpy if is_key(each[0]) else np).stack(each) for each in columns]


def as_traced(call: Call, args: Any, kwargs: Any) -> tuple[list[Any], dict[str, Any]]:
    """The arguments as a jitted function sees them, with an array for each number that is not static."""
    numbers, names = (
        {*np.atleast_1d(call.options.get(key) if call.options.get(key) is not None else []).tolist()}
        for key in ("static_argnums", "static_argnames")
    )
    parameters: list[str] = []
    with contextlib.suppress(TypeError, ValueError):
        parameters = list(inspect.signature(call.plain).parameters)
    numbers = {each % len(args) if each < 0 else each for each in numbers}
    numbers |= {i for i, name in enumerate(parameters) if name in names}
    names |= {name for i, name in enumerate(parameters) if i in numbers}

    def traced(value: Any) -> Any:
        return jax.tree_util.tree_map(jax.numpy.asarray, value)

    positional = [each if i in numbers else traced(each) for i, each in enumerate(args)]
    return positional, {name: each if name in names else traced(each) for name, each in kwargs.items()}


class JaxTwin(ArrayTwin):
    refusals = (
        "Concretization",
        "NonConcrete",
        "Tracer",
        "traced array",
        "static",
        "UNIMPLEMENTED",
        "NotImplementedError",
        "deleted",
    )
    tensors = ArrayWorld(
        lambda value: isinstance(value, jax.Array),
        lambda value: type(value).__module__.startswith(("jax._src", "jaxlib")) and callable(value),
    )

    def __init__(self, call: Call, watching: Watching = contextlib.nullcontext) -> None:
        if any(
            isinstance(each, jax.core.Tracer) for each in jax.tree_util.tree_leaves((call.args, call.kwargs))
        ):
            raise InexpressibleError("run inside another transform")
        super().__init__(call, watching)
        self.jaxpr: Any = None
        with contextlib.suppress(Exception):
            self.jaxpr = self.aside(self.traced)
            # The compiled call may be given these arrays to overwrite.
            constants = [
                jax.numpy.copy(each) if is_key(each) else np.array(each) for each in self.jaxpr.consts
            ]
            self.jaxpr = type(self.jaxpr)(self.jaxpr.jaxpr, constants)

    def traced(self, plain: Any, args: Any, kwargs: Any) -> Any:
        args, kwargs = as_traced(self.call, args, kwargs)
        return jax.make_jaxpr(lambda: plain(*args, **kwargs))()

    def run_eagerly(self, plain: Any, args: Any, kwargs: Any, watching: Watching) -> dict[str, Any]:
        args, kwargs = as_traced(self.call, args, kwargs)
        with jax.disable_jit(), watching():
            result = plain(*args, **kwargs)
        return self.places_of(jax.tree_util.tree_map(jax.numpy.asarray, result))

    def places_of(self, result: Any) -> dict[str, Any]:
        leaves, _ = jax.tree_util.tree_flatten_with_path(result)
        places = {f"result{jax.tree_util.keystr(path)}": np.array(on_host(each)) for path, each in leaves}
        return places or {"result": Description(result)}

    def replay(self, noise: Noise) -> dict[str, Any]:
        if self.jaxpr is None or not isinstance(self.eager, dict):
            raise InexpressibleError("no jaxpr")
        before = jax.config.jax_enable_x64
        jax.config.update("jax_enable_x64", True)
        try:
            return dict(zip(self.eager, map(on_host, evaluate(self.jaxpr, [], noise))))
        finally:
            jax.config.update("jax_enable_x64", before)


def create(call: Call, watching: Watching = contextlib.nullcontext) -> Twin:
    return JaxTwin(call, watching)
