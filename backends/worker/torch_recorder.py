"""Records a script's PyTorch calls: the public ones, and the parts of those that nobody described.

Whatever computes and cannot be recorded is passed over by name, so that the engine can say what it left out.
"""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
import itertools
import os
import sys
import threading
import types
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

import escapes
from recording import OWN_FORMULA, InexpressibleError, Json, Operands, Recording, digest_of
from torch_arithmetic import modes_of
from torch_backward import Backward, Pass, edges_of
from torch_calls import MODE_CHECKS, device_of, doubt_about, is_plain_index, without_mode_checks
from torch_clipping import watching_clipping
from torch_compilers import Compilers
from torch_custom import python_of_operator, run_operator, watching_custom_gradients
from torch_distributions import is_accounted_for, watching_distributions
from torch_dropout_gradients import hold_gradient_to_mask
from torch_encodings_recorder import Encoded, has_encodings, watching_unseen_functions
from torch_formulas import do_formulas_decide, held_to_formulas
from torch_fused import UNFUSED, run_unfused_too, unfused_form, watching_fast_paths
from torch_initialisers import watching_truncated_normals
from torch_modules import ModulePaths
from torch_optimizers import Optimizers
from torch_placed import restatement
from torch_regions import RecordingMode, Regions
from torch_restated import record_restated
from torch_schedulers import Schedulers
from torch_shadow import is_plain
from torch_tensors import OPERATORS, TorchTensors, doubt_about_numbers, member, plain_call
from torch_trail import TorchTrail
from torch_transformed import Transformed, is_transformed
from torch_windows import watching_windows
from torch_wrappers import Overrides, filled, has_no_values, is_fill, is_on_wrappers
from torch_writes import overlap, stated_targets, version_of
from trail import RAISED
from twin import Call

TENSORS = TorchTensors()
# The seconds for which a call waits for its turn to be recorded.
LONGEST_WAIT = 60
BACKWARD = (torch.Tensor.backward, torch.autograd.backward, torch.autograd.grad)


def tensors(setup: Json) -> TorchTensors:
    # Twins and replays make many large tensors, whose page faults would take a third of the time.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    TENSORS.configure(setup)
    return TENSORS


def code_of(source: bytes | str, file: str, _recording: Recording) -> types.CodeType:
    return compile(source, file, "exec", dont_inherit=True)


@dataclasses.dataclass
class Whole:
    """A running call whose inner calls, its parts, are recorded."""

    api: str
    # None if the call itself is not recorded.
    number: int | None
    parts: int = 0
    # The number of parts that returned more than a view of their argument.
    computing_parts: int = 0
    is_split: bool = False


