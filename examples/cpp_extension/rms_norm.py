"""A C++ kernel, held to a reference of its author's. In this folder:

g++ -O2 -shared -fPIC $(python3-config --includes) rms_norm.cc -o rms_norm_native.so
ulpfuzz check rms_norm.py:faulty --ref rms_norm.py:reference --args 'x: float32[B,N], w: float32[N]'
"""

import rms_norm_native
import torch


def reference(x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * w


def launch(x: torch.Tensor, w: torch.Tensor, has_fault: bool) -> torch.Tensor:
    x, w = x.contiguous(), w.contiguous()
    y = torch.empty_like(x)
    rms_norm_native.forward(x.data_ptr(), w.data_ptr(), y.data_ptr(), *x.shape, has_fault)
    return y


def sound(x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
    return launch(x, w, has_fault=False)


def faulty(x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
    return launch(x, w, has_fault=True)
