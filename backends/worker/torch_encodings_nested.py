"""Restates a call on nested tensors as one dense call for each part, in a batch of one."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import torch

from recording import InexpressibleError
from torch_encodings import Nested, jagged_parts
from torch_encodings_claims import Claim, Made, broken, converted, mapped

# Besides the operators that the library tags as pointwise.
ELEMENTWISE = {
    *("gelu", "silu", "relu", "elu", "hardtanh", "leaky_relu", "softplus", "mish", "where", "masked_fill"),
    *("clone", "contiguous", "to", "float", "double", "half", "bfloat16", "long", "int", "bool", "type_as"),
    *("zeros_like", "ones_like", "full_like", "fill", "zero", "copy", "and", "or", "xor", "invert"),
    *("radd", "rsub", "rmul", "rdiv", "truediv", "rtruediv", "floordiv", "mod", "rpow"),
    *("iadd", "isub", "imul"),
}
# These combine the rows of one part.
MIXING = {"matmul", "bmm", "scaled_dot_product_attention"}
# Their dense arguments serve every part.
LAYERS = {"linear", "layer_norm", "rms_norm", "embedding"}
REDUCTIONS = {"sum", "mean", "prod", "amax", "amin", "max", "min", "argmax", "argmin", "all", "any"}
# The places and the names of the arguments that are axes.
AXES = {
    **dict.fromkeys((*REDUCTIONS, "softmax", "log_softmax", "unsqueeze", "squeeze", "select"), ((1, "dim"),)),
    **dict.fromkeys(("cat", "stack", "narrow", "unflatten"), ((1, "dim"),)),
    **dict.fromkeys(("chunk", "split", "split_with_sizes"), ((2, "dim"),)),
    "transpose": ((1, "dim0"), (2, "dim1")),
    "flatten": ((1, "start_dim"),),
}
ONE_EACH = "it has a part for each item of the batch"


def part_by_part(sources: list[Any], results: list[Any]) -> list[Claim]:
    if len(sources) != len(results):
        return [broken(ONE_EACH)]
    claims = [converted(*pair, f"part {i} of its result") for i, pair in enumerate(zip(sources, results))]
    return [dataclasses.replace(each, part=i) for i, each in enumerate(claims)]


def parts_of(value: Any) -> list[Any]:
    return value.parts if isinstance(value, Nested) else list(value)


def from_list(made: Made) -> list[Claim]:
    result = made.results[0].parts
    sources = [
        each if torch.is_tensor(each) else torch.as_tensor(each, dtype=result[0].dtype)
        for each in parts_of(made.first)
    ]
    return part_by_part(sources, result)


def from_jagged(made: Made) -> list[Claim]:
    offsets, lengths = made.argument(1, "offsets", default=None), made.argument(2, "lengths", default=None)
    if offsets is None:
        offsets = torch.cat([lengths.new_zeros(1), lengths.cumsum(0)])
    wanted = jagged_parts(made.first, offsets, lengths, made.argument(3, "jagged_dim", default=None) or 1)
    return part_by_part(wanted.parts, made.results[0].parts)


def narrowed(made: Made) -> list[Claim]:
    x, axis = made.first, made.argument(1, "dim")
    if made.results[0].kind != "jagged":
        wanted = parts_of(x)[made.argument(2, "start") :][: made.argument(3, "length")]
        return part_by_part(wanted, made.results[0].parts)
    starts, lengths = (
        torch.as_tensor(made.argument(*each)).expand(len(x)).tolist()
        for each in ((2, "start"), (3, "length"))
    )
    wanted = [row.narrow(axis - 1, *span) for row, *span in zip(x, starts, lengths)]
    return part_by_part(wanted, made.results[0].parts)


def selected_by_mask(made: Made) -> list[Claim]:
    mask = made.argument(1, "mask").expand(made.first.shape)
    rows = zip(*(each.reshape(-1, each.shape[-1]) for each in (made.first, mask)))
    return part_by_part([row[kept] for row, kept in rows], made.results[0].parts)


def padded(made: Made) -> list[Claim]:
    parts, result = made.first.parts, made.results[0]
    sizes = made.argument(2, "output_size", default=None)
    # A jagged tensor may pad to a length that it has cached, which is only a bound.
    least = [len(parts), *map(max, zip(*(each.shape for each in parts)))]
    if made.first.kind == "jagged" and result.dim() == len(least):
        least[made.first.ragged] = max(least[made.first.ragged], result.shape[made.first.ragged])
    wanted = parts[0].new_full(sizes or least, made.argument(1, "padding"))
    for row, part in zip(wanted, parts):
        corner = tuple(slice(min(pair)) for pair in zip(row.shape, part.shape))
        row[corner] = part[corner]
    return [converted(wanted, result)]


def one_part(made: Made) -> list[Claim]:
    index = made.args[-1]
    if not isinstance(index, int):
        raise InexpressibleError("a nested tensor and an index that is no integer")
    return [converted(made.first.parts[index], made.results[0])]


def reshaped(made: Made) -> list[Claim]:
    """Each part keeps its elements and their order, whatever sizes the call names."""
    return part_by_part(*([each.flatten() for each in parts_of(x)] for x in (made.first, made.results[0])))


RESTATED: dict[str, Callable[[Made], list[Claim]]] = {
    **dict.fromkeys(("nested_tensor", "as_nested_tensor", "nested_tensor_from_tensor_list"), from_list),
    **dict.fromkeys(("to_padded_tensor", "nested_to_padded_tensor"), padded),
    **dict.fromkeys(("view", "reshape", "view_as", "reshape_as"), reshaped),
    "nested_tensor_from_jagged": from_jagged,
    "getitem": one_part,
}
CONSTRUCTORS = {"torch.nested.narrow": narrowed, "torch.nested.masked_select": selected_by_mask}


@functools.cache
def is_elementwise(name: str) -> bool:
    packet = getattr(torch.ops.aten, name, None)
    overloads = [getattr(packet, each) for each in packet.overloads()] if packet else []
    return name in ELEMENTWISE or any(torch.Tag.pointwise in each.tags for each in overloads)


def axes_of(made: Made, rank: int) -> list[int]:
    """The axes that the call names. It names the first if it names none."""
    named = [made.argument(place, name, default=None) for place, name in AXES[made.name]]
    axes = [one for each in named for one in (each if isinstance(each, (tuple, list)) else [each])]
    rank += made.name in ("unsqueeze", "stack")
    return [each % rank for each in axes if isinstance(each, int)] or list(range(rank))


def across_parts(made: Made, axes: list[int]) -> list[Claim]:
    """A call that names the axis of the batch."""
    x = made.first
    if made.name == "select":
        return [converted(x.parts[made.argument(2, "index")], made.results[0])]
    if made.name in ("cat", "chunk", "split", "split_with_sizes"):
        sources = [part for each in made.operands(Nested) for part in each.parts]
        return part_by_part(sources, [part for each in made.results for part in each.parts])
    if made.name == "narrow":
        return narrowed(made)
    if made.name in REDUCTIONS and x.ragged in axes:
        whole = torch.cat(x.parts, x.ragged - 1)[None]
        args, kwargs = mapped(lambda each: whole if each is x else each, (made.args, made.kwargs))
        # Releases differ in whether the batch and the ragged axis are kept as one axis or as two.
        result = made.results[0]
        if made.argument(2, "keepdim", default=False) and len(made.results) == 1:
            result = result.reshape([1 if i in axes else size for i, size in enumerate(whole.shape)])
        return [Claim(made.api, args, kwargs, [result, *made.results[1:]])]
    raise InexpressibleError("a nested tensor, and works along its batch")


def is_row_by_row(made: Made, rank: int) -> bool:
    """Whether one dense call on all the rows stands for the call, and so has its weights' whole gradients."""
    nested, dense = made.operands(Nested), made.operands(torch.Tensor)
    if (
        not dense
        or rank < 2
        or not all(isinstance(each, Nested) for each in made.results)
        or made.name in AXES
    ):
        return False
    is_layer = made.name in LAYERS or (
        made.name == "matmul" and dense[0] is made.args[-1] and dense[0].dim() == 2
    )
    if not is_layer and (made.name in MIXING or any(each.dim() >= rank - 1 for each in dense)):
        return False
    if made.name.endswith("_norm") and len(made.argument(1, "normalized_shape")) >= rank - 1:
        return False
    batches = [*nested, *made.results]
    lengths = {tuple(part.shape[:1] for part in each.parts) for each in batches}
    return len(lengths) == 1 and all(len({part.shape[1:] for part in each.parts}) == 1 for each in batches)


