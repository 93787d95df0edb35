"""Writes a recording, as engine/trace/recording.cc reads it. docs/upgrades.md has the format."""

from __future__ import annotations

import collections
import contextlib
import fnmatch
import hashlib
import json
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import FrameType
from typing import Any, Protocol

from runner import describe

FORMAT = 1
# These match engine/trace/recording.h. `diff` records each distinct call, and `judge` every call.
MOST_DISTINCT_CALLS = 20_000
MOST_JUDGED_CALLS = 200_000
MOST_SOURCES = 4
# Limits on stored tensor values: for one call, and for the whole recording.
MOST_CALL_BYTES = 2 << 30
MOST_BYTES = 16 << 30
SECONDS_BETWEEN_COUNTS = 10
# The throughput of the slowest legitimate call, such as a product in emulated half precision.
BYTES_A_SECOND = 100_000
LONGEST_LIST = 4096
# The usual values for padding, or for a label to ignore. Any other may be data, and is not stored.
MARKERS = {-1, -100}
OWN_FORMULA = "a formula of its own, of which only the steps were judged"

Json = dict[str, Any]


class InexpressibleError(Exception):
    """A call cannot be recorded. The message completes a sentence that starts "it has"."""


class Tensors(Protocol):
    """What a recording needs to know of a library."""

    version: str
    # Code in these folders belongs to the library, and is never reported as a call's source.
    folders: tuple[str, ...]

    def is_tensor(self, value: Any) -> bool: ...

    def form(self, tensor: Any) -> Json:
        """The tensor's "dtype", "shape", "strides" and "device", and whether it needs a "gradient"."""

    def offset(self, tensor: Any) -> int:
        """The tensor's distance past a multiple of 64 bytes, in elements."""

    def size(self, tensor: Any) -> int:
        """The tensor's size in bytes."""

    def sample(self, tensor: Any, most: int) -> list[Any]:
        """Evenly spread elements, as Python numbers."""

    def is_finite(self, tensor: Any) -> bool: ...

    def dense(self, tensor: Any) -> Any:
        """The tensor's row-major bytes, as a buffer."""

    def constant(self, value: Any) -> Any:
        """Encodes a dtype, a device or a similar constant. Raises InexpressibleError for anything else."""

    def signatures(self, api: str) -> Json:
        """The API's "signatures", and the "names" of other APIs whose descriptions apply to it."""

    def classify(self, error: Exception) -> str: ...


def known_dtype(name: str, dtypes: Sequence[str]) -> str:
    """Admits the `dtypes` that the engine's setup lists. A call on any other counts as not judged."""
    if name not in dtypes:
        raise InexpressibleError(f"the dtype {name}")
    return name


def digest_of(data: Any) -> bytes:
    return hashlib.sha1(data, usedforsecurity=False).digest()


def power_of_two(value: float, rounding: Any) -> float:
    return math.copysign(2.0 ** min(rounding(math.log2(abs(value))), 1023), value) if value else 0.0


