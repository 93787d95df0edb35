"""Pairs the models that a script has exported from PyTorch with the graphs that it then runs."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from typing import Any

# Takes the recorder's comparisons, a graph and its inputs.
Compare = Callable[[Any, Any, dict[str, Any]], None]
# By the fingerprint of each export: how to compare it with its model. The key "" stands for any graph.
EXPORTS: dict[str, Compare] = {}
COMPARED: set[str] = set()


def fingerprint_of(model: Any) -> str:
    """It does not depend on whether the weights are stored in the model's file or beside it."""
    import onnx

    digest = hashlib.sha1(usedforsecurity=False)
    for node in model.graph.node:
        digest.update(repr((node.op_type, list(node.input), list(node.output))).encode())
        digest.update(b"".join(each.SerializeToString() for each in node.attribute))
    for weight in sorted(model.graph.initializer, key=lambda each: each.name):
        digest.update(onnx.numpy_helper.to_array(weight).tobytes())
    return digest.hexdigest()


def compare(comparisons: Any, graph: Any, inputs: dict[str, Any]) -> None:
    key = "" if "" in EXPORTS or not EXPORTS else graph.fingerprint
    if key in EXPORTS:
        COMPARED.add(key)
        EXPORTS[key](comparisons, graph, inputs)
