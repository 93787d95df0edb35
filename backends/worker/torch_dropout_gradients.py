"""Holds the gradient of a fused random layer to the mask, or the slopes, that its forward call drew."""

from __future__ import annotations

from typing import Any

import torch

from formulas import given, record_formula
from recording import InexpressibleError, Recording
from torch_formulas import Value

RRELU = ("torch.rrelu", "torch.nn.functional.rrelu")


def factors_of(api: str, args: Any, kwargs: Any, outputs: list[Any]) -> tuple[Any, float] | None:
    """The tensor and the number by which the call has multiplied its input, if it drew them."""
    node = outputs[0].grad_fn
    if api == "torch.native_dropout":
        named = {**dict(zip(("input", "p", "train"), args)), **kwargs}
        rate = 0.0 if named["train"] is False else float(named["p"])
        return outputs[1].to(outputs[0].dtype), 1 / (1 - rate) if rate < 1 else 0.0
    is_in_place = any(each is outputs[0] for each in (*args, *kwargs.values()))
    if getattr(node, "_saved_training", False) and not is_in_place:
        return node._saved_noise.detach().clone(), 1.0
    return None


def hold_gradient_to_mask(recording: Recording, api: str, args: Any, kwargs: Any, outputs: list[Any]) -> bool:
    """Returns whether the call's gradient will be judged here."""
    if api not in ("torch.native_dropout", *RRELU) or not recording.is_judging or outputs[0].grad_fn is None:
        return False

    def record(source: Any, observed: Any, about: str) -> None:
        try:
            term = Value.of(given(recording, source.detach())) * given(recording, mask) * scale
            record_formula(recording, term, observed.detach(), inside=api, about=about)
        except InexpressibleError as reason:
            recording.pass_over(api, str(reason))

    def on_gradients(by_inputs: Any, by_outputs: Any) -> None:
        if by_inputs[0] is not None and by_outputs[0] is not None:
            with torch._C.DisableTorchFunction(), torch.no_grad():
                record(by_outputs[0], by_inputs[0], "its gradient")

    with torch._C.DisableTorchFunction():
        factors = factors_of(api, args, kwargs, outputs)
        if factors is None:
            return False
        mask, scale = factors
        # The slopes are no result of the call, so this shows that they are the ones that it used.
        if api in RRELU:
            record(args[0] if args else kwargs["input"], outputs[0], "its result")
        outputs[0].grad_fn.register_hook(on_gradients)
    return True
