"""Records a script's PyTorch calls: the public ones, and the operators inside those that nobody described."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from recording import Distinct, InexpressibleError, Json, Operands, Recording
from torch_graphs import compiled_graphs
from torch_tensors import OPERATORS, TorchTensors, plain_call

TENSORS = TorchTensors()


def tensors(_setup: Json) -> TorchTensors:
    return TENSORS


def modes_of(device: str) -> list[str]:
    """The dialect's names for the precision flags that are set."""
    flags = {"flush": sys.float_info.min / 2 == 0, "no-onednn": not torch.backends.mkldnn.enabled}
    if device == "cuda":
        matmul = torch.backends.cuda.matmul
        try:
            in_products, in_convolutions = matmul.allow_tf32, torch.backends.cudnn.allow_tf32
        except RuntimeError:  # The script has set one of the newer flags, so either may be on.
            in_products = in_convolutions = True
        flags = {
            "tf32": in_products,
            "tf32-convolutions": in_convolutions and not in_products,
            "half-reductions": matmul.allow_fp16_reduced_precision_reduction
            or matmul.allow_bf16_reduced_precision_reduction,
        }
    return [name for name, is_set in flags.items() if is_set]


def version_of(tensor: torch.Tensor) -> int:
    return 0 if tensor.is_inference() else int(tensor._version)


def overlap(a: torch.Tensor, b: torch.Tensor) -> bool:
    def end(x: torch.Tensor) -> int:
        last = sum((size - 1) * stride for size, stride in zip(x.shape, x.stride()))
        return int(x.data_ptr() + (last + 1) * x.element_size())

    return bool(a.numel() and b.numel() and a.data_ptr() < end(b) and b.data_ptr() < end(a))


def doubt_about(tensors: Sequence[Any], written: Sequence[int], step: Json, device: str) -> str:
    """Why a result that is off the formula may yet be right."""
    is_read_too = "out" in step["keywords"] and step["keywords"]["out"] in step["arguments"]
    if is_read_too or any(i != j and overlap(tensors[i], b) for i in written for j, b in enumerate(tensors)):
        return "it writes to memory that it reads"
    is_default_used = (
        not all(each.is_floating_point() or each.is_complex() for each in tensors) or not tensors
    )
    if is_default_used and torch.get_default_dtype() != torch.float32:
        return "the script has changed the default dtype"
    with contextlib.suppress(RuntimeError):
        if device == "cpu" and torch.get_float32_matmul_precision() != "highest":
            return "the script has lowered the precision of products"
    return ""


