"""Holds samples to their law. Each is taken through its own CDF, which must make a uniform draw of them.

A sample stands for all the numbers that round to it, or for one count. It is placed at random within the
share that those have, so that discrete and coarsely rounded laws give uniform numbers too.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import torch

from recording import OWN_FORMULA, InexpressibleError, Recording
from torch_distributions_parameters import COINS, DICE, GAUSSIANS, chances_of, family_of, parameters_of

# The engine tests no fewer, and more would show little that these do not.
FEWEST_SAMPLES = 256
MOST_SAMPLES = 1 << 16
# The test of this many allows for noise that has only eight bits.
MOST_HALF_SAMPLES = 1 << 12
# Where a typical number has a larger share than this, the order of a sampler's roundings shapes its law.
COARSEST_SHARE = 2.0**-8
MOST_TERMS = 4000
INF = math.inf
ndtr, gammainc, gammaincc = torch.special.ndtr, torch.special.gammainc, torch.special.gammaincc


def betainc(a: Any, b: Any, x: Any) -> Any:
    """The continued fraction of DLMF 8.17.22, by Lentz's method, on the side where it converges fast."""
    is_mirrored = x > (a + 1) / (a + b + 2)
    a, b, x = (torch.where(is_mirrored, far, near) for near, far in ((a, b), (b, a), (x, 1 - x)))
    c, d, fraction = torch.ones_like(x), torch.zeros_like(x), torch.ones_like(x)
    for i in range(1, MOST_TERMS):
        m = i // 2
        term = x * (-(a + m) * (a + b + m) if i % 2 else m * (b - m)) / ((a + i - 1) * (a + i))
        c, d = 1 + term / c + 1e-300, 1 / (1 + term * d + 1e-300)
        fraction = fraction * c * d
        if i % 2 and not ((c * d - 1).abs() > 1e-9).any():
            front = a * x.log() + b * (-x).log1p() + (a + b).lgamma() - (a + 1).lgamma() - b.lgamma()
            share = front.exp() / fraction
            return torch.where(is_mirrored, 1 - share, share)
    raise InexpressibleError("parameters too large for the test of its samples")


def student(x: Any, df: Any, loc: Any, scale: Any) -> Any:
    tail = betainc(df / 2, torch.full_like(df, 0.5), df / (df + ((x - loc) / scale) ** 2)) / 2
    return torch.where(x < loc, tail, 1 - tail)


def generalized_pareto(x: Any, loc: Any, scale: Any, k: Any) -> Any:
    z = ((x - loc) / scale).clamp(min=0)
    return -torch.expm1(-torch.where(k == 0, z, (k * z).clamp(min=-1).log1p() / k))


def continuous_bernoulli(x: Any, p: Any) -> Any:
    logit = p.logit().clamp(-700, 700)
    return torch.where(logit == 0, x, torch.expm1(logit * x) / torch.expm1(logit))


def binomial(k: Any, n: Any, p: Any) -> Any:
    return torch.where(k >= n, 1.0, betainc((n - k).clamp(min=1), k + 1, 1 - p))


@dataclasses.dataclass(frozen=True)
class Law:
    # It takes a point between the ends, and then the family's parameters, with a coin's probability last.
    cdf: Callable[..., Any]
    least: float = -INF
    most: float = INF
    is_discrete: bool = False
    # Whether a point is past an end that the parameters set.
    is_outside: Callable[..., Any] | None = None


