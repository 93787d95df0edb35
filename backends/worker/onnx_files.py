"""Runs a model's file on recorded or drawn inputs. The engine copies these functions into a script.

Each function refuses a bad file or bad inputs by SystemExit, whose message the engine shows as a usage error.
"""

from __future__ import annotations

import pathlib
from typing import Any

import numpy
import onnx


def recorded_inputs(word: str, names: list[str]) -> dict[str, Any]:
    name, _, path = ("", "", word) if pathlib.Path(word).exists() else word.partition("=")
    file = pathlib.Path(path or word).expanduser()
    if file.is_dir():
        files = [file / f"input_{i}.pb" for i in range(len(list(file.glob("input_*.pb"))))]
        if not files:
            raise ValueError("it has no input_0.pb")
        tensors = [onnx.load_tensor(str(each)) for each in files]
        return {x.name or names[i]: onnx.numpy_helper.to_array(x) for i, x in enumerate(tensors)}
    if file.suffix.lower() == ".pb":
        tensor = onnx.load_tensor(str(file))
        return {name or tensor.name or names[0]: onnx.numpy_helper.to_array(tensor)}
    loaded = numpy.load(file, allow_pickle=False)
    if not isinstance(loaded, numpy.ndarray):
        # numpy.savez numbers the arrays that it is given no names for.
        numbered = {f"arr_{i}": each for i, each in enumerate(names)}
        return {key if key in names else numbered.get(key, key): loaded[key] for key in loaded}
    if not name and len(names) != 1:
        raise ValueError(f"the model has several inputs, so write it as {names[0]}={word}")
    return {name or names[0]: loaded}


def index_limit(graph: Any, name: str) -> int:
    """The length of the shortest table that an input is looked up in, or 0 if it is no index."""
    sizes = {each.name: each.dims for each in graph.initializer}
    copies, limits = {name}, []
    for node in graph.node:
        if (
            node.op_type in ("Cast", "Reshape", "Squeeze", "Unsqueeze", "Identity")
            and node.input[0] in copies
        ):
            copies.add(node.output[0])
        if node.op_type == "Gather" and node.input[1] in copies and node.input[0] in sizes:
            limits.append(sizes[node.input[0]][sum(each.i for each in node.attribute)])
    return min(limits, default=0)


def drawn_input(graph: Any, form: Any, sizes: dict[str, int], random: Any) -> Any:
    tensor = form.type.tensor_type
    if not tensor.HasField("shape") or tensor.elem_type == onnx.TensorProto.STRING:
        raise SystemExit(
            f"the input '{form.name}' is no tensor of numbers of a known rank; give it with --inputs"
        )
    shape = []
    for axis, dim in enumerate(tensor.shape.dim):
        is_fixed = dim.HasField("dim_value") and dim.dim_value >= 0
        # One name has one length in every input.
        usual = 2 if axis == 0 else 32
        length = sizes.setdefault(dim.dim_param, usual) if dim.dim_param else usual
        shape.append(dim.dim_value if is_fixed else length)
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    if "float" in dtype.name:
        return numpy.asarray(random.standard_normal(shape), dtype)
    limit = index_limit(graph, form.name) or (256 if dtype == numpy.uint8 else 0)
    # Any other integer is taken for a mask, which mostly holds ones.
    return numpy.asarray(random.integers(0, limit, shape) if limit else random.random(shape) < 0.875, dtype)


def check_input(form: Any, x: Any) -> None:
    tensor = form.type.tensor_type
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    dims = [each.dim_value if each.dim_value > 0 else each.dim_param or "?" for each in tensor.shape.dim]
    fits = len(dims) == x.ndim and all(isinstance(n, str) or n == m for n, m in zip(dims, x.shape))
    if x.dtype != dtype or (tensor.HasField("shape") and not fits):
        raise SystemExit(
            f"the input '{form.name}' is {dtype}{dims}, and --inputs has {x.dtype}{list(x.shape)}; mend that"
        )


def model_inputs(file: str, words: list[str], sizes: dict[str, int], seed: int) -> dict[str, Any]:
    try:
        graph = onnx.load(file, format="protobuf", load_external_data=False).graph
    except Exception as error:
        raise SystemExit(f"'{file}' is no ONNX model ({error}); name one") from None
    if not graph.node:
        raise SystemExit(f"'{file}' has no nodes; name an ONNX model")
    weights = {each.name for each in graph.initializer}
    forms = {each.name: each for each in graph.input}
    names = [each for each in forms if each not in weights]
    axes = {dim.dim_param for each in forms.values() for dim in each.type.tensor_type.shape.dim} - {""}
    for name in sizes.keys() - axes:
        raise SystemExit(
            f"--size: the model has no axis '{name}'; it has {', '.join(sorted(axes)) or 'none'}"
        )
    inputs = {}
    for word in words:
        try:
            inputs.update(recorded_inputs(word, names))
        except Exception as error:
            raise SystemExit(f"--inputs: cannot read '{word}' ({error})") from None
    for name, x in inputs.items():
        if name not in forms:
            raise SystemExit(f"--inputs: the model has no input '{name}'; it has {', '.join(names)}")
        inputs[name] = x = numpy.asarray(x, x.dtype.newbyteorder("="), order="C")
        check_input(forms[name], x)
        sizes.update(zip((dim.dim_param for dim in forms[name].type.tensor_type.shape.dim), x.shape))
    random = numpy.random.default_rng(seed)
    return {
        **{n: inputs[n] if n in inputs else drawn_input(graph, forms[n], sizes, random) for n in names},
        **inputs,
    }


def run_model(file: str, words: list[str], sizes: dict[str, int], seed: int) -> Any:
    inputs = model_inputs(file, words, sizes, seed)
    return onnx.runtime(file)(inputs)
