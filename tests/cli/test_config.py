"""Campaign files."""

import json

import pytest

from support.program import ROOT
from support.targets import NEW, NUMPY

CAMPAIGN = f"""\
target = "{NEW}"
api = ["torch.neg", "torch.abs"]
dtype = ["float32"]
calls = 50
seed = 3
jobs = 1
max_elements = 16
fail-on = "none"
out = "from-file"
"""


def test_file_sets_options_and_flags_win(ulpfuzz):
    config = ulpfuzz.write("campaign.toml", CAMPAIGN)
    result = ulpfuzz.run("fuzz", "--seed", 4, "--config", config, "--api", "torch.floor")
    assert result.returncode == 0, result.stderr
    report = json.loads((ulpfuzz.folder / "from-file" / "report.json").read_text())
    assert (report["targets"][0]["name"], report["totals"]["calls"]) == (NEW, 50)
    assert (report["seed"], [each["api"] for each in report["apis"]]) == (4, ["torch.floor"])


@pytest.mark.parametrize(
    ("right", "wrong", "line", "remedy"),
    [
        ("seed", "sede", 5, "did you mean 'seed'?"),
        ("float32", "flaot32", 3, "did you mean 'float32'?"),
        ("= 50", "= -5", 4, "whole number"),
        ("= 50", "= [5, 6]", 4, "one value"),
        ("= 50", "= 1979-05-27", 4, "a number"),
        ('"none"', "none", 8, 'key = "value"'),
    ],
)
def test_mistake_names_file_line_and_remedy(ulpfuzz, right, wrong, line, remedy):
    message = ulpfuzz.refusal("fuzz", "--config", ulpfuzz.write("c.toml", CAMPAIGN.replace(right, wrong)))
    assert f"c.toml:{line}:" in message
    assert remedy in message


@pytest.mark.parametrize(
    "file", sorted((ROOT / "configs" / "campaigns").iterdir()), ids=lambda each: each.stem
)
def test_shipped_file_runs(ulpfuzz, file):
    brief = ("--api", "numpy.floor", "--calls", 20, "--max-elements", 8, "--jobs", 1)
    words = ("--config", ulpfuzz.write("c.toml", file.read_text().replace("large = true", "")))
    result = ulpfuzz.run("fuzz", *words, "--target", NUMPY, *brief)
    assert result.returncode == 0, result.stderr


def test_target_in_other_letter_case(ulpfuzz):
    config = ulpfuzz.write("c.toml", f'Target = "NumPy:CPU@{NUMPY.partition("@")[2]}"\nCALLS = 20')
    assert ulpfuzz.run("fuzz", "--config", config, "--api", "numpy.floor").returncode == 0


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('fail_on = "wrong"', "'fail-on' is given on line 8 too"),
        ("Calls = 5", "'calls' is given on line 10 too"),
        ('like = "torch.softmax"', "c.toml:10: fuzz has no option 'like'"),
    ],
)
def test_key_that_would_be_ignored_is_refused(ulpfuzz, line, words):
    assert words in ulpfuzz.refusal("fuzz", "--config", ulpfuzz.write("c.toml", CAMPAIGN + line))


def test_empty_list_of_ranks_is_refused(ulpfuzz):
    assert '"none"' in ulpfuzz.refusal("fuzz", "--config", ulpfuzz.write("c.toml", "fail-on = []"))


def test_other_command_takes_a_campaigns_file_and_says_what_it_leaves_out(ulpfuzz):
    result = ulpfuzz.run(
        "apis", "--config", ROOT / "configs" / "campaigns" / "merge-gate.toml", "--api", "torch.neg"
    )
    assert result.returncode == 0
    assert "apis has no option 'calls', so it is left out" in result.stderr


def test_values_as_people_write_them(ulpfuzz):
    home = ulpfuzz.folder / "home"
    home.mkdir()
    ulpfuzz.write("home/k.toml", "")
    ulpfuzz.environment["HOME"] = str(home)
    text = 'out = "~/night"\nknown = "~/k.toml"\ntime = "1d 1h30m"\ntimeout = "5mins"\n'
    text += 'dtype = ["half", "torch.float32", "FP64"]'
    config = ulpfuzz.write("c.toml", text)
    result = ulpfuzz.run(
        "fuzz",
        "--config",
        config,
        "--junit=~/j.xml",
        "--target",
        NUMPY,
        "--api",
        "numpy.floor",
        "--calls",
        200,
    )
    assert result.returncode == 0, result.stderr
    assert {each.name for each in ulpfuzz.folder.iterdir()} == {"home", "c.toml"}
    assert (home / "j.xml").exists()
    report = json.loads((home / "night" / "report.json").read_text())
    assert {each["dtype"] for each in report["matrix"]} == {"float16", "float32", "float64"}
