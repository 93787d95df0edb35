"""Records the calls of PyTorch's own test samples and docstring examples, without their tensors' values."""

from __future__ import annotations

import contextlib
import doctest
import functools
import importlib.util
import itertools
import json
import keyword
import math
import pkgutil
import sys
import types
import unittest
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode, resolve_name
from torch.utils._python_dispatch import TorchDispatchMode

# The most elements that a short test case holds.
MOST_ELEMENTS = 512
MOST_SAMPLES = 60
# A campaign wants the defaults of these keywords.
DROPPED_KEYWORDS = ("requires_grad", "layout", "pin_memory", "memory_format", "generator", "out")

Call = dict[str, Any]


class InexpressibleError(Exception):
    pass


def kin_of(api: str) -> str:
    """A key for related APIs, which mostly take the same arguments: `erf`, `Tensor.erf_`, `special_erf`."""
    namespace, _, name = api.rpartition(".")
    for prefix in ("special_", "linalg_", "fft_"):
        name = name.removeprefix(prefix)
    return api if namespace == "torch.nn" else name.strip("_").removesuffix("_copy")


def abstract(value: Any) -> Any:
    if type(value) in (torch.Tensor, torch.nn.Parameter):
        if value.layout != torch.strided or not 0 < value.numel() <= MOST_ELEMENTS or value.is_quantized:
            raise InexpressibleError
        parts = value.detach().flatten().tolist()
        finite = [each.real for each in parts if math.isfinite(each.real)] or [0]
        dtype = str(value.dtype).removeprefix("torch.")
        return {"tensor": dtype, "shape": list(value.shape), "low": min(finite), "high": max(finite)}
    if isinstance(value, (list, tuple)):
        return [abstract(each) for each in value]
    if isinstance(value, torch.dtype):
        return {"dtype": str(value).removeprefix("torch.")}
    if isinstance(value, torch.device) or (isinstance(value, str) and value == "cpu"):
        return {"device": True}
    if value is None or isinstance(value, str) or (isinstance(value, (int, float)) and abs(value) < 2**31):
        return value
    raise InexpressibleError


def outline(value: Any) -> Any:
    """A key that tells an API's examples apart. It ignores sizes and numbers, which the learner varies."""
    if isinstance(value, dict) and "tensor" in value:
        return [value["tensor"], [min(size, 2) for size in value["shape"]]]
    if isinstance(value, dict):
        return {name: outline(each) for name, each in value.items()}
    if isinstance(value, list):
        return [outline(each) for each in value]
    return value if isinstance(value, str) else type(value).__name__


class Recorder:
    def __init__(self, source: str) -> None:
        self.source = source
        self.calls: dict[str, Call] = {}

    def add(self, api: str, arguments: Sequence[Any], keywords: Any, applied: Sequence[Any] = ()) -> None:
        kept = {name: each for name, each in (keywords or {}).items() if name not in DROPPED_KEYWORDS}
        if any(keyword.iskeyword(name) for name in kept):
            return
        with contextlib.suppress(InexpressibleError, RuntimeError):
            call = {
                "of": api,
                "kin": kin_of(api),
                "source": self.source,
                "arguments": abstract(arguments),
                "keywords": {name: abstract(each) for name, each in kept.items()},
                "applied": abstract(applied),
            }
            self.calls.setdefault(json.dumps(outline(call)), call)

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Records public calls and operators, and ignores the examples' exceptions."""
        add = self.add

        class Functions(TorchFunctionMode):  # type: ignore[misc]
            def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
                if name := resolve_name(function):
                    with torch.utils._python_dispatch._disable_current_modes():
                        add(name, args, kwargs)
                return function(*args, **(kwargs or {}))

        class Operators(TorchDispatchMode):  # type: ignore[misc]
            def __torch_dispatch__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
                with torch._C.DisableTorchFunction():
                    add(f"torch.ops.{function.overloadpacket}", args, kwargs)
                return function(*args, **(kwargs or {}))

        with contextlib.suppress(Exception), Functions(), Operators():
            yield


def run_backward(result: Any) -> None:
    first = result[0] if isinstance(result, (tuple, list)) else result
    if first.requires_grad:
        first.backward(torch.ones_like(first))


def operator_samples(entry: Any) -> Iterator[Call]:
    recorder = Recorder("samples")
    supported = entry.supported_dtypes("cpu")
    dtype = next(
        each for each in (torch.float32, torch.int64, *sorted(supported, key=str)) if each in supported
    )
    needs_grad = entry.supports_autograd and dtype.is_floating_point
    outlines = 0
    for sample in itertools.islice(entry.sample_inputs("cpu", dtype, requires_grad=needs_grad), MOST_SAMPLES):
        arguments = (sample.input, *sample.args)
        recorder.add(f"torch.{entry.name}", arguments, sample.kwargs)
        if len(recorder.calls) > outlines:
            with recorder.watching():
                run_backward(entry.op(*arguments, **sample.kwargs))
        outlines = len(recorder.calls)
    yield from recorder.calls.values()


def layer_samples(entry: Any) -> Iterator[Call]:
    recorder = Recorder("samples")
    samples = entry.module_inputs_func(
        entry, device="cpu", dtype=torch.float32, requires_grad=True, training=True
    )
    for sample in itertools.islice(samples, MOST_SAMPLES):
        making, applying = sample.constructor_input, sample.forward_input
        if not applying.kwargs:
            recorder.add(f"torch.nn.{entry.module_cls.__name__}", making.args, making.kwargs, applying.args)
        with recorder.watching():
            run_backward(entry.module_cls(*making.args, **making.kwargs)(*applying.args, **applying.kwargs))
    yield from recorder.calls.values()


def docstring_example(api: str) -> Iterator[Call]:
    recorder = Recorder("docs")
    scope = {"torch": torch, "nn": torch.nn, "F": torch.nn.functional, "math": math}
    torch.manual_seed(0)
    for line in doctest.DocTestParser().get_examples(pkgutil.resolve_name(api).__doc__):
        with recorder.watching():
            exec(line.source, scope)
    yield from recorder.calls.values()


def sample_tables() -> tuple[list[Any], list[Any]]:
    """PyTorch's tables of op and module samples, which are empty if this build does not ship them."""
    if importlib.util.find_spec("expecttest") is None:
        # The tables import it only for a base class of tests.
        stand_in = sys.modules["expecttest"] = types.ModuleType("expecttest")
        vars(stand_in)["TestCase"] = unittest.TestCase
    try:
        from torch.testing._internal.common_methods_invocations import op_db
        from torch.testing._internal.common_modules import module_db
    except Exception:
        return [], []
    return op_db, module_db


def examples(apis: list[dict[str, Any]]) -> list[Callable[[], Iterator[Call]]]:
    operators, layers = sample_tables()
    names = [each["api"] for each in apis if not each["api"].startswith("torch.ops.")]
    return [
        *(functools.partial(operator_samples, each) for each in operators),
        *(functools.partial(layer_samples, each) for each in layers),
        *(
            functools.partial(docstring_example, name)
            for name in names
            if ">>>" in (pkgutil.resolve_name(name).__doc__ or "")
        ),
    ]
