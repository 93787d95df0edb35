"""The steps of a kernel's trial that a worker and a reproducer share. A reproducer copies this file."""

from __future__ import annotations

import contextlib
import copy
import inspect
import random
import threading
from collections.abc import Mapping
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_flatten, tree_unflatten

from trial_loading import module_of, named

WORKING_DTYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)


def form_of(x: Any) -> str:
    if not isinstance(x, torch.Tensor):
        return repr(x)
    kind = "Tensor" if isinstance(x, torch.nn.Parameter) else type(x).__name__
    return f"{kind} {x.dtype} {tuple(x.shape)} {x.device.type}"


def is_float(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.dtype in WORKING_DTYPES


def is_same(a: Any, b: Any) -> bool:
    if a is b or not (isinstance(a, torch.Tensor) and isinstance(b, torch.Tensor)):
        return a is b
    if (a.shape, a.dtype, a.device) != (b.shape, b.dtype, b.device):
        return False
    return bool(torch.equal(*(x.detach().flatten().contiguous().view(torch.uint8) for x in (a, b))))


class Draws(TorchFunctionMode):  # type: ignore[misc]
    """Notes the random floats that a problem draws, and puts other values in their place.

    The problem goes on to build its inputs from them, so a triangular or a normalised input stays so.
    """

    def __init__(self, values: Any, *, skews: bool) -> None:
        super().__init__()
        # Most of the integers that one call draws are made equal, as if one expert got most tokens.
        self.skews = skews
        self.values = iter(values)
        self.drawn: list[Any] = []

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        if function in (torch.rand, torch.randn, torch.rand_like, torch.randn_like) and is_float(result):
            self.drawn.append(result)
            result.detach().copy_(next(self.values, result))
        if function is torch.randint and self.skews and result.dtype in (torch.int32, torch.int64):
            flat = result.view(-1)
            flat[torch.arange(len(flat)) % 4 > 0] = flat[:1].clone()
        return result


def problem_inputs(plan: Any, tensors: list[Any]) -> tuple[Any, Any, list[Any]]:
    """Returns the arguments of the call and of the constructor, and the tensors that a trial may replace."""
    scope = dict(vars(module_of(plan["reference"])))
    exec(plan["getters"], scope)

    def drawn_with(values: Any) -> tuple[list[Any], Any, list[Any]]:
        torch.manual_seed(plan["seed"])
        with Draws(values, skews=plan["skews"]) as draws:
            made = scope["get_inputs"]()
        return *tree_flatten(list(made) if isinstance(made, (tuple, list)) else [made]), draws.drawn

    leaves, tree, drawn = drawn_with(())
    if tensors and drawn:
        # An input that is positive whatever is drawn, as a scale or a probability is, keeps its values.
        least = drawn_with([torch.zeros(())] * len(drawn))[0]
        varied = drawn_with(tensors)[0]
        leaves = [x if is_float(z) and (z > 0).all() else y for x, y, z in zip(leaves, varied, least)]
    elif not drawn:
        drawn = [each.detach() for each in leaves if is_float(each)]
        for each, values in zip(drawn, tensors):
            each.copy_(values)
    torch.manual_seed(plan["seed"])
    return tree_unflatten(leaves, tree), scope.get("get_init_inputs", list)(), drawn


class Inputs:
    """A trial's arguments by name. `tensors` are those of --args, or take the place of a problem's draws."""

    def __init__(self, plan: Any, tensors: list[Any]) -> None:
        self.plan = plan
        self.tree, self.drawn = None, tensors
        # The arguments of the constructors.
        self.init: Any
        if plan["getters"] is None:
            self.values = dict(zip(plan["names"], tensors))
            self.init = getattr(module_of(plan["reference"]), "get_init_inputs", list)()
            return
        arguments, self.init, self.drawn = problem_inputs(plan, tensors)
        leaves, self.tree = tree_flatten(arguments)
        reference = named(plan["reference"])
        function = getattr(reference, "forward", reference)
        names = list(inspect.signature(function).parameters)[isinstance(reference, type) :]
        if not len(leaves) == len(arguments) <= len(names):
            names = [f"argument {i + 1}" for i in range(len(leaves))]
        self.values = {name: self.placed(each) for name, each in zip(names, leaves)}

    def placed(self, value: Any) -> Any:
        if self.plan["dtype"] and is_float(value) and value.dtype == torch.float32:
            value = value.to(getattr(torch, self.plan["dtype"]))
        return value.detach().to(self.plan["device"]) if isinstance(value, torch.Tensor) else value

    def copies(self) -> dict[str, Any]:
        """Each copy keeps its strides."""
        copies = dict(self.values)
        for name, x in copies.items():
            if isinstance(x, torch.Tensor):
                storage = x.untyped_storage().clone()
                copies[name] = x.new_empty(0).set_(storage, x.storage_offset(), x.shape, x.stride())
        return copies

    def call(self, function: Any, side: str, values: dict[str, Any]) -> Any:
        torch.manual_seed(self.plan["seed"])
        if self.tree is not None:
            return function(*tree_unflatten(list(values.values()), self.tree))
        given = [
            (key, values[x["tensor"]] if isinstance(x, dict) else x) for key, x in self.plan[side]["passed"]
        ]
        return function(*(x for key, x in given if not key), **{key: x for key, x in given if key})

    def made(self, side: str) -> Any:
        """Makes a class's instance under the trial's seed, so that equal constructors give equal weights."""
        made = named(self.plan[side])
        if isinstance(made, type):
            torch.manual_seed(self.plan["seed"])
            made = made(*copy.deepcopy(self.init))
            if isinstance(made, torch.nn.Module) and self.plan["dtype"]:
                made.to(getattr(torch, self.plan["dtype"]))
        elif isinstance(made, torch.nn.Module) and side == "reference":
            made = copy.deepcopy(made)
        if isinstance(made, torch.nn.Module):
            made.to(self.plan["device"])
        return made


def weights_of(layer: Any) -> dict[str, Any]:
    is_layer = isinstance(layer, torch.nn.Module)
    return dict([*layer.named_parameters(), *layer.named_buffers()]) if is_layer else {}


def paired_weights(kernel: Any, reference: Any) -> dict[str, Any]:
    """Maps names of the reference's weights to the kernel's: of that name, or else of those values."""
    own, wanted = weights_of(kernel), weights_of(reference)
    pairs = {}
    for name, x in wanted.items():
        if name in own and (own[name].shape, own[name].dtype) == (x.shape, x.dtype):
            pairs[name] = own.pop(name)
    for name, x in wanted.items():
        equal = [key for key, y in own.items() if type(y) is type(x) and is_same(x.flatten(), y.flatten())]
        # Layers often start with the same constants, and only the last part of a name then tells them apart.
        alike = [key for key in equal if key.endswith(name.rpartition(".")[2])]
        if name not in pairs and len(alike or equal) == 1:
            pairs[name] = own.pop((alike or equal)[0])
    return pairs


def is_constant(weight: Any) -> bool:
    is_learned = isinstance(weight, torch.nn.Parameter) and is_float(weight)
    return is_learned and bool((weight == weight.flatten()[:1]).all())


def share_weights(pairs: dict[str, Any], reference: Any, plan: Any) -> None:
    """A weight that starts as all ones or all zeros would hide a kernel that ignores it."""
    generator = torch.Generator().manual_seed(plan["seed"])
    for name, x in weights_of(reference).items() if plan["weights"] != "own" else ():
        if plan["weights"] == "varied" and is_constant(x):
            x.data += torch.randn(x.shape, generator=generator).to(x) / 2
        if name in pairs:
            pairs[name].detach().copy_(x.detach().reshape(pairs[name].shape))


def places_in(value: Any, place: str = "result") -> dict[str, Any]:
    if not isinstance(value, (tuple, list, Mapping)):
        return {place: value}
    items = value.items() if isinstance(value, Mapping) else enumerate(value)
    return {inner: x for key, each in items for inner, x in places_in(each, f"{place}[{key!r}]").items()}


def as_places(arguments: dict[str, Any]) -> dict[str, Any]:
    """An argument's own name must not read as that of a result."""
    return {f"the argument {name}" if name.startswith("result") else name: x for name, x in arguments.items()}


def snapshot(places: dict[str, Any]) -> dict[str, Any]:
    plain = (torch.Tensor, torch.nn.Parameter)
    return {place: x.detach().clone() if type(x) in plain else x for place, x in places.items()}


class Run:
    """One side's call. `left` has its results, its arguments and buffers afterwards, and its gradients."""

    def __init__(self, inputs: Inputs, side: str, function: Any, weights: Any, values: Any = None) -> None:
        plan = inputs.plan
        values = dict(values or inputs.copies())
        leaves = {}
        if plan["gradients"]:
            leaves = {name: x for name, x in values.items() if is_float(x) and name not in plan["constant"]}
            for name, x in leaves.items():
                # A kernel may write to its argument, which autograd forbids for a leaf.
                values[name] = x.requires_grad_().clone()
            leaves.update({f"self.{name}": x for name, x in weights.items() if x.requires_grad})
        threads = set(threading.enumerate())
        with torch.set_grad_enabled(plan["gradients"]):
            self.results = places_in(inputs.call(function, side, values))
        self.arguments = {name: x for name, x in values.items() if isinstance(x, torch.Tensor)}
        state = {f"self.{name}": x for name, x in weights.items() if is_float(x)}
        self.left = snapshot({**self.results, **as_places(self.arguments), **state})
        for each in set(threading.enumerate()) - threads:
            each.join(0.5)
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        self.late = self.changed_results()
        if leaves:
            self.differentiate(leaves, plan["seed"])

    def changed_results(self) -> list[str]:
        return [place for place, x in self.results.items() if not is_same(x, self.left[place])]

    def differentiate(self, leaves: dict[str, Any], seed: int) -> None:
        outputs, seeds = [], []
        for i, x in enumerate(self.results.values()):
            if is_float(x) and x.requires_grad:
                outputs.append(x)
                # Every float dtype holds these, and a replay does not take them for random draws.
                codes = bytearray(random.Random(seed + i).randbytes(x.numel() + 1))
                seeds.append(torch.frombuffer(codes, dtype=torch.int8)[1:].reshape(x.shape).to(x) * 2**-6)
        slopes = torch.autograd.grad(outputs, [*leaves.values()], seeds, allow_unused=True) if outputs else ()
        self.left.update({f"gradients[{name}]": x for name, x in zip(leaves, slopes) if x is not None})


def call_on_other_values(inputs: Inputs, kernel: Any, values: dict[str, Any]) -> None:
    """Calls the kernel on these very tensors while they hold other values, and puts everything back."""
    floats = [x for x in values.values() if isinstance(x, torch.Tensor) and x.is_floating_point()]
    tensors = [x for x in (*values.values(), *weights_of(kernel).values()) if isinstance(x, torch.Tensor)]
    saved = [x.detach().clone() for x in tensors]
    with torch.no_grad():
        for x in floats:
            x.copy_(x.double().flatten().roll(1).reshape(x.shape))
        with contextlib.suppress(Exception):
            inputs.call(kernel, "kernel", values)
        for x, before in zip(tensors, saved):
            x.copy_(before)


class Trial:
    """Makes both sides with their weights. `run_kernel` then calls the kernel, and lists its `faults`."""

    def __init__(self, plan: Any, tensors: list[Any]) -> None:
        self.plan = plan
        self.inputs = Inputs(plan, tensors)
        self.reference = self.inputs.made("reference")
        self.pairs: dict[str, Any] = {}
        self.faults: dict[str, list[str]] = {}

    def run_kernel(self) -> dict[str, Any]:
        kernel = self.inputs.made("kernel")
        saved = [(x, x.detach().clone()) for x in weights_of(kernel).values()]
        layers = [each for each in (kernel, self.reference) if isinstance(each, torch.nn.Module)]
        modes = [(each, each.training) for layer in layers[:1] for each in layer.modules()]
        self.pairs = paired_weights(kernel, self.reference)
        try:
            share_weights(self.pairs, self.reference, self.plan)
            for each in layers if self.plan["evaluates"] else ():
                each.eval()
            values = self.inputs.copies()
            if self.plan["repeats"]:
                call_on_other_values(self.inputs, kernel, values)
            run = Run(self.inputs, "kernel", kernel, self.pairs, values)
            self.faults["late"] = run.late
            given = as_places(self.inputs.values)
            self.faults["altered"] = [
                name for name, x in as_places(run.arguments).items() if not is_same(x, given[name])
            ]
            if self.plan["repeats"]:
                call_on_other_values(self.inputs, kernel, self.inputs.copies())
                self.faults["reused"] = run.changed_results()
            return run.left
        finally:
            # The kernel may be the user's own instance, which the next trial takes again.
            for x, before in saved:
                x.detach().copy_(before)
            for each, is_training in modes if self.plan["evaluates"] else ():
                each.training = is_training
