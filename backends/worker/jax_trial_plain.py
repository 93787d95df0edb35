"""The steps of a JAX kernel's trial that a worker and a reproducer share. A reproducer copies this file."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np

from trial_loading import named


def is_float(x: Any) -> bool:
    return x.dtype.name in ("float16", "bfloat16", "float32", "float64")


def form_of(x: Any) -> str:
    return "None" if x is None else f"{x.dtype} {x.shape}"


def left_by(plan: Any, side: str, tensors: list[Any]) -> dict[str, Any]:
    """Calls one side, and returns its results and gradients by place."""
    spec = plan[side]
    function = named(spec)
    values = dict(zip(plan["names"], tensors))

    def call(leaves: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        own = {**values, **leaves}
        given = [(key, own[x["tensor"]] if isinstance(x, dict) else x) for key, x in spec["passed"]]
        result = function(*(x for key, x in given if not key), **{key: x for key, x in given if key})
        paths = jax.tree_util.tree_flatten_with_path(result)[0]
        places = {f"result{jax.tree_util.keystr(path)}": jax.numpy.asarray(x) for path, x in paths}
        return {place: x for place, x in places.items() if is_float(x)}, places

    if not plan["gradients"]:
        return dict(sorted(call({})[1].items()))
    leaves = {name: x for name, x in values.items() if is_float(x) and name not in plan["constant"]}
    floats, pull_back, places = jax.vjp(call, leaves, has_aux=True)
    random = np.random.default_rng(plan["seed"])
    (slopes,) = pull_back(
        {place: random.standard_normal(x.shape).astype(x.dtype) for place, x in floats.items()}
    )
    return {**places, **{f"gradients[{name}]": x for name, x in slopes.items()}}
