"""What some layers and losses compute, for the arguments that no description takes. See torch_unfused.py."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F

from torch_unfused_moves import cat, stack

# It stands for the logarithm of zero, since an infinity would make the gradients NaN.
IMPOSSIBLE = -1e30


def embedding_bag(input: Any, weight: Any, offsets: Any, **options: Any) -> Any:
    starts = offsets.tolist()
    bounds = zip(starts, starts[1:] if options["include_last_offset"] else [*starts[1:], len(input)])
    ids, padding = input.tolist(), options["padding_idx"]
    skipped = None if padding is None else padding % len(weight)
    bags = [[i for i in range(*each) if ids[i] != skipped] for each in bounds]

    def rows_at(places: list[int]) -> Any:
        at = torch.tensor(places, dtype=torch.int64, device=input.device)
        rows, scales = weight.index_select(0, input.index_select(0, at)), options["per_sample_weights"]
        return rows if scales is None else rows * scales.index_select(0, at)[:, None]

    if options["mode"] == "max":
        return stack([rows_at(each).max(0).values if each else torch.zeros_like(weight[0]) for each in bags])
    owners = input.new_tensor([i for i, each in enumerate(bags) for _ in each])
    totals = weight.new_zeros(len(bags), weight.shape[1])
    totals = totals.index_add(0, owners, rows_at([i for each in bags for i in each]))
    sizes = weight.new_tensor([[len(each) or 1] for each in bags])
    return totals / sizes if options["mode"] == "mean" else totals


def stft(input: Any, n_fft: int, **options: Any) -> Any:
    window = options["window"]
    window = input.real.new_ones(options["win_length"] or n_fft) if window is None else window
    spare = n_fft - len(window)
    if options["center"]:
        input = F.pad(input.unsqueeze(-2), (n_fft // 2,) * 2, options["pad_mode"]).squeeze(-2)
    frames = input.unfold(-1, n_fft, options["hop_length"] or n_fft // 4)
    frames = frames * F.pad(window, (spare // 2, spare - spare // 2))
    is_one_sided = not frames.is_complex() if options["onesided"] is None else options["onesided"]
    transform = torch.fft.rfft if is_one_sided else torch.fft.fft
    spectra = transform(frames, norm="ortho" if options["normalized"] else None).mT
    return torch.view_as_real(spectra) if options["return_complex"] is False else spectra


def ctc_loss(log_probs: Any, targets: Any, input_lengths: Any, target_lengths: Any, **options: Any) -> Any:
    """A sequence's states are its labels, with a blank before each and after the last."""
    lengths, counts = (
        torch.as_tensor(each, device=log_probs.device).reshape(-1) for each in (input_lengths, target_lengths)
    )
    x = log_probs if log_probs.dim() == 3 else log_probs[:, None]
    rows = (
        targets.tolist() if targets.dim() == 2 else [each.tolist() for each in targets.split(counts.tolist())]
    )
    states = counts.new_full((len(counts), 2 * int(counts.max()) + 1), options["blank"], dtype=torch.int64)
    for own, row, count in zip(states, rows, counts.tolist()):
        own[1 : 2 * count : 2] = own.new_tensor(row[:count])

    def earlier(values: Any, by: int, fill: float) -> Any:
        return F.pad(values, (by, 0), value=fill)[:, : values.shape[1]]

    is_skippable = states != earlier(states, 2, -1)
    reached = F.pad(x.new_zeros(len(counts), 1), (0, states.shape[1] - 1), value=IMPOSSIBLE)
    for time in range(int(lengths.max())):
        skipping = torch.where(is_skippable, earlier(reached, 2, IMPOSSIBLE), IMPOSSIBLE)
        ways = torch.stack([reached, earlier(reached, 1, IMPOSSIBLE), skipping]).logsumexp(0)
        chances = x[time].gather(1, states).clamp(min=IMPOSSIBLE)
        reached = torch.where((time < lengths)[:, None], ways + chances, reached)
    distance = 2 * counts[:, None] - torch.arange(states.shape[1], device=x.device)
    losses = -torch.where((distance == 0) | (distance == 1), reached, IMPOSSIBLE).logsumexp(1)
    # PyTorch's gradient has the probabilities added, which the gradient of a log-softmax then takes off.
    is_read = torch.arange(len(x), device=x.device)[:, None] < lengths
    mass = torch.where(is_read, x.exp().sum(2), 0).sum(0)
    is_possible, losses = losses < -IMPOSSIBLE / 2, losses + (mass - mass.detach())
    losses = torch.where(is_possible, losses, 0) if options["zero_infinity"] else losses / is_possible
    if options["reduction"] == "none":
        return losses if log_probs.dim() == 3 else losses[0].clone()
    return (losses / counts.clamp(min=1)).mean() if options["reduction"] == "mean" else losses.sum()


