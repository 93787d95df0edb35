"""Records a call on sparse, nested or quantized tensors as the dense calls that it stands for."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import torch

import escapes
from formulas import Term, given, record_formula
from recording import InexpressibleError, Json, Operands, Recording
from torch_arithmetic import modes_of
from torch_backward import Backward, Edge, Pass, edges_of
from torch_calls import device_of, doubt_about
from torch_encodings import (
    SPARSE,
    BrokenRuleError,
    Nested,
    Quantized,
    Sparse,
    decoded,
    is_encoded,
    values_of,
)
from torch_encodings_claims import Claim, Made, broken, leaves_of, mapped
from torch_encodings_nested import nested_claims
from torch_encodings_quantized import quantized_claims
from torch_encodings_sparse import sparse_claims
from torch_tensors import doubt_about_numbers, member, plain_call
from torch_writes import stated_targets

# Parts of the names of the calls that make an encoded tensor from plain ones.
MAKERS = ("to_sparse", ".sparse_", "spdiags", "torch.nested.", "from_tensor_list", ".quantize_per_", "._make_per_")
# These hand out or take in a tensor's raw parts, which are what it is read from.
RAW_PARTS = {
    *("values", "indices", "crow_indices", "col_indices", "ccol_indices", "row_indices", "int_repr"),
    *("q_per_channel_scales", "q_per_channel_zero_points", "nested_get_values", "nested_tensor_size"),
    *("nested_tensor_strides", "nested_get_offsets", "nested_get_lengths", "nested_view_from_jagged"),
    *(f"sparse_{layout}_tensor" for layout in ("csr", "csc", "bsr", "bsc", "compressed")),
}
# No mode sees a call of these Python functions, only the calls that they make.
UNSEEN = {
    "torch.nested": "nested_tensor as_nested_tensor nested_tensor_from_jagged narrow masked_select",
    "torch.masked": "sum prod cumsum cumprod amax amin argmax argmin mean median logsumexp logaddexp norm var "
    "std softmax log_softmax softmin normalize",
}
# Reading a tensor's parts or an operator's arguments fails in these ways where they are not as expected.
UNREADABLE = (InexpressibleError, TypeError, ValueError, RuntimeError, IndexError, AttributeError)


@contextlib.contextmanager
def watching_unseen_functions(recording: Recording, apis: dict[Any, str | None]) -> Iterator[None]:
    """Hands each to the recorder as one call. `apis` gets their names."""

    def wrap(function: Any) -> Any:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            if recording.thread.is_nested or not torch._C._is_torch_function_mode_enabled():
                return function(*args, **kwargs)
            return torch.overrides.handle_torch_function(function, (), *args, **kwargs)

        return call

    with contextlib.ExitStack() as stack:
        for path, names in UNSEEN.items() if recording.is_judging else ():
            for name in filter(functools.partial(hasattr, member(path)), names.split()):
                apis[member(f"{path}.{name}")] = f"{path}.{name}"
                stack.enter_context(escapes.replaced(member(path), name, wrap))
        yield


def has_encodings(recording: Recording, api: str, args: Any, kwargs: Any) -> bool:
    if any(part in api for part in MAKERS) or kwargs.get("layout") in SPARSE:
        return True
    return any(map(is_encoded, recording.tensors_in((args, kwargs))))


def claims_about(made: Made) -> list[Claim]:
    kinds = {type(each) for each in leaves_of((made.args, made.kwargs, made.results))}
    restate = nested_claims if Nested in kinds else quantized_claims if Quantized in kinds else sparse_claims
    return restate(made)


def is_layered(value: Any) -> bool:
    return isinstance(value, Claim) or (isinstance(value, Sparse) and value.layers is not None)


@dataclasses.dataclass
class Recorded:
    """A claim that was recorded as a plain call."""

    claim: Claim
    call: Pass
    # The call's tensors, in the order of the recording.
    tensors: list[Any]


class Decoding(Backward):
    """Hands the gradients of one claim on to `backward` as plain tensors."""

    def __init__(self, backward: Backward, recorded: Recorded, sources: dict[int, Any], part: int) -> None:
        super().__init__(backward.recording)
        self.backward, self.recorded = backward, recorded
        # The decoded argument for each of the call's tensors that needs a gradient.
        self.sources = sources
        # The part of a nested batch that the claim is about, or -1.
        self.part = part
        self.seed: Any = None

    def plain(self, gradient: Any, like: Any) -> Any:
        read = decoded(gradient)
        if self.part >= 0:
            read = (read.parts if isinstance(read, Nested) else read)[self.part]
            return read if read.dim() == like.dim() else read[None]
        return values_of(read)

    def on_seed(self, call: Pass, output: int, gradient: Any) -> None:
        if gradient is None:
            return
        try:
            with torch._C.DisableTorchFunction():
                self.seed = self.plain(gradient, values_of(self.recorded.claim.results[output]))
        except UNREADABLE as reason:
            self.recording.pass_over(call.api, f"in its gradient {reason}")
        else:
            self.backward.on_seed(call, output, self.seed)

    def dense_gradient(self, tensor: Any) -> Any:
        """The library's gradient of the dense call. A formula that is told what is stored has zeros instead."""
        claim, leaf = self.recorded.claim, tensor.clone().requires_grad_()
        if claim.api.startswith("op."):
            return torch.zeros_like(tensor)
        own = (claim.args, claim.kwargs)
        with torch.enable_grad():
            args, kwargs = mapped(lambda x: leaf.clone() if values_of(x) is tensor else values_of(x), own)
            return torch.autograd.grad(member(claim.api)(*args, **kwargs), leaf, self.seed)[0]

    def slope(self, i: int, gradient: Any) -> Any:
        """A sparse argument's gradient need not cover what it does not store, so the dense one fills that."""
        tensor, source = self.recorded.tensors[i], self.sources[i]
        slope = self.plain(gradient, tensor)
        if not isinstance(source, Sparse) or source.stored.all() or slope.shape != tensor.shape:
            return slope
        return torch.where(source.stored, slope, self.dense_gradient(tensor))

    def on_gradients(self, call: Pass, exits: list[tuple[int, int]], gradients: Any, _: Any) -> None:
        try:
            with torch._C.DisableTorchFunction():
                plain = {at: None if gradients[at] is None else self.slope(i, gradients[at]) for at, i in exits}
        except UNREADABLE as reason:
            self.recording.pass_over(call.api, f"in its gradient {reason}".partition("\n")[0])
        else:
            self.backward.on_gradients(call, exits, plain, None)


