"""The script that `judge` and `diff` are given. Each frozen call has a line, which ends in its name."""

import contextlib

import torch
import torch.nn.functional as F
from torch import special

half, brain, double = torch.float16, torch.bfloat16, torch.float64


def of(values, dtype=torch.float32):
    return torch.tensor(values, dtype=dtype)


def full(count, value, dtype=torch.float32):
    return torch.full((count,), value, dtype=dtype)


square = of([[1.0, 2.0], [3.0, 4.0]])
volume = torch.ones(1, 1, 16, 16, 16, dtype=brain)
strided = torch.zeros(1, 1, 1, 1, 4)[..., ::2]
eights = torch.ones(1, 1, 2, 2, 4)
tail = torch.tensor([-1e4], requires_grad=True)
plain = torch.tensor([0.5], requires_grad=True)
points = of([[1000.0, 1000.1]])
near = of([[1000.01, 1000.1]])

torch.neg(square)  # exact negation
torch.matmul(square, square)  # exact product
torch.exp(of([0.1]))  # rounded exponential
torch.softmax(square, 1)  # rounded softmax
F.layer_norm(square, (2,))  # rounded layer norm
torch.sqrt(of([-1.0]))  # rightful NaN
torch.log(of([0.0]))  # rightful infinity
torch.sum(of([1e8, 1.0, -1e8]))  # cancelling sum
special.ndtr(of([-11.0], double))  # left tail of ndtr
F.elu(of([-1e-8]))  # small elu
torch.gcd(of([-128], torch.int8), of([6], torch.int8))  # gcd of the least integer
F.adaptive_avg_pool3d(volume, 2)  # stalling pool
F.avg_pool3d(eights, 2, out=strided)  # strided out
special.i0(of([712.0], double))  # early overflow
torch.nanmean(full(8, 10000.0, half))  # overflowing mean
F.rms_norm(full(4, 300.0, half), (4,))  # overflowing norm
torch.polygamma(1, of([-3.0]))  # pole
torch.arange(0, 2.5, 1, dtype=torch.int64)  # short range
torch.sinc(of([1000.001]))  # accepted sinc
F.gelu(of([-6.0], double), approximate="tanh")  # accepted gelu
torch.cdist(points, near, compute_mode="use_mm_for_euclid_dist")  # accepted distance
torch.linalg.vector_norm(of([1e30, 1e30]))  # intermediate out of range
torch.prod(of([1e30, 1e30, 1e-30]))  # product out of range
torch.reciprocal(of([3e38 + 3e38j], torch.complex64))  # complex quotient
F.tanhshrink(of([0.1], half))  # accepted half steps
torch.mul(of([2**62], torch.int64), of([4], torch.int64))  # integer overflow
torch.unique(square)  # no formula
special.log_ndtr(tail).backward(of([1.0]))  # wrong gradient
torch.sin(plain).backward(of([1.0]))  # right gradient
with contextlib.suppress(RuntimeError):
    torch.add(of([1.0, 2.0]), of([1.0, 2.0, 3.0]))  # refusal
