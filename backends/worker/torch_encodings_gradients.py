"""Records the gradients of a call on sparse or nested tensors as those of its dense calls."""

from __future__ import annotations

import dataclasses
from typing import Any

import torch

from torch_backward import Backward, Edge, Pass
from torch_encodings import UNREADABLE, Nested, Sparse, decoded, values_of
from torch_encodings_claims import Claim, mapped
from torch_tensors import member

UNREAD = "a gradient that cannot be read as a dense one"


@dataclasses.dataclass
class Recorded:
    """A claim that was recorded as a plain call."""

    claim: Claim
    call: Pass
    # The call's tensors, in the order of the recording.
    tensors: list[Any]

    def place_of(self, argument: Any) -> int | None:
        """Where the call has its share of a decoded argument. A weight that all parts use has none."""
        part = self.claim.part
        if not isinstance(argument, Nested):
            wanted = values_of(argument) if part is None else None
        else:
            wanted = vars(argument).get("packed") if part is None else argument.parts[part]
        if wanted is None:
            return None
        for i, each in enumerate(self.tensors):
            if each is wanted or (each._base is wanted and each.shape[1:] == wanted.shape):
                return i
        return None


class Decoding(Backward):
    """Hands the gradients of one claim on to `backward` as plain tensors."""

    def __init__(self, backward: Backward, recorded: Recorded, sources: dict[int, Any]) -> None:
        super().__init__(backward.recording)
        self.backward, self.recorded = backward, recorded
        # The decoded argument for each of the call's tensors that needs a gradient.
        self.sources = sources
        self.seed: Any = None
        # The arguments whose gradients have been filled in this pass. One that is given twice has two.
        self.filled: set[int] = set()

    def plain(self, gradient: Any, like: Any) -> Any:
        read, part = decoded(gradient), self.recorded.claim.part
        if part is None:
            return read.packed if isinstance(read, Nested) else values_of(read)
        return (read.parts if isinstance(read, Nested) else read)[part].reshape(like.shape)

    def on_seed(self, call: Pass, output: int, gradient: Any) -> None:
        if gradient is None:
            return
        self.filled.clear()
        try:
            with torch._C.DisableTorchFunction():
                self.seed = self.plain(gradient, values_of(self.recorded.claim.results[output]))
        except UNREADABLE:
            self.recording.pass_over(call.api, UNREAD)
        else:
            self.backward.on_seed(call, output, self.seed)

    def dense_gradient(self, tensor: Any) -> Any:
        """The library's gradient of the dense call. An op that is told what is stored has zeros instead."""
        claim, leaf = self.recorded.claim, tensor.clone().requires_grad_()
        if claim.api.startswith("op."):
            return torch.zeros_like(tensor)
        with torch.enable_grad():
            own = (claim.args, claim.kwargs)
            args, kwargs = mapped(lambda x: leaf.clone() if values_of(x) is tensor else values_of(x), own)
            return torch.autograd.grad(member(claim.api)(*args, **kwargs), leaf, self.seed)[0]

    def slope(self, i: int, gradient: Any) -> Any:
        """A sparse argument's gradient need not cover what it does not store, so the dense one fills that."""
        if gradient is None:
            return None
        tensor, source = self.recorded.tensors[i], self.sources[i]
        slope = self.plain(gradient, tensor)
        if not isinstance(source, Sparse) or source.stored.all() or slope.shape != tensor.shape:
            return slope
        filling = 0 if i in self.filled else self.dense_gradient(tensor)
        self.filled.add(i)
        return torch.where(source.stored, slope, filling)

    def on_gradients(self, call: Pass, exits: list[tuple[int, int]], gradients: Any, _: Any) -> None:
        try:
            with torch._C.DisableTorchFunction():
                plain = {at: self.slope(i, gradients[at]) for at, i in exits}
        except UNREADABLE:
            self.recording.pass_over(call.api, UNREAD)
        else:
            self.backward.on_gradients(call, exits, plain, None)


def follow_gradients(
    backward: Backward,
    recorded: list[Recorded],
    needs: list[tuple[Any, Edge]],
    outputs: list[Any],
    owner: int,
) -> None:
    """`needs` has each decoded argument that needs a gradient. Every claim must have a share of each."""
    places = [[each.place_of(argument) for argument, _ in needs] for each in recorded]
    if not needs or not recorded or len(outputs) > 1 or any(None in each for each in places):
        return
    nodes = backward.claim(outputs, dict(enumerate(edge for _, edge in needs)), owner)
    for each, own_places in zip(recorded, places) if nodes else ():
        known = {i: need for i, need in zip(own_places, needs) if i is not None}
        decoding = Decoding(backward, each, {i: argument for i, (argument, _) in known.items()})
        decoding.follow(each.call, outputs, {i: edge for i, (_, edge) in known.items()}, nodes, is_cast=False)
