"""TensorFlow's calls that a binding cannot spell. Reproducers copy them, as in shared_transforms.py."""

from __future__ import annotations

from typing import Any

import tensorflow as tf


def scattered_variable(variable: Any, index: Any, method: str, source: Any) -> Any:
    getattr(variable, method)(tf.IndexedSlices(source, index))
    return tf.convert_to_tensor(variable)