LAWS = {
    "Normal": Law(lambda x, loc, scale: ndtr((x - loc) / scale)),
    "LogNormal": Law(lambda x, loc, scale: ndtr((x.log() - loc) / scale), 0),
    "HalfNormal": Law(lambda x, scale: 2 * ndtr(x / scale) - 1, 0),
    "Laplace": Law(lambda x, loc, scale: (1 - (x - loc).sign() * torch.expm1(-(x - loc).abs() / scale)) / 2),
    "Cauchy": Law(lambda x, loc, scale: 0.5 + ((x - loc) / scale).atan() / math.pi),
    "HalfCauchy": Law(lambda x, scale: 2 * (x / scale).atan() / math.pi, 0),
    "Gumbel": Law(lambda x, loc, scale: (-((loc - x) / scale).exp()).exp()),
    "Uniform": Law(
        lambda x, low, high: ((x - low) / (high - low)).clamp(0, 1),
        is_outside=lambda x, low, high: (x < low) | (x > high + (high - low) / 64),
    ),
    "Exponential": Law(lambda x, rate: -torch.expm1(-rate * x), 0),
    "Gamma": Law(lambda x, a, rate: gammainc(a, rate * x), 0),
    "Chi2": Law(lambda x, df: gammainc(df / 2, x / 2), 0),
    "InverseGamma": Law(lambda x, a, rate: gammaincc(a, rate / x), 0),
    "Beta": Law(lambda x, a, b: betainc(a, b, x), 0, 1),
    "Kumaraswamy": Law(lambda x, a, b: 1 - (1 - x**a) ** b, 0, 1),
    "Pareto": Law(
        lambda x, scale, a: (1 - (scale / x) ** a).clamp(min=0), 0, is_outside=lambda x, scale, _: x < scale
    ),
    "GeneralizedPareto": Law(generalized_pareto, is_outside=lambda x, loc, *_: x < loc),
    "Weibull": Law(lambda x, scale, k: -torch.expm1(-((x / scale) ** k)), 0),
    "StudentT": Law(student),
    "FisherSnedecor": Law(lambda x, a, b: betainc(a / 2, b / 2, 1 / (1 + b / (a * x))), 0),
    "ContinuousBernoulli": Law(continuous_bernoulli, 0, 1),
    "LogitRelaxedBernoulli": Law(lambda x, heat, p: (heat * x - p.logit()).sigmoid()),
    "RelaxedBernoulli": Law(lambda x, heat, p: (heat * x.logit() - p.logit()).sigmoid(), 0, 1),
    "Poisson": Law(lambda k, rate: gammaincc(k + 1, rate), 0, is_discrete=True),
    "Bernoulli": Law(lambda k, p: torch.where(k < 1, 1 - p, 1.0), 0, 1, is_discrete=True),
    "Geometric": Law(lambda k, p: -torch.expm1((k + 1) * (-p).log1p()), 0, is_discrete=True),
    "Binomial": Law(binomial, 0, is_discrete=True),
    "NegativeBinomial": Law(
        lambda k, n, p: torch.where(n == 0, 1.0, betainc(n, k + 1, 1 - p)), 0, is_discrete=True
    ),
}


def wide(value: Any) -> Any:
    return torch.as_tensor(value, dtype=torch.float64, device="cpu").detach()


