"""Finds the ONNX models that a script compiles with OpenVINO, and their runs."""

from __future__ import annotations

import contextlib
import functools
import io
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
import openvino

from escapes import counted, replaced
from onnx_nodes import Graph, Runtime
from onnx_recorder import OnRun
from openvino_adapter import DTYPES, precision_of
from openvino_sessions import openvino_session
from recording import Recording

API = "openvino.CompiledModel"
# The attribute under which OpenVINO's objects carry what is known of their model.
KEY = "ulpfuzz_graph"
NOT_ONNX = "a model that was not read from ONNX, or that was changed afterwards"


def onnx_model(source: Any) -> Any:
    """Returns None for any other format."""
    data = source.getvalue() if isinstance(source, io.BytesIO) else source
    with contextlib.suppress(Exception):
        is_path = isinstance(data, (str, os.PathLike))
        model = onnx.load(data, "protobuf") if is_path else onnx.load_from_string(data)
        return model if model.graph.node else None
    return None


def outline_of(model: Any) -> list[Any]:
    """Changes with what the model computes, as by added preprocessing, and not with its inputs' shapes."""
    return [(each.get_name(), each.get_type_name()) for each in model.get_ordered_ops()]


def runtime_of(compiled: Any) -> Runtime:
    """Reads the settings back, since each device chooses its own precision by default."""
    device = str(np.atleast_1d(compiled.get_property("EXECUTION_DEVICES"))[0]).strip("()").lower()
    try:
        precision = precision_of(compiled)
    except RuntimeError:
        # A model that was compiled for AUTO does not say, and has its device's default.
        precision = openvino.Core().get_property(device.upper(), "INFERENCE_PRECISION_HINT").get_type_name()
    precision = precision if precision in DTYPES else "f32"
    return Runtime(
        functools.partial(openvino_session, device=device, precision=precision),
        device.partition(".")[0],
        [] if precision == "f32" else [precision],
        DTYPES[precision],
        precise={} if precision == "f32" else {"precision": "f32"},
    )


def named_values(ports: Any, tensors: Any, names: Any) -> dict[str, Any]:
    return {n: x.data.copy() for port, x in zip(ports, tensors) for n in port.get_names() if n in names}


@contextlib.contextmanager
def watching(recording: Recording, on_run: OnRun) -> Iterator[None]:
    def after(note: Any) -> Any:
        """A wrapper for `replaced`, which gives `note` the result and arguments of the script's calls."""

        def wrap(plain: Any) -> Any:
            def call(*args: Any, **kwargs: Any) -> Any:
                if recording.thread.is_nested or not recording.is_on:
                    return plain(*args, **kwargs)
                with recording.compiling():
                    result = plain(*args, **kwargs)
                note(result, *args, **kwargs)
                return result

            return call

        return wrap

    def on_conversion(result: Any, input_model: Any, *_: Any, **__: Any) -> None:
        if (proto := onnx_model(input_model)) is not None:
            vars(result)[KEY] = proto, outline_of(result)

    def on_reading(result: Any, _core: Any, model: Any, *_: Any, **__: Any) -> None:
        on_conversion(result, model)

    def on_compiling(compiled: Any, model: Any, *_: Any, **__: Any) -> None:
        proto, outline = (
            vars(model).get(KEY, (None, None))
            if isinstance(model, openvino.Model)
            else (onnx_model(model), None)
        )
        if proto is not None and (outline is None or outline == outline_of(model)):
            vars(compiled)[KEY] = Graph(proto, runtime_of(compiled))

    def on_request(request: Any, compiled: Any) -> None:
        vars(request)[KEY] = vars(compiled).get(KEY)

    def on_inference(_results: Any, request: Any, *_: Any, **__: Any) -> None:
        graph = vars(request).get(KEY)
        if graph is None:
            recording.pass_over(API, NOT_ONNX)
            return
        inputs = named_values(request.model_inputs, request.input_tensors, graph.inputs)
        if len(inputs) < len(graph.inputs) == len(request.input_tensors):
            inputs = {name: x.data.copy() for name, x in zip(graph.inputs, request.input_tensors)}
        outputs = named_values(request.model_outputs, request.output_tensors, graph.outputs)
        if len(outputs) < len(request.model_outputs):
            recording.pass_over(API, "outputs that its ONNX model does not name")
        on_run(graph, inputs, outputs)

    notes = [
        (openvino, "convert_model", on_conversion),
        (openvino, "compile_model", on_compiling),
        (openvino.Core, "read_model", on_reading),
        (
            openvino.Core,
            "compile_model",
            lambda result, _core, *args, **kwargs: on_compiling(result, *args, **kwargs),
        ),
        (openvino.CompiledModel, "create_infer_request", on_request),
        (openvino.InferRequest, "infer", on_inference),
    ]
    with contextlib.ExitStack() as stack:
        for owner, name, note in notes:
            if hasattr(owner, name):
                stack.enter_context(replaced(owner, name, after(note)))
        unseen = counted(recording, f"{API}.start_async", "results that are not seen; call `infer`")
        for owner in (openvino.InferRequest, openvino.AsyncInferQueue):
            stack.enter_context(replaced(owner, "start_async", unseen))
        yield
