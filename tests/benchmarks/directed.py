"""Recall on the known bugs, where a campaign is told each one's API."""

from benchmarks.known_bugs import BUGS, recall, seconds_to_find
from benchmarks.runs import RefusedError, campaign, progress, python_with_torch, serious


def measure(out, seed, scale):
    seconds = 20 * scale
    found = {}
    for bug in BUGS:
        version = bug["bad_versions"][-1]
        python_with_torch(version)
        words = ["--target", f"torch@{version}", "--api", bug["api"], "--seed", seed]
        try:
            findings = serious(campaign(out / "directed" / f"{bug['api']}-{version}", seconds, *words))
        except RefusedError as refusal:
            progress(refusal)
            findings = []
        found[bug["id"]] = seconds_to_find(bug, findings, version)
        progress(bug["id"], found[bug["id"]])
    versions = sorted({bug["bad_versions"][-1] for bug in BUGS})
    return {"versions": versions, "seconds_each": seconds, **recall(found)}
