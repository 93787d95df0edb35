"""SciPy, for the worker. Its tensors are NumPy's."""

from __future__ import annotations

import scipy

from numpy_adapter import NumpyAdapter


def create(device: str) -> NumpyAdapter:
    return NumpyAdapter(device, scipy.__version__)
