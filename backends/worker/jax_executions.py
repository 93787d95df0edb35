"""Sees every computation that JAX runs, whoever asks for it, and takes it apart into primitives.

JAX runs even one primitive as a compiled program, so all of them pass through one of its functions.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import jax
from jax._src import core, pjit, source_info_util

import escapes
from jax_replay import CALLS, inner_jaxpr, run_control_flow, values_of
from recording import Json, Recording
from script_view import is_script

# JAX's own generators. What they compute is a fresh random draw.
DRAWING = ("/jax/_src/random", "/jax/_src/prng")


class Observer(Protocol):
    def is_on(self) -> bool: ...

    def primitive(self, equation: Any, inputs: Sequence[Any], run: Callable[[], Any]) -> Any:
        """`run` makes the real call, whose first item is its results."""

    def program(self, name: str, closed: Any, inputs: Sequence[Any], run: Callable[[], Any]) -> Any:
        """The same for a program of several primitives."""


def is_possible() -> bool:
    return hasattr(pjit, "_pjit_call_impl_python") and hasattr(pjit, "_get_fastpath_data")


def current_place(recording: Recording) -> Json:
    """Flax names a scope for each module. The outermost is the model, whose own path is empty."""
    info = source_info_util.current()
    stack = info.name_stack.stack
    scopes = [each.name for each in stack if isinstance(each, source_info_util.Scope)]
    # The backward pass of a checkpoint names its scopes again from the outermost, and adds some of its own.
    scopes = scopes[max((i for i, each in enumerate(scopes) if each == scopes[0]), default=0) :]
    scopes = [each for each in scopes if each not in ("checkpoint", "rematted_computation")]
    # A module's method other than `__call__` has the scope "module.method".
    names = [each.partition(".")[0] for each in scopes[1:]]
    path = [name for i, name in enumerate(names) if "." not in scopes[i + 1] or name != scopes[i]]
    is_backward = any(
        each.name == "transpose" and not isinstance(each, source_info_util.Scope) for each in stack
    )
    frames = [each for each in getattr(info.traceback, "frames", ()) if recording.is_users(each.file_name)]
    own = [each for each in frames if is_script(each.file_name)]
    lines = [f"{each.file_name.rpartition('-packages/')[2]}:{each.line_num}" for each in frames[:1] + own[:1]]
    source = " from ".join(dict.fromkeys(lines)) or recording.source()
    return {"module": ".".join(path), "source": source, "is_backward": is_backward}


def in_steps(closed: Any, inputs: Sequence[Any]) -> list[Any]:
    """Runs a program one primitive at a time, each of which the observer then sees."""
    jaxpr = getattr(closed, "jaxpr", closed)
    if len(jaxpr.eqns) == 1 and is_control_flow(jaxpr.eqns[0]):
        (equation,) = jaxpr.eqns
        values = values_of(closed, inputs)
        own = [read(values, each) for each in equation.invars]
        name = equation.primitive.name
        with source_info_util.user_context(equation.source_info.traceback):
            if name in CALLS:
                results = in_steps(inner_jaxpr(equation), own)
            else:
                results = run_control_flow(name, equation.params, own, in_steps, jax.numpy.stack)
        values.update(zip(equation.outvars, results))
        return [jax.numpy.asarray(read(values, each), each.aval.dtype) for each in jaxpr.outvars]
    # What a program only prints is printed by the real call.
    quiet = jaxpr.replace(eqns=[each for each in jaxpr.eqns if each.outvars or not each.effects])
    return list(core.eval_jaxpr(quiet, getattr(closed, "consts", ()), *inputs))


def is_control_flow(equation: Any) -> bool:
    name = equation.primitive.name
    return name in (*CALLS, "cond", "while") or (name == "scan" and equation.params["length"] > 0)


def read(values: dict[Any, Any], atom: Any) -> Any:
    return atom.val if isinstance(atom, core.Literal) else values[atom]


def is_draw(jaxpr: Any) -> bool:
    origin = str(getattr(jaxpr.debug_info, "func_src_info", ""))
    is_generator = len(jaxpr.eqns) == 1 and jaxpr.eqns[0].primitive.name.startswith(("random_", "threefry"))
    return is_generator or any(each in origin for each in DRAWING)


@contextlib.contextmanager
def watching(recording: Recording, observer: Observer) -> Iterator[None]:
    def wrap(plain: Any) -> Any:
        def execute(*args: Any, **parameters: Any) -> Any:
            closed = parameters["jaxpr"]
            equations = closed.jaxpr.eqns

            def run() -> Any:
                return plain(*args, **parameters)

            if not recording.is_on or not equations or not observer.is_on() or is_draw(closed.jaxpr):
                return run()
            with recording.lock:
                first = equations[0]
                if len(equations) > 1 or is_control_flow(first) or first.outvars != closed.jaxpr.outvars:
                    return observer.program(parameters["name"], closed, args, run)
                values = values_of(closed, args)
                return observer.primitive(first, [read(values, each) for each in first.invars], run)

        return execute

    # A program that has no fast path comes back to Python at each call.
    with (
        escapes.replaced(pjit, "_get_fastpath_data", lambda _: lambda *_, **__: None),
        escapes.replaced(pjit, "_pjit_call_impl_python", wrap),
    ):
        jax.clear_caches()
        yield
