"""Holds the Python of `clip_grad_norm_` to its documented formula. Its kernels are judged as any are."""

from __future__ import annotations

import contextlib
import functools
from typing import Any

import torch

import escapes
from formulas import given, record_formula
from recording import InexpressibleError
from torch_formulas import Value
from torch_regions import Regions
from torch_shadow import is_plain

API = "torch.nn.utils.clip_grad_norm_"
# The Python gives a whole tensor one factor, which shows in these few of its elements.
MOST_SAMPLES = 64
# The kernels' own verdicts decide a smaller error of the norm, which the drift of a long sum may explain.
LEAST_WRONG_NORM = 2.0**-10


def sample_of(tensor: Any) -> Any:
    return tensor.detach().reshape(-1)[:: tensor.numel() // MOST_SAMPLES + 1].clone()


def norm_of(tensors: list[Any], order: float) -> Any:
    return torch.stack([each.double().norm(order).cpu() for each in tensors]).norm(order)


def watching_clipping(regions: Regions) -> contextlib.AbstractContextManager[None]:
    recording = regions.recording

    def value_of(tensor: Any) -> Value:
        return Value.of(given(recording, tensor))

    def record(gradients: list[Any], before: list[Any], limit: float, right: Any, norm: Any) -> None:
        if abs(norm.item() - right.item()) > max(LEAST_WRONG_NORM, 4 * torch.finfo(norm.dtype).eps) * right:
            record_formula(
                recording, value_of(right.to(norm)) * 1.0, norm, inside=API, about="the total norm"
            )
        factor = value_of(norm.new_tensor(limit)) / (value_of(norm) + 1e-6)
        factor, owners = factor.then("clamp", max=1.0), regions.trail.paths.owners()
        for gradient, old in zip(gradients, before):
            module, about = owners.get(id(gradient), ("", "a gradient"))
            term = value_of(old) * factor
            record_formula(recording, term, sample_of(gradient), inside=API, module=module, about=about)

    def wrap(plain: Any) -> Any:
        @functools.wraps(plain)
        def clip(parameters: Any, max_norm: float, norm_type: float = 2.0, *args: Any, **kwargs: Any) -> Any:
            if recording.thread.is_nested or not recording.is_on:
                return plain(parameters, max_norm, norm_type, *args, **kwargs)
            parameters = [parameters] if torch.is_tensor(parameters) else list(parameters)
            with regions.unwatched():
                gradients = [each.grad for each in parameters if each.grad is not None and each.numel()]
                # A tensor that is given twice is scaled twice.
                is_usual = len(set(map(id, gradients))) == len(gradients) > 0
                is_usual &= all(is_plain(each) and each.is_floating_point() for each in gradients)
                before = list(map(sample_of, gradients)) if is_usual else []
                right = norm_of(gradients, float(norm_type)) if is_usual else None
            norm = plain(parameters, max_norm, norm_type, *args, **kwargs)
            with regions.unwatched():
                try:
                    if is_usual and norm.isfinite():
                        record(gradients, before, float(max_norm), right, norm)
                except InexpressibleError as reason:
                    recording.pass_over(API, str(reason))
            return norm

        return clip if recording.is_judging else plain

    return escapes.replaced(torch.nn.utils, "clip_grad_norm_", wrap)
