"""Follows TensorFlow's variables, indexing, tapes and accumulators for array_recorder.py."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import tensorflow as tf

from array_following import Following, called_with, swapped
from array_indexing import Indexing
from array_twin import on_host
from recording import InexpressibleError, Operands
from tensorflow_tapes import Tapes, Tapped, is_eager, is_varied, is_watching

# A variable's methods that write to it, and their names in array_indexing.py.
WRITES = {
    **dict.fromkeys(("assign", "scatter_update", "scatter_nd_update"), "set"),
    **{f"assign_{how}": how for how in ("add", "sub")},
    **{f"scatter_{how}": how for how in ("add", "sub", "mul", "div", "min", "max")},
    **{f"scatter_nd_{how}": how for how in ("add", "sub", "min", "max")},
}
# These compute nothing.
READS = ("numpy", "value", "read_value", "ref", "get_shape")
TAPE_CONTROLS = ("watch", "watched_variables", "reset")


def is_variable(value: Any) -> bool:
    return isinstance(value, tf.Variable) and tf.executing_eagerly() and value.dtype.is_numeric


class TensorFlowFollowing(Following):
    def __init__(self, watcher: Any) -> None:
        super().__init__(watcher)
        self.tapes = Tapes(self.recording)

    def is_operand(self, value: Any) -> bool:
        return super().is_operand(value) or is_variable(value)

    def read(self, value: Any) -> Any:
        return tf.convert_to_tensor(value) if is_variable(value) else value

    def compiled(self, api: str) -> None:
        if is_watching():
            self.tapes.compiled.add(api)

    def recorded(self, api: str, number: int, operands: Operands, function: Any) -> Any:
        if not is_watching():
            return function
        inputs = {i: each for i, each in enumerate(operands.tensors) if is_varied(each)}

        def run(*args: Any, **kwargs: Any) -> Any:
            call = Tapped(
                api, functools.partial(self.tapes.judge_call, function, (args, kwargs), inputs), number
            )
            result = self.tapes.through_taps(
                call, inputs, functools.partial(called_with, function, args, kwargs)
            )
            self.tapes.flush("forward")
            return result

        return run

    def item(self, owner: Any, index: Any) -> Any:
        indexing = Indexing(self.recording, "tf.Tensor.__getitem__")

        def judge(call: Tapped, mode: str) -> None:
            with indexing.or_gap():
                if not call.at_inputs or not call.at_outputs:
                    raise InexpressibleError("an argument that needs a gradient and gets none")
                (before,), (after,) = call.at_inputs.values(), call.at_outputs.values()
                if mode == "forward":
                    indexing.picked(before, plain_index, after, "its tangent")
                else:
                    zeros = np.zeros(x.shape, x.dtype.as_numpy_dtype)
                    # The sign of a gradient's zero means nothing, and adding zero removes it.
                    observed = tf.constant(on_host(before) + zeros)
                    indexing.updated(zeros, plain_index, "add", after, observed, "its gradient")

        with self.recording.lock, self.watcher.inside(sees_parts=False):
            x, plain_index = self.read(owner), swapped(index, self.read)
            # A list has one item for each axis, unless NumPy's behaviour is on, which also adds `astype`.
            if isinstance(index, list) and not hasattr(x, "astype"):
                plain_index = tuple(plain_index)
            if is_watching() and is_varied(x):
                call = Tapped(indexing.api, judge)
                result = self.tapes.through_taps(call, {0: x}, lambda taps: taps[id(x)][index])
                self.tapes.flush("forward")
            else:
                result = x[index]
            with indexing.or_gap():
                indexing.picked(x, plain_index, result)
        if is_variable(owner):
            # A slice of a variable has this method too.
            assign = functools.partial(self.assign_slice, owner, index)
            result.assign = functools.partial(self.write, owner, "__getitem__.assign", plain_index, assign)
        return result

    def assign_slice(self, variable: Any, index: Any, *args: Any, **kwargs: Any) -> Any:
        return variable[index].assign(*args, **kwargs)

    def write(self, variable: Any, name: str, index: Any, bound: Any, *args: Any, **kwargs: Any) -> Any:
        indexing = Indexing(self.recording, f"tf.Variable.{name}")
        with self.recording.lock, self.watcher.inside(sees_parts=False):
            before = np.array(on_host(variable))
            # An argument may be the variable itself.
            given = [self.read(each) for each in (*args, *kwargs.values())]
            result = bound(*args, **kwargs)
            with indexing.or_gap():
                if kwargs.keys() & {"name", "use_locking", "read_value"} and not args:
                    raise InexpressibleError("its arguments in another order")
                values = given[0]
                if name.startswith("scatter_nd"):
                    if "indices" in kwargs:
                        given = [kwargs["indices"], self.read(kwargs["updates"])]
                    index, values = tuple(np.moveaxis(on_host(given[0]), -1, 0)), given[1]
                elif name.startswith("scatter"):
                    index, values = on_host(values.indices), values.values
                after = tf.constant(on_host(variable))
                if name == "assign":
                    # A variable of unknown shape takes that of the value.
                    before = np.zeros(np.shape(values), before.dtype)
                values = values if is_eager(values) else tf.convert_to_tensor(values, variable.dtype)
                indexing.updated(before, index, WRITES.get(name, "set"), values, after, "the variable")
        return result

    def gradient(self, bound: Any, *args: Any, **kwargs: Any) -> Any:
        with self.recording.lock, self.watcher.inside(sees_parts=False):
            self.tapes.before_reading("reverse")
            result = bound(*args, **kwargs)
            self.tapes.flush("reverse")
        return result

    def jacobian(self, bound: Any, *args: Any, **kwargs: Any) -> Any:
        self.recording.pass_over(f"tf.GradientTape.{bound.__name__}", "a batch of backward passes")
        return self.gradient(bound, *args, **kwargs)

    def jvp(self, bound: Any, *args: Any, **kwargs: Any) -> Any:
        self.tapes.before_reading("forward")
        return self.watcher.unwatched(bound, args, kwargs)

    def method(self, owner: Any, name: str, bound: Any) -> Any:
        def unwatched(*args: Any, **kwargs: Any) -> Any:
            return self.watcher.unwatched(bound, args, kwargs)

        if isinstance(owner, tf.GradientTape):
            ways = {"gradient": self.gradient, "jacobian": self.jacobian, "batch_jacobian": self.jacobian}
            if name in ways:
                return functools.partial(ways[name], bound)
            return unwatched if name in TAPE_CONTROLS else None
        if isinstance(owner, tf.autodiff.ForwardAccumulator) and name == "jvp":
            return functools.partial(self.jvp, bound)
        if is_variable(owner) and name in WRITES:
            return functools.partial(self.write, owner, name, ..., bound)
        if is_variable(owner) and name in READS:
            return unwatched
        return bound if isinstance(bound, functools.partial) and bound.func == self.write else None


def create(watcher: Any) -> Following:
    return TensorFlowFollowing(watcher)
