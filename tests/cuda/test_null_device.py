"""PyPI's real CUDA wheel of PyTorch, on the doubles of tests/cuda/null_device.

scripts/test-null-device runs these. No kernel runs there, so no value from the CUDA side means anything.
"""

import os

import pytest

from support.precision_flags import ALL_FLAGS, assert_flags_are_read_and_turned_off
from support.program import BUILT, ROOT, Program
from support.targets import CACHE, in_mode
from support.worker_code import answer_of, dialect_of

pytestmark = pytest.mark.skipif(
    not os.environ.get("ULPFUZZ_TEST_NULL_DEVICE"), reason="scripts/test-null-device runs these"
)
NULL_DEVICE = BUILT.parents[1] / "doubles" / "libnull_device_double.so"
CPU = f"torch@{CACHE / 'tests-cuda-wheel'}"
GPU = CPU.replace("@", ":cuda@")
BATCH = 48


@pytest.fixture
def ulpfuzz(tmp_path):
    program = Program(tmp_path)
    program.environment.pop("CUDA_VISIBLE_DEVICES", None)
    program.environment.update(
        LD_PRELOAD=str(NULL_DEVICE),
        NULL_DEVICE_LOG=str(tmp_path / "starts"),
        PYTORCH_KERNEL_CACHE_PATH=str(tmp_path),
    )
    return program


def cells_of(campaign, target):
    return [each for each in campaign.report["matrix"] if each["target"] == target]


def test_cpu_target_judges_as_many_derivatives_as_with_no_device(ulpfuzz):
    def derivatives_on(*targets):
        # The CUDA side's failures would change a longer search's course, so this is one batch, drawn ahead.
        campaign = ulpfuzz.fuzz(
            "torch.sin",
            "torch.softmax",
            calls=BATCH * len(targets),
            targets=targets,
            oracles=["gradient"],
            feedback="none",
        )
        cells = cells_of(campaign, 0)
        assert [each["refusal"] for each in cells] == [None] * len(cells)
        assert all(CPU not in each.failing for each in campaign.above_suspect)
        return sum(each["judged"] for each in cells)

    beside_a_gpu = derivatives_on(CPU, GPU)
    assert (ulpfuzz.folder / "starts").exists()
    del ulpfuzz.environment["LD_PRELOAD"]
    assert beside_a_gpu == derivatives_on(CPU) > BATCH / 4


def test_cpu_target_never_starts_the_device(ulpfuzz):
    campaign = ulpfuzz.fuzz("torch.sin", "torch.softmax", calls=400, oracles=["gradient"], targets=[CPU])
    assert (campaign.totals["valid"], campaign.totals["derivatives"] > 150) == (400, True)
    assert not (ulpfuzz.folder / "starts").exists()


def test_compiling_for_the_cpu_is_no_crash(ulpfuzz):
    campaign = ulpfuzz.fuzz("torch.neg", calls=4, targets=[in_mode("compile", CPU)], max_elements=8)
    assert (campaign.findings, campaign.totals["valid"]) == ([], 4)


def test_preload_starts_no_device_and_spares_a_worker_its_imports(ulpfuzz):
    code = """
import os, torch
exec("\\n".join(given))
has_started = os.path.exists(os.environ["NULL_DEVICE_LOG"])
before = set(sys.modules)
x = torch.ones(1, device="cuda")
torch.func.jvp(lambda x: torch.func.vjp(torch.sin, x)[1](x)[0], (x,), (x,))
answer = has_started, len(sys.modules.keys() - before)
"""
    dialect = dialect_of("torch")
    setups = (dialect, dialect["devices"]["cuda"], *dialect["modes"].values())
    preload = [statement for each in setups for statement in each.get("preload", [])]
    has_started, imported = answer_of(CPU, code, preload, ulpfuzz.environment)
    assert (has_started, imported < 20) == (False, True), imported


def test_imports_are_not_a_cuda_calls_coverage(ulpfuzz):
    campaign = ulpfuzz.fuzz("torch.sin", calls=40, targets=[GPU], oracles=["gradient"], feedback="python")
    assert campaign.totals["valid"] == 40
    assert 0 < campaign.coverage["features"]["python_lines"] < 3000


def test_precision_flags_are_read_and_turned_off(ulpfuzz):
    assert_flags_are_read_and_turned_off(CPU, ALL_FLAGS, ulpfuzz.environment)


def test_failure_of_the_real_cufft_is_a_crash_with_a_reproducer(ulpfuzz):
    campaign = ulpfuzz.fuzz("torch.fft.fft", calls=10, targets=[GPU], oracles=["crash"])
    assert any("cuFFT error" in each.summary for each in campaign.ranked("crash"))


def test_drivers_that_cuda_lacks_are_no_finding(ulpfuzz):
    campaign = ulpfuzz.fuzz(
        "torch.linalg.lstsq",
        calls=80,
        targets=[CPU, GPU],
        oracles=["reference", "differential"],
        max_elements=16,
        # The null device has no solver, so even the driver that CUDA has cannot return there.
        more=["--allow-unjudged", "results"],
    )
    assert any("not supported on CUDA" in (each["refusal"] or "") for each in cells_of(campaign, 1))
    assert [each for each in campaign.findings if "not supported on" in each.summary] == []


def test_kernels_that_pytorch_compiles_are_kept_for_the_next_run(ulpfuzz):
    del ulpfuzz.environment["PYTORCH_KERNEL_CACHE_PATH"]
    ulpfuzz.environment.update(HOME=str(ulpfuzz.folder), XDG_CACHE_HOME=str(ulpfuzz.folder / "cache"))
    ulpfuzz.fuzz("torch.special.i0e", calls=10, targets=[GPU], oracles=["crash"])
    assert list((ulpfuzz.folder / "cache" / "torch" / "kernels").iterdir())


def test_real_cupti_refuses_and_the_campaign_goes_on(ulpfuzz):
    campaign = ulpfuzz.fuzz("torch.neg", calls=20, targets=[GPU], oracles=["crash"])
    assert campaign.totals["valid"] == 20
    assert any("no kernel coverage" in each for each in campaign.coverage["notes"])


def test_triton_example_gives_its_kernel_gpu_tensors_for_a_cpu_target(ulpfuzz):
    code = """
import collections, runpy, torch
example = runpy.run_path(given)["launch"].__globals__
answer = []
example["softmax_row"] = collections.defaultdict(lambda: lambda x, *rest: answer.append(x.device.type))
answer.append(example["launch"](torch.ones(2, 3), 0.0).device.type)
"""
    script = ROOT / "examples" / "triton_kernel" / "softmax.py"
    assert answer_of(CPU, code, str(script), ulpfuzz.environment) == ["cuda", "cpu"]


def test_judge_does_not_pass_a_linspace_that_was_never_written(ulpfuzz):
    code = "import torch; torch.linspace(0, 7, 50, dtype=torch.int64, device='cuda')"
    assert "returns 0 for" in ulpfuzz.run("judge", "--target", GPU, "-c", code).stdout


def test_script_that_ends_with_a_backward_pass_is_no_crash(ulpfuzz):
    code = "import torch; x = torch.zeros(1, requires_grad=True); torch.autograd.grad(x.neg(), x, x.detach())"
    # Without the recorder's pause, most runs abort as Python exits.
    for _ in range(3):
        assert "SIGABRT" not in ulpfuzz.run("judge", "--target", GPU, "-c", code).stdout
