"""Runs batches of calls on tensors in shared memory."""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import os
import resource
import sys
import time
from pathlib import Path
from typing import Any, NoReturn

import names
from adapter import Adapter
from probes import Probes

# How much a worker may grow beyond its size at the start. The largest valid call needs a tenth of this.
MEMORY_ALLOWANCE = 2 << 30
LONGEST_MESSAGE = 400
MOST_SCOPES = 512
# The engine is told the time of a call that takes longer than this.
SLOW_MICROSECONDS = 1000
# Exit statuses that backends/worker_target.cc knows.
DEVICE_LOST = 170
DEVICE_REJECTED_INPUT = 171
DEVICE_ASSERT_UNDECIDED = 172
# The process's memory from address 1 on. Copying a slice of it costs a fifth of a call of ctypes.memmove.
MEMORY = memoryview((ctypes.c_ubyte * sys.maxsize).from_address(1))


class MissingApiError(Exception):
    pass


def describe(error: BaseException) -> str:
    text = f"{type(error).__name__}: {error}"[:LONGEST_MESSAGE]
    return text.encode(errors="replace").decode()


def end(status: int, message: str) -> NoReturn:
    print("\n" + message.partition("\n")[0], file=sys.stderr, flush=True)
    os._exit(status)


class MemoryLimit:
    """Makes a runaway allocation fail in this worker, before the kernel picks a process to kill."""

    def __init__(self) -> None:
        self.at_start: int | None = None
        self.extra: int | None = None
        with contextlib.suppress(OSError, ValueError):
            self.at_start = int(Path("/proc/self/statm").read_text().split()[5]) * mmap.PAGESIZE

    def allow(self, extra: int) -> None:
        if self.at_start is None or extra == self.extra:
            return
        self.extra = extra
        # The hard limit stays, since a reproducer run in this worker sets a limit of its own.
        limits = (self.at_start + MEMORY_ALLOWANCE + extra, resource.getrlimit(resource.RLIMIT_DATA)[1])
        with contextlib.suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_DATA, limits)


