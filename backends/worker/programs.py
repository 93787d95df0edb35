"""Answers the questions of engine/programs/runner.cc about generated programs."""

from __future__ import annotations

import contextlib
from typing import Any

import names
from recording import InexpressibleError, Json
from runner import Runner
from twin import Call, Contents


class Programs:
    def __init__(self, setup: Json) -> None:
        self.twins = names.part_of(setup, "twin")
        self.library = names.part_of(setup, "programs")
        self.runner: Runner
        # The dtype, shape and place in the arena of each tensor that the answer names.
        self.outputs: list[Any] = []

    def answer(self, runner: Runner, question: Json) -> list[Any]:
        """Returns the tensors of the answer, and leaves the rest of it among the probes' news."""
        self.runner, self.outputs, runner.free = runner, [], question["free"]
        scope = {**self.runner.transforms, **self.runner.names, "device_": self.runner.adapter.device}
        exec(compile(question["source"], "<program>", "exec"), scope)
        answer = getattr(self, question["ask"])(scope)
        self.runner.probes.news.append(["answer", answer])
        return self.outputs

    def forms(self, scope: Json) -> Json:
        """Describes each variable that the source has set. A tensor's storage is numbered from 0."""
        storages: dict[Any, int] = {}
        forms = {}
        for name, value in scope.items():
            if name[0] == "v" and name[1:].isdigit():
                form = forms[name] = self.library.form_of(value)
                if form is not None:
                    form["storage"] = storages.setdefault(form["storage"], len(storages))
        return forms

    def values(self, scope: Json) -> Json:
        tensors = {name: scope[name] for name, form in self.forms(scope).items() if form is not None}
        return {name: self.store(self.twins.contents_of(each)) for name, each in tensors.items()}

    def patterns(self, _scope: Json) -> list[str]:
        return list(self.library.patterns())

    def store(self, contents: Contents) -> int:
        dtype, shape, data = contents
        start, self.runner.free = self.runner.free, self.runner.free + len(data)
        self.runner.arena[start : self.runner.free] = data
        self.outputs.append([dtype, shape, start])
        return len(self.outputs) - 1

    def comparisons(self, scope: Json) -> list[Json | None]:
        """The source sets `plain` and `compiled`, and in `calls` the functions that give their arguments."""
        self.library.reset()
        made: list[Json | None] = []
        for arguments in scope["calls"]:
            made.append(
                comparison := self.comparison(Call(scope["plain"], scope["compiled"], arguments(), {}))
            )
            if comparison is not None and "error" in comparison["compiled"]:
                break
        for name in self.library.counters():
            self.runner.probes.report("operator", name)
        return made

    def comparison(self, call: Call) -> Json | None:
        """It is None for a call that has no defined result, which is not compiled."""
        try:
            twin = self.twins.create(call)
        except InexpressibleError:
            return None
        if twin.doubt or isinstance(twin.eager, Exception):
            return None
        # The engine takes a crash for the compiler's only while this is 1.
        self.runner.started.value = 1
        with contextlib.suppress(Exception):
            twin.run()
        self.runner.started.value = 0
        comparison: Json = twin.comparison(self.store)
        return comparison
