"""Kernels on quantized formats, sound and with planted bugs, and doubles for products that only a GPU has."""

import ast
from pathlib import Path

import torch

E4M3 = torch.float8_e4m3fn
FLOAT4 = [sign * size for sign in (1, -1) for size in (0, 0.5, 1, 1.5, 2, 3, 4, 6)]


def from_pytorchs_tests(*names):
    """Runs only these functions of the module, which imports packages that PyTorch does not install."""
    module = ast.parse((Path(torch.__file__).parent / "testing/_internal/common_quantized.py").read_text())
    module.body = [each for each in module.body if getattr(each, "name", "") in names]
    scope = {"torch": torch}
    exec(compile(module, "common_quantized", "exec"), scope)
    return scope


to_blocked = from_pytorchs_tests("to_blocked", "ceil_div")["to_blocked"]


def cast_with_one_tie_rounded_up(x, to):
    return torch.where(x == 17, 18, x).to(to)


def scaled_reference(a, b, scale):
    return (a.float() * scale) @ b.float()


def scaled(a, b, scale):
    return torch._scaled_mm(a, b, scale, torch.ones(()), out_dtype=torch.float32)


def scaled_in_bfloat16(a, b, scale):
    return torch._scaled_mm(a, b, scale, torch.ones(()), out_dtype=torch.bfloat16).float()


def rows_reference(x):
    return (x / (x.abs().amax(-1, keepdim=True) / 448)).to(E4M3)


def rows(x):
    return (x * 448 / x.abs().amax(-1, keepdim=True)).to(E4M3)


def rows_truncated(x):
    scaled = x / (x.abs().amax(-1, keepdim=True) / 448)
    return (scaled.view(torch.int32) >> 20 << 20).view(torch.float32).to(E4M3)


def dequantized(values, scales, group):
    """Finds each scale's place by PyTorch's own function for cuBLAS's layout."""
    count = values.numel() // group
    places = to_blocked(torch.arange(1, count + 1).view(len(values), -1))
    plain = torch.zeros(count + 1).scatter(0, places, scales.float())[1:]
    return values * plain.view(len(values), -1).repeat_interleave(group, 1)


def block_product(a, b, a_scales, b_scales, to):
    group = 16 if a_scales.dtype == E4M3 else 32
    return (dequantized(a, a_scales, group) @ dequantized(b, b_scales, group).T).to(to)


def mxfp8_product(a, b, *rest):
    return block_product(a.float(), b.T.float(), *rest)


def float4_product(a, b, *rest):
    def unpacked(pairs):
        return torch.tensor(FLOAT4)[torch.stack([pairs & 15, pairs >> 4], -1).flatten(1).long()]

    return block_product(unpacked(a), unpacked(b.T), *rest)
