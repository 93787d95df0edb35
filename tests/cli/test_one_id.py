"""Every command gives one buggy call the same verdict and the same id."""

import json

import pytest

from support.targets import NEW

# The planted kernel replaces PyTorch's own in the dispatcher, where a recording does not look inside it.
PLANTED = """
import torch


def sinh(x):
    y = torch.sinh(x, out=torch.empty(x.shape, dtype=x.dtype))
    return torch.where((x > 0.5) & (x < 50), 1.5 * y, y)


library = torch.library.Library("aten", "IMPL")
library.impl("sinh", sinh, "CPU")
"""
# The call is long and strided, and the bug needs neither.
SCRIPT = "import torch\ntorch.sinh(torch.linspace(1, 4, 600).reshape(20, 30).t())\n"
KERNEL = "import torch\ndef kernel(x):\n    return torch.sinh(x)\n"
SEARCH = ("--dtype", "float32", "--calls", 300, "--jobs", 1, "--max-elements", 256, "--oracle", "reference")
SINH = ("--api", "torch.sinh", "--max-steps", 1, *SEARCH)


@pytest.fixture(scope="module")
def reports(new_program):
    ulpfuzz = new_program()
    planted = ulpfuzz.add_release(PLANTED)
    on_it = ("--target", planted)
    ulpfuzz.write("script.py", SCRIPT)
    ulpfuzz.write("kernel.py", KERNEL)
    ulpfuzz.run("fuzz", "--out", "sound", "--target", NEW, *SINH, "--save-corpus")
    check = ("check", "kernel.py:kernel", "--like", "torch.sinh", *on_it, *SEARCH)
    commands = {
        "fuzz": ("fuzz", *on_it, *SINH),
        "diff": ("diff", NEW, planted, *SINH),
        "diff of a script": ("diff", NEW, planted, "--calls", 20, "--", "script.py"),
        "judge": ("judge", *on_it, "script.py"),
        "sweep": ("sweep", "torch.sinh", *on_it, "--dtype", "float32", "--range=1:1.01"),
        "replay": ("replay", "judge", *on_it),
        "replay of a corpus": ("replay", "sound/corpus.jsonl", *on_it),
        "check": check,
        "check --replay": (*check, "--replay", "check"),
    }
    reports = {}
    for name, (command, *words) in commands.items():
        out = name.replace(" ", "")
        result = ulpfuzz.run(command, "--out", out, *words)
        assert result.returncode == 1, f"{name}: {result.stdout}{result.stderr}"
        reports[name] = json.loads((ulpfuzz.folder / out / "report.json").read_text())
    return reports


def test_one_verdict_and_one_id(reports):
    seen = {
        name: [(each["id"], each["oracle"], each["symptom"]) for each in report["findings"]]
        for name, report in reports.items()
    }
    # The released version gives this id under `fuzz`.
    assert seen == {name: [("sinh-d024df", "reference", "value")] for name in reports}


def test_it_is_a_regression_only_where_something_passed_before(reports):
    regressions = {name for name, report in reports.items() if report["findings"][0]["rank"] == "regression"}
    assert regressions == {"diff", "diff of a script", "replay of a corpus"}


def test_judge_shows_the_call_as_the_script_made_it(reports):
    assert reports["judge"]["findings"][0]["conditions"] == ["long", "strided"]
