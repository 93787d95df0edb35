"""Records the models that a script runs on a runtime of ONNX.

Each node runs alone on the same runtime, from the inputs that it then has, and is recorded as a call. The
results that the script really got are compared with those. LIBRARY_watch.py finds the runs.
"""

from __future__ import annotations

import contextlib
import importlib
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import exports
from comparisons import Comparisons
from onnx_calls import OnnxTensors
from onnx_nodes import Graph, Node, Values
from onnx_twin import BY_NODES, graph_twin, narrowed, node_twin
from onnx_unseen import UnseenErrors
from recording import InexpressibleError, Json, Operands, Recording
from runner import describe
from trail import Trail

WHOLE_GRAPH = "onnx.Graph"
REFERENCE = "ONNX's reference implementation"
RANDOM = "nodes that draw random numbers, which each run draws anew"
# A described node of up to this many elements is held to the reference implementation too. That decides it
# where no description has its options.
LARGEST_FOR_BOTH = 1 << 14

# Takes a graph, its inputs, and the outputs that the script got.
OnRun = Callable[[Graph, Values, Values], None]


def tensors(setup: Json) -> OnnxTensors:
    return OnnxTensors(setup)


def code_of(source: bytes | str, file: str, _recording: Recording) -> types.CodeType:
    return compile(source, file, "exec", dont_inherit=True)


def is_random(node: Node, inputs: Values) -> bool:
    is_training = node.operator == "Dropout" and any(np.any(inputs.get(n)) for n in node.proto.input[2:])
    return is_training or node.operator.startswith(("Random", "Bernoulli", "Multinomial"))


class Recorder:
    def __init__(self, recording: Recording) -> None:
        assert isinstance(recording.library, OnnxTensors)
        self.recording, self.tensors = recording, recording.library
        self.comparisons = Comparisons(recording)
        self.trail = Trail(recording)
        self.has_drawn = False
        # For each call: whether it has an error that no run's results have shown.
        self.is_unseen: dict[int, bool] = {}

    def is_described(self, api: str) -> bool:
        return api in self.recording.described and not self.recording.is_listed(api, "partly_described")

    def record(self, graph: Graph, node: Node, inputs: Values, unseen: UnseenErrors) -> list[Any]:
        """Runs one node. What the runtime raises is recorded, and raised."""
        recording, runtime = self.recording, graph.runtime
        # The values of a model stay out of saved files, and one node is no model.
        place = node.name if len(graph.nodes) > 1 else ""
        state = {"device": runtime.device, "modes": list(runtime.modes), "module": place}
        is_draw = is_random(node, inputs)
        self.has_drawn |= is_draw
        is_small = sum(np.size(x) for x in inputs.values() if isinstance(x, np.ndarray)) <= LARGEST_FOR_BOTH
        may_have_twin = recording.is_judging and not is_draw and (is_small or not self.is_described(node.api))
        made: Values = {}
        covered: set[str] = set()
        reason = ""
        try:
            for arguments, keywords, names in self.tensors.calls_of(node, graph.opsets[""], inputs):
                operands = Operands(self.tensors)
                seen, is_new = recording.begin(operands.step(node.api, arguments, keywords), operands, state)
                with recording.running(seen.number) if is_new else contextlib.nullcontext():
                    made = made or self.run(graph, node, inputs)
                own = {name: made[name] for name in names}
                has_twin = may_have_twin and self.compare(graph, node, inputs, own, place, seen.number)
                if is_new:
                    decides = "all" if has_twin else ""
                    recording.end(seen.number, list(own.values()), is_draw=is_draw, twin_decides=decides)
                covered.update(names)
                if recording.is_judging:
                    unseen.add(node, inputs, made, seen.number)
        except InexpressibleError as error:
            reason = str(error)
        made = made or self.run(graph, node, inputs)
        rest = {name: x for name, x in made.items() if name not in covered}
        if rest and not is_draw and not self.compare(graph, node, inputs, rest, place, None):
            recording.pass_over(node.api, reason)
        return list(made.values())

    def run(self, graph: Graph, node: Node, inputs: Values) -> Values:
        made = dict(zip(node.outputs, graph.run_alone(node, inputs)))
        graph.note_dtypes(made)
        return made

    def compare(
        self, graph: Graph, node: Node, inputs: Values, made: Values, place: str, call: int | None
    ) -> bool:
        """Returns false where the reference implementation cannot run the node."""
        try:
            twin = node_twin(graph, node, inputs, made)
        except Exception:
            return False
        heading = self.comparisons.heading(node.api, "", REFERENCE, place)
        self.comparisons.add(heading if call is None else {**heading, "stands_for": call}, twin)
        return True

    def on_run(self, graph: Graph, inputs: Values, outputs: Values) -> None:
        self.has_drawn, unseen = False, UnseenErrors(graph)
        if self.trail.is_on:
            self.trail.add(WHOLE_GRAPH, list(inputs.values()), {}, list(outputs.values()))
        by_nodes = graph.run_by_nodes(inputs, lambda node, x: self.record(graph, node, x, unseen))
        for call, is_unseen in unseen.verdicts(inputs):
            before = self.is_unseen.get(call)
            self.is_unseen[call] = is_unseen and before is not False
            if self.is_unseen[call] != bool(before):
                self.recording.write(unseen=call, holds=self.is_unseen[call])
        twin = graph_twin(graph, inputs, outputs, by_nodes)
        twin.doubt = RANDOM if self.has_drawn else ""
        heading = self.comparisons.heading(WHOLE_GRAPH, "", BY_NODES)
        self.comparisons.add(
            heading, twin, (lambda _: narrowed(graph, inputs)) if len(graph.nodes) > 1 else None
        )
        exports.compare(self.comparisons, graph, inputs)


@contextlib.contextmanager
def watching_runs(recording: Recording, on_run: OnRun) -> Iterator[None]:
    """Calls `on_run` after each of the script's runs of a model. No fault in it may end the script."""

    def guarded(graph: Graph, inputs: Values, outputs: Values) -> None:
        with recording.lock, recording.compiling():
            try:
                on_run(graph, inputs, outputs)
            except Exception as error:
                recording.pass_over(WHOLE_GRAPH, f"a node that cannot run alone ({describe(error)})")

    with importlib.import_module(f"{recording.setup['library']}_watch").watching(recording, guarded):
        yield


def watching(recording: Recording) -> contextlib.AbstractContextManager[None]:
    return watching_runs(recording, Recorder(recording).on_run)
