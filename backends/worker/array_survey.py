"""A library's public functions with their Python signatures, for survey.py."""

from __future__ import annotations

import contextlib
import inspect
import keyword
import re
from typing import Any

import names
from parameters import is_listed, parameter, python_signature

# Kinds by name, for parameters that have no annotation or default. Any other name is a tensor.
KINDS_BY_NAME = (
    (r"(new)?shape|size|axes|perm|reps|multiples|strides|ksize", "integers"),
    (r"axis\d?|[nkmNM]|num|depth|block_size|.*_length|.*_step|num_.*|decimals|source|destination", "integer"),
    (r"dtype|out_type", "dtype"),
    (r"arrays|tup|tensors|inputs", "tensors"),
)


def signature_of(function: Any) -> list[dict[str, Any]]:
    if hasattr(function, "nin"):
        return [parameter(f"x{i}", "Tensor", 0, False, False) for i in range(function.nin)]
    declared = inspect.signature(function).parameters
    parameters = python_signature(function)
    for each in parameters:
        own = declared[each["name"]]
        if own.annotation is own.empty and own.default in (own.empty, None):
            by_name = (kind for pattern, kind in KINDS_BY_NAME if re.fullmatch(pattern, own.name))
            each["kind"] = next(by_name, each["kind"])
    return parameters


def is_function(member: Any) -> bool:
    return callable(member) and not inspect.isclass(member) and not inspect.ismodule(member)


def described(api: str, function: Any) -> dict[str, Any]:
    entry: dict[str, Any] = {"api": api, "kin": api, "signatures": []}
    with contextlib.suppress(ValueError, TypeError):
        entry["signatures"].append(signature_of(function))
    return entry


def standing(api: str, rules: dict[str, Any]) -> str:
    """Says whether the API may be called, in the words that engine/learn/admission.cc reads."""
    try:
        member = names.resolve(api, names.imported(rules))
    except (ImportError, AttributeError):
        return "missing"
    return "function" if is_function(member) and not api.rpartition(".")[2].startswith("_") else "unlisted"


def apis(rules: dict[str, Any]) -> list[dict[str, Any]]:
    scope = names.imported(rules)
    wanted = []
    for namespace in rules["namespaces"]:
        with contextlib.suppress(ImportError, AttributeError):
            public = (name for name in dir(names.resolve(namespace, scope)) if not name.startswith("_"))
            wanted += [f"{namespace}.{name}" for name in public if not keyword.iskeyword(name)]
    entries = []
    for api in [*(each for each in wanted if not is_listed(each, rules, "denied")), *rules["named"]]:
        with contextlib.suppress(ImportError, AttributeError, ValueError):
            member = names.resolve(api, scope)
            if is_function(member):
                entries.append(described(api, member))
    return entries


def examples(_apis: list[dict[str, Any]]) -> list[Any]:
    return []
