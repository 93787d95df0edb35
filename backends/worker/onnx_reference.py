"""ONNX's reference implementation, mended or refused where it departs from the specification."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from onnx.reference.ops import op_loop

# The reference implementation loops over these operators' elements in Python, so it gets no larger tensor.
SLOW_OPERATORS = ("Pool", "Resize", "GridSample", "ConvTranspose", "DeformConv", "RoiAlign", "LRN", "Col2Im")
LARGEST_FOR_SLOW = 4096
# The attributes that the reference implementation ignores, each with the values that then do no harm.
IGNORED: dict[str, dict[str, list[Any]]] = {
    "RNN": {"clip": []},
    "GRU": {"clip": [], "activations": [[b"Sigmoid", b"Tanh"] * n for n in (1, 2)]},
    "LSTM": {
        "clip": [],
        "input_forget": [0],
        "activations": [[b"Sigmoid", b"Tanh", b"Tanh"] * n for n in (1, 2)],
    },
    "TopK": {"sorted": [1]},
}
RECURRENT = ("RNN", "GRU", "LSTM")


class Erf(OpRun):  # type: ignore[misc]
    """ONNX's own Erf rounds to float32."""

    def _run(self, x: Any) -> tuple[Any]:
        return (np.vectorize(math.erf, [x.dtype])(x),)


class Loop(op_loop.Loop):  # type: ignore[misc]
    """ONNX's own Loop joins the iterations' outputs along their first axis, and stops with no condition."""

    def _run(
        self, trips: Any, goes_on: Any, *carried: Any, context: Any = None, **more: Any
    ) -> tuple[Any, ...]:
        scanned, count = [], len(carried)
        is_ignored = goes_on is None
        for i in itertools.count() if trips is None else range(int(trips.item())):
            if not (is_ignored or goes_on):
                break
            own = zip(self.body.input_names, (np.array(i, np.int64), np.array(True), *carried))
            goes_on, *made = self._run_body(
                {**(context or {}), **dict(own)}, attributes=more.get("attributes")
            )
            carried = tuple(made[:count])
            scanned.append(made[count:])
        return (*carried, *map(np.stack, zip(*scanned)))


def nodes_within(node: Any) -> Iterator[Any]:
    yield node
    for graph in (g for each in node.attribute for g in (each.g, *each.graphs)):
        for each in graph.node:
            yield from nodes_within(each)


def evaluator_of(node: Any, reads: list[str], outputs: list[str], opsets: dict[str, int]) -> Any:
    """Casts to floats give float64. Raises NotImplementedError for an option that would be ignored."""
    proto = onnx.NodeProto()
    proto.CopyFrom(node)
    for inner in nodes_within(proto):
        for each in inner.attribute:
            value = onnx.helper.get_attribute_value(each)
            if value not in IGNORED.get(inner.op_type, {}).get(each.name, [value]):
                raise NotImplementedError(f"the reference implementation ignores {each.name}")
            if (inner.op_type, each.name) == ("Cast", "to") and value in (
                onnx.TensorProto.FLOAT,
                onnx.TensorProto.FLOAT16,
            ):
                each.i = onnx.TensorProto.DOUBLE
        if inner is not proto and inner.op_type in RECURRENT and any(inner.input[4:5]):
            raise NotImplementedError("the reference implementation ignores sequence_lens")
    forms = (list(map(onnx.helper.make_empty_tensor_value_info, each)) for each in (reads, outputs))
    return ReferenceEvaluator(onnx.helper.make_graph([proto], "node", *forms), opsets, new_ops=[Erf, Loop])


def require_fit(node: Any, inputs: dict[str, Any]) -> None:
    """Raises NotImplementedError for inputs that would be ignored, or that would take too long."""
    is_large = any(np.size(x) > LARGEST_FOR_SLOW for x in inputs.values() if isinstance(x, np.ndarray))
    if is_large and node.op_type.endswith(SLOW_OPERATORS):
        raise NotImplementedError("too large for the reference implementation")
    if node.op_type in RECURRENT and any(node.input[4:5]):
        time_axis = sum(each.i for each in node.attribute if each.name == "layout")
        if (inputs[node.input[4]] != inputs[node.input[0]].shape[time_axis]).any():
            raise NotImplementedError("the reference implementation ignores sequence_lens")


def require_inferred_shapes(model: Any, results: list[Any]) -> None:
    """Raises NotImplementedError where a result lacks the shape that ONNX infers, as with uneven pads."""
    for form, x in zip(onnx.shape_inference.infer_shapes(model).graph.output, results):
        lengths = tuple(each.dim_value for each in form.type.tensor_type.shape.dim)
        if lengths and lengths != x.shape:
            raise NotImplementedError("the reference implementation gives another shape than inference does")
