"""Records the gradients and tangents that enter and leave each call under a tape or an accumulator.

A tap is an identity whose derivative is noted and handed on. One stands before each float argument of a call,
and one behind each float result.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
import tensorflow as tf
from tensorflow.python.eager import record

from array_following import called_with
from array_twin import is_inexact, on_host, widened
from recording import Recording

SECOND = "a second derivative, of which only a stand-in was tested"
TRACED = "a derivative that was traced into a graph, of which only a stand-in was tested"
# The tangent of a call may differ by this many roundings from the sum of those by each argument.
SUM_ROUNDINGS = 16
# Notes a derivative. It takes its mode, and the tensor.
Note = Callable[[str, Any], None]


def is_eager(value: Any) -> bool:
    return isinstance(value, tf.__internal__.EagerTensor)


def is_varied(value: Any) -> bool:
    return is_eager(value) and is_inexact(value.dtype.name)


def is_watching() -> bool:
    return bool(record.could_possibly_record())


def tapped(x: Any, note: Note) -> Any:
    def hand_on(mode: str, derivative: Any) -> list[Any]:
        note(mode, derivative)
        return [derivative]

    with record.stop_recording():
        y = tf.raw_ops.Identity(input=x)
    backward, forward = (functools.partial(hand_on, mode) for mode in ("reverse", "forward"))
    record.record_operation("Identity", [y], [x], backward, forward)
    return y


@dataclasses.dataclass(eq=False)
class Tapped:
    """One call, and the derivatives at its arguments and results, by their numbers, in the present pass."""

    api: str
    # It records a pass's derivatives, and takes this call and the mode.
    judge: Callable[[Tapped, str], None]
    # The number of the recorded call, if it is no formula.
    number: int | None = None
    at_inputs: dict[int, Any] = dataclasses.field(default_factory=dict)
    at_outputs: dict[int, Any] = dataclasses.field(default_factory=dict)
    # The mode of a derivative that is being differentiated itself. Its steps then reach the taps too.
    inner_mode: str = ""
    gap: str = ""


class Tapes:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.reached: dict[Tapped, None] = {}
        # The compiled functions that have run while a derivative could be taken through them.
        self.compiled: set[str] = set()
        # The calls whose gradients were computed under another tape or an accumulator.
        self.watched: list[Tapped] = []

    def note(self, call: Tapped, is_output: bool, i: int, mode: str, derivative: Any) -> None:
        if derivative is None:
            return
        self.reached[call] = None
        place = call.at_outputs if is_output else call.at_inputs
        if not tf.executing_eagerly():
            call.gap = TRACED
            return
        if i in place:
            call.inner_mode = mode
        with record.stop_recording():
            place[i] = tf.convert_to_tensor(derivative)

    def through_taps(self, call: Tapped, inputs: dict[int, Any], run: Callable[[dict[int, Any]], Any]) -> Any:
        """`run` makes the call, and takes a stand-in for the id of each of the `inputs`."""
        result = run(
            {id(x): tapped(x, functools.partial(self.note, call, False, i)) for i, x in inputs.items()}
        )
        outputs = list(enumerate(self.recording.tensors_in(result)))
        taps = {
            id(y): tapped(y, functools.partial(self.note, call, True, i)) for i, y in outputs if is_varied(y)
        }
        return tf.nest.map_structure(lambda each: taps.get(id(each), each), result) if taps else result

    def flush(self, mode: str) -> None:
        """Records the derivatives that have passed the taps. Must run after each pass."""
        calls, self.reached = self.reached, {}
        for call in calls:
            gap = call.gap or (SECOND if call.inner_mode else "")
            if gap:
                self.pass_over(call, gap, [call.inner_mode, mode] if call.inner_mode else [mode])
            else:
                call.judge(call, mode)
            call.at_inputs, call.at_outputs, call.gap = {}, {}, ""
            if mode == "forward" or is_watching():
                call.inner_mode = mode
            if mode == "reverse" and is_watching() and not self.recording.is_aside:
                self.watched.append(call)

    def pass_over(self, call: Tapped, reason: str, modes: list[str]) -> None:
        self.recording.pass_over(call.api, reason)
        if call.number is not None:
            self.recording.write(derivative=call.number, modes=modes)

    def before_reading(self, mode: str) -> None:
        """Names what a derivative may pass through unseen, before the script reads one."""
        if self.recording.is_aside:
            return
        while self.compiled:
            self.recording.pass_over(self.compiled.pop(), "a derivative that is taken from outside it")
        while self.watched:
            self.pass_over(self.watched.pop(), SECOND, ["reverse", mode])

    def judge_call(self, function: Any, given: Any, inputs: dict[int, Any], call: Tapped, mode: str) -> None:
        """`given` has the call's arguments and keywords."""
        entry = functools.partial(self.recording.gradient_entry, call.api)
        if mode == "forward":
            for output, tangent in call.at_outputs.items():
                for i, part in self.tangents_by_input(function, given, inputs, call, output, tangent).items():
                    seed, result = entry(call.at_inputs[i]), entry(part)
                    if seed and result:
                        self.recording.write(
                            tangent=call.number, input=i, tensor=seed, output=output, result=result
                        )
        elif not call.at_inputs or not call.at_outputs:
            self.recording.pass_over(call.api, "an argument that needs a gradient and gets none")
        else:
            for output, seed in call.at_outputs.items():
                slopes = call.at_inputs
                if len(call.at_outputs) > 1:
                    slopes = self.gradients_by_output(function, given, inputs, call, output)
                entries = [[i, entry(each)] for i, each in slopes.items()]
                if (own := entry(seed)) and all(each for _, each in entries):
                    self.recording.write(gradient=call.number, tensor=own, output=output, slopes=entries)
            if len(call.at_outputs) > 1:
                parts = [self.gradients_by_output(function, given, inputs, call, i) for i in call.at_outputs]
                for i, whole in call.at_inputs.items():
                    self.require_sum(call, whole, [each[i] for each in parts])

    def require_sum(self, call: Tapped, whole: Any, parts: list[Any]) -> None:
        """The engine judges a derivative's parts one by one, so the script's own must be their sum."""
        terms, limits = np.stack([widened(on_host(x)) for x in parts]), ml_dtypes.finfo(on_host(whole).dtype)
        with np.errstate(all="ignore"):
            room = SUM_ROUNDINGS * float(limits.eps) * abs(terms).sum(0) + float(limits.tiny)
            own, total = widened(on_host(whole)), terms.sum(0)
            is_sum = (abs(own - total) <= room) | (own == total) | (np.isnan(own) & np.isnan(total))
        if not is_sum.all():
            self.recording.pass_over(call.api, "a derivative that is not the sum of its parts")

    def gradients_by_output(
        self, function: Any, given: Any, inputs: dict[int, Any], call: Tapped, output: int
    ) -> dict[int, Any]:
        copies = {i: tf.constant(on_host(x)) for i, x in inputs.items()}
        with tf.GradientTape() as tape:
            tape.watch(copies)
            made = called_with(function, given[0], given[1], {id(inputs[i]): x for i, x in copies.items()})
        y, seed = self.recording.tensors_in(made)[output], tf.constant(on_host(call.at_outputs[output]))
        slopes = tape.gradient(y, {i: copies[i] for i in call.at_inputs}, seed, tf.UnconnectedGradients.ZERO)
        return {i: tf.convert_to_tensor(each) for i, each in slopes.items()}

    def tangents_by_input(
        self, function: Any, given: Any, inputs: dict[int, Any], call: Tapped, output: int, whole: Any
    ) -> dict[int, Any]:
        if len(call.at_inputs) == 1:
            return dict.fromkeys(call.at_inputs, whole)
        copies, parts = {i: tf.constant(on_host(x)) for i, x in inputs.items()}, {}
        for i, seed in call.at_inputs.items():
            with tf.autodiff.ForwardAccumulator(copies[i], tf.constant(on_host(seed))) as accumulator:
                made = called_with(
                    function, given[0], given[1], {id(inputs[k]): x for k, x in copies.items()}
                )
            y = self.recording.tensors_in(made)[output]
            parts[i] = tf.convert_to_tensor(accumulator.jvp(y, tf.UnconnectedGradients.ZERO))
        self.require_sum(call, whole, list(parts.values()))
        return parts
