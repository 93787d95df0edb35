"""PyTorch's public APIs, with their signatures, for survey.py."""

from __future__ import annotations

import contextlib
import functools
import inspect
import keyword
import pkgutil
from collections.abc import Iterator
from typing import Any

import torch

import names
from parameters import is_listed, parameter, python_signature
from torch_examples import examples, kin_of

__all__ = ["apis", "examples", "standing"]

OPERATORS = "torch.ops.aten"


def dispatched(operator: str) -> list[Any]:
    """The operator's schemas, without TorchScript's overloads for lists, strings and files."""
    return [
        schema
        for schema in torch._C._jit_get_schemas_for_operator(f"aten::{operator}")
        if torch._C._dispatch_has_kernel(f"{schema.name}.{schema.overload_name}".rstrip("."))
    ]


def schemas_of(operator: str) -> list[Any]:
    """The operator's schemas, without its `out` overloads."""
    return [schema for schema in dispatched(operator) if not any(each.is_out for each in schema.arguments)]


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
        known = {each.partition(".")[0] for each in torch._C._dispatch_get_all_op_names()}
        found = sorted(each.removeprefix("aten::") for each in known if each.startswith("aten::"))
        yield from ((name, None) for name in found)
        return
    with contextlib.suppress(ImportError, AttributeError):
        owner = pkgutil.resolve_name(namespace)
        yield from ((name, getattr(owner, name, None)) for name in dir(owner))


@functools.cache
def overridable() -> set[int]:
    return {id(each) for group in torch.overrides.get_overridable_functions().values() for each in group}


def entry_for(api: str, member: Any, rules: dict[str, Any]) -> dict[str, Any] | None:
    """The survey's entry for a namespace's member, or None if it is private or computes nothing."""
    namespace, _, name = api.rpartition(".")
    is_private = name.startswith("_") and namespace != OPERATORS and not is_listed(api, rules, "public")
    if is_private or keyword.iskeyword(name):
        return None
    if namespace != OPERATORS and not (is_layer(member) or inspect.isroutine(member)):
        return None
    entry = described(api, member)
    # The other functions of a mixed namespace manage the library's state.
    is_own = getattr(member, "__module__", None) or ""
    is_numeric = (
        is_layer(member)
        or id(member) in overridable()
        or (namespace.count(".") > 0 and is_own.startswith(namespace))
    )
    return entry if is_numeric or (entry["signatures"] and not inspect.isfunction(member)) else None


def standing(api: str, rules: dict[str, Any]) -> str:
    """Says whether the API may be called, in the words that engine/learn/admission.cc reads.

    A script may also call operators by names that no survey lists.
    """
    try:
        member = names.resolve(api, names.imported(rules))
    except (ImportError, AttributeError):
        return "missing"
    if entry_for(api, member, rules):
        return "layer" if is_layer(member) else "function"
    name = api.rpartition(".")[2]
    is_compiled = not name.startswith("_") and any(
        member is getattr(owner, name, None) for owner in (torch._C._VariableFunctions, torch.Tensor.__base__)
    )
    computes = is_compiled or id(member) in overridable() or dispatched(name)
    return "function" if computes and not inspect.isclass(member) else "unlisted"


def apis(rules: dict[str, Any]) -> list[dict[str, Any]]:
    entries = []
    for namespace in rules["namespaces"]:
        for name, member in members(namespace):
            api = f"{namespace}.{name}"
            if not is_listed(api, rules, "denied") and (entry := entry_for(api, member, rules)):
                entries.append(entry)
    for api in rules["named"]:
        with contextlib.suppress(ImportError, AttributeError, ValueError):
            member = pkgutil.resolve_name(api)
            if callable(member) and (is_layer(member) or not inspect.isclass(member)):
                entries.append(described(api, member))
    return entries
