"""The twin of a call of a jitted function, and of results that JAX has already computed. See twin.py."""

from __future__ import annotations

import contextlib
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from array_twin import ArrayTwin, ArrayWorld
from array_twin import contents_of as contents_of
from jax_replay import evaluate, in_float64, is_key
from python_state import Description
from recording import InexpressibleError
from shadow import Noise
from twin import MODEL_BYTES, MODEL_STEPS, Call, Twin, Watching, assume_one_rounding


def on_host(value: Any) -> Any:
    return np.asarray(jax.random.key_data(value) if is_key(value) else value)


def as_traced(call: Call, args: Any, kwargs: Any) -> tuple[list[Any], dict[str, Any]]:
    """The arguments as a jitted function sees them, with an array for each number that is not static."""
    numbers, names = (
        {*np.atleast_1d(call.options.get(key) if call.options.get(key) is not None else []).tolist()}
        for key in ("static_argnums", "static_argnames")
    )
    parameters: list[str] = []
    with contextlib.suppress(TypeError, ValueError):
        parameters = list(inspect.signature(call.plain).parameters)
    numbers = {each % len(args) if each < 0 else each for each in numbers}
    numbers |= {i for i, name in enumerate(parameters) if name in names}
    names |= {name for i, name in enumerate(parameters) if i in numbers}

    def traced(value: Any) -> Any:
        return jax.tree_util.tree_map(jax.numpy.asarray, value)

    positional = [each if i in numbers else traced(each) for i, each in enumerate(args)]
    return positional, {name: each if name in names else traced(each) for name, each in kwargs.items()}


class JaxTwin(ArrayTwin):
    refusals = (
        "Concretization",
        "NonConcrete",
        "Tracer",
        "traced array",
        "static",
        "UNIMPLEMENTED",
        "NotImplementedError",
        "deleted",
    )
    tensors = ArrayWorld(
        lambda value: isinstance(value, jax.Array),
        lambda value: type(value).__module__.startswith(("jax._src", "jaxlib")) and callable(value),
    )

    def __init__(self, call: Call, watching: Watching = contextlib.nullcontext) -> None:
        if any(
            isinstance(each, jax.core.Tracer) for each in jax.tree_util.tree_leaves((call.args, call.kwargs))
        ):
            raise InexpressibleError("run inside another transform")
        super().__init__(call, watching)
        self.jaxpr: Any = None
        with contextlib.suppress(Exception):
            self.jaxpr = self.aside(self.traced)
            # The compiled call may be given these arrays to overwrite.
            constants = [
                jax.numpy.copy(each) if is_key(each) else np.array(each) for each in self.jaxpr.consts
            ]
            self.jaxpr = type(self.jaxpr)(self.jaxpr.jaxpr, constants)

    def traced(self, plain: Any, args: Any, kwargs: Any) -> Any:
        args, kwargs = as_traced(self.call, args, kwargs)
        return jax.make_jaxpr(lambda: plain(*args, **kwargs))()

    def run_eagerly(self, plain: Any, args: Any, kwargs: Any, watching: Watching) -> dict[str, Any]:
        args, kwargs = as_traced(self.call, args, kwargs)
        with jax.disable_jit(), watching():
            result = plain(*args, **kwargs)
        return self.places_of(jax.tree_util.tree_map(jax.numpy.asarray, result))

    def places_of(self, result: Any) -> dict[str, Any]:
        leaves, _ = jax.tree_util.tree_flatten_with_path(result)
        places = {f"result{jax.tree_util.keystr(path)}": np.array(on_host(each)) for path, each in leaves}
        return places or {"result": Description(result)}

    def replay(self, noise: Noise) -> dict[str, Any]:
        if self.jaxpr is None or not isinstance(self.eager, dict):
            raise InexpressibleError("no jaxpr")
        with in_float64():
            return dict(zip(self.eager, map(on_host, evaluate(self.jaxpr, [], noise))))

    def is_model(self) -> bool:
        equations = [] if self.jaxpr is None else self.jaxpr.eqns
        count = sum(math.prod(getattr(each.aval, "shape", ())) for own in equations for each in own.outvars)
        return len(equations) >= MODEL_STEPS and 4 * count >= MODEL_BYTES


class ResultTwin(JaxTwin):
    """Compares results with `expected`, or with none with those of the replay, rounded."""

    def __init__(
        self,
        results: Sequence[Any],
        expected: Sequence[Any] | None,
        replay: Callable[[Noise], Sequence[Any]],
        *,
        is_large: bool = False,
        place: str = "result",
    ) -> None:
        Twin.__init__(self, Call(replay, replay, (), {}))
        self.is_large = is_large
        self.has_peer = expected is not None
        self.compiled = {f"{place}[{i}]": on_host(each) for i, each in enumerate(results)}
        self.places = list(self.compiled)
        with np.errstate(all="ignore"):
            own = self.replay(Noise(self.arrays)).values() if expected is None else map(on_host, expected)
            self.eager = {at: x.astype(like.dtype) for (at, like), x in zip(self.compiled.items(), own)}

    def replay(self, noise: Noise) -> dict[str, Any]:
        with in_float64():
            return dict(zip(self.places, map(on_host, self.call.plain(noise))))

    def is_model(self) -> bool:
        return self.is_large

    def add_references(self, compiled: dict[str, Any], eager: dict[str, Any]) -> None:
        super().add_references(compiled, eager)
        if not self.has_peer:
            assume_one_rounding(eager)


def create(call: Call, watching: Watching = contextlib.nullcontext) -> Twin:
    return JaxTwin(call, watching)
