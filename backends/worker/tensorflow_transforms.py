"""TensorFlow's derivatives and relations. shared_transforms.py gives the rules for these functions."""

from __future__ import annotations

from typing import Any

import numpy
import tensorflow as tf

from shared_transforms import Axes, Function, Positions, Tensors, changed_along, changed_at, row_pieces
from shared_transforms import scaled_by_four as scaled_by_four
from shared_transforms import sensitivity as sensitivity


def gradient_of(f: Function, arguments: Tensors, seed: Any, by: int) -> Any:
    with tf.GradientTape() as tape:
        tape.watch(arguments[by])
        y = f(*arguments)
    # Where an op has no derivative, converting None raises.
    return tf.convert_to_tensor(tape.gradient(y, arguments[by], seed))


def tangent_of(f: Function, arguments: Tensors, seed: Any, by: int) -> Any:
    with tf.autodiff.ForwardAccumulator(arguments[by], seed) as accumulator:
        y = f(*arguments)
    return tf.convert_to_tensor(accumulator.jvp(y))


def in_pieces(f: Function, arguments: Tensors, axes: Axes, output_axis: int, rows: int, at: int = 0) -> Any:
    def take(x: Any, axis: int, start: int, count: int) -> Any:
        return tf.gather(x, tf.range(start, start + count), axis=axis)

    return tf.concat(row_pieces(f, arguments, axes, rows, at, take), output_axis)


def with_rows_rotated(
    f: Function, arguments: Tensors, axes: Axes, output_axis: int, rows: int, at: int
) -> Any:
    rotated = changed_along(arguments, axes, lambda x, axis: tf.roll(x, at, axis))
    return tf.roll(f(*rotated), rows - at, output_axis)


def widened(x: Any) -> Any:
    return tf.cast(x, tf.complex128 if x.dtype.is_complex else tf.float64)


def in_wider_dtype(f: Function, arguments: Tensors, where: Positions, dtype: Any = None) -> Any:
    return tf.cast(f(*changed_at(arguments, where, widened)), f(*arguments).dtype if dtype is None else dtype)


def nudged(x: Any, run: int) -> Any:
    epsilon = float(numpy.spacing(x.dtype.real_dtype.as_numpy_dtype(1)))
    signs = numpy.sin(numpy.arange(x.shape.num_elements()) * run + run)
    return x * (1 + 2 * epsilon * signs).reshape(x.shape).astype(x.dtype.as_numpy_dtype)


def largest_gap(centre: Any, others: Tensors) -> Any:
    results = widened(tf.stack([centre, *others]))
    return tf.reduce_max(tf.abs(results[1:] - results[0]), 0)


def with_gradients(f: Function) -> Function:
    def run(*arguments: Any) -> Any:
        inputs = [x for x in arguments if tf.is_tensor(x) and x.dtype.is_floating]
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = f(*arguments)
        reached = [y for y in outputs if tf.is_tensor(y) and y.dtype.is_floating]
        counts = [numpy.arange(tf.size(y)).reshape(y.shape) for y in reached]
        seeds = [tf.constant(count % 5 - 1.5, y.dtype) for count, y in zip(counts, reached)]
        slopes = tape.gradient(reached, inputs, seeds, tf.UnconnectedGradients.ZERO)
        return {"outputs": outputs, "gradients": [tf.convert_to_tensor(each) for each in slopes]}

    return run