def spread(tensor: Any, shape: Any, most: int) -> Any:
    """Evenly spread elements of the tensor, once it is broadcast."""
    flat = tensor.expand(shape).reshape(-1)
    return flat[:: flat.numel() // most + 1]


def placed(low: Any, high: Any, is_wrong: Any) -> Any:
    """A sample that the law cannot give is placed outside [0, 1). The script's generator is left alone."""
    noise = torch.rand(low.shape, dtype=low.dtype, device="cpu", generator=torch.Generator().manual_seed(1))
    return torch.where(is_wrong, -1.0, (low + noise * (high - low)).clamp(0, 1 - 2.0**-24))


def shares_of(family: str, samples: Any, *parameters: Any) -> Any:
    law = LAWS[family]
    info = torch.finfo(samples.dtype if samples.is_floating_point() else torch.float64)
    most = MOST_SAMPLES if info.bits > 16 else MOST_HALF_SAMPLES
    x, *values = (spread(wide(each), samples.shape, most) for each in (samples, *parameters))
    if not all(each.isfinite().all() for each in values):
        raise InexpressibleError("parameters that are not finite")

    def cdf(point: Any) -> Any:
        inner = law.cdf(point.clamp(max(law.least, -1e300), min(law.most, 1e300)), *values)
        return torch.where(point < law.least, 0.0, torch.where(point == INF, 1.0, inner))

    # Samplers clamp what underflows or overflows, so each end of the range is one cell.
    small, large, top = math.sqrt(info.tiny), math.sqrt(info.max), 1 - 4 * info.eps
    blur = (x.abs() * info.eps / 2).clamp(info.tiny, info.max)
    is_wrong = x.isnan() | (x < law.least) | (x > law.most)
    if law.is_outside is not None:
        is_wrong |= law.is_outside(x - 4 * blur, *values) & law.is_outside(x + 4 * blur, *values)
    if law.is_discrete:
        is_fine = x < 1 / info.eps
        low, high = cdf((x - blur).clamp(max=x - 1).floor()), cdf((x + blur * ~is_fine).floor())
        is_wrong |= (x != x.floor()) | (is_fine & (x < 2**24) & (high <= low))
    else:
        at_zero, at_one = (x < small) & (law.least == 0), (x > top) & (law.most == 1)
        below, above = torch.where(x > large, large, x - blur), torch.where(x < -large, -large, x + blur)
        below = torch.where(at_zero | (x < -large), -INF, torch.where(at_one, top, below))
        above = torch.where(at_one | (x > large), INF, torch.where(at_zero, small, above))
        low, high, is_fine = cdf(below), cdf(above), at_zero | at_one | (x.abs() > large)
    is_wrong |= x.isinf() & (cdf(x.sign() * info.max / 4) == (x > 0).double())
    if not ((high - low) * ~is_fine).nan_to_num(1.0).mean() <= COARSEST_SHARE or (low + high).isnan().any():
        return placed(low, high, is_wrong)[is_wrong]
    return placed(low, high, is_wrong)


def shares_of_labels(labels: Any, weights: Any) -> Any:
    """`weights` has one axis more than `labels`, and broadcasts to it in the others."""
    weights = wide(weights)
    sides = weights.shape[-1]
    totals = (weights / weights.sum(-1, keepdim=True)).reshape(-1, sides).cumsum(-1)
    rows = torch.arange(len(totals), device="cpu").reshape(weights.shape[:-1])
    most = MOST_SAMPLES
    row, label = (spread(each, labels.shape, most) for each in (rows, labels.detach().cpu().long()))
    inside = label.clamp(0, sides - 1)
    low = torch.where(inside > 0, totals[row, inside - 1], 0.0)
    return placed(
        low, totals[row, inside], (label != inside) | (weights.reshape(-1, sides)[row, inside] == 0)
    )


def one_of_each(event: Any) -> Callable[[Any], Any]:
    """The components of one event depend on each other, so the events take turns in which one they show."""
    rows = torch.arange(event.numel() // event.shape[-1], device="cpu")[:, None] % event.shape[-1]
    return lambda each: each.detach().cpu().expand(event.shape).reshape(-1, event.shape[-1]).gather(1, rows)


def failing_unless(is_right: Any, shares: Any) -> Any:
    return shares if is_right.all() else torch.full((1,), -1.0, device="cpu")


def shares_of_distribution(law: Any, samples: Any) -> Any:
    family = family_of(law)
    if family in DICE:
        by, chances = chances_of(law)
        probs = wide(chances).softmax(-1) if by == "logits" else wide(chances) / wide(chances).sum(-1, True)
        if family == "Categorical":
            return shares_of_labels(samples, probs)
        count, pick = getattr(law, "total_count", 1), one_of_each(samples)
        is_whole = (wide(samples).sum(-1) - count).abs() <= count * torch.finfo(samples.dtype).eps
        return failing_unless(is_whole, shares_of("Binomial", pick(samples), count, pick(probs)))
    if family == "Dirichlet":
        return shares_of_simplex(samples, law.concentration)
    if family in GAUSSIANS:
        if samples.dtype not in (torch.float32, torch.float64):
            raise InexpressibleError("samples too coarse to whiten")
        apart = (wide(samples) - wide(law.loc))[..., None]
        white = torch.linalg.solve_triangular(wide(law.scale_tril), apart, upper=False)
        return shares_of("Normal", white, 0.0, 1.0)
    if family not in LAWS:
        raise InexpressibleError(OWN_FORMULA)
    parameters = parameters_of(law)
    if family in COINS:
        by, chances = chances_of(law)
        parameters.append(wide(chances).sigmoid() if by == "logits" else chances)
        # These samplers keep the probability an epsilon from its ends, which changes the law there.
        if not LAWS[family].is_discrete:
            margin = torch.finfo(samples.dtype).eps
            parameters[-1] = wide(parameters[-1]).clamp(margin, 1 - margin)
    return shares_of(family, samples, *parameters)


def shares_of_simplex(samples: Any, concentration: Any) -> Any:
    a, pick = wide(concentration), one_of_each(samples)
    is_whole = (wide(samples).sum(-1) - 1).abs() <= 4 * a.shape[-1] * torch.finfo(samples.dtype).eps
    if a.shape[-1] == 1:
        return failing_unless(is_whole, a.new_empty(0))
    return failing_unless(is_whole, shares_of("Beta", pick(samples), pick(a), pick(a.sum(-1, True) - a)))


def record_shares(recording: Recording, api: str, shares: Any) -> None:
    """A draw that is too small to test, and is within its support, leaves no trace."""
    if len(shares) < FEWEST_SAMPLES and not (shares < 0).any():
        return
    step = {"api": "torch.rand", "arguments": [[len(shares)]], "keywords": {}}
    state = {"device": "cpu", "modes": [], "source": recording.source(), "inside": api}
    recording.end(recording.add_call([step], [], state), shares.float(), is_random=True, is_draw=True)
