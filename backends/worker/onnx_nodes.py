"""Runs an ONNX model one node at a time: on its runtime, or in float64 on ONNX's reference implementation."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import ml_dtypes
import numpy as np
import onnx
import onnx.inliner
from onnx.reference import ReferenceEvaluator

from array_twin import is_inexact, replayed, widened
from exports import fingerprint_of
from onnx_reference import evaluator_of, require_fit, require_inferred_shapes
from shadow import Noise, Rounding, rounding_by_name

# Tensors, or lists of them, by their names in the model.
Values = dict[str, Any]
# A serialised model and a level of optimisation give a function from its inputs to its outputs.
Load = Callable[..., Callable[[Values], Sequence[Any]]]

ROUNDINGS = {
    Rounding.NONE: "Identity Reshape Flatten *queeze Transpose Expand Tile Concat* Split* Slice Pad Gather*"
    " Trilu Where Max Min *MaxPool MaxUnpool ReduceMax ReduceMin Clip Relu Abs Neg Sign Floor Ceil Round TopK"
    " Hardmax Dropout Constant* EyeLike OneHot *ToSpace SpaceTo* ReverseSequence CenterCropPad Compress"
    " Unique Sequence*",
    Rounding.CORRECT: "Add Mul Div Cast CastLike Sqrt Reciprocal LeakyRelu PRelu Mod DequantizeLinear",
    Rounding.DIFFERENCE: "Sub",
    Rounding.BACKWARD: "Reduce* *MatMul* Gemm Einsum Conv* *Pool *Normalization LRN *Softmax* Cum* Sum Mean"
    " Resize GridSample RNN GRU LSTM Attention *Loss DFT STFT Det Scatter* If Loop Scan *Quantize* QLinear*",
}
# The inputs that a call has as Python's numbers, since they decide its result's shape.
OPTIONS = {
    *("shape", "axes", "axis", "starts", "ends", "steps", "pads", "repeats", "split", "k", "depth", "roi"),
    *("scales", "sizes", "size", "start", "limit", "delta", "image_shape", "block_shape", "output_shape"),
    *("dft_length", "frame_step", "frame_length", "ratio", "training_mode"),
    *("ConstantOfShape input", "Compress condition", "TopK K"),
}


@dataclasses.dataclass
class Runtime:
    """A runtime with the settings that one model was loaded with."""

    load: Load
    device: str = "cpu"
    # The dialect's modes that give a worker the same settings.
    modes: Sequence[str] = ()
    # Floats with more digits are computed in this dtype.
    precision: str = "float64"
    # By their names, the settings of each level of optimisation below the model's own, the lowest first.
    lower_levels: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)
    level: str = ""
    # The settings that give the runtime's full precision.
    precise: dict[str, Any] = dataclasses.field(default_factory=dict)

    def held_as(self, dtype: Any) -> Any:
        lower = np.dtype(ml_dtypes.bfloat16 if self.precision == "bfloat16" else self.precision)
        return (
            lower if is_inexact(dtype) and ml_dtypes.finfo(lower).eps > ml_dtypes.finfo(dtype).eps else dtype
        )


def is_float(value: Any) -> bool:
    return isinstance(value, np.ndarray) and is_inexact(value.dtype)


def is_huge(x: Any, dtype: Any) -> bool:
    """Whether a product of two such finite elements would overflow."""
    return is_inexact(dtype) and bool((np.isfinite(x) & (x * x > float(ml_dtypes.finfo(dtype).max))).any())


def in_float64(value: Any) -> Any:
    return widened(value) if is_float(value) else value


def names_read_by(node: Any) -> list[str]:
    """Includes the outer values that the node's subgraphs read."""
    names = [each for each in node.input if each]
    for graph in (g for each in node.attribute for g in (each.g, *each.graphs)):
        own = {each.name for each in (*graph.input, *graph.initializer)}
        own.update(name for each in graph.node for name in each.output)
        inner = [
            *(name for each in graph.node for name in names_read_by(each)),
            *(x.name for x in graph.output),
        ]
        names += [name for name in inner if name not in own]
    return list(dict.fromkeys(names))


def info_of(name: str, value: Any) -> Any:
    if isinstance(value, list):
        element = onnx.helper.np_dtype_to_tensor_dtype(value[0].dtype) if value else onnx.TensorProto.FLOAT
        return onnx.helper.make_tensor_sequence_value_info(name, element, None)
    return onnx.helper.make_tensor_value_info(
        name, onnx.helper.np_dtype_to_tensor_dtype(value.dtype), value.shape
    )


