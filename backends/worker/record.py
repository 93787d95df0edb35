"""Usage: record.py SETUP. Runs a script as Python would, and records the library calls that it makes.

The recorder that `names.part_of` finds has `tensors(setup)`; `watching(recording)`, a context in
which calls are recorded; and `code_of(source, file, recording)`, which compiles the script. So have the
explainer and the onlooker, which `explain` runs in its place.
"""

from __future__ import annotations

import ctypes
import faulthandler
import importlib
import json
import os
import resource
import signal
import sys
import threading
import time
import traceback
import types
from pathlib import Path
from typing import Any

import escapes
import guests
import names
from main import PR_SET_PDEATHSIG
from recording import Recording
from runner import describe


def run(setup: dict[str, Any], recorder: Any, recording: Recording) -> None:
    script = setup["script"]
    sys.argv = [script or "-c", *setup["arguments"]]
    sys.path[0] = str(Path(script).resolve().parent) if script else ""
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    if script:
        module.__file__ = script
    source = Path(script).read_bytes() if script else setup["code"]
    if "original" in setup:
        recording.accounted_for.add("torch")
        with names.own_modules():
            add_original = importlib.import_module("torch_exports").add_original
        add_original(*setup["original"])
    try:
        exec(recorder.code_of(source, script or "<string>", recording), vars(module))
    finally:
        # Python waits for the script's threads too, and they may still compute.
        threading._shutdown()  # type: ignore[attr-defined]


def main() -> None:
    setup = json.loads(Path(sys.argv[1]).read_text())
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    names.prepared(setup, device_=setup["device"])
    recorder = names.part_of(setup, setup["observer"])
    recording = Recording(recorder.tensors(setup), setup)
    faulthandler.enable(os.open(setup["last_words"], os.O_WRONLY | os.O_CREAT, 0o600), all_threads=False)
    ending: dict[str, Any] = {}
    with escapes.watching(recording), recorder.watching(recording), guests.watching(recording, ending):
        names.forget_own_modules()
        try:
            run(setup, recorder, recording)
        except SystemExit as request:
            if request.code not in (None, 0):
                ending["error"] = describe(request)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            sources = [each for each in frames if recording.is_users(each.filename)]
            ending |= {
                "error": describe(error),
                "lacks_module": isinstance(error, ModuleNotFoundError),
                "source": f"{sources[-1].filename}:{sources[-1].lineno}" if sources else "",
                "kind": recording.library.classify(error)
                if sources and sources[-1] is not frames[-1]
                else "",
            }
    recording.finish(ending)
    # Autograd's GPU thread may still need the interpreter's lock, and aborts if Python is already exiting.
    time.sleep(0.05)


if __name__ == "__main__":
    main()
