"""A compiled call beside its twin: the same Python, run uncompiled on a copy of all that it reaches.

`Twin.comparison` gives what backends/comparison_json.cc reads. LIBRARY_twin.py has the class for a library.
"""

from __future__ import annotations

import abc
import contextlib
import dataclasses
import io
import random
import re
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from error_norms import Errors, measure_errors
from python_state import PLAIN, Tensors, World
from recording import InexpressibleError, Json
from runner import describe
from shadow import AMPLITUDES, DivergedError, Noise, WideArrays, shadows_of
from survey import refuse_effects

# A tensor's dtype, shape and row-major bytes.
Contents = tuple[str, list[int], bytes]
Watching = Callable[[], contextlib.AbstractContextManager[Any]]
RANDOM = "results that depend on random numbers, which a compiler may draw in its own way"
STALE = "read Python state that has changed since it was traced, which a compiled function does not follow"
UNSTABLE = "a branch or a shape that one rounding can change"
# Code under these paths may write for itself, as it does to import a module or to compile torch.cond.
OWN_EFFECTS = ("importlib", "/_dynamo/", "/_higher_order_ops/", "/_inductor/")
# A call is a whole model if it has both this many steps and this many bytes of tensors.
MODEL_STEPS = 200
MODEL_BYTES = 32 << 20
OUT_OF_MEMORY = (
    "out of memory",
    "allocate memory",
    "bad_alloc",
    "MemoryError",
    "RESOURCE_EXHAUSTED",
    "No space left",
)


@dataclasses.dataclass
class Call:
    plain: Callable[..., Any]
    compiled: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: Json
    # The options that the compiler was given.
    options: Json = dataclasses.field(default_factory=dict)
    # Set where the function was traced once and for all: the state that it could read then.
    traced_state: dict[str, Any] | None = None
    # It is told of each object that a twin copies, and of the copy.
    on_copy: Callable[[Any, Any], None] = lambda *_: None


class Isolation:
    """Keeps uncompiled runs from printing, writing files, starting programs or using up random numbers."""

    def __init__(self) -> None:
        self.is_on = False
        self.has_hook = False

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self.is_on:
            return
        try:
            refuse_effects(event, arguments)
        except PermissionError:
            files = [frame.f_code.co_filename for frame, _ in traceback.walk_stack(None)]
            if not any(part in each for each in files for part in OWN_EFFECTS):
                raise InexpressibleError(f"an effect that must not happen twice, {event}") from None

    @contextlib.contextmanager
    def around(self) -> Iterator[None]:
        if not self.has_hook:
            self.has_hook = True
            sys.addaudithook(self.audit)
        state, was_on, self.is_on = random.getstate(), self.is_on, True
        try:
            with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
                warnings.simplefilter("ignore")
                with contextlib.redirect_stderr(io.StringIO()):
                    yield
        finally:
            self.is_on = was_on
            random.setstate(state)


ISOLATION = Isolation()


def causes_of(error: BaseException) -> list[BaseException]:
    """The error, and then each one that it wraps."""
    chain = [error]
    while (
        inner := getattr(chain[-1], "inner_exception", None) or chain[-1].__cause__ or chain[-1].__context__
    ):
        if any(inner is each for each in chain):
            break
        chain.append(inner)
    return chain


def error_of(error: Exception, refusals: tuple[str, ...]) -> Json:
    """The `site` is the same for one fault in any program: the raising function, and the first words."""
    causes = causes_of(error)
    # A compiler handles some errors on its way, so the innermost that the message quotes is the fault.
    cause = [each for each in causes if each is error or str(each).partition("\n")[0] in str(error)][-1]
    native = re.search(r"\berror: (.*)", str(cause))
    message = f"{type(cause).__name__}: {native[1]}" if native else describe(cause)
    frames = traceback.extract_tb(cause.__traceback__)
    place = f"{Path(frames[-1].filename).name}:{frames[-1].name}" if frames else ""
    # The file of a generated kernel is named by a hash of its code.
    place = re.sub(r"\w{32,}", "generated", place)
    words = re.findall(r"\b[A-Za-z_]+\b", re.sub(r"::\w+|[(\[<{].*", "", message.partition("\n")[0]))[:8]
    text = " ".join(f"{type(each).__name__} {each}" for each in (error, cause))
    kind = "refused" if any(each in text for each in (*refusals, *OUT_OF_MEMORY)) else "raised"
    return {"error": message, "kind": kind, "site": " ".join([place, *words])}


def plain_place(place: str) -> str:
    """Spells a module's members as attributes."""
    return re.sub(r"\._(?:modules|parameters|buffers)\['(\w+)'\]", r".\1", place)


def assume_one_rounding(eager: dict[str, Json]) -> None:
    """With no other implementation to measure, one rounding of each operand stands for its error."""
    for errors in (each["errors"] for each in eager.values() if "errors" in each):
        errors["eager"] = [(float.fromhex(each) / AMPLITUDES[0]).hex() for each in errors["spread"]]


