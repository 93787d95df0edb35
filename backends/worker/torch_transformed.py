"""Records the calls that run inside `torch.func`'s transforms, or on the dual tensors of forward mode.

Under `vmap`, each item of the batch is recorded as a call of its own, with its share of the real result. A
derivative that a transform takes stays a gap, but the engine tests one of the same modes at the same point.
"""

from __future__ import annotations

import collections
import dataclasses
import itertools
import math
from typing import Any

import torch
from torch._C import _functorch as functorch
from torch.autograd import forward_ad
from torch.utils._pytree import tree_map

from recording import InexpressibleError, Json, Operands, Recording
from torch_arithmetic import modes_of
from torch_calls import device_of
from torch_tensors import plain_call
from torch_writes import stated_targets

# The items of one call's batch that are recorded. A larger batch is sampled, and is a gap.
MOST_ITEMS = 64
# The calls of one API and form at which derivatives are tested.
MOST_POINTS = 8
HIDDEN = "a derivative that a transform or forward mode takes, of which only a stand-in was tested"
# Maps the level of each vmap to an item of its batch.
Item = dict[int, int]


def has_tangent(tensor: Any) -> bool:
    return forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None


def is_transformed(recording: Recording, args: Any, kwargs: Any) -> bool:
    if forward_ad._current_level < 0 and not torch._C._are_functorch_transforms_active():
        return False
    tensors = recording.tensors_in((args, kwargs))
    return any(functorch.is_functorch_wrapped_tensor(each) or has_tangent(each) for each in tensors)


def layers_of(tensor: Any) -> list[Any]:
    """The tensor's wrappers from the innermost transform's on, and then its plain values."""
    layers = [tensor]
    while functorch.is_functorch_wrapped_tensor(layers[-1]):
        if not (functorch.is_batchedtensor(layers[-1]) or functorch.is_gradtrackingtensor(layers[-1])):
            raise InexpressibleError("a tensor inside a transform that is neither vmap nor a derivative")
        layers.append(functorch.get_unwrapped(layers[-1]))
    return layers


def batch_sizes(tensor: Any) -> Item:
    layers = layers_of(tensor)
    return {
        functorch.maybe_get_level(outer): inner.shape[functorch.maybe_get_bdim(outer)]
        for outer, inner in zip(layers, layers[1:])
        if functorch.is_batchedtensor(outer)
    }


def item_of(tensor: Any, item: Item) -> Any:
    """The plain values of one item. No transform may be on."""
    *wrappers, plain = layers_of(tensor)
    plain = plain.detach()
    for each in filter(functorch.is_batchedtensor, reversed(wrappers)):
        plain = plain.select(functorch.maybe_get_bdim(each), item[functorch.maybe_get_level(each)])
    return plain


def modes_by_level(tensor: Any) -> dict[int, str]:
    """The derivatives that pass through the tensor. Level 0 is autograd's own, outside every transform."""
    kinds = {each.level(): each.key().name for each in functorch.get_interpreter_stack() or ()}
    *wrappers, plain = layers_of(tensor)
    modes = {0: "reverse"} if plain.requires_grad and torch.is_grad_enabled() else {}
    if not wrappers and has_tangent(plain):
        modes[1] = "forward"
    for each in wrappers:
        level = functorch.maybe_get_level(each)
        is_inexact = each.is_floating_point() or each.is_complex()
        if (kinds.get(level) == "Jvp" and is_inexact) or (kinds.get(level) == "Grad" and each.requires_grad):
            modes[level] = "forward" if kinds[level] == "Jvp" else "reverse"
    return modes


@dataclasses.dataclass
class Begun:
    """The recorded call of one item."""

    number: int
    item: Item
    # For each of its tensors, the id of the script's tensor that it is a part of.
    sources: list[int | None]


class Transformed:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.points: collections.Counter[str] = collections.Counter()

    def call(self, function: Any, api: str, args: Any, kwargs: Any) -> Any:
        recording, begun = self.recording, []
        random_before = torch.get_rng_state()
        try:
            begun = self.begin(api, args, kwargs)
        except (InexpressibleError, TypeError, RuntimeError) as reason:
            recording.pass_over(api, str(reason).partition("\n")[0])
        try:
            result = function(*args, **kwargs)
        except Exception:
            for each in begun:
                recording.end(each.number, ())
            raise
        outputs = recording.tensors_in(result)
        is_random = not torch.equal(random_before, torch.get_rng_state())
        targets = recording.tensors_in(stated_targets(api, args, kwargs))
        try:
            if is_random or (targets and not outputs):
                raise InexpressibleError("random numbers or a write inside vmap or another transform")
            if begun and any(batch_sizes(each).keys() - begun[0].item.keys() for each in outputs):
                raise InexpressibleError("a batch of results from arguments that have none")
        except InexpressibleError as reason:
            recording.pass_over(api, str(reason))
            outputs = []
        with torch._C._DisableFuncTorch():
            for each in begun:
                written = [i for i, key in enumerate(each.sources) if key in set(map(id, targets))]
                recording.end(each.number, [item_of(one, each.item) for one in outputs], written=written)
        return result

    def begin(self, api: str, args: Any, kwargs: Any) -> list[Begun]:
        recording = self.recording
        tensors = recording.tensors_in((args, kwargs))
        sizes = {level: size for each in tensors for level, size in batch_sizes(each).items()}
        modes = {id(each): modes_by_level(each) for each in tensors}
        levels = {level: mode for own in modes.values() for level, mode in own.items()}
        if levels:
            recording.pass_over(api, HIDDEN)
        count = math.prod(sizes.values())
        if count > MOST_ITEMS:
            recording.pass_over(api, f"a batch of over {MOST_ITEMS} items under vmap, which was sampled")
        places = itertools.product(*map(range, sizes.values()))
        begun = []
        with torch._C._DisableFuncTorch():
            for place in itertools.islice(places, 0, None, max(count - 1, 0) // MOST_ITEMS + 1):
                item = dict(zip(sizes, place))
                plain = {id(each): item_of(each, item) for each in tensors}
                sources = {id(each): key for key, each in plain.items()}
                own_args, own_kwargs = tree_map(lambda x, plain=plain: plain.get(id(x), x), (args, kwargs))
                operands = Operands(recording.library)
                step = operands.step(api, *plain_call(api, own_args, own_kwargs))
                keys = [sources.get(id(each)) for each in operands.tensors]
                for key, form in zip(keys, operands.forms):
                    form["gradient"] = bool(key and modes[key])
                number = self.record(step, operands, kwargs, [levels[i] for i in sorted(levels)])
                begun.append(Begun(number, item, keys))
        return begun

    def record(self, step: Json, operands: Operands, kwargs: Any, modes: list[str]) -> int:
        """`modes` has those of the derivatives, the outermost first."""
        recording = self.recording
        device = device_of(operands.forms, kwargs)
        state: Json = {
            "device": device,
            "modes": modes_of(device),
            "autocast": torch._C._is_any_autocast_enabled(),
        }
        number = recording.begin(step, operands, state)[0].number
        key = repr((step["api"], operands.forms, modes))
        self.points[key] += 1
        if modes and self.points[key] <= MOST_POINTS:
            recording.write(derivative=number, modes=modes[::-1][:2])
        return number
