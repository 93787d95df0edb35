"""The formulas of the methods of `torch.distributions`, as the ops of configs/ops/89-*.ulp.

A distribution that is made of others is held to what its parts return, and each part to its own formula.
"""

from __future__ import annotations

import functools
from typing import Any

import torch

from formulas import Term, given, op_term
from recording import OWN_FORMULA, InexpressibleError, Recording
from torch_distributions_parameters import (
    BY_PARAMETERS,
    COINS,
    DICE,
    GAUSSIANS,
    chances_of,
    family_of,
    is_own,
    origin_of,
    parameters_of,
    row_of,
)
from torch_restated import shaped

COMPOSITES = ("Independent", "TransformedDistribution", "MixtureSameFamily")
COUNTING = ("Poisson", "Geometric", "Binomial", "NegativeBinomial", "Multinomial")
# What some families' ops lack.
MISSING = {
    "VonMises": ("stddev",),
    "RelaxedBernoulli": ("mean", "variance", "stddev", "mode", "entropy", "perplexity", "cdf", "icdf"),
}
BIJECTIONS = {
    "ExpTransform": "exp",
    "SigmoidTransform": "sigmoid",
    "TanhTransform": "tanh",
    "SoftplusTransform": "softplus",
    "AffineTransform": "affine loc scale",
    "PowerTransform": "power exponent",
}
# The divergence between any two of these follows from moments.
WITH_MOMENTS = ("Normal", "Laplace", "Gumbel", "Exponential", "Gamma", "Beta", "Pareto", "Uniform")


def require(condition: Any, reason: str = OWN_FORMULA) -> None:
    if not condition:
        raise InexpressibleError(reason)


def own(part: Any) -> Any:
    """A part is run once more, which the script's own code must not be."""
    require(is_own(type(part)), "a part that the script defines")
    for each in (*getattr(part, "parts", ()), *getattr(part, "transforms", ())):
        own(each)
    for name in ("base_dist", "base_transform", "component_distribution"):
        if hasattr(part, name):
            own(getattr(part, name))
    if family_of(part) == "_InverseTransform":
        own(part.inv)
    return part


