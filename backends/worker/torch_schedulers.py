"""Holds learning-rate schedulers, which compute in Python's own floats, to their documented rates."""

from __future__ import annotations

import collections
import contextlib
import copy
import functools
import inspect
import math
import numbers
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.optim import lr_scheduler, swa_utils

import escapes
import torch_schedule_rules as rules
from recording import InexpressibleError, Recording
from torch_references import PYTHON_ROUNDING, ROUNDINGS, Referee
from torch_schedule_rules import Group, Schedule
from trail import Trail

CLASSES = {getattr(lr_scheduler, name, swa_utils.SWALR): name for name in rules.KINDS}
# A subclass that has one of these of its own has a formula of its own.
FORMULAS = ["step", "get_lr", "_get_closed_form_lr", "_update_lr", "_initial_step", "scale_fn", "_reduce_lr"]
FORMULAS += ["is_better", "_is_better", "_anneal_func", "_annealing_cos", "_annealing_linear"]
# The attributes that hold functions of the script.
FUNCTIONS = ("lr_lambdas", "_scale_fn_custom")
# The state on which later rates depend.
CARRIED = ("base_lrs", "max_lrs", "last_epoch", "T_cur", "T_i", "best", "num_bad_epochs", "cooldown_counter")


def differences(right: Any, observed: Any, name: str) -> Iterator[tuple[str, float, float]]:
    """The pairs of numbers at equal places, where they are not equal."""
    if isinstance(right, dict) and isinstance(observed, dict):
        for key in (each for each in right if each in observed):
            yield from differences(right[key], observed[key], key if isinstance(key, str) else name)
    elif isinstance(right, list) and isinstance(observed, list):
        for pair in ((len(right), len(observed)), *zip(right, observed)):
            yield from differences(*pair, name)
    elif isinstance(right, (int, float)) and isinstance(observed, (int, float)) and right != observed:
        yield name, right, observed


