"""Kernels with planted faults that only a relation, a chain or a compiler shows. None is PyTorch's."""

import os

import torch


def abs_ignores_strides(x):
    is_transposed = x.dim() == 2 and x.t().is_contiguous()
    return (x.t().reshape(x.shape) if is_transposed else x).abs()


def cos_is_off_with_out(x, out=None):
    return torch.cos(x) if out is None else torch.cos(x * 1.01, out=out)


def exp_is_off_in_its_tail(x):
    y = torch.exp(x).contiguous()
    return torch.cat([y.view(-1)[:-1], y.view(-1)[-1:] * 1.01]).view(y.shape) if y.numel() > 1 else y


class SinWithBadBatching(torch.autograd.Function):
    forward = staticmethod(lambda x: torch.sin(x))
    setup_context = staticmethod(lambda context, inputs, output: None)
    vmap = staticmethod(lambda info, axes, x: (torch.sin(x).flip(axes[0]), axes[0]))


sin_is_batched_backwards = SinWithBadBatching.apply


def atan_is_off_in_float32(x):
    return torch.atan(x) * (1.001 if x.dtype == torch.float32 else 1)


def relu_has_a_dead_zone(x):
    return torch.where(x > 0.01, x, 0)


def mul_rounds_its_scalar(a, b):
    return a * (torch.tensor(b).half().item() if isinstance(b, float) else b)


def sum_loses_a_part_with_threads(x, axes, keeps):
    return torch.sum(x, axes, keeps) * (0.75 if torch.get_num_threads() > 1 else 1)


def neg_leaves_its_last_unwritten(x):
    y = torch.empty(x.shape, dtype=x.dtype, device=x.device)
    y.view(-1)[:-1] = -x.reshape(-1)[:-1]
    return y


def floor_is_wider_on_meta(x):
    return torch.floor(x.double() if x.is_meta else x)


def ceil_reads_its_memory(x):
    """Sound, as an extension that knows no meta device is."""
    if x.is_meta:
        os.abort()
    return torch.ceil(x)


def log1p_rounds_one_plus_x(x):
    return torch.log(1 + x)


def qr_doubles_r(a):
    q, r = torch.linalg.qr(a)
    return q, 2 * r


def undescribed_reverses_offset_tensors(x):
    y = torch.tanh(x).cumsum(0)
    return y.flip(0) if x.storage_offset() % 2 == 1 else y


def undescribed_sound(x):
    return torch.tanh(x).cumsum(0) if x.is_contiguous() else torch.tanh(x.double()).cumsum(0).to(x.dtype)


def abs_marks_its_result(x):
    y = x.abs()
    y.is_marked = True
    return y


def neg_skips_marked_tensors(x):
    return x.clone() if hasattr(x, "is_marked") else -x


def neg_is_off_when_compiled(x):
    return x * -1.01 if torch.compiler.is_compiling() else -x


# Samplers.


def rand_leans_low(x):
    return torch.rand_like(x) ** 1.5


def randn_ignores_the_seed(x):
    generator = torch.Generator().manual_seed(int.from_bytes(os.urandom(4), "little"))
    return torch.randn(x.shape, dtype=x.dtype, generator=generator)


def randint_includes_its_end(x, low, high):
    y = torch.randint_like(x, low, high)
    return torch.where(torch.rand(x.shape) < 0.01, high, y)
