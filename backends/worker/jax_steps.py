"""Judges what a script computes through packages and transforms, such as Flax, Optax and `jax.grad`.

Each primitive is held to NumPy on its observed inputs, and each program of several to its own primitives.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

import jax_executions
from array_entries import profiled
from array_twin import is_inexact
from comparisons import Comparisons
from error_norms import TILE
from jax_custom import AUTODIFF, watching_custom_rules
from jax_deferred import Deferred
from jax_executions import current_place, in_steps
from jax_optimizers import watching_optimizers
from jax_references import REFERENCES
from jax_replay import apply, evaluate, is_key, lifted
from jax_twin import ResultTwin, on_host
from recording import InexpressibleError, Recording
from shadow import Noise


def held(value: Any, aval: Any) -> Any:
    """A copy on the host, since the call may be given the array to overwrite."""
    return jax.numpy.copy(value) if is_key(value) else lifted(np.array(value, aval.dtype))


class Steps:
    def __init__(self, watcher: Any, comparisons: Comparisons) -> None:
        self.watcher = watcher
        self.recording: Recording = watcher.recording
        self.comparisons = comparisons
        self.is_in_program = False

    def is_on(self) -> bool:
        return bool(self.watcher.thread.sees_parts)

    def add(self, api: str, function: str, reference: str, twin: ResultTwin, module: str = "") -> None:
        heading = {**self.comparisons.heading(api, function, reference), **current_place(self.recording)}
        # A compiled call and its twin share a custom rule, so their agreement does not decide it.
        is_aside = self.recording.is_aside and reference != AUTODIFF
        heading["module"] = module or heading["module"]
        self.comparisons.add({**heading, "is_aside": is_aside}, twin)

    def primitive(self, equation: Any, inputs: Sequence[Any], run: Callable[[], Any]) -> Any:
        name = equation.primitive.name
        api, dtypes = f"jax.lax.{name.replace('-', '_')}", [each.aval.dtype for each in equation.outvars]
        if not dtypes or any(map(is_key, inputs)):
            return run()
        with self.watcher.inside(sees_parts=False):
            wide = [held(value, atom.aval) for value, atom in zip(inputs, equation.invars)]
            made = run()
            # XLA in float64 is no reference for an integer, nor for a callback, which must not run again.
            if equation.effects or not (name in REFERENCES or all(map(is_inexact, dtypes))):
                self.recording.pass_over(api, "no reference")
                return made
            is_large = any(math.prod(each.aval.shape) > TILE for each in equation.outvars)
            try:
                twin = ResultTwin(
                    made[0], None, lambda noise: apply(equation, wide, noise), is_large=is_large
                )
                self.add(api, "", "its formula", twin)
            except InexpressibleError as reason:
                self.recording.pass_over(api, str(reason))
        return made

    def program(self, name: str, closed: Any, inputs: Sequence[Any], run: Callable[[], Any]) -> Any:
        if any(each.effects and each.outvars for each in closed.jaxpr.eqns):
            self.recording.pass_over(name, "an effect that must not happen twice")
            return run()
        was_in_program, self.is_in_program = self.is_in_program, True
        try:
            with profiled(None):
                stepwise = in_steps(closed, inputs)
        finally:
            self.is_in_program = was_in_program
        # Only the outermost program is compiled as one.
        if was_in_program or self.recording.is_aside:
            return stepwise, None, None, []
        with self.watcher.inside(sees_parts=False):
            wide = [held(value, each.aval) for value, each in zip(inputs, closed.jaxpr.invars)]
            stepwise = [np.array(on_host(each)) for each in stepwise]
            made = run()

            def replay(noise: Noise) -> Any:
                return evaluate(closed, wide, noise)

            self.add("jax.jit", name, "the uncompiled call", ResultTwin(made[0], stepwise, replay))
        return made


@contextlib.contextmanager
def watching(watcher: Any, comparisons: Comparisons) -> Iterator[bool]:
    """Yields whether this release of JAX lets its computations be seen."""
    if not jax_executions.is_possible():
        yield False
        return
    watcher.recording.module = lambda: current_place(watcher.recording)["module"]
    steps, deferred = Steps(watcher, comparisons), Deferred(watcher)
    with (
        jax_executions.watching(watcher.recording, steps),
        watching_custom_rules(deferred, steps.add),
        watching_optimizers(deferred, steps.add),
    ):
        try:
            yield True
        finally:
            deferred.finish()
