"""Checks that a compiled function's graphs are all of it, by running its Python uncompiled in a child.

The engine holds each graph to the formula of its steps. That cannot show a graph that is not what the Python
says, such as a stale one, nor steps that ran between graphs. A child process keeps the Python's side effects
to itself.
"""

from __future__ import annotations

import contextlib
import dataclasses
import os
import pickle
import signal
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_flatten

from recording import Recording
from survey import refuse_effects


@dataclasses.dataclass
class Summary:
    """A finished call's results, its arguments and the state that it changed."""

    forms: list[Any]
    values: list[Any]
    steps: int = 0


def summary_of(ending: Any, recording: Recording) -> Summary:
    forms: list[Any] = []
    values, storages = [], []
    for leaf in tree_flatten(ending)[0]:
        if not isinstance(leaf, torch.Tensor):
            forms.append(repr(leaf) if isinstance(leaf, (int, float, complex, str)) else type(leaf).__name__)
            continue
        storages.append(leaf.untyped_storage().data_ptr())
        forms.append((str(leaf.dtype), tuple(leaf.shape), leaf.requires_grad, storages.index(storages[-1])))
        values.append((leaf.dtype, recording.library.dense(leaf)))
    return Summary(forms, values)


def are_near(dtype: torch.dtype, a: bytes, b: bytes) -> bool:
    """Whether two tensors' bytes agree in half their digits. The engine judges the other half."""
    if a == b or not (dtype.is_floating_point or dtype.is_complex):
        return a == b
    x, y = (torch.frombuffer(bytearray(each), dtype=dtype).to(torch.complex128) for each in (a, b))
    scale = x.abs().nan_to_num(0, 0).max().item()
    return bool(torch.isclose(x, y, 0, scale * torch.finfo(dtype).eps ** 0.5, equal_nan=True).all())


class StepCounter(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, api_of: Callable[[Any], Any], recording: Recording) -> None:
        super().__init__()
        self.api_of = api_of
        self.recording = recording
        self.steps = 0

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        self.steps += bool(self.api_of(function) and self.recording.tensors_in(result))
        return result


def isolate(kept: int, timeout: int) -> None:
    """Stops this child from changing files or starting programs, and ends it if it hangs."""
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in {int(each.name) for each in Path("/proc/self/fd").iterdir()} - {kept, nowhere}:
        os.dup2(nowhere, descriptor)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(timeout)
    # The parent's pool of threads does not exist here.
    torch.set_num_threads(1)
    sys.addaudithook(refuse_effects)


def run_uncompiled(call: Callable[[], Any], counter: StepCounter, recording: Recording) -> Summary | None:
    """Returns None if `call` does not work in a child process, as on a GPU."""
    reading, writing = os.pipe()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        child = os.fork()
    if child == 0:
        try:
            with os.fdopen(writing, "wb") as pipe:
                isolate(writing, recording.setup["patience"])
                with counter:
                    ending = call()
                summary = summary_of(ending, recording)
                pickle.dump((summary.forms, summary.values, counter.steps), pipe)
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        answer = pipe.read()
    with contextlib.suppress(ChildProcessError):
        os.waitpid(child, 0)
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        return Summary(*pickle.loads(answer))
    return None


def doubt_about(expected: Summary | None, ending: Any, steps: int, recording: Recording) -> str:
    """Returns why a compiled call cannot be judged by its graphs alone. `steps` counts their steps."""
    if expected is None:
        return "Python that could not be run uncompiled beside it"
    got = summary_of(ending, recording)
    if got.forms != expected.forms:
        return "results or side effects whose forms, sharing or Python values are not the uncompiled call's"
    if not all(are_near(dtype, a, b) for (dtype, a), (_, b) in zip(expected.values, got.values)):
        return "results that are far from those of the uncompiled call"
    return "steps that are in no judged graph" if steps < expected.steps else ""
