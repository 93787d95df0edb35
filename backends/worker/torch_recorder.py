"""Records a script's PyTorch calls: the public ones, and the parts of those that nobody described.

Whatever computes and cannot be recorded is passed over by name, so that the engine can say what it left out.
"""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
import sys
import types
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

import escapes
from recording import InexpressibleError, Json, Operands, Recording
from torch_arithmetic import modes_of
from torch_backward import Backward, Pass, edges_of
from torch_compilers import Compilers
from torch_schedulers import watching_schedulers
from torch_tensors import OPERATORS, TorchTensors, member, plain_call
from torch_trail import TorchTrail
from torch_updates import recorded_updates
from torch_writes import overlap, shares_memory, stated_targets, version_of
from trail import RAISED

TENSORS = TorchTensors()
BACKWARD = (torch.Tensor.backward, torch.autograd.backward, torch.autograd.grad)
# Python functions call these to decide whether to dispatch to a mode.
MODE_CHECKS = ("has_torch_function", "has_torch_function_unary", "has_torch_function_variadic")


def tensors(setup: Json) -> TorchTensors:
    TENSORS.configure(setup)
    return TENSORS


def code_of(source: bytes | str, file: str, _recording: Recording) -> types.CodeType:
    return compile(source, file, "exec", dont_inherit=True)


def doubt_about(tensors: Sequence[Any], written: Sequence[int], step: Json, device: str) -> str:
    """Returns a reason why the result may be right even if it misses the formula."""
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


def device_of(forms: Sequence[Json], kwargs: Json) -> str:
    # A mode that sets the default device adds its keyword only after this one has seen the call.
    default = torch.empty(0).device if not forms else "cpu"
    devices = {each["device"] for each in forms} | {torch.device(kwargs.get("device") or default).type}
    return str(max(devices, key=lambda each: each != "cpu"))


def is_plain_index(index: Any) -> bool:
    """Whether indexing passes this index to its operators unchanged. It rearranges any other mix first."""
    items = list(index) if isinstance(index, tuple) else [index]
    picks = [isinstance(each, list) or (torch.is_tensor(each) and each.dim() > 0) for each in items]
    is_whole = [each is Ellipsis or (isinstance(each, slice) and each == slice(None)) for each in items]
    return not any(picks) or all(a or b for a, b in zip(picks, is_whole))


