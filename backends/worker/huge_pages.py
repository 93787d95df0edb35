"""Halves the cost of forking this process, most of which is copying and freeing its page tables."""

from __future__ import annotations

import ctypes
from pathlib import Path

MADV_COLLAPSE = 25
HUGE_PAGE = 2 << 20


def collapse_heap() -> None:
    """Moves the heap to huge pages, which takes up to a second. Has no effect before Linux 6.1."""
    libc = ctypes.CDLL(None)
    size = 0
    for line in Path("/proc/self/smaps").read_bytes().splitlines():
        words = line.split()
        if not words[0].endswith(b":"):
            start, end = (int(each, 16) for each in words[0].split(b"-"))
            size = end - start if words[1] == b"rw-p" and words[4] == b"0" else 0
        # Skip a mostly untouched mapping, since collapsing would make all of it resident.
        elif words[0] == b"Rss:" and HUGE_PAGE <= size <= 2 * 1024 * int(words[1]):
            libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(size), MADV_COLLAPSE)
