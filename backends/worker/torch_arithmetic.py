"""Finds how a PyTorch device computes, by reading its flags and by probing its arithmetic.

tolerance/arithmetic.h reads the resulting precision flags.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator

import torch

# Long enough to reach vectorised code and matrix units.
LENGTH = 256
# Triton builds NVIDIA's math library with flushing on, which no eager op shows.
TRITON_FLUSHING = ("flushes-float32-inputs", "flushes-float32-results")


def flushing(device: str) -> Iterator[str]:
    """Probes for flushing through bit patterns, since making or comparing a subnormal may itself flush it."""
    for dtype, bits, fraction in ((torch.float32, torch.int32, 23), (torch.float64, torch.int64, 52)):
        name = str(dtype).removeprefix("torch.")
        for side, pattern, factor in (("inputs", 1 << (fraction - 1), 4.0), ("results", 1 << fraction, 0.25)):
            x = torch.full((LENGTH,), pattern, dtype=bits, device=device).view(dtype)
            if not (x * torch.full_like(x, factor)).view(bits).all():
                yield f"flushes-{name}-{side}"


def fuses(device: str) -> bool:
    """(1 + e)^2 - (1 + 2e) is e^2 only if the product is not rounded first."""
    x = torch.full((LENGTH,), 1 + 2.0**-13, device=device)
    return bool(torch.add(1 - 2 * x, x, alpha=1 + 2.0**-13).any())


def drops_bits_of_products(device: str) -> bool:
    x = torch.full((LENGTH, LENGTH), 1 + 2.0**-12, device=device)
    return bool((x @ torch.eye(LENGTH, device=device) != x).any())


def flushes_bfloat16_factors(device: str) -> bool:
    subnormal = torch.full((LENGTH, LENGTH), 64, dtype=torch.int16, device=device).view(torch.bfloat16)
    return not (subnormal @ torch.full_like(subnormal, 2.0**60)).all()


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
    # Another kind of device may lack one of these ops, or float64.
    try:
        words += ["fma"] if fuses(device) else []
        words += flushing(device)
        words += ["flushes-bfloat16-factors"] if flushes_bfloat16_factors(device) else []
    except (RuntimeError, TypeError):
        words.append("not-probed")
    return words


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
