"""ONNX Runtime, for the worker."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import onnx
import onnxruntime

from array_adapter import LENGTH
from onnx_adapter import OnnxAdapter
from onnx_graphs import graph_of


class OnnxRuntimeAdapter(OnnxAdapter):
    unsupported = ("NOT_IMPLEMENTED", "fallback to CPU EP has been explicitly disabled", "not supported")
    unconverted = (
        "not a registered function/op",
        "No Op registered",
        "official released onnx opset",
        "IR version",
    )

    def arithmetic(self) -> Iterator[str]:
        yield from self.flushing()
        if self.is_cuda:
            yield from ("tensor-cores", "atomics", "cuda-math", "fast-convolutions")
        x = np.full((LENGTH, LENGTH), 1 + 2.0**-12, np.float32)
        if self.is_cuda and (graph_of(onnx.MatMul)(x, np.eye(LENGTH, dtype=np.float32)) != x).any():
            yield from ("tf32", "tf32-convolutions")

    def cuda_release(self) -> str:
        return str(getattr(onnxruntime, "cuda_version", "")).partition(".")[0]


def create(device: str) -> OnnxRuntimeAdapter:
    return OnnxRuntimeAdapter(device, onnxruntime.__version__)
