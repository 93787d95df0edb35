"""Holds JAX's indexing, and the calls that run under its transforms, to their descriptions.

jax_steps.py judges each primitive that runs, which says nothing of whether the right ones were chosen. So a
call under `grad`, `jvp` or `vmap` is also recorded on its plain values, and differentiated again at that
point. A derivative is linear in its seed, so any seed shows a wrong rule.
"""

from __future__ import annotations

import collections
import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax._src import core

from array_following import Arguments, Following, called_with, swapped
from array_indexing import UNSTATED, Indexing
from array_twin import is_inexact
from recording import InexpressibleError, Json, Operands

# The methods of `x.at[index]`, and their names in array_indexing.py.
UPDATES = {
    "set": "set",
    "add": "add",
    "subtract": "sub",
    "mul": "mul",
    "multiply": "mul",
    "divide": "div",
    "min": "min",
    "max": "max",
}
# The items of one call's batch that are recorded.
MOST_ITEMS = 16
# The calls of one API and form are recorded until they have had this many elements, each counting at least
# LEAST_ELEMENTS.
MOST_ELEMENTS = 1 << 16
LEAST_ELEMENTS = 1 << 8


def layers_of(value: Any) -> list[Any]:
    """The tracers around a value from the innermost transform's on, and then the value."""
    layers = [value]
    while isinstance(layers[-1], core.Tracer):
        kind = type(layers[-1]).__name__
        if kind not in ("BatchTracer", "JVPTracer", "LinearizeTracer"):
            raise InexpressibleError("values that are not known yet")
        layers.append(layers[-1].val if kind == "BatchTracer" else layers[-1].primal)
    return layers


def batch_axes(value: Any) -> list[tuple[int, int]]:
    """The axis and the size of each batch, the outermost first."""
    batches = [each for each in layers_of(value)[-2::-1] if type(each).__name__ == "BatchTracer"]
    return [
        (each.batch_dim, each.val.shape[each.batch_dim]) for each in batches if each.batch_dim is not None
    ]


def item_of(value: Any, item: int) -> Any:
    """The plain values of one item. Nested batches are walked along their diagonal."""
    if not isinstance(value, core.Tracer):
        return value
    plain = np.asarray(layers_of(value)[-1], value.dtype)
    for axis, size in batch_axes(value):
        plain = plain.take(item % size, axis)
    return jax.device_put(plain)


def modes_of(value: Any) -> list[str]:
    """The derivatives that pass through a value, the innermost first."""
    modes = []
    for each in layers_of(value)[:-1]:
        if type(each).__name__ != "BatchTracer" and is_inexact(each.dtype):
            is_delayed = type(each).__name__ == "LinearizeTracer" or "Jaxpr" in type(each.tangent).__name__
            modes.append("reverse" if is_delayed else "forward")
    return modes


