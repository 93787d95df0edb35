"""Loads a user's PyTorch model, and runs it so that no run depends on an earlier one."""

from __future__ import annotations

import contextlib
import dataclasses
import difflib
import hashlib
import importlib
import inspect
import itertools
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from types import FrameType
from typing import Any

import torch

from recording import Json
from torch_model_plain import gradients_by, layers_of, loss_of, seed_all, tensors_in, weights_of
from torch_mutants import plant
from torch_twin import contents_of

NOT_THE_USERS = (str(Path(torch.__file__).parent), str(Path(__file__).parent), contextlib.__file__)
MOST_EXAMPLES = 64


class BadModelError(Exception):
    """The name stands for no model. engine/model/model_worker.cc matches this class by name."""


@dataclasses.dataclass
class Run:
    # The leaves that the inputs were copied from, by name.
    inputs: dict[str, Any]
    results: dict[str, Any] = dataclasses.field(default_factory=dict)
    gradients: dict[str, Any] = dataclasses.field(default_factory=dict)
    error: Exception | None = None
    is_error_backward: bool = False


def find(spec: Json) -> Any:
    found = importlib.import_module(spec["module"])
    for name in spec["function"].split("."):
        if not hasattr(found, name):
            near = difflib.get_close_matches(name, dir(found), 1)
            remedy = f"did you mean '{near[0]}'?" if near else "name a model that it defines"
            raise BadModelError(f"{spec['module']} has no '{name}'; {remedy}")
        found = getattr(found, name)
    return found


def parameters_of(function: Any) -> list[inspect.Parameter]:
    with contextlib.suppress(TypeError, ValueError):
        return list(inspect.signature(getattr(function, "forward", function)).parameters.values())
    return [inspect.Parameter("args", inspect.Parameter.VAR_POSITIONAL)]


def is_factory(found: Any, spec: Json) -> bool:
    if inspect.isclass(found):
        try:
            inspect.signature(found).bind()
        except TypeError as error:
            remedy = "name an instance, or a function that makes one"
            raise BadModelError(f"{spec['function']}() is {error}; {remedy}") from None
        return True
    return not isinstance(found, torch.nn.Module) and all(
        each.kind is each.VAR_KEYWORD or (each.default is not each.empty and each.name not in spec["tensors"])
        for each in parameters_of(found)
    )


def examples_in(spec: Json, names: list[str]) -> list[list[Any]]:
    """Each example is a tensor, or a sequence or a mapping that starts with or names the model's tensors."""
    found = find(spec)
    examples = []
    for each in itertools.islice(found() if callable(found) else found, MOST_EXAMPLES):
        given = each if isinstance(each, (tuple, list)) else [each]
        given = [each[name] for name in names if name in each] if isinstance(each, Mapping) else given
        if len(given) < len(names):
            raise BadModelError(f"an example lacks some of {', '.join(names)}; give each example them all")
        examples.append([torch.as_tensor(x) for x in given[: len(names)]])
    return examples


def users_frame() -> FrameType | None:
    """The innermost frame of the model's own code. A model that is only the library's layers has none."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code is not Model.forward.__code__:
        if not frame.f_code.co_filename.startswith(NOT_THE_USERS):
            return frame
        frame = frame.f_back
    return None


class Model:
    def __init__(self, spec: Json, setup: Json) -> None:
        self.spec = spec
        self.compiler: str = setup["compiler"]
        # The seed must reach NumPy too, which the user's file may be the first to import.
        with contextlib.suppress(ImportError):
            importlib.import_module("numpy")
        with torch._C._DisableAutocast():
            seed_all()
            found = find(spec)
            self.is_made = callable(found) and is_factory(found, spec)
            self.function = found() if self.is_made else found
        if not callable(self.function):
            verb = "returns a value" if self.is_made else "is"
            kind = type(self.function).__name__
            raise BadModelError(f"{spec['function']} {verb} of type {kind}; name a module or a function")
        self.layers = layers_of(self.function).to(setup["device"])
        parameters = parameters_of(self.function)
        named = {each.name for each in parameters if each.kind is not each.POSITIONAL_ONLY}
        self.positional: list[str] = [] if named.issuperset(spec["tensors"]) else spec["tensors"]
        self.compiled: Any = None
        self.mutations: list[Json] = []
        self.undo: list[Callable[[], None]] = []
        self.remember_buffers()

    def state(self) -> dict[str, Any]:
        pairs = (*self.layers.named_parameters(), *self.layers.named_buffers())
        return {name: each for name, each in pairs if not torch.nn.parameter.is_lazy(each)}

    def digest(self) -> str:
        digest = hashlib.sha256()
        for each in self.state().values():
            digest.update(contents_of(each)[2])
        return digest.hexdigest()

    def remember_buffers(self) -> None:
        self.buffers = [
            (module, name, each, each.detach().clone())
            for module in self.layers.modules()
            for name, each in module._buffers.items()
            if each is not None and not torch.nn.parameter.is_lazy(each) and not each.requires_grad
        ]

    def restore_buffers(self) -> None:
        for module, name, buffer, saved in self.buffers:
            module._buffers[name] = buffer
            if not torch.equal(buffer, saved):
                buffer.detach().resize_as_(saved).copy_(saved)

    def mutate(self, mutations: list[Json]) -> None:
        if mutations == self.mutations:
            return
        while self.undo:
            self.undo.pop()()
        if not all(each["weight"] for each in (*mutations, *self.mutations)):
            self.forget_compiled()
        self.undo = [plant(self.layers, each) for each in mutations]
        self.mutations = mutations

    def forget_compiled(self) -> None:
        """A compiled graph does not notice hooks that come or go."""
        if self.compiled is not None:
            torch._dynamo.reset()
            self.compiled = None

    def callable(self, *, may_compile: bool) -> Any:
        if not (may_compile and self.compiler):
            return self.function
        if self.compiled is None:
            self.compiled = eval(self.compiler.format(f="f"), {"torch": torch, "f": self.function})
            # Past this limit the compiler would run the model uncompiled, and every target would agree.
            torch._dynamo.config.cache_size_limit = 256
        return self.compiled

    def forward(self, function: Any, inputs: dict[str, Any], constants: Json, *, infers: bool = False) -> Run:
        """The model gets copies, since it may write to its inputs."""
        self.restore_buffers()
        seed_all()
        run = Run(inputs)
        keywords = {**constants, **{name: each.clone() for name, each in inputs.items()}}
        arguments = [keywords.pop(name) for name in self.positional]
        try:
            with torch.set_grad_enabled(not infers):
                run.results = tensors_in(function(*arguments, **keywords))
        except (Exception, SystemExit) as error:
            run.error = error if isinstance(error, Exception) else RuntimeError(f"it called {error!r}")
        return run

    def backward(self, run: Run, wanted: list[str]) -> None:
        """`wanted` holds "weights", and the names of inputs."""
        if run.error or not wanted:
            return
        try:
            loss = loss_of(run.results)
            leaves = weights_of(self.layers, loss, list(run.inputs.values())) if "weights" in wanted else {}
            leaves.update({name: each for name, each in run.inputs.items() if name in wanted})
            run.gradients = gradients_by(loss, leaves)
        except Exception as error:
            run.error, run.is_error_backward = error, True
