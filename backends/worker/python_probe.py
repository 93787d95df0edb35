"""Lines and branches of the Python code under some folders. Each is reported once."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, Callable

Report = Callable[[str, str], None]
# Absent before Python 3.12.
MONITORING: Any = getattr(sys, "monitoring", None)
# A branch that has gone only one way this often is in code that every call runs, and is turned off. Its other
# way is still seen if that has a line of its own.
MOST_REPEATS = 2000


class Scope:
    def __init__(self) -> None:
        self.files: set[str] = set()
        self.folders: tuple[str, ...] = ()

    def add(self, root: Path) -> None:
        self.files.add(str(root))
        self.folders += (f"{root}{os.sep}",)

    def holds(self, code: CodeType) -> bool:
        # What an import runs says nothing about a call's arguments.
        is_inside = code.co_filename.startswith(self.folders) or code.co_filename in self.files
        return is_inside and code.co_name != "<module>"


class Monitor:
    """Each event turns itself off, so code that has been seen runs at full speed."""

    def __init__(self, scope: Scope, report: Report) -> None:
        self.scope = scope
        self.report = report
        # Maps a code object and a branch to the branch's first destination and how often it went there.
        self.first_ways: dict[tuple[int, int], list[int]] = {}
        self.codes: list[CodeType] = []
        self.tool = next(tool for tool in range(6) if MONITORING.get_tool(tool) is None)
        MONITORING.use_tool_id(self.tool, "ulpfuzz")
        events = MONITORING.events
        callbacks: dict[int, Any] = {events.LINE: self.on_line}
        if hasattr(events, "BRANCH_LEFT"):
            callbacks[events.BRANCH_LEFT] = callbacks[events.BRANCH_RIGHT] = self.on_one_way
        else:
            callbacks[events.BRANCH] = self.on_either_way
        self.local_events = sum(callbacks)
        for event, callback in {**callbacks, events.PY_START: self.on_start}.items():
            MONITORING.register_callback(self.tool, event, callback)
        MONITORING.set_events(self.tool, events.PY_START)

    def widen(self) -> None:
        MONITORING.restart_events()

    def on_start(self, code: CodeType, _offset: int) -> Any:
        if self.scope.holds(code):
            # Keep the code object alive, since its id is used as a key.
            self.codes.append(code)
            MONITORING.set_local_events(self.tool, code, self.local_events)
        return MONITORING.DISABLE

    def on_line(self, code: CodeType, line: int) -> Any:
        self.report("line", f"{code.co_filename}:{line}")
        return MONITORING.DISABLE

    def on_one_way(self, code: CodeType, source: int, destination: int) -> Any:
        self.report("branch", f"{code.co_filename}:{code.co_firstlineno}:{source}:{destination}")
        return MONITORING.DISABLE

    def on_either_way(self, code: CodeType, source: int, destination: int) -> Any:
        """Keeps a branch on until it has gone both ways. Before Python 3.14, turning it off hides both."""
        first = self.first_ways.get((id(code), source))
        if first is not None and first[0] == destination:
            first[1] += 1
            return None if first[1] < MOST_REPEATS else MONITORING.DISABLE
        self.first_ways[id(code), source] = [destination, 1]
        self.on_one_way(code, source, destination)
        return None if first is None else MONITORING.DISABLE


class Tracer:
    """Coverage before Python 3.12, where a branch is a step between two lines. Active only inside a call."""

    def __init__(self, scope: Scope, report: Report) -> None:
        self.scope = scope
        self.report = report
        self.steps: set[tuple[str, int, int]] = set()

    def on_call(self, frame: FrameType, _event: str, _argument: Any) -> Any:
        if not self.scope.holds(frame.f_code):
            return None
        file, previous = frame.f_code.co_filename, frame.f_lineno

        def on_event(frame: FrameType, event: str, _argument: Any) -> Any:
            nonlocal previous
            step = (file, previous, frame.f_lineno if event == "line" else 0)
            previous = frame.f_lineno
            if step not in self.steps:
                self.steps.add(step)
                self.report("line", f"{file}:{previous}")
                self.report("branch", ":".join(map(str, step)))
            return on_event

        return on_event
