"""Finds the operators of a PyTorch script for explainer.py, and the place of each, forward and backward."""

from __future__ import annotations

import bisect
import contextlib
import math
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_flatten, tree_map

import escapes
from explainer import Operand, Result, Steps
from recording import Json, Recording
from torch_deviations import Deviations
from torch_onlooker import Onlooker
from torch_recorder import BACKWARD, TENSORS, other_executors_counted
from torch_recorder import code_of as code_of
from torch_recorder import tensors as tensors
from torch_regions import RecordingMode, without_recording_modes
from torch_shadow import WideTensors, computes_nothing, is_inexact, is_plain, wide, written_by
from torch_unfused import COMPUTING
from torch_wrappers import has_no_values
from torch_writes import shares_memory
from value_log import GRADIENT

# These kernels have no float64 form, so their steps run in their place.
UNFUSED = {"torch.lstm": COMPUTING["lstm"], "torch._grouped_mm": COMPUTING["_grouped_mm"]}
# These replace all of their first argument, which may be uninitialised.
OVERWRITING = ("copy_", "fill_", "zero_")


def is_float(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and is_inexact(value.dtype) and value.numel() > 0


def name_of(operator: Any, result: Any) -> str:
    name = operator.overloadpacket.__name__
    is_cast = name == "_to_copy"
    return f"the cast to {str(result.dtype).removeprefix('torch.')}" if is_cast else name.strip("_")


class Explainer(Onlooker):
    def __init__(self, recording: Recording) -> None:
        super().__init__(recording)
        self.steps = Steps(recording, WideTensors())
        self.deviations = Deviations()
        # For each call that may have made autograd nodes: the numbers of its first and last, and its place.
        self.starts: list[int] = []
        self.spans: list[tuple[int, Json]] = []
        self.calls = 0
        self.has_drawn = False

    def compiled(self, plain_compile: Any, model: Any, _options: Json) -> Any:
        if not isinstance(model, torch.nn.Module):
            return model
        # The script may use the wrapper's own names, as it does in a state dict.
        wrapper = plain_compile(model, backend="eager")
        wrapper.forward = model.__call__
        return wrapper

    @contextlib.contextmanager
    def unobserved(self) -> Iterator[None]:
        with without_recording_modes(), _disable_current_modes():
            yield

    def facts_about(self, tensor: Any, role: int) -> Json:
        if not is_float(tensor) or not is_plain(tensor):
            return {"is_free": True}
        if role == GRADIENT:
            self.steps.note_read(self.deviations.makers_of(tensor))
        deviation, norm = self.deviations.of(tensor), self.steps.norm(tensor.detach().double())
        error = 0.0 if deviation is None or not norm else self.steps.norm(deviation.double()) / norm
        return {"error": error, "is_free": self.has_drawn}

    def place_for(self, api: str) -> Json:
        self.calls += 1
        where = {"module": self.paths.current(), "source": self.recording.source()}
        return {**where, "api": api, "is_backward": False, "call": self.calls}

    def backward_place(self, node: Any) -> Json | None:
        """A custom function's node is made just before the first call of its `forward`."""
        number = node._sequence_nr()
        i = bisect.bisect_right(self.starts, number) - 1
        if i >= 0 and number < self.spans[i][0]:
            return {**self.spans[i][1], "is_backward": True}
        if i + 1 < len(self.spans):
            return {**self.spans[i + 1][1], "api": node.name().removesuffix("Backward"), "is_backward": True}
        return None

    def wide_results(self, operator: Any, args: Any, kwargs: Any, values: dict[int, Any]) -> list[Any]:
        """Runs the operator on `values`, which has a float64 tensor for the id of each float argument."""
        targets = written_by(operator, args, kwargs)
        own = {**values, **{id(each): values.get(id(each), each).clone() for each in targets}}

        def widened(each: Any) -> Any:
            if isinstance(each, torch.Tensor):
                return own.get(id(each), each.to(wide(each.dtype)))
            return wide(each) if isinstance(each, torch.dtype) else each

        wide_args, wide_kwargs = tree_map(widened, (args, kwargs))
        if "half_to_float" in (each.name for each in operator._schema.arguments):
            wide_args = (*wide_args[:2], False)
        return [*(own[id(each)] for each in targets), *tree_flatten(operator(*wide_args, **wide_kwargs))[0]]

    def run(self, operator: Any, args: Any, kwargs: Any, place: Json) -> Any:
        given = list({id(each): each for each in tree_flatten((args, kwargs))[0] if is_float(each)}.values())
        if any(map(has_no_values, given)) or not self.steps.has_room(place["api"]):
            return operator(*args, **kwargs)
        if not all(map(is_plain, given)):
            self.recording.pass_over(place["api"], "a sparse, nested, quantized or subclassed tensor")
            return operator(*args, **kwargs)
        values = {id(each): each.to(wide(each.dtype), copy=True) for each in given}
        deviations = {id(each): self.deviations.of(each) for each in given}
        targets = written_by(operator, args, kwargs)
        is_draw = torch.Tag.nondeterministic_seeded in operator.tags and "attention" not in operator.__name__
        is_overwritten = is_draw or operator.overloadpacket.__name__ in OVERWRITING or "out" in kwargs
        operands = [
            Operand(values[id(each)], each.dtype, self.deviations.makers_of(each))
            for each in given
            if not (is_overwritten and any(each is own for own in targets))
        ]
        local = full = None
        if not is_draw:
            local, full = self.both_wide_results(operator, args, kwargs, values, deviations, place)
        result = operator(*args, **kwargs)
        self.has_drawn |= (
            self.recording.thread.is_nested and torch.Tag.nondeterministic_seeded in operator.tags
        )
        returned = tree_flatten(result)[0]
        if not any(map(torch.is_tensor, (*targets, *returned))):
            self.steps.note_read([step for each in operands for step in each.makers])
        numbers = [each for each in tree_flatten((args, kwargs))[0] if isinstance(each, float)]
        is_listwise = "foreach" in operator.__name__ or "fused" in operator.__name__
        for i, real in enumerate((*targets, *returned)):
            is_old = i >= len(targets) and any(shares_memory(real, each) for each in (*given, *targets))
            if is_old or not is_float(real) or not is_plain(real):
                continue
            own = real.to(wide(real.dtype)) if local is None or local[i].shape != real.shape else local[i]
            heading = {
                **place,
                "name": name_of(operator, real),
                "is_auxiliary": i > len(targets) and not is_listwise and not place["is_backward"],
                "has_infinite_option": not all(map(math.isfinite, numbers)),
            }
            read = item_operands(operands, given, args, i) if is_listwise else operands
            three = Result(real, own, own if full is None or full[i].shape != real.shape else full[i])
            self.deviations.write(real, *self.steps.add(heading, read, three))
        return result

    def both_wide_results(
        self, operator: Any, args: Any, kwargs: Any, values: Any, deviations: Any, place: Json
    ) -> tuple[Any, Any]:
        """The second is None where no input deviates, and both are where float64 has no such kernel."""
        moved = {key: values[key] + each for key, each in deviations.items() if each is not None}
        devices = [each.device for each in values.values() if each.is_cuda][:1]
        is_seeded = torch.Tag.nondeterministic_seeded in operator.tags
        default = torch.get_default_dtype()
        torch.set_default_dtype(torch.float64)
        try:
            results = []
            for each in (values, {**values, **moved}) if moved else (values,):
                with torch.random.fork_rng(devices, enabled=is_seeded), torch._C._DisableAutocast():
                    results.append(self.wide_results(operator, args, kwargs, each))
        except (RuntimeError, IndexError, ValueError):
            self.recording.pass_over(place["api"], f"a step that cannot run in float64, {operator}")
            return None, None
        finally:
            torch.set_default_dtype(default)
        return results[0], results[1] if moved else None


def item_operands(operands: list[Operand], given: list[Any], args: Any, i: int) -> list[Operand]:
    """The inputs of one item of an operator on lists."""
    count = len(args[0])
    own = [each[i % count] if isinstance(each, list) and len(each) == count else each for each in args]
    return [operand for operand, tensor in zip(operands, given) if any(tensor is each for each in own)]


class Calls(RecordingMode):
    """Sees one thread's public calls, which name the places."""

    def __init__(self, explainer: Explainer) -> None:
        super().__init__()
        self.explainer = explainer
        self.api = ""
        # The running call's place, which is found only when the call computes something.
        self.place: Json | None = None

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        explainer, kwargs = self.explainer, kwargs or {}
        recording = explainer.recording
        self.api, self.place = TENSORS.name_of(function), None
        if recording.is_listed(self.api, "reads") or recording.is_listed(self.api, "inspections"):
            with explainer.unobserved():
                if recording.is_listed(self.api, "reads") and is_float(args[0]) and is_plain(args[0]):
                    explainer.steps.note_read(explainer.deviations.makers_of(args[0]))
                return function(*args, **kwargs)
        if function in BACKWARD:
            return function(*args, **kwargs)
        start = torch._C._autograd._get_sequence_nr()
        is_attention_on_gpu = self.api.endswith("scaled_dot_product_attention") and args[0].is_cuda
        with math_attention() if is_attention_on_gpu else contextlib.nullcontext():
            result = UNFUSED.get(self.api, function)(*args, **kwargs)
        end = torch._C._autograd._get_sequence_nr()
        if (end > start or self.place is not None) and start >= (explainer.starts or [0])[-1]:
            explainer.starts.append(start)
            explainer.spans.append((end, self.current_place()))
        return result

    def current_place(self) -> Json:
        self.place = self.place or self.explainer.place_for(self.api)
        return self.place


def math_attention() -> Any:
    """A GPU's fused attention has no float64 form."""
    return torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH)


