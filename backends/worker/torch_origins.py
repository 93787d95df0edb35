"""Traces a value that is not finite, or an exception, back to the operator that is its cause."""

from __future__ import annotations

import dataclasses
import dis
import linecache
import math
from pathlib import Path
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten

from recording import Json
from torch_domains import name_of
from torch_model import NOT_THE_USERS, Model, Run, users_frame
from torch_modules import ModulePaths, running_modules
from torch_shadow import is_inexact, is_plain

# The operators that report a failure which an earlier call found.
REPORTERS = ("_linalg_check_errors",)


@dataclasses.dataclass
class Place:
    operator: str = ""
    module: str = ""
    layer: str = ""
    source: str = ""
    # The function and the text of the line, which stay the same when other lines move.
    code: str = ""
    is_backward: bool = False
    gives_nan: bool = False
    # The code wrote this infinity on purpose, as it does for a mask.
    is_literal: bool = False


def is_refusal(error: Exception) -> bool:
    """Whether a `raise` or an `assert` in the user's own code made the error."""
    last = error.__traceback__
    while last is not None and last.tb_next is not None:
        last = last.tb_next
    if last is None or (code := last.tb_frame.f_code).co_filename.startswith(NOT_THE_USERS):
        return False
    return dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"


def is_watchable(value: Any) -> bool:
    return torch.is_tensor(value) and is_plain(value) and is_inexact(value.dtype) and value.dtype.itemsize > 1


def place_in_code(file: str, line: int, function: str) -> dict[str, Any]:
    text = linecache.getline(file, line).partition("  #")[0].strip()
    return {"source": f"{file}:{line}", "code": f"{Path(file).stem} {function} {text}"}


class Origins(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.paths = ModulePaths()
        self.paths.learn(model.layers)
        # Maps a storage that holds values which are not finite to their origin. The tensor keeps it alive.
        self.origins: dict[int, tuple[Place, Any]] = {}
        # Maps the number of each node of the autograd graph to the call that made it.
        self.makers: dict[int, Place] = {}
        self.last = Place()
        self.last_checked = Place()
        self.raiser: Place | None = None
        self.first_nan: Place | None = None

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def here(self, function: Any) -> Place:
        if (node := torch._C._current_autograd_node()) is not None:
            maker = self.makers.get(node._sequence_nr(), Place(name_of(function)))
            return dataclasses.replace(maker, is_backward=True)
        frame, running = users_frame(), running_modules()
        code = place_in_code(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name) if frame else {}
        layer = type(running[0][0]).__name__ if running else ""
        place = Place(name_of(function), self.paths.current(), layer, **code)
        # Autograd makes a call's node before the call comes here.
        self.makers.setdefault(torch.autograd._get_sequence_nr() - 1, place)
        return place

    def origin_of(self, tensor: Any) -> Place | None:
        if not is_watchable(tensor) or tensor.isfinite().all():
            return None
        # No operator made the value, so it is a constant of the model.
        held = Place(gives_nan=bool(tensor.isnan().any()), is_literal=True)
        return self.origins.get(tensor.untyped_storage()._cdata, (held,))[0]

    def __torch_dispatch__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        given = tree_flatten((args, kwargs))[0]
        self.last = place = self.here(function)
        if place.operator.endswith("_ex"):
            self.last_checked = place
        inherited = [] if function.is_view else [each for each in map(self.origin_of, given) if each]
        try:
            result = function(*args, **(kwargs or {}))
        except Exception:
            own = self.last_checked if place.operator in REPORTERS else place
            self.raiser = next((each for each in inherited if not each.is_literal), own)
            raise
        if function.is_view or "empty" in place.operator:
            return result
        has_literal = bool(inherited) or any(isinstance(x, float) and not math.isfinite(x) for x in given)
        for each in tree_flatten(result)[0]:
            if is_watchable(each) and not each.isfinite().all():
                origin = self.cause_of(each, place, inherited, has_literal=has_literal)
                self.origins[each.untyped_storage()._cdata] = (origin, each)
                if origin.gives_nan and not origin.is_literal:
                    self.first_nan = self.first_nan or origin
        return result

    @staticmethod
    def cause_of(result: Any, place: Place, inherited: list[Place], *, has_literal: bool) -> Place:
        """A mask's infinity is no cause, so the operator that makes a NaN of it is."""
        has_nan = bool(result.isnan().any())
        computed = sorted((each for each in inherited if not each.is_literal), key=lambda x: not x.gives_nan)
        if computed:
            return computed[0]
        if inherited and inherited[0].operator and not has_nan:
            return inherited[0]
        return dataclasses.replace(place, gives_nan=has_nan, is_literal=has_literal and not has_nan)

    def place_of_error(self, error: Exception) -> Place | None:
        """A model that checks its own values raises after the operator that is to blame has returned."""
        if self.raiser or self.first_nan or is_refusal(error):
            return self.raiser or self.first_nan
        place, entry = Place("check", self.last.module, self.last.layer), error.__traceback__
        while entry is not None:
            code = entry.tb_frame.f_code
            if not code.co_filename.startswith(NOT_THE_USERS):
                place = dataclasses.replace(
                    place, **place_in_code(code.co_filename, entry.tb_lineno, code.co_name)
                )
            entry = entry.tb_next
        return place

    def blame(self, run: Run, bad_place: str) -> Json | None:
        tensor = {**run.results, **run.gradients}.get(bad_place)
        place = self.place_of_error(run.error) if run.error and tensor is None else self.origin_of(tensor)
        return dataclasses.asdict(place) if place else None