class JaxFollowing(Following):
    def __init__(self, watcher: Any) -> None:
        super().__init__(watcher)
        self.spent: collections.Counter[str] = collections.Counter()

    def is_operand(self, value: Any) -> bool:
        return isinstance(value, jax.Array)

    @contextlib.contextmanager
    def if_possible(self) -> Iterator[None]:
        """Runs outside every transform. The primitives decide a call that cannot be recorded."""
        unwatched = self.watcher.inside(sees_parts=False)
        with self.recording.lock, unwatched, core.eval_context(), contextlib.suppress(*UNSTATED):
            yield

    def indexed(self, api: str, run: Any, state: Any) -> Any:
        """`state` takes an Indexing and the result. An index out of range is left to the primitives."""
        result = self.watcher.unwatched(run, (), {})
        with self.if_possible():
            if self.recording.library.is_tensor(result):
                state(Indexing(self.recording, api), result)
                return result
        if not self.watcher.has_parts:
            self.recording.pass_over(api, "an index that NumPy refuses")
        return self.watcher.in_parts(run, (), {})

    def item(self, owner: Any, index: Any) -> Any:
        return self.indexed(
            "jax.Array.__getitem__", lambda: owner[index], lambda own, y: own.picked(owner, index, y)
        )

    def method(self, owner: Any, name: str, bound: Any) -> Any:
        if type(owner).__name__ != "_IndexUpdateRef" or name not in (*UPDATES, "get"):
            return None

        def watched(*args: Any, **kwargs: Any) -> Any:
            def state(indexing: Indexing, result: Any) -> None:
                if kwargs.keys() - {"values", "mode", "fill_value"}:
                    raise InexpressibleError("a promise about its indices")
                if name == "get":
                    indexing.picked(owner.array, owner.index, result)
                    return
                values = args[0] if args else kwargs["values"]
                is_fraction = name == "divide" or isinstance(values, (float, complex))
                if not is_inexact(owner.array.dtype) and (
                    is_fraction or (owner.array.dtype == bool and name != "set")
                ):
                    raise InexpressibleError("updates of another dtype")
                indexing.updated(owner.array, owner.index, UPDATES[name], values, result)

            return self.indexed(f"jax.Array.at.{name}", functools.partial(bound, *args, **kwargs), state)

        return watched

    def traced(self, api: str, function: Any, args: Arguments, kwargs: Json) -> Any:
        result = self.watcher.in_parts(function, args, kwargs)
        if api in self.recording.described:
            with self.if_possible():
                self.record_items(api, function, args, kwargs, result)
        return result

    def record_items(self, api: str, function: Any, args: Arguments, kwargs: Json, result: Any) -> None:
        arrays = [each for each in jax.tree_util.tree_leaves((args, kwargs)) if isinstance(each, jax.Array)]
        tracers = {id(each): each for each in arrays if isinstance(each, core.Tracer)}
        sizes = [size for each in tracers.values() for _, size in batch_axes(each)]
        modes = {key: modes_of(each) for key, each in tracers.items()}
        # A weakly typed array takes the other operand's dtype, and its plain values would not.
        if 0 in sizes or (
            any(each.weak_type for each in arrays) and len({each.dtype for each in arrays}) > 1
        ):
            return
        form, count = repr((api, [each.aval for each in arrays], modes.values())), max(sizes, default=1)
        for item in range(0, count, (count - 1) // MOST_ITEMS + 1):
            if self.spent[form] >= MOST_ELEMENTS:
                return
            self.spent[form] += max(sum(each.size for each in arrays), LEAST_ELEMENTS)
            plain = {key: item_of(each, item) for key, each in tracers.items()}
            own = swapped((args, kwargs), lambda each, plain=plain: plain.get(id(each), each))  # type: ignore[misc]
            outputs = [item_of(each, item) for each in jax.tree_util.tree_leaves(result)]
            varied = [plain[key] for key in tracers if modes[key]]
            self.record(api, function, own, outputs, varied, max(modes.values(), key=len, default=[]))

    def record(
        self, api: str, function: Any, given: Any, outputs: list[Any], varied: list[Any], modes: list[str]
    ) -> None:
        """`given` has the arguments and the keywords, and derivatives are taken by the arrays in `varied`."""
        recording, operands = self.recording, Operands(self.recording.library)
        step = self.watcher.step(operands, api, *given)
        varied = [each for each in varied if id(each) in operands.known]
        places = [operands.known[id(each)]["tensor"] for each in varied]
        for place in places:
            operands.forms[place]["gradient"] = True
        number = recording.begin(step, operands, self.watcher.state())[0].number
        recording.end(number, outputs, twin_decides="all", narrow_defaults=self.watcher.has_narrow_defaults())
        if varied and modes != ["reverse"]:
            recording.write(derivative=number, modes=modes[:2])
        for i, output in enumerate(outputs if varied else ()):
            if not is_inexact(output.dtype):
                continue

            def one_output(*inputs: Any, i: int = i) -> Any:
                made = called_with(function, given[0], given[1], dict(zip(map(id, varied), inputs)))
                return jax.tree_util.tree_leaves(made)[i]

            seed = (np.arange(output.size) % 4 / 4 + 0.5).reshape(output.shape).astype(output.dtype)
            try:
                slopes = jax.vjp(one_output, *varied)[1](seed)
            except Exception:
                # Some functions have forward mode only.
                continue
            # A formula's gradient is the direction of steepest ascent, and JAX's is its conjugate.
            hosts = [np.asarray(each).conj() if each.dtype.kind == "c" else each for each in slopes]
            entries = [[place, recording.gradient_entry(api, each)] for place, each in zip(places, hosts)]
            if (entry := recording.gradient_entry(api, seed)) and all(each for _, each in entries):
                recording.write(gradient=number, tensor=entry, output=i, slopes=entries)


def create(watcher: Any) -> Following:
    return JaxFollowing(watcher)
