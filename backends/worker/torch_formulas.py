"""Formulas for what PyTorch's calls on lists compute, and for a batch norm's running statistics."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch

from formulas import Term, given, record_formula
from recording import InexpressibleError, Recording
from torch_embeddings import WITH_MAX_NORM, limited_table
from torch_modules import ModulePaths

FOREACH = "torch._foreach_"
# The per-tensor function of each `_foreach_` call that is not named after it.
PER_TENSOR = {
    "norm": "torch.linalg.vector_norm",
    "zero": "torch.zeros_like",
    "copy": "",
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


def running_statistics(
    value_of: Given,
    input: Any,
    running_mean: Any,
    running_var: Any,
    weight: Any = None,
    bias: Any = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Expected:
    if not training or running_mean is None or running_var is None:
        return []
    x, axes = value_of(input), [0, *range(2, input.dim())]
    mean, variance = Value.of(value_of(running_mean)), Value.of(value_of(running_var))
    if input.dtype != running_mean.dtype:
        x = Term({**x.form, "dtype": mean.form["dtype"]}, "torch.Tensor.to", (x, running_mean.dtype))
    return [
        (name, old * (1 - momentum) + Value(old.form, api, (x, axes)) * momentum, tensor)
        for name, old, api, tensor in (
            ("running_mean", mean, "torch.mean", running_mean),
            ("running_var", variance, "torch.var", running_var),
        )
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
    return running_statistics if api == "torch.nn.functional.batch_norm" else None


@contextlib.contextmanager
def held_to_formulas(
    recording: Recording, paths: ModulePaths, api: str, args: Any, kwargs: Any, results: list[Any]
) -> Iterator[Expected]:
    """Yields what the enclosed call is held to. The call must put its tensors into `results`."""
    formulas = formulas_for(api) if recording.is_judging else None
    expected: Expected = []
    if formulas is not None:
        with contextlib.suppress(InexpressibleError, TypeError, IndexError, RuntimeError):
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