class Runner:
    def __init__(
        self, adapter: Adapter, probes: Probes, memory: int, setup: dict[str, Any], transforms: dict[str, Any]
    ) -> None:
        self.adapter = adapter
        self.probes = probes
        self.library = setup["library"]
        self.names = names.imported(setup)
        self.given = {text: compile(text, "given", "eval") for text in setup["given"].values()}
        self.transforms = transforms
        self.is_on_cpu = setup["device"].startswith("cpu")
        self.reports_strides: bool = setup["strides"]
        # The namespaces of recent programs that define functions, by their source.
        self.scopes: dict[str, dict[str, Any]] = {}
        # A GPU driver reserves far more address space than it uses, so the engine watches its worker.
        self.memory_limit = MemoryLimit() if self.is_on_cpu else None
        self.functions: dict[str, Any] = {}
        self.arena = mmap.mmap(memory, 0)
        self.started = ctypes.c_int64.from_buffer(self.arena)
        self.free = 0
        self.is_timed = False
        # The operands of the program that ran last.
        self.operands: list[Any] = []
        # Answers the questions about generated programs, in a worker that is started for them.
        self.ask: Any = None

    def resolve(self, path: str) -> Any:
        if path in self.transforms:
            return self.transforms[path]
        if path not in self.functions:
            try:
                self.functions[path] = names.resolve(path, self.names)
            except (ImportError, AttributeError) as error:
                raise MissingApiError(describe(error)) from None
            if path.partition(".")[0] not in self.names:
                self.probes.adopt(path)
        return self.functions[path]

    def define(self, source: str, callees: list[str]) -> dict[str, Any]:
        if source not in self.scopes:
            if len(self.scopes) == MOST_SCOPES:
                self.scopes.clear()
            for path in callees:
                self.resolve(path)
            roots = {path.partition(".")[0] for path in callees} - self.names.keys()
            scope = {**self.transforms, **self.names, **{root: sys.modules[root] for root in roots}}
            scope["device_"] = self.adapter.device
            exec(source, scope)
            self.scopes[source] = scope
        return self.scopes[source]

    def argument(self, encoded: Any, slots: list[Any], scope: dict[str, Any]) -> Any:
        if not isinstance(encoded, list):
            return encoded
        tag = encoded[0]
        if len(encoded) == 1:
            return slots[tag]
        if tag == "integers":
            return tuple(encoded[1])
        if tag == "item":
            return slots[encoded[1]][encoded[2]]
        if tag == "device":
            return self.adapter.device
        if tag == "named":
            if encoded[1] in scope:
                return scope[encoded[1]]
            given = self.given.get(encoded[1])
            return eval(given, self.names) if given else self.resolve(encoded[1])
        if tag == "dtype":
            return self.adapter.dtype(encoded[1])
        return tuple(self.argument(item, slots, scope) for item in encoded[1])

    def step(self, step: list[Any], slots: list[Any], scope: dict[str, Any]) -> Any:
        callee, is_method, positional, named = step
        # Plain values and whole slots are most arguments, and cost no call here.
        arguments = [
            each
            if type(each) is not list
            else (slots[each[0]] if len(each) == 1 else self.argument(each, slots, scope))
            for each in positional
        ]
        keywords = named and {name: self.argument(each, slots, scope) for name, each in named.items()}
        if is_method:
            function = getattr(arguments.pop(0), callee, None)
        else:
            function = scope[callee] if callee in scope else self.resolve(callee)
        if function is None:
            raise MissingApiError(f"no method {callee}")
        if self.probes.wraps(function):
            return self.probes.run(function, *arguments, **keywords)
        return function(*arguments, **keywords)

    def output(self, value: Any) -> list[Any]:
        dtype, shape, address, size, _owner = self.adapter.export(value)
        start = self.free
        end = start + size
        if end > len(self.arena):
            return [dtype, shape, len(self.arena)]
        if size:
            self.arena[start:end] = MEMORY[address - 1 : address - 1 + size]
        self.free = end
        if self.reports_strides:
            return [dtype, shape, start, self.adapter.strides(value)]
        return [dtype, shape, start]

    def call(
        self,
        operands: list[Any],
        steps: list[Any],
        results: list[int],
        definitions: Any = None,
        seeding: Any = None,
    ) -> list[Any]:
        self.operands = operands
        scope = self.define(*definitions) if definitions else {}
        mark = self.probes.launch_mark
        try:
            slots = [self.adapter.view(self.arena, operand) for operand in operands]
            if mark is not None:
                mark.value = self.started.value
            if seeding:
                self.resolve(seeding[0])(seeding[1])
            for step in steps:
                slots.append(self.step(step, slots, scope))
        finally:
            if mark is not None:
                mark.value = -1
            self.adapter.finish()
        if len(results) == 1 and not isinstance(slots[results[0]], (tuple, list)):
            return [self.output(slots[results[0]])]
        return self.outputs([slots[slot] for slot in results])

    def outputs(self, results: list[Any]) -> list[Any]:
        values: list[Any] = []
        for result in results:
            values += result if isinstance(result, (tuple, list)) else [result]
        return [self.output(value) for value in values]

    def script(self, source: str) -> list[Any]:
        self.operands = []
        with self.probes.tracing_script():
            exec(compile(source, "reproducer", "exec"), {"__name__": "__main__"})
        self.adapter.finish()
        return []

    def reply(self, work: Any, *arguments: Any) -> list[Any]:
        """Says how the work ended, and gives its outputs or its exception's class and message."""
        try:
            return ["returned", work(*arguments)]
        except MissingApiError as error:
            return ["unsupported", [type(error).__name__, str(error)]]
        except Exception as error:
            kind = self.adapter.classify(error, [each[0] for each in self.operands])
            # CuPy raises a MemoryError for the device's memory too, and that call is only skipped.
            if isinstance(error, MemoryError) and kind != "skipped":
                kind = "memory"
            return [kind, [type(error).__name__, describe(error)]]

    def timed_reply(self, call: list[Any]) -> list[Any]:
        start = time.process_time_ns()
        reply = self.reply(self.call, *call)
        microseconds = (time.process_time_ns() - start) // 1000
        if microseconds > SLOW_MICROSECONDS:
            self.probes.news.append(["microseconds", microseconds])
        return reply

    def end_if_device_is_lost(self, call: list[Any] | None) -> None:
        """Runs after every error, since libraries reword a fatal error of the device."""
        error = self.adapter.recover()
        if error is None:
            return
        if call is not None and self.adapter.is_device_assert(error):
            # An assert is how a kernel refuses an input, and the CPU still works in this process.
            self.adapter.fall_back_to_cpu()
            self.probes.launch_mark = None
            # These namespaces hold the name of the device that was lost.
            self.scopes.clear()
            kind, error_on_cpu = self.reply(self.call, *call)
            if kind == "raised":
                end(DEVICE_REJECTED_INPUT, error_on_cpu[1])
            if kind in ("unsupported", "skipped"):
                end(
                    DEVICE_ASSERT_UNDECIDED,
                    f"a device assert, on a call that the CPU cannot try: {error_on_cpu[1]}",
                )
        end(DEVICE_LOST, describe(error))

    def batch(self, calls: list[Any]) -> list[Any]:
        replies = []
        last = len(calls) - 1
        for index, call in enumerate(calls):
            self.started.value = index
            replies.append(self.timed_reply(call) if self.is_timed else self.reply(self.call, *call))
            if not self.is_on_cpu and replies[-1][0] != "returned":
                self.end_if_device_is_lost(call)
            if replies[-1][0] == "skipped":
                self.adapter.release_memory()
            if index == last or self.probes.has_counters:
                self.probes.end_call(index == last, last == 0)
            if self.probes.news:
                replies[-1].append(self.probes.take_news())
        return replies

    def answer(self, request: dict[str, Any]) -> list[Any]:
        if self.memory_limit:
            self.memory_limit.allow(request.get("memory", 0))
        if "calls" in request:
            self.free, self.is_timed = request["free"], request["is_timed"]
            replies = self.batch(request["calls"])
        elif "ask" in request:
            replies = [[*self.reply(self.ask, request), self.probes.take_news()]]
            if not self.is_on_cpu:
                self.end_if_device_is_lost(None)
        elif "script" in request:
            replies = [self.reply(self.script, request["script"])]
            if not self.is_on_cpu:
                self.end_if_device_is_lost(None)
        else:
            replies = [self.reply(self.probes.write_out, request["signal"], request["path"])]
        if request.get("memory"):
            self.adapter.release_memory()
        return replies
