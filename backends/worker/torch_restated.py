"""Restates the calls that a recording cannot hold as they are: properties, and tests that return a bool."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import torch

from formulas import Term, given, record_formula
from recording import InexpressibleError, Recording
from torch_shadow import is_plain
from torch_wrappers import is_wrapper


def shaped(term: Term, shape: Any, dtype: str = "") -> Term:
    form = {
        **term.form,
        "shape": list(shape),
        "strides": [0] * len(shape),
        "dtype": dtype or term.form["dtype"],
    }
    return dataclasses.replace(term, form=form)


def with_axes(x: Term, order: list[int]) -> Term:
    return shaped(x.step("torch.permute", order), [x.form["shape"][i] for i in order])


def reversed_axes(x: Term) -> Term:
    return with_axes(x, list(range(len(x.form["shape"])))[::-1])


def transposed(x: Term) -> Term:
    order = list(range(len(x.form["shape"])))
    return with_axes(x, order[:-2] + order[-2:][::-1])


def conjugate(x: Term) -> Term:
    return x.step("torch.conj") if "complex" in x.form["dtype"] else x


def part(api: str) -> Callable[[Term], Term]:
    parts = {"complex32": "float16", "complex64": "float32", "complex128": "float64"}
    return lambda x: shaped(x.step(api), x.form["shape"], parts.get(x.form["dtype"], ""))


def everywhere(api: str, a: Term, b: Term, *args: Any, **kwargs: Any) -> Term:
    shape = torch.broadcast_shapes(a.form["shape"], b.form["shape"])
    return shaped(shaped(a.step(api, b, *args, **kwargs), shape, "bool").step("torch.all"), ())


def equal(input: Term, other: Term) -> Term:
    if input.form["shape"] == other.form["shape"]:
        return everywhere("torch.eq", input, other)
    # No number is less than itself, so this is false whatever the tensor holds.
    differs = shaped(input.step("torch.lt", input), input.form["shape"], "bool")
    return shaped(differs.step("torch.any"), ())


def allclose(input: Term, other: Term, *args: Any, **kwargs: Any) -> Term:
    return everywhere("torch.isclose", input, other, *args, **kwargs)


FORMULAS: dict[str, Callable[..., Term]] = {
    "torch.Tensor.T.__get__": reversed_axes,
    "torch.Tensor.H.__get__": lambda x: conjugate(reversed_axes(x)),
    "torch.Tensor.mT.__get__": transposed,
    "torch.Tensor.mH.__get__": lambda x: conjugate(transposed(x)),
    "torch.Tensor.real.__get__": part("torch.real"),
    "torch.Tensor.imag.__get__": part("torch.imag"),
    "torch.equal": equal,
    "torch.Tensor.equal": equal,
    "torch.allclose": allclose,
    "torch.Tensor.allclose": allclose,
}


def record_restated(recording: Recording, api: str, args: Any, kwargs: Any, result: Any) -> None:
    """None of these calls changes its arguments, so they are read after it."""
    if api not in FORMULAS:
        return
    if not all(is_plain(each) or is_wrapper(each) for each in recording.tensors_in((args, kwargs))):
        return
    if torch._C._are_functorch_transforms_active():
        return

    def term_of(value: Any) -> Any:
        return given(recording, value) if torch.is_tensor(value) else value

    name = api.removesuffix(".__get__")
    try:
        term = FORMULAS[api](*map(term_of, args), **{key: term_of(each) for key, each in kwargs.items()})
        observed = result if torch.is_tensor(result) else torch.tensor(result, device="cpu")
        record_formula(recording, term, observed, inside=name, about="its result")
    except InexpressibleError as reason:
        recording.pass_over(name, str(reason))
