"""A worker's coverage probes. Native and GPU probes log to shared memory, and the others to replies."""

from __future__ import annotations

import contextlib
import ctypes
import sys
from collections.abc import Iterator
from pathlib import Path
from types import BuiltinFunctionType
from typing import Any, Callable

from adapter import Adapter
from gpu_probe import GpuProbe
from native_probe import NativeProbe, mapped_files
from python_probe import MONITORING, Monitor, Scope, Tracer

# Listing a call's operators costs as much as ten short calls.
CALLS_PER_OPERATOR_TRACE = 32


def roots_of(module_name: str) -> list[Path]:
    module = sys.modules.get(module_name)
    file = getattr(module, "__file__", None)
    return [Path(each) for each in getattr(module, "__path__", [file] if file else [])]


class Probes:
    def __init__(self, adapter: Adapter, setup: dict[str, Any]) -> None:
        self.adapter = adapter
        self.setup = setup
        # [kind, name] for what was first seen since the last `take_news`, or the time of a slow call.
        self.news: list[list[Any]] = []
        self.modules = {setup["library"]}
        self.user_roots: list[Path] = []
        self.came_with_library = mapped_files() if setup["modules"] else None
        self.native: NativeProbe | None = None
        self.gpu: GpuProbe | None = None
        # Holds the index in the batch of the call to which kernel launches are attributed.
        self.launch_mark: ctypes.c_int32 | None = None
        self.has_counters = False
        self.scope = Scope()
        self.monitor: Monitor | None = None
        self.tracer: Tracer | None = None
        self.traces_operators = "operators" in setup["signals"]
        self.calls = 0
        self.calls_per_trace = 1 if setup["is_trace"] else CALLS_PER_OPERATOR_TRACE

    def count_instructions(self, device: int) -> None:
        """Call before the device runs anything. Raises OSError, since the worker has no other purpose."""
        self.gpu = GpuProbe(self.setup["probes"], self.adapter)
        self.gpu.count_instructions(device)

    def start(self, memories: dict[str, int], started: ctypes.c_int64) -> None:
        if "launches" in memories:
            try:
                self.gpu = GpuProbe(self.setup["probes"], self.adapter)
                self.launch_mark = self.gpu.trace_launches(memories["launches"])
            except OSError as error:
                self.note(f"no kernel coverage: {error}")
        if "stack" in memories:
            # The stack is optional, so a failure to load this library is ignored.
            with contextlib.suppress(OSError):
                library = ctypes.CDLL(str(Path(self.setup["probes"], "libulpfuzz_last_stack.so")))
                library.ulpfuzz_log_last_stack(memories["stack"])
        if "hits" in memories:
            self.start_native(memories, started)
        if "python" in self.setup["signals"]:
            for root in roots_of(self.setup["library"]):
                self.scope.add(root)
            self.monitor = Monitor(self.scope, self.report) if MONITORING else None
            self.tracer = None if MONITORING else Tracer(self.scope, self.report)

    def start_native(self, memories: dict[str, int], started: ctypes.c_int64) -> None:
        try:
            native = NativeProbe(self.setup, self.note, self.came_with_library)
            native.open(memories["hits"], memories["store"], started)
        except OSError as error:
            self.note(f"no native coverage: {error}")
            return
        self.native = native
        self.watch_new_objects()
        if self.setup["objects"] and not native.watched:
            self.note(f"no native coverage of the library: none of {self.setup['objects']} is loaded")

    @contextlib.contextmanager
    def tracing_script(self) -> Iterator[None]:
        mark = ctypes.c_int32() if self.launch_mark is None else self.launch_mark
        mark.value = 0
        try:
            yield
        finally:
            mark.value = -1

    def write_out(self, signal: str, path: str) -> list[Any]:
        if signal == "counters" and self.native:
            self.native.exit_with_gcov_data(path)
        if signal == "instructions" and self.gpu:
            return self.gpu.write_instructions(path)
        raise OSError(f"this worker has no {signal}")

    def report(self, kind: str, name: str) -> None:
        self.news.append([kind, name.encode(errors="replace").decode()])

    def note(self, text: str) -> None:
        self.report("note", text)

    def take_news(self) -> list[list[Any]]:
        news, self.news = self.news, []
        return news

    def adopt(self, callee: str) -> None:
        """Watches the package of a function that was just imported, where it is the user's own."""
        module = callee.partition(".")[0]
        if module in self.modules:
            return
        self.modules.add(module)
        for root in roots_of(module):
            self.scope.add(root)
            self.user_roots.append(root)
        if self.monitor:
            self.monitor.widen()
        self.watch_new_objects(has_new_root=True)

    def watch_new_objects(self, has_new_root: bool = False) -> None:
        if self.native:
            self.native.watch_new_objects(self.user_roots, has_new_root)
            self.has_counters = self.native.has_counters()

    def wraps(self, function: Any) -> bool:
        # A native function has no lines to trace, and turning the tracer on costs a tenth of its call.
        return self.traces_operators or (
            self.tracer is not None and type(function) is not BuiltinFunctionType
        )

    def run(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        """Calls `function` under the tracers. Needed only if `wraps` is true."""
        self.calls += 1
        lists_operators = self.traces_operators and self.calls % self.calls_per_trace == 0
        lists_operators = lists_operators and self.start_operator_trace()
        if self.tracer:
            sys.settrace(self.tracer.on_call)
        try:
            return function(*arguments, **keywords)
        finally:
            if self.tracer:
                sys.settrace(None)
            for name in self.adapter.stop_operator_trace() if lists_operators else ():
                self.report("operator", name)

    def start_operator_trace(self) -> bool:
        try:
            self.adapter.start_operator_trace()
        except Exception as error:
            self.traces_operators = False
            self.note(f"no operators: this version cannot list them ({error})")
        return self.traces_operators

    def end_call(self, ends_batch: bool, is_alone: bool) -> None:
        if self.native and self.has_counters:
            self.native.scan_counters(ends_batch, is_alone)
        if self.native and ends_batch:
            self.native.rearm_comparisons()
            self.watch_new_objects()
