"""The CUPTI probe and `doctor --gpu`, against a double of the driver that is built on the real headers."""

import json
import shutil

import pytest

from support.gpu_double import NEW_GPU, SCREEN, SOURCES, needs_driver, with_gpu_double
from support.targets import NEW, NUMPY

pytestmark = needs_driver
ONLY_KERNELS = ("--feedback", "kernels")


def campaign_with(ulpfuzz, fault, *more):
    with_gpu_double(ulpfuzz, fault)
    campaign = ulpfuzz.fuzz("torch.tanh", calls=40, targets=[NEW_GPU], more=[*ONLY_KERNELS, *more])
    assert campaign.totals["valid"] == 40
    return campaign


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("subscribe=15", "driver is older"),
        ("subscribe=39", "one subscription"),
        ("subscribe=999", "error 999"),
        ("silent", "reported nothing of a known launch"),
        # The double aborts if CUPTI is called first.
        ("no-driver", "cuInit gave error 34"),
    ],
)
def test_campaign_says_why_it_has_no_kernels_and_goes_on(ulpfuzz, fault, words):
    campaign = campaign_with(ulpfuzz, fault)
    (note,) = campaign.coverage["notes"]
    assert "no kernel coverage" in note
    assert words in note
    assert campaign.coverage["features"]["kernels"] == 0


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("graph", "inside CUDA graphs"),
        ("lost", "shut down"),
        (
            "profiler=35",
            "no instruction coverage: OSError: cuptiProfilerInitialize gave error 35; counters need root",
        ),
        ("hang", "no instruction coverage: the worker hung"),
        ("hang-at-start", "no instruction coverage: the worker did not start within 4 s"),
    ],
)
def test_partial_coverage_is_said_to_be_so(ulpfuzz, fault, words):
    campaign = campaign_with(ulpfuzz, fault, "--sass", "--timeout", "1s")
    (note,) = campaign.coverage["notes"]
    assert words in note
    assert campaign.coverage["features"]["kernels"] == 1


def test_instructions_of_the_corpus(ulpfuzz):
    campaign = campaign_with(ulpfuzz, "", "--sass")
    assert campaign.coverage["corpus"] > 1
    rows = (campaign.folder / "coverage" / "instructions.tsv").read_text().splitlines()
    assert f"{NEW_GPU}\t8\t8\tvoid tanh_kernel<float>()" in rows


def test_checklist_passes_and_saves_what_it_saw(ulpfuzz):
    shutil.copy(SCREEN, with_gpu_double(ulpfuzz).use_installed_copy() / "probe" / "libulpfuzz_screen.so")
    ulpfuzz.environment["DOUBLE_IS_SOUND"] = "1"
    result = ulpfuzz.run("doctor", "--gpu", "--target", NEW_GPU, "--out", "seen")
    assert result.returncode == 0, result.stdout + result.stderr
    seen = json.loads((ulpfuzz.folder / "seen" / "gpu-1" / "gpu.json").read_text())
    # The double has no profiler.
    assert [name for name, check in seen["checks"].items() if not check["passed"]] == [
        "launches beside the profiler"
    ]
    (backward,) = [launches for code, launches in seen["launches"].items() if "backward" in code]
    from_threads = {
        "kernel": "void backward_kernel<float>()",
        "grid": [1, 2, 3],
        "block": [128, 4, 1],
        "shared_bytes": 512,
    }
    assert backward[1:] == [from_threads] * 6
    assert ulpfuzz.run("replay", "seen/gpu-1/product-2.json", "--target", NEW).returncode == 0


def test_checklist_fails_on_products_that_lose_bits(ulpfuzz):
    with_gpu_double(ulpfuzz, "silent").environment.update(DOUBLE_IS_SOUND="1", DOUBLE_HIDDEN_TF32="1")
    result = ulpfuzz.run("doctor", "--gpu", "--target", NEW_GPU)
    failed = [line.split(": ")[1] for line in result.stdout.splitlines() if line.startswith("FAILED")]
    assert (result.returncode, failed) == (3, ["launches", "products"])


def test_checklist_notes_that_only_the_first_kernel_is_counted(ulpfuzz):
    with_gpu_double(ulpfuzz, "first-kernel-only").environment["DOUBLE_IS_SOUND"] = "1"
    last = ulpfuzz.run("doctor", "--gpu", "--target", NEW_GPU).stdout.splitlines()[-1]
    assert (last.split()[0], "CUPTI leaves kernels out" in last) == ("note", True)


def test_checklist_shows_and_saves_each_step_before_a_later_one_hangs(ulpfuzz):
    with_gpu_double(ulpfuzz, "hang-at-start").environment["DOUBLE_IS_SOUND"] = "1"
    with ulpfuzz.start("doctor", "--gpu", "--target", NEW_GPU, "--out", "seen") as doctor:
        try:
            assert any("screen on the device" in line for line in doctor.stdout)
            seen = json.loads((ulpfuzz.folder / "seen" / "gpu-1" / "gpu.json").read_text())
        finally:
            doctor.kill()
    assert (seen["is_complete"], "instructions" in seen["checks"]) == (False, False)
    assert seen["checks"]["products"]["passed"]


def test_checklist_runs_for_a_library_with_no_shortcuts_and_fewer_checks(ulpfuzz):
    ulpfuzz.write("sitecustomize.py", "import cupy_double\ncupy_double.install()\n")
    ulpfuzz.environment["PYTHONPATH"] = f"{ulpfuzz.folder}:{SOURCES}"
    result = ulpfuzz.run(
        "doctor", "--gpu", "--target", NUMPY.replace("numpy", "cupy:cuda", 1), "--out", "seen"
    )
    checks = json.loads((ulpfuzz.folder / "seen" / "gpu-1" / "gpu.json").read_text())["checks"]
    assert (checks["profile"]["passed"], checks["products"]["passed"]) == (True, True), result.stdout
    assert checks["out of memory"]["passed"]
    assert "products with shortcuts" not in checks
    assert not checks["screen on the device"]["failed"]
