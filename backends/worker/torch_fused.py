"""Compares an eager call that fuses many steps with those steps, and a fast path with the slow one."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch

import escapes
from recording import Json
from shadow import Noise
from torch_arithmetic import tf32_flags
from torch_regions import Regions
from torch_twin import TorchTwin
from torch_unfused import COMPUTING, RECURRENT, SATURATING, attention
from torch_unfused_layers import WATCHED_LAYERS, layer_form
from torch_unfused_moves import SELECTING, distinct, is_followed, max_pooled, moving_form, repeated
from twin import MODEL_BYTES, Call

UNFUSED = "its unfused form"
SLOW_PATH = "its slow path"
# These layers have one kernel for inference, which they skip while any function mode is on.
WITH_FAST_PATH = ("MultiheadAttention", "TransformerEncoderLayer", "TransformerEncoder")
# These forms take their results from the call's own kernel, so they can decide only its gradients.
SHARING_KERNEL = (max_pooled, *SELECTING.values(), *SATURATING.values())
# It is for the calls that PyTorch may itself run in these very steps.
WATCHED_ATTENTION = functools.partial(attention)
# The steps of these forms get verdicts of their own. The others share no kernel with their calls.
WATCHED = (*COMPUTING.values(), *WATCHED_LAYERS, WATCHED_ATTENTION, distinct, repeated)


class UnfusedTwin(TorchTwin):
    def is_model(self) -> bool:
        """A model makes such calls in each layer, so eleven replays of a large one would take too long."""
        return (
            self.call.plain in (attention, WATCHED_ATTENTION, *SATURATING.values())
            or self.tape.size >= MODEL_BYTES
        )

    def replay(self, noise: Noise) -> dict[str, Any]:
        """The products of cuDNN's recurrent layers follow its flag for TF32, unlike their steps'."""
        is_recurrent = self.call.plain in RECURRENT.values()
        if is_recurrent and self.call.args[0].is_cuda and torch.backends.cudnn.enabled and tf32_flags()[1]:
            for each in self.tape.operations:
                each.uses_tf32 |= each.function.__name__.startswith(("mm.", "addmm.")) and (
                    each.inputs[0].dtype == torch.float32
                )
        return super().replay(noise)

    def choose_places(self, plain: Any) -> None:
        """Under autocast, a fused kernel chooses the dtypes of its results in its own way."""
        super().choose_places(plain)
        if torch._C._is_any_autocast_enabled() and self.call.plain in (attention, *WATCHED):
            assert isinstance(self.eager, dict)
            for place, each in self.after.items():
                if place.startswith("result") and torch.is_tensor(each):
                    self.eager[place] = plain.after[place] = plain.after[place].to(each.dtype)


def attention_form(
    query: Any, key: Any, value: Any, attn_mask: Any = None, dropout_p: float = 0.0, *_: Any, **__: Any
) -> Callable[..., Any] | None:
    """The description decides the result, but seldom the gradients of a trained layer in half precision."""
    if dropout_p or not any(map(is_followed, (query, key, value))):
        return None
    return attention if query.dim() == 4 and not is_followed(attn_mask) else WATCHED_ATTENTION


def unfused_form(api: str, args: Any, kwargs: Any) -> Callable[..., Any] | None:
    owner, _, name = api.rpartition(".")
    is_public = owner in ("torch", "torch.Tensor", "torch.functional", "torch.nn.functional")
    if not is_public or kwargs.get("out") is not None:
        return None
    if name == "scaled_dot_product_attention":
        return attention_form(*args, **kwargs)
    if name in SATURATING and len(args) == 1 and is_followed(args[0]):
        return SATURATING[name] if args[0].dtype in (torch.float16, torch.bfloat16) else None
    return COMPUTING.get(name) or layer_form(name, args, kwargs) or moving_form(name, args, kwargs)


def run_unfused_too(regions: Regions, heading: Json, call: Call) -> Any:
    watching = regions.watcher if call.plain in WATCHED else contextlib.nullcontext
    twin = regions.twin_for(heading, call, functools.partial(UnfusedTwin, watching=watching))
    if twin is None or twin.plain is None:
        return call.compiled(*call.args, **call.kwargs)
    heading["only_backward"] = call.plain in SHARING_KERNEL
    heading["twin_decides"] = "gradients" if heading["only_backward"] else "all"
    return regions.run(twin, heading)


def without_padding(layer: Any, args: Any, kwargs: Any, result: Any) -> Any:
    """An encoder's fast path leaves zeros at the padded positions, and its slow path computes them."""
    padding = kwargs.get("src_key_padding_mask", args[2] if args[2:] else None)
    if not isinstance(layer, torch.nn.TransformerEncoder) or padding is None or result.is_nested:
        return result
    is_padded = padding if padding.dtype == torch.bool else padding.isinf()
    return result.masked_fill(is_padded[..., None], 0) if result.shape[:-1] == padding.shape else result


def with_fast_path(regions: Regions, api: str, plain_forward: Any) -> Any:
    recording = regions.recording

    def slow(layer: Any, /, *args: Any, **kwargs: Any) -> Any:
        with torch.overrides.BaseTorchFunctionMode():
            return without_padding(layer, args, kwargs, plain_forward(layer, *args, **kwargs))

    @functools.wraps(plain_forward)
    def forward(layer: Any, /, *args: Any, **kwargs: Any) -> Any:
        if recording.thread.is_nested or not recording.is_on or layer.training:
            return plain_forward(layer, *args, **kwargs)
        with regions.unwatched():
            tensors = [*layer.parameters(), *recording.tensors_in((args, kwargs))]
            is_inference = not (torch.is_grad_enabled() and any(each.requires_grad for each in tensors))
        if not is_inference:
            return plain_forward(layer, *args, **kwargs)
        results = []

        def fast(_layer: Any, /, *args: Any, **kwargs: Any) -> Any:
            results.append(plain_forward(layer, *args, **kwargs))
            return without_padding(layer, args, kwargs, results[0])

        heading = regions.comparisons.heading(api, "", SLOW_PATH, recording.module_of(layer))
        call = Call(slow, fast, (layer, *args), kwargs)
        twin = regions.twin_for(heading, call, functools.partial(TorchTwin, watching=regions.watcher))
        with regions.unwatched():
            if twin is None:
                return plain_forward(layer, *args, **kwargs)
            regions.run(twin, heading)
        return results[0]

    return forward


@contextlib.contextmanager
def watching_fast_paths(regions: Regions) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for name in WITH_FAST_PATH:
            wrap = functools.partial(with_fast_path, regions, f"torch.nn.{name}")
            stack.enter_context(escapes.replaced(getattr(torch.nn, name), "forward", wrap))
        yield
