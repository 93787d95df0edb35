"""Restates a call on quantized tensors as the float call, whose result may be one code off when quantized."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from recording import InexpressibleError
from torch_encodings import Quantized, decoded
from torch_encodings_claims import Claim, Made, as_dense, broken, converted, picked

FUNCTIONAL = "torch.nn.functional."
OPERATORS = "torch.ops.quantized."
# These only move or choose elements, so a result on its argument's grid is exact.
CHOOSING = {
    *("clone", "contiguous", "view", "reshape", "flatten", "squeeze", "unsqueeze", "expand", "repeat", "t"),
    *("transpose", "permute", "flip", "select", "narrow", "index_select", "gather", "cat", "stack", "relu"),
    *("max", "min", "max_pool1d", "max_pool2d", "max_pool3d", "channel_shuffle", "pixel_shuffle"),
}
# An operator's float function, and the places of the arguments that this takes.
FLOAT_FORMS = {
    **{name: (f"torch.{name}", (0, 1)) for name in ("add", "mul", "matmul", "softmax", "cat")},
    **{f"{name}_scalar": (f"torch.{name}", (0, 1)) for name in ("add", "mul")},
    **{name: (FUNCTIONAL + name, (0,)) for name in ("hardswish", "relu6")},
    **{name: (FUNCTIONAL + name, (0, 1, 2, 3, 4)) for name in ("layer_norm", "group_norm")},
    "sigmoid": ("torch.sigmoid", (0,)),
    "leaky_relu": (FUNCTIONAL + "leaky_relu", (0, 1)),
    "elu": (FUNCTIONAL + "elu", (0, 3)),
    "celu": (FUNCTIONAL + "celu", (0, 3)),
    "threshold": (FUNCTIONAL + "threshold", (0, 1, 2)),
    "clamp": ("torch.clamp", (0, 1, 2)),
}
GRID = ("scale", "zero_point")
PACKED = ("linear", "conv1d", "conv2d", "conv3d")
SATURATES = "a processor without VNNI adds pairs of products of 8-bit codes in 16 bits, which saturate"


def as_codes(source: Any, result: Quantized, *, is_loose: bool) -> Claim:
    arguments = {"x": source, "low": result.ends[0], "high": result.ends[1]}
    codes, about = [result.codes.float()], "the codes of its result"
    if is_loose:
        codes, about = [codes[0] + 1000], f"{about}, plus 1000"
    if result.scale.dim() == 0:
        arguments.update(scale=result.scale, zero=result.zero, is_loose=is_loose)
        return Claim("op.quantized_codes", (), arguments, codes, about, has_gradients=False)
    if is_loose or result.zero.is_floating_point():
        raise InexpressibleError("a result with a scale for each channel")
    axis = max(range(result.scale.dim()), key=lambda i: result.scale.shape[i])
    arguments.update(scale=result.scale.flatten(), zero=result.zero.flatten(), axis=axis)
    if result.scale.numel() == 1:
        return as_codes(
            source,
            Quantized(result.codes, result.scale.sum(), result.zero.sum(), result.ends),
            is_loose=False,
        )
    return Claim("op.quantized_channel_codes", (), arguments, codes, about, has_gradients=False)


def quantized(made: Made) -> list[Claim]:
    result = made.results[0]
    if not torch.is_tensor(made.first):
        raise InexpressibleError("a list of tensors to quantize")
    claims = [as_codes(made.first.float(), result, is_loose=False)]
    if not made.name.endswith("dynamic"):
        asked = made.argument(1, "scale", "scales"), made.argument(2, "zero_point", "zero_points")
        pairs = zip(asked, (result.scale, result.zero))
        if any((torch.as_tensor(a, dtype=b.dtype).flatten() != b.flatten()).any() for a, b in pairs):
            claims.append(broken("it has the scale and the zero point that were asked for"))
    return claims


def dequantized(made: Made) -> list[Claim]:
    if any(each.zero.is_floating_point() for each in made.operands(Quantized)):
        raise InexpressibleError("zero points that are no integers")
    return [
        Claim(
            "op.dequantized_codes",
            (),
            {"codes": x.codes, "scale": x.scale, "zero": x.zero.int()},
            [result],
            has_gradients=False,
        )
        for x, result in zip(made.operands(Quantized), made.results)
    ]


def with_packed_weights(made: Made, name: str) -> Claim:
    x, packed = made.args[:2]
    operators = torch.ops.quantized
    weight, bias = getattr(operators, f"{name}_unpack")(packed)
    weight = decoded(weight)
    if name == "linear":
        claim = Claim(FUNCTIONAL + name, (x, weight, bias), {}, made.results)
    else:
        # The weights of one axis are packed as those of two.
        axes = x.codes.dim() - 2
        *lists, groups = (
            getattr(operators, f"conv{max(axes, 2)}d_{each}")(packed)
            for each in ("stride", "padding", "dilation", "groups")
        )
        options = [tuple(each[-axes:]) for each in lists]
        kernel = weight.values.reshape(*weight.codes.shape[:2], *weight.codes.shape[-axes:])
        claim = Claim(FUNCTIONAL + name, (x, kernel, bias, *options, groups), {}, made.results)
    largest = max(int(x.codes.max()) if x.codes.numel() else 0, int(x.zero))
    if 2 * largest * int(weight.codes.int().abs().max()) >= 2**15:
        claim.doubt = SATURATES
    return claim


def float_form(made: Made) -> Claim:
    """The float call that an operator of the `quantized` namespace stands for."""
    name = made.name.removesuffix("_relu") if made.name != "leaky_relu" else made.name
    keywords = {key: each for key, each in made.kwargs.items() if key.removeprefix("output_") not in GRID}
    if name in PACKED:
        claim = with_packed_weights(made, name)
    elif name.startswith("batch_norm"):
        x, weight, bias, mean, variance, eps = made.args[:6]
        arguments = x, mean, variance, weight, bias, False, 0.1, eps
        claim = Claim(FUNCTIONAL + "batch_norm", arguments, {}, made.results)
    elif name in FLOAT_FORMS and keywords.keys() <= {"dim", "weight", "bias", "eps"}:
        api, places = FLOAT_FORMS[name]
        arguments = tuple(made.args[i] for i in places if i < len(made.args))
        claim = Claim(api, arguments, keywords, made.results)
    else:
        raise InexpressibleError("a quantized tensor, and no float call that stands for it")
    return claim if name == made.name else Claim("torch.relu", (claim,), {}, made.results, doubt=claim.doubt)


def with_codes(made: Made) -> list[Claim]:
    return [converted(made.first, made.results[0].codes)]


RESTATED: dict[str, Callable[[Made], list[Claim]]] = {
    **dict.fromkeys(
        ("quantize_per_tensor", "quantize_per_channel", "quantize_per_tensor_dynamic"), quantized
    ),
    **dict.fromkeys(("make_per_tensor_quantized_tensor", "make_per_channel_quantized_tensor"), with_codes),
    "dequantize": dequantized,
    "getitem": picked,
}


def quantized_claims(made: Made) -> list[Claim]:
    if made.name in RESTATED:
        return RESTATED[made.name](made)
    claim = float_form(made) if made.api.startswith(OPERATORS) else as_dense(made)
    result = made.results[0]
    if len(made.results) > 1 or not isinstance(result, Quantized):
        return [claim]
    is_on_grid = all(
        result.scale.dim() or (each.scale.equal(result.scale) and each.zero.equal(result.zero))
        for each in made.operands(Quantized)
    )
    if made.name in CHOOSING and is_on_grid:
        return [claim]
    codes = as_codes(claim, result, is_loose=True)
    codes.doubt = claim.doubt
    return [codes]