def nested_claims(made: Made) -> list[Claim]:
    if restate := CONSTRUCTORS.get(made.api) or RESTATED.get(made.name):
        return restate(made)
    nested = made.operands(Nested)
    if not nested or not nested[0].parts:
        raise InexpressibleError("a nested tensor that no dense call stands for")
    if made.name == "unbind" and made.argument(1, "dim", default=0) == 0:
        return part_by_part(made.first.parts, made.results)
    count, rank = len(nested[0].parts), max(each.parts[0].dim() for each in nested) + 1
    is_pair = made.name in ("max", "min") and len(made.operands(Nested) + made.operands(torch.Tensor)) > 1
    if made.name in AXES and not is_pair:
        if 0 in (axes := axes_of(made, rank)):
            return across_parts(made, axes)
    elif not (is_pair or made.name in LAYERS | MIXING or is_elementwise(made.name)):
        raise InexpressibleError("a nested tensor, for which its meaning is not known")
    if any(len(parts_of(each)) != count for each in made.results):
        return [broken(ONE_EACH)]
    if is_row_by_row(made, rank):
        args, kwargs = mapped(lambda x: x.packed if isinstance(x, Nested) else x, (made.args, made.kwargs))
        return [Claim(made.api, args, kwargs, [each.packed for each in made.results])]

    def item(i: int, value: Any) -> Any:
        if isinstance(value, Nested):
            return value.parts[i][None]
        is_batch = torch.is_tensor(value) and value.dim() == rank and len(value) == count
        return value[i : i + 1] if is_batch and made.name not in LAYERS else value

    claims = []
    for i in range(count):
        args, kwargs = mapped(functools.partial(item, i), (made.args, made.kwargs))
        results = [parts_of(each)[i][None] for each in made.results]
        claims.append(Claim(made.api, args, kwargs, results, f"part {i} of its result", part=i))
    return claims
