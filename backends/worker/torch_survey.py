"""PyTorch's public APIs, with their signatures, for survey.py."""

from __future__ import annotations

import contextlib
import inspect
import keyword
import pkgutil
from collections.abc import Iterator
from typing import Any

import torch

from parameters import is_listed, parameter, python_signature
from torch_examples import examples, kin_of

__all__ = ["apis", "examples"]

OPERATORS = "torch.ops.aten"


def schemas_of(operator: str) -> list[Any]:
    """Without those for `out`, and TorchScript's, on lists and strings."""
    return [
        schema
        for schema in torch._C._jit_get_schemas_for_operator(f"aten::{operator}")
        if torch._C._dispatch_has_kernel(f"{schema.name}.{schema.overload_name}".rstrip("."))
        and not any(each.is_out for each in schema.arguments)
    ]


def schema_signatures(operator: str) -> Iterator[list[dict[str, Any]]]:
    for schema in schemas_of(operator):
        yield [
            parameter(
                each.name,
                "dtype" if each.name == "dtype" else str(each.type),
                each.N or 0,
                each.has_default_value(),
                each.kwarg_only,
            )
            for each in schema.arguments
            if not (each.has_default_value() and keyword.iskeyword(each.name))
        ]


def described(api: str, member: Any) -> dict[str, Any]:
    entry: dict[str, Any] = {"api": api, "kin": kin_of(api), "signatures": []}
    if inspect.isfunction(member) or inspect.isclass(member):
        with contextlib.suppress(ValueError, TypeError):
            entry["signatures"].append(python_signature(member))
    if is_layer(member):
        entry["applied"] = python_signature(member.forward)[1:]
        return entry
    namespace, _, name = api.rpartition(".")
    for operator in (f"{namespace.rpartition('.')[2]}_{name}", name):
        if schemas := list(schema_signatures(operator)):
            entry["signatures"] += schemas
            break
    return entry


def is_layer(member: Any) -> bool:
    is_module = isinstance(member, type) and torch.nn.Module in member.__mro__
    return is_module and member.forward is not torch.nn.Module.forward


def members(namespace: str) -> Iterator[tuple[str, Any]]:
    if namespace == OPERATORS:
        names = {each.partition(".")[0] for each in torch._C._dispatch_get_all_op_names()}
        found = sorted(each.removeprefix("aten::") for each in names if each.startswith("aten::"))
        yield from ((name, None) for name in found)
        return
    with contextlib.suppress(ImportError, AttributeError):
        owner = pkgutil.resolve_name(namespace)
        yield from ((name, getattr(owner, name, None)) for name in dir(owner))


def apis(rules: dict[str, Any]) -> list[dict[str, Any]]:
    takes_tensors = {
        id(each) for group in torch.overrides.get_overridable_functions().values() for each in group
    }
    entries = []
    for namespace in rules["namespaces"]:
        for name, member in members(namespace):
            api = f"{namespace}.{name}"
            is_private = (
                name.startswith("_") and namespace != OPERATORS and not is_listed(api, rules, "public")
            )
            if is_private or is_listed(api, rules, "denied") or keyword.iskeyword(name):
                continue
            if namespace != OPERATORS and not (is_layer(member) or inspect.isroutine(member)):
                continue
            entry = described(api, member)
            # The other functions of a mixed namespace manage the library's state.
            is_own = getattr(member, "__module__", None) or ""
            is_numeric = (
                is_layer(member)
                or id(member) in takes_tensors
                or (namespace.count(".") > 0 and is_own.startswith(namespace))
            )
            if is_numeric or (entry["signatures"] and not inspect.isfunction(member)):
                entries.append(entry)
    for api in rules["named"]:
        with contextlib.suppress(ImportError, AttributeError, ValueError):
            member = pkgutil.resolve_name(api)
            if callable(member) and (is_layer(member) or not inspect.isclass(member)):
                entries.append(described(api, member))
    return entries