class Change:
    """One outermost call of a scheduler, which is its constructor or a step."""

    def __init__(self, recording: Recording, scheduler: Any, method: str) -> None:
        self.scheduler = scheduler
        self.kind = next((each for each in type(scheduler).__mro__ if each in CLASSES), type(scheduler))
        self.referee = Referee(recording, f"{self.kind.__module__}.{self.kind.__name__}{method}")
        # The coarsest precision of any number that was read.
        self.unit = sys.float_info.epsilon
        # The script's functions may have state, so their answers are kept and they are not called again.
        self.answers: dict[Any, list[Any]] = collections.defaultdict(list)

    def plain(self, value: Any) -> Any:
        if isinstance(value, (list, tuple, range)):
            return list(map(self.plain, value))
        if isinstance(value, dict):
            return {key: self.plain(each) for key, each in value.items()}
        if getattr(value, "dtype", None) is None or math.prod(value.shape) != 1:
            return float(value) if isinstance(value, numbers.Real) and not isinstance(value, int) else value
        if (tensor := torch.as_tensor(value)).is_floating_point():
            self.unit = max(self.unit, torch.finfo(tensor.dtype).eps)
        return value.item()

    def ask(self, function: Any, argument: Any) -> float:
        kept = self.answers[id(function), argument] or [function(argument)]
        return float(self.plain(kept.pop(0) if kept[1:] else kept[0]))

    def listening(self, function: Any) -> Any:
        def listen(argument: Any) -> Any:
            self.answers[id(function), argument].append(answer := function(argument))
            return answer

        return list(map(self.listening, function)) if isinstance(function, list) else listen

    def groups(self, optimizer: Any) -> list[Group]:
        made = [self.plain({**each, "params": None}) for each in optimizer.param_groups]
        return [
            {**each, "momentum": each["betas"][0], "betas": each["betas"][1:]} if "betas" in each else each
            for each in made
        ]

    def schedule(self, scheduler: Any) -> Schedule:
        kind = next((each for each in type(scheduler).__mro__ if each in CLASSES), None)
        own = [getattr(type(scheduler), name, None) is not getattr(kind, name, None) for name in FORMULAS]
        if kind is None or any(own) or set(FORMULAS[1:5]) & set(vars(scheduler)):
            raise InexpressibleError("a subclass with a formula of its own")
        parts = list(map(self.schedule, getattr(scheduler, "_schedulers", ())))
        return Schedule(CLASSES[kind], self.plain(vars(scheduler)), parts, self.ask)

    def allowed(self, right: float, scale: float = 0) -> float:
        return max(PYTHON_ROUNDING, ROUNDINGS * self.unit) * abs(right) + ROUNDINGS * self.unit * scale

    def hold_equal(self, right: Any, observed: Any, name: str = "") -> None:
        for about, a, b in differences(right, observed, name):
            self.referee.hold(about, a, b, self.allowed(a), quietly=True)

    def hold_state(self, right: Schedule, own: Schedule) -> None:
        self.hold_equal({name: right[name] for name in CARRIED if name in right.state}, own.state)
        for pair in zip(right.parts, own.parts):
            self.hold_state(*pair)

    def scale(self, schedule: Schedule, i: int, group: Group) -> float:
        """The largest rate that a formula may add or subtract."""
        if schedule.kind in (
            *rules.DECAYS,
            *rules.FACTORS,
            "LambdaLR",
            "MultiplicativeLR",
            "ReduceLROnPlateau",
        ):
            return 0
        ends = [schedule[name][i] for name in ("base_lrs", "max_lrs") if name in schedule.state]
        ends += [schedule.state.get("eta_min", 0), group.get("max_lr", 0), group.get("swa_lr", 0)]
        return float(max(map(abs, [*ends, *(self.scale(each, i, group) for each in schedule.parts)])))

    def hold(self, schedule: Schedule, groups: list[Group]) -> None:
        observed, own = self.groups(self.scheduler.optimizer), self.schedule(self.scheduler)
        for i, (right, group) in enumerate(zip(groups, observed)):
            rate = right.pop("lr")
            allowed = self.allowed(rate, self.scale(schedule, i, right)) + self.least(i)
            self.referee.hold(f"the rate of group {i}", rate, group["lr"], allowed)
            self.hold_equal(right, group)
        self.hold_equal([each["lr"] for each in observed], own.state.get("_last_lr"), "get_last_lr()")
        self.hold_state(schedule, own)

    def least(self, i: int) -> float:
        rate = self.scheduler.optimizer.param_groups[i]["lr"]
        is_rounded = torch.is_tensor(rate) and rate.is_floating_point()
        return float(torch.finfo(rate.dtype).tiny) if is_rounded else sys.float_info.min

    def before_step(self, given: dict[str, Any]) -> Callable[[], None]:
        schedule, groups = self.schedule(self.scheduler), self.groups(self.scheduler.optimizer)
        epoch = self.plain(given.get("epoch"))

        def check() -> None:
            if "metrics" in given:
                schedule.state["last_epoch"] = schedule["last_epoch"] + 1 if epoch is None else epoch
                rules.on_plateau(schedule, groups, float(given["metrics"]))
            else:
                rules.advance(schedule, groups, epoch)
            self.hold(schedule, groups)

        return check

    def resume(self, schedule: Schedule, groups: list[Group], epoch: int) -> None:
        """The docs do not say whether the groups' rates are those of `last_epoch` or of the next one."""
        stepped, observed = copy.deepcopy(groups), self.groups(self.scheduler.optimizer)
        if schedule.kind not in rules.CHAINABLE:
            rules.advance(schedule, groups, epoch)
            return
        schedule.state.update(last_epoch=epoch - 1, _step_count=0)
        rules.advance(schedule, stepped)
        for i, group in enumerate(groups):
            closed = rules.closed_form(schedule, i, epoch)
            rates = [group["lr"], stepped[i]["lr"], *([] if closed is None else [closed])]
            if closed is None or abs(closed - group["lr"]) > self.allowed(closed):
                group["lr"] = min((abs(each - observed[i]["lr"]), each) for each in rates)[1]

    def before_making(self, given: dict[str, Any]) -> Callable[[], None]:
        parts = list(given.get("schedulers", ()))
        groups, given = self.groups(given.get("optimizer") or parts[0].optimizer), self.plain(given)
        bases = [self.schedule(each).state.get("base_lrs") for each in parts]

        def check() -> None:
            schedule, epoch = self.schedule(self.scheduler), given.get("last_epoch", -1) + 1
            settings = rules.settings(schedule.kind, given, groups)
            self.hold_equal(settings, schedule.state)
            self.hold_equal(bases, [each.state.get("base_lrs") for each in schedule.parts], "base_lrs")
            if schedule.kind == "CyclicLR":
                # As any scheduler does, it starts from the `initial_lr` that an earlier one has left.
                schedule.state["base_lrs"] = [each["initial_lr"] for each in groups]
            if schedule.kind == "SequentialLR":
                if epoch:
                    raise InexpressibleError("a sequence that starts at a later epoch")
                groups[:] = [{**each, "lr": each["initial_lr"]} for each in groups]
            if epoch:
                self.resume(schedule, groups, epoch)
            elif schedule.kind not in ("ChainedScheduler", "ReduceLROnPlateau"):
                rules.begin(schedule, groups)
            schedule.state.update({name: settings[name] for name in CARRIED if name in settings})
            self.hold(schedule, groups)

        return check


