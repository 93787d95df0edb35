"""The documented rate of each of PyTorch's learning-rate schedulers, in plain numbers.

A schedule is moved on from a copy of its state, so a restored or edited one is judged like any other.
"""

from __future__ import annotations

import bisect
import dataclasses
import math
from collections.abc import Callable
from typing import Any

from recording import InexpressibleError

# The numbers of one parameter group. Adam's first beta goes by "momentum".
Group = dict[str, Any]


@dataclasses.dataclass
class Schedule:
    """A copy of a scheduler's attributes, and of the schedulers that it combines."""

    kind: str
    state: dict[str, Any]
    parts: list[Schedule]
    # Gives what one of the script's own functions returns for an argument.
    ask: Callable[[Any, Any], float]

    def __getitem__(self, name: str) -> Any:
        return self.state[name]

    def whole(self, name: str) -> Any:
        counts = self[name] if isinstance(self[name], dict) else [self[name]]
        if any(each != int(each) for each in counts):
            raise InexpressibleError(f"a fraction in {name}, which counts epochs")
        return self[name]


# How often each has multiplied the rate by `gamma` at an epoch.
DECAYS: dict[str, Callable[[Schedule, Any], Any]] = {
    "StepLR": lambda s, t: t // s.whole("step_size"),
    "MultiStepLR": lambda s, t: sum(n for at, n in s.whole("milestones").items() if at <= t),
    "ExponentialLR": lambda _, t: t,
}


def progress(s: Schedule, epoch: float) -> float:
    return float(min(epoch / s.whole("total_iters"), 1))


# The share of the base rate at an epoch.
FACTORS: dict[str, Callable[[Schedule, Any], Any]] = {
    "ConstantLR": lambda s, t: s["factor"] if t < s.whole("total_iters") else 1,
    "LinearLR": lambda s, t: between(s["start_factor"], s["end_factor"], progress(s, t)),
    "PolynomialLR": lambda s, t: (1 - progress(s, t)) ** s["power"],
}
# These change the rate that they find, so that several can be chained.
CHAINABLE = (*DECAYS, *FACTORS, "CosineAnnealingLR", "MultiplicativeLR", "SWALR")
COMBINING = ("SequentialLR", "ChainedScheduler")
CYCLING = ("CyclicLR", "OneCycleLR")
KINDS = (*CHAINABLE, *COMBINING, *CYCLING, "LambdaLR", "CosineAnnealingWarmRestarts", "ReduceLROnPlateau")


def between(start: float, end: float, share: float) -> float:
    return start * (1 - share) + end * share


def falling(share: float) -> float:
    return (1 + math.cos(math.pi * share)) / 2


def closed_form(s: Schedule, i: int, epoch: float) -> float | None:
    """The rate of group `i` under this schedule alone, if it does not depend on earlier rates."""
    base: float = s["base_lrs"][i]
    if s.kind in DECAYS:
        return float(base * s["gamma"] ** DECAYS[s.kind](s, epoch))
    if s.kind in FACTORS:
        return float(base * FACTORS[s.kind](s, epoch))
    if s.kind == "CosineAnnealingLR":
        return between(s["eta_min"], base, falling(epoch / s["T_max"]))
    if s.kind == "CosineAnnealingWarmRestarts":
        return between(s["eta_min"], base, falling(s["T_cur"] / s["T_i"]))
    return base * s.ask(s["lr_lambdas"][i], epoch) if s.kind == "LambdaLR" else None


def left_to_anneal(s: Schedule, step: int) -> float:
    share = min(1, max(0, step) / s["anneal_epochs"]) if s["anneal_epochs"] else float(step >= 0)
    return falling(share) if "cos" in s["anneal_func"].__name__ else 1 - share


