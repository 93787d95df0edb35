"""JAX's derivatives and relations. shared_transforms.py gives the rules for these functions."""

from __future__ import annotations

from typing import Any

import jax
import numpy

from shared_transforms import Axes, Function, Positions, Tensors, as_function_of, changed_along, changed_at
from shared_transforms import sensitivity as sensitivity


def gradient_of(f: Function, arguments: Tensors, seed: Any, by: int) -> Any:
    pull_back = jax.vjp(as_function_of(f, arguments, by), arguments[by])[1]
    if jax.numpy.iscomplexobj(seed) or jax.numpy.iscomplexobj(arguments[by]):
        # A formula's gradient is the direction of steepest ascent, and JAX's is its conjugate.
        return pull_back(seed.conj())[0].conj()
    return pull_back(seed)[0]


def tangent_of(f: Function, arguments: Tensors, seed: Any, by: int) -> Any:
    return jax.jvp(as_function_of(f, arguments, by), (arguments[by],), (seed,))[1]


def with_rows_rotated(
    f: Function, arguments: Tensors, axes: Axes, output_axis: int, rows: int, at: int
) -> Any:
    rotated = changed_along(arguments, axes, lambda x, axis: jax.numpy.roll(x, at, axis))
    return jax.numpy.roll(f(*rotated), rows - at, output_axis)


def under_vmap(f: Function, arguments: Tensors, axes: Axes, output_axis: int) -> Any:
    batched = changed_along(arguments, axes, lambda x, axis: jax.numpy.expand_dims(x, axis + 1))
    return jax.vmap(lambda *row: f(*row).squeeze(output_axis), axes, output_axis)(*batched)


def in_wider_dtype(f: Function, arguments: Tensors, where: Positions, dtype: Any = None) -> Any:
    wide = changed_at(
        arguments, where, lambda x: x.astype("complex128" if x.dtype.kind == "c" else "float64")
    )
    return f(*wide).astype(f(*arguments).dtype if dtype is None else dtype)


def on_meta_device(f: Function, arguments: Tensors) -> Any:
    y = jax.eval_shape(f, *arguments)
    return jax.numpy.zeros(y.shape, y.dtype)


def nudged(x: Any, run: int) -> Any:
    signs = numpy.sin(numpy.arange(x.size) * run + run)
    return x * (1 + 2 * float(jax.numpy.finfo(x.dtype).eps) * signs).reshape(x.shape).astype(x.dtype)


def largest_gap(centre: Any, others: Tensors) -> Any:
    # Multiplying by 1 turns booleans into integers.
    results = jax.numpy.stack([centre, *others]) * 1
    return abs(results[1:] - results[0]).max(0)


def with_gradients(f: Function) -> Function:
    def is_float(x: Any) -> bool:
        return isinstance(x, jax.Array) and bool(jax.numpy.issubdtype(x.dtype, jax.numpy.floating))

    def run(*arguments: Any) -> Any:
        def loss(*inputs: Any) -> Any:
            outputs = f(*inputs)
            terms = [y.ravel() * (numpy.arange(y.size) % 5 - 1.5) for y in outputs if is_float(y)]
            return sum(term.sum() for term in terms), outputs

        by = [i for i, x in enumerate(arguments) if is_float(x) and not x.weak_type]
        gradients, outputs = jax.grad(loss, by, has_aux=True)(*arguments)
        return {"outputs": outputs, "gradients": gradients}

    return run
