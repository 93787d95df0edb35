"""OpenVINO, for the worker. Its threads start with the first compilation, and so after the fork."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
import openvino

from onnx_adapter import OnnxAdapter
from onnx_graphs import graph_of, model_of

DTYPES = {"f32": "float32", "f16": "float16", "bf16": "bfloat16"}


def precision_of(compiled: Any) -> str:
    """The inference precision that a compiled model really has, by OpenVINO's name for it."""
    return str(compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name())


class OpenVinoAdapter(OnnxAdapter):
    unsupported = (
        "nsupported",
        "not supported",
        "n't support",
        "not support",
        "Not Implemented",
        "supports only",
    )
    unconverted = ("OpConversionFailure", "wasn't fully converted", "FrontEnd API failed")

    def precision(self) -> str:
        model = model_of(onnx.Relu, [np.ones(1, np.float32)])[0]
        return DTYPES.get(precision_of(onnx.runtime(model.SerializeToString()).compiled), "float32")

    def arithmetic(self) -> Iterator[str]:
        # The instruction that converts to bfloat16 flushes, in those kernels that convert.
        is_converted = self.precision() == "bfloat16"
        yield from ("flushes-float32-inputs", "flushes-float32-results") if is_converted else self.flushing()
        yield f"infers-in-{self.precision()}"
        if graph_of(onnx.Neg)(np.array([1 << 40], np.int64))[0] != -(1 << 40):
            yield "narrows-integers"


def create(device: str) -> OpenVinoAdapter:
    return OpenVinoAdapter(device, openvino.__version__.partition("-")[0])