class Formulas:
    """Makes the terms for one call. Every method may raise InexpressibleError."""

    def __init__(self, recording: Recording, result: Any) -> None:
        self.recording = recording
        self.result = result
        self.form = {**recording.library.form(result), "gradient": False}
        self.shape = tuple(result.shape)

    def value(self, tensor: Any, shape: Any = None) -> Term:
        """A parameter or a point, in the result's dtype, which must hold it exactly."""
        dtype = self.result.dtype
        if not torch.is_tensor(tensor):
            tensor = torch.tensor(tensor, dtype=dtype, device=self.result.device)
        require(tensor.dtype == dtype or not tensor.is_floating_point(), "arguments of different dtypes")
        converted = tensor.detach().to(self.result.device, dtype)
        is_exact = tensor.dtype == dtype or torch.equal(converted.to(tensor), tensor)
        require(is_exact, "an integer that its dtype cannot hold")
        return given(self.recording, converted.expand(self.shape if shape is None else shape).contiguous())

    def values(self, names: str, tensors: list[Any]) -> dict[str, Term | None]:
        return {**dict.fromkeys(names), **dict(zip(names, map(self.value, tensors)))}

    def chances(self, law: Any, shape: Any = None, prefix: str = "") -> dict[str, Term | None]:
        by, tensor = chances_of(law)
        return {prefix + "probs": None, prefix + "logits": None, prefix + by: self.value(tensor, shape)}

    def step(self, api: str, shape: Any, *args: Any, **kwargs: Any) -> Term:
        return shaped(Term(self.form, f"torch.{api}", args, kwargs), shape)

    def total(self, tensor: Any, axes: int) -> Term:
        """The sum over the last axes."""
        whole = self.value(tensor, (*self.shape, *tensor.shape[tensor.dim() - axes :]))
        return self.step("sum", self.shape, whole, list(range(-axes, 0))) if axes else self.same(whole)

    def same(self, term: Term) -> Term:
        return self.step("mul", self.shape, term, 1.0)

    def of_method(self, law: Any, method: str, x: Any = None) -> Term:
        family = family_of(law)
        require(method not in MISSING.get(family, ()))
        if family in COUNTING and x is not None:
            require(bool((torch.as_tensor(x) % 1 == 0).all()), "a count that is not whole")
        if family in COMPOSITES:
            return self.of_composite(own_parts(law), family, method, x)
        if family in DICE:
            return self.of_die(law, family, method, x)
        if family in GAUSSIANS:
            return self.of_gaussian(law, method, x)
        if family == "Dirichlet":
            full = (
                (*self.shape, *law.event_shape) if method in ("log_prob", "entropy", "perplexity") else None
            )
            a, point = self.value(law.concentration, full), None if x is None else self.value(x, full)
            return op_term("dirichlet_law_method", self.form, method=method, a=a, x=point)
        require(family in BY_PARAMETERS or family in COINS)
        part = {"log_prob": "density", "cdf": "shares", "icdf": "shares"}.get(method, "summary")
        name, parameters = f"{row_of(family)[0]}_law_{part}", parameters_of(law)
        point = None if x is None else self.value(x)
        if family in BY_PARAMETERS:
            return op_term(name, self.form, method=method, x=point, **self.values("abc", parameters))
        if family == "Binomial" and method in ("entropy", "perplexity"):
            entropy = op_term(
                "binomial_law_entropy", self.form, n=int(parameters[0].max()), **self.chances(law)
            )
            return entropy if method == "entropy" else entropy.step("torch.exp")
        if "Relaxed" in family and method != "log_prob":
            name, parameters = "bernoulli_law_summary", []
        return op_term(
            name, self.form, method=method, x=point, **self.values("n", parameters), **self.chances(law)
        )

    def of_die(self, law: Any, family: str, method: str, x: Any) -> Term:
        sides = chances_of(law)[1].shape[-1]
        is_reduced = method in ("log_prob", "entropy", "perplexity")
        full = (*self.shape, sides) if is_reduced else self.shape
        part = "density" if method == "log_prob" else "summary"
        if method == "mode":
            return self.likeliest(law, family)
        if family == "Categorical" and method in ("mean", "variance", "stddev"):
            # The labels are not numbers, so they have no moments.
            return self.same(self.value(float("nan")))
        if method in ("mean", "variance", "stddev") or (family == "Multinomial" and is_reduced):
            point, n = None if x is None else self.value(x, full), int(getattr(law, "total_count", 1))
            chances = self.chances(law, full)
            return op_term(f"multinomial_law_{part}", self.form, method=method, x=point, n=n, **chances)
        index = None
        if x is not None:
            labels = x.long() if family == "Categorical" else x.argmax(-1)
            index = given(self.recording, labels.expand(self.shape).contiguous())
        return op_term(
            f"categorical_law_{part}", self.form, method=method, x=index, n=1, **self.chances(law, full)
        )

    def likeliest(self, law: Any, family: str) -> Term:
        """Rounding may tie the chances of two labels, so the labels that the library computes are ranked."""
        probs = given(self.recording, law.probs.detach().contiguous())
        labels = shaped(probs.step("torch.argmax", -1), law.batch_shape, "int64")
        if family == "Categorical":
            return labels
        marks = shaped(labels.step("torch.nn.functional.one_hot", self.shape[-1]), self.shape)
        return Term(self.form, "torch.Tensor.to", (marks, self.result.dtype))

    def of_gaussian(self, law: Any, method: str, x: Any) -> Term:
        if method in ("mean", "mode"):
            return self.same(self.value(law.loc))
        batch = self.shape[:-1] if method in ("variance", "stddev") else self.shape
        point = None if x is None else self.value(x, (*batch, *law.event_shape))
        return op_term("gaussian_law_method", self.form, method=method, x=point, **self.gaussian(law, batch))

    def gaussian(self, law: Any, batch: Any, prefix: str = "") -> dict[str, Any]:
        origin, row = origin_of(law), (*batch, *law.event_shape)
        by, matrix, diagonal = origin.by, origin.value, None
        if family_of(law) == "LowRankMultivariateNormal":
            by, matrix, diagonal = "cov_factor", law.cov_factor, self.value(law.cov_diag, row)
        named = {"by": by, "loc": self.value(law.loc, row), "diagonal": diagonal}
        named["matrix"] = self.value(matrix, (*row, matrix.shape[-1]))
        return {prefix + name: each for name, each in named.items()}

    def of_composite(self, law: Any, family: str, method: str, x: Any) -> Term:
        if method in ("stddev", "perplexity"):
            inner = self.value(law.variance if method == "stddev" else law.entropy())
            return inner.step("torch.sqrt" if method == "stddev" else "torch.exp")
        if family == "MixtureSameFamily":
            return self.of_mixture(law, method, x)
        base = law.base_dist
        if family == "Independent":
            if method in ("log_prob", "entropy"):
                return self.total(
                    base.entropy() if x is None else base.log_prob(x), law.reinterpreted_batch_ndims
                )
            return self.same(self.value(getattr(base, method)))
        is_rising = (
            functools.reduce(lambda sign, each: sign * each.sign, law.transforms, 1) if "cdf" in method else 1
        )
        require(bool((torch.as_tensor(is_rising) > 0).all()) or method == "cdf")
        if method == "icdf":
            return self.same(
                self.value(functools.reduce(lambda y, each: each(y), law.transforms, base.icdf(x)))
            )
        axes, slopes = len(law.event_shape), []
        for transform in reversed(law.transforms):
            y, x = x, transform.inv(x)
            axes += transform.domain.event_dim - transform.codomain.event_dim
            if method == "log_prob":
                slopes.append(
                    self.total(transform.log_abs_det_jacobian(x, y), axes - transform.domain.event_dim)
                )
        if method == "cdf":
            sign = self.value(torch.as_tensor(is_rising).to(torch.int64))
            centred = self.value(base.cdf(x)).step("torch.sub", 0.5)
            return centred.step("torch.mul", sign).step("torch.add", 0.5)
        density = self.total(base.log_prob(x), axes - len(base.event_shape))
        return functools.reduce(lambda a, b: a.step("torch.sub", b), slopes, density)

    def of_mixture(self, law: Any, method: str, x: Any) -> Term:
        parts, labels, event = law.component_distribution, own(law.mixture_distribution), len(law.event_shape)
        count = labels.probs.shape[-1]
        if x is not None:
            full, inner = (*self.shape, count), getattr(parts, method)(x.unsqueeze(-1 - event))
            if method == "cdf":
                terms = self.value(inner, full).step("torch.mul", self.value(labels.probs, full))
                return self.step("sum", self.shape, terms, [-1])
            logs = self.value(labels.logits, full).step("torch.log_softmax", -1)
            return self.step("logsumexp", self.shape, logs.step("torch.add", self.value(inner, full)), [-1])
        full = (*law.batch_shape, count, *law.event_shape)
        weights = self.value(labels.probs[(..., *[None] * event)], full)
        terms = self.value(parts.mean, full)
        if method == "variance":
            apart = terms.step("torch.sub", self.value(law.mean.unsqueeze(-1 - event), full))
            terms = apart.step("torch.mul", apart).step("torch.add", self.value(parts.variance, full))
        return self.step("sum", self.shape, terms.step("torch.mul", weights), [-1 - event])

    def of_divergence(self, p: Any, q: Any) -> Term:
        first, second = (family_of(each).replace("Chi2", "Gamma") for each in (p, q))
        if first in GAUSSIANS and second in GAUSSIANS:
            sides = {**self.gaussian(p, self.shape), **self.gaussian(q, self.shape, "other_")}
            return op_term("gaussian_law_divergence", self.form, **sides)
        if first == second == "Dirichlet":
            a, c = (self.value(each.concentration, (*self.shape, *p.event_shape)) for each in (p, q))
            return op_term("dirichlet_law_divergence", self.form, a=a, c=c)
        if {first, second} <= set(WITH_MOMENTS) or first == second in ("Poisson", "Cauchy", "HalfNormal"):
            mine, other = (
                [each.concentration, each.rate] if name == "Gamma" else parameters_of(each)
                for name, each in ((first, p), (second, q))
            )
            sides = {**self.values("ab", mine), **self.values("cd", other)}
            return op_term(f"{row_of(first)[0]}_law_divergence", self.form, other=second, **sides)
        if first in DICE and second in DICE:
            full = (*self.shape, chances_of(p)[1].shape[-1])
            sides = {**self.chances(p, full), **self.chances(q, full, "other_")}
            return op_term("categorical_law_divergence", self.form, **sides)
        if first == second in ("Bernoulli", "Geometric", "Binomial"):
            require(all(bool((a == b).all()) for a, b in zip(parameters_of(p), parameters_of(q))))
            sides = {
                **self.chances(p),
                **self.chances(q, None, "other_"),
                **self.values("n", parameters_of(p)),
            }
            return op_term("coin_law_divergence", self.form, name=first, **sides)
        # One bijection applied to both sides leaves a divergence as it is.
        require(is_divergence_of_parts(p, q))
        inner = torch.distributions.kl_divergence(own(p.base_dist), own(q.base_dist))
        return self.total(inner, len(p.event_shape) - len(p.base_dist.event_shape))

    def of_transform(self, transform: Any, method: str, x: Any) -> Term:
        stem, *names = BIJECTIONS[family_of(transform)].split()
        axes = transform.domain.event_dim if method == "log_abs_det_jacobian" else 0
        full = (*self.shape, *x.shape[x.dim() - axes :])
        parameters = {key: self.value(getattr(transform, name), full) for key, name in zip("ab", names)}
        arguments = {"method": method, "x": self.value(x, full), "a": None, "b": None, **parameters}
        term = shaped(op_term(f"{stem}_law_transform", self.form, **arguments), full)
        return self.step("sum", self.shape, term, list(range(-axes, 0))) if axes else term


def own_parts(law: Any) -> Any:
    for each in (
        getattr(law, "base_dist", None) or law.component_distribution,
        *getattr(law, "transforms", ()),
    ):
        own(each)
    return law


def is_divergence_of_parts(p: Any, q: Any) -> bool:
    families = {family_of(p), family_of(q)}
    has_own_formula = families & {"Gumbel", "Pareto", "HalfNormal"}
    return hasattr(p, "base_dist") and hasattr(q, "base_dist") and not has_own_formula
