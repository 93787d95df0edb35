import shutil
import subprocess
from pathlib import Path

import pytest

from support.targets import NEW, python_of

FILE = Path(__file__).with_name("user_kernels.py")
ROWS = "x: float32[B,N]"
NORM = "x: float32[B,N], w: float32[N], eps=1e-6"


def against(ulpfuzz, kernel, reference, arguments, *words, **options):
    return ulpfuzz.check(
        f"{FILE}:{kernel}", "--ref", f"{FILE}:{reference}", "--args", arguments, *words, **options
    )


def results(campaign):
    return {row["dtype"]: row["result"] for row in campaign.report["check"]["dtypes"]}


def test_sound_kernel_passes_as_a_described_api_in_each_dtype(ulpfuzz):
    campaign = ulpfuzz.check(f"{FILE}:softmax", "--like", "torch.softmax")
    assert results(campaign) == {"float32": "passes", "float16": "passes", "bfloat16": "passes"}
    assert campaign.totals["judged"] > 300
    assert campaign.result.returncode == 0


def test_unstable_kernel_fails_as_a_described_api(ulpfuzz):
    campaign = ulpfuzz.check(f"{FILE}:softmax_without_shift", "--like", "torch.softmax", "--dtype", "float32")
    assert results(campaign) == {"float32": "fails"}
    assert campaign.ranked("wrong")
    assert campaign.result.returncode == 1


def test_arguments_narrow_a_described_api_whose_parameters_differ(ulpfuzz):
    arguments = "x: float32[B,N], w: float32[N], b: float32[N]"
    campaign = ulpfuzz.check(
        f"{FILE}:layer_norm", "--like", "torch.nn.functional.layer_norm", "--args", arguments
    )
    assert results(campaign) == {"float32": "passes"}


def test_reference_is_traced_and_a_kernel_that_rounds_otherwise_passes(ulpfuzz):
    campaign = against(ulpfuzz, "rms_norm", "reference", NORM)
    assert campaign.report["check"]["method"] == "traced"
    assert {"mean", "rsqrt"} <= set(campaign.report["check"]["steps"])
    assert campaign.totals["judged"] > 300
    assert not campaign.above_suspect


def test_fault_comes_with_its_trigger_and_with_tests_that_fail_until_it_is_mended(ulpfuzz):
    own = Path(shutil.copy(FILE, ulpfuzz.folder / "my kernels.py"))
    words = ("--ref", f"{FILE}:reference", "--args", NORM)
    campaign = ulpfuzz.check(f"{own}:rms_norm_drops_tail", *words)
    finding = campaign.ranked("wrong")[0]
    assert finding.input()["shape"] == [1, 9]
    assert "multiple of 8" in " ".join(finding.trigger)
    tests = campaign.folder / "test_rms_norm_drops_tail_findings.py"
    call_each = (
        "import runpy, sys; [f() for n, f in runpy.run_path(sys.argv[1]).items() if n.startswith('test_')]"
    )

    def errors():
        commands = ([campaign.folder / finding.reproducer], ["-c", call_each, tests])
        return [
            subprocess.run([python_of(NEW), "-B", *each], capture_output=True, text=True).stderr
            for each in commands
        ]

    assert all("AssertionError" in each for each in errors())
    replayed = ulpfuzz.check(f"{own}:rms_norm_drops_tail", *words, "--replay", campaign.folder, calls=1)
    assert finding.id in [each.id for each in replayed.findings]
    own.write_text(own.read_text() + "\nrms_norm_drops_tail = rms_norm\n")
    assert errors() == ["", ""]


@pytest.mark.parametrize(
    ("kernel", "promise"),
    [
        ("doubled_ignores_strides", ["--contiguous"]),
        ("doubled_wrong_past_100", ["--range", "-100:100"]),
        ("doubled_in_place", ["--writes", "x"]),
        ("doubled_dies_on_odd_rows", ["--size", "N=2::2"]),
    ],
)
def test_what_a_kernel_does_not_promise_is_no_fault(ulpfuzz, kernel, promise):
    assert against(ulpfuzz, kernel, "doubled", ROWS, max_elements=32).result.returncode == 1
    assert not against(ulpfuzz, kernel, "doubled", ROWS, *promise, max_elements=32).findings


