"""A worker: runs batches of calls on tensors in shared memory. backends/wire.h has the messages."""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import json
import mmap
import pkgutil
import resource
import socket
from pathlib import Path
from typing import Any

from adapter import Adapter
from probes import Probes

# Above what the process holds at its start. The largest honest call needs a tenth of this.
MEMORY_ALLOWANCE = 2 << 30
LONGEST_MESSAGE = 400


class MissingApiError(Exception):
    pass


def send(channel: socket.socket, message: Any) -> None:
    channel.sendall(json.dumps(message).encode() + b"\n")


def describe(error: BaseException) -> str:
    text = f"{type(error).__name__}: {error}"[:LONGEST_MESSAGE]
    return text.encode(errors="replace").decode()


def limit_memory() -> None:
    """Makes a runaway allocation fail in this worker, before the kernel picks a process to kill."""
    with contextlib.suppress(OSError, ValueError):
        data_pages = int(Path("/proc/self/statm").read_text().split()[5])
        limit = data_pages * mmap.PAGESIZE + MEMORY_ALLOWANCE
        # The hard limit stays, since a reproducer run in this worker sets a limit of its own.
        resource.setrlimit(resource.RLIMIT_DATA, (limit, resource.getrlimit(resource.RLIMIT_DATA)[1]))


class Runner:
    def __init__(self, adapter: Adapter, probes: Probes, memory: int) -> None:
        self.adapter = adapter
        self.probes = probes
        self.functions: dict[str, Any] = {}
        self.arena = mmap.mmap(memory, 0)
        self.started = ctypes.c_int64.from_buffer(self.arena)
        self.base = ctypes.addressof(self.started)
        self.free = 0

    def resolve(self, path: str) -> Any:
        if path not in self.functions:
            try:
                self.functions[path] = pkgutil.resolve_name(path)
            except (ImportError, AttributeError) as error:
                raise MissingApiError(describe(error)) from None
            self.probes.adopt(path)
        return self.functions[path]

    def operand(self, encoded: Any, slots: list[Any]) -> Any:
        if not isinstance(encoded, list):
            return encoded
        tag = encoded[0]
        if tag == "slot":
            return slots[encoded[1]] if encoded[2] < 0 else slots[encoded[1]][encoded[2]]
        if tag == "dtype":
            return self.adapter.dtype(encoded[1])
        return tuple(self.operand(item, slots) for item in encoded[1])

    def step(self, step: list[Any], slots: list[Any]) -> Any:
        callee, is_method, positional, named = step
        arguments = [self.operand(each, slots) for each in positional]
        keywords = {name: self.operand(each, slots) for name, each in named.items()}
        function = getattr(arguments.pop(0), callee, None) if is_method else self.resolve(callee)
        if function is None:
            raise MissingApiError(f"no method {callee}")
        if self.probes.wraps(function):
            return self.probes.run(function, *arguments, **keywords)
        return function(*arguments, **keywords)

    def output(self, value: Any) -> list[Any]:
        dtype, shape, address, size, _owner = self.adapter.export(value)
        start = self.free
        if start + size > len(self.arena):
            return [dtype, shape, len(self.arena)]
        ctypes.memmove(self.base + start, address, size)
        self.free += size
        return [dtype, shape, start]

    def call(self, buffers: list[Any], steps: list[Any], results: list[int]) -> list[Any]:
        slots = [self.adapter.view(self.arena, buffer) for buffer in buffers]
        try:
            for step in steps:
                slots.append(self.step(step, slots))
        finally:
            self.adapter.finish()
        values: list[Any] = []
        for slot in results:
            values += slots[slot] if isinstance(slots[slot], (tuple, list)) else [slots[slot]]
        return [self.output(value) for value in values]

    def script(self, source: str) -> list[Any]:
        exec(compile(source, "reproducer", "exec"), {"__name__": "__main__"})
        return []

    def reply(self, work: Any, *arguments: Any) -> list[Any]:
        try:
            return ["returned", work(*arguments)]
        except MissingApiError as error:
            return ["unsupported", str(error)]
        except MemoryError as error:
            return ["memory", describe(error)]
        except Exception as error:
            return [self.adapter.classify(error), describe(error)]

    def answer(self, request: dict[str, Any]) -> list[Any]:
        if "script" in request:
            return [self.reply(self.script, request["script"])]
        if "gcov" in request and self.probes.native:
            return [self.reply(self.probes.native.exit_with_gcov_data, request["gcov"])]
        self.free = request["free"]
        replies = []
        last = len(request["calls"]) - 1
        for index, call in enumerate(request["calls"]):
            self.started.value = index
            replies.append(self.reply(self.call, *call))
            if index == last or self.probes.has_counters:
                self.probes.end_call(index == last, last == 0)
            if self.probes.news:
                replies[-1].append(self.probes.take_news())
        return replies


def serve(
    adapter: Adapter, setup: dict[str, Any], signals: list[str], channel: socket.socket, memories: list[int]
) -> None:
    """`memories` are the arena and, for the native probe, the ring of hits and the store."""
    try:
        scope = {setup["library"]: importlib.import_module(setup["library"])}
        for statement in setup["statements"]:
            exec(statement, scope)
        adapter.start()
    except Exception as error:
        send(channel, {"error": describe(error)})
        return
    # A GPU driver reserves far more address space than it uses.
    if setup["device"].startswith("cpu"):
        limit_memory()
    # After the start, whose blocks would otherwise be the first call's.
    probes = Probes(adapter, setup["library"], signals)
    runner = Runner(adapter, probes, memories[0])
    if len(memories) > 1:
        probes.start_native(setup, signals, memories[1], memories[2], runner.started)
    notes = [text for kind, text in probes.take_news() if kind == "note"]
    send(channel, {"version": adapter.version, "notes": notes})
    for line in channel.makefile("rb"):
        send(channel, runner.answer(json.loads(line)))