def chained(s: Schedule, i: int, group: Group, epoch: float) -> float:
    """The group's rate, changed in the ratio of the closed form at `epoch` to that an epoch earlier."""
    rate: float = group["lr"]
    if s.kind in DECAYS:
        count = DECAYS[s.kind]
        return float(rate * s["gamma"] ** (count(s, epoch) - (count(s, epoch - 1) if epoch else 0)))
    if s.kind in FACTORS:
        before = FACTORS[s.kind](s, epoch - 1) if epoch else 1
        return rate * FACTORS[s.kind](s, epoch) / before if before else rate
    if s.kind == "MultiplicativeLR":
        return rate * s.ask(s["lr_lambdas"][i], epoch) if epoch else rate
    if s.kind == "SWALR":
        before, now = (left_to_anneal(s, s["_step_count"] - each) for each in (2, 1))
        return between(group["swa_lr"], rate, now / before if before else 0)
    before, now = (falling(max(each, 0) / s["T_max"]) for each in (epoch - 1, epoch))
    if not before:
        return float(rate + (s["base_lrs"][i] - s["eta_min"]) * now)
    return between(s["eta_min"], rate, now / before)


def cyclic(s: Schedule, i: int, epoch: float) -> tuple[float, float | None]:
    cycles, place = divmod(epoch, s["total_size"])
    place, peak = place / s["total_size"], s["step_ratio"]
    height = place / peak if place <= peak else (1 - place) / (1 - peak)
    if s["_scale_fn_custom"] is not None:
        height *= s.ask(s["_scale_fn_custom"], int(cycles) + 1 if s["scale_mode"] == "cycle" else epoch)
    elif s["mode"] != "triangular":
        height *= 0.5**cycles if s["mode"] == "triangular2" else s["gamma"] ** epoch
    rate = between(s["base_lrs"][i], s["max_lrs"][i], height)
    return rate, between(s["max_momentums"][i], s["base_momentums"][i], height) if s[
        "cycle_momentum"
    ] else None


def one_cycle(s: Schedule, group: Group, epoch: float) -> tuple[float, float | None]:
    ends = [0, *(each["end_step"] for each in s["_schedule_phases"])]
    phase = next((i for i, end in enumerate(ends[1:-1]) if epoch <= end), len(ends) - 2)
    share = (epoch - ends[phase]) / (ends[phase + 1] - ends[phase])
    if "cos" in (s.state.get("_anneal_func_type") or s["anneal_func"].__name__):
        share = 1 - falling(share)
    rates = ["initial_lr", "max_lr", *["initial_lr"] * (len(ends) - 3), "min_lr"]
    momenta = ["max_momentum", "base_momentum", "max_momentum", "max_momentum"]

    def along(names: list[str]) -> float:
        return between(group[names[phase]], group[names[phase + 1]], share)

    return along(rates), along(momenta) if s["cycle_momentum"] else None


def restart(s: Schedule, epoch: float | None) -> None:
    """Finds the place in the present period, from the last place or else from the epoch."""
    place, period = (s["T_cur"] + 1, s["T_i"]) if epoch is None else (epoch, s["T_0"])
    while place >= period and s["T_mult"] > 1:
        place, period = place - period, period * s["T_mult"]
    s.state.update(T_cur=place % period, T_i=period)


def on_plateau(s: Schedule, groups: list[Group], metric: float) -> None:
    sign = 1 if s["mode"] == "max" else -1
    is_relative = s["threshold_mode"] == "rel"
    mark = s["best"] * (1 + sign * s["threshold"]) if is_relative else s["best"] + sign * s["threshold"]
    is_better, cooling = sign * metric > sign * mark, s["cooldown_counter"]
    bad = 0 if is_better or cooling > 0 else s["num_bad_epochs"] + 1
    s.state.update(best=metric if is_better else s["best"], num_bad_epochs=bad)
    s.state["cooldown_counter"] = cooling - (cooling > 0)
    if bad > s["patience"]:
        s.state.update(num_bad_epochs=0, cooldown_counter=s["cooldown"])
        floors = s["min_lrs"] if len(s["min_lrs"]) == len(groups) else [s["default_min_lr"]] * len(groups)
        for group, floor in zip(groups, floors):
            lower = max(group["lr"] * s["factor"], floor)
            group["lr"] = lower if group["lr"] - lower > s["eps"] else group["lr"]


