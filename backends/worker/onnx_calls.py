"""Spells a model's node as the calls that onnx_graphs.py would make it from, for the engine to recognise."""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from array_tensors import ArrayTensors
from onnx_nodes import Node, Values
from recording import InexpressibleError, Json
from signatures import parameter

DTYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype")
# onnx_graphs.py gives a node this opset unless it is told otherwise.
USUAL_OPSET = 21
# Earlier operators broadcast by other rules.
FIRST_OPSET = 7


def value_of(attribute: Any, name: str) -> Any:
    value = onnx.helper.get_attribute_value(attribute)
    if name in DTYPE_ATTRIBUTES and isinstance(value, int):
        return onnx.helper.tensor_dtype_to_np_dtype(value) if value else None
    if isinstance(value, list):
        return [each.decode() if isinstance(each, bytes) else each for each in value]
    return value.decode() if isinstance(value, bytes) else value


class OnnxTensors(ArrayTensors):
    def __init__(self, setup: Json) -> None:
        super().__init__(setup)
        self.folders += (str(Path(str(sys.modules["onnx"].__file__)).parent) + os.sep,)
        # By operator, the ranges of opsets in which it has an earlier signature or meaning.
        self.eras: dict[str, list[range]] = {}
        for rule in setup["rules"]["earlier_opsets"]:
            first, last, *operators = rule.split()
            for each in operators:
                self.eras.setdefault(each, []).append(range(int(first), int(last) + 1))

    def signature(self, schema: Any) -> list[Json]:
        required = inspect.Parameter.empty
        inputs = [(x.name, None if x.option == x.option.Optional else required) for x in schema.inputs]
        attributes = [
            (name, value_of(x.default_value, name) if x.default_value.name else None)
            for name, x in schema.attributes.items()
        ]
        own = [("outputs", 1), ("output", 0), ("numbers", None)]
        return [
            *(parameter(self, *each) for each in inputs),
            *(parameter(self, *each, named=True) for each in (*attributes, *own)),
        ]

    def signatures(self, api: str) -> Json:
        """Only the signature of an earlier opset has the parameter `opset`."""
        operator = api.removeprefix("onnx.")
        if not onnx.defs.has(operator):
            return {"names": [], "signatures": []}
        signatures = [self.signature(onnx.defs.get_schema(operator))]
        for era in self.eras.get(operator, ()):
            opset = parameter(self, "opset", inspect.Parameter.empty, named=True)
            signatures.append([*self.signature(onnx.defs.get_schema(operator, era[-1])), opset])
        return {"names": [], "signatures": signatures}

    def keywords_of(self, node: Node, opset: int, inputs: Values) -> Json:
        keywords = {each.name: value_of(each, each.name) for each in node.proto.attribute}
        era = next((each for each in self.eras.get(node.operator, ()) if opset in each), None)
        if era is not None:
            keywords["opset"] = era[-1]
        elif node.schema.since_version > USUAL_OPSET:
            keywords["since"] = node.schema.since_version
        if node.operator == "ConstantOfShape":
            given = keywords.get("value")
            value = np.zeros(1, np.float32) if given is None else onnx.numpy_helper.to_array(given)
            keywords.update(value=value.item(), numbers=value.dtype)
        if node.operator == "BatchNormalization" and not keywords.get("training_mode"):
            keywords.pop("momentum", None)
        if node.operator == "Range":
            keywords["numbers"] = inputs[node.reads[0]].dtype
        return keywords

    def calls_of(self, node: Node, opset: int, inputs: Values) -> Iterator[tuple[list[Any], Json, list[str]]]:
        """Yields each call's arguments and keywords, and the outputs that it returns.

        A node with optional outputs is one call for each. Raises InexpressibleError.
        """
        if node.schema is None:
            raise InexpressibleError("an operator outside the standard")
        if opset < FIRST_OPSET and onnx.defs.get_schema(node.operator, FIRST_OPSET).since_version > opset:
            raise InexpressibleError(f"an operator from before opset {FIRST_OPSET}")
        if any(isinstance(each, list) for each in inputs.values()):
            raise InexpressibleError("a sequence")
        arguments = [inputs[n].tolist() if n in node.options else inputs.get(n) for n in node.proto.input]
        if node.schema.inputs and (last := node.schema.inputs[-1]).option == last.option.Variadic:
            arguments[len(node.schema.inputs) - 1 :] = [arguments[len(node.schema.inputs) - 1 :]]
        keywords, count = self.keywords_of(node, opset, inputs), len(node.proto.output)
        if node.schema.min_output == node.schema.max_output:
            yield arguments, keywords, node.outputs
            return
        is_counted = count > 1 or node.operator == "Split"
        for i, name in enumerate(node.proto.output):
            if name:
                yield (
                    arguments,
                    {**keywords, "outputs": count, "output": i} if is_counted else keywords,
                    [name],
                )
