"""Faults that one signal leads to, and that a blind search misses in the same number of calls."""

import re

import pytest

from support.campaign import Campaign
from support.kernels import BINDINGS
from support.targets import NEW, python_of

CALLS = 12_000


def solve(ulpfuzz, api, signal, dtypes=("float32",)):
    """The campaign that `signal` steers, once the blind one is seen to find nothing."""

    def campaign(feedback):
        return ulpfuzz.fuzz(api, calls=CALLS, dtypes=dtypes, max_elements=64, more=["--feedback", feedback])

    blind = campaign("none")
    assert (blind.totals["valid"], blind.above_suspect) == (CALLS, [])
    return campaign(signal)


def assert_passed_all_four_gates(campaign):
    finding = campaign.ranked("wrong")[0]
    assert "(x, 19, 5, 27)" in finding.call
    assert finding.elements() == 7


def test_blocks_of_a_stripped_extension(ulpfuzz):
    folder = ulpfuzz.add_extension("gated", "-s")
    campaign = solve(ulpfuzz, "gated.neg", "blocks")
    assert_passed_all_four_gates(campaign)
    assert campaign.ranked("wrong")[0].reproduce(kernels=folder).returncode == 1


@pytest.mark.parametrize(
    ("compiler", "flag"), [("g++", "--coverage"), ("clang++", "-fsanitize-coverage=inline-8bit-counters")]
)
def test_counters_of_an_instrumented_extension(ulpfuzz, compiler, flag):
    # With no runtime of clang's linked in, as its driver builds shared objects.
    ulpfuzz.add_extension("gated", flag, compiler=compiler)
    campaign = solve(ulpfuzz, "gated.neg", "counters")
    assert_passed_all_four_gates(campaign)
    assert campaign.totals["blocks"] == 0 < campaign.coverage["features"]["counters"]


def test_branches_within_one_line_of_python(ulpfuzz):
    assert_passed_all_four_gates(solve(ulpfuzz, "planted.neg_gated_in_python", "python"))


def test_error_that_peaks_in_a_narrow_band(ulpfuzz):
    campaign = solve(ulpfuzz, "planted.exp_errs_in_a_narrow_band", "numeric", dtypes=["float64"])
    (finding,) = campaign.ranked("wrong")
    assert abs(float(re.search(r"x = ([\d.]+)", finding.summary)[1]) - 1.2345) < 1e-7


@pytest.mark.parametrize(
    ("api", "shown"),
    [("at_size", "4099"), ("in_range", "9001"), ("at_product", "8383"), ("at_scalar", "0.731")],
)
def test_threshold_of_a_stock_extension(ulpfuzz, api, shown):
    ulpfuzz.add_extension("thresholds", "-s")

    def campaign(feedback, calls):
        return ulpfuzz.fuzz(f"thresholds.{api}", calls=calls, max_elements=50_000, feedback=feedback)

    assert campaign("none", 5000).above_suspect == []
    assert shown in campaign("comparisons", 500).ranked("wrong")[0].summary


def test_diff_prefers_the_op_whose_function_changed(ulpfuzz):
    def side(name, *flags):
        folder = ulpfuzz.add_extension("thresholds", "-s", *flags)
        ulpfuzz.write(name, f'#!/bin/sh\nPYTHONPATH="{folder}" exec "{python_of(NEW)}" "$@"')
        (ulpfuzz.folder / name).chmod(0o755)
        return f"torch@{ulpfuzz.folder / name}"

    def share_of_at_size(old, new, out):
        words = ("--jobs", 1, "--seed", 1, "--calls", 8000, "--max-elements", 64, "--feedback", "blocks")
        apis = ("--descriptions", BINDINGS, "--api", "thresholds.at_size", "--api", "thresholds.at_scalar")
        result = ulpfuzz.run("diff", old, new, "--out", out, *words, *apis)
        calls = {each["api"]: each["calls"] for each in Campaign(ulpfuzz.folder / out, result).report["apis"]}
        return calls["thresholds.at_size"] / calls["thresholds.at_scalar"]

    old = side("old")
    changed = share_of_at_size(old, side("new", "-DFAULTY_SIZE=4101"), "changed")
    assert changed > 2 * share_of_at_size(old, side("same"), "unchanged")


def test_a_known_crash_gets_less_of_the_campaign(ulpfuzz):
    def crashing_calls(feedback):
        more = ["--feedback", feedback]
        campaign = ulpfuzz.fuzz("planted.exp_segfaults_in_float64", calls=1500, dtypes=(), more=more)
        assert [each.rank for each in campaign.above_suspect] == ["crash"]
        return campaign.totals["calls"] - campaign.totals["valid"]

    assert 0 < 3 * crashing_calls("blocks") < crashing_calls("none")
