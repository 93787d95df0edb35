"""Tests `ulpfuzz judge` on the public reports of PyTorch's CUDA bugs in known_cases.jsonl.

Each call is first made directly and compared with its right values, which shows whether this build has the
bug. The `label` of each case is model-labelled.
"""

from __future__ import annotations

import collections
import json
import math
import os
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

from step_runner import FAIL, INCOMPLETE, PASS, Result, last_line, run_until, save_json, worst_of

CASES = Path(__file__).with_name("known_cases.jsonl")
# This is far above any case's rounding error, and far below each reported bug's error.
RELATIVE_TOLERANCE = 1e-4
MOST_AT_ONCE = 6
NO_ROOM = 77
JUDGE_INCOMPLETE = 3
DIRECT_CALL = """\
import json, pathlib, sys, torch
if {gib} and torch.cuda.mem_get_info()[0] < {gib} << 30:
    sys.exit({no_room})
torch.ones(1, device="cuda").cpu()
pathlib.Path("started").touch()
result = {call}
parts = result if isinstance(result, tuple) else [result]
pathlib.Path("values.json").write_text(json.dumps([x for each in parts for x in each.flatten().tolist()]))
"""
OUTCOMES = {
    "right, and passed": PASS,
    "wrong, and flagged": PASS,
    "allowed to differ": PASS,
    "right, and incomplete": PASS,
    "wrong, and incomplete": PASS,
    "right": PASS,
    "wrong": PASS,
    "false alarm": FAIL,
    "false all-clear": FAIL,
}


def are_right(values: list[float], right: list[Any]) -> bool:
    return len(values) == len(right) and all(
        math.isclose(value, wanted, rel_tol=RELATIVE_TOLERANCE) or (math.isnan(value) and math.isnan(wanted))
        for value, wanted in zip(values, map(float, right))
    )


def verdict_on(case: dict[str, Any], is_right: bool, status: int | None) -> str:
    """`status` is the exit status of `judge`."""
    if status not in (0, 1):
        return "cut short" if status is None else "not judged"
    if status == 1:
        return "false alarm" if is_right or case["label"] == "expected difference" else "wrong, and flagged"
    if is_right:
        return "right, and passed"
    return "false all-clear" if case["label"] == "defect" else "allowed to differ"


def try_case(
    case: dict[str, Any], program: Path, python: str, folder: Path, deadline: float
) -> dict[str, Any]:
    folder.mkdir()
    script = DIRECT_CALL.format(gib=case.get("needs_gib", 0), no_room=NO_ROOM, call=case["call"])
    status = run_until(deadline, [python, "-B", "-c", script], folder / "direct.log")
    if status is None:
        return {"verdict": "cut short"}
    said = last_line(folder / "direct.log")
    if not (folder / "started").exists() or "out of memory" in said:
        return {"verdict": "skipped", "observed": "the GPU has no room" if status == NO_ROOM else said}
    # The exit status is unreliable, since PyTorch may abort as Python exits just after a backward pass.
    has_returned = (folder / "values.json").exists()
    observed: Any = json.loads((folder / "values.json").read_text()) if has_returned else said
    is_right = has_returned and (case["right"] is None or are_right(observed, case["right"]))
    # `judge` takes no tensor this large, so the right values alone decide.
    if "needs_gib" in case:
        return {"verdict": "right" if is_right else "wrong", "observed": str(observed)}
    words = [program, "judge", "--target", f"torch:cuda@{python}", "--out", "out"]
    words += ["--fail-on", "crash,misuse,wrong,edge", "-c", f"import torch\n{case['call']}"]
    status = run_until(deadline, words, folder / "judge.log")
    # A run that could not start has this status too, and no report.
    if status == JUDGE_INCOMPLETE and (folder / "out" / "report.json").exists():
        return {"verdict": f"{'right' if is_right else 'wrong'}, and incomplete", "observed": str(observed)}
    return {"verdict": verdict_on(case, is_right, status), "observed": str(observed)}


def known_cases(program: Path, python: str, folder: Path, deadline: float) -> Result:
    cases = [json.loads(line) for line in CASES.read_text().splitlines()]
    rows = {case["id"]: {**case, "verdict": "cut short"} for case in cases}
    at_once = min(MOST_AT_ONCE, len(os.sched_getaffinity(0)))
    # The large cases take turns, since each needs much of the GPU's memory.
    with ThreadPoolExecutor(at_once) as small, ThreadPoolExecutor(1) as large:
        names = {
            (large if "needs_gib" in case else small).submit(
                try_case, case, program, python, folder / case["id"], deadline
            ): case["id"]
            for case in cases
        }
        for future in as_completed(names):
            rows[names[future]].update(future.result())
            save_json(folder / "cases.json", list(rows.values()))
    counts = collections.Counter(row["verdict"] for row in rows.values())
    outcomes = [OUTCOMES.get(verdict, INCOMPLETE) for verdict in counts]
    # "Incomplete" is right for a case with no formula, but must not be the answer to most cases.
    if 3 * sum(counts[each] for each in counts if each.endswith("incomplete")) > len(rows):
        outcomes.append(INCOMPLETE)
    return Result(
        worst_of(outcomes),
        "; ".join(f"{count} {verdict}" for verdict, count in counts.most_common()),
    )
