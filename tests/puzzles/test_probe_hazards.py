"""The block probe under kernels that could upset it. All of them are sound."""

import pytest

SAFE = {
    "in_handler": 0,
    "in_openmp": 1,
    "in_deaf_thread": 2,
    "after_child": 3,
    "with_own_trap_handler": 5,
    "by_constant_in_code": None,
}


@pytest.fixture(scope="module")
def program(new_program):
    program = new_program()
    program.add_extension("hazards", "-fopenmp", "-pthread")
    return program


@pytest.fixture(scope="module")
def campaign(program):
    return program.fuzz(*(f"hazards.{name}" for name in SAFE), calls=300)


def test_results_are_right_and_no_worker_dies(campaign):
    assert campaign.totals["valid"] == campaign.totals["calls"] == 300
    assert (campaign.findings, campaign.totals["unconfirmed"], campaign.coverage["notes"]) == ([], 0, [])


@pytest.mark.parametrize("copy", [copy for copy in SAFE.values() if copy is not None])
def test_blocks_are_seen_in_handlers_threads_and_children(campaign, copy):
    (row,) = [each for each in campaign.functions() if f"negate<{copy}>" in each["function"]]
    assert 2 < int(row["reached"]) <= int(row["blocks"])


def test_worker_that_cannot_catch_traps_loses_the_probe_and_no_call(program):
    campaign = program.fuzz("hazards.with_traps_blocked_behind_libc", calls=100)
    assert (campaign.totals["valid"], campaign.findings) == (100, [])
    (note,) = campaign.coverage["notes"]
    assert "no more block coverage" in note
    assert note in campaign.result.stdout


def test_crash_that_needs_the_probe_is_no_finding(program):
    campaign = program.fuzz("hazards.unless_code_is_changed", calls=100, max_elements=3)
    assert campaign.totals["valid"] < 100
    assert campaign.totals["unconfirmed"] > 0
    assert (campaign.findings, campaign.result.returncode) == ([], 0)


def test_counters_of_a_large_object_are_pinned_on_their_calls(program):
    campaign = program.fuzz("hazards.among_many_counters", calls=300, more=["--feedback", "counters"])
    assert campaign.totals["calls"] == 300
    assert campaign.coverage["features"]["counters"] == campaign.coverage["corpus"] == 8
