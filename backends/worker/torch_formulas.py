"""Formulas for what PyTorch's calls on lists compute, for running statistics and for a `GradScaler`."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch

from formulas import Term, given, op_term, record_formula
from recording import InexpressibleError, Recording
from torch_embeddings import WITH_MAX_NORM, limited_table
from torch_modules import ModulePaths
from torch_norm_layers import hold_to_layer

FOREACH = "torch._foreach_"
# The per-tensor function of each `_foreach_` call that is not named after it.
PER_TENSOR = {
    "norm": "torch.linalg.vector_norm",
    "zero": "torch.zeros_like",
    "copy": "",
}
NATIVE_PARAMETERS = "input weight bias running_mean running_var training momentum eps"
# The leading parameters of each call that updates running statistics.
WITH_STATISTICS = {
    "nn.functional.batch_norm": "input running_mean running_var weight bias training momentum",
    "nn.functional.instance_norm": "input running_mean running_var weight bias use_input_stats momentum",
    "instance_norm": "input weight bias running_mean running_var use_input_stats momentum",
    "_batch_norm_with_update": "input weight bias running_mean running_var momentum",
    "batch_norm_update_stats": "input running_mean running_var momentum",
    "batch_norm": NATIVE_PARAMETERS,
}
# Each item has what a tensor is, its formula, and the tensor, or its index among the call's results.
Expected = list[tuple[str, Term, Any]]
Given = Callable[[Any], Term]


class Value(Term):
    """A term with PyTorch's arithmetic."""

    @staticmethod
    def of(term: Term) -> Value:
        return Value(term.form, term.api, term.arguments, term.keywords)

    def then(self, name: str, *others: Any, **keywords: Any) -> Value:
        return Value.of(self.step(f"torch.{name}", *others, **keywords))

    def shaped(self, shape: Sequence[int], dtype: str = "") -> Value:
        """The same step, whose result has another form than its operand's."""
        strides = [math.prod(shape[i + 1 :]) for i in range(len(shape))]
        form = {**self.form, "shape": list(shape), "strides": strides, "dtype": dtype or self.form["dtype"]}
        return Value(form, self.api, self.arguments, self.keywords)

    def reshaped(self, shape: Sequence[int]) -> Value:
        return self if list(shape) == self.form["shape"] else self.then("reshape", list(shape)).shaped(shape)

    def reduced(self, name: str, axes: Iterable[int]) -> Value:
        """It keeps the axes, with a length of one."""
        shape = self.form["shape"]
        along = [each % len(shape) for each in axes]
        kept = [1 if i in along else each for i, each in enumerate(shape)]
        return self.then(name, dim=along, keepdim=True).shaped(kept)

    def mean(self, axes: Iterable[int]) -> Value:
        return self.reduced("mean", axes)

    def test(self, name: str, other: Any) -> Value:
        return self.then(name, other).shaped(self.form["shape"], "bool")

    def where(self, condition: Value, otherwise: Value) -> Value:
        return Value(self.form, "torch.where", (condition, self, otherwise))

    def __add__(self, other: Any) -> Value:
        return self.then("add", other)

    def __sub__(self, other: Any) -> Value:
        return self.then("sub", other)

    def __mul__(self, other: Any) -> Value:
        return self.then("mul", other)

    def __truediv__(self, other: Any) -> Value:
        return self.then("div", other)

    def __rsub__(self, other: float) -> Value:
        return self.then("neg") + other

    __radd__ = __add__
    __rmul__ = __mul__


def running_statistics(parameters: str, value_of: Given, *args: Any, **kwargs: Any) -> Expected:
    """`parameters` names those of the call. An instance norm averages the statistics of its instances."""
    names = parameters.split()
    call = {**dict(zip(names, args)), **kwargs}
    input, is_by_instance = call["input"], "use_input_stats" in names
    is_training = (
        call.get("use_input_stats", True) if is_by_instance else call.get("training", "training" not in names)
    )
    if not input.numel() or not (is_training or is_by_instance):
        return []
    expected: Expected = []
    for name, statistic in (("running_mean", "mean"), ("running_var", "var")):
        tensor: Any = call.get(name)
        if not torch.is_tensor(tensor):
            continue
        if not is_training:
            # Each instance gets a copy, and the mean of the copies is written back.
            copies = Value.of(value_of(tensor.detach().expand(len(input), -1).contiguous()))
            expected.append((name, copies.mean([0]).reshaped(tensor.shape), tensor))
            continue
        x, old, momentum = Value.of(value_of(input)), Value.of(value_of(tensor)), call.get("momentum", 0.1)
        if input.dtype != tensor.dtype:
            x = x.then("Tensor.to", tensor.dtype).shaped(input.shape, old.form["dtype"])
        own = x.reduced(statistic, [*([] if is_by_instance else [0]), *range(2, input.dim())])
        own = (own.mean([0]) if is_by_instance else own).reshaped(tensor.shape)
        expected.append((name, old * (1 - momentum) + own * momentum, tensor))
    return expected


