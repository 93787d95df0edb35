"""Reports computation that no recorder can see: other runtimes and other processes."""

from __future__ import annotations

import contextlib
import functools
import multiprocessing.process
import sys
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from recording import Recording
from script_view import is_script

# These are reported whoever imports them. Other native packages are reported if the script imports them.
RUNTIMES = {
    *("cupy", "executorch", "iree", "jax", "mlx", "mxnet", "numba", "onnxruntime", "openvino", "paddle"),
    *("tensorflow", "tensorrt", "tinygrad", "torch", "torch_xla", "tvm", "warp"),
}
# Native packages that prepare or show data, or that compute only through the library's own calls.
DATA_PACKAGES = {
    *("PIL", "cv2", "h5py", "matplotlib", "ml_dtypes", "msgpack", "numpy", "onnx", "pandas", "psutil"),
    *("pyarrow", "pydantic", "regex", "safetensors", "sentencepiece", "tiktoken", "tokenizers"),
    *("torchaudio", "torchvision", "yaml"),
}
PROCESS_EVENTS = ("subprocess.Popen", "os.system", "os.fork", "os.posix_spawn", "os.exec")
# The standard modules through which a script causes those events.
GO_BETWEENS = ("subprocess", "os", "ctypes", "importlib", "_frozen_importlib", "_frozen_importlib_external")
OTHER_RUNTIME = "been loaded by the script, and what another runtime computes is not seen"
OTHER_PROCESS = "been started by the script, and what another process computes is not seen"


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def is_scripts_doing(frame: FrameType | None) -> bool:
    while frame is not None and (
        package_of(frame) in GO_BETWEENS or frame.f_code.co_name == "watched_import"
    ):
        frame = frame.f_back
    return frame is not None and is_script(frame.f_code.co_filename)


@contextlib.contextmanager
def replaced(owner: Any, name: str, wrap: Callable[[Any], Any]) -> Iterator[None]:
    """Replaces an attribute by `wrap(attribute)` for the duration of the context."""
    plain = getattr(owner, name)
    setattr(owner, name, wrap(plain))
    try:
        yield
    finally:
        setattr(owner, name, plain)


def counted(recording: Recording, what: str, reason: str) -> Callable[[Any], Any]:
    """Returns a wrapper for `replaced` that reports each call as not recorded."""

    def wrap(function: Any) -> Any:
        def call(*args: Any, **kwargs: Any) -> Any:
            if not recording.compiling_threads:
                recording.pass_over(what, reason)
            return function(*args, **kwargs)

        return functools.wraps(function)(call)

    return wrap


def caller_past_threading() -> FrameType:
    frame = sys._getframe(2)
    while frame.f_back is not None and package_of(frame) in ("threading", "concurrent"):
        frame = frame.f_back
    return frame


def in_each_thread(
    recording: Recording, context: Callable[[], Any]
) -> contextlib.AbstractContextManager[None]:
    """Makes each thread that starts during this context, but a compiler's, run inside a new `context()`."""

    def wrap(plain_start: Any) -> Any:
        def start(thread: Any) -> None:
            plain_run = thread.run

            def run() -> None:
                with context():
                    plain_run()

            if not (recording.thread.is_nested and package_of(caller_past_threading()) in RUNTIMES):
                thread.run = run
            plain_start(thread)

        return start

    return replaced(threading.Thread, "start", wrap)


@contextlib.contextmanager
def watching(recording: Recording) -> Iterator[None]:
    loaded_before = set(sys.modules)
    imported: set[str] = set()
    native: set[str] = set()

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if not recording.is_on or recording.compiling_threads:
            return
        if event == "import":
            package, file = arguments[0].partition(".")[0], arguments[1]
            # Only the import event of a native module includes a file.
            if file is None and is_scripts_doing(sys._getframe(1)):
                imported.add(package)
            elif file is not None and is_script(file) and not file.startswith(recording.own_folders):
                recording.pass_over(package, OTHER_RUNTIME)
            elif file is not None and "-packages/" in file:
                native.add(package)
        elif event == "ctypes.dlopen" and is_scripts_doing(sys._getframe(1)):
            recording.pass_over("ctypes", OTHER_RUNTIME)
        elif event in PROCESS_EVENTS and is_scripts_doing(sys._getframe(1)):
            recording.pass_over("subprocess", OTHER_PROCESS)

    sys.addaudithook(audit)
    process = multiprocessing.process.BaseProcess
    with replaced(process, "start", counted(recording, "multiprocessing", OTHER_PROCESS)):
        yield
    runtimes = (RUNTIMES & sys.modules.keys()) | (imported & native) - DATA_PACKAGES
    for package in sorted(runtimes - loaded_before - recording.accounted_for):
        recording.pass_over(package, OTHER_RUNTIME)
