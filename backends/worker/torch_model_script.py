"""Writes the reproducer of a finding in a model: plain PyTorch that runs the model on one input."""

from __future__ import annotations

import inspect
import re
from typing import Any

import torch_model_plain
import torch_mutants
from recording import Json
from torch_model import Model

IMPORTS = """\
from __future__ import annotations

import importlib
import inspect
import os
import random
import sys
from collections.abc import Callable, Mapping
from typing import Any

{environment}import torch
"""


def definitions_for(body: str) -> list[str]:
    """The source of each shared function that `body` calls."""
    shared = [each for each in vars(torch_model_plain).values() if inspect.isfunction(each)]
    sources = [inspect.getsource(each) for each in shared if re.search(rf"\b{each.__name__}\(", body)]
    if "plant(" in body:
        sources.append(MUTANTS_SOURCE.partition("import torch\n")[2].strip() + "\n")
    return sources


# A worker forgets its own modules once it may import the user's, and their source is then out of reach.
MUTANTS_SOURCE = inspect.getsource(torch_mutants)


def loading_lines(model: Model, setup: Json, mutations: list[Any]) -> list[str]:
    spec = model.spec
    lines = [f"sys.path.insert(0, {each!r})" for each in setup["folders"]]
    lines += [f"importlib.import_module({each!r})" for each in setup["modules"]]
    lines += ["torch.set_num_threads(1)", "seed_all()"]
    made = "()" if model.is_made else ""
    lines.append(f"model = importlib.import_module({spec['module']!r}).{spec['function']}{made}")
    if not setup["device"].startswith("cpu"):
        lines.append(f"layers_of(model).to({setup['device']!r})")
    lines += [f"plant(layers_of(model), {each!r})" for each in mutations]
    return [*lines, *setup["statements"]]


def running_lines(model: Model, question: Json, *, is_backward: bool) -> list[str]:
    variables, wanted = question["variables"], question["gradients_of"]
    leaves = {name: variables[name] for name in variables if name in wanted}
    lines = [f"{each}.requires_grad_()" for each in leaves.values()]
    given = {name: f"{each}.clone()" if name in leaves else each for name, each in variables.items()}
    words = [each if model.positional else f"{name}={each}" for name, each in given.items()]
    words += [f"{name}={value!r}" for name, value in question["constants"].items()]
    function = model.compiler.format(f="model") if model.compiler else "model"
    call = f"values = tensors_in({function}({', '.join(words)}))"
    lines += ["seed_all()", f"with torch.no_grad():\n    {call}" if question["infers"] else call]
    if not is_backward:
        return lines
    parts = [f"{name!r}: {each}" for name, each in leaves.items()]
    if "weights" in wanted:
        parts.insert(0, f"**weights_of(layers_of(model), loss_, [{', '.join(leaves.values())}])")
    return [*lines, "loss_ = loss_of(values)", f"values.update(gradients_by(loss_, {{{', '.join(parts)}}}))"]


def checking_lines(check: Json) -> list[str]:
    if "index" in check:
        return [
            f"observed = values[{check['place']!r}][{tuple(check['index'])!r}].item()",
            f"expected = {check['expected']}  # The same model in float64.",
            f"bound = {check['bound']}  # What rounding can explain, for this input.",
            "assert observed == expected or abs(observed - expected) <= bound, (observed, expected)",
        ]
    if "shape" in check:
        shape = f"tuple(values[{check['place']!r}].shape)"
        return [f"assert {shape} == {tuple(check['shape'])!r}, {shape}"]
    lines = ["for place_, each in values.items():"]
    if check["may_be_infinite"]:
        lines += [
            f"    if place_ in {check['may_be_infinite']!r}:  # The model masks these with -inf.",
            "        each = each.masked_fill(each.isneginf(), 0)",
        ]
    return [*lines, '    assert each.isfinite().all(), f"{place_} is not finite"']


def reproducer(model: Model, setup: Json, question: Json) -> str:
    check = question["check"]
    parts = [
        loading_lines(model, setup, question["mutations"]),
        question["statements"],
        running_lines(model, question, is_backward=check["is_backward"]),
        checking_lines(check),
    ]
    body = "\n\n".join("\n".join(lines) for lines in parts) + "\n"
    environment = "".join(
        f"os.environ[{name!r}] = {text!r}\n" for name, text in question["environment"].items()
    )
    return "\n\n".join([IMPORTS.format(environment=environment), *definitions_for(body), body])
