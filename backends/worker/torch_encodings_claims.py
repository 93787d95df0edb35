"""What a call on encoded tensors is restated as: dense calls, each with the results that it should have."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import torch

from recording import InexpressibleError, Json
from torch_encodings import values_of

# In the place of a default: the argument must be there.
REQUIRED = object()


def mapped(change: Callable[[Any], Any], value: Any) -> Any:
    """Changes each leaf of a nest of lists, tuples and dicts."""
    if isinstance(value, dict):
        return {name: mapped(change, each) for name, each in value.items()}
    if isinstance(value, (list, tuple)):
        items = [mapped(change, each) for each in value]
        return items if isinstance(value, list) else tuple(items)
    return change(value)


def leaves_of(value: Any) -> list[Any]:
    leaves: list[Any] = []
    mapped(leaves.append, value)
    return leaves


@dataclasses.dataclass
class Made:
    """A call that has returned. Its tensors are decoded, and those among its arguments were so before it."""

    api: str
    # The function's own name, with no underscores around it.
    name: str
    args: tuple[Any, ...]
    kwargs: Json
    results: list[Any]

    def argument(self, place: int, *names: str, default: Any = REQUIRED) -> Any:
        named = [self.kwargs[each] for each in names if each in self.kwargs]
        found = [*self.args[place : place + 1], *named, default][0]
        if found is REQUIRED:
            raise InexpressibleError(f"no argument {names[0]}")
        return found

    @property
    def first(self) -> Any:
        return self.argument(0, "input", "self", "tensor", "tensors", "tensor_list", "ts", "values", "qx")

    def operands(self, kind: type) -> list[Any]:
        return [each for each in leaves_of((self.args, self.kwargs)) if isinstance(each, kind)]


@dataclasses.dataclass
class Claim:
    """`api`, called on these arguments, gives `results`. An argument may be another claim's call."""

    api: str
    args: tuple[Any, ...]
    kwargs: Json
    results: list[Any]
    about: str = "its result"
    # A reason why the results may be right even if they miss the formula.
    doubt: str = ""
    # Whether the results are the call's own, so that a gradient by them is this claim's too.
    has_gradients: bool = True
    # The part of a nested batch that the claim is about, unless it is about all.
    part: int | None = None


def as_dense(made: Made, api: str = "") -> Claim:
    return Claim(api or made.api, made.args, made.kwargs, made.results)


def converted(source: Any, result: Any, about: str = "its result") -> Claim:
    dtype = values_of(result).dtype
    if values_of(source).dtype == dtype:
        return Claim("torch.clone", (source,), {}, [result], about)
    return Claim("torch.Tensor.to", (source, dtype), {}, [result], about)


def broken(rule: str) -> Claim:
    truth = torch.tensor(True, device="cpu")
    return Claim("torch.clone", (truth,), {}, [~truth], f"the rule that {rule}", has_gradients=False)


def picked(made: Made) -> list[Claim]:
    """A recording holds no slices, so the same index is applied to the decoded values."""
    source, index = mapped(values_of, made.args[0]), made.args[1]
    return [converted(source[index], made.results[0])]
