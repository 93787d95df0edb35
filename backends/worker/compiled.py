"""Runs a batch of calls as one compiled graph, which is kept for the next batch of the same form."""

from __future__ import annotations

from typing import Any, Callable

from adapter import Adapter
from probes import Probes
from runner import Runner

# A cached graph holds its machine code and guards, so only this many are kept.
MOST_GRAPHS = 64


class CompilingRunner(Runner):
    """Each program defines a function `run`, and its only step calls that."""

    def __init__(
        self, adapter: Adapter, probes: Probes, memory: int, setup: dict[str, Any], transforms: dict[str, Any]
    ) -> None:
        super().__init__(adapter, probes, memory, setup, transforms)
        self.compiler: str = setup["compiler"]
        self.graphs: dict[str, Callable[..., Any]] = {}

    def graph(self, calls: list[Any]) -> Callable[..., Any]:
        """Takes a list of tensors for each call, and returns a list of their results."""
        key = repr([(call[3][0], [(operand[0], *operand[2:]) for operand in call[0]]) for call in calls])
        if key not in self.graphs:
            if len(self.graphs) == MOST_GRAPHS:
                del self.graphs[next(iter(self.graphs))]
            # In a straight line, since a compiler gives up on a loop that holds one call it cannot trace.
            lines = "".join(f"    y{i} = f{i}(*inputs[{i}])\n" for i in range(len(calls)))
            results = ", ".join(f"y{i}" for i in range(len(calls)))
            source = f"import {self.library}\ndef graph(inputs):\n{lines}    return [{results}]\n"
            scope = {f"f{i}": self.define(*call[3])["run"] for i, call in enumerate(calls)}
            exec(f"{source}graph = {self.compiler.format(f='graph')}", scope)
            self.graphs[key] = scope["graph"]
        return self.graphs[key]

    def eager_reply(self, call: list[Any]) -> list[Any]:
        """Runs a call uncompiled, and leaves the arena as it was."""
        first, free = call[0][0][1] if call[0] else self.free, self.free
        before = self.arena[first:free]
        try:
            return self.reply(self.call, *call)
        finally:
            self.arena[first:free], self.free = before, free

    def run_graph(self, calls: list[Any]) -> list[Any]:
        graph = self.graph(calls)
        try:
            results = graph(
                [[self.adapter.view(self.arena, operand) for operand in call[0]] for call in calls]
            )
        finally:
            self.adapter.finish()
        return [self.outputs([result]) for result in results]

    def compiled_replies(self, calls: list[Any]) -> list[Any]:
        kind, result = self.reply(self.run_graph, calls) if calls else ("returned", [])
        if kind == "returned":
            return [[kind, outputs] for outputs in result]
        if len(calls) == 1:
            # The call ran uncompiled, so the error is the compiler's own.
            return [["assert" if kind == "raised" else kind, result]]
        half = len(calls) // 2
        return self.compiled_replies(calls[:half]) + self.compiled_replies(calls[half:])

    def batch(self, calls: list[Any]) -> list[Any]:
        replies = []
        for index, call in enumerate(calls):
            self.started.value = index
            replies.append(self.eager_reply(call))
            if not self.is_on_cpu and replies[-1][0] != "returned":
                self.end_if_device_is_lost(call)
        valid = [index for index, reply in enumerate(replies) if reply[0] == "returned"]
        for index, reply in zip(valid, self.compiled_replies([calls[index] for index in valid])):
            replies[index] = reply
        if not self.is_on_cpu:
            self.end_if_device_is_lost(None)
        return replies
