"""Records each method of `torch.distributions` as one call, which is held to its mathematical formula.

The steps inside a method are recorded as any calls are, and so are their gradients.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.distributions import Distribution, Transform, kl
from torch.distributions.utils import lazy_property

import escapes
from formulas import record_formula
from recording import InexpressibleError
from torch_distributions_formulas import (
    BIJECTIONS,
    COMPOSITES,
    Formulas,
    is_divergence_of_parts,
    own_parts,
    require,
)
from torch_distributions_parameters import PACKAGE, family_of, is_own, note_origin, origins, row_of
from torch_distributions_samples import failing_unless, record_shares, shares_of_distribution
from torch_regions import Regions
from torch_shadow import is_plain

METHODS = ("log_prob", "cdf", "icdf", "entropy", "perplexity")
PROPERTIES = ("mean", "variance", "stddev", "mode", "probs", "logits")
SAMPLERS = ("sample", "rsample")
# The names of a transform's methods, and what its op calls them.
OF_TRANSFORMS = {"_call": "forward", "_inverse": "inverse", "log_abs_det_jacobian": "log_abs_det_jacobian"}
# A constructor takes one of these arguments, which says in what form the law is given.
FORMS = ("probs", "logits", "scale_tril", "covariance_matrix", "precision_matrix")
is_traced = getattr(getattr(torch, "compiler", None), "is_compiling", None) or torch._utils.is_compiling

Check = Callable[..., None]


class Running(threading.local):
    # Whether a call is running that is either held to a formula or named as a gap.
    is_accounted = False
    # Whether that call's formula is its own, so that the methods that it calls need none.
    is_whole = False


running = Running()


def is_accounted_for(module: str) -> bool:
    """Whether a step that this module takes is part of a call that has been accounted for."""
    return running.is_accounted and module.startswith((PACKAGE + ".", "torch.jit._trace"))


def subclasses_of(kind: type) -> set[type]:
    return {kind}.union(*map(subclasses_of, filter(is_own, kind.__subclasses__())))


def is_composite(law: Any, *_: Any, **__: Any) -> bool:
    return family_of(law) in COMPOSITES


def with_getter(wrap: Callable[[Any], Any], plain: property) -> property:
    return plain.getter(wrap(plain.fget))


class Distributions:
    def __init__(self, regions: Regions) -> None:
        self.regions = regions
        self.recording = regions.recording

    def held(
        self, name: str, check: Check, has_parts: Callable[..., bool] = is_composite
    ) -> Callable[[Any], Any]:
        """A wrapper whose `check` takes the API's name, the result and the arguments."""
        recording, is_making = self.recording, name in ("__init__", "expand")

        def wrap(plain: Any) -> Any:
            @functools.wraps(plain)
            def call(*args: Any, **kwargs: Any) -> Any:
                if is_traced() or recording.thread.is_nested or not recording.is_on:
                    return plain(*args, **kwargs)
                before = running.is_accounted, running.is_whole
                running.is_accounted = True
                running.is_whole = before[1] or is_making or not has_parts(*args, **kwargs)
                try:
                    result = plain(*args, **kwargs)
                finally:
                    running.is_accounted, running.is_whole = before
                if is_making or not running.is_whole:
                    self.account(name, check, result, args, kwargs)
                return result

            return call

        return wrap

    def account(self, name: str, check: Check, result: Any, args: Any, kwargs: Any) -> None:
        owner = "" if name == "kl_divergence" else family_of(args[0]) + "."
        api = f"{PACKAGE}.{owner}{name}".removesuffix(".__init__")
        with self.regions.unwatched(), torch.no_grad():
            try:
                require(not torch._C._are_functorch_transforms_active(), "been called inside a transform")
                tensors = self.recording.tensors_in(result)
                require(all(map(is_plain, tensors)), "a tensor that is not plain")
                if not any(each.is_meta or each.numel() == 0 for each in tensors):
                    check(api, result, *args, **kwargs)
            except InexpressibleError as reason:
                self.recording.pass_over(api, str(reason))
            except (RuntimeError, TypeError, ValueError, AttributeError, IndexError):
                self.recording.pass_over(api, "arguments that its formula does not take")

    def record(self, api: str, result: Any, make: Callable[[Formulas], Any]) -> None:
        require(
            not torch._C._is_any_autocast_enabled(),
            "been called under autocast, which lowers some of its steps",
        )
        term = make(Formulas(self.recording, result))
        record_formula(self.recording, term, result.detach(), inside=api, about="its result")

    def check_method(self, api: str, result: Any, law: Any, *args: Any, **kwargs: Any) -> None:
        method = api.rpartition(".")[2]
        self.record(api, result, lambda each: each.of_method(law, method, *args, *kwargs.values()))

    def check_transform(self, api: str, result: Any, transform: Any, *args: Any, **kwargs: Any) -> None:
        owner, _, name = api.rpartition(".")
        x = args[0] if args else kwargs["x"]
        shown = owner + {"_call": "", "_inverse": ".inv"}.get(name, "." + name)
        self.record(shown, result, lambda each: each.of_transform(transform, OF_TRANSFORMS[name], x))

    def check_divergence(self, api: str, result: Any, p: Any, q: Any) -> None:
        # A divergence that the script has registered is its own code.
        if is_own(kl._dispatch_kl(type(p), type(q))):
            self.record(api, result, lambda each: each.of_divergence(p, q))

    def check_samples(self, api: str, result: Any, law: Any, sample_shape: Any = (), **_: Any) -> None:
        has_shape = torch.tensor(result.shape == (*sample_shape, *law.batch_shape, *law.event_shape))
        if is_composite(law):
            # The parts' samples and the transforms have been judged, and these two only hand them on.
            require(family_of(own_parts(law)) != "MixtureSameFamily")
        shares = torch.empty(0) if is_composite(law) or not has_shape else shares_of_distribution(law, result)
        record_shares(self.recording, api, failing_unless(has_shape, shares))

    def check_expansion(self, _api: str, result: Any, law: Any, *_: Any, **__: Any) -> None:
        if law in origins:
            note_origin(result, origins[law].by, origins[law].value)

    def check_making(self, kind: Any, api: str, _: Any, law: Any, *args: Any, **kwargs: Any) -> None:
        """The constructor must keep what it is given, which the formulas then read from the distribution."""
        family = kind.__name__
        if family != family_of(law):
            return
        named = inspect.signature(kind.__init__).bind(law, *args, **kwargs).arguments
        by = next((each for each in FORMS if named.get(each) is not None), "")
        is_derived = family in ("Categorical", "MultivariateNormal")
        note_origin(law, by, named[by].detach().clone() if is_derived else None)
        if family == "Categorical" and not running.is_whole:
            self.check_method(f"{api}.{by}", getattr(law, by), law)
        for name in row_of(family)[1:]:
            source, kept = named.get(name), getattr(law, name)
            if not isinstance(source, torch.Tensor) or source.dtype != kept.dtype or kept.is_meta:
                continue
            if ((source != kept) & (source == source)).any():
                self.record(f"{api}.{name}", kept, lambda each, x=source: each.same(each.value(x)))  # type: ignore[misc]

    def wrappers(self) -> Iterator[tuple[Any, str, Callable[[Any], Any]]]:
        for kind in subclasses_of(Distribution):
            for name, member in vars(kind).items():
                if name == "__init__":
                    yield kind, name, self.held(name, functools.partial(self.check_making, kind))
                elif name == "expand":
                    yield kind, name, self.held(name, self.check_expansion)
                elif name in (*METHODS, *SAMPLERS):
                    yield (
                        kind,
                        name,
                        self.held(name, self.check_samples if name in SAMPLERS else self.check_method),
                    )
                elif name in PROPERTIES and isinstance(member, lazy_property):
                    yield member, "wrapped", self.held(name, self.check_method)
                elif name in PROPERTIES and isinstance(member, property):
                    yield kind, name, functools.partial(with_getter, self.held(name, self.check_method))
        for kind in subclasses_of(Transform):
            for name in OF_TRANSFORMS.keys() & vars(kind) if kind.__name__ in BIJECTIONS else ():
                yield kind, name, self.held(name, self.check_transform)
        divergence = self.held("kl_divergence", self.check_divergence, is_divergence_of_parts)
        yield kl, "kl_divergence", divergence
        yield torch.distributions, "kl_divergence", divergence


@contextlib.contextmanager
def watching_distributions(regions: Regions) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for owner, name, wrap in (
            list(Distributions(regions).wrappers()) if regions.recording.is_judging else ()
        ):
            stack.enter_context(escapes.replaced(owner, name, wrap))
        yield
