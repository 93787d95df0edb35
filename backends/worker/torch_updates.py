"""Records what a call writes to its arguments as a graph of described steps, where no description says."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from recording import InexpressibleError, Json, Operands, Recording
from torch_writes import UPDATES


class Tracer(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, watcher: Any, recording: Recording) -> None:
        super().__init__()
        self.watcher = watcher
        self.recording = recording
        self.operands = Operands(recording.library)
        self.steps: list[Json] = []
        self.tensors: list[Json] = []
        # Keeps the results alive, so that their ids are not reused.
        self.results: list[Any] = []

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        api, operands = self.watcher.api_of(function), self.operands
        step = self.watcher.step(operands, api, args, kwargs or {}) if api else None
        self.recording.require_room(operands.tensors)
        first = len(self.tensors)
        self.tensors += map(self.recording.contents, operands.tensors[first:], operands.forms[first:])
        result = function(*args, **(kwargs or {}))
        made = self.recording.tensors_in(result)
        if step is None and made:
            raise InexpressibleError(f"a step that is not recorded, {getattr(function, '__name__', '')}")
        if step is not None and made:
            for item, each in enumerate(made):
                operands.known[id(each)] = {"step": len(self.steps), "item": -1 if each is result else item}
            self.steps.append({**step, "results": list(map(self.recording.library.form, made))})
            self.results += made
        return result

    def add_call(self, results: Any, inside: str) -> int:
        devices = (each["device"] for each in self.tensors)
        state = {
            "device": max(devices, key=lambda each: each != "cpu", default="cpu"),
            "modes": [],
            "inside": inside,
            "source": self.recording.source(),
            "results": [self.operands.known.get(id(each)) for each in self.recording.tensors_in(results)],
        }
        return self.recording.add_call(self.steps, self.tensors, state)


@contextlib.contextmanager
def recorded_updates(
    api: str, args: Any, kwargs: Any, watcher: Any, recording: Recording
) -> Iterator[list[Any]]:
    """Yields the arguments that the enclosed call is known to update, and records the updates as a graph."""
    tracer, updates = Tracer(watcher, recording), []
    if api in UPDATES and recording.is_judging:
        with contextlib.suppress(InexpressibleError, RuntimeError, TypeError), torch.no_grad(), tracer:
            updates = UPDATES[api](*args, **kwargs)
    targets = [target for target, _ in updates]
    yield targets
    if updates:
        recording.end(tracer.add_call([value for _, value in updates], api), targets)
