"""Takes a margin's gradient by a model's inputs, integer ones included."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch.overrides import TorchFunctionMode

from recording import Json

# These operators turn an integer input into floats, so the input can be given a gradient there.
WIDENING = ("_to_copy", "div")
# The engine changes at most this many tokens in a step.
MOST_SWAPS = 256
# These functions have no slope in places. A second try gives each this much more, so that the search can
# cross a rounding, a dead unit or a frozen part of the model.
LEAKS = {
    **dict.fromkeys(("detach", "round", "floor", "ceil", "trunc", "sign"), 1.0),
    **dict.fromkeys(
        ("relu", "relu6", "hardtanh", "hardsigmoid", "clamp", "clip", "clamp_min", "clamp_max"), 0.05
    ),
}


class Leaky(TorchFunctionMode):  # type: ignore[misc]
    """Leaves every value as it is, and changes only the gradients."""

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is torch._C._set_grad_enabled:
            return None
        leak = LEAKS.get(getattr(function, "__name__", ""))
        if not leak or not args or not torch.is_tensor(args[0]) or not args[0].requires_grad:
            return function(*args, **(kwargs or {}))
        zeros = (args[0] - args[0].detach()).nan_to_num(0, 0, 0)
        return function(*args, **(kwargs or {})) + leak * zeros


def leaky(model: Any) -> Any:
    def run(*args: Any, **kwargs: Any) -> Any:
        with Leaky():
            return model(*args, **kwargs)

    return run


class Lookup(NamedTuple):
    """One call of an embedding on an input's tokens."""

    name: str
    # The flat positions of those tokens in the input.
    positions: Any
    table: Any
    # The tensor that receives the gradient of the rows that were looked up.
    receiver: Any


def recording_history() -> Any:
    """A dispatch mode runs below autograd. In this context its own calls get a history."""
    return torch._C._SetExcludeDispatchKeyGuard(torch._C.DispatchKey.AutogradFunctionality, False)


def storage_of(tensor: Any) -> int:
    return int(tensor.untyped_storage()._cdata)


def viewed_like(whole: Any, part: Any) -> Any:
    return whole.as_strided(part.shape, part.stride(), part.storage_offset())


class Slopes:
    def __init__(self, inputs: dict[str, Any]) -> None:
        self.integers = {name: each for name, each in inputs.items() if not each.is_floating_point()}
        # An integer input has floats that stand in for it here.
        self.leaves = {
            name: x if x.requires_grad else x.float().requires_grad_() for name, x in inputs.items()
        }
        # Maps the storage of the model's copy of an integer input to its name, and to the copy.
        self.copies: dict[int, tuple[str, Any]] = {}
        self.lookups: list[Lookup] = []

    def notice_copy(self, operand: Any, result: Any) -> None:
        for name, each in self.integers.items():
            if each is operand:
                self.copies[storage_of(result)] = (name, result)

    def name_of(self, x: Any) -> str:
        is_integer = torch.is_tensor(x) and x.layout == torch.strided and not x.is_floating_point()
        return self.copies.get(storage_of(x), ("",))[0] if is_integer else ""

    def attached(self, operator: str, function: Any, args: Any, kwargs: Any, result: Any) -> Any:
        """Returns the same values, with a history that leads to an integer input if they were made of one."""
        if operator in WIDENING and (name := self.name_of(args[0])):
            if not result.is_floating_point():
                return result
            with recording_history():
                smooth = function(viewed_like(self.leaves[name], args[0]), *args[1:], **kwargs)
                return result + (smooth - smooth.detach()).to(result.dtype)
        if operator == "embedding" and (name := self.name_of(args[1])):
            receiver = result
            if not args[0].requires_grad:
                with recording_history():
                    receiver = torch.zeros_like(result, requires_grad=True)
                    result = result + receiver
            positions = torch.arange(self.integers[name].numel(), device=result.device)
            self.lookups.append(Lookup(name, viewed_like(positions, args[1]).flatten(), args[0], receiver))
        return result

    def gradients(self, margin: Any) -> list[Any]:
        """These are of the leaves and then of the lookups, in float64, with None where there is no path."""
        wanted = [*self.leaves.values(), *(each.receiver for each in self.lookups)]
        found: list[Any] = [None] * len(wanted)
        if margin is None or not margin.requires_grad or not margin > 0:
            return found
        # A gradient may leave the range of the model's dtypes, and then another scale brings it back.
        for scale in (min(max(1 / margin.item(), 1.0), 1e30), 2.0**10, 2.0**-10):
            try:
                raw = torch.autograd.grad(margin * scale, wanted, retain_graph=True, allow_unused=True)
            except RuntimeError:
                break
            found = [None if each is None else each.double().nan_to_num(0, 0, 0) / scale for each in raw]
            if all(each is None for each in found) or any(each is not None and each.any() for each in found):
                break
        return found

    def measure(self, margin: Any, ranges: Json) -> tuple[dict[str, Any], list[list[Any]]]:
        """Returns the gradient by each input that has one, and the best swaps of tokens.

        A swap is an input's name, a position, the token in `ranges` that lowers the margin most there if the
        margin is linear in the embedding, and by how much.
        """
        self.lookups = [each for each in self.lookups if each.receiver.requires_grad]
        found = self.gradients(margin)
        swaps = []
        for (name, positions, table, _), slope in zip(self.lookups, found[len(self.leaves) :]):
            low, high = max(int(ranges[name][0]), 0), int(ranges[name][1])
            if slope is None or not slope.any():
                continue
            rows, size = table.detach().float(), slope.abs().max()
            slopes = (slope / size).float().reshape(len(positions), -1)
            kept = slopes.abs().sum(1).topk(min(MOST_SWAPS, len(positions))).indices
            least, tokens = (slopes[kept] @ rows[low : high + 1].T).min(1)
            now = (slopes[kept] * rows[self.integers[name].flatten()[positions[kept]].long()]).sum(1)
            gains = ((now - least) * size).nan_to_num(0, 0, 0)
            listed = zip(positions[kept].tolist(), (tokens + low).tolist(), gains.tolist())
            swaps += [[name, *each] for each in listed if each[2] > 0]
        return {name: each for name, each in zip(self.leaves, found) if each is not None}, swaps
