"""Tests that test_package.py runs in the wheel's environment."""

import os
import signal
import threading
from pathlib import Path

import pytest
import torch
import user_kernels as kernels
from real_size_cases import FAULTY, SOUND

import ulpfuzz
from ulpfuzz import Undecided, assert_accurate

BUDGET = {"calls": 200, "seed": 1, "jobs": 1, "max_elements": 256}


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def test_check_takes_lambdas_and_returns_objects(tmp_path):
    report = ulpfuzz.check(
        lambda x: x.exp() - 1, like="torch.expm1", dtype=torch.float32, out=tmp_path, **BUDGET
    )
    assert not report
    assert [(row.dtype, row.result) for row in report.dtypes] == [("float32", "fails")]
    finding = next(each for each in report.findings if each.rank == "wrong")
    assert finding.element.error > finding.element.bound
    assert finding.reproducer.is_file()


def test_fuzz_that_finds_nothing_leaves_no_folder():
    report = ulpfuzz.fuzz("torch.neg", dtype="float32", **BUDGET)
    assert (report.passed, report.folder) == (True, None)
    assert report.data["totals"]["judged"] > 50


def test_judge():
    report = ulpfuzz.judge(code="import torch; torch.tensor([0.1]).exp()")
    assert [call.verdict for call in report.calls if call.api.endswith("exp")] == ["rounding"]


def test_fuzz_searches_a_module_and_explain_takes_its_reproducer(tmp_path):
    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Identity())
    model[1].forward = lambda x: (x + 3).sqrt()
    options = {"args": "x: float32[2,4]", "seed": 1, "max_findings": 1, "out": tmp_path}
    (finding,) = ulpfuzz.fuzz(model=model, **options).findings
    assert finding.modules == ulpfuzz.explain(finding.reproducer).findings[0].modules
    assert list(finding.modules) == ["1"]


def test_bad_option_is_an_exception():
    with pytest.raises(ulpfuzz.UsageError, match="did you mean '--calls'"):
        ulpfuzz.fuzz(cals=1)


def test_other_threads_run_and_ctrl_c_ends_the_workers(tmp_path):
    def interrupt():
        while not (tmp_path / "out").exists():
            threading.Event().wait(0.05)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        ulpfuzz.fuzz("torch.neg", time="1h", jobs=1, out=tmp_path / "out")
    assert not any(each.read_text() for each in Path("/proc/self/task").glob("*/children"))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_assert_accurate_takes_other_rounding_and_refuses_a_dropped_tail(dtype):
    x, w = torch.randn(4, 11, dtype=dtype), torch.randn(11, dtype=dtype)
    accuracy = assert_accurate(kernels.rms_norm(x, w, 1e-6), kernels.reference, x, w, eps=1e-6)
    assert (accuracy.verdict, accuracy.method) == ("rounding", "traced")
    with pytest.raises(AssertionError, match="times the bound"):
        assert_accurate(kernels.rms_norm_drops_tail(x, w, 1e-6), kernels.reference, x, w, eps=1e-6)


def test_assert_accurate_holds_a_float8_cast_to_the_rule_of_this_release():
    def cast(x):
        return x.to(torch.float8_e4m3fn)

    x = torch.tensor([16.9, 19.0, 0.3, 500.0])
    assert assert_accurate(cast(x), cast, x).method == "traced"
    for wrong in ([18.0, 19.0, 0.3, 500.0], [16.9, 19.0, 0.3, torch.nan]):
        with pytest.raises(AssertionError, match=r"^wrong"):
            assert_accurate(cast(torch.tensor(wrong)), cast, x)


def test_assert_accurate_is_right_where_assert_close_is_not():
    small = torch.randn(100) * 1e-6
    torch.testing.assert_close(small.exp() - 1, small.expm1())
    with pytest.raises(AssertionError):
        assert_accurate(small.exp() - 1, torch.expm1, small)
    a, b = torch.randn(8, 4096) * 30, torch.randn(4096, 8)
    with pytest.raises(AssertionError):
        torch.testing.assert_close(a.flip(1) @ b.flip(0), a @ b)
    assert assert_accurate(a.flip(1) @ b.flip(0), torch.matmul, a, b).verdict == "rounding"


@pytest.mark.parametrize(
    ("kernel", "reference", "values", "reason"),
    [
        ("mean_of_scaled_terms", "row_mean", [[[2.0, -3.0, 1.0] + [0.0] * 4]], "scaling the terms"),
        ("exp_in_base_two", "exp", [[k / 8 for k in range(480, 640)]], "scaling the terms"),
    ],
)
def test_what_a_fused_kernel_does_otherwise_is_only_suspect(kernel, reference, values, reason):
    given = list(map(torch.tensor, values))
    result = getattr(kernels, kernel)(*given)
    with pytest.warns(UserWarning, match=reason):
        assert assert_accurate(result, getattr(kernels, reference), *given).verdict == "suspect"
    with pytest.raises(AssertionError, match=reason):
        assert_accurate(result, getattr(kernels, reference), *given, strict=True)


def test_attention_need_not_read_a_masked_key():
    given = list(map(torch.tensor, [[[1.0], [1.0]], [[0.0], [torch.nan]], [[1.0], [1.0]]]))
    result = kernels.attention_that_fills_masked_scores(*given)
    assert assert_accurate(result, kernels.causal_attention, *given).verdict == "rounding"


