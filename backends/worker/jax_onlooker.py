"""Logs what a script's jitted functions give, and changes nothing that it computes. See torch_onlooker.py."""

from __future__ import annotations

import contextlib
import types
from collections.abc import Callable, Sequence
from typing import Any

import jax_executions
from array_recorder import tensors as tensors
from jax_replay import is_key
from recording import Json, Recording
from value_log import RESULT, ValueLog


def code_of(source: bytes | str, file: str, _recording: Recording) -> types.CodeType:
    return compile(source, file, "exec", dont_inherit=True)


class Onlooker:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.log = ValueLog(recording)

    def is_on(self) -> bool:
        return True

    def facts_about(self, _array: Any) -> Json:
        return {}

    def add(self, name: str, closed: Any, results: Sequence[Any]) -> None:
        """JAX jits its own functions too, but these fuse too little to be worth a second run."""
        origin = str(getattr(closed.jaxpr.debug_info, "func_src_info", ""))
        for each in (
            results if " at " in origin and self.recording.is_users(origin.partition(" at ")[2]) else ()
        ):
            if not is_key(each):
                self.log.add(RESULT, f"jax.jit({name})", each, **self.facts_about(each))

    def primitive(self, _equation: Any, _inputs: Sequence[Any], run: Callable[[], Any]) -> Any:
        return run()

    def program(self, name: str, closed: Any, _inputs: Sequence[Any], run: Callable[[], Any]) -> Any:
        made = run()
        self.add(name, closed, made[0])
        return made


def watching(recording: Recording) -> contextlib.AbstractContextManager[None]:
    return jax_executions.watching(recording, Onlooker(recording))