class Node:
    def __init__(self, proto: Any, opsets: dict[str, int]) -> None:
        self.proto = proto
        self.operator: str = proto.op_type
        self.reads = names_read_by(proto)
        self.outputs: list[str] = [each for each in proto.output if each]
        self.name: str = proto.name or self.outputs[0]
        self.is_standard = proto.domain in ("", "ai.onnx") and onnx.defs.has(self.operator, opsets[""])
        self.schema: Any = onnx.defs.get_schema(self.operator, opsets[""]) if self.is_standard else None
        self.api = f"{'onnx' if self.is_standard else proto.domain}.{self.operator}"
        formals = self.schema.inputs if self.schema else []
        self.options = {
            name
            for formal, name in zip(formals, proto.input)
            if name and {formal.name, f"{self.operator} {formal.name}"} & OPTIONS
        }
        self.rounding = rounding_by_name(self.operator, ROUNDINGS, Rounding.FEW_ULPS)
        # By its settings, the latest form of the node's inputs and the function that runs it.
        self.sessions: dict[str, tuple[Any, Any]] = {}


class Graph:
    def __init__(self, model: Any, runtime: Runtime) -> None:
        self.original = model
        self.model = onnx.inliner.inline_local_functions(model) if model.functions else model
        self.runtime = runtime
        self.opsets = {each.domain: each.version for each in model.opset_import}
        self.opsets.setdefault("", self.opsets.get("ai.onnx", 1))
        graph = self.model.graph
        self.constants: Values = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
        self.nodes: list[Node] = []
        for proto in graph.node:
            if proto.op_type == "Constant":
                self.constants[proto.output[0]] = ReferenceEvaluator(proto).run(None, {})[0]
            else:
                self.nodes.append(Node(proto, self.opsets))
        self.outputs: list[str] = [each.name for each in graph.output]
        self.inputs: list[str] = [each.name for each in graph.input if each.name not in self.constants]
        self.last_readers = {name: node for node in self.nodes for name in node.reads}
        # The dtype of each tensor, as far as a run or inference has shown it.
        self.dtypes = {name: x.dtype for name, x in self.constants.items()}
        self.references: dict[Node, Any] = {}

    @functools.cached_property
    def fingerprint(self) -> str:
        return fingerprint_of(self.original)

    def note_dtypes(self, values: Values) -> None:
        self.dtypes.update({name: x.dtype for name, x in values.items() if isinstance(x, np.ndarray)})

    def infer_dtypes(self) -> None:
        graph = onnx.shape_inference.infer_shapes(self.model).graph
        for each in (*graph.input, *graph.value_info, *graph.output):
            if element := each.type.tensor_type.elem_type:
                self.dtypes[each.name] = onnx.helper.tensor_dtype_to_np_dtype(element)

    def part(self, nodes: Iterable[Any], given: Values, fixed: Iterable[str], outputs: Sequence[str]) -> Any:
        """A model of some nodes. Of the `given` values, those in `fixed` are its constants."""
        constants = [onnx.numpy_helper.from_array(given[name], name) for name in fixed]
        inputs = [info_of(name, x) for name, x in given.items() if name not in fixed]
        results = map(onnx.helper.make_empty_tensor_value_info, outputs)
        graph = onnx.helper.make_graph(list(nodes), "part", inputs, list(results), constants)
        version = max(self.model.ir_version, 4)
        return onnx.helper.make_model(graph, opset_imports=self.model.opset_import, ir_version=version)

    def run_alone(self, node: Node, inputs: Values, **settings: Any) -> list[Any]:
        """Weights stay constants, since a runtime has other kernels for those."""
        fixed = [name for name, x in inputs.items() if x is self.constants.get(name) or name in node.options]
        form = [
            x.tobytes() if name in node.options else name in fixed or info_of(name, x)
            for name, x in inputs.items()
        ]
        if node.sessions.get(str(settings), (None,))[0] != form:
            model = self.part([node.proto], inputs, fixed, node.outputs).SerializeToString()
            node.sessions[str(settings)] = form, self.runtime.load(model, **settings)
        return list(node.sessions[str(settings)][1]({n: x for n, x in inputs.items() if n not in fixed}))

    def steps(self, values: Values, keeps_all: bool = False) -> Iterator[tuple[Node, Values]]:
        """Yields each node with its inputs. The caller adds the node's outputs to `values`."""
        for node in self.nodes:
            yield node, {name: values[name] for name in node.reads}
            for name in (*node.reads, *node.outputs):
                if not keeps_all and self.last_readers.get(name, node) is node and name not in self.outputs:
                    del values[name]

    def run_by_nodes(self, inputs: Values, run: Any = None, keeps_all: bool = False) -> Values:
        """`run` takes a node and its inputs, in the place of `run_alone`."""
        values = {**self.constants, **inputs}
        self.note_dtypes(inputs)
        for node, given in self.steps(values, keeps_all):
            made = dict(zip(node.outputs, (run or self.run_alone)(node, given)))
            self.note_dtypes(made)
            values.update(made)
        return values

    def by_reference(self, node: Node, inputs: Values) -> list[Any]:
        """Raises where the reference implementation lacks the node, or would take too long."""
        require_fit(node.proto, inputs)
        if node not in self.references:
            self.references[node] = evaluator_of(node.proto, node.reads, node.outputs, self.opsets)
        results = [
            x if isinstance(x, list) else np.asarray(x) for x in self.references[node].run(None, inputs)
        ]
        if node.operator.endswith("Pool"):
            require_inferred_shapes(self.part([node.proto], inputs, [], node.outputs), results)
        return results

    def replay_node(self, node: Node, inputs: Values, noise: Noise) -> list[Any]:
        """Takes and returns wide values. `noise` stands for the roundings of the runtime's precision."""
        if not all(name in self.dtypes for name in (*node.reads, *node.outputs)):
            return self.by_reference(node, inputs)

        def run(values: list[Any], is_wide: bool) -> Sequence[Any]:
            given = dict(zip(inputs, values))
            if is_wide:
                return self.by_reference(node, given)
            narrow = {name: np.asarray(x, self.dtypes[name]) for name, x in given.items()}
            return self.run_alone(node, narrow, **self.runtime.precise)

        def held(name: str) -> Any:
            return self.runtime.held_as(self.dtypes[name]) if noise.amplitude else self.dtypes[name]

        def as_read(name: str, x: Any) -> Any:
            """Even a node that only copies or compares may get its input in the runtime's precision."""
            return x if held(name) == self.dtypes[name] else noise.result(x, held(name), Rounding.CORRECT)

        # An option, such as a scale that decides a length, is not rounded.
        typed = [(x, None) if n in node.options else (as_read(n, x), held(n)) for n, x in inputs.items()]
        results = list(
            map(np.asarray, replayed(run, typed, list(map(held, node.outputs)), node.rounding, noise))
        )
        if node.operator in ("Cast", "CastLike"):
            results[0] = as_specified(typed[0][0], results[0], self.dtypes[node.outputs[0]], noise)
        if (
            node.rounding is Rounding.BACKWARD
            and noise.amplitude > 0
            and any(is_huge(*each) for each in typed)
        ):
            # A term that overflows can turn an infinite sum into NaN.
            results = [np.where(np.isinf(x), np.nan, x) if is_float(x) else x for x in results]
        if node.operator == "QuantizeLinear" and noise.amplitude:
            # The specification gives no result for NaN, nor for a scale that is not positive.
            x, scale = (inputs[name] for name in node.proto.input[:2])
            results[0] = np.where(np.isnan(x) | ~np.all(scale > 0), ~results[0], results[0])
        return results

    @functools.cached_property
    def wide_constants(self) -> Values:
        return {name: in_float64(x) for name, x in self.constants.items()}

    def replay(
        self, inputs: Values, noise: Noise, keeps_all: bool = False, errors: Values | None = None
    ) -> Values:
        """`errors` are added to the values that they name."""
        values = {**self.wide_constants, **{name: in_float64(x) for name, x in inputs.items()}}
        with np.errstate(all="ignore"):
            for node, given in self.steps(values, keeps_all):
                values.update(zip(node.outputs, self.replay_node(node, given, noise)))
                values.update({n: values[n] + errors[n] for n in node.outputs if errors and n in errors})
        return values


def as_specified(x: Any, result: Any, dtype: Any, noise: Noise) -> Any:
    """A cast of a float that is out of range must give infinity, and to an integer may give anything."""
    if is_inexact(dtype):
        narrow = np.asarray(x).astype(dtype)
        return np.where(np.isinf(narrow), narrow, result)
    if dtype.kind not in "iu" or not is_float(x) or not noise.amplitude:
        return result
    limits = np.iinfo(dtype)
    return np.where((x > limits.min - 1.0) & (x < limits.max + 1.0), result, ~result)
