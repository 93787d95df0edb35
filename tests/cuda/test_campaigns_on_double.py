"""Campaigns with a double for the GPU. Nothing here runs on a real one."""

import subprocess
import sys

import pytest

from support.gpu_double import NEW_GPU, OLD_GPU, needs_driver, with_gpu_double
from support.program import ROOT
from support.targets import NEW, OLD, in_mode, python_of

FOUR = (OLD, NEW, OLD_GPU, NEW_GPU)
BAD_INDEX = """
op bad_gather {
  arg  x: tensor(float32, [3]), index: tensor(int64, [2], between(3, 9))
  out  y: tensor(float32, [2])
}
library torch { bad_gather: torch.gather(x, 0, index) }
"""


@pytest.fixture(scope="module")
def gpu(new_program):
    return with_gpu_double(new_program())


@pytest.fixture(scope="module")
def campaign(gpu):
    apis = ("torch.sin", "torch.cos", "torch.acos", "torch.exp", "torch.sqrt", "torch.abs")
    return gpu.fuzz(*apis, calls=480, targets=FOUR, max_elements=16)


def finding_of(campaign, op):
    (finding, *_) = [each for each in campaign.above_suspect if each.op == op]
    return finding


def test_one_of_four_targets_is_blamed(campaign):
    finding = finding_of(campaign, "sin")
    assert (finding.rank, finding.failing, finding.passing) == ("regression", [NEW_GPU], [OLD, NEW, OLD_GPU])


def test_sticky_error_is_pinned_on_its_call_and_shrunk(campaign):
    finding = finding_of(campaign, "cos")
    assert (finding.rank, finding.failing, finding.elements()) == ("crash", [OLD_GPU, NEW_GPU], 5)
    assert "illegal memory access" in finding.summary
    assert campaign.apis["torch.abs"]["valid"] == campaign.apis["torch.abs"]["calls"] > 0
    assert {each.op for each in campaign.above_suspect} == {"sin", "cos", "acos", "exp"}


def test_reproducer_of_a_sticky_error_waits_for_it(gpu, campaign):
    script = campaign.folder / finding_of(campaign, "cos").reproducer
    run = subprocess.run(
        [python_of(NEW), "-B", script], env=gpu.environment, capture_output=True, check=False
    )
    assert b"illegal memory access" in run.stderr


def test_device_assert_on_valid_input_is_a_crash(campaign):
    assert "device-side assert" in finding_of(campaign, "acos").summary


def test_stray_write_on_the_device_is_seen(campaign):
    finding = finding_of(campaign, "exp")
    assert (finding.symptom, finding.failing) == ("stray-write", [OLD_GPU, NEW_GPU])


def test_out_of_memory_is_a_skip_and_no_regression(campaign):
    assert campaign.apis["torch.sqrt"]["skipped"] > 0
    assert "sqrt" not in {each.op for each in campaign.findings}


def test_profile_is_read_back_and_printed(campaign):
    words = campaign.report["targets"][3]["arithmetic"]
    assert {"tensor-cores", "atomics", "cuda-math"} <= set(words)
    assert not {"tf32", "float16-reductions", "bfloat16-reductions"} & set(words)
    finding = finding_of(campaign, "sin")
    assert finding.arithmetic == words
    assert f"# Arithmetic: {', '.join(words)}." in (campaign.folder / finding.reproducer).read_text()


@needs_driver
def test_findings_name_their_kernels_even_after_a_crash(campaign):
    assert finding_of(campaign, "sin").kernels == ["void sin_kernel<float>()"]
    assert finding_of(campaign, "cos").kernels == ["void cos_kernel<float>()"]
    features = campaign.coverage["features"]
    # What the worker launches for itself is not the call's.
    assert features["launch_shapes"] > features["kernels"] == 3


def test_device_assert_on_input_that_the_cpu_rejects_is_no_finding(gpu):
    more = ["--descriptions", gpu.write("bad.ulp", BAD_INDEX), "--api", "torch.abs"]
    campaign = gpu.fuzz("torch.gather", calls=60, targets=[NEW_GPU], more=more)
    assert campaign.apis["torch.gather"]["calls"] > campaign.apis["torch.gather"]["valid"]
    assert (campaign.findings, campaign.totals["unconfirmed"]) == ([], 0)


def test_hang_on_the_device_is_ended(gpu):
    campaign = gpu.fuzz("torch.tan", calls=12, targets=[NEW_GPU], max_elements=3, more=["--timeout", "0.2s"])
    assert campaign.totals["calls"] == 12
    assert {(each.symptom, each.elements()) for each in campaign.findings} == {("hang", 3)}
    assert all("--timeout" in each.summary for each in campaign.findings)


def test_tf32_passes_under_its_profile_and_fails_without(gpu, ulpfuzz):
    declared = gpu.fuzz("torch.matmul", calls=150, targets=[in_mode("tf32", NEW_GPU)])
    assert "tf32" in declared.report["targets"][0]["arithmetic"]
    assert declared.above_suspect == []
    with_gpu_double(ulpfuzz).environment["DOUBLE_HIDDEN_TF32"] = "1"
    assert ulpfuzz.fuzz("torch.matmul", calls=30, targets=[NEW_GPU]).ranked("wrong")


