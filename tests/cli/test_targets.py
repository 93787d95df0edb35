"""How a target is found, and status 3 where it cannot be used."""

import json
import sys

import pytest

from support.targets import NEW, OLD, environment_of, in_mode, python_of


def test_environment_is_a_version_a_folder_or_an_executable(ulpfuzz):
    targets = [OLD, f"torch@{environment_of(NEW)}", f"torch:cpu@{python_of(OLD)}"]
    report = ulpfuzz.fuzz("torch.neg", calls=30, targets=targets).report
    assert [(each["name"], each["version"].split("+")[0]) for each in report["targets"]] == list(
        zip(targets, ["2.5.1", "2.14.1", "2.5.1"])
    )


def test_default_is_the_python_on_the_path_and_says_so(ulpfuzz):
    ulpfuzz.environment["PATH"] = str(python_of(OLD).parent)
    result = ulpfuzz.run("fuzz", "--api", "torch.neg", "--calls", 10, "--jobs", 1)
    assert result.returncode == 0
    assert "No --target given: using torch 2.5.1" in result.stderr
    report = json.loads((ulpfuzz.folder / "ulpfuzz-out" / "report.json").read_text())
    assert report["targets"][0]["device"] == "cpu"


def test_modes_reach_their_own_worker_only(ulpfuzz):
    scalar, no_onednn = in_mode("scalar", NEW), in_mode("no-onednn", NEW)
    campaign = ulpfuzz.fuzz("planted.neg_wrong_without_*", calls=90, targets=[NEW, scalar, no_onednn])
    wrong = campaign.ranked("wrong")
    assert {(*each.apis, *each.failing, *each.passing) for each in wrong} == {
        ("planted.neg_wrong_without_simd", scalar, NEW, no_onednn),
        ("planted.neg_wrong_without_onednn", no_onednn, NEW, scalar),
    }
    # A reproducer enters the mode by itself.
    for finding in {each.apis[0]: each for each in wrong}.values():
        assert "AssertionError" in finding.reproduce().stderr


@pytest.mark.parametrize("device", ["cuda", "nonsense"])
def test_missing_device_is_never_replaced_by_the_cpu(ulpfuzz, device):
    ulpfuzz.environment["CUDA_VISIBLE_DEVICES"] = ""
    missing = NEW.replace("@", f":{device}@")
    line = ulpfuzz.refusal("fuzz", "--target", missing, "--calls", 10, status=3)
    assert f"device '{device}' does not work" in line
    assert list(ulpfuzz.folder.iterdir()) == []


def test_library_that_fails_to_import(ulpfuzz):
    ulpfuzz.write("torch.py", "raise ImportError('libtorch.so is missing')")
    ulpfuzz.environment["PYTHONPATH"] = str(ulpfuzz.folder)
    line = ulpfuzz.refusal("fuzz", "--target", f"torch@{sys.executable}", status=3)
    assert "cannot import torch" in line
    assert "libtorch.so is missing" in line


def test_executable_that_is_no_python(ulpfuzz):
    assert "cannot import torch" in ulpfuzz.refusal("fuzz", "--target", "torch@false", status=3)


def test_nothing_judged_is_no_success(ulpfuzz):
    absent = ulpfuzz.write("absent.ulp", "library torch { neg: torch.no_such_function(x) }")
    arguments = ("--target", NEW, "--descriptions", absent, "--api", "torch.no_such_function")
    result = ulpfuzz.run("fuzz", *arguments, "--calls", 20, "--jobs", 1)
    assert result.returncode == 3
    assert "nothing was judged" in result.stderr


def test_flushing_is_probed_and_allowed_for(ulpfuzz):
    targets = [NEW, in_mode("flush", NEW)]
    campaign = ulpfuzz.fuzz(
        "torch.mul", "torch.log", "torch.sum", calls=3000, targets=targets, dtypes=["float32", "float64"]
    )
    plain, flushing = (
        # What a processor's bfloat16 products do is no matter of the mode.
        [word for word in each["arithmetic"] if "flush" in word and "bfloat16" not in word]
        for each in campaign.report["targets"]
    )
    assert (plain, len(flushing)) == ([], 4)
    # A product of sparse tensors has faults of its own, with and without flushing.
    assert [each for each in campaign.above_suspect if each.op != "sparse_mul"] == []
