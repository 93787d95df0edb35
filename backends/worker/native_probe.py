"""Loads backends/probe, and tells it which shared objects to watch."""

from __future__ import annotations

import ctypes
import fnmatch
import os
import sys
from pathlib import Path
from typing import Any, Callable

# Objects that are loaded late from these folders, such as MKL's kernels, are not the user's code.
INSTALLED = (sys.prefix, sys.base_prefix, "/usr", "/lib", "/lib64")
VISITOR = ctypes.CFUNCTYPE(None, ctypes.c_char_p)


def is_under(path: Path, folders: Any) -> bool:
    return any(path.is_relative_to(Path(folder).resolve()) for folder in folders)


def mapped_files() -> set[Path]:
    lines = Path("/proc/self/maps").read_bytes().splitlines()
    return {Path(os.fsdecode(line[line.index(b"/") :])) for line in lines if b"/" in line}


class NativeProbe:
    def __init__(self, setup: dict[str, Any], note: Callable[[str], None], earlier: set[Path] | None) -> None:
        """`earlier` lists the files mapped before the user's modules. Raises OSError if loading fails."""
        without_probe = mapped_files()
        self.library = ctypes.CDLL(str(Path(setup["probes"], "libulpfuzz_probe.so")))
        # A bundle keeps the probe's decoder outside the system's folders. A breakpoint in it would recurse.
        if earlier is not None:
            earlier = earlier | (mapped_files() - without_probe)
        for name in ("open", "watch_blocks", "watch_counters", "exit_with_gcov_data"):
            getattr(self.library, f"ulpfuzz_{name}").restype = ctypes.c_char_p
        self.library.ulpfuzz_has_counters.restype = ctypes.c_bool
        self.patterns = setup["objects"]
        self.compiler_namespaces = setup["compiler_namespaces"]
        self.signals = [signal for signal in ("blocks", "counters") if signal in setup["signals"]]
        self.has_comparisons = "comparisons" in setup["signals"]
        self.note = note
        self.came_with_library = {
            name
            for name in self.objects()
            if earlier is None or not self.is_new_file(Path(os.fsdecode(name)), earlier, setup["probes"])
        }
        self.watched: set[bytes] = set()
        self.load_count = -1

    @staticmethod
    def is_new_file(path: Path, earlier: set[Path], own_folder: str) -> bool:
        return path.is_file() and path.resolve() not in earlier and not is_under(path.resolve(), [own_folder])

    def open(self, ring: int, store: int, started: ctypes.c_int64) -> None:
        reason = self.library.ulpfuzz_open(ring, store, ctypes.byref(started))
        if reason:
            raise OSError(os.fsdecode(reason))
        for name in self.compiler_namespaces:
            self.library.ulpfuzz_leave_namespace(name.encode())
        if self.has_comparisons:
            self.library.ulpfuzz_watch_comparisons()

    def objects(self) -> list[bytes]:
        names: list[bytes] = []
        self.library.ulpfuzz_each_object(VISITOR(names.append))
        return names

    def is_wanted(self, name: bytes, user_roots: list[Path]) -> bool:
        path = Path(os.fsdecode(name))
        if any(fnmatch.fnmatchcase(path.name, pattern) for pattern in self.patterns):
            return True
        if name in self.came_with_library:
            return False
        return is_under(path.resolve(), user_roots) or not is_under(path.resolve(), INSTALLED)

    def watch_new_objects(self, user_roots: list[Path], has_new_root: bool = False) -> None:
        count = self.library.ulpfuzz_load_count()
        if count == self.load_count and not has_new_root:
            return
        self.load_count = count
        for name in self.objects():
            if name in self.watched or not self.is_wanted(name, user_roots):
                continue
            self.watched.add(name)
            for signal in self.signals:
                reason = getattr(self.library, f"ulpfuzz_watch_{signal}")(name)
                if reason:
                    self.note(f"no {signal} from {Path(os.fsdecode(name)).name}: {os.fsdecode(reason)}")

    def has_counters(self) -> bool:
        return bool(self.library.ulpfuzz_has_counters())

    def scan_counters(self, ends_batch: bool, is_alone: bool) -> None:
        self.library.ulpfuzz_scan_counters(ends_batch, is_alone)

    def rearm_comparisons(self) -> None:
        if self.has_comparisons:
            self.library.ulpfuzz_rearm_comparisons()

    def exit_with_gcov_data(self, folder: str) -> None:
        raise OSError(os.fsdecode(self.library.ulpfuzz_exit_with_gcov_data(os.fsencode(folder))))