def weight_norm(v: Any, g: Any, dim: int = 0) -> Any:
    """With a `dim` of -1, the norm is that of the whole tensor."""
    others = [axis for axis in range(v.dim()) if dim == -1 or axis != dim % v.dim()]
    return v * (g / (torch.linalg.vector_norm(v, 2, others, keepdim=True) if others else v.abs()))


def cosine_similarity(x1: Any, x2: Any, dim: int = 1, eps: float = 1e-8) -> Any:
    a, b = (each / each.norm(2, dim, True).clamp(min=eps) for each in torch.broadcast_tensors(x1, x2))
    return (a * b).sum(dim)


def masked_product(input: Any, batch1: Any, batch2: Any, *, beta: float = 1, alpha: float = 1) -> Any:
    """It is `baddbmm` of an attention's mask, whose infinities leave a description's gradients open."""
    product = torch.bmm(batch1, batch2) * alpha
    return product + input * beta if beta else product


def projected_loss(input: Any, linear_weight: Any, target: Any, **options: Any) -> Any:
    """It is `linear_cross_entropy` in chunks, whose options a recording cannot hold."""
    bias, ignored = options.get("linear_bias"), options["ignore_index"]
    scores = F.linear(input, linear_weight.flatten(0, -2), None if bias is None else bias.flatten())
    return F.cross_entropy(
        scores.unflatten(-1, linear_weight.shape[:-1]),
        target,
        options["weight"],
        ignore_index=-100 if ignored is None else ignored,
        reduction=options["reduction"],
        label_smoothing=options["label_smoothing"],
    )


def padded_sequences(rows: Any, batch_first: bool = False, value: float = 0.0, side: str = "right") -> Any:
    longest = max(map(len, rows))
    pairs = [(each, each.new_full((longest - len(each), *each.shape[1:]), value)) for each in rows]
    return stack([cat(each if side == "right" else each[::-1]) for each in pairs], 0 if batch_first else 1)


def packed(input: Any, lengths: Any, batch_first: bool) -> tuple[Any, Any]:
    x, own = input.transpose(0, 1) if batch_first else input, lengths.tolist()
    sizes = [sum(each > time for each in own) for time in range(own[0])]
    return cat([x[time, :size] for time, size in enumerate(sizes)]), lengths.new_tensor(sizes)


def unpacked(data: Any, batch_sizes: Any, batch_first: bool, value: float, total: int) -> tuple[Any, Any]:
    sizes = batch_sizes.tolist()
    steps = [*data.split(sizes), *[data[:0]] * (total - len(sizes))]
    lengths = [sum(each > i for each in sizes) for i in range(sizes[0])]
    return padded_sequences(steps, not batch_first, value), batch_sizes.new_tensor(lengths)


# These share kernels with their calls, so their own steps are judged too.
WATCHED_LAYERS = (embedding_bag, stft, weight_norm, cosine_similarity, masked_product, projected_loss)
BY_NAME: dict[str, Callable[..., Any]] = {
    "ctc_loss": ctc_loss,
    "_weight_norm": weight_norm,
    "pad_sequence": padded_sequences,
    "_pack_padded_sequence": packed,
    "_pad_packed_sequence": unpacked,
}


def layer_form(name: str, args: Any, kwargs: Any) -> Callable[..., Any] | None:
    """PyTorch's Python hands a mode all options by name, which tells its calls from the operators'."""
    if name == "embedding_bag" and kwargs.get("offsets") is not None and args[0].dim() == 1:
        has_options = any(kwargs[each] for each in ("max_norm", "scale_grad_by_freq", "sparse"))
        return None if has_options else embedding_bag
    if name == "linear_cross_entropy" and kwargs.get("options") is not None:
        return projected_loss
    if name == "stft":
        return stft if "center" in kwargs and not kwargs.get("align_to_window") else None
    if name == "ctc_loss" and not isinstance(kwargs.get("reduction"), str):
        return None
    if name == "cosine_similarity" and len(args) > 1 and args[0].shape != args[1].shape:
        return cosine_similarity
    if name == "baddbmm" and len(args) == 3 and torch.is_grad_enabled() and args[0].isinf().any():
        return masked_product
    return BY_NAME.get(name)