class Operators(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, explainer: Explainer, calls: Calls) -> None:
        super().__init__()
        self.explainer = explainer
        self.calls = calls

    @classmethod
    def _should_skip_dynamo(cls) -> bool:  # Else the first call imports the compiler.
        return False

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        explainer, kwargs = self.explainer, kwargs or {}
        if operator is torch.ops.aten.native_dropout.default and args[2] is not False and args[1] < 1:
            # A GPU draws another mask in float64, so the wider runs get this one.
            with torch._C.DisableTorchFunction():
                mask = operator(*args)[1]
                scaled = mask.to(args[0].dtype) / (1 - args[1])
            return self.__torch_dispatch__(torch.ops.aten.mul.Tensor, (), (args[0], scaled)), mask
        if computes_nothing(operator) or "empty" in operator.__name__ or not explainer.recording.is_on:
            return operator(*args, **kwargs)
        with explainer.recording.lock, torch._C.DisableTorchFunction():
            node = torch._C._current_autograd_node()
            place = None if node is None else explainer.backward_place(node)
            return explainer.run(operator, args, kwargs, place or self.calls.current_place())


@contextlib.contextmanager
def observed(explainer: Explainer) -> Iterator[None]:
    calls = Calls(explainer)
    with Operators(explainer, calls), calls:
        yield


@contextlib.contextmanager
def watching(recording: Recording) -> Iterator[None]:
    explainer = Explainer(recording)
    in_threads = escapes.in_each_thread(recording, lambda: observed(explainer))
    with explainer.watching(), other_executors_counted(recording), in_threads, observed(explainer):
        yield
