"""APIs that nobody described, and calls that are invalid on purpose."""

import json
import os
import re
import subprocess

import pytest

from support.program import ROOT
from support.targets import NEW, OLD, python_of

# Stands for a later release: functions that ulpfuzz has never heard of, in a namespace that it lists.
NEWCOMERS = """
import os, sys, torch

# A build with no sample tables.
sys.modules["torch.testing._internal.common_methods_invocations"] = None

def needs_three_columns_each(x: torch.Tensor, weight: torch.Tensor, flip: bool = False):
    if x.dim() != 2 or weight.dim() != 1:
        raise ValueError("needs a matrix and a vector")
    if x.shape[1] != 3 * len(weight):
        raise ValueError(f"expected {3 * len(weight)} columns, but got {x.shape[1]}")
    return x.flip(0) * weight.sum() if flip else x * weight.sum()

def forgets_strides(x: torch.Tensor):
    return x + (0 if x.is_contiguous() else 1000)

def dies_on_long_rows(x: torch.Tensor):
    if x.shape[-1] > 40:
        os.abort()
    return x + 1

def leaves_a_file(x: torch.Tensor):
    open("left-behind", "w").close()
    return x + 1

def refuses_all(x: torch.Tensor):
    raise RuntimeError("only on Tuesdays")

for each in (needs_three_columns_each, forgets_strides, dies_on_long_rows, leaves_a_file, refuses_all):
    each.__module__ = "torch.special"
    setattr(torch.special, each.__name__, each)
"""
NEWCOMER_APIS = [f"torch.special.{name}" for name in re.findall(r"^def (\w+)", NEWCOMERS, re.MULTILINE)]


@pytest.fixture(scope="module")
def later_release(new_program):
    program = new_program()
    program.write("sitecustomize.py", NEWCOMERS)
    program.environment["PYTHONPATH"] = f"{program.folder}{os.pathsep}{program.environment['PYTHONPATH']}"
    # A survey of every namespace would take a minute.
    dialect = program.use_installed_copy() / "configs" / "dialects" / "torch.toml"
    only_one = re.sub(r"namespaces = \[[^]]*]", 'namespaces = ["torch.special"]', dialect.read_text())
    dialect.write_text(only_one)
    program.environment["XDG_CACHE_HOME"] = str(program.folder / "cache")
    return program


@pytest.fixture(scope="module")
def newcomers(later_release):
    campaign = later_release.fuzz(*(each[:-1] + "*" for each in NEWCOMER_APIS), calls=4000, oracles=[])
    assert set(NEWCOMER_APIS) <= set(campaign.apis)
    return campaign


def valid_share(row):
    return row["valid"] / (row["calls"] - row["near_misses"])


def test_new_api_is_repaired_from_its_errors_and_judged(newcomers):
    row = newcomers.apis["torch.special.needs_three_columns_each"]
    assert (row["source"], row["reference"]) == ("signature", False)
    assert valid_share(row) > 0.9
    assert row["judged"] > 10
    assert [each for each in newcomers.findings if "needs" in each.op] == []


def test_inferred_description_holds_the_multiple_and_can_be_kept(later_release):
    result = later_release.run("describe", "infer", "torch.special.needs_three_columns_each", "--target", NEW)
    assert result.returncode == 0, result.stderr
    assert re.search(
        r"tensor\(t, \[n1, 3 \* n2\]\)\n.*tensor\(t, \[n2\]\)\n.*one_of\(false, true\)", result.stdout
    )
    kept = later_release.write("kept.ulp", result.stdout)
    checked = later_release.run("describe", "check", kept, "--target", NEW, "--calls", 50)
    assert "100.0% accepted" in checked.stdout, checked.stdout + checked.stderr


def test_unknown_apis_disagreement_is_suspect_and_its_death_misuse(newcomers, later_release):
    ranks = {(each.apis[0].rpartition(".")[2], each.rank, each.relation) for each in newcomers.findings}
    assert {("forgets_strides", "suspect", "layout"), ("dies_on_long_rows", "misuse", None)} <= ranks
    death = next(each for each in newcomers.findings if "dies" in each.op)
    replayed = later_release.run("replay", newcomers.folder / death.case, "--target", NEW)
    assert "FAILS" in replayed.stdout, replayed.stderr


