"""What programs.py needs of PyTorch: its tensors' forms, and its compiler's counters."""

from __future__ import annotations

import contextlib
from typing import Any

import torch
import torch._dynamo
import torch._functorch.config
import torch._inductor.config
import torch._inductor.metrics

from torch_patterns import patterns as patterns
from torch_shadow import View, is_plain


def form_of(value: Any) -> dict[str, Any] | None:
    if not isinstance(value, torch.Tensor):
        return None
    if not is_plain(value):
        raise TypeError("a program holds only plain tensors")
    view = View(value)
    return {
        "dtype": str(value.dtype).removeprefix("torch."),
        "shape": list(value.shape),
        "storage": view.storage,
        "is_finite": bool(value.isfinite().all()),
        "overlaps_itself": not value.is_contiguous() and view.clashes_with(view),
    }


def counters() -> list[str]:
    """Names each count that the last program raised, with its size in bits."""
    counts = {
        f"{group}.{name}": count
        for group, own in torch._dynamo.utils.counters.items()
        for name, count in own.items()
        if "cache" not in name and "\n" not in name
    }
    counts.update(
        {name: each for name, each in vars(torch._inductor.metrics).items() if name.endswith("_count")}
    )
    return [
        f"{name} {count.bit_length()}" for name, count in counts.items() if isinstance(count, int) and count
    ]


def reset() -> None:
    """Makes the compiler forget the last program. Its cache of built kernels stays warm.

    Its caches of whole graphs are turned off. They take one program's code for another's where only the
    arguments' aliasing differs, and such a failure would have no reproducer.
    """
    torch._inductor.config.fx_graph_cache = False
    with contextlib.suppress(AttributeError):
        torch._functorch.config.enable_autograd_cache = False
    torch._dynamo.reset()
    torch._dynamo.utils.counters.clear()
    torch._inductor.metrics.reset()
