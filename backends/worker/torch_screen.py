"""Steps of a sweep that keep its data on the GPU, through cuda/screen.cu."""

from __future__ import annotations

import ctypes
import functools
from typing import Any

import torch


@functools.cache
def load(path: str) -> ctypes.CDLL:
    return ctypes.CDLL(path)


def require(library: str, name: str, *arguments: Any) -> None:
    function = getattr(load(library), f"ulpfuzz_{name}")
    function.restype = ctypes.c_char_p
    reason = function(torch.cuda.current_device(), *arguments)
    if reason:
        raise OSError(reason.decode())


def address(tensor: torch.Tensor) -> ctypes.c_void_p:
    return ctypes.c_void_p(tensor.data_ptr())


def inputs(library: str, first: int, count: int) -> torch.Tensor:
    x = torch.empty(count, dtype=torch.float32, device="cuda")
    require(library, "fill", ctypes.c_uint32(first), count, address(x))
    return x


def screen(
    library: str, first: int, count: int, y: torch.Tensor, program: str, blocks: int, bins: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """Each block's worst input, result and error, and the histogram."""
    if y.dtype != torch.float32 or y.shape != (count,):
        raise TypeError(f"the result is {y.dtype} of shape {tuple(y.shape)}")
    y = y.contiguous()
    worst = torch.empty(blocks, 3, dtype=torch.float32, device="cuda")
    histogram = torch.zeros(bins, dtype=torch.int32, device="cuda")
    torch.cuda.synchronize()
    places = (address(y), address(worst), address(histogram))
    require(library, "screen", bytes.fromhex(program), ctypes.c_uint32(first), count, *places)
    return worst, histogram
