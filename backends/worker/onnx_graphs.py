"""Makes each of ONNX's operators a function, as in `onnx.Add(a, b)`, and a function of such calls one graph.

A reproducer holds a copy of each function here, as shared_transforms.py describes. The dialect sets
`onnx.runtime`, which takes a serialised model and returns a function from its inputs by name to its outputs.

A call's positional arguments are the node's inputs. Arrays are inputs of the graph, and Python's numbers and
lists are constants. Keywords are attributes, apart from these:

- `opset` is the opset that the node must have, and `since` the least. The default is 21, or the
  operator's first.
- `outputs` is the node's number of outputs, and `output` picks the one to return.
- `numbers` is the dtype of the Python numbers, where no array decides it.
"""

from __future__ import annotations

import functools
import types
from typing import Any

import numpy
import onnx

from shared_transforms import Function


def placed_at(storage: Any, x: Any, offset: int) -> Any:
    """Copies x into `storage`, whose other elements then show a write past its ends."""
    view = storage[offset : offset + x.size].reshape(x.shape)
    view[...] = x
    return view


def operator_named(name: str, **settings: Any) -> Function:
    if not name[:1].isupper():
        raise AttributeError(name)
    return functools.partial(apply_operator, name, settings)


def apply_operator(name: str, settings: Any, /, *operands: Any, **keywords: Any) -> Any:
    """Adds a node to the graph that is being built. With no such graph, the node runs alone."""
    if vars(onnx).get("building"):
        return add_node(onnx.building, name, operands, **keywords)
    arrays = [x for each in operands for x in items_of(each) if isinstance(x, numpy.ndarray)]

    def alone(*symbols: Any) -> Any:
        known = {id(x): symbol for x, symbol in zip(arrays, symbols)}
        named = [[known.get(id(x), x) for x in items_of(each)] for each in operands]
        given = [own if isinstance(each, (tuple, list)) else own[0] for own, each in zip(named, operands)]
        return add_node(onnx.building, name, given, **keywords)

    return graph_of(alone, **settings)(*arrays)


def items_of(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (tuple, list)) else [value]


def constant(x: Any) -> Any:
    """Makes an argument of the function a constant of its graph, as a weight is."""
    if getattr(x, "values", None) is None:
        return x
    onnx.building.reads_values = True
    return x.values


def schema_of(name: str, least: int) -> Any:
    for opset in range(least, onnx.defs.onnx_opset_version() + 1):
        if onnx.defs.has(name, opset):
            return onnx.defs.get_schema(name, opset), opset
    raise NotImplementedError(f"onnx {onnx.__version__} has no {name} of opset {least}")


def as_symbol(graph: Any, value: Any, formal: Any, dtype: Any) -> Any:
    if value is None or hasattr(value, "name"):
        return value
    array = numpy.asarray(value)
    if not isinstance(value, (numpy.ndarray, numpy.generic)):
        if dtype is None:
            is_whole = "tensor(int64)" in formal.types and (array.dtype.kind != "f" or not array.size)
            dtype = bool if array.dtype == bool else "int64" if is_whole else "float32"
        if array.dtype.kind == "f" and array.size and numpy.dtype(dtype).kind != "f":
            raise TypeError(f"{formal.name} takes no fraction")
        array = numpy.array(value, dtype)
    graph.constants.append(onnx.numpy_helper.from_array(array, f"c{len(graph.constants)}"))
    return types.SimpleNamespace(name=graph.constants[-1].name, dtype=array.dtype)


def as_attribute(schema: Any, name: str, value: Any, numbers: Any, is_double: bool) -> Any:
    kind = int(schema.attributes[name].type)
    if isinstance(value, (type, numpy.dtype)):
        value = onnx.helper.np_dtype_to_tensor_dtype(numpy.dtype(value))
    elif kind == onnx.AttributeProto.TENSOR:
        value = onnx.numpy_helper.from_array(numpy.array([value], numbers))
    elif kind == onnx.AttributeProto.FLOAT:
        if is_double and float(numpy.float32(value)) != value:
            raise ValueError(f"the attribute {name} is a float32, and cannot be {value}")
        value = float(value)
    return onnx.helper.make_attribute(name, value, attr_type=kind)


def type_of(symbol: Any, shape: Any = None) -> Any:
    return onnx.helper.make_tensor_type_proto(onnx.helper.np_dtype_to_tensor_dtype(symbol.dtype), shape)


