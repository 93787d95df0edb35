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
        trapezoid triplet_margin_loss zeta complex_logaddexp cosine_similarity_of_any cross_on_first_triple
        einstein_sum matrix_exp modified_bessel_k0 poisson_nll_loss scaled_modified_bessel_k0
        scaled_modified_bessel_k1 weighted_mse_loss""",
    "a distribution's textbook formula cancels or leaves the range": """
        bernoulli_law_summary beta_law_divergence binomial_law_summary categorical_law_divergence
        cauchy_law_shares chi2_law_shares continuous_bernoulli_law_density continuous_bernoulli_law_summary
        exponential_law_divergence exponential_law_shares gamma_law_divergence gamma_law_shares
        gaussian_law_divergence gaussian_law_method generalized_pareto_law_shares
        generalized_pareto_law_summary geometric_law_density geometric_law_summary
        half_normal_law_density half_normal_law_divergence inverse_gamma_law_density
        logit_relaxed_law_density multinomial_law_summary normal_law_density normal_law_divergence
        pareto_law_shares power_law_transform relaxed_bernoulli_law_density von_mises_law_summary
        weibull_law_density""",
    "a fused step or a schedule goes astray": "adagrad_steps adam_steps scaled_descent warm_restart_at_epoch",
    "it loses accuracy": """
        airy_ai_of erf floor_divide group_norm group_norm_with_eps igamma igammac number_floor_divide
        polygamma""",
    "it mishandles an infinity, a NaN or an extreme value": """
        cdist fake_quantize_channels gcd gelu grid_sample3d grid_sample_bicubic i0 i1 trunc_divide
        bags_at_offsets binary_cross_entropy_with_logits bucketize bucketize_mixed common_power float_power
        ldl_factor ldl_solve multi_margin_loss pdist searchsorted_mixed""",
    "an intermediate of a statistic leaves float16": "cov cumulative_trapezoid scatter_mean slopes_along",
    "it mishandles an infinity or a NaN in an order or a spread": """
        mode nanquantile nanquantiles quantile quantiles std std_mean unique_slices var var_mean""",
    "it mishandles the strides of a selection": "index_prod narrow_to segments_between",
    "it returns a stray NaN in bfloat16": """
        conv1d conv1d_by_name conv2d conv2d_by_name conv_input_gradient conv_transpose2d""",
    "a negative scale turns the causal mask into NaN": "grouped_attention",
    "it mishandles strides or out=": """
        avg_pool3d avg_pool3d_with_divisor fftfreq fill_diagonal flash_attention_for_cpu lu lu_solve
        lu_unpack median median_kept nanmedian tril triu""",
    "it mishandles a mask, a sparse layout or a large code": """
        dequantized_codes masked_argmax masked_argmin masked_logsumexp masked_mean masked_median masked_norm
        masked_std masked_var nested_amax nested_amin nested_mean quantized_channel_codes quantized_codes
        sparse_log_softmax sparse_matmul sparse_mul sparse_sampled_product sparse_softmax""",
    "it mishandles an edge of the shape": """
        lp_pool1d lp_pool2d lp_pool3d pixel_unshuffle resize_antialiased resize_bytes conv2d_by_padding
        conv3d max_pool1d_with_indices max_pool3d_with_indices rescale_antialiased rescale_bytes
        rescale_nearest zoom_nearest""",
}
# Those bugs need a rare trigger, whereas a wrong formula fails on ordinary values.
MOST_FAILURES = 15
# The triggers of these bugs are common: a left tail, poles, float64, and large arguments.
OFTEN_WRONG_IN_PYTORCH = {"ndtr", "trigamma", "bessel_j0", "bessel_j1", "soft_margin_loss"}
OFTEN_WRONG_IN_PYTORCH |= {"bessel_y0", "bessel_y1", "von_mises_law_density"}
# These misread common layouts and lengths.
OFTEN_WRONG_IN_PYTORCH |= {"int8_matmul", "int8_weight_matmul", "ihfftn"}
OFTEN_WRONG_IN_PYTORCH |= {"zoom_antialiased", "antialiased_by_size_and_factors"}
# These lose a whole tail, or have a wrong mode. test_distributions.py holds their formulas on plain values.
WITH_POOR_TAILS = """
    continuous_bernoulli gumbel half_cauchy half_normal inverse_gamma kumaraswamy laplace log_normal normal
    weibull"""
OFTEN_WRONG_IN_PYTORCH |= {f"{each}_law_shares" for each in WITH_POOR_TAILS.split()}
OFTEN_WRONG_IN_PYTORCH |= {"kumaraswamy_law_density", "kumaraswamy_law_summary", "weibull_law_summary"}
OFTEN_WRONG_IN_PYTORCH |= {"coin_law_divergence", "poisson_law_divergence"}
# PyTorch refuses them most layouts, a singular matrix, float16 or float64.
OFTEN_REFUSED = {"int8_weight_matmul", "tensorsolve_moved", "rrelu_sampled"}
OFTEN_REFUSED |= {"generalized_pareto_law_density", "generalized_pareto_law_shares"}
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
