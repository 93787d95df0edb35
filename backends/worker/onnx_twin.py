"""A whole graph's results beside those of its nodes, each run alone. See twin.py."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx

from array_twin import ArrayWorld, WideArrays
from array_twin import contents_of as contents_of
from onnx_graphs import model_of
from onnx_nodes import Graph, Node, Runtime, Values, in_float64, is_float
from recording import InexpressibleError, Json
from shadow import Noise
from twin import MODEL_BYTES, MODEL_STEPS, Call, Contents, Twin, assume_one_rounding

BY_NODES = "the graph, run node by node,"
# In the search for a graph's first wrong node, a tensor is off if it errs this many times as much as it does
# node by node.
TIMES_BY_NODES = 16


def by_place(names: Sequence[str], values: Sequence[Any]) -> Values:
    """A sequence has a place for each of its tensors, and a map one for each of its numbers."""
    places: Values = {}
    for name, value in zip(names, values):
        if isinstance(value, (list, dict)):
            keys = list(value) if isinstance(value, dict) else range(len(value))
            places.update(by_place([f"{name}[{key!r}]" for key in keys], [value[key] for key in keys]))
        else:
            places[name] = value
    return places


def differ_in_kind(a: Any, b: Any) -> bool:
    if a.shape != b.shape or not is_float(a):
        return not np.array_equal(a, b)
    return not np.array_equal(np.isfinite(a), np.isfinite(b))


class ValueTwin(Twin):
    """Compares results that are already there. `replay` gives their wide values."""

    tensors = ArrayWorld(lambda _: False, lambda _: False)
    arrays = WideArrays()

    def __init__(self, observed: Values, expected: Values | None, replay: Callable[[Noise], Values]) -> None:
        """With nothing `expected`, the wide values are rounded to the observed dtypes."""
        super().__init__(Call(replay, replay, (), {}))
        self.compiled, self.has_peer, self.is_large = observed, expected is not None, False
        self.exact = functools.cache(lambda: replay(Noise(self.arrays)))
        with np.errstate(all="ignore"):
            self.eager = expected or {at: x.astype(observed[at].dtype) for at, x in self.exact().items()}

    def run(self) -> Any:
        return self.compiled

    def contents(self, tensor: Any) -> Contents:
        return contents_of(tensor)

    def plain_array(self, tensor: Any) -> Any:
        return np.asarray(tensor)

    def replay(self, noise: Noise) -> dict[str, Any]:
        return dict(self.call.plain(noise) if noise.amplitude else self.exact())

    def is_model(self) -> bool:
        return self.is_large

    def add_references(self, compiled: dict[str, Any], eager: dict[str, Any]) -> None:
        with np.errstate(all="ignore"):
            super().add_references(compiled, eager)
        # Norms of errors say nothing of integers, of shapes and of values that are not finite.
        pairs = [
            (x["tensor"], eager[at]["tensor"]) for at, x in compiled.items() if "tensor" in x and at in eager
        ]
        self.is_grossly_off |= not self.doubt and any(differ_in_kind(*each) for each in pairs)
        if not self.has_peer:
            assume_one_rounding(eager)


def is_whole_model(graph: Graph) -> bool:
    weights = sum(x.nbytes for x in graph.constants.values())
    return len(graph.nodes) >= MODEL_STEPS or weights >= MODEL_BYTES


def is_off(observed: Any, by_nodes: Any, wide: Any, roundoff: float) -> bool:
    """A rough test that only guides a search. The engine gives the verdicts."""
    if not isinstance(observed, np.ndarray) or np.array_equal(observed, by_nodes, is_float(observed)):
        return False
    if not is_float(observed) or observed.shape != by_nodes.shape or observed.shape != np.shape(wide):
        return True
    is_finite = np.isfinite(by_nodes) & np.isfinite(wide)
    own, usual, size = (np.linalg.norm(x[is_finite]) for x in (observed - wide, by_nodes - wide, wide))
    allowed = TIMES_BY_NODES * (usual + max(roundoff, np.finfo(observed.dtype).eps) * size)
    return not own <= allowed or bool((np.isfinite(observed) & ~np.isfinite(by_nodes)).any())


class Bisection:
    """Finds the first node at which the runtime's result for the graph so far is off."""

    def __init__(self, graph: Graph, inputs: Values) -> None:
        self.graph, self.inputs = graph, inputs
        self.by_nodes = graph.run_by_nodes(inputs, keeps_all=True)
        self.wide = graph.replay(inputs, Noise(WideArrays()), keeps_all=True)
        self.roundoff = float(WideArrays.limits(graph.runtime.held_as(np.dtype(np.float64))).eps)

    def is_wrong_after(self, count: int, **settings: Any) -> bool:
        """Only the values that later nodes read become outputs, so the runtime can still fuse the rest."""
        head, tail = self.graph.nodes[:count], self.graph.nodes[count:]
        later = {*self.graph.outputs, *(name for node in tail for name in node.reads)}
        outputs = [name for node in head for name in node.outputs if name in later]
        made = {name for node in head for name in node.outputs}
        given = {name: self.by_nodes[name] for node in head for name in node.reads if name not in made}
        fixed = [name for name in given if name not in self.inputs]
        model = self.graph.part([node.proto for node in head], given, fixed, outputs).SerializeToString()
        results = self.graph.runtime.load(model, **settings)(
            {n: x for n, x in given.items() if n in self.inputs}
        )
        with np.errstate(all="ignore"):
            return any(
                is_off(x, self.by_nodes[n], self.wide[n], self.roundoff) for n, x in zip(outputs, results)
            )

    def first_wrong(self) -> tuple[Node, str] | None:
        """Returns the node, and the lowest level of optimisation that shows the fault."""
        nodes, runtime = self.graph.nodes, self.graph.runtime
        if not self.is_wrong_after(len(nodes)):
            return None
        low, high = 0, len(nodes)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if self.is_wrong_after(middle) else (middle, high)
        lower = (
            name for name, settings in runtime.lower_levels.items() if self.is_wrong_after(high, **settings)
        )
        return nodes[high - 1], next(lower, runtime.level)


