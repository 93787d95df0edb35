"""Finds the nodes of the models that a script runs, for explainer.py."""

from __future__ import annotations

import contextlib
import functools
from typing import Any

import numpy as np

from array_twin import WideArrays
from explainer import Operand, Result, Steps
from onnx_nodes import Graph, Node, Values, in_float64, is_float
from onnx_recorder import WHOLE_GRAPH, is_random, watching_runs
from onnx_recorder import code_of as code_of
from onnx_recorder import tensors as tensors
from onnx_twin import is_off, narrowed
from recording import Recording
from shadow import Noise


class Explainer:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.steps = Steps(recording, WideArrays())
        # For each float of the present run: the step that made it, and its deviation or None.
        self.made: dict[str, tuple[int, Any]] = {}
        self.has_drawn = False

    def wide(self, name: str, x: Any) -> Any:
        deviation = self.made.get(name, (0, None))[1]
        return x if deviation is None else x + deviation

    def measure(self, graph: Graph, node: Node, inputs: Values) -> list[Any]:
        results = graph.run_alone(node, inputs)
        floats = [i for i, x in enumerate(results) if is_float(x) and x.size]
        self.has_drawn |= is_random(node, inputs)
        if not floats or is_random(node, inputs) or not self.steps.has_room(node.api):
            return results
        graph.note_dtypes(dict(zip(node.outputs, results)))
        values, noise = {name: in_float64(x) for name, x in inputs.items()}, Noise(self.steps.arrays)
        moved = {name: self.wide(name, x) for name, x in values.items()}
        local = wide = graph.replay_node(node, values, noise)
        if any(moved[name] is not x for name, x in values.items()):
            wide = graph.replay_node(node, moved, noise)
        operands = [
            Operand(values[name], x.dtype, self.made[name][:1] if name in self.made else ())
            for name, x in inputs.items()
            if is_float(x) and x.size
        ]
        heading = {
            "module": node.name,
            "source": self.recording.source(),
            "api": node.api,
            "name": node.operator,
        }
        is_mask = any(is_float(x) and np.isinf(x).any() for n, x in inputs.items() if n in graph.constants)
        facts = {"is_backward": False, "is_auxiliary": False, "has_infinite_option": is_mask}
        for i in floats:
            line = {**heading, **facts, "call": self.steps.count}
            self.made[node.outputs[i]] = self.steps.add(line, operands, Result(results[i], local[i], wide[i]))
        return results

    def on_run(self, graph: Graph, inputs: Values, outputs: Values) -> None:
        self.made, self.has_drawn = {}, False
        roundoff = float(self.steps.arrays.limits(graph.runtime.held_as(np.dtype(np.float64))).eps)
        with np.errstate(all="ignore"):
            own = graph.run_by_nodes(inputs, functools.partial(self.measure, graph))
            self.steps.note_read([self.made[name][0] for name in outputs if name in self.made])
            wide = {name: self.wide(name, in_float64(own[name])) for name in outputs}
            differs = any(is_off(x, own[name], wide[name], roundoff) for name, x in outputs.items())
        if differs and not self.has_drawn:
            where = narrowed(graph, inputs).get("narrowing", "somewhere")
            self.recording.pass_over(
                WHOLE_GRAPH,
                f"a fault that vanishes when its nodes run one by one, {where}; `ulpfuzz judge` decides it",
            )


def watching(recording: Recording) -> contextlib.AbstractContextManager[None]:
    return watching_runs(recording, Explainer(recording).on_run)
