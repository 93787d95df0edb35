"""The twin of a call of a tf.function, and its replay in float64. See twin.py and shadow.py."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context, execute
from tensorflow.python.framework import op_callbacks
from tensorflow.python.util import nest

from array_twin import ArrayTwin, ArrayWorld, is_inexact, on_host, replayed, wide, widened
from array_twin import contents_of as contents_of
from python_state import Description
from recording import InexpressibleError
from shadow import DivergedError, Noise, Rounding, rounding_by_name
from twin import RANDOM, Call, Twin, Watching

# By the op's name. Any other is BACKWARD.
ROUNDINGS = {
    Rounding.NONE: """
        Abs Neg Sign Floor Ceil Round Rint ClipByValue Relu Relu6 Relu*Grad Maximum Minimum Max Min ArgM*
        *Equal Less Greater Is* Select* Where Identity* _EagerConst StopGradient Reshape Squeeze
        ExpandDims Transpose Reverse* *Slice* Concat* Pack Unpack Split* *Pad* Tile Broadcast* Gather*
        Fill *Like TopK* MaxPool MaxPool3D Roll OneHot Matrix*Part* MatrixDiag* MatrixSetDiag*
        TensorScatterUpdate TensorScatterM* *SegmentM[ai][nx]* Unique* *Bound Bucketize InTopK* Shape*
        Size Rank Real Imag Complex Conj""",
    Rounding.CORRECT: "Add AddV2 Mul Square Cast BiasAdd",
    Rounding.RAMP: "Range LinSpace",
    Rounding.DIFFERENCE: "Sub",
    Rounding.FEW_ULPS: """
        *Div* *Mod Sqrt Rsqrt Reciprocal Pow Exp Expm1 Log Log1p Sin* Cos* Tan Tanh Asin* Acos* Atan*
        Erf* Sigmoid *gamma""",
}
ON_BITS = ("Bitcast", "NextAfter")
UPDATES = {"AssignVariableOp": None, "AssignAddVariableOp": np.add, "AssignSubVariableOp": np.subtract}


@dataclasses.dataclass
class Operation:
    name: str
    inputs: list[Any]
    attributes: tuple[Any, ...]
    outputs: list[Any]


def is_tensor(value: Any) -> bool:
    return isinstance(value, tf.__internal__.EagerTensor)


def is_numeric(value: Any) -> bool:
    return is_tensor(value) and (value.dtype.is_numeric or value.dtype.is_bool)


@functools.cache
def rounding_of(name: str) -> Rounding | None:
    return None if name in ON_BITS else rounding_by_name(name, ROUNDINGS, Rounding.BACKWARD)


def run_op(operation: Operation, values: list[Any], is_wide: bool) -> list[Any]:
    pairs = zip(operation.attributes[::2], operation.attributes[1::2])
    attributes = {name: value for name, value in pairs if value is not None}
    for name, value in attributes.items() if is_wide else ():
        is_type = name[0] == "T" or name.endswith(("T", "type"))
        if is_type and isinstance(value, (int, tf.DType)) and not isinstance(value, bool):
            attributes[name] = tf.as_dtype(wide(np.dtype(tf.as_dtype(value).as_numpy_dtype))).as_datatype_enum
    flat = tuple(each for pair in attributes.items() for each in pair)
    tensors = [tf.convert_to_tensor(each) for each in values]
    results = execute.execute(
        operation.name.encode(), len(operation.outputs), tensors, flat, context.context()
    )
    return [on_host(each) for each in results]


class Replay:
    def __init__(self, noise: Noise) -> None:
        self.noise = noise
        # By the id of a tensor, or of a variable's handle.
        self.values: dict[int, Any] = {}

    def read(self, tensor: Any) -> Any:
        return self.values[id(tensor)] if id(tensor) in self.values else widened(on_host(tensor))

    def run(self, operation: Operation) -> None:
        name, inputs, outputs = operation.name, operation.inputs, operation.outputs
        if name == "ReadVariableOp":
            self.values[id(outputs[0])] = self.values.setdefault(id(inputs[0]), self.read(outputs[0]))
        elif name in UPDATES:
            update, value, dtype = UPDATES[name], self.read(inputs[1]), on_host(inputs[1]).dtype
            value = value if update is None else np.asarray(update(self.values[id(inputs[0])], value))
            self.values[id(inputs[0])] = (
                self.noise.result(value, dtype, Rounding.CORRECT) if is_inexact(dtype) else value
            )
        elif name.startswith("Resource") and not outputs:
            raise InexpressibleError("an update of a variable that has no replay")
        elif outputs and all(map(is_numeric, (*inputs, *outputs))) and "Random" not in name:
            typed = [(self.read(each), np.dtype(each.dtype.as_numpy_dtype)) for each in inputs]
            dtypes = [np.dtype(each.dtype.as_numpy_dtype) for each in outputs]
            results = replayed(
                functools.partial(run_op, operation), typed, dtypes, rounding_of(name), self.noise
            )
            for output, result in zip(outputs, results):
                if tuple(output.shape) != result.shape:
                    raise DivergedError
                self.values[id(output)] = self.unsettled(typed[0][0], result) if name == "Cast" else result

    def unsettled(self, x: Any, result: Any) -> Any:
        """A float that an integer dtype cannot hold may become any integer."""
        if not self.noise.amplitude or x.dtype.kind != "f" or result.dtype.kind not in "iu":
            return result
        limits = np.iinfo(result.dtype)
        is_defined = (x > limits.min - 1.0) & (x < limits.max + 1.0)
        return np.where(is_defined, result, result.dtype.type(self.noise.amplitude % 127))


class TensorFlowTwin(ArrayTwin):
    refusals = (
        *(
            "OperatorNotAllowedInGraphError",
            "Detected unsupported operations",
            "compile-time constant",
            "Unimplemented",
        ),
        *(
            "SymbolicTensor",
            "symbolic",
            "singleton tf.Variables",
            "input_signature",
            "Binding inputs",
            "in user code",
        ),
    )
    tensors = ArrayWorld(
        is_tensor,
        lambda value: (
            isinstance(value, (tf.__internal__.tracking.Trackable, tf.DType, tf.TensorShape))
            or type(value).__module__.startswith("keras")
        ),
    )

    def __init__(self, call: Call, watching: Watching = contextlib.nullcontext) -> None:
        self.tape: list[Operation] = []
        self.ends: dict[str, Any] = {}
        self.variables: list[Any] = []
        # Tracing makes the variables of a first call, and says which ones the call uses.
        if hasattr(call.compiled, "get_concrete_function"):
            try:
                self.variables = list(
                    call.compiled.get_concrete_function(*call.args, **call.kwargs).variables
                )
            except Exception as error:
                raise InexpressibleError(f"Python that cannot be traced ({type(error).__name__})") from None
        self.initial = [tf.identity(each) for each in self.variables]
        super().__init__(call, watching)
        if any("Random" in each.name and not each.name.startswith("Stateless") for each in self.tape):
            self.doubt = RANDOM

    def on_operation(self, name: Any, inputs: Any, attributes: Any, outputs: Any, *_: Any, **__: Any) -> None:
        self.tape.append(Operation(str(name), list(inputs), tuple(attributes or ()), list(outputs)))

    def run_eagerly(self, plain: Any, args: Any, kwargs: Any, watching: Watching) -> dict[str, Any]:
        def converted(value: Any, spec: Any = None) -> Any:
            is_converted = spec is not None or isinstance(value, (np.ndarray, np.generic))
            return tf.convert_to_tensor(value, getattr(spec, "dtype", None)) if is_converted else value

        specs = self.call.options.get("input_signature") or ()
        args = [
            converted(x, spec) if isinstance(spec, tf.TensorSpec) else x for x, spec in zip(args, specs)
        ] + list(args[len(specs) :])
        args, kwargs = tf.nest.map_structure(converted, (args, kwargs))
        was_eager = tf.config.functions_run_eagerly()
        tf.config.run_functions_eagerly(True)
        op_callbacks.add_op_callback(self.on_operation)
        try:
            with watching():
                result = plain(*args, **kwargs)
            self.ends = self.tensors_of(result)
            return self.places_of(result)
        finally:
            op_callbacks.remove_op_callback(self.on_operation)
            tf.config.run_functions_eagerly(was_eager)
            for variable, value in zip(self.variables, self.initial):
                variable.assign(value)

    def tensors_of(self, result: Any) -> dict[str, Any]:
        places = {f"variables[{i}]": each for i, each in enumerate(self.variables)}
        result = tf.nest.map_structure(lambda x: tf.identity(x) if isinstance(x, tf.Variable) else x, result)
        for path, each in nest.flatten_with_tuple_paths(result, expand_composites=True):
            places["result" + "".join(f"[{key!r}]" for key in path)] = each
        return {place: None if each is None else tf.convert_to_tensor(each) for place, each in places.items()}

    def places_of(self, result: Any) -> dict[str, Any]:
        return {
            at: Description("None") if each is None else on_host(each)
            for at, each in self.tensors_of(result).items()
        }

    def replay(self, noise: Noise) -> dict[str, Any]:
        replay = Replay(noise)
        for variable, value in zip(self.variables, self.initial):
            replay.values[id(variable.handle)] = replay.read(value)
        for operation in self.tape:
            replay.run(operation)
        return {place: replay.read(each) for place, each in self.ends.items() if is_numeric(each)}


def create(call: Call, watching: Watching = contextlib.nullcontext) -> Twin:
    return TensorFlowTwin(call, watching)
