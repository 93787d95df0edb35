"""Answers the questions of engine/trials/trial_worker.cc about a user's kernel and its reference.

LIBRARY_trials.py has the class for a library. Each question has the whole plan of its trial, so a new worker
can answer any of them.
"""

from __future__ import annotations

import abc
import difflib
import inspect
import json
import pprint
import re
from collections.abc import Callable
from typing import Any

import trial_loading
from recording import Json
from runner import Runner, describe
from shadow import AMPLITUDES
from twin import Contents, Twin

# The engine takes a crash or a hang for the kernel's only while the worker's mark is this.
IN_KERNEL = 1


class TooLargeError(BaseException):
    """A measurement has passed its limit. No handler of the user's may catch it."""


def copied_source(plain: Any) -> str:
    """The source of a library's plain steps, with that of the loader in the place of its import."""
    loader, own = (inspect.getsource(each).partition("annotations\n")[2] for each in (trial_loading, plain))
    return "from __future__ import annotations\n" + re.sub("from trial_loading .*\n", lambda _: loader, own)


def require_callable(spec: Json) -> None:
    """The engine shows a LookupError to the user."""
    try:
        module = trial_loading.module_of(spec)
    except (Exception, SystemExit) as error:
        raise LookupError(f"cannot import {spec['module']} ({describe(error)})") from None
    place, name = getattr(module, "__file__", spec["module"]), spec["function"]
    try:
        found = trial_loading.named(spec)
    except AttributeError:
        near = difflib.get_close_matches(name, dir(module), 1)
        remedy = f"did you mean '{near[0]}'?" if near else "name a function that it defines"
        raise LookupError(f"{place} has no '{name}'; {remedy}") from None
    if not callable(found):
        raise LookupError(f"{spec['module']}.{name} is of type {type(found).__name__}; name a function")


class Trials(abc.ABC):
    # A worker forgets its own modules once it may import the user's, so this is read as the class is made.
    plain_source: str
    # The lines that call the kernel in a reproducer, for the tensors in `{}`.
    plain_call: str

    def __init__(self, setup: Json) -> None:
        self.setup = setup
        self.runner: Runner
        # The dtype, shape and place in the arena of each tensor that the answer names.
        self.outputs: list[Any] = []
        # That of the last trial.
        self.twin: Twin

    def answer(self, runner: Runner, request: Json) -> list[Any]:
        self.runner, self.outputs, runner.free = runner, [], request["free"]
        plan = {**json.loads(request["source"]), "device": runner.adapter.device}
        tensors = [runner.adapter.view(runner.arena, each) for each in request["call"][0]]
        try:
            self.load(plan)
            answer = getattr(self, request["ask"])(plan, tensors)
        finally:
            runner.adapter.finish()
        runner.probes.news.append(["answer", answer])
        return self.outputs

    def store(self, contents: Contents) -> int:
        dtype, shape, data = contents
        start, self.runner.free = self.runner.free, self.runner.free + len(data)
        self.runner.arena[start : self.runner.free] = data
        self.outputs.append([dtype, shape, start])
        return len(self.outputs) - 1

    def as_kernel(self, run: Callable[[], Any]) -> Any:
        """Returns what `run` returns or raises."""
        self.runner.started.value = IN_KERNEL
        try:
            return run()
        except (Exception, SystemExit) as error:
            return RuntimeError(describe(error)) if isinstance(error, SystemExit) else error
        finally:
            self.runner.started.value = 0

    def facts(self, _plan: Json, _tensors: list[Any], /) -> Json:
        """Says what the two names stand for."""
        return {"has_layers": False, "makes_weights": False, "sizes": None}

    def load(self, plan: Json) -> None:
        """Comes before every question."""
        for side in ("reference", "kernel"):
            require_callable(plan[side])

    @abc.abstractmethod
    def measure(self, plan: Json, tensors: list[Any]) -> Json:
        """Gives the reference's "cost" in elements, up to the plan's limit, and its "error" if it raises."""

    @abc.abstractmethod
    def trial(self, plan: Json, tensors: list[Any]) -> Json:
        """Runs the kernel and then the reference, and gives their "comparison"."""

    def planned(self, plan: Json) -> Json:
        return plan

    def replay_more(self, _plan: Json, _tensors: list[Any]) -> Json:
        """Gives the last trial's "comparison" again, with every pair of replays."""
        vars(self.twin)["pairs"] = len(AMPLITUDES)
        return {"comparison": self.twin.comparison(self.store)}

    def reproducer(self, plan: Json, _tensors: list[Any]) -> str:
        """Source that runs the plan's "statements" and then its kernel, and sets `left`."""
        plan, setup = self.planned(plan), self.setup
        statements, variables = plan.pop("statements"), plan.pop("variables")
        lines = [f"sys.path.insert(0, {each!r})" for each in setup["folders"]]
        lines += setup["imports"] + [f"import {x}" for x in setup["modules"] if x not in setup["aliases"]]
        lines += [*setup["statements"], "", *statements, ""]
        lines += [f"plan_ = {pprint.pformat(plan, width=110, sort_dicts=False)}"]
        return "\n".join([self.plain_source, "", *lines, self.plain_call.format(", ".join(variables)), ""])
