"""TensorFlow, for the worker. Its runtime has threads, so nothing here starts it before the fork."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from array_adapter import ArrayAdapter


class TensorFlowAdapter(ArrayAdapter):
    unsupported = (
        "UnimplementedError",
        "Could not find device for node",
        "is not in the list of allowed values",
        "not in list of allowed values",
        "No registered",
        "No gradient defined",
        "gradient registry has no entry",
        "Detected unsupported operations",
        "must be a compile-time constant",
    )
    internal_errors = (
        "RET_CHECK",
        "SystemError",
        "CUDA_ERROR_",
        "CUBLAS_STATUS_",
        "CUDNN_STATUS_",
        "launch failure",
        "launch failed",
    )

    def is_tensor(self, value: Any) -> bool:
        is_eager = isinstance(value, tf.__internal__.EagerTensor)
        return is_eager and (value.dtype.is_numeric or value.dtype.is_bool) and not value.dtype.is_quantized

    def to_tensor(self, value: Any, dtype: Any = None) -> Any:
        return tf.convert_to_tensor(value, dtype)

    def dtype(self, name: str) -> Any:
        return tf.as_dtype(name)

    def host_dtype(self, name: str) -> Any:
        return tf.as_dtype(name).as_numpy_dtype

    def count_gpus(self) -> int:
        return len(tf.config.list_physical_devices("GPU"))

    def use_gpu(self, index: int) -> None:
        tf.config.set_visible_devices(tf.config.list_physical_devices("GPU")[index], "GPU")

    def hardware(self) -> str:
        gpus = tf.config.get_visible_devices("GPU") if self.is_cuda else []
        return str(tf.config.experimental.get_device_details(gpus[0]).get("device_name", "")) if gpus else ""

    def compute_capability(self) -> str:
        gpus = tf.config.get_visible_devices("GPU")
        details = tf.config.experimental.get_device_details(gpus[0]) if gpus else {}
        return "".join(map(str, details.get("compute_capability", ())))

    def cuda_release(self) -> str:
        return str(tf.sysconfig.get_build_info().get("cuda_version", "")).partition(".")[0]


def create(device: str) -> TensorFlowAdapter:
    return TensorFlowAdapter(device, tf.__version__)
