"""Runs the trials of a JAX kernel. See trials.py."""

from __future__ import annotations

import math
from typing import Any

import jax
import numpy as np

import jax_trial_plain
from jax_replay import evaluate, in_float64
from jax_trial_plain import form_of, left_by
from jax_twin import ResultTwin, on_host
from kernel_noise import kernel_shadows, width_of
from recording import Json
from runner import describe
from shadow import Noise
from trials import Trials, copied_source
from twin import Call, Twin


def cost_of(jaxpr: Any) -> int:
    own = sum(math.prod(getattr(x.aval, "shape", ())) for each in jaxpr.eqns for x in each.outvars)
    inner = [each for equation in jaxpr.eqns for each in equation.params.values() if hasattr(each, "eqns")]
    return own + sum(map(cost_of, inner))


class KernelTwin(ResultTwin):
    """Compares what a kernel left with what its reference leaves, for oracles/kernel_oracle.h."""

    def __init__(self, kernel: Json, reference: Json, plan: Json, tensors: list[Any]) -> None:
        Twin.__init__(self, Call(print, print, (), {}))
        self.plan, self.pairs = plan, plan["pairs"]
        # The arena is used again before `replay_more`.
        self.given = [jax.numpy.asarray(np.array(x)) for x in tensors]
        self.compiled = {place: on_host(x) for place, x in kernel.items()}
        self.eager = {place: on_host(x) for place, x in reference.items()}

    def add_references(self, compiled: dict[str, Json], eager: dict[str, Json]) -> None:
        places = [place for place in eager if place in compiled]
        is_same = all(compiled[at]["tensor"].tobytes() == eager[at]["tensor"].tobytes() for at in places)
        if is_same or not self.pairs:
            return

        def shadows() -> Any:
            jaxpr = jax.make_jaxpr(lambda: list(left_by(self.plan, "reference", self.given).values()))()

            def replay(noise: Noise) -> Json:
                with in_float64(), np.errstate(all="ignore"):
                    return dict(zip(eager, map(on_host, evaluate(jaxpr, [], noise))))

            with np.errstate(all="ignore"):
                return kernel_shadows(
                    replay, self.arrays, width_of([x.dtype for x in self.given]), self.pairs
                )

        for place, shadow in (self.replayed(shadows) or {}).items():
            eager[place]["shadow"] = shadow


class JaxTrials(Trials):
    plain_source = copied_source(jax_trial_plain)
    plain_call = "left = left_by(plan_, 'kernel', [{}])"

    def measure(self, plan: Json, tensors: list[Any]) -> Json:
        cost = sum(x.size for x in tensors)
        try:
            cost += cost_of(jax.make_jaxpr(lambda: left_by(plan, "reference", tensors))())
        except jax.errors.JAXTypeError:
            # A reference that reads its values cannot be traced, and may still run.
            pass
        except Exception as error:
            return {"cost": cost, "error": describe(error)}
        return {
            "cost": cost,
            "draws": [],
            "dtype": min(tensors, key=lambda x: "float" not in x.dtype.name).dtype.name,
            "options": "",
            **dict.fromkeys(("is_random", "quantizes", "has_one_dtype"), False),
        }

    def trial(self, plan: Json, tensors: list[Any]) -> Json:
        own = self.as_kernel(
            lambda: jax.block_until_ready(left_by(plan, "kernel", [x.copy() for x in tensors]))
        )
        try:
            wanted = jax.block_until_ready(left_by(plan, "reference", tensors))
        except Exception as error:
            return {"invalid": describe(error)}
        if isinstance(own, Exception):
            return {"refusal": describe(own)}
        self.twin = KernelTwin(own, wanted, plan, tensors)
        forms = {place: form_of(x) for place, x in wanted.items()}
        return {"comparison": self.twin.comparison(self.store), "forms": forms, "faults": {}, "missing": []}


def create(setup: Json) -> Trials:
    return JaxTrials(setup)
