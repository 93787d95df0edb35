"""Loads a model into ONNX Runtime. A reproducer holds a copy of each function, as for onnx_graphs.py."""

from __future__ import annotations

import functools
from typing import Any

import onnxruntime

from shared_transforms import Function


def provider_of(device: str, tf32: bool) -> Any:
    """A device is an execution provider's name without its ending, and perhaps a number after a colon."""
    name, _, number = device.lower().partition(":")
    known = {
        each.lower().removesuffix("executionprovider"): each for each in onnxruntime.get_available_providers()
    }
    if name not in known:
        raise OSError(f"this build's execution providers are {', '.join(known)}")
    options = {"use_tf32": int(tf32)} if name == "cuda" else {}
    return known[name], {**options, "device_id": int(number)} if number else options


def onnxruntime_session(
    model: bytes | str, device: str, level: str = "ENABLE_ALL", tf32: bool = False, providers: Any = None
) -> Function:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, "ORT_" + level)
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    if device != "cpu" and isinstance(model, bytes) and not providers:
        # Otherwise the CPU would answer for the nodes that the device lacks.
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    providers = providers or [provider_of(device, tf32)]
    session = onnxruntime.InferenceSession(model, options, providers=providers, enable_fallback=0)
    if providers[0][0] not in session.get_providers():
        raise OSError(f"{providers[0][0]} did not start")
    return functools.partial(session.run, None)
