"""An out-of-tree PyTorch device, on the double in puzzles/kernels/device_double.py."""

import json

import pytest

from support.campaign import Campaign
from support.targets import NEW

DOUBLE = NEW.replace("@", ":testdouble@")
IMPORT = ("--import", "device_double")
TRAINING = """
import torch
model = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.Tanh(), torch.nn.Linear(16, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
error = model(torch.randn(4, 8)) - torch.randn(4, 1)
(error * error).mean().backward()
optimizer.step()
assert error.device.type == "testdouble"
"""


def campaign_of(ulpfuzz, faults, command, apis, *more):
    ulpfuzz.environment["DEVICE_DOUBLE"] = faults
    targets = ("--target", DOUBLE) if command == "fuzz" else (NEW, DOUBLE)
    words = [word for api in apis for word in ("--api", f"torch.{api}")]
    small = ("--jobs", 1, "--max-elements", 64, "--max-steps", 1, "--feedback", "none", "--described-only")
    result = ulpfuzz.run(command, *targets, *IMPORT, *words, *small, "--out", "out", *more)
    return Campaign(ulpfuzz.folder / "out", result)


@pytest.mark.parametrize("views", ["", "views-copy"])
def test_fuzz_finds_the_planted_faults_and_no_other(ulpfuzz, views):
    faults = f"{views} wrong-tanh neg-writes-its-input narrows"
    apis = ("tanh", "neg", "exp", "Tensor.mul_", "sin")
    oracles = ("--oracle", "reference", "--oracle", "memory")
    dtypes = ("--dtype", "float32", "--dtype", "float64")
    campaign = campaign_of(ulpfuzz, faults, "fuzz", apis, "--calls", 1500, *oracles, *dtypes)
    assert {each.apis[0] for each in campaign.above_suspect} == {"torch.tanh", "torch.neg"}
    assert any("changes its input" in each.summary for each in campaign.findings)
    assert not any("reproducer did not fail" in each.summary for each in campaign.findings)
    assert ("each input is a dense copy" in campaign.result.stdout) == bool(views)
    assert campaign.apis["torch.Tensor.mul_"]["judged"] > 0
    assert campaign.apis["torch.sin"]["not_implemented"] > 0
    narrowed = [each for each in campaign.report["matrix"] if each["dtype"] == "float64"]
    assert any("holds no float64 (it comes back as float32)" in each["refusal"] for each in narrowed)


def test_diff_finds_the_fault_and_takes_a_missing_op_for_no_finding(ulpfuzz):
    more = ("--calls", 200, "--dtype", "float32", "--oracle", "reference", "--oracle", "differential")
    campaign = campaign_of(ulpfuzz, "wrong-tanh", "diff", ("tanh", "exp", "sin"), *more)
    assert campaign.result.returncode == 1
    assert {(each.apis[0], each.rank) for each in campaign.findings} == {("torch.tanh", "regression")}
    assert campaign.apis["torch.sin"]["not_implemented"] > 0


def test_judge_finds_the_fault_in_a_training_step(ulpfuzz):
    ulpfuzz.environment["DEVICE_DOUBLE"] = "wrong-tanh"
    result = ulpfuzz.run("judge", "--target", DOUBLE, *IMPORT, "--out", "out", "-c", TRAINING)
    assert result.returncode == 1, result.stdout
    assert "Not judged" not in result.stdout
    calls = json.loads((ulpfuzz.folder / "out" / "report.json").read_text())["script"]["calls"]
    assert {each["api"] for each in calls if each["verdict"] == "wrong"} == {"torch.tanh"}
    assert any(each["gradient_by"] and each["judged"] for each in calls)
    assert any(each["api"] == "torch.optim.SGD.step" and each["judged"] for each in calls)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("copy-back-raises", "a copy back from it raised RuntimeError: the double cannot copy back"),
        ("copy-back-garbles", "1.5 came back from it as 0.0"),
    ],
)
def test_device_that_fails_the_round_trip_is_refused_with_the_reason(ulpfuzz, fault, words):
    ulpfuzz.environment["DEVICE_DOUBLE"] = fault
    assert words in ulpfuzz.refusal("fuzz", "--target", DOUBLE, *IMPORT, "--api", "torch.exp", status=3)


def test_diff_stops_early_and_gives_no_verdict_where_no_call_returns(ulpfuzz):
    more = ("--time", "1h", "--dtype", "float32", "--oracle", "differential")
    campaign = campaign_of(ulpfuzz, "no-op-works", "diff", ("exp",), *more)
    verdict = campaign.result.stdout.splitlines()[0]
    assert campaign.result.returncode != 0
    assert "no call returned" in verdict
    assert "RuntimeError: the double is out of order" in verdict
