"""Answers engine/trace/inspection.h about a user's function: its parameters, or the steps that it takes."""

from __future__ import annotations

import difflib
import inspect
import json
import re
from pathlib import Path
from typing import Any

import isolated
import names
from recording import FORMAT, Json, Tensors
from signatures import parameter, python_signatures


def function_at(api: str, setup: Json) -> Any:
    scope = names.imported(setup)
    try:
        function = names.resolve(api, scope)
    except (ImportError, AttributeError):
        owner, _, name = api.rpartition(".")
        holder = function_owner(owner, scope)
        near = difflib.get_close_matches(name, dir(holder), 1)
        remedy = f"did you mean '{near[0]}'?" if near else "name a function that it defines"
        raise LookupError(f"{getattr(holder, '__file__', owner)} has no '{name}'; {remedy}") from None
    if not callable(function):
        raise LookupError(f"{api} is of type {type(function).__name__}; name a function")
    return function


def function_owner(path: str, scope: dict[str, Any]) -> Any:
    try:
        return names.resolve(path, scope)
    except (ImportError, AttributeError):
        raise LookupError(f"there is no {path}; name a function that the file defines") from None


def declared_signatures(library: Tensors, function: Any) -> list[list[Json]]:
    """A compiled operator has a schema, and pybind11 starts a docstring with the parameters."""
    schema = getattr(getattr(function, "default", function), "_schema", None)
    if not hasattr(schema, "arguments"):
        schema = getattr(getattr(function, "_opoverload", None), "_schema", None)
    empty = inspect.Parameter.empty
    if schema is not None:
        return [
            [
                parameter(
                    library,
                    each.name,
                    each.default_value if each.has_default_value() else empty,
                    named=each.kwarg_only,
                )
                for each in schema.arguments
            ]
        ]
    line = re.match(r"\w+\((.*)\) -> ", function.__doc__ or "") if inspect.isbuiltin(function) else None
    if line is None:
        return []
    declared = re.findall(r"(?:^|, )(\w+): (.*?)(?=, \w+: |$)", line[1])
    # Only whether there is a default matters, and whether it is None.
    defaults = [(None if text.endswith("= None") else 0) if " = " in text else empty for _, text in declared]
    return [[parameter(library, name, default) for (name, _), default in zip(declared, defaults)]]


def signatures_of(function: Any, library: Tensors) -> list[list[Json]]:
    # A layer has its parameters in `forward`.
    called = function if inspect.isroutine(function) else getattr(function, "forward", function)
    signatures = declared_signatures(library, called) or list(python_signatures(library, called))
    # A class is called through its instance.
    return [each[isinstance(function, type) :] for each in signatures]


def answer(folder: str) -> None:
    setup = json.loads(Path(folder, "setup.json").read_text())
    question = json.loads(Path(folder, "question.json").read_text())
    api: str = question["api"]
    function = function_at(api, setup)
    if "probes" in question:
        lines = isolated.load("torch_tracer").trace_probes(function, question["probes"], setup)
    else:
        library = isolated.load(
            "torch_recorder" if setup["library"] == "torch" else "array_recorder"
        ).tensors(setup)
        is_described = api in setup["described"]
        facts = (
            library.signatures(api)
            if is_described
            else {"names": [], "signatures": signatures_of(function, library)}
        )
        header = {"format": FORMAT, "library": setup["library"], "version": "", "has_values": False}
        lines = [header, {"api": api, **facts}]
    Path(folder, "answer.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
