"""Classifies an API's parameters by kind, so that the learner can guess arguments."""

from __future__ import annotations

import fnmatch
import inspect
import re
from typing import Any

# The first pattern that occurs in a schema's type or a Python annotation gives the parameter's kind.
KINDS = (
    (r"(List|list|Sequence)\[.*(Tensor|Array)", "tensors"),
    (r"Tensor|Array", "tensor"),
    (r"(List|list|Sequence|[Tt]uple)\[(Sym)?[iI]nt|Shape", "integers"),
    (r"List\[bool", "flags"),
    (r"List\[", "other"),
    (r"ScalarType|dtype|DType", "dtype"),
    (r"[Dd]evice", "device"),
    (r"float|number|Scalar", "number"),
    (r"[iI]nt\b|Axis", "integer"),
    (r"bool", "flag"),
    (r"str", "text"),
)


def kind_of(declared: str) -> str:
    return next((kind for pattern, kind in KINDS if re.search(pattern, declared)), "other")


def parameter(name: str, declared: str, length: int, is_optional: bool, is_named: bool) -> dict[str, Any]:
    kind = kind_of(declared)
    return {"name": name, "kind": kind, "length": length, "optional": is_optional, "named": is_named}


def python_signature(function: Any) -> list[dict[str, Any]]:
    parameters: list[dict[str, Any]] = []
    for name, each in inspect.signature(function).parameters.items():
        if each.kind == each.VAR_KEYWORD:
            continue
        has_default = each.default is not each.empty
        declared = type(each.default).__name__ if has_default else "Tensor"
        if each.annotation is not each.empty:
            declared = str(each.annotation)
        elif not has_default and inspect.isclass(function):
            declared = "int"
        parameters.append(parameter(name, declared, 0, has_default, each.kind == each.KEYWORD_ONLY))
    return parameters


def is_listed(api: str, rules: dict[str, Any], list_name: str) -> bool:
    return any(fnmatch.fnmatchcase(api, glob) for glob in rules.get(list_name, []))