class Running(threading.local):
    change: Change | None = None


class Schedulers:
    def __init__(self, recording: Recording, trail: Trail, unwatched: Callable[[], Any]) -> None:
        self.recording = recording
        self.trail = trail
        self.unwatched = unwatched
        self.running = Running()

    def judged(self, plain: Any) -> Any:
        is_step, signature = plain.__name__ == "step", inspect.signature(plain)

        @contextlib.contextmanager
        def reading(change: Change) -> Iterator[None]:
            try:
                with self.unwatched():
                    yield
            except InexpressibleError as reason:
                change.referee.pass_over(str(reason))
            except Exception as reason:
                change.referee.pass_over(f"state that has no documented rate ({reason!r})")

        @functools.wraps(plain)
        def method(scheduler: Any, *args: Any, **kwargs: Any) -> Any:
            if self.running.change is not None or self.recording.thread.is_nested or not self.recording.is_on:
                return plain(scheduler, *args, **kwargs)
            change, check = Change(self.recording, scheduler, ".step" * is_step), None
            with reading(change):
                bound = signature.bind(scheduler, *args, **kwargs)
                bound.apply_defaults()
                check = (change.before_step if is_step else change.before_making)(dict(bound.arguments))
            self.running.change = change
            try:
                result = plain(scheduler, *args, **kwargs)
            finally:
                self.running.change = None
            with reading(change):
                if check is not None:
                    check()
            return result

        return method

    def listened_to(self, plain: Any) -> Any:
        @functools.wraps(plain)
        def get_lr(scheduler: Any) -> Any:
            with contextlib.ExitStack() as stack:
                for name in FUNCTIONS:
                    if self.running.change is not None and getattr(scheduler, name, None):
                        stack.enter_context(escapes.replaced(scheduler, name, self.running.change.listening))
                return plain(scheduler)

        return get_lr

    def trailed(self, plain: Any) -> Any:
        """The two runs of a `diff` must have the same learning rates."""

        @functools.wraps(plain)
        def step(scheduler: Any, *args: Any, **kwargs: Any) -> Any:
            result = plain(scheduler, *args, **kwargs)
            if self.trail.is_on:
                rates = [each["lr"] for each in scheduler.optimizer.param_groups]
                self.trail.add(f"{type(scheduler).__name__}.step", (), {"lr": rates}, result)
            return result

        return step

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        judging = {"__init__": self.judged, "step": self.judged, "get_lr": self.listened_to}
        with contextlib.ExitStack() as stack:
            for kind in (lr_scheduler.LRScheduler, *CLASSES):
                for name, wrap in (judging if self.recording.is_judging else {"step": self.trailed}).items():
                    if name in vars(kind):
                        stack.enter_context(escapes.replaced(kind, name, wrap))
            yield
