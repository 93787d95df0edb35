import json

import pytest

from support.campaign import Campaign
from support.kernels import BINDINGS
from support.targets import NEW, OLD


@pytest.fixture(scope="module")
def campaign(new_program):
    return new_program().fuzz("planted.neg_wrong_on_old_versions", calls=40, targets=[OLD])


@pytest.fixture
def finding(campaign):
    return campaign.ranked("wrong")[0]


def replay(ulpfuzz, what, *arguments):
    return ulpfuzz.run("replay", what, "--descriptions", BINDINGS, *arguments)


def test_folder_is_replayed_on_each_target(ulpfuzz, campaign, finding):
    result = replay(ulpfuzz, campaign.folder, "--target", OLD, "--target", NEW, "--out", "again")
    assert result.returncode == 1
    assert [finding.id, "FAILS", "passes"] in [line.split()[:3] for line in result.stdout.splitlines()]
    assert f"{finding.id}: the first bad version is 2.5.1, and no older one" in result.stdout
    assert "it is fixed in 2.14.1" in result.stdout
    again = Campaign(ulpfuzz.folder / "again", result)
    assert [(each.id, each.failing, each.passing) for each in again.findings] == [
        (each.id, [OLD], [NEW]) for each in campaign.findings
    ]


def test_mended_finding_passes_and_leaves_no_files(ulpfuzz, campaign, finding):
    result = replay(ulpfuzz, campaign.folder / finding.reproducer, "--target", NEW)
    assert result.returncode == 0
    assert [finding.id, "passes"] in [line.split()[:2] for line in result.stdout.splitlines()]
    assert list(ulpfuzz.folder.iterdir()) == []


def test_mistyped_id_gets_the_nearest(ulpfuzz, campaign, finding):
    assert f"did you mean '{finding.id}'?" in ulpfuzz.refusal("replay", campaign.folder / finding.id[:-1])


def test_forgotten_descriptions_are_asked_for(ulpfuzz, campaign):
    assert "--descriptions" in ulpfuzz.refusal("replay", campaign.folder)


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda case: case.update(format=99), "upgrade"),
        (lambda case: case.update(steps=[]), "no step"),
        (lambda case: case.update(inputs=[]), "names no tensor"),
        (lambda case: case["inputs"][0].update(bytes="00"), "do not fill"),
        (lambda case: case["inputs"][0].update(bytes="zzzzzzzz"), "not hexadecimal"),
        (lambda case: case["inputs"][0].update(dtype="float33"), "dtype"),
        (lambda case: case["inputs"][0].update(shape=[1 << 22] * 4), "limit"),
        (lambda case: case["inputs"][0].update(name="x = 1; y"), "no plain name"),
        (lambda case: case["steps"][0]["arguments"].update(x="text"), "do not fit"),
    ],
)
def test_damaged_case_is_refused(ulpfuzz, campaign, finding, damage, reason):
    case = json.loads((campaign.folder / finding.case).read_text())
    damage(case)
    file = ulpfuzz.write("case.json", json.dumps(case))
    line = ulpfuzz.refusal("replay", file, "--descriptions", BINDINGS, "--target", NEW)
    assert file in line
    assert reason in line
