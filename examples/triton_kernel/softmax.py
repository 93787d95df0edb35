"""A Triton kernel, held to a described API. With no GPU it runs on Triton's interpreter. In this folder:

ulpfuzz check softmax.py:faulty --like torch.softmax --args 'x: float32[B,N]' --size N=1:4096
"""

import os

import torch

# Triton reads this as it is imported.
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"

import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def softmax_row(x: tl.tensor, y: tl.tensor, n: tl.tensor, padding: tl.constexpr, block: tl.constexpr) -> None:
    columns = tl.arange(0, block)
    places = tl.program_id(0) * n + columns
    row = tl.load(x + places, mask=columns < n, other=padding)
    weights = tl.exp(row - tl.max(row, axis=0))
    total = tl.sum(tl.where(columns < n, weights, 0.0), axis=0)
    tl.store(y + places, weights / total, mask=columns < n)


def launch(x: torch.Tensor, padding: float) -> torch.Tensor:
    # A compiled kernel runs on the GPU, also for a target whose tensors are on the CPU.
    given = x.device
    x = x.to("cuda" if torch.cuda.is_available() and not x.is_cuda else given).contiguous()
    y = torch.empty_like(x)
    rows, n = x.shape
    softmax_row[(rows,)](x, y, n, padding, triton.next_power_of_2(n))
    return y.to(given)


def sound(x: torch.Tensor) -> torch.Tensor:
    return launch(x, padding=float("-inf"))


def faulty(x: torch.Tensor) -> torch.Tensor:
    """The planted fault: the padding takes part in the maximum, which shows in a row far below 0."""
    return launch(x, padding=0.0)
