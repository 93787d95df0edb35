"""Runs the programs of the acceptance under a deadline, and saves each step's result as it comes."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PASS, FAIL, INCOMPLETE = "pass", "fail", "incomplete"
EXIT_STATUS = {PASS: 0, FAIL: 1, INCOMPLETE: 3}
# After Ctrl-C, ulpfuzz writes its report within this time.
GRACE_SECONDS = 5.0


@dataclass
class Result:
    outcome: str
    text: str


def worst_of(outcomes: Sequence[str]) -> str:
    return FAIL if FAIL in outcomes else INCOMPLETE if INCOMPLETE in outcomes or not outcomes else PASS


def run_until(deadline: float, words: Sequence[object], log: Path) -> int | None:
    """The exit status, or None where the program was cut short or had no time to start.

    The output goes to a file and every wait is bounded, since a process stuck in a driver outlives SIGKILL.
    """
    grace = min(GRACE_SECONDS, (deadline - time.monotonic()) / 4)
    if grace <= 0:
        return None
    with log.open("wb") as output:
        process = subprocess.Popen(
            list(map(str, words)),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            cwd=log.parent,
            start_new_session=True,
        )
    try:
        return process.wait(deadline - grace - time.monotonic())
    except subprocess.TimeoutExpired:
        process.send_signal(signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(grace)
        return None
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def last_line(log: Path) -> str:
    lines = log.read_text(errors="replace").strip().splitlines() if log.exists() else []
    return lines[-1][:300] if lines else "it printed nothing"


def save_json(path: Path, content: Any) -> None:
    partial = path.with_suffix(".partial")
    partial.write_text(json.dumps(content, indent=1) + "\n")
    partial.replace(path)


@dataclass
class Step:
    name: str
    # The step's share of the remaining time, relative to the weights of the later steps.
    weight: float
    # Takes the step's own folder and its deadline.
    run: Callable[[Path, float], Result]


def run_steps(steps: Sequence[Step], folder: Path, seconds: float) -> int:
    """Gives the exit status. Until a step has ended, acceptance.json lists it as incomplete."""
    end = time.monotonic() + seconds
    rows = {step.name: {"outcome": INCOMPLETE, "text": "it did not end", "seconds": 0.0} for step in steps}

    def save() -> str:
        outcome = worst_of([str(row["outcome"]) for row in rows.values()])
        save_json(folder / "acceptance.json", {"format": 1, "outcome": outcome, "steps": rows})
        return outcome

    save()
    for place, step in enumerate(steps):
        start = time.monotonic()
        share = step.weight / sum(each.weight for each in steps[place:])
        own = folder / step.name
        own.mkdir()
        try:
            result = step.run(own, start + share * (end - start))
        except Exception as error:
            result = Result(INCOMPLETE, f"it raised {error!r}")
        taken = round(time.monotonic() - start, 1)
        rows[step.name] = {"outcome": result.outcome, "text": result.text, "seconds": taken}
        save()
        print(f"{result.outcome:11}{step.name} ({taken:.0f} s): {result.text}", flush=True)
    outcome = save()
    print(f"Outcome: {outcome}. The results are in {folder}", flush=True)
    return EXIT_STATUS[outcome]
