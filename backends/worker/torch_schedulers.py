"""Accounts for learning-rate schedulers, which compute in Python's own floats and so make no call."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

from torch.optim import lr_scheduler

import escapes
from recording import Recording
from trail import Trail


@contextlib.contextmanager
def watching_schedulers(recording: Recording, trail: Trail) -> Iterator[None]:
    """No formula judges a schedule, but the two runs of a `diff` must have the same learning rates."""

    def wrap(plain_step: Any) -> Any:
        @functools.wraps(plain_step)
        def step(scheduler: Any, *args: Any, **kwargs: Any) -> Any:
            result = plain_step(scheduler, *args, **kwargs)
            if recording.is_judging:
                recording.pass_over(lr_scheduler.__name__, "a formula of its own, in Python's floats")
            elif trail.is_on:
                rates = [each["lr"] for each in scheduler.optimizer.param_groups]
                trail.add(f"{type(scheduler).__name__}.step", (), {"lr": rates}, result)
            return result

        return step

    with contextlib.ExitStack() as stack:
        for each in list(vars(lr_scheduler).values()):
            if isinstance(each, type) and each.__module__ == lr_scheduler.__name__ and "step" in vars(each):
                stack.enter_context(escapes.replaced(each, "step", wrap))
        yield
