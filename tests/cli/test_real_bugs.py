"""Bugs of real PyTorch releases are found from no seeded input, with the right versions marked."""

import json
import math
import platform
import struct

import pytest

from support.campaign import Campaign
from support.targets import NEW, OLD, in_mode

BOTH = [OLD, NEW]
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="the bug is in what x86 does")


def found(campaign, api, dtype, shows):
    """The first finding above suspect that fits."""
    fitting = [each for each in campaign.above_suspect if api in each.apis and dtype in each.dtypes]
    finding = next(filter(shows, fitting), None)
    assert finding is not None, campaign.findings
    return finding


def overflows(finding):
    return math.isinf(float(finding.element["observed"])) and math.isfinite(
        float(finding.element["expected"])
    )


def assert_fails_only_on(finding, failing):
    assert (finding.failing, finding.passing) == (failing, [each for each in BOTH if each not in failing])
    assert [target for target in BOTH if finding.reproduce(target).returncode != 0] == failing


@pytest.fixture(scope="module")
def functions(new_program):
    apis = ("torch.special.ndtr", "torch.special.i0", "torch.sinh", "torch.nn.functional.elu")
    return new_program().fuzz(*apis, calls=16000, targets=BOTH)


def test_ndtr_cancels_in_its_left_tail(functions):
    finding = found(functions, "torch.special.ndtr", "float32", lambda each: each.rank == "wrong")
    (x,) = finding.float32s()
    assert x < -2
    assert float(finding.element["expected"]) == pytest.approx(math.erfc(-x / math.sqrt(2)) / 2, 1e-6, 0)
    assert_fails_only_on(finding, BOTH)


def test_i0_overflows_early(functions):
    finding = found(functions, "torch.special.i0", "float32", overflows)
    assert finding.rank == "edge"
    assert 88 < abs(finding.float32s()[0]) < 92
    assert_fails_only_on(finding, BOTH)


def test_elu_cancels_at_tiny_negatives(functions):
    finding = found(functions, "torch.nn.functional.elu", "float32", lambda each: each.rank == "wrong")
    assert -0.1 < finding.float32s()[0] < 0
    assert_fails_only_on(finding, [OLD])


@x86_only
def test_sinh_overflows_with_simd_and_was_mended_in_float32_only(ulpfuzz, functions):
    finding = found(functions, "torch.sinh", "float32", overflows)
    assert finding.rank == "edge"
    assert finding.elements() >= 8
    assert_fails_only_on(finding, [OLD])

    case = json.loads((finding.folder / finding.case).read_text())
    case["inputs"][0].update(dtype="float64", bytes=struct.pack("d", 710).hex())
    ulpfuzz.write("float64.json", json.dumps(case))
    targets = ("--target", OLD, "--target", NEW, "--target", in_mode("scalar", NEW))
    rows = [line.split()[:4] for line in ulpfuzz.run("replay", "float64.json", *targets).stdout.splitlines()]
    assert ["float64", "FAILS", "FAILS", "passes"] in rows


def test_half_log_softmax_overflows_on_a_long_row(ulpfuzz):
    api = "torch.log_softmax"
    campaign = ulpfuzz.fuzz(api, calls=3000, targets=BOTH, dtypes=["float16"], max_elements=1 << 18)
    finding = found(campaign, api, "float16", lambda each: overflows(each) and each.elements() > 60000)
    assert finding.rank == "wrong"
    assert_fails_only_on(finding, BOTH)


@x86_only
def test_fmod_of_the_most_negative_integer_kills_the_process(ulpfuzz):
    # With every oracle, whose warm-up loads a compiler that would take over the signal.
    campaign = ulpfuzz.fuzz(
        "torch.fmod", calls=6000, targets=BOTH, dtypes=["int32"], max_elements=64, oracles=[]
    )
    finding = found(campaign, "torch.fmod", "int32", lambda each: each.rank == "crash")
    assert "SIGFPE" in finding.summary
    assert finding.input("a")["bytes"] == struct.pack("i", -(2**31)).hex()
    assert_fails_only_on(finding, [OLD])


def test_reproducer_of_a_check_on_truths_reaches_its_assertion(ulpfuzz):
    code = """import torch
outs = [torch.full((8,), 9.0).as_strided((2, 1, 2, 2), (4, 1, 2, 1)) for _ in "plu"]
torch.linalg.lu(torch.zeros(2, 1, 2, 2), out=tuple(outs))"""
    result = ulpfuzz.run("judge", "--target", OLD, "--out", "out", "-c", code)
    (finding,) = Campaign(ulpfuzz.folder / "out", result).above_suspect
    assert "returns l that is not unit triangular" in finding.summary
    assert finding.reproduce(OLD).stderr.splitlines()[-1].startswith("AssertionError")


def test_composite_is_listed_under_the_faulty_operator_that_it_runs(ulpfuzz):
    apis = ("torch.tril", "torch.lu_unpack")
    campaign = ulpfuzz.fuzz(*apis, calls=3000, dtypes=["float32"])
    inner, outer = (found(campaign, api, "float32", lambda each: "out" in each.conditions) for api in apis)
    assert inner.operators == ["aten::tril"]
    assert outer.repeats == (inner.repeats or inner.id)


@x86_only
def test_crash_has_its_native_stack(ulpfuzz):
    campaign = ulpfuzz.fuzz("torch.lcm", calls=3000, dtypes=["int64"])
    finding = found(campaign, "torch.lcm", "int64", lambda each: "SIGFPE" in each.summary)
    assert finding.stack[0].startswith("libtorch_cpu.so+0x")
    assert any("at::_ops::lcm" in frame for frame in finding.stack)
    assert finding.site