def convolutions_by(ulpfuzz, method, target=NEW_GPU):
    with_gpu_double(ulpfuzz).environment.update(DOUBLE_IS_SOUND="1", DOUBLE_CONVOLUTION=method)
    options = {"targets": [target], "oracles": ["reference"], "feedback": "none"}
    return ulpfuzz.fuzz("torch.conv2d", calls=900, seed=2, **options)


def of_values(campaign):
    """PyTorch gives a convolution over no channel the wrong shape."""
    return [each for each in campaign.above_suspect if "x is empty" not in each.summary]


@pytest.mark.parametrize("method", ["fft", "winograd"])
def test_fast_convolution_is_only_suspect(ulpfuzz, method):
    campaign = convolutions_by(ulpfuzz, method)
    assert of_values(campaign) == []
    assert any("by FFT or by Winograd" in each.summary for each in campaign.findings)


def test_fast_convolution_with_a_small_fault_is_wrong(ulpfuzz):
    assert "wrong" in [each.rank for each in of_values(convolutions_by(ulpfuzz, "off-by-a-thousandth"))]


def test_without_cudnn_convolutions_have_no_excuse(ulpfuzz):
    campaign = convolutions_by(ulpfuzz, "off-by-a-thousandth", in_mode("no-cudnn", NEW_GPU))
    assert "fast-convolutions" not in campaign.report["targets"][0]["arithmetic"]
    assert of_values(campaign) == []


def test_jobs_spread_over_gpus_of_one_model(ulpfuzz):
    with_gpu_double(ulpfuzz).environment["DOUBLE_DEVICE_LOG"] = str(ulpfuzz.folder)
    campaign = ulpfuzz.fuzz("torch.abs", calls=600, targets=[NEW_GPU], more=["--jobs", 3])
    assert campaign.report["targets"][0]["devices"] == 2
    assert sorted(each.name for each in ulpfuzz.folder.glob("gpu*")) == ["gpu0", "gpu1"]


def fake_sanitizer(gpu, *lines):
    """A double that runs nothing, and prints as the real tool's manual shows."""
    folder = gpu.folder / "tools"
    folder.mkdir(exist_ok=True)
    printed = "".join(f"echo '========= {line}'\n" for line in ("COMPUTE-SANITIZER", *lines))
    keeps_script = f'[ "$1" = --version ] || cp "$7" {folder}/script$PYTORCH_NO_CUDA_MEMORY_CACHING\n'
    (folder / "compute-sanitizer").write_text(f"#!/bin/sh\n{keeps_script}{printed}")
    (folder / "compute-sanitizer").chmod(0o755)
    gpu.environment["PATH"] = f"{folder}:/usr/bin:/bin"
    return folder / "script1"


def test_replay_under_the_sanitizer(gpu, campaign):
    # The old version passes this case, so only the sanitizer can fail the run.
    replay = ("replay", campaign.folder / finding_of(campaign, "sin").case, "--target", OLD_GPU, "--sanitize")
    script = fake_sanitizer(gpu, "Invalid __global__ read of size 4 bytes", "ERROR SUMMARY: 10 errors")
    result = gpu.run(*replay)
    assert (result.returncode, "Invalid __global__ read" in result.stdout) == (1, True)
    assert "torch.sin(x)" in script.read_text()
    fake_sanitizer(
        gpu,
        "Error: Target application terminated before first instrumented API call",
        "ERROR SUMMARY: 0 errors",
    )
    assert "no verdict" in gpu.refusal(*replay, status=3)
    fake_sanitizer(gpu, "Error: Device not supported. Please refer to the manual", "ERROR SUMMARY: 2 errors")
    assert "no verdict" in gpu.refusal(*replay, status=3)
    assert "give a cuda target" in gpu.refusal(*replay[:2], "--target", NEW, "--sanitize")


def test_tests_for_a_real_gpu_need_no_other_environment(ulpfuzz):
    environment = {
        **ulpfuzz.environment,
        "ULPFUZZ_ENVS": str(ulpfuzz.folder),
        "ULPFUZZ_TEST_GPU": "torch:cuda",
    }
    words = ["-m", "pytest", "--setup-only", "-p", "no:cacheprovider", "tests/cuda/test_real_gpu.py"]
    result = subprocess.run(
        [sys.executable, *words], cwd=ROOT, env=environment, capture_output=True, check=False
    )
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize(("wrong_on", "status"), [("gpu", 1), ("both", 3)])
def test_miss_outside_a_description_is_a_finding_if_the_cpu_fits(ulpfuzz, wrong_on, status):
    with_gpu_double(ulpfuzz).environment["DOUBLE_LINSPACE"] = wrong_on
    code = "import torch; torch.linspace(0, 7, 50, dtype=torch.int64, device='cuda')"
    result = ulpfuzz.run("judge", "--target", NEW_GPU, "-c", code)
    assert (result.returncode, "true value  4" in result.stdout) == (status, True), result.stdout


def test_failure_that_does_not_repeat_names_its_target(ulpfuzz):
    with_gpu_double(ulpfuzz).environment["DOUBLE_WRONG_ONCE"] = str(ulpfuzz.folder / "was-wrong")
    words = ["--api", "torch.abs", "--dtype", "float32", "--calls", 100, "--jobs", 1, "--oracle", "reference"]
    result = ulpfuzz.run("fuzz", "--target", NEW, "--target", NEW_GPU, *words)
    assert result.returncode == 3, result.stdout
    assert f"but not again in a fresh process, on {NEW_GPU}\n" in result.stdout
