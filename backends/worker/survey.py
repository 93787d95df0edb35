"""Usage: survey.py RULES RESULT. Lists a library's APIs, and records the calls that its own examples make.

LIBRARY_survey.py, or else array_survey.py, has `apis(rules)`, `examples(apis)` and `standing(api, rules)`.
RESULT gets one JSON object a line, as engine/learn/survey.cc reads them. Examples are other people's code, so
each runs in a child process that can neither write a file nor reach the network or another program.
"""

from __future__ import annotations

import contextlib
import json
import os
import resource
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import names
from runner import MemoryLimit

# A fork costs as much as one example, but a crash loses the child's remaining examples.
EXAMPLES_IN_CHILD = 30
SECONDS_FOR_EXAMPLE = 10
FORBIDDEN_EVENTS = (
    "socket.",
    "subprocess.",
    "shutil.",
    "urllib.",
    "webbrowser.",
    "os.system",
    "os.exec",
    "os.fork",
    "os.posix_spawn",
    "os.kill",
    "os.remove",
    "os.rename",
    "os.rmdir",
    "os.mkdir",
    "os.link",
    "os.symlink",
    "os.truncate",
    "os.chmod",
)

Example = Callable[[], Iterator[dict[str, Any]]]


def refuse_effects(event: str, arguments: tuple[Any, ...]) -> None:
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT)
    if writes or event.startswith(FORBIDDEN_EVENTS):
        raise PermissionError(f"an example may not use {event}")


def record(examples: Sequence[Example], part: Path) -> None:
    with part.open("w", buffering=1) as lines:
        MemoryLimit().allow(0)
        sys.addaudithook(refuse_effects)
        for example in examples:
            signal.alarm(SECONDS_FOR_EXAMPLE)
            with contextlib.suppress(Exception):
                lines.writelines(json.dumps(call) + "\n" for call in example())


def recorded(examples: Sequence[Example]) -> str:
    parts = []
    running = 0
    for start in range(0, len(examples), EXAMPLES_IN_CHILD):
        parts.append(Path(f"part{start}"))
        if running == len(os.sched_getaffinity(0)):
            os.wait()
            running -= 1
        if os.fork() == 0:
            try:
                record(examples[start : start + EXAMPLES_IN_CHILD], parts[-1])
            finally:
                os._exit(0)
        running += 1
    for _ in range(running):
        os.wait()
    # A child that died may have left half a line.
    texts = (part.read_text() for part in parts if part.exists())
    return "".join(text[: text.rfind("\n") + 1] for text in texts)


def main() -> None:
    rules = json.loads(Path(sys.argv[1]).read_text())
    result = Path(sys.argv[2]).absolute()
    os.chdir(result.parent)
    warnings.simplefilter("ignore")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    library = names.part_of(rules, "survey")
    apis = library.apis(rules)
    text = "".join(json.dumps(api) + "\n" for api in apis)
    result.write_text(text + (recorded(library.examples(apis)) if rules["records"] else ""))


if __name__ == "__main__":
    main()
