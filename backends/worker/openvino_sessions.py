"""Loads a model into OpenVINO. A reproducer holds a copy of each function, as for onnx_graphs.py."""

from __future__ import annotations

from typing import Any

import openvino

from shared_transforms import Function


def plainly(work: Function) -> Any:
    """OpenVINO's errors open with the places that passed them on. This puts the cause on the first line."""
    try:
        return work()
    except RuntimeError as error:
        lines = [each for each in str(error).splitlines() if not each.startswith("Exception from ")]
        raise RuntimeError(" ".join(filter(None, lines))) from None


def openvino_session(model: bytes | str, device: str, precision: str = "f32", **properties: Any) -> Function:
    """The result has the `compiled` model. An empty `precision` leaves it to the device."""
    if "core" not in vars(openvino_session):
        vars(openvino_session)["core"] = openvino.Core()
    core = vars(openvino_session)["core"]
    if precision:
        properties["INFERENCE_PRECISION_HINT"] = precision
    if device == "cpu":
        properties.update(INFERENCE_NUM_THREADS=1, ENABLE_CPU_PINNING=False)
    compiled = plainly(
        lambda: core.compile_model(core.read_model(model), device.upper().replace(":", "."), properties)
    )
    request = compiled.create_infer_request()
    ports = [each.get_names() for each in compiled.inputs]

    def run(inputs: Any) -> Any:
        # OpenVINO renames an input that a node only hands on, so such inputs go by their order.
        renamed = (name for name in inputs if not any(name in names for names in ports))
        given = [inputs[min(names & inputs.keys() or [next(renamed)])] for names in ports]
        plainly(lambda: request.infer(given, share_inputs=False))
        return [request.get_output_tensor(i).data.copy() for i in range(len(compiled.outputs))]

    vars(run)["compiled"] = compiled
    return run
