"""The parts of derivatives and relations that are the same in every library.

A transform takes a function `f` and the tensors to call it on. A dialect names the module of its library's
transforms, and the engine uses only the transforms that this module defines or imports.

A reproducer holds a copy of each function that it needs, without the annotations. So a function here and in
those modules may use only its library, builtins and other such functions, and must have no decorator.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Callable, Optional

Function = Callable[..., Any]
Tensors = Sequence[Any]
# Positions among the arguments.
Positions = Sequence[int]
# The axis of the rows in each argument, or None where all rows share the argument.
Axes = Sequence[Optional[int]]


def as_function_of(f: Function, arguments: Tensors, position: int) -> Function:
    return lambda x: f(*arguments[:position], x, *arguments[position + 1 :])


def changed_at(arguments: Tensors, where: Positions, change: Function) -> Tensors:
    return [change(x) if i in where else x for i, x in enumerate(arguments)]


def changed_along(arguments: Tensors, axes: Axes, change: Function, *more: int) -> Tensors:
    return [x if axis is None else change(x, axis, *more) for x, axis in zip(arguments, axes)]


def row_pieces(f: Function, arguments: Tensors, axes: Axes, rows: int, at: int, take: Function) -> Tensors:
    """Calls f on the rows before and after `at`, or on each row alone if `at` is 0."""
    pieces = [(0, at), (at, rows - at)] if at else [(i, 1) for i in range(rows)]
    return [f(*changed_along(arguments, axes, take, start, count)) for start, count in pieces]


def scaled_by_four(f: Function, arguments: Tensors, where: Positions, factor: float) -> Any:
    # Dividing a complex result would round, so it is multiplied.
    return f(*changed_at(arguments, where, lambda x: x * 4)) * factor


def on_poisoned_heap(f: Function, arguments: Tensors) -> Any:
    import ctypes

    ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB makes glibc fill the memory that it hands out.
    try:
        return f(*arguments)
    finally:
        ctypes.CDLL(None).mallopt(-6, 0)


def varied_heaps() -> Iterator[int]:
    """A memory fault shows only on some heaps, so this makes up to 100, with holes between marked blocks."""
    import ctypes
    import os
    import random
    import time

    libc = ctypes.CDLL(None)
    libc.malloc.restype, libc.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
    mallopt = getattr(libc, "mallopt", lambda *_: 0)
    generator, end = random.Random(0), time.monotonic() + 2
    for run in range(100):
        mark = (b"\x41", b"\x7f", b"\xc3", b"\x01")[run % 4]
        sizes = [generator.randrange(1, 64 << generator.randrange(8)) for _ in range(300)]
        blocks = [(ctypes.memset(libc.malloc(size), mark[0], size), size) for size in sizes]
        for address, _ in blocks[::2]:
            libc.free(address)
        mallopt(-6, mark[0] ^ 255)  # M_PERTURB makes glibc fill the memory that it hands out.
        try:
            yield run
        finally:
            mallopt(-6, 0)
        for address, size in blocks[1::2]:
            if ctypes.string_at(address, size) != mark * size:
                os.write(2, b"The call wrote to memory that it does not own.\n")
                os.abort()
            libc.free(address)
        if time.monotonic() > end:
            return


def sensitivity(
    f: Function, arguments: Tensors, where: Positions, nudge: Function, gap: Function, widen: Any = None
) -> Any:
    """How far f moves when its inputs move by a few roundings: from itself, or from f on wider inputs."""

    def result_of(run: int) -> Any:
        return f(*changed_at(arguments, where, lambda x: nudge(x, run)))

    if widen is None:
        return gap(result_of(0), [result_of(run) for run in (1, 2, 3)])
    return gap(f(*changed_at(arguments, where, widen)), [result_of(run) for run in range(8)])