def spread_of(values: Sequence[Any]) -> Json:
    """Summarises values in powers of two: enough to draw stand-ins, but too coarse to reveal the data."""
    if values and isinstance(values[0], int):
        negative = {each for each in values if each < 0}
        marker = negative & MARKERS if len(negative) == 1 and len(values) > 1 else set()
        usual = [int(each) for each in values if each not in marker] or [0]
        low = min(int(power_of_two(min(usual), math.floor)), 1)
        spread: Json = {"low": low, "high": max(int(power_of_two(max(usual), math.floor)), low)}
        special = [str(each) for each in values if each in marker]
    else:
        parts = [each.real for each in values]
        special = [str(each + 0.0) for each in parts if each == 0 or not math.isfinite(each)]
        floats = [each for each in parts if each != 0 and math.isfinite(each)] or [0.0]
        least, most = min(floats), max(floats)
        middle = sorted(floats)[len(floats) // 2]
        width = sorted(abs(each / 2 - middle / 2) for each in floats)[len(floats) * 2 // 3]
        spread = {
            "low": power_of_two(least, math.floor if least > 0 else math.ceil),
            "high": power_of_two(most, math.ceil if most > 0 else math.floor),
            "middle": power_of_two(middle, round),
            "width": power_of_two(width, math.ceil),
        }
    shares = {text: round(count / len(values), 2) for text, count in collections.Counter(special).items()}
    return {**spread, "special": shares}


class Operands:
    """Encodes arguments, and gathers their tensors, each once."""

    def __init__(self, library: Tensors) -> None:
        self.library = library
        self.tensors: list[Any] = []
        self.forms: list[Json] = []
        # Maps the id of each known tensor to its encoding.
        self.known: dict[int, Json] = {}

    def encode(self, value: Any) -> Any:
        if value is None or type(value) in (bool, str):
            return value
        if type(value) is int:
            if not -(2**63) <= value < 2**63:
                raise InexpressibleError("an integer past 64 bits")
            return value
        if type(value) is float:
            return value if math.isfinite(value) else {"float": str(value)}
        if isinstance(value, (list, tuple)):
            if len(value) > LONGEST_LIST:
                raise InexpressibleError("a very long list")
            return [self.encode(each) for each in value]
        if not self.library.is_tensor(value):
            return self.library.constant(value)
        if id(value) not in self.known:
            self.forms.append(self.library.form(value))
            self.known[id(value)] = {"tensor": len(self.tensors)}
            self.tensors.append(value)
        return self.known[id(value)]

    def step(self, api: str, arguments: Sequence[Any], keywords: dict[str, Any]) -> Json:
        """Encodes one step. The tensors of `out` are numbered last."""
        positional = self.encode(arguments)
        names = sorted(keywords, key=lambda name: name == "out")
        return {"api": api, "arguments": positional, "keywords": {n: self.encode(keywords[n]) for n in names}}


def without_drift(operand: Any) -> Any:
    """Reduces arbitrary floats to their sign, so that a changing learning rate makes no new call."""
    if isinstance(operand, dict):
        return [(name, without_drift(each)) for name, each in operand.items()]
    if isinstance(operand, list):
        return [without_drift(each) for each in operand]
    return str(operand > 0) if isinstance(operand, float) and (operand * 4) % 1 else operand


class Distinct:
    """The calls that count as repeats of one recorded call."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.count = 1
        self.sources: set[str] = set()
        self.awaits_gradient = False


class ThreadState(threading.local):
    # True while a compiler, a twin or a backward pass runs. What these call is not wrapped again.
    is_nested = False


class Recording:
    def __init__(self, library: Tensors, setup: Json, host: Recording | None = None) -> None:
        """`host` is the recording of the script's own library, if this one is of a runtime beside it."""
        self.library = library
        self.setup = setup
        self.host = host
        # A context in which the library's calls are not recorded, since another recorder makes them.
        self.unwatched: Callable[[], contextlib.AbstractContextManager[None]] = contextlib.nullcontext
        # The other runtimes that the script may import without leaving a gap.
        self.accounted_for: set[str] = set()
        self.is_judging: bool = setup["judges"]
        self.described = set(setup["described"])
        # The files stay open until the process ends. They are flushed as written, so a crash loses nothing.
        self.lines = Path(setup["recording"]).open("w", buffering=1)  # noqa: SIM115
        self.values = Path(setup["values"]).open("wb", buffering=0) if setup["values"] else None  # noqa: SIM115
        self.size = 0
        # Maps the digest of each tensor's bytes to their place. A weight that many calls read is stored once.
        self.stored: dict[bytes, int] = {}
        self.latest_size = 0
        self.count = 0
        self.most_calls = MOST_JUDGED_CALLS if self.is_judging else MOST_DISTINCT_CALLS
        self.counted_at = time.monotonic()
        # A thread holds this for the whole of a call, so that no other thread changes what it records.
        self.lock: threading.RLock = host.lock if host else threading.RLock()
        # These give the path in its model of the module that is running, and of any object that is a module.
        self.module: Callable[[], str] = str
        self.module_of: Callable[[Any], str] = lambda _: ""
        self.distinct: dict[str, Distinct] = {}
        self.listed: dict[tuple[str, str], bool] = {}
        self.signed: set[str] = set()
        self.passed_over: collections.Counter[tuple[str, str]] = collections.Counter()
        workers = host.own_folders if host else (str(Path(__file__).parent) + os.sep, sys.argv[0], "<frozen ")
        self.own_folders: tuple[str, ...] = (*library.folders, *workers)
        self.is_on = True
        self.thread = ThreadState()
        # The threads in which a compiler runs. The programs that it starts are not the script's.
        self.compiling_threads: list[ThreadState] = host.compiling_threads if host else []
        # True while a twin runs. Its calls may show a bug, and leave no gap.
        self.is_aside = False
        # Stop recording in a forked child, such as a data loader's worker, which shares the file.
        os.register_at_fork(after_in_child=lambda: setattr(self, "is_on", False))
        self.write(
            format=FORMAT, library=setup["library"], version=library.version, has_values=bool(self.values)
        )

    def write(self, **fields: Any) -> None:
        if self.is_on:
            self.lines.write(json.dumps(fields) + "\n")

    def is_listed(self, api: str, list_name: str) -> bool:
        if (api, list_name) not in self.listed:
            globs = self.setup["rules"].get(list_name, ())
            self.listed[api, list_name] = any(fnmatch.fnmatchcase(api, each) for each in globs)
        return self.listed[api, list_name]

    def is_users(self, file: str) -> bool:
        return not file.startswith(self.own_folders) and not file.endswith(("runpy.py", "contextlib.py"))

    def source(self) -> str:
        """The innermost line outside the library. If that is a package's, also the line that led to it."""
        if self.setup.get("model_file"):
            return str(self.setup["model_file"])
        lines: list[str] = []
        frame: FrameType | None = sys._getframe()
        while frame is not None:
            file = frame.f_code.co_filename
            is_packaged = "-packages/" in file or file.startswith(("<eval", sys.base_prefix + "/lib"))
            if self.is_users(file) and not (lines and is_packaged):
                lines.append(f"{file.rpartition('-packages/')[2]}:{frame.f_lineno}")
                if not is_packaged:
                    break
            frame = frame.f_back
        return " from ".join(lines)

    def pass_over(self, api: str, reason: str) -> None:
        if not self.is_aside:
            self.passed_over[api, reason] += 1

    def contents(self, tensor: Any, form: Json) -> Json:
        entry = {**form, "offset": self.library.offset(tensor)}
        if self.values is None:
            return {**entry, "spread": spread_of(self.library.sample(tensor, 4096))}
        data = self.library.dense(tensor)
        digest = digest_of(data)
        if digest not in self.stored:
            self.stored[digest] = self.size
            self.size += self.values.write(data)
        return {**entry, "at": self.stored[digest]}

    def require_room(self, tensors: Sequence[Any]) -> int:
        size = self.latest_size = sum(map(self.library.size, tensors))
        if size >= MOST_CALL_BYTES:
            raise InexpressibleError(f"tensors of over {MOST_CALL_BYTES >> 30} GiB")
        if self.count >= self.most_calls or self.size + size > MOST_BYTES:
            limits = f"{self.most_calls} calls or {MOST_BYTES >> 30} GiB of values"
            raise InexpressibleError(f"no room, after {limits}")
        return size

    def begin(
        self, step: Json, operands: Operands, state: Json, within: int | None = None
    ) -> tuple[Distinct, bool]:
        """Starts a call, and says whether it was recorded and so must be ended.

        `within` is the recorded call that encloses this one. Raises InexpressibleError.
        """
        source = self.source()
        key = "" if self.is_judging else repr((without_drift(step), operands.forms, state, self.is_aside))
        seen = self.distinct.get(key)
        if seen is None:
            self.require_room(operands.tensors)
            tensors = list(map(self.contents, operands.tensors, operands.forms))
            seen = Distinct(self.add_call([step], tensors, {**state, "source": source, "within": within}))
            seen.sources.add(source)
            if not self.is_judging:
                self.distinct[key] = seen
            return seen, True
        seen.count += 1
        if source not in seen.sources and len(seen.sources) < MOST_SOURCES:
            seen.sources.add(source)
            self.write(again=seen.number, source=source)
        return seen, False

    def add_call(self, steps: list[Json], tensors: list[Json], state: Json) -> int:
        for api in {step["api"] for step in steps} - self.signed:
            self.signed.add(api)
            self.write(api=api, **self.library.signatures(api))
        state = state if "module" in state else {**state, "module": self.module()}
        self.write(call=self.count, steps=steps, tensors=tensors, **state, aside=self.is_aside)
        self.count += 1
        if time.monotonic() > self.counted_at + SECONDS_BETWEEN_COUNTS:
            self.counted_at = time.monotonic()
            print(f"Recorded {self.count:,} calls", file=sys.__stderr__)
        return self.count - 1

    @contextlib.contextmanager
    def running(self, number: int) -> Iterator[None]:
        """Wraps the library call. A hang ends the process, and an exception is recorded as the call's end."""
        has_alarm = self.is_judging and signal.getsignal(signal.SIGALRM) == signal.SIG_DFL
        has_alarm = has_alarm and signal.getitimer(signal.ITIMER_REAL)[0] == 0
        if has_alarm:
            signal.alarm(self.setup["patience"] + self.latest_size // BYTES_A_SECOND)
        try:
            yield
        except Exception as error:
            self.write(end=number, error=describe(error), kind=self.library.classify(error))
            raise
        finally:
            if has_alarm:
                signal.alarm(0)

    @contextlib.contextmanager
    def compiling(self) -> Iterator[None]:
        before, self.thread.is_nested = self.thread.is_nested, True
        self.compiling_threads.append(self.thread)
        try:
            with self.host.unwatched() if self.host else contextlib.nullcontext():
                yield
        finally:
            self.compiling_threads.pop()
            self.thread.is_nested = before

    @contextlib.contextmanager
    def aside(self) -> Iterator[None]:
        before, self.is_aside = self.is_aside, True
        try:
            yield
        finally:
            self.is_aside = before

    def tensors_in(self, result: Any) -> list[Any]:
        """The tensors in any nest of tuples, lists and dicts."""
        if self.library.is_tensor(result):
            return [result]
        items = result.values() if isinstance(result, dict) else result
        is_nest = isinstance(result, (tuple, list, dict))
        return [each for item in items for each in self.tensors_in(item)] if is_nest else []

    def end(self, number: int, result: Any, **facts: Any) -> None:
        """Records a call's result. A call that neither returned nor changed a tensor is dropped."""
        try:
            tensors = self.tensors_in(result)
            self.require_room(tensors)
            outputs = list(map(self.library.form, tensors))
            if self.is_judging:
                outputs = list(map(self.contents, tensors, outputs))
            self.write(end=number, outputs=outputs, **facts)
        except InexpressibleError as reason:
            self.write(end=number, unreadable=str(reason))

    def gradient_entry(self, api: str, gradient: Any) -> Json:
        """Encodes a gradient, or returns an empty entry if it cannot be recorded."""
        try:
            self.require_room([gradient])
            return self.contents(gradient, self.library.form(gradient))
        except InexpressibleError as reason:
            self.pass_over(api, f"in its gradient {reason}")
            return {}

    def finish(self, ending: Json) -> None:
        counts = [[each.number, each.count] for each in self.distinct.values()]
        passed_over = [[*key, count] for key, count in self.passed_over.items()]
        self.write(finished=ending, counts=counts, passed_over=passed_over)
        self.is_on = False
