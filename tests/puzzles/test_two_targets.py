"""With two targets, a finding says which is wrong, and whether that is new."""

import pytest

from support.targets import NEW, OLD


@pytest.mark.parametrize(
    ("kernel", "oracle", "rank", "failing", "passing"),
    [
        ("neg_wrong_on_new_versions", "reference", "regression", NEW, OLD),
        ("neg_raises_on_new_versions", "differential", "regression", NEW, OLD),
        ("neg_wrong_on_old_versions", "reference", "wrong", OLD, NEW),
    ],
)
def test_blame_goes_by_version_and_not_by_order(ulpfuzz, kernel, oracle, rank, failing, passing):
    campaign = ulpfuzz.fuzz(f"planted.{kernel}", calls=60, targets=[NEW, OLD])
    assert campaign.result.returncode == 1
    finding = campaign.ranked(rank)[0]
    assert (finding.oracle, finding.failing, finding.passing) == (oracle, [failing], [passing])
    assert finding.elements() == 1
    assert finding.reproduce(failing).returncode == 1
    assert finding.reproduce(passing).returncode == 0


def test_two_faults_in_one_call_keep_their_own_versions(ulpfuzz):
    campaign = ulpfuzz.fuzz("planted.neg_wrong_twice_on_old_versions", calls=400, targets=[OLD, NEW])
    signs = {(each.float32s()[0] > 0, tuple(each.failing)) for each in campaign.ranked("wrong")}
    assert signs == {(True, (OLD, NEW)), (False, (OLD,))}


def test_disagreement_that_no_formula_settles_is_suspect(ulpfuzz):
    campaign = ulpfuzz.fuzz(
        "planted.scramble_*",
        calls=200,
        targets=[OLD, NEW],
        dtypes=["int32"],
        more=["--allow-unjudged", "results"],
    )
    assert campaign.result.returncode == 0
    assert {each["what"] for each in campaign.report["unjudged"]} == {"results"}
    (finding,) = campaign.findings
    assert (finding.oracle, finding.rank, finding.elements()) == ("differential", "suspect", 1)
    assert (finding.reproduce(OLD).returncode, finding.reproduce(NEW).returncode) == (0, 1)


def test_differential_oracle_alone_sees_a_wrong_value(ulpfuzz):
    campaign = ulpfuzz.fuzz(
        "planted.neg_wrong_on_new_versions", calls=60, targets=[OLD, NEW], oracles=["differential"]
    )
    assert {(each.oracle, each.rank) for each in campaign.findings} == {("differential", "suspect")}
