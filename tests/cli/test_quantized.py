"""Quantized formats on real libraries: descriptions, scripts, kernels and sweeps."""

import json
import re

import pytest

from support.campaign import Campaign
from support.program import ROOT
from support.targets import JAX, NEW, OLD

DOUBLES = """\
library torch {
  mxfp8_matmul: quantized.mxfp8_product(a, b, a_scales, b_scales, to) without derivatives
  float4_matmul: quantized.float4_product(a, b, a_scales, b_scales, to) without derivatives
  int4_weight_matmul: torch._weight_int4pack_mm_for_cpu(
    torch.Tensor.contiguous(x), torch._convert_weight_to_int4pack_for_cpu(codes, 1), group,
    torch.Tensor.contiguous(scales_and_zeros)) without derivatives
}
"""
PLANTED = "library torch { convert_to_rare: quantized.cast_with_one_tie_rounded_up(x, to) }"
SCRIPT = """\
import torch
x, w = torch.randn(32, 64, requires_grad=True), torch.randn(16, 64)
a, b, one = (300 * x).to(torch.float8_e4m3fn), w.to(torch.float8_e4m3fn), torch.tensor(0.5)
a.float().square().sum().div(100).backward()
a = a.detach().view(4, 8, 64).transpose(0, 1).contiguous().reshape(32, 64)
torch._scaled_mm(a, b.t(), one, one, out_dtype=torch.bfloat16)
torch._scaled_mm(a, b.T, scale_a=torch.rand(32, 1), scale_b=torch.rand(1, 16), out_dtype=torch.float32)
(a @ b.t()).half()
"""


def checked(program, file, target, calls, max_elements=256):
    """For each op, the share of its calls that were accepted, the share judged, and whether one failed."""
    result = program.run(
        "describe", "check", file, "--target", target, "--calls", calls, "--max-elements", max_elements
    )
    assert result.returncode in (0, 1), result.stderr
    sections = re.findall(
        r"^(\w+): \d+ calls, (\S+)% accepted, (\S+)% judged.*\n((?:  .*\n)*)", result.stdout, re.M
    )
    return {op: (float(accepted), float(judged), "FAILS" in rest) for op, accepted, judged, rest in sections}


def test_casts_of_an_old_release_overflow_by_its_rule_and_lack_a_dtype(ulpfuzz):
    campaign = ulpfuzz.fuzz(
        "torch.Tensor.to", calls=1500, targets=[OLD], dtypes=["float32", "float8_e4m3fn", "float8_e8m0fnu"]
    )
    assert campaign.above_suspect == []
    assert any("has no dtype float8_e8m0fnu" in str(each) for each in campaign.report["matrix"])
    assert campaign.totals["judged"] > 500


def test_block_scales_and_packed_weights_agree_with_pytorchs_own_layouts(ulpfuzz):
    ops = checked(ulpfuzz, ulpfuzz.write("doubles.ulp", DOUBLES), NEW, 30, 8192)
    assert len(ops) == 3
    assert {op: each for op, each in ops.items() if each[0] < 60 or each[1] < 50 or each[2]} == {}


def test_jax_agrees_with_the_descriptions(ulpfuzz):
    ops = checked(ulpfuzz, ROOT / "configs" / "bindings" / "jax" / "quantized.ulp", JAX, 15)
    assert len(ops) == 6
    assert {op for op, each in ops.items() if each[0] < 60 or each[1] < 50} == set()
    # JAX turns the largest float4_e2m1fn into the largest integer.
    assert {op for op, each in ops.items() if each[2]} <= {"convert_from_rare"}


def test_judge_decides_a_script_in_float8(ulpfuzz):
    result = ulpfuzz.run("judge", "--out", "out", "--target", NEW, ulpfuzz.write("script.py", SCRIPT))
    assert result.returncode == 0, result.stdout
    calls = Campaign(ulpfuzz.folder / "out", result).report["script"]["calls"]
    in_float8 = [each for each in calls if "float8" in each["call"]]
    assert {each["verdict"] for each in in_float8} == {"exact", "rounding"}
    assert sum(each["api"] == "torch._scaled_mm" for each in in_float8) == 2
    assert sum(each["gradient_by"] is not None for each in in_float8) == 2


def test_judge_admits_a_cast_that_jax_saturates(ulpfuzz):
    code = "import jax.numpy as j; x = j.array([-20, 3.5, 600]); x.astype(j.int4), x.astype(j.float8_e4m3fn)"
    assert ulpfuzz.run("judge", "--out", "out", "--target", JAX, "-c", code).returncode == 0


@pytest.mark.parametrize(
    ("sound", "faulty", "arguments"),
    [
        ("scaled", "scaled_in_bfloat16", "a: float8_e4m3fn[M,K], b: float8_e4m3fn[K,N], scale: float32[]"),
        ("rows", "rows_truncated", "x: float32[M,N]"),
    ],
)
def test_check_traces_a_reference_through_float8(ulpfuzz, sound, faulty, arguments):
    words = ("--ref", f"quantized:{sound}_reference", "--args", arguments, "--range=-100:100", "--contiguous")
    passing = ulpfuzz.check(f"quantized:{sound}", *words, calls=100, max_elements=256)
    assert (passing.report["check"]["method"], passing.above_suspect) == ("traced", [])
    assert ulpfuzz.check(f"quantized:{faulty}", *words, calls=30, max_elements=256).ranked("wrong")


def sweep(program, api, dtype, to, *more):
    result = program.run("sweep", api, "--dtype", dtype, "--to", to, "--target", NEW, "--out", to, *more)
    assert result.returncode in (0, 1), result.stderr
    (swept,) = json.loads((program.folder / to / "sweep.json").read_text())["targets"]
    return swept, result.returncode


def test_sweep_finds_one_misrounded_input_of_a_cast(ulpfuzz):
    planted = ("--descriptions", ulpfuzz.write("planted.ulp", PLANTED), "--range=8:32")
    swept, status = sweep(
        ulpfuzz, "quantized.cast_with_one_tie_rounded_up", "float32", "float8_e4m3fn", *planted
    )
    assert swept["inputs"] == sum(each["inputs"] for each in swept["histogram"]) == 2 * 2**23 + 1
    assert [each["range"]["x"] for each in swept["failing"]] == [["17.0", "17.0"]]
    assert status == 1


@pytest.mark.parametrize(
    ("dtype", "to", "inputs"), [("bfloat16", "float8_e4m3fn", 65536), ("float8_e5m2", "float16", 256)]
)
def test_sweep_tries_every_code_of_a_small_format(ulpfuzz, dtype, to, inputs):
    swept, status = sweep(ulpfuzz, "torch.Tensor.to", dtype, to)
    assert (swept["inputs"], swept["failing"], status) == (inputs, [], 0)


def test_sweep_refuses_a_result_that_the_api_cannot_give(ulpfuzz):
    words = ("sweep", "torch.exp", "--dtype", "float32", "--target", NEW, "--to")
    assert "not described as turning float32 into float16" in ulpfuzz.refusal(*words, "float16")
    assert "not a float dtype" in ulpfuzz.refusal(*words, "int8")