class Shared:
    """What the watchers of all threads and twins have in common."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.backward = Backward(recording)
        self.transformed = Transformed(recording)
        self.paths = ModulePaths()
        self.encoded = Encoded(recording, self.backward)
        self.trail = TorchTrail(recording, self.paths)
        self.regions = Regions(recording, self.backward, self.trail, lambda: Watcher(self))
        # Maps each function to its API name, or to None if it computes nothing.
        self.apis: dict[Any, str | None] = {}
        self.outermost_calls = itertools.count()
        self.overrides = Overrides(Watcher, self.apis, lambda api: recording.is_listed(api, "unrecorded"))


class Watcher(RecordingMode):
    def __init__(self, shared: Shared) -> None:
        super().__init__()
        self.shared = shared
        self.recording, self.backward, self.regions = shared.recording, shared.backward, shared.regions
        # The order of several threads' calls differs between runs, so only the main thread leaves a trail.
        is_main = threading.current_thread() is threading.main_thread()
        self.trail = shared.trail if is_main else TorchTrail(shared.recording, shared.paths, is_kept=False)
        self.apis = shared.apis
        self.wholes: list[Whole] = []
        self.outermost_call = 0
        # An operator's result gets its place in the backward graph only after the operator has returned.
        self.unclaimed: list[Any] = []
        # What a twin decides of the running call where no description does: "all", "gradients" or nothing.
        self.twin_decides = ""
        # The number of the latest call. One with a twin has no parts, so it is the latest once it has run.
        self.recorded_as: int | None = None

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
            self.shared.overrides.watch(self.recording.tensors_in(result))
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
        # The thread that holds the lock may be waiting for this one.
        if not self.recording.lock.acquire(timeout=LONGEST_WAIT):
            self.recording.pass_over(TENSORS.name_of(function), "run while another thread's call went on")
            return function(*args, **kwargs)
        with contextlib.ExitStack() as held:
            held.callback(self.recording.lock.release)
            api = self.api_of(function)
            if api == "torch.Tensor.view" and isinstance([*args, *kwargs.values()][-1], torch.dtype):
                api = None  # The same memory as another dtype, as a loader of weights takes it.
            if api is not None and torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
                self.recording.pass_over(api, "been captured in a CUDA graph")
                api = None
            if api is None or not self.recording.is_judging or self.recording.is_aside:
                return self.public_call(function, api, args, kwargs)
            return self.beside_twin(function, api, args, kwargs)

    def public_call(self, function: Any, api: str | None, args: Any, kwargs: Any) -> Any:
        if not self.wholes:
            self.outermost_call = next(self.shared.outermost_calls)
        try:
            if api is not None and self.recording.is_judging and is_transformed(self.recording, args, kwargs):
                self.note_callers(api)
                return self.shared.transformed.call(function, api, args, kwargs)
            if api and self.recording.is_judging and has_encodings(self.recording, api, args, kwargs):
                return self.encoded_call(function, api, args, kwargs)
            result = self.call(function, api, args, kwargs, is_operator=False)
            if self.recording.is_judging:
                record_restated(self.recording, api or TENSORS.name_of(function), args, kwargs, result)
            return result
        finally:
            self.claim_nodes()

    def encoded_call(self, function: Any, api: str, args: Any, kwargs: Any) -> Any:
        result = self.shared.encoded.call(function, api, args, kwargs, self.outermost_call)
        if self.wholes:
            self.wholes[-1].parts += 1
            self.wholes[-1].computing_parts += 1
        elif self.recording.tensors_in(result):
            self.note_callers(api)
        return result

    def beside_twin(self, function: Any, api: str, args: Any, kwargs: Any) -> Any:
        """Makes the call, and compares it with other code that computes the same, where there is any."""
        if (python := python_of_operator(api)) is not None:
            return run_operator(self.regions, api, Call(python, function, args, kwargs))
        if is_fill(api, kwargs):
            return filled(self, api, kwargs)
        are_plain = all(map(is_plain, self.recording.tensors_in((args, kwargs))))
        is_plain_call = are_plain and not torch._C._are_functorch_transforms_active()
        unfused = unfused_form(api, args, kwargs) if is_plain_call else None
        if unfused is None:
            return self.public_call(function, api, args, kwargs)

        def recorded(*args: Any, **kwargs: Any) -> Any:
            self.twin_decides, self.recorded_as = heading.get("twin_decides", ""), None
            try:
                return self.public_call(function, api, args, kwargs)
            finally:
                if self.twin_decides and self.recorded_as is not None:
                    heading["stands_for"] = self.recorded_as
                self.twin_decides = ""

        heading = self.regions.comparisons.heading(api, "", UNFUSED)
        return run_unfused_too(self.regions, heading, Call(unfused, recorded, args, kwargs))

    def backward_pass(self, function: Any, args: Any, kwargs: Any) -> Any:
        self.backward.watch_strays(self.recording.tensors_in(args[:1]))
        leaves, failure = self.trail.leaves_behind(self.recording.tensors_in(args[:1])), None
        try:
            # A compiled backward pass is compiled only now. A GPU's own thread may need the lock.
            turn = contextlib.nullcontext() if torch.cuda.is_initialized() else self.recording.lock
            with turn, self.recording.compiling():
                return function(*args, **kwargs)
        except Exception as error:
            failure = error
            raise
        finally:
            asked = args[1] if function is torch.autograd.grad and args[1:] else kwargs.get("inputs")
            with self.recording.lock:
                self.backward.flush()
                self.regions.end_backward(asked, failure)
                if leaves:
                    self.trail.add_gradients(leaves)

    def claim_nodes(self) -> None:
        while self.unclaimed:
            outputs, edges, call, is_cast = self.unclaimed.pop(0)
            nodes = self.backward.claim(outputs, edges, self.outermost_call)
            if call is not None and nodes:
                self.backward.follow(call, outputs, edges, nodes, is_cast=is_cast)

    def step(self, operands: Operands, api: str, args: Any, kwargs: Any) -> Json:
        if api.endswith("._to_copy"):
            api, args, kwargs = "torch.Tensor.to", (args[0], kwargs.get("dtype") or args[0].dtype), {}
        return operands.step(api, *plain_call(api, args, kwargs))

    def note_callers(self, api: str) -> None:
        """Reports library Python that has a formula of its own, which judging its calls cannot check."""
        frame: Any = sys._getframe()
        while frame.f_globals is globals() or frame.f_globals.get("__name__", "") == "torch.overrides":
            frame = frame.f_back
        while frame is not None and frame.f_code.co_filename.startswith(TENSORS.folders):
            module = frame.f_globals.get("__name__", "")
            names = (module, f"{module}.{getattr(frame.f_code, 'co_qualname', frame.f_code.co_name)}")
            # If the trail is compared, the same module on the other side serves as the reference.
            is_judged = self.trail.is_on or any(self.recording.is_listed(each, "composers") for each in names)
            if not (is_judged or is_accounted_for(module) or self.recording.is_listed(api, "draws")):
                return self.recording.pass_over(module, OWN_FORMULA)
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
        whole.is_split = True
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
            return whole.is_split and is_plain_index(args[1])
        is_listed = self.recording.is_listed(whole.api, "in_parts")
        return whole.parts > 0 and (is_listed or whole.computing_parts <= 1)

    def call(self, function: Any, api: str | None, args: Any, kwargs: Any, *, is_operator: bool) -> Any:
        recording, operands = self.recording, Operands(TENSORS)
        given = recording.tensors_in((args, kwargs))
        if api is None or any(map(has_no_values, given)):
            # Reading an attribute must not recreate a view's autograd node.
            is_read = not torch.is_grad_enabled() or not any(each.requires_grad for each in given)
            edges = {} if is_read else edges_of(given)
            result = function(*args, **kwargs)
            self.unclaimed.append((recording.tensors_in(result), edges, None, False))
            return result
        outer = self.wholes[-1] if self.wholes else None
        may_split = not (is_operator or api.startswith(OPERATORS) or self.twin_decides)
        stated = None if is_operator else restatement(recording, api, args, kwargs)
        is_differentiated = torch.is_grad_enabled() and any(each.requires_grad for each in given)
        # A restatement has no gradient, so the parts are still needed for one.
        may_split = may_split and (stated is None or is_differentiated) and not is_on_wrappers(given, kwargs)

        def restate(result: Any) -> bool:
            return stated is not None and stated.record(result, outer.number if outer else None)

        is_cast = (
            torch._C._is_any_autocast_enabled() and not is_operator and not recording.is_listed(api, "uncast")
        )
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
            result = self.unrecorded_call(
                function,
                api,
                args,
                kwargs,
                may_split,
                str(reason),
                lambda r: restate(r) and not is_differentiated,
            )
        else:
            edges = edges_of(operands.tensors)
            if is_new:
                result = self.first_call(
                    function, step, args, kwargs, operands, seen.number, may_split, device, restate
                )
                seen.awaits_gradient = bool(edges)
            else:
                result = function(*args, **kwargs)
            is_followed = seen.awaits_gradient and (is_new or not recording.is_judging)
            followed = Pass(api, seen, seen.number, {}) if is_followed else None
        outputs = recording.tensors_in(result)
        if followed is not None and hold_gradient_to_mask(recording, api, args, kwargs, outputs):
            followed = None
        self.unclaimed.append((outputs, edges, followed, is_cast))
        if outer is not None:
            outer.parts += 1
            outer.computing_parts += not getattr(function, "is_view", False)
        elif outputs:
            self.note_callers(api)
        return result

    def unrecorded_call(
        self,
        function: Any,
        api: str,
        args: Any,
        kwargs: Any,
        may_split: bool,
        reason: str,
        restate: Callable[[Any], bool],
    ) -> Any:
        whole = Whole(api, None)
        result = self.in_parts(function, whole, args, kwargs) if may_split else function(*args, **kwargs)
        has_effect = self.recording.tensors_in((result, stated_targets(api, args, kwargs))) or "hook" in api
        if (
            not restate(result)
            and has_effect
            and not (self.twin_decides == "all" or self.do_parts_decide(whole, args))
            and not self.recording.is_listed(api, "draws")
        ):
            self.recording.pass_over(api, reason.partition("\n")[0])
        return result

    def doubt_under_autocast(self, api: str) -> str:
        is_mixed = torch._C._is_any_autocast_enabled() and self.recording.is_listed(api, "partly_cast")
        return "autocast lowers only some of its steps" if is_mixed else ""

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
        restate: Callable[[Any], bool],
    ) -> Any:
        recording, api = self.recording, step["api"]

        # Below autograd, in inference mode and in fused kernels, a write does not show in the version.
        def states() -> list[tuple[int, bytes]]:
            return [(version_of(each), digest_of(TENSORS.dense(each))) for each in operands.tensors]

        before = states()
        random_state = torch.cuda.get_rng_state if device == "cuda" else torch.get_rng_state
        random_before = random_state()
        whole, self.recorded_as = Whole(api, number), number
        results: list[Any] = []
        with (
            held_to_formulas(recording, self.shared.paths, api, args, kwargs, results) as expected,
            recording.running(number),
        ):
            if (
                may_split
                and not expected
                and (api not in recording.described or recording.is_listed(api, "in_parts"))
            ):
                result = self.in_parts(function, whole, args, kwargs)
            else:
                result = function(*args, **kwargs)
            if device == "cuda":
                torch.cuda.synchronize()
            results += recording.tensors_in(result)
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
        shown = [*recording.tensors_in(returned), *recording.tensors_in([each[2] for each in expected])]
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
            twin_decides=self.twin_decides,
            has_formulas=restate(returned) or do_formulas_decide(api, expected),
            doubt=doubt_about(operands.tensors, written, step, device)
            or self.doubt_under_autocast(api)
            or doubt_about_numbers(args, kwargs),
        )
        return result


@contextlib.contextmanager
def other_executors_counted(recording: Recording) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for rule in recording.setup["rules"]["other_executors"]:
            path, what = rule.split()
            owner, _, name = path.rpartition(".")
            if hasattr(member(owner), name):
                wrap = escapes.counted(recording, what, "run its operators outside the Python API")
                stack.enter_context(escapes.replaced(member(owner), name, wrap))
        yield


@contextlib.contextmanager
def watching(recording: Recording) -> Iterator[None]:
    shared = Shared(recording)
    regions, paths = shared.regions, shared.paths
    recording.module, recording.module_of = paths.current, paths.path_of
    with contextlib.ExitStack() as stack:
        stack.enter_context(other_executors_counted(recording))
        stack.enter_context(escapes.in_each_thread(recording, lambda: Watcher(shared)))
        stack.enter_context(paths.watching())
        stack.enter_context(Schedulers(recording, shared.trail, regions.unwatched).watching())
        stack.enter_context(watching_unseen_functions(recording, shared.apis))
        stack.enter_context(Optimizers(recording, paths, regions.unwatched).watching())
        stack.enter_context(watching_clipping(regions))
        stack.enter_context(watching_truncated_normals(regions))
        stack.enter_context(watching_windows(shared.apis))
        stack.enter_context(watching_distributions(regions))
        stack.enter_context(watching_fast_paths(regions))
        stack.enter_context(watching_custom_gradients(regions))
        with Compilers(regions).watching(), Watcher(shared):
            yield
        shared.backward.flush()
        shared.trail.add_weights()
