"""Counts the distinct causes of `crash` and `wrong` findings in equal time, for each choice of `--feedback`.

Run it from tests/, as `python3 -m benchmarks.ablation`. A finished campaign in OUT is reused, so the command
can be stopped and repeated. No budget changes what a campaign does before its end, so the causes of its first
minute are those of a one-minute campaign.
"""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.runs import campaign

DEFAULT = ("blocks", "counters", "python", "numeric", "kernels", "comparisons", "findings")


def signals_of(arm):
    """An arm is `default`, a list for `--feedback`, or `no-SIGNAL` for the default without that signal."""
    if arm == "default" or arm.startswith("no-"):
        return ",".join(each for each in DEFAULT if each != arm.removeprefix("no-"))
    return arm


def causes(report, within=float("inf")):
    urgent = (each for each in report["findings"] if each["rank"] in ("crash", "wrong"))
    return len({each["repeats"] or each["id"] for each in urgent if each["found_at"] <= within})


def row(arm, reports, blind):
    cells = [f"`{arm}`"]
    for within in (60, float("inf")):
        counts, others = ([causes(each, within) for each in runs] for runs in (reports, blind))
        cells += [", ".join(map(str, counts)), f"{sum(counts) / sum(others):.2f}"]
    cells += [", ".join(f"{each['totals'][name]:,}" for each in reports) for name in ("calls", "blocks")]
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arms", nargs="*", default=["default"], help=signals_of.__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--target", default="torch@2.14.1")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--jobs", type=int, default=2, help="cores to spare run further campaigns at once")
    options = parser.parse_args()
    arms = ["none", *options.arms]

    def run(seed, arm):
        words = ("--target", options.target, "--seed", seed, "--jobs", options.jobs)
        return campaign(options.out / f"{arm}-{seed}", options.seconds, *words, "--feedback", signals_of(arm))

    with ThreadPoolExecutor(max(len(os.sched_getaffinity(0)) // options.jobs, 1)) as pool:
        runs = {(seed, arm): pool.submit(run, seed, arm) for seed in options.seeds for arm in arms}
    reports = {arm: [runs[seed, arm].result() for seed in options.seeds] for arm in arms}
    print("| Feedback | Causes in a minute | Over `none` | Causes in all | Over `none` | Calls | Blocks |")
    print("|---|---|---|---|---|---|---|")
    for arm in arms:
        print(row(arm, reports[arm], reports["none"]))


if __name__ == "__main__":
    main()
