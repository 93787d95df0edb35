"""The commands as functions.

Each takes its command's flags as keywords: `max_elements=64` for `--max-elements 64`, True for a switch, and
a list for a flag that repeats. The default target is this Python. Calls run in other processes, so a crash is
a finding. The GIL is released, and Ctrl-C ends the command and raises KeyboardInterrupt.
"""

from __future__ import annotations

import dataclasses
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ulpfuzz.functions import Function, added_folders, name_for_worker
from ulpfuzz.lib import _engine
from ulpfuzz.results import Report, read_report


def value_text(value: Any) -> str:
    if type(value).__name__ == "dtype":
        return str(value).removeprefix("torch.")
    if isinstance(value, tuple):
        return ":".join("" if each is None else str(each) for each in value)
    # A path drops its "./", and the bare word would mean the shipped known findings.
    return "./shipped" if isinstance(value, Path) and str(value) == "shipped" else str(value)


def flags_of(options: Mapping[str, Any]) -> Iterator[str]:
    for name, given in options.items():
        flag = "--" + name.rstrip("_").replace("_", "-")
        if given is True:
            yield flag
        elif isinstance(given, Mapping):
            yield from (f"{flag}={key}={value_text(value)}" for key, value in given.items())
        elif given is not None and given is not False:
            is_many = isinstance(given, (list, set, frozenset)) or (
                isinstance(given, tuple) and name != "range"
            )
            for each in given if is_many else [given]:
                # An empty value after '=' would take the next word.
                yield from [f"{flag}={value_text(each)}"] if value_text(each) else [flag, ""]


def run(command: str, options: dict[str, Any], last: Sequence[str]) -> Report:
    wanted = options.pop("out", None)
    out = Path(wanted or tempfile.mkdtemp(prefix="ulpfuzz-")).expanduser().absolute()
    words = ["ulpfuzz", command, f"--out={out}", *flags_of(options), *last]
    try:
        _, text = _engine.run(list(map(os.fsencode, words)), os.fsencode(sys.executable))
        report = read_report(out, text.decode(errors="replace"))
    finally:
        if not wanted and not any(out.glob("findings/*")):
            shutil.rmtree(out, ignore_errors=True)
    nothing = [each.reason for each in report.unjudged if each.what == "results" and not each.allowed]
    if nothing and report.outcome == "incomplete":
        raise _engine.UnableError(
            "; ".join(each.reason for each in report.unjudged if each.what == "script") or nothing[0]
        )
    if out.exists():
        return report
    lines = [line for line in report.text.splitlines(keepends=True) if str(out) not in line]
    return dataclasses.replace(report, folder=None, text="".join(lines))


def check(
    kernel: Function,
    *,
    like: str | None = None,
    ref: Function | None = None,
    args: str | None = None,
    **options: Any,
) -> Report:
    """Searches for inputs on which your kernel is wrong.

    Args:
        kernel: A function of tensors, a layer, or "FILE.py:FUNC".
        like: The described API that it stands in for, such as "torch.softmax".
        ref: In the place of `like`, plain PyTorch that computes the same.
        args: The arguments of both, such as "x: float16[B,N], w: float16[N], eps=1e-5".
            Without them, `ref` is "FILE.py:NAME" of a file that has `get_inputs`.
        **options: Such as `time=20`, `grad=True`, `contiguous=True`, `range=(-10, 10)` or
            `size={"N": (1, 4096)}`.

    Raises:
        UsageError: An option will not do.
        UnableError: Nothing could be judged.
    """
    reference = None if ref is None else name_for_worker(ref, "reference")
    options = {"like": like, "ref": reference, "args": args, "path": added_folders(), **options}
    return run("check", options, [name_for_worker(kernel, "kernel")])


def fuzz(*apis: str, model: Function | None = None, **options: Any) -> Report:
    """Searches an installed library for faults, as in `fuzz("torch.special.*", time="2m")`.

    Args:
        *apis: Globs of the APIs to call. With none, all are.
        model: In the place of APIs, a module, a function or "FILE.py:NAME" whose inputs are searched for NaNs
            and for differences between targets. It needs `args`, such as "x: float32[B,16]".
        **options: Such as `target=["torch", "torch:cuda"]`, `dtype="bfloat16"`, `calls=10_000` or `seed=1`.
    """
    if model is not None:
        options = {"model": name_for_worker(model, "model"), "path": added_folders(), **options}
    return run("fuzz", options, list(flags_of({"api": apis})))


def script_words(
    command: str, script: str | os.PathLike[str] | None, args: Sequence[str], code: str | None
) -> list[str]:
    if (script is None) == (code is None):
        raise _engine.UsageError(f"{command} takes one thing; give a script's file, or code=")
    return ["--", *(["-c", str(code)] if script is None else [os.fspath(script)]), *args]


def judge(
    script: str | os.PathLike[str] | None = None, *args: str, code: str | None = None, **options: Any
) -> Report:
    """Says of each library call in a script whether it is a bug or just rounding. `Report.calls` has them.

    Args:
        script: A Python file, which gets `args`.
        code: Python to run in the place of a file.
        **options: Such as `target="torch@2.5.1"`.
    """
    return run("judge", options, script_words("judge", script, args, code))


def explain(
    script: str | os.PathLike[str] | None = None, *args: str, code: str | None = None, **options: Any
) -> Report:
    """Says where a script's error, or its NaN, comes from. `Report.data["explain"]` has the places.

    It takes the same arguments as `judge`.
    """
    return run("explain", options, script_words("explain", script, args, code))
