"""Reports calls into an array library's Python code that bypass every watched function."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import Any

from escapes import DATA_PACKAGES, package_of
from recording import Recording
from script_view import is_script

WORKER = str(Path(__file__).parent)


@contextlib.contextmanager
def profiled(function: Any) -> Iterator[None]:
    before = sys.getprofile()
    sys.setprofile(function)
    try:
        yield
    finally:
        sys.setprofile(before)


class Entries:
    """A profile function for one thread. It counts a call into the library that takes or returns a tensor."""

    def __init__(self, recording: Recording, rewritten: set[str], *, has_parts: bool) -> None:
        """With `has_parts`, the primitives that a package's calls run are judged."""
        self.recording = recording
        self.has_parts = has_parts
        # NumPy's folder comes last, and NumPy counts as host data unless it is the library under test.
        self.folder = recording.library.folders[0]
        # The script's files whose operators have been rewritten, and so are recorded.
        self.rewritten = rewritten
        self.wrappers = dict(each.split() for each in recording.setup["rules"].get("wrappers", ()))
        self.outermost: FrameType | None = None
        self.name = ""
        self.takes_tensor = False

    def __call__(self, frame: FrameType, event: str, result: Any) -> None:
        if event == "call" and self.outermost is None:
            self.enter(frame)
        elif event == "return" and frame is self.outermost:
            self.outermost = None
            if self.name and (self.takes_tensor or self.recording.tensors_in(result)):
                self.recording.pass_over(self.name, "been called in a way that is not recorded")

    def enter(self, frame: FrameType) -> None:
        recording, code = self.recording, frame.f_code
        file = code.co_filename
        if not file.startswith(self.folder):
            if file not in self.rewritten and file[0] != "<" and is_script(file) and recording.is_users(file):
                self.rewritten.add(file)
                recording.pass_over(file, "been loaded in a way that hides its operators")
            return
        caller = frame.f_back
        while caller is not None and caller.f_code.co_filename.startswith(WORKER):
            caller = caller.f_back
        name = f"{frame.f_globals.get('__name__')}.{code.co_name}"
        if code.co_name in self.wrappers:
            inner = frame.f_locals.get(self.wrappers[code.co_name])
            name = f"{getattr(inner, '__module__', '')}.{getattr(inner, '__name__', code.co_name)}"
        is_data = caller is not None and package_of(caller) in DATA_PACKAGES
        is_harmless = is_data or recording.is_listed(name, "unrecorded") or recording.is_listed(name, "draws")
        is_packages = caller is not None and not is_script(caller.f_code.co_filename)
        is_harmless |= self.has_parts and (is_packages or recording.is_listed(name, "in_parts"))
        self.outermost, self.name = frame, "" if is_harmless or code.co_name == "<module>" else name
        self.takes_tensor = bool(self.name and recording.tensors_in(dict(frame.f_locals)))