def add_node(graph: Any, name: str, operands: Any, /, **keywords: Any) -> Any:
    own = ("opset", "since", "outputs", "output", "numbers")
    exact, since, count, output, numbers = (keywords.pop(each, None) for each in own)
    schema, opset = schema_of(name, exact or since or 21)
    graph.opsets.append((name, opset, bool(exact)))
    pairs = [
        (formal, x)
        for formal, each in zip(schema.inputs, operands)
        for x in (items_of(each) if formal.option == formal.option.Variadic else [each])
    ]
    dtypes = {formal.type_str: x.dtype for formal, x in pairs if hasattr(x, "dtype")}
    if name == "Pow":
        numbers = dtypes.get("T")
    given = numbers if name != "ConstantOfShape" else None
    inputs = [as_symbol(graph, x, formal, dtypes.get(formal.type_str, given)) for formal, x in pairs]
    while inputs and inputs[-1] is None:
        inputs.pop()
    count = count or max(schema.min_output, (output or 0) + 1)
    names = [f"t{len(graph.nodes)}_{i}" for i in range(count)]
    node = onnx.helper.make_node(name, [x.name if x else "" for x in inputs], names)
    is_double = numpy.dtype("float64") in dtypes.values()
    for key, value in keywords.items():
        if value is not None:
            node.attribute.append(as_attribute(schema, key, value, numbers, is_double))
    graph.nodes.append(node)
    # This also refuses the dtypes that the specification does not allow.
    known = {x.name: type_of(x) for x in inputs if x}
    made = onnx.shape_inference.infer_node_outputs(schema, node, known)
    elements = [made[each].tensor_type.elem_type for each in names]
    results = [
        types.SimpleNamespace(name=each, dtype=onnx.helper.tensor_dtype_to_np_dtype(element))
        for each, element in zip(names, elements)
    ]
    return results[output or 0] if output is not None or count == 1 else tuple(results)


def common_opset(opsets: Any) -> int:
    """A graph has one opset, in which each of its operators must be the version that its node asks for."""
    common = min([opset for _, opset, is_exact in opsets if is_exact] or [max(each[1] for each in opsets)])
    for name, opset, is_exact in opsets:
        versions = {onnx.defs.get_schema(name, each).since_version for each in (opset, common)}
        if len(versions) > 1 and (is_exact or common < opset):
            raise ValueError(f"{name} of opset {opset} cannot be in a graph of opset {common}")
    return int(common)


def model_of(f: Function, arguments: Any, is_dynamic: bool = False) -> Any:
    """Returns the model of a call, whether it holds values of the arguments, and whether it gives a tuple."""
    symbols = [
        types.SimpleNamespace(name=f"x{i}", dtype=x.dtype, values=x) if isinstance(x, numpy.ndarray) else x
        for i, x in enumerate(arguments)
    ]
    graph = onnx.building = types.SimpleNamespace(nodes=[], constants=[], opsets=[], reads_values=False)
    try:
        result = f(*symbols)
    finally:
        onnx.building = None
    read = {name for node in graph.nodes for name in node.input}
    inputs = [
        onnx.helper.make_value_info(x.name, type_of(x, [None if is_dynamic else n for n in x.values.shape]))
        for x in symbols
        if getattr(x, "name", None) in read
    ]
    outputs = [onnx.helper.make_value_info(x.name, type_of(x)) for x in items_of(result)]
    opsets = [onnx.helper.make_opsetid("", common_opset(graph.opsets))]
    model = onnx.helper.make_model(
        onnx.helper.make_graph(graph.nodes, "graph", inputs, outputs, graph.constants),
        opset_imports=opsets,
        ir_version=max(onnx.helper.find_min_ir_version_for(opsets), 7),
    )
    return model, graph.reads_values, isinstance(result, tuple)


def graph_of(f: Function, dynamic: bool = False, **settings: Any) -> Function:
    """Returns a function that runs all the nodes of `f` as one graph."""
    built: dict[Any, Any] = {}

    def run(*arguments: Any) -> Any:
        form = tuple((x.dtype, x.shape) if isinstance(x, numpy.ndarray) else repr(x) for x in arguments)
        if form not in built or built[form][2]:
            model, reads_values, is_tuple = model_of(f, arguments, dynamic)
            names = [each.name for each in model.graph.input]
            built.clear()
            built[form] = model.SerializeToString(), names, reads_values, is_tuple
        model, names, _, is_tuple = built[form]
        results = onnx.runtime(model, **settings)({name: arguments[int(name[1:])] for name in names})
        return tuple(results) if is_tuple else results[0]

    return run