def test_infinity_from_another_order_is_undecided():
    given = torch.tensor([[2e38, 2e38]]), torch.zeros(2)
    with pytest.raises(Undecided):
        assert_accurate(kernels.weighted_mean_scaled_late(*given), kernels.weighted_mean, *given)


@pytest.mark.parametrize("wrong", [2.0, 0.0, torch.inf, torch.nan])
def test_mask_at_the_most_negative_number_excuses_nothing(wrong):
    x, w = torch.tensor([[1.0, 2.0, 3.0]]), torch.tensor([0.0, 0.0, torch.finfo(torch.float32).min])
    assert assert_accurate(torch.tensor([1.5]), kernels.weighted_mean, x, w).verdict != "suspect"
    with pytest.raises(AssertionError, match=r"^wrong"):
        assert_accurate(torch.tensor([wrong]), kernels.weighted_mean, x, w)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("keys", [128, 1024])
def test_half_precision_attention_passes_only_if_it_is_near(dtype, keys):
    attention = torch.nn.functional.scaled_dot_product_attention
    given = [torch.randn(1, 1, keys, 64).to(dtype) for _ in range(3)]
    right = attention(*(each.double() for each in given)).to(dtype)
    assert_accurate(right, attention, *given)
    assert_accurate(attention(*given), attention, *given)
    with_a_hole = right.clone()
    with_a_hole[..., -2:, :] = 0
    for wrong in (right * 0, -right, with_a_hole):
        with pytest.raises(AssertionError, match=r"^wrong"):
            assert_accurate(wrong, attention, *given)


def test_long_product_in_a_narrower_format_is_wrong():
    a, b = torch.randn(8, 4096), torch.randn(4096, 8)
    with pytest.raises(AssertionError, match=r"^wrong.* the whole result errs \d+ times as much"):
        assert_accurate(a.half().float() @ b.half().float(), torch.matmul, a, b)
    one_by_one = (a[:, :, None] * b).unbind(1)
    assert_accurate(sum(one_by_one), torch.matmul, a, b)


# The benchmark runs these cases in every dtype, at eight times the size.
@pytest.mark.filterwarnings("ignore:suspect")
@pytest.mark.parametrize("name", [each for each in SOUND if "-float16" not in each])
def test_sound_kernel_passes_on_long_sums(name):
    result, reference, inputs = SOUND[name](1 / 8)
    assert assert_accurate(result, reference, *inputs).method == "traced"


@pytest.mark.parametrize("name", [each for each in FAULTY if "-float16" not in each])
def test_faulty_kernel_is_wrong_on_long_sums(name):
    result, reference, inputs = FAULTY[name](1 / 8)
    with pytest.raises(AssertionError, match=r"^wrong"):
        assert_accurate(result, reference, *inputs)


def test_sum_that_loses_its_small_term_is_not_called_exact():
    x = torch.tensor([1e8, 1.0, -1e8])

    def in_order(x):
        return x[0] + x[1] + x[2]

    assert assert_accurate(torch.tensor(0.0), in_order, x).verdict == "rounding"
    assert assert_accurate(torch.tensor(1.0), in_order, x).verdict == "exact"


def test_incomplete_report_is_false_and_names_its_gaps():
    code = "import torch; torch.ones(2).exp()._neg_view()"
    report = ulpfuzz.judge(code=code)
    assert (bool(report), report.outcome) == (False, "incomplete")
    assert [each.what for each in report.unjudged] == ["torch.Tensor._neg_view"]
    assert ulpfuzz.judge(code=code, allow_unjudged="torch.Tensor._neg_view").outcome == "pass"
    with pytest.raises(ulpfuzz.UnableError, match="NameError"):
        ulpfuzz.judge(code="import torch; oops")


def test_assert_accurate_reads_a_layers_weights():
    layer, x = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.GELU()), torch.randn(3, 8)
    assert assert_accurate(layer(x), layer, x).method == "traced"
    with pytest.raises(AssertionError):
        assert_accurate(layer(x.half().float()), layer, x)


def test_assert_accurate_refuses_another_shape_or_dtype():
    x = torch.randn(3)
    for result in (x.exp()[None], x.exp().double()):
        with pytest.raises(AssertionError, match=r"shape|float64"):
            assert_accurate(result, torch.exp, x)


def test_assert_accurate_warns_where_it_has_only_float64():
    x = torch.randn(3, 8)
    with pytest.warns(UserWarning, match="no derived bound"):
        assert assert_accurate(kernels.tanh_of_sums(x), kernels.by_numpy, x).method == "float64"
    with pytest.warns(UserWarning, match="no derived bound"), pytest.raises(AssertionError):
        assert_accurate(kernels.tanh_of_sums_in_half(x), kernels.by_numpy, x)


def test_assert_accurate_judges_a_quantizer_that_refuses_float64():
    def round_trip(x, bits=-1):
        assert x.dtype != torch.float64
        scale = (x.abs().amax(-1, keepdim=True).view(torch.int32) & 0x7F800000).view(torch.float32) / 128
        scaled = ((x / scale).view(torch.int32) & bits).view(torch.float32)
        return scaled.to(torch.float8_e4m3fn).float() * scale

    x = torch.randn(16, 128, generator=torch.Generator().manual_seed(0))
    with pytest.warns(UserWarning, match="no derived bound"):
        assert assert_accurate(round_trip(x), round_trip, x).verdict == "exact"
    with pytest.warns(UserWarning, match="no derived bound"), pytest.raises(AssertionError, match="wrong"):
        assert_accurate(round_trip(x, -(1 << 20)), round_trip, x)
