"""Campaigns over all of PyTorch: recall, false alarms, validity, and what coverage says about findings."""

import random
import statistics
from collections import Counter

from benchmarks.audit import audit_all
from benchmarks.known_bugs import BUGS, recall, seconds_to_find
from benchmarks.opinfo_blocks import blocks_of, opinfo_baseline
from benchmarks.runs import campaign, serious

VERSIONS = ("2.5.1", "2.14.1")
AUDITED = 60


def ranks_of(values):
    """Ties share their mean rank."""
    counts = Counter(values)
    ranks, below = {}, 0
    for value in sorted(counts):
        ranks[value] = below + counts[value] / 2
        below += counts[value]
    return [ranks[each] for each in values]


def spearman(first, second):
    return round(statistics.correlation(ranks_of(first), ranks_of(second)), 2)


def figures_of(report):
    described = [each for each in report["apis"] if each["source"] == "description"]
    total = {
        name: sum(each[name] for each in described) for name in ("calls", "near_misses", "valid", "undecided")
    }
    findings = Counter(api for each in serious(report) for api in each["apis"])
    called = [each for each in report["apis"] if each["calls"] > 0]
    counts = [findings[each["api"]] for each in called]
    return {
        **{name: round(report["totals"][name]) for name in ("seconds", "calls", "judged", "blocks")},
        "apis_judged": sum(each["judged"] > 0 for each in report["apis"]),
        "described_valid": round(total["valid"] / (total["calls"] - total["near_misses"]), 4),
        "described_undecided": round(total["undecided"] / total["valid"], 4),
        "findings": Counter(each["rank"] for each in report["findings"]),
        # Over APIs. Calls are the control: an API that is called more has more of both.
        "spearman_with_findings": {
            name: spearman([each[name] for each in called], counts) for name in ("blocks", "calls")
        },
    }


def measure(out, seed, scale):
    seconds = 1800 * scale
    reports = {
        version: campaign(out / f"torch-{version}", seconds, "--target", f"torch@{version}", "--seed", seed)
        for version in VERSIONS
    }
    findings = {version: serious(report, within=seconds) for version, report in reports.items()}
    found = {}
    for bug in BUGS:
        if affected := [each for each in VERSIONS if each in bug["bad_versions"]]:
            times = [seconds_to_find(bug, findings[each], each) for each in affected]
            found[bug["id"]] = min((each for each in times if each is not None), default=None)
    # What a reader is shown: one that repeats another's cause is listed under that one.
    pool = [
        (each, reports[version]) for version in VERSIONS for each in findings[version] if not each["repeats"]
    ]
    sample = random.Random(seed).sample(pool, min(AUDITED, len(pool)))
    newest = VERSIONS[-1]
    return {
        "seconds_each": seconds,
        "campaigns": {version: figures_of(report) for version, report in reports.items()},
        "libtorch_cpu_blocks": {
            "campaign": blocks_of(out / f"torch-{newest}"),
            "opinfo": opinfo_baseline(f"torch@{newest}"),
        },
        "recall": recall(found),
        "audit": [
            {"version": report["targets"][0]["version"], "id": finding["id"], "holds": holds, "by": evidence}
            for (finding, report), (holds, evidence) in zip(sample, audit_all(sample))
        ],
    }