def test_partial_sums_may_be_stored_in_half_precision_but_not_accumulated_in_it(ulpfuzz):
    rows = "x: bfloat16[B,N]"
    assert not against(ulpfuzz, "sum_of_halves", "row_sum", rows).above_suspect
    assert against(ulpfuzz, "sum_in_narrow_accumulator", "row_sum", rows).ranked("wrong")


def test_error_of_a_very_long_sum_is_only_suspect(ulpfuzz):
    campaign = against(
        ulpfuzz,
        "sum_left_to_right",
        "row_sum",
        "x: float32[1,N]",
        "--size",
        "N=1000000:",
        calls=40,
        max_elements=4_194_304,
    )
    assert any("so many terms" in each.summary for each in campaign.findings)
    assert not campaign.above_suspect


def test_large_tier_repeats_the_rows_of_a_traced_reference(ulpfuzz):
    campaign = against(
        ulpfuzz, "doubled_on_a_short_grid", "doubled", ROWS, "--large", "--memory", "1G", max_elements=256
    )
    assert campaign.ranked("wrong")


def test_gradients_are_judged(ulpfuzz):
    campaign = against(ulpfuzz, "squared_with_half_the_slope", "squared", ROWS, "--grad", calls=200)
    assert {each.oracle for each in campaign.above_suspect} == {"gradient"}


def test_reference_with_no_formula_falls_back_on_float64_and_says_so(ulpfuzz):
    sound = against(ulpfuzz, "tanh_of_sums", "by_numpy", ROWS, calls=300)
    assert sound.report["check"]["method"] == "float64"
    assert "No bound is derived" in sound.result.stdout
    assert results(sound) == {"float32": "passes"}
    assert against(ulpfuzz, "tanh_of_sums_in_half", "by_numpy", ROWS, calls=300).ranked("wrong")


def test_indices_stay_below_their_bound(ulpfuzz):
    campaign = against(ulpfuzz, "gathered", "gathered", "table: float32[V,D], rows: int64[N] < V", calls=200)
    assert campaign.totals["valid"] == campaign.totals["calls"]
    assert not campaign.findings


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([f"{FILE}:softmax"], "give --like API, or --ref"),
        (["absent.py:f", "--like", "torch.softmax"], "there is no file 'absent.py'"),
        ([f"{FILE}:softmox", "--like", "torch.softmax"], "did you mean 'softmax'?"),
        ([f"{FILE}:softmax", "--like", "torch.softmox"], "did you mean 'torch.softmax'?"),
        ([f"{FILE}:doubled", "--like", "torch.matmul"], "do not fit torch.matmul"),
        ([f"{FILE}:doubled", "--ref", f"{FILE}:doubled"], "--ref needs --args"),
        (
            [f"{FILE}:doubled", "--ref", f"{FILE}:doubled", "--args", "x: flaot32[N]"],
            "did you mean 'float32'?",
        ),
        ([f"{FILE}:doubled", "--ref", f"{FILE}:doubled", "--args", "x: float32[9999,9999]"], "the limit is"),
        (
            [f"{FILE}:doubled", "--ref", f"{FILE}:doubled", "--args", ROWS, "--size", "M=3"],
            "name one of the sizes",
        ),
        ([f"{FILE}:rms_norm", "--ref", f"{FILE}:doubled", "--args", NORM], "TypeError"),
    ],
)
def test_bad_request_names_its_cause(ulpfuzz, words, said):
    result = ulpfuzz.run("check", *words, "--target", NEW)
    assert result.returncode == 2, result.stderr
    assert said in result.stderr.splitlines()[-1]
    assert not list(ulpfuzz.folder.glob("ulpfuzz-out*"))