def native_batch_norm(value_of: Given, *args: Any, **kwargs: Any) -> Expected:
    """In evaluation a GPU returns the statistics that it used and the CPU does not, so no op describes it."""
    call = {**dict(zip(NATIVE_PARAMETERS.split(), args)), **kwargs}
    if call["training"] or not torch.is_tensor(call["running_mean"]):
        return running_statistics(NATIVE_PARAMETERS, value_of, *args, **kwargs)
    del call["training"]
    terms = {name: value_of(each) if torch.is_tensor(each) else each for name, each in call.items()}
    x = terms.pop("input")
    expected: Expected = [("its result", op_term("batch_norm_in_evaluation", x.form, x=x, **terms), 0)]
    if call["input"].is_cuda:
        mean, variance = (Value.of(terms[each]) for each in ("running_mean", "running_var"))
        expected += [("the mean", mean * 1.0, 1), ("the scale", (variance + call["eps"]).then("rsqrt"), 2)]
    return expected


def unscaled(value_of: Given, gradients: Any, found_inf: Any, inv_scale: Any) -> Expected:
    """What a `GradScaler` does to the gradients. It notes those that were not finite as they came."""
    is_found = found_inf.item() or not all(each.isfinite().all() for each in gradients)
    factor = Value.of(value_of(inv_scale.reshape(())))
    expected: Expected = [
        (f"item {i}", Value.of(value_of(each)) * factor, each) for i, each in enumerate(gradients)
    ]
    return [
        *expected,
        ("found_inf", Value.of(value_of(torch.full_like(found_inf, is_found))) * 1.0, found_inf),
    ]


def next_scale(
    value_of: Given, scale: Any, tracker: Any, found_inf: Any, growth: float, backoff: float, interval: int
) -> Expected:
    """A scale that would overflow does not grow."""
    streak = 0 if found_inf.item() else tracker.item() + 1
    grows = streak == interval and bool((scale * growth).isfinite())
    factor = backoff if found_inf.item() else growth if grows else 1.0
    count = Value.of(value_of(torch.full_like(tracker, 0 if streak == interval else streak)))
    return [
        ("the scale", Value.of(value_of(scale)) * factor, scale),
        ("the count of good steps", count * 1, tracker),
    ]


def for_each(api: str, value_of: Given, first: Any, *rest: Any, **keywords: Any) -> Expected:
    name = api.removeprefix(FOREACH).removesuffix("_")
    function = PER_TENSOR.get(name, f"torch.{name}")
    if not function or not isinstance(first, (list, tuple)):
        return []
    # Writes to one memory follow each other.
    if api.endswith("_") and len({each.data_ptr() for each in first}) < len(first):
        return []

    def item(argument: Any, i: int) -> Any:
        own = argument[i] if isinstance(argument, (list, tuple)) else argument
        return value_of(own) if isinstance(own, torch.Tensor) else own

    expected: Expected = []
    for i, tensor in enumerate(first):
        arguments = [item(each, i) for each in (first, *rest)]
        named = {key: item(each, i) for key, each in keywords.items() if each is not None}
        if name in ("addcmul", "addcdiv") and arguments[3:]:
            named["value"] = arguments.pop()
        term = Term(arguments[0].form, function, tuple(arguments), named)
        expected.append((f"item {i}", term, tensor if api.endswith("_") else i))
    return expected


def formulas_for(api: str) -> Callable[..., Expected] | None:
    if api in WITH_MAX_NORM:
        return limited_table
    if api.startswith(FOREACH):
        return functools.partial(for_each, api)
    name = api.removeprefix("torch.").removeprefix("ops.aten.")
    if name in ("native_batch_norm", "_native_batch_norm_legit"):
        return native_batch_norm
    if name in WITH_STATISTICS:
        return functools.partial(running_statistics, WITH_STATISTICS[name])
    if name == "_amp_foreach_non_finite_check_and_unscale_":
        return unscaled
    return next_scale if name == "_amp_update_scale_" else None


def do_formulas_decide(api: str, expected: Expected) -> bool:
    """Those of running statistics leave the call's result to its description."""
    is_whole = api.startswith(FOREACH) or "._amp_" in api
    return any(is_whole or isinstance(each[2], int) for each in expected)


@contextlib.contextmanager
def held_to_formulas(
    recording: Recording, paths: ModulePaths, api: str, args: Any, kwargs: Any, results: list[Any]
) -> Iterator[Expected]:
    """Yields what the enclosed call is held to. The call must put its tensors into `results`."""
    formulas = formulas_for(api) if recording.is_judging else None
    expected: Expected = []
    if recording.is_judging:
        hold_to_layer(recording, api, args, kwargs)
    if formulas is not None:
        with contextlib.suppress(InexpressibleError, TypeError, LookupError, RuntimeError):
            expected = formulas(functools.partial(given, recording), *args, **kwargs)
    yield expected
    owners = paths.owners() if expected and api.startswith(FOREACH) else {}
    try:
        for i, (item, term, tensor) in enumerate(expected):
            module, about = (owners and owners.get(id(args[0][i]))) or (recording.module(), item)
            observed = results[tensor] if isinstance(tensor, int) else tensor
            last = Term(recording.library.form(observed), term.api, term.arguments, term.keywords)
            record_formula(recording, last, observed, inside=api, module=module, about=about)
    except (InexpressibleError, IndexError) as reason:
        recording.pass_over(api, str(reason))