class Encoded:
    def __init__(self, recording: Recording, backward: Backward) -> None:
        self.recording, self.backward = recording, backward

    def call(self, function: Any, api: str, args: Any, kwargs: Any, owner: int) -> Any:
        """`owner` numbers the outermost call. The nodes of a gradient that is not followed stay strays."""
        recording, name = self.recording, getattr(function, "__name__", api).partition(".")[0].strip("_")
        tensors = list({id(each): each for each in recording.tensors_in((args, kwargs))}.values())
        if name in RAW_PARTS or name.endswith(("prepack", "unpack")):
            return function(*args, **kwargs)
        edges, read, obstacle = edges_of(tensors), {}, ""
        try:
            read = {id(each): decoded(each) for each in tensors if each is not kwargs.get("out")}
            for each in read.values():
                if isinstance(each, Sparse) and each.broken_rule:
                    raise BrokenRuleError(each.broken_rule)
        except UNREADABLE as reason:
            obstacle = str(reason)
        random_before = torch.get_rng_state()
        result = function(*args, **kwargs)
        outputs = recording.tensors_in(result) or recording.tensors_in(stated_targets(api, args, kwargs))
        if not outputs or any(each.is_meta for each in outputs):
            return result
        if not torch.equal(random_before, torch.get_rng_state()):
            obstacle = "random numbers in a sparse, nested or quantized tensor"
        try:
            if obstacle:
                raise InexpressibleError(obstacle)
            made = Made(api, name, *mapped(lambda x: read.get(id(x), x), (args, kwargs)), [])
            with torch.no_grad():
                recorded = self.record_all(made, outputs)
        except UNREADABLE as reason:
            recording.pass_over(api, str(reason).partition("\n")[0])
        else:
            if edges and recorded:
                self.follow(recorded, [(read.get(id(tensors[i])), edges[i]) for i in edges], outputs, owner)
        return result

    def record_all(self, made: Made, outputs: list[Any]) -> list[Recorded]:
        """Returns the claims as recorded, if they can all take a gradient."""
        try:
            made.results = list(map(decoded, outputs))
        except BrokenRuleError as error:
            if made.name == "sparse_coo_tensor":
                raise
            claims = [broken(error.rule)]
        else:
            if "out" in made.kwargs:
                out = made.kwargs.pop("out")
                dtypes = {values_of(each).dtype for each in made.operands(Sparse) + made.operands(torch.Tensor)}
                if out is not None and dtypes != {each.dtype for each in outputs}:
                    raise InexpressibleError("an `out` of another dtype beside an encoded tensor")
            rules = [each.broken_rule for each in made.results if isinstance(each, Sparse)]
            claims = claims_about(made)
            # The script itself says whether the indices that it gives are in order.
            claims += map(broken, filter(None, rules)) if made.name != "sparse_coo_tensor" else ()
        kinds = (getattr(each, "kind", "") for each in leaves_of((made.args, made.kwargs, made.results)))
        suffix = f" ({', '.join(sorted(set(filter(None, kinds))))})".removesuffix(" ()")
        recorded = [self.record(made.api, each, each.about + suffix) for each in claims]
        return [each for each in recorded if each] if all(recorded) else []

    def record(self, api: str, claim: Claim, about: str) -> Recorded | None:
        recording, results = self.recording, list(map(values_of, claim.results))
        state: Json = {"inside": api, "about": about}
        if any(map(is_layered, leaves_of((claim.args, claim.kwargs)))):
            if len(results) == 1:
                record_formula(recording, self.term_of(claim), results[0], doubt=claim.doubt, **state)
                return None
            claim.doubt = "adding up the entries of one element rounds"
        args, kwargs = mapped(values_of, (claim.args, claim.kwargs))
        operands = Operands(recording.library)
        step = operands.step(claim.api, *plain_call(claim.api, args, kwargs))
        device = device_of(operands.forms, {})
        state.update(device=device, modes=modes_of(device), autocast=torch._C._is_any_autocast_enabled())
        seen = recording.begin(step, operands, state)[0]
        written = [0] if any(each is not None for each in stated_targets(claim.api, args, kwargs)) else []
        doubt = claim.doubt or doubt_about(operands.tensors, [], step, device) or doubt_about_numbers(args, kwargs)
        recording.end(seen.number, results, written=written, doubt=doubt)
        return Recorded(claim, Pass(api, seen, seen.number, {}), operands.tensors) if claim.has_gradients else None

    def term_of(self, value: Any) -> Any:
        recording = self.recording
        if isinstance(value, Claim):
            args, kwargs = mapped(self.term_of, (value.args, value.kwargs))
            form = {**recording.library.form(values_of(value.results[0])), "gradient": False}
            return Term(form, value.api, args, kwargs)
        if is_layered(value):
            return Term(recording.library.form(value.values), "torch.sum", (given(recording, value.layers), [0]))
        return given(recording, values_of(value)) if torch.is_tensor(values_of(value)) else value

    def follow(
        self, recorded: list[Recorded], needs: list[tuple[Any, Edge]], outputs: list[Any], owner: int
    ) -> None:
        """Follows a gradient only if each argument that needs one is a whole tensor of every claim."""
        is_batch = len(recorded) > 1 or any(isinstance(each, Nested) for each, _ in needs)
        places: list[list[int | None]] = []
        for part, each in enumerate(recorded):
            own = [x.parts[part] if isinstance(x, Nested) else None if is_batch else values_of(x) for x, _ in needs]
            places.append([place_of(x, each.tensors) for x in own])
        if len(outputs) > 1 or any(None in each for each in places):
            return
        nodes = self.backward.claim(outputs, dict(enumerate(edge for _, edge in needs)), owner)
        for part, (each, own_places) in enumerate(zip(recorded, places) if nodes else ()):
            known = {i: need for i, need in zip(own_places, needs) if i is not None}
            sources = {i: source for i, (source, _) in known.items()}
            decoding = Decoding(self.backward, each, sources, part if is_batch else -1)
            decoding.follow(each.call, outputs, {i: edge for i, (_, edge) in known.items()}, nodes, is_cast=False)


def place_of(wanted: Any, tensors: list[Any]) -> int | None:
    """The place of the tensor, or of its view as a batch of one."""
    for i, each in enumerate(tensors if wanted is not None else ()):
        if each is wanted or (each._base is wanted and each.shape[1:] == wanted.shape):
            return i
    return None
