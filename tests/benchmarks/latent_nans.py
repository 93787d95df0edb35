"""Measures `fuzz --model` on models with a latent NaN, with each choice of signals, and on healthy models.

Run it from tests/, as `python3 -m benchmarks.latent_nans SECTION...`. A suite is a folder of models with a
`cases.jsonl`, in which a case's `op` is the op to blame, or null for a healthy model.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

from benchmarks.runs import progress, read_report, serious
from support.program import BUILT, repeated
from support.targets import NEW, OLD, in_mode, python_of

SUITE = Path(__file__).with_name("model_suite")
NAN_SIGNALS = ("margins", "gradients", "activations")
DRIFTING = ("short_sine", "clipped_tanh", "short_exponential")
PEERS = (OLD, in_mode("autocast", NEW), in_mode("compile", NEW))


def search(options, case, *words):
    with tempfile.TemporaryDirectory() as folder:
        command = [BUILT, "fuzz", "--model", options.suite / case["model"], "--args", case["args"]]
        command += [f"--range={each}" for each in case["ranges"]]
        command += ["--seed", options.seed, "--max-findings", 1, "--out", folder, *words]
        command += ["--calls", options.calls] if options.calls else ["--time", options.time]
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
        if not Path(folder, "report.json").exists():
            raise SystemExit(f"{case['model']}: {done.stderr}")
        report = read_report(Path(folder))
    first = next(iter(serious(report)), None)
    gaps = [each["reason"] for each in report["unjudged"]]
    progress(
        case["model"], report["totals"]["calls"], first["summary"] if first else report["outcome"], *gaps
    )
    return report


def cases_in(options, *, are_healthy):
    cases = map(json.loads, (options.suite / "cases.jsonl").read_text().splitlines())
    return [each for each in cases if (each["op"] is None) == are_healthy and options.only in each["model"]]


def recall(options, *words):
    cases = cases_in(options, are_healthy=False)
    reports = [(case, search(options, case, "--target", NEW, *words)) for case in cases]
    found = [(case, report, serious(report)[0]) for case, report in reports if serious(report)]
    return {
        "found": len(found),
        "of": len(cases),
        "op named": sum(finding["op"] == case["op"] for case, _, finding in found),
        "median runs": statistics.median([report["totals"]["calls"] for _, report, _ in found] or [0]),
        "most seconds": max((finding["found_at"] for _, _, finding in found), default=0),
        "missed": [case["model"] for case, report in reports if not serious(report)],
    }


def uniform(options):
    script = SUITE / "uniform.py"
    return json.loads(subprocess.check_output([python_of(NEW), "-B", script, options.suite]))


def ablation(options):
    left_out = [",".join(each for each in NAN_SIGNALS if each != out) for out in NAN_SIGNALS]
    choices = options.feedback or ["none", *NAN_SIGNALS, *left_out, "all"]
    return {each: recall(options, "--feedback", each) for each in choices}


def outcomes(options, targets, *words):
    cases = cases_in(options, are_healthy=True)
    reports = {each["model"]: search(options, each, *repeated("--target", targets), *words) for each in cases}
    return {
        name: [each["outcome"], each["model"]["comparisons"], round(each["model"]["worst_ratio"], 3)]
        for name, each in reports.items()
    }


def healthy(options):
    return outcomes(options, [NEW])


def peers(options):
    """Gives the outcome, the comparisons and the worst ratio of error to bound."""
    return {peer: outcomes(options, [NEW, peer], *options.more) for peer in options.peer or PEERS}


def drifts(options):
    """Gives the comparisons that it took to find each fault of drifting.py, or null."""
    figures = {}
    for feedback in options.feedback or ["none", "error", "margins,gradients", "margins,gradients,error"]:
        for name in DRIFTING:
            case = {"model": f"drifting.py:{name}", "args": "x: float32[2,32]", "ranges": ["-1:1"]}
            words = (*repeated("--target", [NEW, in_mode("no-onednn", NEW)]), "--feedback", feedback)
            report = search(options, case, *words)
            figures.setdefault(feedback, {})[name] = (
                report["model"]["comparisons"] if serious(report) else None
            )
    return figures


def main():
    sections = {each.__name__: each for each in (uniform, recall, ablation, healthy, peers, drifts)}
    parser = argparse.ArgumentParser(prog="python3 -m benchmarks.latent_nans", description=__doc__)
    parser.add_argument("sections", nargs="+", choices=sections)
    parser.add_argument("--suite", type=lambda text: Path(text).resolve(), default=SUITE)
    parser.add_argument("--only", default="", help="only the models whose names hold this text")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--time", default="60s", help="the budget for each model")
    parser.add_argument("--calls", type=int, help="a budget in runs, in the place of --time")
    parser.add_argument("--feedback", action="append", help="only these choices of signals")
    parser.add_argument("--peer", action="append", help="only these second targets")
    parser.add_argument("--mutate", dest="more", action="store_const", const=["--mutate"], default=[])
    options = parser.parse_args()
    for name in options.sections:
        print(name, json.dumps(sections[name](options), indent=1), flush=True)


if __name__ == "__main__":
    main()
