"""Accounts for a backward pass: each node that runs belongs to a call that was seen, or is passed over."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch

from recording import Distinct, Json, Recording
from torch_encodings import dense_copy

# In a node's metadata: the outermost call that made it, or WATCHED for a node that no such call made.
OWNER = "ulpfuzz"
WATCHED = -1
# These APIs read only a tensor's dtype or shape, so no gradient flows back to that tensor.
OF_FORM = ("_as", "_like", ".to")
# The backward nodes with these in their names call products through the dispatcher.
WITH_PRODUCTS = (
    "mm",
    "Mm",
    "Mv",
    "mv",
    "Dot",
    "dist",
    "Dist",
    "Trilinear",
    "Linalg",
    "Cholesky",
    "AffineGrid",
)


@dataclasses.dataclass
class Edge:
    """The destination of the gradient for one of a call's tensors: a node's input, or a leaf."""

    node: Any
    output: int
    leaf: Any

    def is_at(self, node: Any, output: int) -> bool:
        if self.node is None:
            return getattr(node, "variable", None) is self.leaf
        return node is self.node and output == self.output


def edges_of(tensors: Sequence[Any]) -> dict[int, Edge]:
    """Must run before the call, which may write to one of the tensors."""
    return {
        i: Edge(each.grad_fn, each.output_nr, each if each.grad_fn is None else None)
        for i, each in enumerate(tensors)
        if torch.is_grad_enabled() and each.requires_grad
    }


def is_cast_node(node: Any) -> bool:
    """Autocast shares one copy of a weight between calls, so the copy's node stands for the weight."""
    return node is not None and bool(node.name().startswith("ToCopyBackward"))


def nodes_from(roots: Iterable[Any], stops: Any) -> Iterator[Any]:
    seen, stack = set(), list(roots)
    while stack:
        node = stack.pop()
        if node is None or node in seen or hasattr(node, "variable") or stops(node):
            continue
        seen.add(node)
        yield node
        stack += [each for each, _ in node.next_functions]


def leaves_behind(roots: Iterable[Any]) -> list[Any]:
    """The tensors whose `grad` a backward pass from `roots` can reach, those nearest to the roots first."""
    nodes = nodes_from((each.grad_fn for each in roots), lambda _: False)
    ends = (each for node in nodes for each, _ in node.next_functions if hasattr(each, "variable"))
    return list({id(each.variable): each.variable for each in ends}.values())


@dataclasses.dataclass
class Pass:
    """The gradients that entered and left one call in one backward pass."""

    api: str
    seen: Distinct
    number: int
    # The tensors that need a gradient, but get none from any node. Each maps to a leaf, or to None.
    cut_off: dict[int, Any]
    # Whether a result is in float32 and its gradient may take products, which autocast would lower.
    has_full_products: bool = False
    seeds: dict[int, Json] = dataclasses.field(default_factory=dict)
    gradients: dict[int, Any] = dataclasses.field(default_factory=dict)


