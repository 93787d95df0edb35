"""Finds the nodes whose errors a model's results cannot show.

A runtime's Erf may have no right digit near zero, which the 1 that GELU adds to it hides. Such a node fails
when it runs alone, and is still no fault of that model's run.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from array_twin import WideArrays
from onnx_nodes import Graph, Node, Values, in_float64, is_float
from shadow import Noise, Rounding, distance, shadows_of

# No element's error may pass this many times the dtype's epsilon, as a share of the tensor's typical size.
MOST_EPSILONS = 64
# A narrower dtype counts as float32 there, since 64 epsilons of bfloat16 are half of the value.
LARGEST_EPSILON = float(np.finfo(np.float32).eps)
# A result with no element off by this many epsilons of its own size is within its bound, and needs no excuse.
FEWEST_EPSILONS = 2
# An error that is within this many times an element's spread is at worst suspect, as in a compiled call.
MOST_SPREADS = 16


def small_error(graph: Graph, node: Node, inputs: Values, result: Any) -> Any:
    """The error of a function's result, if it is large only for elements near zero. Else None."""
    true = graph.by_reference(node, {name: in_float64(x) for name, x in inputs.items()})[0]
    if true.shape != result.shape or not np.isfinite(true).all():
        return None
    error = result - true
    own, held = (float(WideArrays.limits(x).eps) for x in (result.dtype, graph.runtime.held_as(result.dtype)))
    is_small = abs(error).max() <= MOST_EPSILONS * min(held, LARGEST_EPSILON) * np.sqrt(np.mean(true * true))
    return error if is_small and (abs(error) > FEWEST_EPSILONS * own * abs(true)).any() else None


class UnseenErrors:
    """Collects the errors of one run of a graph."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.errors: Values = {}
        # For each recorded call, the results that it gave.
        self.calls: dict[int, list[str]] = {}

    def add(self, node: Node, inputs: Values, made: Values, call: int) -> None:
        name = node.outputs[0]
        self.calls.setdefault(call, []).append(name)
        is_in_model = len(node.outputs) == 1 and len(self.graph.nodes) > 1
        if node.rounding is Rounding.FEW_ULPS and is_in_model and is_float(made[name]) and made[name].size:
            with np.errstate(all="ignore"), contextlib.suppress(Exception):
                if (error := small_error(self.graph, node, inputs, made[name])) is not None:
                    self.errors[name] = error

    def are_within_rounding(self, inputs: Values) -> bool:
        """Whether all the errors together move each result about as little as the graph's roundings do."""
        arrays = WideArrays()

        def results(noise: Noise, errors: Values | None = None) -> Values:
            values = self.graph.replay(inputs, noise, errors=errors)
            return {name: values[name] for name in self.graph.outputs}

        with np.errstate(all="ignore"), contextlib.suppress(Exception):
            moved, shadows = results(Noise(arrays), self.errors), shadows_of(results, arrays)
            return all(
                (distance(arrays, moved[n], x) <= MOST_SPREADS * spread).all()
                for n, (x, spread) in shadows.items()
            )
        return False

    def verdicts(self, inputs: Values) -> Iterator[tuple[int, bool]]:
        """Yields each call, and whether it has an error that the results do not show."""
        are_unseen = bool(self.errors) and self.are_within_rounding(inputs)
        for call, names in self.calls.items():
            yield call, are_unseen and all(name in self.errors for name in names)
