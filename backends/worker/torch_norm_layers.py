"""Holds the arguments that a batch or instance norm layer gives its function to what the layer documents.

The layer is found on the stack, since a compiler would trace a wrapper of its `forward`.
"""

from __future__ import annotations

import threading
from typing import Any

import torch

from recording import Recording
from torch_modules import running_modules
from torch_references import PYTHON_ROUNDING, Referee

# The layers' module, and the keyword that asks for the input's own statistics.
FUNCTIONS = {
    "torch.nn.functional.batch_norm": ("torch.nn.modules.batchnorm", "training"),
    "torch.nn.functional.instance_norm": ("torch.nn.modules.instancenorm", "use_input_stats"),
}
TENSORS = ("running_mean", "running_var", "weight", "bias")


class Counter(threading.local):
    """The integer that this thread last added to in place, and its value before that."""

    tensor: Any = None
    before = 0


LATEST = Counter()


def momentum_of(referee: Referee, layer: Any) -> float | None:
    """Also holds the count of batches. With no momentum, a batch norm takes a cumulative average."""
    count, counted = layer.num_batches_tracked, LATEST.tensor
    LATEST.tensor = None
    if count is None or not isinstance(layer, torch.nn.modules.batchnorm._BatchNorm):
        return layer.momentum  # type: ignore[no-any-return]
    if counted is not count:
        referee.pass_over("a count of batches that was not seen to grow")
        return None
    referee.hold("num_batches_tracked", LATEST.before + 1, count, quietly=True)
    return 1 / (LATEST.before + 1) if layer.momentum is None else layer.momentum


def hold_to_layer(recording: Recording, api: str, args: Any, kwargs: Any) -> None:
    """Takes each recorded call, before it runs."""
    if api == "torch.Tensor.add_" and args and args[0].dtype == torch.int64 and args[0].numel() == 1:
        LATEST.tensor, LATEST.before = args[0], int(args[0])
    if api not in FUNCTIONS or not (running := running_modules()):
        return
    (layer, frame), (module, flag) = running[0], FUNCTIONS[api]
    if frame.f_globals.get("__name__") != module:
        return
    referee = Referee(recording, f"torch.nn.{type(layer).__name__}", recording.module())
    call = {**dict(zip(TENSORS, args[1:])), **kwargs}
    is_batch = flag == "training"
    is_tracked = layer.track_running_stats and layer.running_mean is not None
    has_statistics = layer.running_mean is not None if is_batch else layer.track_running_stats
    numbers = {flag: layer.training or not has_statistics, "eps": layer.eps}
    if layer.training and is_tracked:
        numbers["momentum"] = momentum_of(referee, layer)
    for name, right in numbers.items():
        if right is not None and name in call:
            referee.hold(name, float(right), float(call[name]), float(right) * PYTHON_ROUNDING, quietly=True)
    # Reading a parametrized tensor would compute it again.
    own = {**layer._parameters, **layer._buffers}
    if is_batch and layer.training and not layer.track_running_stats:
        own.update(running_mean=None, running_var=None)
    for name in (each for each in TENSORS if each in own and call.get(each) is not own[each]):
        referee.pass_over(f"a call with another {name} than its own")
