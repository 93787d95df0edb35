"""JAX, for the worker. Its runtime has threads, so nothing here starts it before the fork."""

from __future__ import annotations

import mmap
import os
import re
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from array_adapter import ArrayAdapter, strided


class JaxAdapter(ArrayAdapter):
    unsupported = (
        "UNIMPLEMENTED",
        "does not accept dtype",
        "Unsupported dtype",
        "not implemented",
        # A result whose shape depends on values cannot be compiled.
        "ConcretizationTypeError",
        "NonConcreteBooleanIndexError",
        "ConversionError",
    )
    internal_errors = ("INTERNAL:", "RET_CHECK", "AssertionError", "Verification failed")

    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, jax.Array) and not isinstance(value, jax.core.Tracer)

    def to_tensor(self, value: Any, dtype: Any = None) -> Any:
        return jnp.asarray(value, dtype)

    def to_host(self, tensor: Any) -> Any:
        is_key = isinstance(tensor, jax.Array) and jax.dtypes.issubdtype(tensor.dtype, jax.dtypes.prng_key)
        return np.asarray(jax.random.key_data(tensor) if is_key else tensor)

    def view(self, arena: mmap.mmap, buffer: list[Any]) -> Any:
        """`asarray` would compile a copy for each new shape."""
        return jax.device_put(strided(np, self.storage(arena, buffer), *buffer[3:]))

    def dtype(self, name: str) -> Any:
        if not hasattr(jnp, name):
            raise NotImplementedError(f"JAX {self.version} has no dtype {name}")
        return jnp.dtype(name)

    def choose_device(self, ordinal: int) -> int:
        if self.is_cuda:
            # CUPTI's callbacks do not see the kernels in a CUDA graph. The user's flags come later, and win.
            os.environ["XLA_FLAGS"] = f"--xla_gpu_enable_command_buffer= {os.environ.get('XLA_FLAGS', '')}"
        return super().choose_device(ordinal)

    def count_gpus(self) -> int:
        return len(jax.devices("cuda"))

    def use_gpu(self, index: int) -> None:
        jax.config.update("jax_default_device", jax.devices("cuda")[index])

    def hardware(self) -> str:
        return str(jax.devices("cuda")[0].device_kind) if self.is_cuda else ""

    def compute_capability(self) -> str:
        return str(getattr(jax.devices("cuda")[0], "compute_capability", "")).replace(".", "")

    def cuda_release(self) -> str:
        release = re.search(r"cuda (\d+)\d\d\d", jax.devices("cuda")[0].client.platform_version)
        return release[1] if release else ""


def create(device: str) -> JaxAdapter:
    return JaxAdapter(device, jax.__version__)
