"""Traces a PyTorch function as one recorded call of many steps, for engine/trace/traced_formula.h.

Each public call is a step, and comes after the operators that did its work, so the engine can take whichever
has a formula.
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from parameters import is_listed
from recording import FORMAT, InexpressibleError, Json, Operands
from runner import describe
from torch_tensors import TorchTensors, plain_call

MOST_STEPS = 2000
VALUE_READS = (
    "item",
    "tolist",
    "numpy",
    "__array__",
    "__bool__",
    "__float__",
    "__int__",
    "_local_scalar_dense",
)
TENSORS = TorchTensors()


def place_of(tensor: torch.Tensor) -> tuple[Any, ...]:
    """A key that is equal for tensors that view the same memory alike, whichever Python objects they are."""
    storage = tensor.untyped_storage().data_ptr()
    return (
        storage,
        tensor.storage_offset(),
        tuple(tensor.shape),
        tensor.stride(),
        tensor.dtype,
        tensor.is_conj(),
    )


def tensors_in(result: Any) -> list[torch.Tensor]:
    items = result if isinstance(result, (tuple, list)) else [result]
    return [each for each in items if isinstance(each, torch.Tensor)]


class Trace(Operands):
    def __init__(self, given: Sequence[torch.Tensor], setup: Json, *, captures: bool = False) -> None:
        super().__init__(TENSORS)
        self.given = list(given)
        # Whether other tensors, such as a layer's weights, become inputs with their current values.
        self.captures = captures
        self.inputs = [each.clone() for each in given] if captures else list(given)
        self.rules = setup["rules"]
        self.steps: list[Json] = []
        # Why the function has no formula. It completes a sentence that starts "the reference".
        self.doubt = ""
        # Keeps every tensor alive, so that no memory is reused during the trace.
        self.kept: list[Any] = list(given)
        # The slot is None for a view whose memory has been written through another view.
        self.slots: dict[tuple[Any, ...], Json | None] = {
            place_of(each): {"tensor": i} for i, each in enumerate(given)
        }

    def give_up(self, reason: str) -> None:
        self.doubt = self.doubt or reason

    def encode(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return super().encode(value)
        TENSORS.form(value)
        place = place_of(value)
        if place not in self.slots and self.captures:
            self.slots[place] = {"tensor": len(self.inputs)}
            self.kept.append(value)
            self.inputs.append(value.detach().clone())
        if place not in self.slots and value.numel() == 1 and not value.is_complex():
            constant = (list(value.shape), value.item())
            self.add(self.step("torch.full", constant, {"dtype": value.dtype}), value)
        if self.slots.get(place) is None:
            is_stale = place in self.slots
            self.give_up("writes to a part of a tensor" if is_stale else "uses a tensor that is no argument")
            raise InexpressibleError
        return self.slots[place]

    def encoded(self, api: str, args: Any, kwargs: Any) -> Json | None:
        try:
            return self.step(api, *plain_call(api, args, kwargs))
        except (InexpressibleError, TypeError, RuntimeError):
            return None

    def add(self, step: Json, result: Any, made_by: Sequence[Any] = ()) -> None:
        results = tensors_in(result)
        try:
            forms = list(map(TENSORS.form, results))
        except InexpressibleError as reason:
            return self.give_up(f"makes {reason}")
        if len(self.steps) == MOST_STEPS:
            return self.give_up(f"takes over {MOST_STEPS} steps")
        for item, each in enumerate(results):
            self.slots[place_of(each)] = {"step": len(self.steps), "item": item}
        self.kept += results
        return self.steps.append({**step, "results": forms, "made_by": list(made_by)})

    def is_news(self, result: Any) -> bool:
        return any(
            each.layout != torch.strided or place_of(each) not in self.slots for each in tensors_in(result)
        )

    def operator(self, operator: Any, args: Any, kwargs: Any) -> Any:
        api = TENSORS.name_of(operator)
        self.note_reads(api)
        if api.endswith("._to_copy"):
            step = self.encoded("torch.Tensor.to", (args[0], kwargs.get("dtype") or args[0].dtype), {})
        else:
            step = self.encoded(api, args, kwargs) if "lift_fresh" not in api else None
        result = operator(*args, **kwargs)
        if operator._schema.is_mutable:
            written = {place_of(each)[0] for each in tensors_in(result) or tensors_in(args[0])}
            self.slots.update({place: None for place in self.slots if place[0] in written})
        if (operator._schema.is_mutable or self.is_news(result)) and "lift_fresh" not in api:
            # A step with no arguments matches no description.
            self.add(step or {"api": api, "arguments": [], "keywords": {}}, result)
        return result

    def function(self, function: Any, args: Any, kwargs: Any) -> Any:
        api = TENSORS.name_of(function)
        self.note_reads(api)
        step = None if is_listed(api, self.rules, "unrecorded") else self.encoded(api, args, kwargs)
        count = len(self.steps)
        with Operators(self):
            result = function(*args, **kwargs)
        if step and not self.doubt:
            made_by = [self.slots.get(place_of(each)) for each in tensors_in(result)]
            if any(each and each.get("step", -1) >= count for each in made_by):
                self.add(step, result, made_by)
        return result

    def note_reads(self, api: str) -> None:
        if api.rpartition(".")[2] in VALUE_READS:
            self.give_up("reads a tensor's values in Python")


class Operators(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, trace: Trace) -> None:
        super().__init__()
        self.trace = trace

    @classmethod
    def _should_skip_dynamo(cls) -> bool:  # Else the first call imports the compiler.
        return False

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if self.trace.doubt:
            return operator(*args, **(kwargs or {}))
        return self.trace.operator(operator, args, kwargs or {})


class Functions(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, trace: Trace) -> None:
        super().__init__()
        self.trace = trace

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if self.trace.doubt:
            return function(*args, **(kwargs or {}))
        return self.trace.function(function, args, kwargs or {})


def traced(function: Any, trace: Trace, number: int) -> tuple[list[Json], list[torch.Tensor]]:
    """Returns the call's lines for a recording, and its results. The function's exceptions propagate."""
    with torch.no_grad(), Functions(trace):
        returned = function(*trace.given)
    results = tensors_in(returned)
    if not results or len(results) != (len(returned) if isinstance(returned, (tuple, list)) else 1):
        raise TypeError(f"it returns a {type(returned).__name__}, and no tensor or tuple of tensors")
    slots: list[Any] = [None] * len(results)
    with contextlib.suppress(InexpressibleError):
        slots = list(map(trace.encode, results))
    outputs = list(map(TENSORS.form, results))
    forms = list(map(TENSORS.form, trace.inputs))
    return lines_of(number, trace.steps, forms, slots, {"outputs": outputs, "doubt": trace.doubt}), results


def lines_of(number: int, steps: list[Json], forms: list[Json], slots: list[Any], end: Json) -> list[Json]:
    # A recorded call has at least one step.
    steps = steps or [{"api": "torch.nothing", "arguments": [], "keywords": {}}]
    state = {"device": "cpu", "modes": [], "source": ""}
    return [
        {"call": number, "steps": steps, "tensors": forms, "results": slots, **state},
        {"end": number, **end},
    ]


def recording_of(lines: list[Json]) -> list[Json]:
    apis = sorted({step["api"] for line in lines for step in line.get("steps", ())})
    header = {"format": FORMAT, "library": "torch", "version": TENSORS.version, "has_values": False}
    return [header, *({"api": api, **TENSORS.signatures(api)} for api in apis), *lines]


def trace_call(
    function: Any, given: Sequence[torch.Tensor], setup: Json
) -> tuple[list[Json], list[torch.Tensor], list[torch.Tensor]]:
    """Returns the recording, its tensors and the results. Runs on copies, which the function may change."""
    TENSORS.configure(setup)
    copies = [each.detach().clone(memory_format=torch.contiguous_format) for each in given]
    trace = Trace(copies, setup, captures=True)
    lines, results = traced(function, trace, 0)
    return recording_of(lines), trace.inputs, results


def stand_in(form: Json, device: str) -> torch.Tensor:
    """A tensor of values that most functions accept."""
    dtype = getattr(torch, form["dtype"])
    if dtype.is_floating_point or dtype.is_complex:
        return (torch.rand(form["shape"], device=device) / 2 + 0.25).to(dtype)
    return torch.full(form["shape"], 0 if form["is_index"] else 1, dtype=dtype, device=device)


def trace_probes(function: Any, probes: list[Json], setup: Json) -> list[Json]:
    TENSORS.configure(setup)
    lines: list[Json] = []
    for number, probe in enumerate(probes):

        def call(*given: torch.Tensor, passed: Any = probe["arguments"]) -> Any:
            values = [
                (name, given[each["tensor"]] if isinstance(each, dict) else each) for name, each in passed
            ]
            return function(
                *(each for name, each in values if not name), **{n: each for n, each in values if n}
            )

        try:
            given = [stand_in(each, setup["device"]) for each in probe["tensors"]]
            lines += traced(call, Trace(given, setup), number)[0]
        except Exception as error:
            lines += lines_of(number, [], [], [], {"error": describe(error), "kind": "raised"})
    return recording_of(lines)
