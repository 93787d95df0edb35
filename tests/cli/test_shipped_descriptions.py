"""Every shipped description against a real PyTorch."""

import json
import re

import pytest

from support.program import ROOT
from support.targets import NEW

BINDING_FILES = sorted((ROOT / "configs" / "bindings" / "torch").glob("*.ulp"))
CALLS = 100
# PyTorch 2.14.1 is wrong on some of the calls of these ops, which are listed by likely cause.
# No other op may fail.
WRONG_IN_PYTORCH = {
    "an intermediate leaves the range of its dtype": """
        addr batch_norm_inference batch_norm_training corrcoef cosine_embedding_loss cosine_similarity cross
        cumulative_trapezoid_at embedding_renorm embedding_with_max_norm fmod gaussian_nll_loss gradient
        histc index_mean local_response_norm multilabel_soft_margin_loss nanmean
        normalize number_over number_remainder remainder sigmoid smoothed_cross_entropy trapezoid_at
        trapezoid triplet_margin_loss zeta""",
    "it loses accuracy": "erf floor_divide group_norm group_norm_with_eps igamma igammac polygamma",
    "it mishandles an infinity, a NaN or an extreme value": """
        cdist fake_quantize_channels gcd gelu grid_sample3d grid_sample_bicubic i0 i1 trunc_divide""",
    "an intermediate of a statistic leaves float16": "cov cumulative_trapezoid scatter_mean slopes_along",
    "it mishandles an infinity or a NaN in an order or a spread": """
        mode nanquantile nanquantiles quantile quantiles std std_mean unique_slices var var_mean""",
    "it mishandles the strides of a selection": "index_prod narrow_to segments_between",
    "it returns a stray NaN in bfloat16": """
        conv1d conv1d_by_name conv2d conv_input_gradient conv_transpose2d""",
    "a negative scale turns the causal mask into NaN": "grouped_attention",
    "it mishandles strides or out=": """
        avg_pool3d avg_pool3d_with_divisor fftfreq fill_diagonal ihfftn lu_solve lu_unpack median median_kept
        nanmedian tril triu""",
    "it mishandles a mask, a sparse layout or a large code": """
        dequantized_codes masked_argmax masked_argmin masked_logsumexp masked_mean masked_median masked_norm
        masked_std masked_var nested_amax nested_amin nested_mean quantized_channel_codes quantized_codes
        sparse_log_softmax sparse_matmul sparse_mul sparse_sampled_product sparse_softmax""",
    "it mishandles an edge of the shape": """
        lp_pool1d lp_pool2d lp_pool3d pixel_unshuffle resize_antialiased resize_bytes zoom_antialiased""",
}
# Those bugs need a rare trigger, whereas a wrong formula fails on ordinary values.
MOST_FAILURES = 15
# The triggers of these bugs are common: a left tail, poles, float64, and large arguments.
OFTEN_WRONG_IN_PYTORCH = {"ndtr", "trigamma", "bessel_j0", "bessel_j1", "soft_margin_loss"}
# These misread common layouts and lengths.
OFTEN_WRONG_IN_PYTORCH |= {"int8_matmul", "int8_weight_matmul"}
# PyTorch refuses them most layouts.
OFTEN_REFUSED = {"int8_weight_matmul"}
# Their smallest calls are past this file's limit on elements. test_quantized.py runs them.
BULKY = {"int4_weight_matmul", "mxfp8_matmul", "float4_matmul"}
# Every line of a section must fit, so that no reworded line can hide a failure.
SECTION = re.compile(
    r"\d+ calls, (?P<accepted>[\d.]+)% accepted, (?P<judged>[\d.]+)% judged, worst error over bound \S+\n"
    r"(  sample   .*\n)+(  refused  .*\n)?(?P<never_accepted>  no call  of .*\n)*"
    r"(  FAILS    .*\n  failed   (?P<failures>\d+) times\n)?"
)


@pytest.fixture(scope="module")
def sections(new_program):
    """What `describe check` prints for each op, as a match of SECTION."""
    program = new_program()
    everything = program.write("all.ulp", "\n".join(each.read_text() for each in BINDING_FILES))
    result = program.run(
        "describe", "check", everything, "--target", NEW, "--calls", CALLS, "--max-elements", 64
    )
    assert result.returncode == 1, result.stderr
    found = dict(re.findall(r"^(\w+): (.*\n(?:  .*\n)*)", result.stdout, re.MULTILINE))
    assert set(found) >= {
        row["op"] for row in json.loads(program.run("apis", "--json", "--described-only").stdout)
    }
    matches = {op: SECTION.fullmatch(text) for op, text in found.items() if op not in BULKY}
    assert {op: found[op] for op, match in matches.items() if match is None} == {}
    return matches


def test_calls_are_accepted(sections):
    assert {op for op, each in sections.items() if float(each["accepted"]) < 80} <= OFTEN_REFUSED
    assert sum(float(each["accepted"]) for each in sections.values()) / len(sections) >= 95
    assert [each[0] for each in sections.values() if each["never_accepted"]] == []


def test_results_are_judged(sections):
    # So few samples say nothing of a sampler.
    exact = [each for each in sections.values() if "manual_seed" not in each[0]]
    assert [each[0] for each in exact if float(each["judged"]) < 30] == []


def test_formulas_agree_with_the_library(sections):
    allowed = {op: MOST_FAILURES for ops in WRONG_IN_PYTORCH.values() for op in ops.split()}
    allowed |= dict.fromkeys(OFTEN_WRONG_IN_PYTORCH, CALLS)
    assert set(allowed) <= set(sections)
    failures = {op: int(each["failures"] or 0) for op, each in sections.items()}
    assert {op: sections[op][0] for op, count in failures.items() if count > allowed.get(op, 0)} == {}
    assert [op for op in OFTEN_WRONG_IN_PYTORCH if failures[op] == 0] == []
