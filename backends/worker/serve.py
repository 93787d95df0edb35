"""A worker's life: it starts its device and probes, then answers the requests of backends/wire.h."""

from __future__ import annotations

import json
import os
import socket
from typing import Any

import names
from adapter import Adapter
from compiled import CompilingRunner
from probes import Probes
from runner import Runner, describe


def send(channel: socket.socket, message: Any) -> None:
    channel.sendall(json.dumps(message).encode() + b"\n")


def serve(adapter: Adapter, setup: dict[str, Any], channel: socket.socket, memories: dict[str, int]) -> None:
    """`setup` is the server's and this worker's own. `memories` are descriptors by name."""
    requests = channel.makefile("rb")
    failure = ""
    try:
        if setup.get("folder"):
            os.chdir(setup["folder"])
        # Before the user's modules, whose native code it then knows from the library's.
        probes = Probes(adapter, setup)
        names.prepared(setup)
        device = adapter.choose_device(setup["ordinal"])
        if "instructions" in setup["signals"]:
            probes.count_instructions(device)
        adapter.start()
        survey = adapter.survey(setup) if setup["surveys"] else {}
    except Exception as error:
        failure = describe(error)
    # Until it is called on, the shared memory is another worker's.
    if setup["is_spare"] and not requests.readline():
        return
    if failure:
        send(channel, {"error": failure})
        return
    runner = (CompilingRunner if setup["builds_graphs"] else Runner)(
        adapter, probes, memories["arena"], setup
    )
    # After the start, whose code would otherwise be the first call's.
    probes.start(memories, runner.started)
    notes = [text for kind, text in probes.take_news() if kind == "note"]
    send(channel, {"version": adapter.version, "notes": notes, **survey})
    for line in requests:
        send(channel, runner.answer(json.loads(line)))
