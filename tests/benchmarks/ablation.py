"""Blocks reached and findings made in equal time: no feedback, against each signal, against all.

Usage: python3 tests/benchmarks/ablation.py TARGET [SECONDS [FEEDBACK...]]

Each of five seeds gets its own fifth of the ops, so a short run goes as deep as one five times as long
over all of them, and the sums cover every op. The block probe measures in every run, also where it does
not steer. The runs of a seed follow each other, in an order that turns with the seed.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAM = Path(__file__).resolve().parents[2] / "build" / "bin" / "ulpfuzz"
SEEDS = range(1, 6)
FEEDBACKS = ("none", "blocks", "python", "operators", "numeric", "all")


def apis_of(seed):
    rows = json.loads(subprocess.check_output([PROGRAM, "apis", "--json", "--described-only"]))
    ops = sorted({row["op"] for row in rows})[seed - 1 :: len(SEEDS)]
    return [row["api"] for row in rows if row["op"] in ops]


def campaign(target, seconds, seed, feedback):
    with tempfile.TemporaryDirectory() as out:
        command = [PROGRAM, "fuzz", "--target", target, "--time", seconds, "--seed", str(seed), "--out", out]
        command += ["--feedback", feedback, "--coverage", "blocks", "--fail-on", "none"]
        # A short campaign does not reach every API that is named.
        command += ["--allow-unjudged", "*", "--allow-unjudged", "run"]
        command += [word for api in apis_of(seed) for word in ("--api", api)]
        subprocess.run(command, check=True, capture_output=True)
        report = json.loads((Path(out) / "report.json").read_text())
    findings = {each["id"]: each["op"] for each in report["findings"] if each["rank"] != "suspect"}
    return {"calls": report["totals"]["calls"], "blocks": report["totals"]["blocks"], "findings": findings}


def row(feedback, runs, blind):
    ratios = [run["blocks"] / other["blocks"] for run, other in zip(runs, blind)]
    counts = [len(run["findings"]) for run in runs]
    cells = [
        f"`{feedback}`",
        f"{sum(run['calls'] for run in runs):,}",
        f"{sum(run['blocks'] for run in runs):,}",
        f"{min(ratios):.3f} to {max(ratios):.3f}",
        f"{sum(counts)} ({', '.join(map(str, counts))})",
        str(len({op for run in runs for op in run["findings"].values()})),
    ]
    return f"| {' | '.join(cells)} |"


def main(target, seconds="40", *chosen):
    feedbacks = ["none", *(each for each in chosen or FEEDBACKS if each != "none")]
    runs = {feedback: [] for feedback in feedbacks}
    for seed in SEEDS:
        for feedback in feedbacks[seed:] + feedbacks[:seed]:
            runs[feedback].append(campaign(target, seconds, seed, feedback))
            print(json.dumps({"seed": seed, "feedback": feedback, **runs[feedback][-1]}), file=sys.stderr)
    print("| `--feedback` | Calls | Blocks | Over `none`, by seed | Findings (by seed) | Ops with one |")
    print("|---|---|---|---|---|---|")
    for feedback in feedbacks:
        print(row(feedback, runs[feedback], runs["none"]))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
