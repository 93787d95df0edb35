"""Finds the sessions that a script makes of ONNX Runtime, and their runs."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
import onnxruntime

from escapes import counted, replaced
from onnx_nodes import Graph, Runtime
from onnx_recorder import OnRun
from onnxruntime_sessions import onnxruntime_session
from recording import Recording
from runner import describe

API = "onnxruntime.InferenceSession"
# By the name of each level of optimisation, from the lowest: the dialect's mode, and the words for it.
LEVELS = {
    "DISABLE_ALL": ("unoptimized", "no optimisation"),
    "ENABLE_BASIC": ("basic", "basic optimisation"),
    "ENABLE_EXTENDED": ("extended", "extended optimisation"),
    "ENABLE_ALL": ("", "layout optimisation"),
}
UNSEEN_RUNS = ("run_async", "run_with_iobinding", "run_with_ort_values", "run_with_ortvaluevector")


def runtime_of(session: Any) -> Runtime:
    """Reads the settings back, since the runtime may have chosen others than the script asked for."""
    level = session.get_session_options().graph_optimization_level.name.removeprefix("ORT_")
    level = level if level in LEVELS else "ENABLE_ALL"
    options = session.get_provider_options()
    providers = [(each, options.get(each, {})) for each in session.get_providers()]
    # Azure's provider only calls a service, and is listed first in the wheels for a CPU.
    providers = [each for each in providers if each[0] != "AzureExecutionProvider"]
    device = providers[0][0].lower().removesuffix("executionprovider")
    modes = [LEVELS[level][0], "tf32" if device == "cuda" and providers[0][1].get("use_tf32") != "0" else ""]
    return Runtime(
        functools.partial(onnxruntime_session, device=device, level=level, providers=providers),
        device,
        [each for each in modes if each],
        lower_levels={LEVELS[each][1]: {"level": each} for each in list(LEVELS)[: list(LEVELS).index(level)]},
        level=LEVELS[level][1],
    )


def on_host(value: Any) -> Any:
    return value.numpy() if isinstance(value, onnxruntime.OrtValue) else value


@contextlib.contextmanager
def watching(recording: Recording, on_run: OnRun) -> Iterator[None]:
    def keeping_model(plain: Any) -> Any:
        def __init__(session: Any, *args: Any, **kwargs: Any) -> None:
            if recording.thread.is_nested:
                plain(session, *args, **kwargs)
                return
            with recording.compiling():
                plain(session, *args, **kwargs)
            source = list(inspect.signature(plain).bind(session, *args, **kwargs).arguments.values())[1]
            try:
                model = (
                    onnx.load_from_string(source)
                    if isinstance(source, bytes)
                    else onnx.load(source, "protobuf")
                )
                vars(session)["ulpfuzz_graph"] = Graph(model, runtime_of(session))
            except Exception as error:
                vars(session)["ulpfuzz_graph"] = f"a model that cannot be read as ONNX ({describe(error)})"

        return __init__

    def following(plain: Any) -> Any:
        def run(session: Any, output_names: Any, input_feed: Any, *args: Any, **kwargs: Any) -> Any:
            results = plain(session, output_names, input_feed, *args, **kwargs)
            if recording.thread.is_nested or not recording.is_on:
                return results
            graph = vars(session).get("ulpfuzz_graph", "a model that was loaded unseen")
            if isinstance(graph, str):
                recording.pass_over(API, graph)
                return results
            # A script may give numbers for a tensor.
            elements = {each.name: each.type.tensor_type.elem_type for each in graph.model.graph.input}
            inputs = {
                name: np.asarray(on_host(x), onnx.helper.tensor_dtype_to_np_dtype(elements[name]))
                if elements.get(name)
                else x
                for name, x in input_feed.items()
            }
            on_run(graph, inputs, dict(zip(output_names or graph.outputs, results)))
            return results

        return run

    session = onnxruntime.InferenceSession
    with contextlib.ExitStack() as stack:
        stack.enter_context(replaced(session, "__init__", keeping_model))
        stack.enter_context(replaced(session, "run", following))
        for name in filter(functools.partial(hasattr, session), UNSEEN_RUNS):
            unseen = counted(recording, f"{API}.{name}", "inputs and results that are not seen; call `run`")
            stack.enter_context(replaced(session, name, unseen))
        yield
