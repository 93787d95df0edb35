"""Compares values with a formula once they are known.

Inside `scan`, `vmap` or `checkpoint`, Python sees only tracers. A primitive that hands on some values
unchanged carries the comparison to where jax_steps.py runs the program step by step. It compiles to nothing.
"""

from __future__ import annotations

import collections
import dataclasses
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax
from jax._src import core
from jax.interpreters import ad, batching, mlir

from jax_replay import evaluate
from jax_twin import ResultTwin

Report = Callable[[ResultTwin], None]
# It is `Steps.add` of jax_steps.py.
Add = Callable[..., None]


@dataclasses.dataclass(frozen=True, eq=False)
class Check:
    """The primitive's operands are the `passed` values, the `judged` ones, and the inputs of `formula`."""

    passed: int
    judged: int
    formula: Callable[..., Sequence[Any]]
    compare: Callable[[Sequence[Any], Callable[[], Any]], None]


def run(*operands: Any, check: Check) -> Sequence[Any]:
    end = check.passed + check.judged
    check.compare(operands[check.passed : end], functools.partial(check.formula, *operands[end:]))
    return operands[: check.passed]


def hand_on(*operands: Any, check: Check) -> Sequence[Any]:
    return list(operands[: check.passed])


def batched(operands: Sequence[Any], axes: Sequence[Any], *, check: Check) -> tuple[Any, Any]:
    size = next(each.shape[axis] for each, axis in zip(operands, axes) if axis is not None)
    rest = [batching.bdim_at_front(each, axis, size) for each, axis in zip(operands, axes)][check.passed :]
    own = dataclasses.replace(check, formula=jax.vmap(check.formula, axis_size=size))
    return CHECK.bind(*operands[: check.passed], *rest, check=own), axes[: check.passed]


CHECK = core.Primitive("ulpfuzz_check")
CHECK.multiple_results = True
CHECK.def_impl(run)
CHECK.def_abstract_eval(hand_on)
mlir.register_lowering(CHECK, lambda _, *operands, check: hand_on(*operands, check=check))
batching.primitive_batchers[CHECK] = batched
ad.primitive_jvps[CHECK] = lambda primals, tangents, check: (
    CHECK.bind(*primals, check=check),
    tangents[: check.passed],
)


class Deferred:
    def __init__(self, watcher: Any) -> None:
        self.watcher = watcher
        # JAX may trace code several times and run one trace, so checks count by their names and shapes.
        self.asked: set[tuple[str, Hashable]] = set()
        self.made: set[tuple[str, Hashable]] = set()

    def pass_over(self, name: str, reason: str) -> None:
        """The gap counts in a twin too, since the compiled call runs the same Python."""
        self.watcher.recording.passed_over[name, reason] += 1

    def checked(
        self,
        name: str,
        passed: Any,
        judged: Sequence[Any],
        closed: Any,
        report: Report,
        place: str = "result",
    ) -> Any:
        """The jaxpr `closed` gives what `judged` should be. The result must be used in place of `passed`."""
        items, tree = jax.tree_util.tree_flatten(passed)
        arrays = [each for each in items if isinstance(each, jax.Array)]
        key = (name, tuple(each.shape for each in closed.out_avals))
        self.asked.add(key)

        def compare(got: Sequence[Any], formula: Callable[[], Any]) -> None:
            if self.watcher.thread.sees_parts:
                self.made.add(key)
                with self.watcher.inside(sees_parts=False), jax.disable_jit(False):
                    replay = functools.partial(evaluate, jax.make_jaxpr(formula)(), [])
                    report(ResultTwin(got, formula(), replay, place=place))

        check = Check(
            len(arrays), len(judged), lambda *inputs: core.eval_jaxpr(closed.jaxpr, inputs), compare
        )
        with self.watcher.inside(sees_parts=True):
            same = iter(CHECK.bind(*arrays, *judged, *closed.consts, check=check))
        return tree.unflatten([next(same) if isinstance(each, jax.Array) else each for each in items])

    def finish(self) -> None:
        for name, count in collections.Counter(name for name, _ in self.asked - self.made).items():
            self.watcher.recording.passed_over[name, "been traced, and never run step by step"] += count
