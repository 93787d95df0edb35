"""Records a call on sparse, nested or quantized tensors as the dense calls that it stands for."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import torch

import escapes
from formulas import Term, given, record_formula
from recording import InexpressibleError, Json, Operands, Recording
from torch_arithmetic import modes_of
from torch_backward import Backward, Pass, edges_of
from torch_calls import device_of, doubt_about
from torch_encodings import (
    SPARSE,
    UNREADABLE,
    BrokenRuleError,
    Nested,
    Quantized,
    Sparse,
    decoded,
    has_changed,
    is_encoded,
    values_of,
)
from torch_encodings_claims import Claim, Made, broken, leaves_of, mapped
from torch_encodings_gradients import Recorded, follow_gradients
from torch_encodings_nested import nested_claims
from torch_encodings_quantized import quantized_claims
from torch_encodings_sparse import sparse_claims
from torch_tensors import doubt_about_numbers, member, plain_call
from torch_wrappers import has_no_values
from torch_writes import stated_targets

# Parts of the names of the calls that make an encoded tensor from plain ones.
MAKERS = (
    "to_sparse",
    ".sparse_",
    "spdiags",
    "torch.nested.",
    "from_tensor_list",
    ".quantize_per_",
    "._make_per_",
)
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
    "torch.masked": "sum prod cumsum cumprod amax amin argmax argmin mean median logsumexp logaddexp norm "
    "var std softmax log_softmax softmin normalize",
}
UNCHANGED = "it leaves its arguments as they were"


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


def sound(value: Any) -> Any:
    """No kernel need be right on an argument that breaks a rule of its layout."""
    if isinstance(value, Sparse) and value.broken_rule:
        raise BrokenRuleError(value.broken_rule)
    return value


def require_one_dtype(made: Made, outputs: list[Any]) -> None:
    dtypes = {values_of(each).dtype for kind in (Sparse, torch.Tensor) for each in made.operands(kind)}
    if dtypes != {each.dtype for each in outputs}:
        raise InexpressibleError("an `out` of another dtype beside an encoded tensor")


def reason_for(error: Exception) -> str:
    return (
        str(error)
        if isinstance(error, InexpressibleError)
        else "encoded tensors that no dense call stands for"
    )


class Encoded:
    def __init__(self, recording: Recording, backward: Backward) -> None:
        self.recording, self.backward = recording, backward

    def call(self, function: Any, api: str, args: Any, kwargs: Any, owner: int) -> Any:
        """`owner` numbers the outermost call. The nodes of a gradient that is not followed stay strays."""
        recording, name = self.recording, getattr(function, "__name__", api).partition(".")[0].strip("_")
        if name in RAW_PARTS or name.endswith(("prepack", "unpack")):
            return function(*args, **kwargs)
        keywords = {key: each for key, each in kwargs.items() if key != "out"}
        tensors = list({id(each): each for each in recording.tensors_in((args, keywords))}.values())
        targets = recording.tensors_in(stated_targets(api, args, kwargs))
        edges, read, obstacle = edges_of(tensors), {}, ""
        try:
            read = {id(each): sound(decoded(each)) for each in tensors}
        except UNREADABLE as error:
            obstacle = reason_for(error)
        random_before = torch.get_rng_state()
        result = function(*args, **kwargs)
        outputs = recording.tensors_in(result) or targets
        if name in ("equal", "allclose"):
            recording.pass_over(api, "a sparse, nested or quantized tensor")
        if not outputs or any(map(has_no_values, outputs)):
            return result
        if not torch.equal(random_before, torch.get_rng_state()):
            obstacle = "random numbers in a sparse, nested or quantized tensor"
        try:
            if obstacle:
                raise InexpressibleError(obstacle)
            read_args, read_keywords = mapped(lambda x: read.get(id(x), x), (args, keywords))
            made = Made(api, name, read_args, read_keywords, [])
            if kwargs.get("out") is not None:
                require_one_dtype(made, outputs)
            with torch.no_grad():
                # A target may share its memory with another argument.
                if not targets and any(has_changed(each, read[id(each)]) for each in tensors):
                    self.record(api, broken(UNCHANGED), f"the rule that {UNCHANGED}")
                recorded = self.record_all(made, outputs)
        except UNREADABLE as error:
            recording.pass_over(api, reason_for(error))
        else:
            needs = [(read[id(tensors[i])], edge) for i, edge in edges.items()]
            follow_gradients(self.backward, recorded, needs, outputs, owner)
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
        doubt = (
            claim.doubt
            or doubt_about(operands.tensors, [], step, device)
            or doubt_about_numbers(args, kwargs)
        )
        recording.end(seen.number, results, written=written, doubt=doubt)
        return (
            Recorded(claim, Pass(api, seen, seen.number, {}), operands.tensors)
            if claim.has_gradients
            else None
        )

    def term_of(self, value: Any) -> Any:
        recording = self.recording
        if isinstance(value, Claim):
            args, kwargs = mapped(self.term_of, (value.args, value.kwargs))
            form = {**recording.library.form(values_of(value.results[0])), "gradient": False}
            return Term(form, value.api, args, kwargs)
        if is_layered(value):
            return Term(
                recording.library.form(value.values), "torch.sum", (given(recording, value.layers), [0])
            )
        return given(recording, values_of(value)) if torch.is_tensor(values_of(value)) else value
