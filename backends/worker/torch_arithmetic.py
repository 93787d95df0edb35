"""Finds how a PyTorch device computes, by reading its flags and by probing its arithmetic.

tolerance/arithmetic.h reads the resulting precision flags.
"""

from __future__ import annotations

import functools
import itertools
import sys
from collections.abc import Iterator

import torch

# Long enough to reach vectorised code and matrix units.
LENGTH = 256
# Triton builds NVIDIA's math library with flushing on, which no eager op shows.
TRITON_FLUSHING = ("flushes-float32-inputs", "flushes-float32-results")


def filled(device: str, shape: tuple[int, ...], value: float, dtype: torch.dtype) -> torch.Tensor:
    """The probes fill and read their tensors on the CPU, so a device needs only the op that is probed."""
    return torch.full(shape, value, dtype=dtype, device="cpu").to(device)


def flushes(device: str, dtype: torch.dtype, side: str) -> bool:
    """Probes for flushing through bit patterns, since making or comparing a subnormal may itself flush it."""
    bits, fraction = (torch.int32, 23) if dtype == torch.float32 else (torch.int64, 52)
    pattern, factor = (1 << (fraction - 1), 4.0) if side == "inputs" else (1 << fraction, 0.25)
    x = filled("cpu", (LENGTH,), pattern, bits).view(dtype).to(device)
    product = (x * filled(device, (LENGTH,), factor, dtype)).cpu()
    return product.dtype == dtype and not product.view(bits).all()


def fuses(device: str) -> bool:
    """(1 + e)^2 - (1 + 2e) is e^2 only if the product is not rounded first."""
    x, square = (filled(device, (LENGTH,), each, torch.float32) for each in (1 + 2.0**-13, -1 - 2.0**-12))
    return bool(torch.add(square, x, alpha=1 + 2.0**-13).cpu().any())


def drops_bits_of_products(device: str) -> bool:
    x = torch.full((LENGTH, LENGTH), 1 + 2.0**-12, device=device)
    return bool((x @ torch.eye(LENGTH, device=device) != x).any())


def flushes_bfloat16_factors(device: str) -> bool:
    subnormal = filled("cpu", (LENGTH, LENGTH), 64, torch.int16).view(torch.bfloat16).to(device)
    return not (subnormal @ filled(device, (LENGTH, LENGTH), 2.0**60, torch.bfloat16)).cpu().all()


def tf32_flags() -> tuple[bool, bool]:
    """Whether CUDA's matrix products, and its convolutions, may use TF32.

    Where the `fp32_precision` flags exist, they also reflect the older ones, and reading those can raise.
    """
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    if hasattr(cudnn, "conv"):
        return matmul.fp32_precision == "tf32", cudnn.conv.fp32_precision == "tf32"
    return matmul.allow_tf32, cudnn.allow_tf32


def cuda_words(device: str) -> Iterator[str]:
    matmul = torch.backends.cuda.matmul
    generation, minor = torch.cuda.get_device_capability(device)
    in_products, in_convolutions = tf32_flags() if generation >= 8 else (False, False)
    uses_cudnn = torch.backends.cudnn.enabled
    traits = {
        # An environment variable can override the flags.
        "tf32": in_products or drops_bits_of_products(device),
        "tf32-convolutions": in_convolutions and uses_cudnn,
        "fast-convolutions": uses_cudnn,
        # The memory-efficient attention kernel uses 3xTF32 whatever the flags say.
        "3xtf32-attention": generation >= 8,
        "tensor-cores": generation >= 7,
        # AMD's GPUs report numbers of their own there.
        f"compute-capability-{generation}{minor}": torch.version.hip is None,
        "float16-reductions": matmul.allow_fp16_reduced_precision_reduction,
        "bfloat16-reductions": matmul.allow_bf16_reduced_precision_reduction,
        "float16-accumulators": getattr(matmul, "allow_fp16_accumulation", False),
        "atomics": True,
        "cuda-math": True,
    }
    return (word for word, holds in traits.items() if holds)


def arithmetic_of(device: str) -> list[str]:
    words = list(cuda_words(device)) if device.startswith("cuda") else []
    probes = {"fma": functools.partial(fuses, device)}
    for name, side in itertools.product(("float32", "float64"), ("inputs", "results")):
        probes[f"flushes-{name}-{side}"] = functools.partial(flushes, device, getattr(torch, name), side)
    probes["flushes-bfloat16-factors"] = functools.partial(flushes_bfloat16_factors, device)
    has_gap = False
    for word, probe in probes.items():
        # Another kind of device may lack one of these ops, or float64, and raise any class of exception.
        try:
            words += [word] if probe() else []
        except Exception:
            has_gap = True
    return [*words, "not-probed"] if has_gap else words


def modes_of(device: str) -> list[str]:
    """The dialect's names for the precision flags that are set."""
    flags = {"flush": sys.float_info.min / 2 == 0, "no-onednn": not torch.backends.mkldnn.enabled}
    if device == "cuda":
        matmul = torch.backends.cuda.matmul
        in_products, in_convolutions = tf32_flags()
        flags = {
            "tf32": in_products,
            "tf32-convolutions": in_convolutions and not in_products,
            "half-reductions": matmul.allow_fp16_reduced_precision_reduction
            or matmul.allow_bf16_reduced_precision_reduction,
            "no-cudnn": not torch.backends.cudnn.enabled,
            "float16-accumulation": getattr(matmul, "allow_fp16_accumulation", False),
        }
    return [name for name, is_set in flags.items() if is_set]