class Watcher(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, recording: Recording) -> None:
        super().__init__()
        self.recording = recording
        # None for a function that computes nothing.
        self.apis: dict[Any, str | None] = {}
        TENSORS.learn_names(recording.described)

    def api_of(self, function: Any) -> str | None:
        if function not in self.apis:
            api = TENSORS.name_of(function)
            self.apis[function] = None if self.recording.is_listed(api, "unrecorded") else api
        return self.apis[function]

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        api = self.api_of(function) if self.recording.is_on else None
        if api is None:
            return function(*args, **(kwargs or {}))
        hooks: list[Any] = []
        result = self.call(function, api, args, kwargs or {}, hooks, "")
        for output, seen, number in hooks:
            if output.grad_fn is not None:
                output.register_hook(functools.partial(self.on_gradient, seen, number))
        return result

    def on_gradient(self, seen: Distinct, number: int, gradient: Any) -> None:
        with torch._C.DisableTorchFunction():
            self.recording.add_gradient(seen, number, gradient)

    def step(self, operands: Operands, api: str, args: Any, kwargs: Any) -> Json:
        return operands.step(api, *plain_call(api, args, kwargs))

    def in_parts(self, function: Any, api: str, args: Any, kwargs: Any, hooks: list[Any]) -> tuple[Any, bool]:
        """Also says whether operators of other names did its work, and so were recorded."""
        watcher, parts, aliases = self, [], []

        class Operators(TorchDispatchMode):  # type: ignore[misc]
            @classmethod
            def _should_skip_dynamo(cls) -> bool:  # Else the first call imports the compiler.
                return False

            def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
                part = watcher.api_of(operator)
                is_whole = (part or "").rpartition(".")[2] == api.rpartition(".")[2]
                if part is None or is_whole:
                    aliases.append(operator is torch.ops.aten.alias.default)
                    return operator(*args, **(kwargs or {}))
                parts.append(part)
                return watcher.call(operator, part, args, kwargs or {}, hooks, api)

        with Operators():
            return function(*args, **kwargs), bool(parts) or any(aliases)

    def call(self, function: Any, api: str, args: Any, kwargs: Any, hooks: list[Any], inside: str) -> Any:
        recording, operands = self.recording, Operands(TENSORS)
        may_split = not inside and not api.startswith(OPERATORS)
        try:
            step = self.step(operands, api, args, kwargs)
            devices = {each["device"] for each in operands.forms}
            devices.add(torch.device(kwargs.get("device") or "cpu").type)
            device = max(devices, key=lambda each: each != "cpu")
            if device == "meta":
                return function(*args, **kwargs)
            is_cast = torch._C._is_any_autocast_enabled() and not inside
            state = {"device": device, "modes": modes_of(device), "autocast": is_cast, "inside": inside}
            seen, is_new = recording.begin(step, operands, state)
        except (InexpressibleError, TypeError, RuntimeError) as reason:
            if not may_split:
                result, has_parts = function(*args, **kwargs), False
            else:
                result, has_parts = self.in_parts(function, api, args, kwargs, hooks)
            if not has_parts and recording.tensors_in(result):
                recording.pass_over(api, str(reason).partition("\n")[0])
            return result
        number = seen.number
        if is_new:
            result = self.first_call(function, step, args, kwargs, operands, hooks, number, may_split, device)
            seen.awaits_gradient = any(each["gradient"] for each in operands.forms)
        else:
            result = function(*args, **kwargs)
        if seen.awaits_gradient and (is_new or not recording.is_judging):
            hooks += [(each, seen, number) for each in recording.tensors_in(result)[:1]]
        return result

    def first_call(
        self,
        function: Any,
        step: Json,
        args: Any,
        kwargs: Any,
        operands: Operands,
        hooks: list[Any],
        number: int,
        may_split: bool,
        device: str,
    ) -> Any:
        recording, api = self.recording, step["api"]
        versions = list(map(version_of, operands.tensors))
        random_state = torch.cuda.get_rng_state if device == "cuda" else torch.get_rng_state
        before = random_state()
        has_parts = False
        with recording.running(number):
            if may_split and (api not in recording.described or recording.is_listed(api, "in_parts")):
                result, has_parts = self.in_parts(function, api, args, kwargs, hooks)
            else:
                result = function(*args, **kwargs)
            if device == "cuda":
                torch.cuda.synchronize()
        # Below autograd, and in inference mode, a write does not show in the version.
        targets = [args[0]] if args and api.endswith("_") and not api.endswith("__") else []
        targets += [*recording.tensors_in(kwargs.get("out")), *(args[:1] if kwargs.get("inplace") else ())]
        written = [
            i
            for i, each in enumerate(operands.tensors)
            if version_of(each) != versions[i] or any(each is target for target in targets)
        ]
        if not written and not recording.tensors_in(result):
            self.apis[function] = None
        recording.end(
            number,
            result if kwargs.get("out") is None else kwargs["out"],
            written=written,
            is_random=not torch.equal(before, random_state()),
            has_parts=has_parts,
            doubt=doubt_about(operands.tensors, written, step, device),
        )
        return result


@contextlib.contextmanager
def watching(recording: Recording) -> Iterator[None]:
    watcher = Watcher(recording)
    with compiled_graphs(watcher, recording), watcher:
        yield