def without_mode_checks(function: Any) -> Any:
    scope = {**function.__globals__, **dict.fromkeys(MODE_CHECKS, lambda *_: False)}
    copy = types.FunctionType(function.__code__, scope, None, function.__defaults__, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


@dataclasses.dataclass
class Whole:
    """A running call whose inner calls, its parts, are recorded."""

    api: str
    # None if the call itself is not recorded.
    number: int | None
    parts: int = 0
    # The number of parts that returned more than a view of their argument.
    computing_parts: int = 0


class Bystander(TorchFunctionMode):  # type: ignore[misc]
    """Reports the calls of another thread as not recorded."""

    def __init__(self, watcher: Watcher) -> None:
        super().__init__()
        self.watcher = watcher

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        api = "torch.autograd.backward" if function in BACKWARD else self.watcher.api_of(function)
        recording, kwargs = self.watcher.recording, kwargs or {}
        result = function(*args, **kwargs)
        if api is not None and not recording.is_listed(api, "draws"):
            # Loaders take views of weights in threads.
            results = recording.tensors_in(result)
            is_view = args and results and all(shares_memory(each, args[0]) for each in results)
            if not is_view or recording.tensors_in(stated_targets(api, args, kwargs)):
                recording.pass_over(api, "run in another thread")
        return result


class Watcher(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, recording: Recording) -> None:
        super().__init__()
        self.recording = recording
        self.backward = Backward(recording)
        self.trail = TorchTrail(recording)
        self.compilers = Compilers(self, recording)
        # Maps each function to its API name, or to None if it computes nothing.
        self.apis: dict[Any, str | None] = {}
        self.wholes: list[Whole] = []
        self.outermost_calls = 0
        # An operator's result gets its place in the backward graph only after the operator has returned.
        self.unclaimed: list[Any] = []

    def api_of(self, function: Any) -> str | None:
        if function not in self.apis:
            api = TENSORS.name_of(function)
            self.apis[function] = None if self.recording.is_listed(api, "unrecorded") else api
        return self.apis[function]

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if not self.recording.is_on:
            return function(*args, **kwargs)
        result = RAISED
        try:
            result = self.watched(function, args, kwargs)
        finally:
            if self.trail.is_on:
                self.add_to_trail(function, args, kwargs, result)
        return result

    def add_to_trail(self, function: Any, args: Any, kwargs: Any, result: Any) -> None:
        api = self.api_of(function)
        if api and self.wholes:
            self.trail.hold_part(api, args, kwargs)
        elif api:
            self.trail.add_call(api, args, kwargs, result)
        elif not self.wholes:
            self.trail.add_unrecorded(TENSORS.name_of(function), args, kwargs, result)

    def watched(self, function: Any, args: Any, kwargs: Any) -> Any:
        if function in BACKWARD:
            return self.backward_pass(function, args, kwargs)
        self.outermost_calls += not self.wholes
        api = self.api_of(function)
        if api is not None and torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
            self.recording.pass_over(api, "been captured in a CUDA graph")
            api = None
        try:
            return self.call(function, api, args, kwargs, is_operator=False)
        finally:
            self.claim_nodes()

    def backward_pass(self, function: Any, args: Any, kwargs: Any) -> Any:
        self.backward.watch_strays(self.recording.tensors_in(args[:1]))
        failure = None
        try:
            # A compiled backward pass is compiled only now.
            with self.recording.compiling():
                return function(*args, **kwargs)
        except Exception as error:
            failure = error
            raise
        finally:
            self.backward.flush()
            asked = args[1] if function is torch.autograd.grad and args[1:] else kwargs.get("inputs")
            self.compilers.end_backward(asked, failure)

    def claim_nodes(self) -> None:
        while self.unclaimed:
            outputs, edges, call, is_cast = self.unclaimed.pop(0)
            nodes = self.backward.claim(outputs, edges, self.outermost_calls)
            if call is not None and nodes:
                self.backward.follow(call, outputs, edges, nodes, is_cast=is_cast)

    def step(self, operands: Operands, api: str, args: Any, kwargs: Any) -> Json:
        if api.endswith("._to_copy"):
            api, args, kwargs = "torch.Tensor.to", (args[0], kwargs.get("dtype") or args[0].dtype), {}
        return operands.step(api, *plain_call(api, args, kwargs))

    def note_callers(self, api: str) -> None:
        """Reports library Python that has a formula of its own, which judging its calls cannot check."""
        frame: Any = sys._getframe()
        while frame.f_globals is globals() or frame.f_globals["__name__"] == "torch.overrides":
            frame = frame.f_back
        while frame is not None and frame.f_code.co_filename.startswith(TENSORS.folders):
            module = frame.f_globals["__name__"]
            names = (module, f"{module}.{frame.f_code.co_name}")
            # If the trail is compared, the same module on the other side serves as the reference.
            is_judged = self.trail.is_on or any(self.recording.is_listed(each, "composers") for each in names)
            if not is_judged and not self.recording.is_listed(api, "draws"):
                return self.recording.pass_over(
                    module, "a formula of its own, of which only the steps were judged"
                )
            layer = frame.f_locals.get("self") if frame.f_code.co_name == "forward" else None
            # A layer stores why it skipped its fused path. Look for this recorder's mode as the reason.
            if (
                isinstance(layer, torch.nn.Module)
                and any(isinstance(each, str) and MODE_CHECKS[0] in each for each in frame.f_locals.values())
                and not (torch.is_grad_enabled() and any(each.requires_grad for each in layer.parameters()))
            ):
                name = f"torch.nn.{type(layer).__name__}"
                return self.recording.pass_over(name, "a fused fast path, which recording turns off")
            frame = frame.f_back
        return None

    def in_parts(self, function: Any, whole: Whole, args: Any, kwargs: Any) -> Any:
        """Records the calls that a Python function makes, or else the operators that do the work."""
        watcher = self
        # No worker replays an initialiser, so its operator is recorded even if the two share a name.
        is_initialiser = inspect.isfunction(function) and self.recording.is_listed(whole.api, "draws")

        class Operators(TorchDispatchMode):  # type: ignore[misc]
            @classmethod
            def _should_skip_dynamo(cls) -> bool:  # Else the first call imports the compiler.
                return False

            def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
                watcher.claim_nodes()
                part = watcher.api_of(operator)
                if part:
                    watcher.trail.hold_part(part, args, kwargs or {})
                whole.parts += operator is torch.ops.aten.alias.default
                if (part or "").rpartition(".")[2] == whole.api.rpartition(".")[2] and not is_initialiser:
                    # The operator is the enclosing API itself, so the other parts cannot decide that call.
                    whole.computing_parts += 2
                    part = None
                return watcher.call(operator, part, args, kwargs or {}, is_operator=True)

        is_python = inspect.isfunction(function) and function.__module__ == "torch.nn.functional"
        self.wholes.append(whole)
        try:
            if is_python and set(MODE_CHECKS) & set(function.__code__.co_names):
                with self:
                    return without_mode_checks(function)(*args, **kwargs)
            with Operators():
                return function(*args, **kwargs)
        finally:
            self.wholes.pop()

    def do_parts_decide(self, whole: Whole, args: Any) -> bool:
        """Whether the parts decide the call. Correct parts can still be combined wrongly or unstably."""
        if whole.api.endswith(("__getitem__", "__setitem__")):
            return is_plain_index(args[1])
        is_listed = self.recording.is_listed(whole.api, "in_parts")
        return whole.parts > 0 and (is_listed or whole.computing_parts <= 1)

    def call(self, function: Any, api: str | None, args: Any, kwargs: Any, *, is_operator: bool) -> Any:
        recording, operands = self.recording, Operands(TENSORS)
        given = recording.tensors_in((args, kwargs))
        if api is None or any(each.is_meta for each in given):
            # Reading an attribute must not recreate a view's autograd node.
            is_read = not torch.is_grad_enabled() or not any(each.requires_grad for each in given)
            edges = {} if is_read else edges_of(given)
            result = function(*args, **kwargs)
            self.unclaimed.append((recording.tensors_in(result), edges, None, False))
            return result
        outer = self.wholes[-1] if self.wholes else None
        may_split = not is_operator and not api.startswith(OPERATORS)
        is_cast = torch._C._is_any_autocast_enabled() and not is_operator
        try:
            step = self.step(operands, api, args, kwargs)
            device = device_of(operands.forms, kwargs)
            if device == "meta":
                return function(*args, **kwargs)
            state = {"device": device, "modes": modes_of(device), "autocast": is_cast}
            seen, is_new = recording.begin(
                step,
                operands,
                {**state, "inside": outer.api if outer else ""},
                outer.number if outer else None,
            )
        except (InexpressibleError, TypeError, RuntimeError) as reason:
            edges, followed = edges_of(given), None
            result = self.unrecorded_call(function, api, args, kwargs, may_split, str(reason))
        else:
            edges = edges_of(operands.tensors)
            if is_new:
                result = self.first_call(
                    function, step, args, kwargs, operands, seen.number, may_split, device
                )
                seen.awaits_gradient = bool(edges)
            else:
                result = function(*args, **kwargs)
            is_followed = seen.awaits_gradient and (is_new or not recording.is_judging)
            followed = Pass(api, seen, seen.number, []) if is_followed else None
        outputs = recording.tensors_in(result)
        self.unclaimed.append((outputs, edges, followed, is_cast))
        if outer is not None:
            outer.parts += 1
            outer.computing_parts += not getattr(function, "is_view", False)
        elif outputs:
            self.note_callers(api)
        return result

    def unrecorded_call(
        self, function: Any, api: str, args: Any, kwargs: Any, may_split: bool, reason: str
    ) -> Any:
        whole = Whole(api, None)
        result = self.in_parts(function, whole, args, kwargs) if may_split else function(*args, **kwargs)
        has_effect = self.recording.tensors_in((result, stated_targets(api, args, kwargs))) or "hook" in api
        if (
            has_effect
            and not self.do_parts_decide(whole, args)
            and not self.recording.is_listed(api, "draws")
        ):
            self.recording.pass_over(api, reason.partition("\n")[0])
        return result

    def first_call(
        self,
        function: Any,
        step: Json,
        args: Any,
        kwargs: Any,
        operands: Operands,
        number: int,
        may_split: bool,
        device: str,
    ) -> Any:
        recording, api = self.recording, step["api"]

        # Below autograd, in inference mode and in fused kernels, a write does not show in the version.
        def states() -> list[tuple[int, int]]:
            return [(version_of(each), hash(TENSORS.dense(each))) for each in operands.tensors]

        before = states()
        random_state = torch.cuda.get_rng_state if device == "cuda" else torch.get_rng_state
        random_before = random_state()
        whole = Whole(api, number)
        with recorded_updates(api, args, kwargs, self, recording) as updated, recording.running(number):
            if may_split and (api not in recording.described or recording.is_listed(api, "in_parts")):
                result = self.in_parts(function, whole, args, kwargs)
            else:
                result = function(*args, **kwargs)
            if device == "cuda":
                torch.cuda.synchronize()
        targets = recording.tensors_in(stated_targets(api, args, kwargs))
        written = [
            i
            for i, (each, old, new) in enumerate(zip(operands.tensors, before, states()))
            if old != new or any(each is target for target in targets)
        ]
        is_random = not torch.equal(random_before, random_state())
        if is_random:
            self.trail.keep_parts()
        returned = result if kwargs.get("out") is None else kwargs["out"]
        shown = [*recording.tensors_in(returned), *updated]
        recording.end(
            number,
            returned,
            written=written,
            changed=[
                i
                for i in written
                if not any(
                    operands.tensors[i] is each or overlap(operands.tensors[i], each) for each in shown
                )
            ],
            is_random=is_random,
            is_draw=recording.is_listed(api, "draws"),
            has_parts=self.do_parts_decide(whole, args),
            doubt=doubt_about(operands.tensors, written, step, device),
        )
        return result


@contextlib.contextmanager
def watching(recording: Recording) -> Iterator[None]:
    watcher = Watcher(recording)
    with contextlib.ExitStack() as stack:
        for rule in recording.setup["rules"]["other_executors"]:
            path, what = rule.split()
            owner, _, name = path.rpartition(".")
            if hasattr(member(owner), name):
                wrap = escapes.counted(recording, what, "run its operators outside the Python API")
                stack.enter_context(escapes.replaced(member(owner), name, wrap))
        stack.enter_context(escapes.in_each_thread(lambda: Bystander(watcher)))
        stack.enter_context(watching_schedulers(recording, watcher.trail))
        with watcher.compilers.watching(), watcher:
            yield
        watcher.backward.flush()
