"""Random ops: their seed, their support and their distribution."""

import pytest

from support.kernels import MENDED

REAL = ["torch.rand_like", "torch.randn_like", "torch.randint_like", "torch.bernoulli"]
REAL += [
    f"torch.Tensor.{each}_"
    for each in ("uniform", "normal", "log_normal", "cauchy", "exponential", "geometric")
]


@pytest.fixture(scope="module")
def campaign(new_program):
    return new_program().fuzz(
        "related.rand*",
        *REAL,
        calls=6000,
        dtypes=["float32", "bfloat16"],
        max_elements=5000,
        oracles=[],
        feedback="none",
    )


def symptoms_of(campaign, api):
    return {(each.symptom, each.relation) for each in campaign.above_suspect if api in each.apis}


def test_leaning_distribution(campaign):
    assert symptoms_of(campaign, "related.rand_leans_low") == {("distribution", None)}
    finding = next(each for each in campaign.above_suspect if each.symptom == "distribution")
    assert (finding.reproduce().returncode, finding.reproduce(kernels=MENDED).returncode) == (1, 0)


def test_same_seed_must_repeat(campaign):
    assert symptoms_of(campaign, "related.randn_ignores_the_seed") == {("relation", "repeat")}


def test_rare_sample_outside_the_support(campaign):
    assert symptoms_of(campaign, "related.randint_includes_its_end") == {("check", None)}


@pytest.mark.parametrize("api", REAL)
def test_real_sampler_is_judged_and_passes(campaign, api):
    assert campaign.apis[api]["judged"] > 20
    assert symptoms_of(campaign, api) == set()
