"""What bindings call to make sparse, nested and quantized operands, and to read such results.

A reproducer copies these functions, so they follow the rules in shared_transforms.py.
"""

from __future__ import annotations

from typing import Any

import torch


def refuse_vmap() -> None:
    """The library has no batches of these tensors, and may say so with an internal assert."""
    transform = torch._C._functorch.peek_interpreter_stack()
    if transform is not None and transform.key().name == "Vmap":
        raise NotImplementedError("vmap takes no sparse, nested or quantized tensor")


def as_coordinates(x: Any, stored: Any, layout: str) -> Any:
    """A "hybrid" tensor keeps its last axis dense. An "uncoalesced" one has each value in two exact parts."""
    stored = stored.any(-1) if layout == "hybrid" and x.dim() > 1 else stored
    indices, values = stored.nonzero().t(), x[stored]
    if layout != "uncoalesced":
        return torch.sparse_coo_tensor(indices, values, x.shape).coalesce()
    if x.is_floating_point() or x.is_complex():
        share = torch.where((values.abs() > 1) & values.isfinite(), values / 2, torch.zeros_like(values))
    else:
        share = values // 2
    indices, values = torch.cat([indices.flip(1), indices], 1), torch.cat([share.flip(0), values - share])
    return torch.sparse_coo_tensor(indices, values, x.shape)


def as_compressed(x: Any, stored: Any, layout: str) -> Any:
    """The matrices of a batch must have as many entries, so each stores the places that any of them does."""
    *batch, rows, columns = x.shape
    high, wide = (2 - rows % 2, 2 - columns % 2) if layout[0] == "b" else (1, 1)
    grid = rows // high, high, columns // wide, wide
    blocks = x.reshape(*batch, *grid).transpose(-3, -2)
    used = stored.reshape(x.shape[:-2].numel(), *grid).any(4).any(2).any(0)
    if layout[-1] == "c":
        blocks, used = blocks.transpose(-4, -3), used.t()
    starts = torch.nn.functional.pad(used.sum(1).cumsum(0), (1, 0))
    inner, values = used.nonzero()[:, 1], blocks[..., used, :, :]
    return torch.sparse_compressed_tensor(
        starts.repeat(*batch, 1),
        inner.repeat(*batch, 1),
        (values if layout[0] == "b" else values[..., 0, 0]).contiguous(),
        x.shape,
        layout=getattr(torch, "sparse_" + layout),
        device=x.device,
    )


def as_sparse(x: Any, stored: Any, layout: str) -> Any:
    """`x` where `stored` is true and zero elsewhere. A layout with blocks stores some of those zeros."""
    refuse_vmap()
    x = torch.where(stored, x, torch.zeros_like(x))
    if layout == "dense":
        return x
    return (as_compressed if layout in ("csr", "csc", "bsr", "bsc") else as_coordinates)(x, stored, layout)


def both(a: Any, b: Any) -> list[Any]:
    return [a, b]


def as_nested(x: Any, lengths: Any, layout: str) -> Any:
    """The first `lengths` rows of each item. With "holes", the other rows stay in the tensor's memory."""
    refuse_vmap()
    if layout == "holes":
        offsets = torch.arange(len(x) + 1, device=x.device) * x.shape[1]
        values = x.flatten(0, 1).contiguous()
        return torch.nested.nested_tensor_from_jagged(values, offsets, lengths=lengths.contiguous())
    parts = [item[:length].contiguous() for item, length in zip(x, lengths.tolist())]
    return torch.nested.nested_tensor(parts, layout=getattr(torch, layout))


def zero_padded(nested: Any, length: int) -> Any:
    parts = nested.unbind()
    return torch.stack([torch.cat([x, x.new_zeros(length - len(x), *x.shape[1:])]) for x in parts])


def quantized_dtype(high: int) -> Any:
    return {255: torch.quint8, 127: torch.qint8}.get(high, torch.qint32)


def as_quantized(codes: Any, scale: Any, zero: Any) -> Any:
    """With a vector of scales, each slice along the first axis has its own."""
    refuse_vmap()
    if torch.is_tensor(scale) and scale.dim():
        return torch._make_per_channel_quantized_tensor(
            codes, scale.flatten().double(), zero.flatten().long(), 0
        )
    return torch._make_per_tensor_quantized_tensor(codes, float(scale), int(zero))


def codes_of(quantized: Any) -> Any:
    return quantized.int_repr().float()


def raised_codes_of(quantized: Any) -> Any:
    return codes_of(quantized) + 1000