class Twin(abc.ABC):
    """Making one runs the call uncompiled. It raises InexpressibleError where that cannot be done aside."""

    # Words in an exception's class or text by which the compiler declines a program, as it documents.
    refusals: tuple[str, ...] = ()
    tensors: Tensors
    arrays: WideArrays

    def __init__(self, call: Call) -> None:
        self.call = call
        # Each side is what the call left, by place, or the exception that it raised.
        self.eager: dict[str, Any] | Exception = {}
        self.compiled: dict[str, Any] | Exception = {}
        # Says why a sound compiler may give another result.
        self.doubt = ""
        # Whether a Python number may have been computed from a tensor, and so has only its precision.
        self.reads_values = True
        # What kept the compiled call's results from being read.
        self.obstacle: Exception | None = None
        # Whether the last comparison has an error past rounding, and so is worth narrowing down.
        self.is_grossly_off = False

    @abc.abstractmethod
    def run(self) -> Any:
        """Makes the real, compiled call, and fills in `compiled`."""

    @abc.abstractmethod
    def contents(self, tensor: Any) -> Contents: ...

    @abc.abstractmethod
    def plain_array(self, tensor: Any) -> Any:
        """The tensor's values, in an array that can be combined with those of a replay."""

    @abc.abstractmethod
    def replay(self, noise: Noise) -> dict[str, Any]:
        """The wide values of the eager side's tensors, by place."""

    def facts_about(self, _side: dict[str, Any]) -> dict[str, Json]:
        """What else is compared of some places: the place that each "shares" memory with, and more."""
        return {}

    def random_places(self) -> set[str]:
        return set()

    def world_of(self, call: Call) -> World:
        return World({"args": call.args, "kwargs": call.kwargs, "self": call.plain}, self.tensors)

    def is_model(self) -> bool:
        """Whether the call's float tensors are judged by the norms of their errors alone."""
        return False

    def leaves_of(self, side: dict[str, Any]) -> dict[str, Json]:
        facts, leaves = self.facts_about(side), {}
        for place, value in side.items():
            if self.tensors.is_tensor(value):
                leaves[place] = {"tensor": value, **facts.get(place, {})}
            elif type(value) is float:
                leaves[place] = {"number": value.hex()}
            else:
                leaves[place] = {"text": repr(value) if isinstance(value, PLAIN) else str(value)}
        return leaves

    def comparison(self, store: Callable[[Contents], int]) -> Json:
        """`store` keeps a tensor, and returns the number by which the comparison names it."""
        if self.obstacle is not None:
            raise InexpressibleError(describe(self.obstacle))
        sides = {"eager": self.eager, "compiled": self.compiled}
        leaves = {name: self.leaves_of(each) for name, each in sides.items() if isinstance(each, dict)}
        made: Json = {
            name: error_of(each, self.refusals) for name, each in sides.items() if isinstance(each, Exception)
        }
        if not made:
            self.add_references(leaves["compiled"], leaves["eager"])
        for name, own in leaves.items():
            made[name] = {"leaves": []}
            for place, leaf in own.items():
                stored = {"tensor": store(self.contents(leaf["tensor"]))} if "tensor" in leaf else {}
                if "shadow" in leaf:
                    leaf["shadow"] = [store(self.contents(each)) for each in leaf["shadow"]]
                made[name]["leaves"].append({**leaf, **stored, "place": plain_place(place)})
        return {**made, "doubt": self.doubt, "reads_values": self.reads_values}

    def add_references(self, compiled: dict[str, Json], eager: dict[str, Json]) -> None:
        """Gives the uncompiled leaves what judges the tensors that differ. A model's keep one element."""
        pairs, is_model, differs = {}, self.is_model(), compiled.keys() != eager.keys()
        for place in (each for each in eager if each in compiled):
            a, b = compiled[place], eager[place]
            if "tensor" not in a or "tensor" not in b:
                differs |= a != b if "tensor" not in {**a, **b} else True
                continue
            own, other = self.contents(a["tensor"]), self.contents(b["tensor"])
            differs |= own != other
            if own[:2] == other[:2] and own != other:
                pairs[place] = self.plain_array(a["tensor"]), self.plain_array(b["tensor"])
            elif own == other and is_model:
                a["tensor"] = b["tensor"] = self.plain_array(a["tensor"]).reshape(-1)[:1]
        floats = {place: pair for place, pair in pairs.items() if self.arrays.is_inexact(pair[0])}
        errors: dict[str, Errors] = {}
        if pairs and is_model and len(floats) == len(pairs):
            errors, wide = self.replayed(lambda: measure_errors(self.replay, self.arrays, floats)) or ({}, {})
            for place, each in errors.items():
                own, other, true = (x.reshape(-1)[each.worst] for x in (*floats[place], wide[place]))
                compiled[place]["tensor"] = own
                sample = {"at": each.worst, "shape": list(wide[place].shape)}
                eager[place].update(tensor=other, shadow=(true, true * 0), errors=each.entry(), sample=sample)
        elif pairs:
            shadows = self.replayed(lambda: shadows_of(self.replay, self.arrays)) or {}
            for place in pairs.keys() & shadows.keys():
                eager[place]["shadow"] = shadows[place]
                if place in floats and tuple(shadows[place][0].shape) == tuple(floats[place][0].shape):
                    measured = errors[place] = Errors(self.arrays, *floats[place], shadows[place][0])
                    measured.widen(shadows[place][1], 1)
                    eager[place]["errors"] = measured.entry()
        self.is_grossly_off = any(each.is_gross() for each in errors.values()) and not self.doubt
        for place in self.random_places() & eager.keys() if differs else ():
            eager[place]["doubt"], self.is_grossly_off = RANDOM, False

    def replayed(self, measure: Callable[[], Any]) -> Any:
        """It is None where the call cannot be replayed, and the eager result is then the only reference."""
        try:
            return measure()
        except DivergedError:
            self.doubt = self.doubt or UNSTABLE
        except (InexpressibleError, RuntimeError, TypeError, ValueError, MemoryError):
            pass
        return None
