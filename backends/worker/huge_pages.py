"""Halves what a fork of this process costs, most of which is copying and then freeing its page tables."""

from __future__ import annotations

import ctypes
from pathlib import Path

MADV_COLLAPSE = 25
HUGE_PAGE = 2 << 20


def collapse_heap() -> None:
    """Takes up to a second. Linux before 6.1 refuses, and nothing changes."""
    libc = ctypes.CDLL(None)
    size = 0
    for line in Path("/proc/self/smaps").read_bytes().splitlines():
        words = line.split()
        if not words[0].endswith(b":"):
            start, end = (int(each, 16) for each in words[0].split(b"-"))
            size = end - start if words[1] == b"rw-p" and words[4] == b"0" else 0
        # A mapping that is mostly untouched would become resident.
        elif words[0] == b"Rss:" and HUGE_PAGE <= size <= 2 * 1024 * int(words[1]):
            libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(size), MADV_COLLAPSE)
