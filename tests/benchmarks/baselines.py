"""What ulpfuzz would find with no feedback, and with fixed tolerances."""

import json
import subprocess

from benchmarks.runs import campaign, serious
from support.program import BUILT
from support.targets import OLD

FEEDBACKS = {"none": ["--feedback", "none", "--coverage", "blocks"], "default": []}


def without_feedback(out, seed, scale):
    """ablation.py has each signal alone, and several seeds."""
    seconds = 300 * scale
    figures = {"target": OLD, "seconds_each": seconds}
    for name, words in FEEDBACKS.items():
        common = ["--target", OLD, "--seed", seed, "--described-only"]
        report = campaign(out / f"feedback-{name}", seconds, *common, *words)
        figures[name] = {each: report["totals"][each] for each in ("calls", "blocks")}
        figures[name]["findings"] = len(serious(report))
        figures[name]["ops_with_one"] = len({each["op"] for each in serious(report)})
    return figures


def fixed_tolerances(_out, seed, scale):
    cases = round(100_000 * scale)
    counts = subprocess.check_output([BUILT.with_name("fixed_tolerances"), OLD, str(cases), str(seed)])
    return {"target": OLD, "cases": cases, **json.loads(counts)}