class Backward:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.passes: dict[int, Pass] = {}
        # The numbers of the calls whose gradients have graphs of their own, for a second derivative.
        self.with_graphs: set[int] = set()

    def claim(self, outputs: Sequence[Any], edges: dict[int, Edge], owner: int) -> list[Any]:
        """Marks the nodes that a call made, and returns them. A write through a view stays unmarked."""
        inputs = {each.node for each in edges.values()}

        def stops(node: Any) -> bool:
            is_others = node.metadata.get(OWNER, owner) != owner
            return node in inputs or is_others or node.name().endswith("CopySlices")

        nodes = list(nodes_from((each.grad_fn for each in outputs), stops)) if edges else []
        for node in nodes:
            node.metadata[OWNER] = owner
        return nodes

    def follow(
        self, call: Pass, outputs: Sequence[Any], edges: dict[int, Edge], nodes: list[Any], *, is_cast: bool
    ) -> None:
        """Adds hooks that record the gradients entering and leaving a recorded call's `nodes`."""

        def is_copy(node: Any) -> bool:
            return is_cast and is_cast_node(node) and not any(node is each.grad_fn for each in outputs)

        def leads_to(edge: Edge, node: Any, output: int) -> bool:
            return edge.is_at(node, output) or (is_copy(node) and edge.is_at(*node.next_functions[0]))

        reached: set[Any] = set()
        for node in nodes:
            exits = [
                (place, i)
                for place, target in enumerate(node.next_functions)
                for i, edge in edges.items()
                if leads_to(edge, *target)
            ]
            reached.update(i for _, i in exits)
            if exits and not is_copy(node):
                node.register_hook(functools.partial(self.on_gradients, call, exits))
        call.has_full_products = any(each.dtype == torch.float32 for each in outputs) and any(
            part in node.name() for node in nodes for part in WITH_PRODUCTS
        )
        if not call.api.endswith(OF_FORM):
            call.cut_off = {i: edges[i].leaf if is_cast else None for i in edges.keys() - reached}
        for i, output in enumerate(outputs):
            if output.grad_fn in nodes:
                output.register_hook(functools.partial(self.on_seed, call, i))

    def on_seed(self, call: Pass, output: int, gradient: Any) -> None:
        if gradient is None or not (call.seen.awaits_gradient or self.recording.is_judging):
            return
        with torch._C.DisableTorchFunction():
            self.passes[call.number] = call
            call.seeds[output] = self.recording.gradient_entry(call.api, gradient)

    def on_gradients(self, call: Pass, exits: list[tuple[int, int]], gradients: Any, _: Any) -> None:
        if torch.is_grad_enabled() and self.recording.is_judging:
            self.with_graphs.add(call.number)
        with torch._C.DisableTorchFunction(), torch.no_grad():
            for place, i in exits if self.recording.is_judging else ():
                if gradients[place] is not None:
                    self.passes[call.number] = call
                    own = dense_copy(gradients[place])
                    call.gradients[i] = call.gradients[i] + own if i in call.gradients else own

    def watch_strays(self, roots: Iterable[Any]) -> None:
        """Hooks the nodes that belong to no call. Must run before a backward pass from `roots`."""
        for node in nodes_from((each.grad_fn for each in roots), lambda _: False):
            if OWNER not in node.metadata:
                node.metadata[OWNER] = WATCHED
                node.register_prehook(functools.partial(self.on_stray, node.name().rpartition(":")[2]))

    def on_stray(self, name: str, _: Any) -> None:
        """The nodes that a backward pass has made are strays, so this pass may take a second derivative."""
        self.recording.pass_over(name, "run in a backward pass, and belongs to no recorded call")
        while self.with_graphs:
            self.recording.write(derivative=self.with_graphs.pop(), modes=["reverse", "reverse"])

    def flush(self) -> None:
        """Writes the gradients that a backward pass has just computed."""
        recording = self.recording
        for call in self.passes.values():
            call.seen.awaits_gradient = False
            if not call.seeds:
                recording.pass_over(call.api, "a gradient that came back through a write to its result")
            # An API may document that it has no derivative by an argument, but a cast never cuts one off.
            with torch._C.DisableTorchFunction():
                lost = {i: torch.zeros_like(leaf) for i, leaf in call.cut_off.items() if leaf is not None}
            call.gradients.update(lost)
            if len(lost) < len(call.cut_off):
                recording.pass_over(call.api, "an argument that needs a gradient and gets none")
            for output, seed in call.seeds.items():
                # An input gradient sums over all outputs, so it can be judged only if there is one seed.
                facts: Json = {"output": output}
                if recording.is_judging and call.has_full_products and torch._C._is_any_autocast_enabled():
                    facts["doubt"] = "the backward pass ran under autocast, which lowers its products"
                if recording.is_judging and len(call.seeds) == 1:
                    entries = {
                        i: recording.gradient_entry(call.api, each) for i, each in call.gradients.items()
                    }
                    facts["slopes"] = [[i, each] for i, each in entries.items() if each]
                if seed:
                    recording.write(gradient=call.number, tensor=seed, **facts)
            call.seeds, call.gradients = {}, {}
        self.passes.clear()
