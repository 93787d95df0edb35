"""Round trips through torchao's quantizers, each beside its formula. __main__.py has their flags.

The references divide by the scale, as the formulas do, where torchao may multiply by its reciprocal. So a
value next to a tie may rightly land on either side of it.
"""

import torch
from torchao.prototype.mx_formats.mx_tensor import to_dtype, to_mx
from torchao.prototype.mx_formats.nvfp4_tensor import NVFP4Tensor
from torchao.quantization import quant_primitives as primitives
from torchao.quantization.quant_primitives import MappingType

SMALLEST_SCALE = torch.finfo(torch.float32).smallest_normal
E4M3 = torch.finfo(torch.float8_e4m3fn)
E2M1_MAX = 6.0


def affine(x, mapping, width, low, high):
    block = (1, width)
    scale, zero = primitives.choose_qparams_affine(x, mapping, block, torch.int8, low, high)
    codes = primitives.quantize_affine(x, block, scale, zero, torch.int8, low, high)
    return primitives.dequantize_affine(
        codes, block, scale, zero, torch.int8, low, high, output_dtype=x.dtype
    )


def blocks_of(x, width):
    return x.reshape(x.shape[0], -1, width)


def largest(x):
    return x.abs().amax(-1, keepdim=True)


def symmetric(x, low, high):
    scale = (largest(x) / ((high - low) / 2)).clamp(min=SMALLEST_SCALE)
    return (x / scale).round().clamp(low, high) * scale


def asymmetric(x, low, high):
    # The range always takes in zero, so that zero has an exact code.
    least, most = x.amin(-1, keepdim=True).clamp(max=0), x.amax(-1, keepdim=True).clamp(min=0)
    scale = ((most - least) / (high - low)).clamp(min=SMALLEST_SCALE)
    zero = (low - (least / scale).round()).clamp(low, high)
    return (((x / scale).round() + zero).clamp(low, high) - zero) * scale


def int8_rows(x):
    return affine(x, MappingType.SYMMETRIC, x.shape[1], -128, 127)


def int8_rows_reference(x):
    return symmetric(x, -128, 127)


def int8_asymmetric(x):
    return affine(x, MappingType.ASYMMETRIC, x.shape[1], -128, 127)


def int8_asymmetric_reference(x):
    return asymmetric(x, -128, 127)


def int4_groups(x):
    return affine(x, MappingType.SYMMETRIC, 32, -8, 7)


def int4_groups_reference(x):
    return symmetric(blocks_of(x, 32), -8, 7).reshape(x.shape)


def int4_asymmetric_groups(x):
    return affine(x, MappingType.ASYMMETRIC, 32, 0, 15)


def int4_asymmetric_groups_reference(x):
    return asymmetric(blocks_of(x, 32), 0, 15).reshape(x.shape)


def fake_int8(x, scale):
    zero = torch.zeros_like(scale, dtype=torch.int32)
    return primitives._fake_quantize_affine(x, (1, x.shape[1]), scale, zero, torch.int8)


def fake_int8_reference(x, scale):
    # The gradient passes straight through the rounding, and stops where the code is clamped.
    steps = x / scale[:, None]
    return (steps + (steps.round() - steps).detach()).clamp(-128, 127) * scale[:, None]


def to_e4m3(x):
    return x.clamp(-E4M3.max, E4M3.max).to(torch.float8_e4m3fn).float()


def to_e2m1(x):
    """The nearest of 0, 0.5, 1, 1.5, 2, 3, 4 and 6, with its sign. A tie goes to the even code."""
    x = x.clamp(-E2M1_MAX, E2M1_MAX)
    return torch.where(
        x.abs() < 2, (x * 2).round() / 2, torch.where(x.abs() < 4, x.round(), (x / 2).round() * 2)
    )


def float8(x, block):
    scale = primitives._choose_scale_float8(x, block)
    return primitives._dequantize_affine_float8(primitives._quantize_affine_float8(x, scale), scale, x.dtype)


def float8_tensor(x):
    return float8(x, list(x.shape))


def float8_tensor_reference(x):
    scale = x.abs().amax() / E4M3.max
    return to_e4m3(x / scale) * scale


def float8_rows(x):
    return float8(x, [1, x.shape[1]])


def float8_rows_reference(x):
    scale = largest(x) / E4M3.max
    return to_e4m3(x / scale) * scale


def microscaled(x, element):
    scale, codes = to_mx(x, element, 32)
    return to_dtype(codes, scale, element, 32, x.dtype)


def microscaled_reference(x, to_element, top_exponent):
    """The shared scale is 2 ** (floor(log2(the block's largest)) - the element's largest exponent)."""
    blocks = blocks_of(x, 32)
    top = largest(blocks).clamp(min=2.0 ** (top_exponent - 127))
    # Just below a power of two, log2 rounds up to a whole number.
    power = top.log2().floor().clamp(max=127).exp2()
    scale = torch.where(power > top, power / 2, power) / 2**top_exponent
    return (to_element(blocks / scale) * scale).reshape(x.shape)


def mxfp8(x):
    return microscaled(x, torch.float8_e4m3fn)


def mxfp8_reference(x):
    return microscaled_reference(x, to_e4m3, 8)


def mxfp4(x):
    return microscaled(x, torch.float4_e2m1fn_x2)


def mxfp4_reference(x):
    return microscaled_reference(x, to_e2m1, 2)


def nvfp4(x):
    return NVFP4Tensor.to_nvfp4(x).dequantize(x.dtype)


def nvfp4_reference(x):
    blocks = blocks_of(x, 16)
    scale = to_e4m3((largest(blocks) / E2M1_MAX).clamp(min=E4M3.smallest_normal))
    return (to_e2m1(blocks / scale) * scale).reshape(x.shape)