def test_saved_case_cannot_name_just_any_function(newcomers, later_release):
    death = next(each for each in newcomers.findings if "dies" in each.op)
    text = (newcomers.folder / death.case).read_text().replace(death.apis[0], "torch.os.getpid")
    assert "discovery does not list" in later_release.refusal(
        "replay", later_release.write("case.json", text)
    )


def test_report_says_what_was_never_valid_and_why(newcomers):
    reasons = {each["api"]: each["reason"] for each in newcomers.report["never_valid"]}
    assert "only on Tuesdays" in reasons["torch.special.refuses_all"]
    assert "torch.special.forgets_strides" not in reasons


def test_unknown_calls_run_in_a_scratch_folder(newcomers, later_release):
    assert newcomers.apis["torch.special.leaves_a_file"]["valid"] > 0
    assert not (later_release.folder / "left-behind").exists()


def test_listing_has_sources_and_nothing_denied(ulpfuzz):
    rows = {row["api"]: row for row in json.loads(ulpfuzz.run("apis", "--json", "--target", NEW).stdout)}
    assert rows["torch.exp"]["source"] == "description"
    assert (rows["torch.nn.LSTMCell"]["op"], rows["torch.nn.LSTMCell"]["source"]) == (None, "samples")
    assert "reference" not in rows["torch.ops.aten.add"]["oracles"]
    assert {row["source"] for row in rows.values()} == {"description", "samples", "docs", "signature"}
    assert not {
        "torch.save",
        "torch.load",
        "torch.from_file",
        "torch.manual_seed",
        "torch.set_num_threads",
    } & set(rows)
    assert "global state" in ulpfuzz.refusal("fuzz", "--target", NEW, "--api", "torch.from_file")


def test_real_apis_are_mostly_valid_after_learning(ulpfuzz):
    apis = (
        "torch.nn.Conv2d",
        "torch.nn.GRUCell",
        "torch.conv_tbc",
        "torch.ops.aten.addmm",
        "torch._foreach_add",
    )
    campaign = ulpfuzz.fuzz(*apis, calls=2000, oracles=["metamorphic"], dtypes=[])
    assert {
        api for api in apis if valid_share(campaign.apis[api]) > 0.6 and campaign.apis[api]["judged"]
    } == set(apis)


def test_examples_may_not_write_files(tmp_path):
    script = "import sys, survey; sys.addaudithook(survey.refuse_effects); open('x', 'w')"
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "backends" / "worker")}
    result = subprocess.run(
        [python_of(NEW), "-B", "-c", script],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert "PermissionError: an example may not use open" in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_near_miss_that_kills_is_misuse_and_does_not_fail_the_run(ulpfuzz):
    campaign = ulpfuzz.fuzz("torch.nn.functional.pixel_shuffle", calls=10000, targets=[OLD], max_elements=16)
    assert 0 < campaign.totals["near_misses"] <= campaign.totals["calls"] / 12
    assert {each.rank for each in campaign.findings} == {"misuse"}
    assert campaign.result.returncode == 0
    death = next(each for each in campaign.findings if "SIGFPE" in each.summary)
    assert "in the place of" in death.summary
    assert death.reproduce(OLD).returncode < 0
    assert death.reproduce(NEW).returncode == 0
    assert "FAILS" in ulpfuzz.run("replay", campaign.folder / death.case, "--target", OLD).stdout


def test_empty_tensor_has_no_storage_to_hide_a_read(ulpfuzz):
    campaign = ulpfuzz.fuzz("torch.lu_unpack", calls=6000, targets=[OLD], max_elements=16, oracles=["crash"])
    death = next(each for each in campaign.findings if "pivots made int32[0]" in each.summary)
    assert (death.rank, "SIGSEGV" in death.summary) == ("misuse", True)
    assert death.reproduce(OLD).returncode < 0
