"""PyTorch's derivatives and relations. shared_transforms.py gives the rules for these functions."""

from __future__ import annotations

from typing import Any

import torch

from shared_transforms import (
    Axes,
    Function,
    Positions,
    Tensors,
    as_function_of,
    changed_along,
    changed_at,
    on_poisoned_heap,
    row_pieces,
)
from shared_transforms import scaled_by_four as scaled_by_four
from shared_transforms import sensitivity as sensitivity


def gradient_of(f: Function, arguments: Tensors, seed: Any, by: int) -> Any:
    x = arguments[by].detach().requires_grad_()
    return torch.autograd.grad(as_function_of(f, arguments, by)(x), x, seed)[0]


def nested_gradient_of(f: Function, arguments: Tensors, seed: Any, by: int) -> Any:
    """Only this form of a gradient composes with vmap and with other derivatives."""
    return torch.func.vjp(as_function_of(f, arguments, by), arguments[by])[1](seed)[0]


def tangent_of(f: Function, arguments: Tensors, seed: Any, by: int) -> Any:
    return torch.func.jvp(as_function_of(f, arguments, by), (arguments[by],), (seed,))[1]


def gradient_in_other_mode(f: Function, arguments: Tensors, seed: Any, by: int) -> Any:
    g = as_function_of(f, arguments, by)
    return torch.func.jacfwd(lambda x: (g(x) * seed).sum())(arguments[by].contiguous())


def tangent_in_other_mode(f: Function, arguments: Tensors, seed: Any, by: int) -> Any:
    return torch.autograd.functional.jvp(as_function_of(f, arguments, by), arguments[by], seed)[1]


def gradient_by_differences(f: Function, arguments: Tensors, seed: Any, by: int) -> Any:
    """Also returns its own error: the second and third differences, and the rounding of the values."""
    g, x = as_function_of(f, arguments, by), arguments[by]
    h = 2.0**-20 * x.abs().max()
    steps = h * torch.eye(x.numel(), dtype=x.dtype, device=x.device).view(-1, *x.shape)
    a, b, d, e = (
        torch.stack([(g(x + k * step) * seed).sum() for step in steps]).view(x.shape) for k in (-2, -1, 1, 2)
    )
    error = (d - 2 * (g(x) * seed).sum() + b).abs() + (e - 2 * d + 2 * b - a).abs()
    return (d - b) / (2 * h), (error + 2.0**-50 * g(x).abs().max() * seed.abs().sum()) / h


def tangent_by_differences(f: Function, arguments: Tensors, seed: Any, by: int) -> Any:
    """Also returns its own error: the second and third differences, and the rounding of the values."""
    g, x = as_function_of(f, arguments, by), arguments[by]
    h = 2.0**-20 * x.abs().max() / seed.abs().max()
    a, b, c, d, e = (g(x + k * h * seed) for k in range(-2, 3))
    error = (d - 2 * c + b).abs() + (e - 2 * d + 2 * b - a).abs() + 2.0**-50 * c.abs().max()
    return (d - b) / (2 * h), error / h


def on_contiguous_copies(f: Function, arguments: Tensors, where: Positions) -> Any:
    return f(*changed_at(arguments, where, lambda x: x.clone(memory_format=torch.contiguous_format)))


def in_pieces(f: Function, arguments: Tensors, axes: Axes, output_axis: int, rows: int, at: int = 0) -> Any:
    return torch.cat(row_pieces(f, arguments, axes, rows, at, torch.narrow), output_axis)


def with_rows_rotated(
    f: Function, arguments: Tensors, axes: Axes, output_axis: int, rows: int, at: int
) -> Any:
    return f(*changed_along(arguments, axes, lambda x, axis: x.roll(at, axis))).roll(rows - at, output_axis)


def under_vmap(f: Function, arguments: Tensors, axes: Axes, output_axis: int) -> Any:
    batched = changed_along(arguments, axes, lambda x, axis: x.unsqueeze(axis + 1))
    return torch.vmap(lambda *row: f(*row).squeeze(output_axis), axes, output_axis)(*batched)


def widened(x: Any) -> Any:
    return x.to(torch.complex128 if x.is_complex() else torch.float64)


def in_wider_dtype(f: Function, arguments: Tensors, where: Positions, dtype: Any = None) -> Any:
    return f(*changed_at(arguments, where, widened)).to(f(*arguments).dtype if dtype is None else dtype)


def scalar_tensor_beside(x: Any, value: float, dtype: Any) -> Any:
    return torch.tensor(value, dtype=dtype, device=x.device)


def on_more_threads(f: Function, arguments: Tensors) -> Any:
    threads = torch.get_num_threads()
    torch.set_num_threads(threads + 2)
    try:
        return f(*arguments)
    finally:
        torch.set_num_threads(threads)


def with_poisoned_memory(f: Function, arguments: Tensors) -> Any:
    # A GPU's allocator hands this block out next.
    torch.full((1 << 16,), 90, dtype=torch.uint8, device=arguments[0].device)
    return on_poisoned_heap(f, arguments)


def on_meta_device(f: Function, arguments: Tensors) -> Any:
    y = f(*(x.to("meta") for x in arguments))
    return torch.zeros(y.shape, dtype=y.dtype)


def between_other_calls(f: Function, arguments: Tensors) -> Any:
    """Shows a result that was cached from an earlier call, or that a later call overwrites."""

    def other_values() -> Tensors:
        return [x * 0.5 + 0.25 if x.is_floating_point() else x.clone() for x in arguments]

    reused = other_values()
    f(*reused)
    y = f(*(x.data.copy_(values) for x, values in zip(reused, arguments)))
    f(*other_values())
    return y.clone()


def nudged(x: Any, run: int) -> Any:
    signs = (torch.arange(x.numel(), device=x.device) * run + run).sin().view(x.shape)
    return x * (1 + 2 * torch.finfo(x.dtype).eps * signs.to(x.dtype))


def largest_gap(centre: Any, others: Tensors) -> Any:
    # Multiplying by 1 turns booleans into integers.
    return (torch.stack(others) * 1 - centre * 1).abs().amax(0)


def kernels_profiled_in(work: Function) -> int:
    """Counts the kernels that PyTorch's own profiler sees, for `doctor --gpu`."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as seen:
        work()
        torch.cuda.synchronize()
    on_gpu = [each.name for each in seen.events() if each.device_type.name == "CUDA"]
    return sum(not name.startswith(("Memcpy", "Memset")) for name in on_gpu)


def with_gradients(f: Function) -> Function:
    def run(*arguments: Any) -> Any:
        arguments = tuple(
            x.detach().requires_grad_() if getattr(x, "requires_grad", 0) else x for x in arguments
        )
        inputs = [x for x in arguments if torch.is_tensor(x) and x.requires_grad]
        outputs = f(*arguments)
        reached = [y for y in outputs if torch.is_tensor(y) and y.requires_grad]
        seeds = [(torch.arange(y.numel()) % 5 - 1.5).to(y).reshape(y.shape) for y in reached]
        slopes = torch.autograd.grad(reached, inputs, seeds, allow_unused=True)
        gradients = [torch.zeros_like(x) if slope is None else slope for x, slope in zip(inputs, slopes)]
        return {"outputs": outputs, "gradients": gradients}

    return run
