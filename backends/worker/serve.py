"""A worker's life: it starts its device and probes, then answers the requests of backends/wire.h."""

from __future__ import annotations

import functools
import importlib
import json
import os
import socket
from typing import Any

import names
from adapter import Adapter
from compiled import CompilingRunner
from probes import Probes
from programs import Programs
from runner import Runner, describe

ENCODER = json.JSONEncoder(check_circular=False, separators=(",", ":"))


def send(channel: socket.socket, message: Any) -> None:
    channel.sendall(ENCODER.encode(message).encode() + b"\n")


def transforms_of(setup: dict[str, Any]) -> dict[str, Any]:
    """The names in the library's module of transforms, if its dialect names one, and in its harness."""
    scope: dict[str, Any] = {}
    for module in filter(None, (setup["transforms"], *setup["harness"])):
        scope.update(vars(importlib.import_module(module)))
    # Given a `__name__`, a compiler would look in that module for a program's own functions.
    return {name: value for name, value in scope.items() if not name.startswith("__")}


def answerer_for(setup: dict[str, Any]) -> Any:
    """The object that answers this worker's kind of questions, if it has any."""
    if setup["questions"] == "model":
        return importlib.import_module(f"{setup['library']}_model_questions").Questions(setup)
    if setup["questions"] == "trials":
        return importlib.import_module(f"{setup['library']}_trials").create(setup)
    return Programs(setup) if setup["questions"] == "programs" else None


def serve(adapter: Adapter, setup: dict[str, Any], channel: socket.socket, memories: dict[str, int]) -> None:
    """`setup` merges the server's settings with this worker's. `memories` are descriptors by name."""
    requests = channel.makefile("rb")
    failure = ""
    # The user's modules may take the names of the worker's own, so this comes first.
    transforms = transforms_of(setup)
    try:
        questions = answerer_for(setup)
        if setup.get("folder"):
            os.chdir(setup["folder"])
        # The probes come before the user's modules, to tell the user's native code from the library's.
        probes = Probes(adapter, setup)
        names.prepared(setup, **transforms, device_=setup["device"])
        device = adapter.choose_device(setup["ordinal"])
        if "instructions" in setup["signals"]:
            probes.count_instructions(device)
        adapter.start()
        survey = adapter.survey(setup) if setup["surveys"] else {}
    except Exception as error:
        failure = describe(error)
    # The shared memory belongs to another worker until the engine wakes this spare one.
    if setup["is_spare"] and not requests.readline():
        return
    if failure:
        send(channel, {"error": failure})
        return
    runner = (CompilingRunner if setup["builds_graphs"] else Runner)(
        adapter, probes, memories["arena"], setup, transforms
    )
    if questions:
        runner.ask = functools.partial(questions.answer, runner)
    if setup["questions"] == "model":
        runner.memory_limit = None
    # The probes start late, so that the first call is not credited with the code of the start.
    probes.start(memories, runner.started)
    notes = [text for kind, text in probes.take_news() if kind == "note"] + survey.pop("notes", [])
    send(channel, {"version": adapter.version, "notes": notes, **survey})
    for line in requests:
        send(channel, runner.answer(json.loads(line)))
