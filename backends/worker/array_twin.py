"""What the twins of JAX and TensorFlow share. Their tensors never change, and they trace a function once."""

from __future__ import annotations

import abc
import contextlib
import random
from collections.abc import Callable, Sequence
from typing import Any

import ml_dtypes
import numpy as np

from python_state import World
from recording import InexpressibleError
from shadow import DivergedError, Noise, Rounding, terms_of
from twin import ISOLATION, STALE, Call, Contents, Twin, Watching

FORMATS = """float32 float64 float16 bfloat16 complex64 complex128 int64 int32 int16 int8 uint8 bool
    float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz float8_e8m0fnu float4_e2m1fn"""


def is_inexact(dtype: Any) -> bool:
    return "float" in str(dtype) or "complex" in str(dtype)


def wide(dtype: Any) -> Any:
    return np.dtype(np.complex128 if "complex" in str(dtype) else np.float64) if is_inexact(dtype) else dtype


def on_host(value: Any) -> Any:
    """TensorFlow's own conversion fails for a bfloat16 scalar."""
    return np.asarray(value.numpy() if hasattr(value, "numpy") else value)


def contents_of(array: Any) -> Contents:
    """An array of a dtype that the engine lacks is compared as its float32 or int64 values."""
    x = on_host(array)
    if x.dtype.kind in "OSU":
        x = np.frombuffer(repr(x.tolist()).encode(), np.uint8)
    elif x.dtype.name not in FORMATS.split():
        x = x.astype(np.float32 if is_inexact(x.dtype) else np.int64)
    return x.dtype.name, list(x.shape), x.tobytes()


class WideArrays:
    functions = np
    limits = staticmethod(ml_dtypes.finfo)

    def is_inexact(self, x: Any) -> bool:
        return is_inexact(x.dtype)

    def widened(self, x: Any) -> Any:
        return x.astype(np.complex128 if x.dtype.kind == "c" else np.float64)

    def rounded(self, x: Any, dtype: Any) -> Any:
        return x.astype({"float64": np.float32, "complex128": np.complex64}.get(str(dtype), dtype)).astype(
            x.dtype
        )

    def uniform(self, like: Any, seed: int) -> Any:
        return np.random.default_rng(seed).uniform(-1, 1, like.shape)


def widened(x: Any) -> Any:
    return np.asarray(x).astype(wide(x.dtype)) if is_inexact(x.dtype) else x


def replayed(
    run: Callable[[list[Any], bool], Sequence[Any]],
    inputs: Sequence[tuple[Any, Any]],
    dtypes: Sequence[Any],
    rounding: Rounding | None,
    noise: Noise,
) -> list[Any]:
    """Replays one operator. `inputs` are wide arrays with their real dtypes, and `dtypes` are its results'.

    `run` takes the arrays, and whether they are wide. An operator with no `rounding` works on bits.
    """
    kind = rounding or Rounding.NONE

    def attempt(is_wide: bool) -> list[Any]:
        values = [noise.operand(x, dtype, kind) if is_inexact(dtype) else x for x, dtype in inputs]
        narrow = (
            np.asarray(x).astype(dtype) if is_inexact(dtype) else x for x, (_, dtype) in zip(values, inputs)
        )
        return [widened(each) for each in run(values if is_wide else list(narrow), is_wide)]

    # Some kernels have no float64 form. These run in their own dtypes.
    for is_wide in (True, False) if rounding else (False,):
        with contextlib.suppress(Exception):
            results = attempt(is_wide)
            break
    else:
        raise DivergedError if noise.amplitude else InexpressibleError("an operator with no wide form")
    terms = (
        terms_of([x.size for x, _ in inputs], [x.size for x in results[:1]])
        if kind is Rounding.BACKWARD
        else 1
    )
    return [
        noise.stored(noise.result(x, dtype, kind, terms), dtype) if is_inexact(dtype) else x
        for x, dtype in zip(results, dtypes)
    ]


class ArrayWorld:
    """See python_state.Tensors. Only Python's own objects are copied."""

    def __init__(self, is_tensor: Callable[[Any], bool], is_shared: Callable[[Any], bool]) -> None:
        self.is_librarys = is_tensor
        self.is_shared = is_shared

    def is_tensor(self, value: Any) -> bool:
        return self.is_librarys(value) or isinstance(value, (np.ndarray, np.generic))

    def uncompiled(self, value: Any) -> Any:
        return value

    def mark_of(self, tensor: Any) -> Any:
        return id(tensor) if self.is_librarys(tensor) else hash(tensor.tobytes())

    def copies_of(self, tensors: list[Any]) -> dict[int, Any]:
        return {id(each): each.copy() for each in tensors if isinstance(each, np.ndarray)}


class ArrayTwin(Twin):
    arrays = WideArrays()

    def __init__(self, call: Call, watching: Watching) -> None:
        super().__init__(call)
        self.world = self.world_of(call)
        state = World({"self": call.plain}, self.tensors).marks()
        if call.traced_state is None:
            call.traced_state = state
        try:
            self.eager = self.aside(
                lambda plain, args, kwargs: self.run_eagerly(plain, args, kwargs, watching)
            )
        except InexpressibleError:
            raise
        except Exception as error:
            self.eager = error
        if any(state.get(place, each) != each for place, each in call.traced_state.items()):
            self.doubt = STALE

    def aside(self, run: Callable[[Any, Any, Any], Any]) -> Any:
        """Calls `run` with copies of the function, its arguments and its keywords."""
        copy, numpy_state = self.world.copy(), np.random.get_state()
        with copy.installed(), ISOLATION.around():
            before = random.getstate(), numpy_state[1].tobytes(), numpy_state[2]
            try:
                return run(copy.roots["self"], copy.roots["args"], copy.roots["kwargs"])
            finally:
                after = np.random.get_state()
                if before != (random.getstate(), after[1].tobytes(), after[2]):
                    self.doubt = STALE
                np.random.set_state(numpy_state)

    @abc.abstractmethod
    def run_eagerly(self, plain: Any, args: Any, kwargs: Any, watching: Watching) -> dict[str, Any]:
        """Returns what the call leaves, by place."""

    @abc.abstractmethod
    def places_of(self, result: Any) -> dict[str, Any]: ...

    def run(self) -> Any:
        try:
            result = self.call.compiled(*self.call.args, **self.call.kwargs)
        except Exception as error:
            self.compiled = error
            raise
        try:
            self.compiled = self.places_of(result)
        except Exception as error:
            # An asynchronous call raises only now. The script meets the error when it reads the result.
            self.compiled = error
        return result

    def contents(self, tensor: Any) -> Contents:
        return contents_of(tensor)

    def facts_about(self, side: dict[str, Any]) -> dict[str, dict[str, Any]]:
        return {
            place: {"kind": str(each.dtype)} for place, each in side.items() if self.tensors.is_tensor(each)
        }

    def plain_array(self, tensor: Any) -> Any:
        x = on_host(tensor)
        return x if x.dtype.name in FORMATS.split() or not is_inexact(x.dtype) else x.astype(np.float32)

    def add_references(self, compiled: dict[str, Any], eager: dict[str, Any]) -> None:
        with np.errstate(all="ignore"):
            super().add_references(compiled, eager)
