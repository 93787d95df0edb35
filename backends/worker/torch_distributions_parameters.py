"""Says which family a distribution is of, and with what parameters."""

from __future__ import annotations

import dataclasses
import weakref
from typing import Any

import torch

from recording import OWN_FORMULA, InexpressibleError
from torch_writes import version_of

PACKAGE = "torch.distributions"
# Each family's name in the ops, and then its parameters in their order there.
BY_PARAMETERS = {
    "Normal": "normal loc scale",
    "LogNormal": "log_normal loc scale",
    "HalfNormal": "half_normal scale",
    "Laplace": "laplace loc scale",
    "Cauchy": "cauchy loc scale",
    "HalfCauchy": "half_cauchy scale",
    "Gumbel": "gumbel loc scale",
    "Uniform": "uniform low high",
    "Exponential": "exponential rate",
    "Gamma": "gamma concentration rate",
    "Chi2": "chi2 df",
    "InverseGamma": "inverse_gamma concentration rate",
    "Beta": "beta concentration1 concentration0",
    "Kumaraswamy": "kumaraswamy concentration1 concentration0",
    "Pareto": "pareto scale alpha",
    "GeneralizedPareto": "generalized_pareto loc scale concentration",
    "Weibull": "weibull scale concentration",
    "StudentT": "student df loc scale",
    "FisherSnedecor": "fisher df1 df2",
    "VonMises": "von_mises loc concentration",
    "Poisson": "poisson rate",
    "Dirichlet": "dirichlet concentration",
}
# These have a probability or a logit, besides what is listed.
COINS = {
    "Bernoulli": "bernoulli",
    "Geometric": "geometric",
    "Binomial": "binomial total_count",
    "NegativeBinomial": "negative_binomial total_count",
    "LogitRelaxedBernoulli": "logit_relaxed temperature",
    "RelaxedBernoulli": "relaxed_bernoulli temperature",
    "ContinuousBernoulli": "continuous_bernoulli",
}
DICE = ("Categorical", "OneHotCategorical", "OneHotCategoricalStraightThrough", "Multinomial")
GAUSSIANS = ("MultivariateNormal", "LowRankMultivariateNormal")
# These keep nothing that they derive from their parameters, so those may change between calls.
UNCACHED = ("Normal", "Laplace", "Cauchy", "Uniform", "Exponential", "Gamma", "Poisson", "Dirichlet")
# The library's other methods call these, so a subclass that replaces one has another law.
FOUNDATIONS = ("probs", "logits", "mean", "variance", "stddev", "icdf")


@dataclasses.dataclass(frozen=True)
class Origin:
    """How a distribution was made."""

    # The constructor's argument that says its form, such as "probs", "logits" or "precision_matrix".
    by: str
    # A copy of that argument, where the constructor keeps only something derived from it.
    value: Any
    stamps: tuple[tuple[int, int], ...]


origins: weakref.WeakKeyDictionary[Any, Origin] = weakref.WeakKeyDictionary()


def is_own(item: Any) -> bool:
    return str(item.__module__).startswith(PACKAGE + ".")


def family_of(item: Any) -> str:
    return str(next(each for each in type(item).__mro__ if is_own(each)).__name__)


def row_of(family: str) -> list[str]:
    return (BY_PARAMETERS.get(family) or COINS.get(family, "")).split()


def holder_of(law: Any) -> Any:
    """The distribution that has this one's probabilities or logits."""
    return law.base_dist if family_of(law) == "RelaxedBernoulli" else getattr(law, "_categorical", law)


def stamps_of(law: Any, by: str) -> tuple[tuple[int, int], ...]:
    kept = vars(law)
    names = [*row_of(family_of(law))[1:], by, "cov_factor", "cov_diag"]
    tensors = [kept[name] for name in names if torch.is_tensor(kept.get(name))]
    return tuple((id(each), version_of(each)) for each in tensors)


def note_origin(law: Any, by: str, value: Any) -> None:
    origins[law] = Origin(by, value, stamps_of(law, by))


def origin_of(law: Any) -> Origin:
    """Raises InexpressibleError where the parameters may not be those that the library computes with."""
    for kind in type(law).__mro__:
        if not is_own(kind) and vars(kind).keys() & FOUNDATIONS:
            raise InexpressibleError(OWN_FORMULA)
    if family_of(law) in UNCACHED:
        return Origin("", None, ())
    origin = origins.get(law)
    if origin is None or origin.stamps != stamps_of(law, origin.by):
        raise InexpressibleError("parameters that were copied or changed after it was made")
    return origin


def parameters_of(law: Any) -> list[Any]:
    origin_of(law)
    return [torch.as_tensor(getattr(law, name)).detach() for name in row_of(family_of(law))[1:]]


def chances_of(law: Any) -> tuple[str, Any]:
    """Whether a coin or a die was given "probs" or "logits", and those."""
    holder = holder_of(law)
    origin = origin_of(holder)
    return origin.by, (getattr(holder, origin.by) if origin.value is None else origin.value).detach()
