"""`assert_accurate`: the engine's verdict on one result that the caller has already."""

from __future__ import annotations

import ctypes
import functools
import json
import runpy
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ulpfuzz.lib import _engine
from ulpfuzz.results import Accuracy, from_json


class Undecided(AssertionError):
    """The result is not shown to be wrong, and not shown to be right."""


@functools.cache
def worker_module(name: str) -> Any:
    loader = Path(__file__).parent / "share" / "ulpfuzz" / "worker" / "isolated.py"
    return runpy.run_path(str(loader))["load"](name)


def form_of(tensor: Any) -> Any:
    tracer = worker_module("torch_tracer")
    try:
        return tracer.TENSORS.form(tensor)
    except tracer.InexpressibleError as reason:
        raise _engine.UsageError(f"assert_accurate cannot read {reason}; convert it first") from None


def packed(tensor: Any) -> tuple[str, list[int], Any]:
    """The bytes are the tensor's own where it is contiguous, and keep it alive."""
    form = form_of(tensor)
    *_, address, size, owner = worker_module("torch_tracer").TENSORS.adapter.export(tensor.detach().cpu())
    memory: Any = (ctypes.c_char * size).from_address(address)
    memory.owner = owner
    return form["dtype"], form["shape"], memory


def accuracy_of(answer: tuple[str, str], method: str, remark: str = "") -> Accuracy:
    accuracy: Accuracy = from_json(Accuracy, json.loads(answer[0]), method=method, text=answer[1] + remark)
    return accuracy


def by_replay(
    results: Sequence[Any], function: Any, given: Sequence[Any], remark: str
) -> tuple[Accuracy, bool]:
    """Judges the results by the function's steps in float64. It also says whether those steps quantize."""
    comparison, tensors, quantizes = worker_module("torch_kernel_twin").compared(results, function, given)
    return accuracy_of(_engine.judge_by_replay(json.dumps(comparison), tensors), "float64", remark), quantizes


def accuracy_for(results: Sequence[Any], function: Any, given: Sequence[Any]) -> Accuracy:
    import torch

    judge = _engine.ResultJudge(
        "torch", str(torch.__version__), worker_module("torch_arithmetic").arithmetic_of(str(given[0].device))
    )
    tracer, setup = worker_module("torch_tracer"), json.loads(judge.setup())
    tracer.TENSORS.configure(setup)
    for tensor in (*given, *results):
        form_of(tensor)
    lines, inputs, own = tracer.trace_call(function, given, setup)
    if len(own) != len(results):
        raise AssertionError(f"wrong: there are {len(results)} results, and the function returns {len(own)}")
    try:
        trace = "".join(json.dumps(line) + "\n" for line in lines)
        tensors = [list(map(packed, each)) for each in (inputs, results, own)]
        accuracy = accuracy_of(judge.by_formula(trace, *tensors), "traced")
    except _engine.UntraceableError as obstacle:
        remark = f"It is held to float64, with no derived bound, because the function {obstacle}."
        warnings.warn(remark, stacklevel=3)
        replayed = by_replay(results, function, given, remark)[0]
        # To equal a function that misses its own formula shows nothing.
        if replayed.verdict == "exact" and "does not keep to the formula" in remark:
            raise Undecided(f"undecided: the result is the function's own, which {obstacle}") from None
        return replayed
    if accuracy.verdict != "undecided":
        return accuracy
    # A bound admits a flip at every tie at once, and so can be too wide for what follows a quantizer.
    replayed, quantizes = by_replay(results, function, given, "")
    return replayed if quantizes else accuracy


def assert_accurate(
    result: Any, fn: Callable[..., Any], /, *args: Any, strict: bool = False, **kwargs: Any
) -> Accuracy:
    """Asserts that `result` is `fn(*args, **kwargs)` but for rounding. There is no tolerance to choose.

    `fn` is plain PyTorch. It is traced and evaluated in high precision, and each element's bound is derived
    from its steps. Where it has no formula, a warning says so, and `result` is held to `fn` in float64.

    Args:
        result: A tensor or a tuple of tensors, on any device.
        fn: The reference. It runs on copies of the tensors among its arguments.
        strict: Whether a `suspect` result fails. Else it warns.

    Raises:
        AssertionError: The result is wrong.
        Undecided: The result is neither shown to be wrong nor to be right. This is an AssertionError too.
        UsageError: There is no tensor, or one of a kind that cannot be read.
    """
    __tracebackhide__ = True
    import torch
    from torch.utils._pytree import tree_flatten, tree_unflatten

    results = list(result) if isinstance(result, (tuple, list)) else [result]
    leaves, tree = tree_flatten((args, kwargs))
    given = [each for each in leaves if isinstance(each, torch.Tensor)]
    if not given or not all(isinstance(each, torch.Tensor) for each in results):
        raise _engine.UsageError(
            "assert_accurate takes PyTorch tensors: a result, a function, and its arguments"
        )

    def function(*tensors: Any) -> Any:
        others = iter(tensors)
        own = [next(others) if isinstance(each, torch.Tensor) else each for each in leaves]
        positional, keywords = tree_unflatten(own, tree)
        return fn(*positional, **keywords)

    accuracy = accuracy_for(results, function, given)
    if accuracy.verdict == "undecided":
        raise Undecided(accuracy.text)
    if accuracy.verdict == "wrong" or (strict and accuracy.verdict == "suspect"):
        raise AssertionError(accuracy.text)
    if accuracy.verdict == "suspect":
        warnings.warn(accuracy.text, stacklevel=2)
    return accuracy
