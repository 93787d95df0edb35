"""Every shipped description against a real PyTorch."""

import json
import re

import pytest

from support.program import ROOT
from support.targets import NEW

BINDING_FILES = sorted((ROOT / "configs" / "bindings" / "torch").glob("*.ulp"))
CALLS = 100
# A wrong formula fails on ordinary values, and so in most calls. A library's bug needs its trigger.
MOST_FAILURES = 15
# The triggers of these bugs are common: a left tail, poles, float64, and large arguments.
OFTEN_WRONG_IN_PYTORCH = {"ndtr", "trigamma", "bessel_j0", "bessel_j1", "soft_margin_loss"}


@pytest.fixture(scope="module")
def sections(new_program):
    """The lines that `describe check` prints for each op."""
    program = new_program()
    everything = program.write("all.ulp", "\n".join(each.read_text() for each in BINDING_FILES))
    result = program.run(
        "describe", "check", everything, "--target", NEW, "--calls", CALLS, "--max-elements", 64
    )
    assert result.returncode in (0, 1), result.stderr
    found = dict(re.findall(r"^(\w+): (.*\n(?:  .*\n)*)", result.stdout, re.MULTILINE))
    assert set(found) >= {
        row["op"] for row in json.loads(program.run("apis", "--json", "--described-only").stdout)
    }
    return found


def figure(pattern, text):
    found = re.search(pattern, text)
    return float(found[1]) if found else 0


def test_calls_are_accepted(sections):
    shares = {op: figure(r"([\d.]+)% accepted", text) for op, text in sections.items()}
    assert {op: sections[op] for op, share in shares.items() if share < 80} == {}
    assert sum(shares.values()) / len(shares) >= 95
    assert [text for text in sections.values() if "no call  of" in text] == []


def test_results_are_judged(sections):
    # So few samples say nothing of a sampler.
    sections = {op: text for op, text in sections.items() if "manual_seed" not in text}
    assert {op: text for op, text in sections.items() if figure(r"([\d.]+)% judged", text) < 30} == {}


def test_formulas_agree_with_the_library(sections):
    failing = {op for op, text in sections.items() if figure(r"failed +(\d+) times", text) > MOST_FAILURES}
    assert {op: sections[op] for op in failing - OFTEN_WRONG_IN_PYTORCH} == {}
