"""What programs.py needs of JAX and TensorFlow, whose compilers show no patterns or counters."""

from __future__ import annotations

from typing import Any

import numpy as np

from array_twin import on_host


def form_of(value: Any) -> dict[str, Any] | None:
    if not hasattr(value, "dtype"):
        return None
    x = on_host(value)
    is_finite = bool(np.isfinite(x).all())
    return {"dtype": x.dtype.name, "shape": x.shape, "storage": id(value), "is_finite": is_finite}


def patterns() -> list[str]:
    return []


def counters() -> list[str]:
    return []


def reset() -> None:
    return