def advance(s: Schedule, groups: list[Group], epoch: float | None = None) -> None:
    """Takes one step, or goes to `epoch`, and changes the schedule and the groups as the scheduler should."""
    if s.kind == "ChainedScheduler":
        if any(part.kind not in (*CHAINABLE, *COMBINING) for part in s.parts[1:]):
            raise InexpressibleError("a part that is not chainable, and so discards the earlier parts' rates")
        for part in s.parts:
            advance(part, groups)
        return
    now = s.state["last_epoch"] = s["last_epoch"] + 1 if epoch is None else epoch
    if s.kind == "SequentialLR":
        at = bisect.bisect_right(s["_milestones"], now)
        if at and s["_milestones"][at - 1] == now:
            begin(s.parts[at], groups, is_afresh=True)
        else:
            advance(s.parts[at], groups)
        return
    s.state["_step_count"] = s.state.get("_step_count", 0) + 1
    if s.kind == "CosineAnnealingWarmRestarts":
        restart(s, epoch)
        s.state["last_epoch"] = math.floor(now)
    for i, group in enumerate(groups):
        if s.kind in CYCLING:
            group["lr"], momentum = cyclic(s, i, now) if s.kind == "CyclicLR" else one_cycle(s, group, now)
            group.update({} if momentum is None else {"momentum": momentum})
        else:
            rate = None if s.kind in CHAINABLE and epoch is None else closed_form(s, i, now)
            group["lr"] = chained(s, i, group, now) if rate is None else rate


def begin(s: Schedule, groups: list[Group], *, is_afresh: bool = False) -> None:
    """Goes to epoch 0. With `is_afresh` it starts from its base rates, and not from the groups' own."""
    if s.kind == "ChainedScheduler":
        for part in s.parts:
            begin(part, groups)
    elif s.kind == "SequentialLR":
        s.state["last_epoch"] = 0
        begin(s.parts[bisect.bisect_right(s["_milestones"], 0)], groups)
    else:
        s.state.update(last_epoch=-1, _step_count=0)
        advance(s, groups, 0 if is_afresh or s.kind not in CHAINABLE else None)


def settings(kind: str, given: dict[str, Any], groups: list[Group]) -> dict[str, Any]:
    """The attributes that a constructor's arguments call for. It also gives the groups their new entries."""

    def each(name: str) -> list[Any]:
        return given[name] if isinstance(given[name], list) else [given[name]] * len(groups)

    def put(name: str, values: list[Any]) -> None:
        for group, value in zip(groups, values):
            group[name] = value

    made: dict[str, Any] = {name: value for name, value in given.items() if isinstance(value, (int, float))}
    is_new = made.pop("last_epoch", -1) == -1
    if kind == "ReduceLROnPlateau":
        best = math.inf if given["mode"] == "min" else -math.inf
        return {**made, "min_lrs": each("min_lr"), "best": best, "num_bad_epochs": 0, "cooldown_counter": 0}
    if kind in COMBINING:
        return {"_milestones": given.get("milestones")}
    if kind == "SWALR":
        put("swa_lr", each("swa_lr"))
    if kind == "MultiStepLR" and isinstance(given["milestones"], list):
        made["milestones"] = {at: given["milestones"].count(at) for at in given["milestones"]}
    if kind == "CyclicLR":
        up, down = given["step_size_up"], given["step_size_down"]
        total = up + (up if down is None else down)
        made.update(total_size=total, step_ratio=up / total, max_lrs=each("max_lr"), base_lrs=each("base_lr"))
        made.update(base_momentums=each("base_momentum"), max_momentums=each("max_momentum"))
        put("lr", each("base_lr") if is_new else [])
    if kind == "OneCycleLR":
        total = made["total_steps"] = given["total_steps"] or given["epochs"] * given["steps_per_epoch"]
        peak = given["pct_start"] * total - 1
        ends = [peak, *[2 * peak] * given["three_phase"], total - 1]
        made["_schedule_phases"] = [{"end_step": end} for end in ends]
        if is_new:
            put("initial_lr", [rate / given["div_factor"] for rate in each("max_lr")])
            put("min_lr", [group["initial_lr"] / given["final_div_factor"] for group in groups])
            for name in ("max_lr", *["max_momentum", "base_momentum"] * given["cycle_momentum"]):
                put(name, each(name))
    return {"base_lrs": [group.setdefault("initial_lr", group["lr"]) for group in groups], **made}