def narrowed(graph: Graph, inputs: Values) -> Json:
    """More of the heading of a graph's comparison, which names its first wrong node."""
    found = Bisection(graph, inputs).first_wrong()
    if found is None:
        return {}
    node, level = found
    text = f"first at the node {node.name}" + (f", from {level} on" if level else "")
    return {"api": node.api, "module": node.name, "narrowing": text}


def graph_twin(graph: Graph, inputs: Values, observed: Values, by_nodes: Values) -> ValueTwin:
    names = list(observed)

    def replay(noise: Noise) -> Values:
        values = graph.replay(inputs, noise)
        return by_place(names, [values[name] for name in names])

    sides = (by_place(names, [each[name] for name in names]) for each in (observed, by_nodes))
    twin = ValueTwin(next(sides), next(sides), replay)
    twin.is_large = is_whole_model(graph)
    return twin


def node_twin(graph: Graph, node: Node, inputs: Values, observed: Values) -> ValueTwin:
    """Holds one node to ONNX's reference implementation. Raises where that cannot run it."""
    wide = {name: in_float64(x) for name, x in inputs.items()}
    exact = by_place(node.outputs, graph.by_reference(node, wide))

    def replay(noise: Noise) -> Values:
        places = by_place(node.outputs, graph.replay_node(node, wide, noise)) if noise.amplitude else exact
        return {at: in_float64(x) for at, x in places.items() if at in own}

    own = by_place(list(observed), list(observed.values()))
    return ValueTwin(own, None, replay)


def breach_in(graph: Graph, inputs: Values) -> Exception | None:
    """What the specification forbids and a runtime may not notice, such as an index out of range."""

    def run(node: Node, given: Values) -> list[Any]:
        fixed = [name for name in given if name in node.options]
        onnx.shape_inference.infer_shapes(
            graph.part([node.proto], given, fixed, node.outputs), strict_mode=True
        )
        if node.operator.startswith(("Gather", "Scatter", "Reduce", "Reshape", "ArgM")):
            graph.by_reference(node, given)
        return graph.run_alone(node, given)

    try:
        with np.errstate(all="ignore"):
            graph.run_by_nodes(inputs, run)
    except (IndexError, ValueError, onnx.shape_inference.InferenceError) as breach:
        return breach
    return None


class ProgramTwin(ValueTwin):
    """A generated program. Its plain form runs each node alone."""

    def __init__(self, call: Call) -> None:
        try:
            expected, model = call.plain(*call.args), model_of(call.plain, call.args)[0]
        except Exception as error:
            raise InexpressibleError(str(error)) from None
        graph = Graph(model, Runtime(onnx.runtime, precision=onnx.precision))
        graph.infer_dtypes()
        inputs = {name: call.args[int(name[1:])] for name in graph.inputs}
        self.places = [f"result[{i}]" for i in range(len(expected))]

        def replay(noise: Noise) -> Values:
            values = graph.replay(inputs, noise)
            return {place: values[name] for place, name in zip(self.places, graph.outputs)}

        super().__init__({}, dict(zip(self.places, expected)), replay)
        self.refusals = onnx.refusals
        self.find_breach = functools.partial(breach_in, graph, inputs)
        self.run_whole = functools.partial(call.compiled, *call.args)

    def run(self) -> Any:
        try:
            self.compiled = dict(zip(self.places, self.run_whole()))
        except Exception as error:
            self.compiled = error
        own, plain = self.compiled, self.eager
        assert isinstance(plain, dict)
        if isinstance(own, Exception) or any(
            contents_of(x) != contents_of(plain[at]) for at, x in own.items()
        ):
            self.obstacle = self.find_breach()


def create(call: Call) -> Twin:
    return ProgramTwin(call)
