"""A CUDA kernel, held to a described API. In this folder:

nvcc -O2 -arch=sm_80 -shared -Xcompiler -fPIC softplus.cu -o libsoftplus.so
ulpfuzz check softplus.py:faulty --like torch.nn.functional.softplus --dtype float32 --target torch:cuda
"""

import ctypes
from pathlib import Path

import torch

LAUNCH = ctypes.CDLL(str(Path(__file__).with_name("libsoftplus.so"))).launch_softplus
LAUNCH.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_long, ctypes.c_bool, ctypes.c_void_p]


def launch(x: torch.Tensor, has_fault: bool) -> torch.Tensor:
    if not x.is_cuda or x.dtype != torch.float32:
        raise NotImplementedError("this kernel takes float32 tensors on a GPU")
    x = x.contiguous()
    y = torch.empty_like(x)
    if error := LAUNCH(
        x.data_ptr(), y.data_ptr(), x.numel(), has_fault, torch.cuda.current_stream().cuda_stream
    ):
        raise RuntimeError(f"the launch failed with CUDA error {error}")
    return y


def sound(x: torch.Tensor) -> torch.Tensor:
    return launch(x, has_fault=False)


def faulty(x: torch.Tensor) -> torch.Tensor:
    return launch(x, has_fault=True)
