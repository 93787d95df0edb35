"""The fork server: imports the library once, then forks a worker for each request.

It runs in the target's own Python (3.9 or later), so it uses only the standard library and the
library under test. Requests come as lines on descriptor 3: the set-up, then "fork JSON", "reap PID" or
"discard PID".
"""

from __future__ import annotations

import contextlib
import ctypes
import gc
import importlib
import json
import os
import resource
import signal
import socket
import sys
import traceback
import warnings
from typing import Any, NoReturn

import names
import serve
from adapter import Adapter
from huge_pages import collapse_heap
from runner import describe

CONTROL_DESCRIPTOR = 3
PRELOAD_DESCRIPTOR = 4
PR_SET_PDEATHSIG = 1
PR_SET_DUMPABLE = 4
# A command that has forked this often is likely to go on long enough to gain by it.
FORKS_BEFORE_COLLAPSE = 40
# backends/fork_server.cc knows this answer.
STILL_DYING = 256


def hide_preload() -> None:
    """Keeps backends/probe/preload.h out of the programs that the library starts, such as compilers."""
    others, _, last = os.environ.get("LD_PRELOAD", "").rpartition(":")
    if last == f"/proc/self/fd/{PRELOAD_DESCRIPTOR}":
        os.environ["LD_PRELOAD"] = others
        with contextlib.suppress(OSError):
            os.set_inheritable(PRELOAD_DESCRIPTOR, False)


def become_worker(adapter: Adapter, setup: dict[str, Any], descriptors: list[int], server: int) -> NoReturn:
    channel, errors, *memories = descriptors
    status = 1
    try:
        libc = ctypes.CDLL(None)
        libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        # A crash is routine here, and a host that pipes cores to a collector ignores RLIMIT_CORE.
        libc.prctl(PR_SET_DUMPABLE, 0)
        os.close(CONTROL_DESCRIPTOR)
        os.dup2(errors, sys.stderr.fileno())
        if os.getppid() == server:
            serve.serve(adapter, setup, socket.socket(fileno=channel), dict(zip(setup["memories"], memories)))
            status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def reap(worker: int, workers: set[int]) -> int:
    """The exit status, or minus the signal. A worker that is already dying keeps its own cause.

    This never waits, since a GPU's context takes time to tear down, and other jobs need the server meanwhile.
    """
    if worker not in workers:
        return -signal.SIGKILL
    os.kill(worker, signal.SIGKILL)
    ended, status = os.waitpid(worker, os.WNOHANG)
    if not ended:
        return STILL_DYING
    workers.remove(worker)
    return os.waitstatus_to_exitcode(status)


def fork_on_request(adapter: Adapter, setup: dict[str, Any], control: socket.socket) -> None:
    server = os.getpid()
    workers: set[int] = set()
    # Those workers whose status nobody will ask for.
    discarded: set[int] = set()
    forks = 0
    while True:
        request, descriptors, _, _ = socket.recv_fds(control, 1 << 15, 8)
        if not request:
            return
        if request.startswith(b"reap"):
            answer = reap(int(request.split()[1]), workers)
        elif request.startswith(b"discard"):
            answer = int(request.split()[1])
            discarded = {each for each in (*discarded, answer) if reap(each, workers) == STILL_DYING}
        else:
            forks += 1
            if forks == FORKS_BEFORE_COLLAPSE:
                with contextlib.suppress(OSError):
                    collapse_heap()
            answer = os.fork()
            if answer == 0:
                become_worker(
                    adapter, {**setup, **json.loads(request.removeprefix(b"fork"))}, descriptors, server
                )
            workers.add(answer)
            for descriptor in descriptors:
                os.close(descriptor)
        serve.send(control, answer)


def warm_up(setup: dict[str, Any]) -> None:
    """Computes only for a CPU, since a library that has looked for its GPU cannot use it after a fork."""
    for statement in setup["preload"] + (setup["warm_up"] if setup["device"].startswith("cpu") else []):
        # What a version lacks shows in the calls that need it.
        with contextlib.suppress(Exception):
            exec(statement, names.imported(setup))
        # A compiler that this loaded may have taken over fatal signals, and would turn each into an abort.
        for fatal in (
            signal.SIGABRT,
            signal.SIGBUS,
            signal.SIGFPE,
            signal.SIGILL,
            signal.SIGSEGV,
            signal.SIGTRAP,
        ):
            signal.signal(fatal, signal.SIG_DFL)


def main() -> None:
    control = socket.socket(fileno=CONTROL_DESCRIPTOR)
    setup = json.loads(control.makefile("rb").readline())
    hide_preload()
    warnings.simplefilter("ignore")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Importing makes many objects and little garbage.
    gc.disable()
    try:
        names.imported(setup)
        adapter: Adapter = importlib.import_module(f"{setup['library']}_adapter").create(setup["device"])
        serve.transforms_of(setup)
        warm_up(setup)
    except Exception as error:
        serve.send(control, {"error": describe(error)})
        return
    serve.send(control, {"version": adapter.version, "internal_errors": adapter.internal_errors})
    # Spares each worker from copying every page that its collector would otherwise visit.
    gc.freeze()
    gc.enable()
    with contextlib.suppress(ConnectionError):
        fork_on_request(adapter, setup, control)
    os._exit(0)


if __name__ == "__main__":
    main()
