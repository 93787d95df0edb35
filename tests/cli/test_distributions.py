"""Distributions and random layers: right calls are decided, and wrong formulas and samplers are flagged."""

import pytest

from support.campaign import Campaign
from support.targets import NEW

PRELUDE = """\
import torch
from torch.distributions import *
from torch.distributions import transforms
torch.manual_seed(0)
T = torch.tensor
a, b, p = T([0.7, 2.0, 5.5]), T([1.5, 0.4, 3.0]), T([0.1, 0.3, 0.6])
planted = torch.library.Library("aten", "IMPL")
def planting(name, body):
    return planted.impl(name, body, "CPU")
"""
RIGHT = [
    "Normal(a, b).log_prob(p); Normal(a, b).cdf(p); Laplace(a, b).icdf(p); Gumbel(a, b).entropy()",
    "Gamma(a, b).log_prob(p); Beta(a, b).entropy(); StudentT(a, b, p).variance; Pareto(a, b).mean",
    "Binomial(7, p).log_prob(T(3.0)); Poisson(a).log_prob(T(2.0)); Bernoulli(logits=a).entropy()",
    "Categorical(p).entropy(); Categorical(logits=a).log_prob(T(2)); Dirichlet(a).log_prob(p)",
    "MultivariateNormal(a, torch.diag(b) + 0.25).log_prob(p); Independent(Normal(a, b), 1).log_prob(p)",
    "kl_divergence(Normal(a, b), Normal(b, a)); kl_divergence(Gamma(a, b), Exponential(p))",
    "TransformedDistribution(Normal(a, b), transforms.TanhTransform()).log_prob(p)",
    "MixtureSameFamily(Categorical(p), Normal(a, b)).log_prob(T(1.0))",
    "[(each.cdf(p), each.icdf(p)) for each in (Normal(p, b), Laplace(p, b), LogNormal(p, b), Gumbel(p, b))]",
    "[(each.cdf(p), each.icdf(p)) for each in (HalfCauchy(a), HalfNormal(a), ContinuousBernoulli(p))]",
    "[(d.cdf(p), d.icdf(p), d.log_prob(p), d.mean) for d in (Kumaraswamy(a, b), Weibull(a, b))]",
    "InverseGamma(a, b).cdf(b); VonMises(a, b).log_prob(p)",
    "kl_divergence(Poisson(a), Poisson(b)); kl_divergence(Bernoulli(p), Bernoulli(logits=b))",
    "kl_divergence(Laplace(T(-16.8), T(1.0)), Normal(T(-20.0), T(1.0)))",
    "Weibull(T(0.8).double(), T(62.9).double()).log_prob(T(20.0).double())",
    "Gamma(a, b).sample((2000,)); Poisson(a).sample((2000,)); Categorical(p).sample((2000,))",
    "torch.native_dropout(a.clone().requires_grad_(), 0.5, True)[0].sum().backward()",
]
# A call, and the API that must be blamed. The first five are the library's own faults.
WRONG = [
    ("Kumaraswamy(T(2.0), T(3.0)).mode", "torch.distributions.Kumaraswamy.mode"),
    ("Weibull(T(1.0), T(0.25)).mode", "torch.distributions.Weibull.mode"),
    ("Multinomial(40, p.double()).entropy()", "torch.distributions.Multinomial.entropy"),
    (
        "kl_divergence(Laplace(T(9000.5), T(1.0)), Normal(T(9000.0), T(1.0)))",
        "torch.distributions.kl_divergence",
    ),
    ("Weibull(T(1.0), T(50.0)).log_prob(T(0.1))", "torch.distributions.Weibull.log_prob"),
    (
        "planting('poisson', lambda rate, generator=None: rate.round()); Poisson(b).sample((2000,))",
        "torch.poisson",
    ),
    (
        "planting('_standard_gamma', lambda k, generator=None: -k * torch.rand_like(k).log());"
        "Gamma(b, a).rsample((2000,))",
        "torch._standard_gamma",
    ),
]
LINES = RIGHT + [call for call, _ in WRONG]


@pytest.fixture(scope="module")
def judged(new_program):
    program = new_program()
    result = program.run("judge", "--out", "out", "--target", NEW, "-c", PRELUDE + "\n".join(LINES))
    return Campaign(program.folder / "out", result)


def calls_of(judged, line):
    source = f"<string>:{PRELUDE.count(chr(10)) + 1 + LINES.index(line)}"
    return [each for each in judged.report["script"]["calls"] if source in each["sources"]]


@pytest.mark.parametrize("line", RIGHT)
def test_right_calls_are_decided(judged, line):
    calls = calls_of(judged, line)
    assert len(calls) > line.count(";")
    assert [each for each in calls if not each["judged"] or each["verdict"] == "wrong"] == []


@pytest.mark.parametrize(("line", "api"), WRONG)
def test_a_wrong_method_is_blamed(judged, line, api):
    wrong = [each["api"] for each in calls_of(judged, line) if each["verdict"] == "wrong"]
    assert api in wrong


def test_the_mode_has_its_right_value(judged):
    (call,) = [each for each in calls_of(judged, WRONG[0][0]) if each["verdict"] == "wrong"]
    assert float(call["element"]["expected"]) == pytest.approx(5**-0.5)


def test_nothing_is_left_out(judged):
    assert judged.report["unjudged"] == []


def test_a_search_finds_a_wrong_mode(ulpfuzz):
    campaign = ulpfuzz.fuzz("torch.distributions.Weibull.mode", calls=100, more=["--oracle", "reference"])
    scripts = [(each.folder / each.reproducer).read_text() for each in campaign.above_suspect]
    assert scripts
    assert [each for each in scripts if ".mode" not in each] == []
