"""What a campaign leaves behind, and its exit status."""

import ast
import re

import pytest

from support.targets import NEW

FAULTY = "planted.log1p_rounds_one_plus_x"
COUNTS = ("calls", "valid", "judged", "blocks")


@pytest.fixture(scope="module")
def campaign(new_program):
    return new_program().fuzz(FAULTY, "torch.neg", calls=400, seed=7)


def test_report_names_the_run(campaign):
    assert (campaign.report["format"], campaign.report["seed"]) == (1, 7)
    (target,) = campaign.report["targets"]
    assert (target["name"], target["library"], target["device"]) == (NEW, "torch", "cpu")
    assert target["version"].startswith("2.14.1")


def test_totals_are_the_sums_over_apis(campaign):
    totals = campaign.totals
    assert totals["calls"] == 400 >= totals["valid"] >= totals["judged"] + totals["undecided"]
    assert totals["judged"] > 0
    assert totals["seconds"] > 0
    assert {api: each["reference"] for api, each in campaign.apis.items()} == {
        FAULTY: True,
        "torch.neg": True,
    }
    for count in COUNTS:
        assert sum(each[count] for each in campaign.apis.values()) == totals[count]


def test_finding_has_the_public_fields(campaign):
    finding = campaign.ranked("wrong")[0]
    assert re.fullmatch(r"log1p-[0-9a-f]{6}", finding.id)
    assert (finding.apis, finding.dtypes, finding.oracle) == ([FAULTY], ["float32"], "reference")
    assert (finding.failing, finding.passing) == ([NEW], [])
    assert finding.summary.startswith("returns")
    assert finding.reproducer == f"findings/{finding.id}.py"


def test_reproducers_import_only_the_library_and_the_kernel(campaign):
    scripts = [ast.parse((campaign.folder / each.reproducer).read_text()) for each in campaign.findings]
    imports = [node for script in scripts for node in ast.walk(script) if isinstance(node, ast.Import)]
    assert {name.name for node in imports for name in node.names} == {"planted", "torch"}


def test_closing_table_lists_the_findings_and_the_status_is_1(campaign):
    assert campaign.result.returncode == 1
    rows = [line.split()[:2] for line in campaign.result.stdout.splitlines()]
    assert campaign.above_suspect
    for finding in campaign.above_suspect:
        assert [finding.rank, finding.id] in rows


def test_id_is_the_same_with_another_seed(ulpfuzz, campaign):
    other = ulpfuzz.fuzz(FAULTY, calls=400, seed=8)
    assert {each.id for each in other.ranked("wrong")} == {each.id for each in campaign.ranked("wrong")}


@pytest.mark.parametrize(
    ("api", "fail_on", "status"),
    [
        (FAULTY, "none", 0),
        (FAULTY, "crash,regression", 0),
        ("planted.abs_overflows_by_squaring", "crash,edge", 1),
    ],
)
def test_fail_on_chooses_the_ranks(ulpfuzz, api, fail_on, status):
    campaign = ulpfuzz.fuzz(api, calls=200, more=["--fail-on", fail_on])
    assert campaign.above_suspect
    assert campaign.result.returncode == status


def test_default_folder_is_never_overwritten(ulpfuzz):
    (ulpfuzz.folder / "ulpfuzz-out").mkdir()
    earlier = ulpfuzz.write("ulpfuzz-out/report.json", "earlier")
    result = ulpfuzz.run("fuzz", "--target", NEW, "--api", "torch.neg", "--calls", 10, "--jobs", 1)
    assert "ulpfuzz-out-2/report.json" in result.stdout
    assert (ulpfuzz.folder / "ulpfuzz-out-2" / "report.json").exists()
    assert (ulpfuzz.folder / earlier).read_text() == "earlier"


def test_seed_and_calls_decide_the_findings(ulpfuzz):
    def outcome():
        # Not every API: a few have bugs that return uninitialised memory, which no seed decides.
        campaign = ulpfuzz.fuzz("torch.special.*", "torch.[a-c]*", calls=2000, dtypes=(), max_elements=64)
        # A few blocks depend on addresses.
        counts = {api: {**each, "blocks": None} for api, each in campaign.apis.items()}
        cases = [(campaign.folder / each.case).read_text() for each in campaign.findings]
        return (counts, campaign.report["findings"]), cases

    report, cases = outcome()
    assert cases
    assert outcome() == (report, cases)


def test_jobs_share_the_calls(ulpfuzz):
    campaign = ulpfuzz.fuzz(FAULTY, calls=600, more=["--jobs", 3])
    assert campaign.totals["calls"] == 600
    ids = [each.id for each in campaign.ranked("wrong")]
    assert len(ids) == len(set(ids)) > 0
