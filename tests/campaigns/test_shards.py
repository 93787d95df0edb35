"""--shard, and `report` of several folders."""

import shutil
import xml.etree.ElementTree as xml

import pytest

from support.many_faults import many_faults, ops_found, report_in
from support.program import ROOT
from support.targets import NUMPY


@pytest.fixture(scope="module")
def shards(new_program):
    program = new_program()
    for number in (1, 2, 3):
        result = program.run(
            *many_faults(program, 7, 5), "--calls", 200, f"--shard={number}/3", f"--out=s{number}"
        )
        assert result.returncode == 1, result.stderr
    return program


def merged(program, *words, status=0):
    shutil.rmtree(program.folder / "all", ignore_errors=True)
    result = program.run("report", *words, "--out", "all")
    assert result.returncode == status, result.stderr
    return report_in(program.folder / "all"), result.stdout


def test_shards_share_no_api_and_merge_into_the_whole(shards):
    parts = [report_in(shards.folder / f"s{number}") for number in (1, 2, 3)]
    apis = sorted(api["api"] for part in parts for api in part["apis"])
    assert apis == [f"many_faults.kernel_{i}" for i in range(7)]
    whole, _ = merged(shards, "s1", "s2", "s3", "./s1/report.json")
    assert [each["api"] for each in whole["apis"]] == apis
    assert (whole["totals"]["calls"], ops_found(whole)) == (600, [0, 1, 2, 3, 4])
    blocks = [part["totals"]["blocks"] for part in parts]
    assert max(blocks) <= whole["totals"]["blocks"] < 1.5 * max(blocks)
    assert whole["coverage"]["timeline"][-1]["blocks"] == whole["totals"]["blocks"]
    assert shards.run("replay", "all", "--target", NUMPY, "--descriptions", "many.ulp").returncode == 1


def test_missing_shard_is_named(shards):
    assert "missing: 2/3" in merged(shards, "s1", "s3")[1]


def test_one_finding_of_two_runs_is_listed_once_with_both_targets(shards):
    other = f"{NUMPY}/bin/python"
    shards.run(*many_faults(shards, 7, 5, other), "--seed", 2, "--calls", 400, "--out", "other")
    whole, listing = merged(shards, "s1", "s2", "s3", "other")
    wrong = [each for each in whole["findings"] if each["rank"] == "wrong"]
    assert [(each["op"], each["failing"]) for each in wrong] == [
        (f"neg{i}", [NUMPY, other]) for i in range(5)
    ]
    assert listing.count(wrong[0]["id"]) == 1


def test_merged_report_is_a_gate(shards):
    merged(
        shards,
        "s1",
        "s2",
        "s3",
        "--fail-on",
        "wrong",
        "--junit",
        "all.xml",
        "--write-known",
        "k.toml",
        status=1,
    )
    assert len(xml.parse(shards.folder / "all.xml").findall(".//failure")) == 5
    merged(shards, "s1", "s2", "s3", "--fail-on", "wrong", "--known", "k.toml")


def test_shard_with_nothing_in_it_passes(ulpfuzz):
    assert ulpfuzz.run(*many_faults(ulpfuzz, 1, 1), "--shard", "2/2").returncode == 0


@pytest.mark.parametrize(
    ("shard", "words"), [("2", "like 2/4"), ("0/4", "from 1 to 4"), ("1/5000", "to 1000")]
)
def test_bad_shard(ulpfuzz, shard, words):
    assert words in ulpfuzz.refusal("fuzz", "--shard", shard)


def test_folder_with_no_database_merges_whole(shards):
    earlier = ROOT / "tests" / "fixtures" / "c832f96" / "compiled"
    before = report_in(earlier)
    whole, listing = merged(shards, earlier, "s1")
    assert before["findings"]
    for finding in before["findings"]:
        assert any(finding.items() <= each.items() for each in whole["findings"])
        for file in (finding["reproducer"], finding["case"]):
            assert (shards.folder / "all" / file).read_text() == (earlier / file).read_text()
    assert whole["totals"]["calls"] == before["totals"]["calls"] + 200
    assert "widest run alone" in listing
