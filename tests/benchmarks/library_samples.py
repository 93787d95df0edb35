"""Counts how many of PyTorch's own sample calls `judge` decides. Run it from tests/.

Nobody wrote OpInfo's, ModuleInfo's and OptimizerInfo's samples for ulpfuzz. A sample is decided if something
in it was judged and nothing in it is a gap. One that raises, or that only draws random numbers or takes
uninitialised memory, is left out.
"""

import argparse
import collections
import json
import re
import subprocess
import tempfile
from pathlib import Path

from support.program import BUILT
from support.targets import NEW


def judged(options, out):
    """The report, and the script's line for each sample."""
    words = [options.table, options.dtype, str(options.count), options.only, out / "samples.jsonl"]
    script = Path(__file__).with_name("sample_calls.py")
    command = [BUILT, "judge", "--target", options.target, "--keep-values", "--out", out / "run", script]
    ended = subprocess.run(
        command + words + ["backward"] * options.backward, capture_output=True, text=True, check=False
    )
    if ended.returncode not in (0, 1, 3):
        raise SystemExit(ended.stderr)
    report = json.loads((out / "run/report.json").read_text())
    for each in report["unjudged"]:
        if each["what"] == "script":
            print("The script did not finish:", each["reason"], ended.stderr[-2000:])
    return report, list(map(json.loads, (out / "samples.jsonl").read_text().splitlines()))


def lines_by_sample(report):
    lines = collections.defaultdict(list)
    for line in report["script"]["calls"]:
        for number in set(re.findall(r"sample(\d+):", " ".join(line["sources"]))):
            lines[int(number)].append(line)
    return lines


def gaps_of(sample, lines, report):
    """A gap with no line of its own counts against every sample that calls its API."""
    named = {(each["what"], each["reason"]) for each in report["unjudged"]}
    reasons = {reason for _, reason in named}
    with_lines = {each["reason"] for each in report["script"]["calls"] + report["script"]["passed_over"]}
    apis = {each["api"] for each in lines}
    gaps = [f"{api}: {reason}" for api, reason in sample["passed_over"]]
    gaps += [f"{api}: {reason}" for api, reason in named if api in apis and reason not in with_lines]
    open_lines = (each for each in lines if not each["judged"] and each["verdict"] not in ("wrong", "crash"))
    gaps += [f"{each['call'][:200]}: {each['reason']}" for each in open_lines if each["reason"] in reasons]
    return gaps or ([] if lines or "empty" in sample["name"] else ["nothing was recorded"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=("ops", "modules", "optimizers"))
    parser.add_argument("dtype")
    parser.add_argument("--count", type=int, default=10, help="samples of each entry, evenly spread")
    parser.add_argument("--only", default="*", help="globs for the entries' names, parted by commas")
    parser.add_argument("--backward", action="store_true", help="take each sample's gradients too")
    parser.add_argument("--target", default=NEW)
    parser.add_argument("--out", type=Path, help="a new folder, in which the report is kept")
    parser.add_argument("--shown", type=int, default=2, help="gaps to print for each entry")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        out = options.out or Path(scratch)
        out.mkdir(parents=True, exist_ok=True)
        report, samples = judged(options, out)
    lines, counts = lines_by_sample(report), collections.Counter()
    undecided, failing = collections.defaultdict(list), collections.defaultdict(list)
    for number, sample in enumerate(samples):
        own, gaps = lines[number], gaps_of(sample, lines[number], report)
        failing[sample["name"]] += [each for each in own if each["verdict"] in ("wrong", "crash")]
        if not sample["has_raised"] and (gaps or any(each["judged"] for each in own)):
            counts[sample["name"]] += 1
            undecided[sample["name"]] += gaps[:1]
    for name, gaps in undecided.items():
        if gaps:
            print(f"UNDECIDED {name}: {len(gaps)} of {counts[name]}", *gaps[: options.shown], sep="\n    ")
    for name, own in failing.items():
        shown = [f"{each['call'][:200]}: {each['reason']}" for each in own[: options.shown]]
        if own:
            print(f"FAILS {name}: {len(own)} calls", *shown, sep="\n    ")
    total, left = counts.total(), sum(map(len, undecided.values()))
    share = f"{total - left} of {total} samples decided ({1 - left / max(total, 1):.1%})"
    print(
        f"{share}; {sum(map(bool, failing.values()))} entries fail; {len(samples) - total} samples left out"
    )


if __name__ == "__main__":
    main()
