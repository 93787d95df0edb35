"""A corpus, a known-findings file and JUnit, as a CI job uses them."""

import xml.etree.ElementTree as ET

import pytest

from support.targets import NEW


@pytest.fixture(scope="module")
def campaign(new_program):
    program = new_program()
    campaign = program.fuzz(
        "torch.special.ndtr", "torch.tanh", calls=600, max_elements=64, more=["--save-corpus"]
    )
    campaign.known = program.folder / "known.toml"
    assert program.run("report", campaign.folder, "--write-known", campaign.known).returncode == 0
    return campaign


def gate(ulpfuzz, campaign, target, known):
    result = ulpfuzz.run(
        "replay",
        campaign.folder / "corpus.jsonl",
        "--target",
        target,
        "--known",
        known,
        "--junit",
        "gate.xml",
    )
    cases = ET.parse(ulpfuzz.folder / "gate.xml").iter("testcase")
    tags = {each.get("name"): [child.tag for child in each if child.tag != "system-out"] for each in cases}
    return result, {name: each for name, each in tags.items() if not name.startswith(("nested_", "sparse_"))}


def test_known_findings_pass_and_an_entry_that_no_longer_fails_is_reported(ulpfuzz, campaign):
    stale = "[[known]]\nop = 'tanh'\nceiling = 10\nreason = 'long mended'\n"
    known = ulpfuzz.write(
        "known.toml", (campaign.known.read_text() + stale).replace("\n", "\r\n").encode("utf-8-sig")
    )
    result, cases = gate(ulpfuzz, campaign, NEW, known)
    assert campaign.ranked("wrong")
    assert (result.returncode, cases) == (0, {"ndtr[float32]": ["skipped"], "tanh[float32]": []})
    (line,) = (each for each in result.stdout.splitlines() if each.startswith("No longer seen"))
    assert "long mended" in line


def test_new_fault_and_an_error_past_its_ceiling_fail(ulpfuzz, campaign):
    lines = [
        "ceiling = 1" if each.startswith("ceiling") else each
        for each in campaign.known.read_text().splitlines()
    ]
    result, cases = gate(
        ulpfuzz, campaign, ulpfuzz.add_release(), ulpfuzz.write("known.toml", "\n".join(lines))
    )
    assert (result.returncode, cases) == (1, {"ndtr[float32]": ["failure"], "tanh[float32]": ["failure"]})
    assert "past the ceiling of 1 at known.toml" in result.stdout


def test_tool_trouble_is_an_error(ulpfuzz, campaign):
    result, cases = gate(ulpfuzz, campaign, "torch@/bin/false", campaign.known)
    assert (result.returncode, cases) == (3, {"run": ["error"]})


def test_writing_again_keeps_the_file_as_it_was_edited(ulpfuzz, campaign):
    edited = "# Ours.\n" + campaign.known.read_text()
    assert (
        "Added 0"
        in ulpfuzz.run("report", campaign.folder, "--write-known", ulpfuzz.write("k.toml", edited)).stdout
    )
    assert (ulpfuzz.folder / "k.toml").read_text() == edited


def test_issue_is_drafted(ulpfuzz, campaign):
    finding = campaign.ranked("wrong")[0]
    draft = ulpfuzz.run("report", campaign.folder, "--issue", finding.id).stdout
    for part in (
        "nothing has been filed",
        "torch.special.ndtr(x)",
        finding.element["expected"],
        "torch 2.14.1 on cpu",
        "assert_close",
    ):
        assert part in draft
    assert f"did you mean '{finding.id}'?" in ulpfuzz.refusal(
        "report", campaign.folder, "--issue", finding.id[:-1]
    )
    assert finding.id in ulpfuzz.run("report", campaign.folder).stdout
