"""Finds the primitives of a JAX script for explainer.py. Jitted functions run one primitive at a time."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

import jax_executions
from array_twin import WideArrays, is_inexact
from explainer import Operand, Result, Steps
from jax_executions import current_place, in_steps
from jax_onlooker import Onlooker
from jax_onlooker import code_of as code_of
from jax_onlooker import tensors as tensors
from jax_replay import apply, in_float64, is_key, lifted
from recording import InexpressibleError, Json, Recording
from shadow import Noise


@dataclasses.dataclass
class Entry:
    reference: Any
    step: int
    deviation: Any


class Explainer(Onlooker):
    def __init__(self, recording: Recording) -> None:
        super().__init__(recording)
        self.steps = Steps(recording, WideArrays())
        # By the id of each array that a step has made.
        self.entries: dict[int, Entry] = {}
        self.is_busy = False
        self.depth = 0

    def is_on(self) -> bool:
        with self.recording.lock:
            return not self.is_busy

    def facts_about(self, array: Any) -> Json:
        entry = self.entries.get(id(array))
        if entry is None:
            return {}
        self.steps.note_read([entry.step])
        norm = self.steps.norm(lifted(array))
        return {
            "error": self.steps.norm(entry.deviation) / norm if norm and entry.deviation is not None else 0.0
        }

    def program(self, name: str, closed: Any, inputs: Sequence[Any], run: Callable[[], Any]) -> Any:
        if closed.effects:
            self.recording.pass_over(name, "an effect, such as a callback or a print, so it ran as one step")
            return run()
        self.depth += 1
        try:
            results = in_steps(closed, inputs)
        finally:
            self.depth -= 1
        if not self.depth:
            self.add(name, closed, results)
        return results, None, None, []

    def primitive(self, equation: Any, inputs: Sequence[Any], run: Callable[[], Any]) -> Any:
        api = f"jax.lax.{equation.primitive.name.replace('-', '_')}"
        has_float = any(is_inexact(each.aval.dtype) for each in equation.outvars)
        if not has_float or equation.effects or any(map(is_key, inputs)) or not self.steps.has_room(api):
            return run()
        self.is_busy = True
        try:
            with np.errstate(all="ignore"):
                return self.measured(api, equation, inputs, run)
        finally:
            self.is_busy = False

    def measured(self, api: str, equation: Any, inputs: Sequence[Any], run: Callable[[], Any]) -> Any:
        dtypes = [each.aval.dtype for each in equation.invars]
        values = [lifted(np.array(each, dtype)) for each, dtype in zip(inputs, dtypes)]
        entries = [self.entries.get(id(each)) for each in inputs]
        deviations = [each and each.deviation for each in entries]
        made = run()
        try:
            with in_float64():
                local = wide = apply(equation, values, Noise(self.steps.arrays))
                if any(each is not None for each in deviations):
                    moved = [x if each is None else x + each for x, each in zip(values, deviations)]
                    wide = apply(equation, moved, Noise(self.steps.arrays))
        except InexpressibleError as reason:
            self.recording.pass_over(api, str(reason))
            return made
        operands = [
            Operand(x, dtype, [] if entry is None else [entry.step])
            for x, dtype, entry in zip(values, dtypes, entries)
            if is_inexact(dtype) and x.size
        ]
        heading = {
            **current_place(self.recording),
            "api": api,
            "call": self.steps.count,
            "is_auxiliary": False,
        }
        for array, *runs in zip(made[0], local, wide):
            if is_inexact(array.dtype) and array.size:
                is_cast = equation.primitive.name == "convert_element_type"
                name = f"the cast to {array.dtype}" if is_cast else equation.primitive.name
                step, deviation = self.steps.add(
                    {**heading, "name": name}, operands, Result(np.asarray(array), *runs)
                )
                reference = weakref.ref(array, functools.partial(self.entries.pop, id(array)))
                self.entries[id(array)] = Entry(reference, step, deviation)
        return made


@contextlib.contextmanager
def watching(recording: Recording) -> Iterator[None]:
    if not jax_executions.is_possible():
        recording.pass_over("jax", f"a release, {jax.__version__}, whose computations cannot be seen")
        yield
        return
    with jax_executions.watching(recording, Explainer(recording)):
        yield
