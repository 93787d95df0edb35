"""What some of PyTorch's calls compute, in small steps that each have a description.

A call of one of these is compared with its steps, forward and backward, as a compiled call is with its twin.
The steps must not use the kernel that they stand for.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F

from torch_unfused_moves import cat, chunk, pieces, stack, unbind

Cell = Callable[[Any, Any, list[Any]], list[Any]]


def grouped_mm(a: Any, b: Any, offs: Any = None, bias: Any = None, out_dtype: Any = None) -> Any:
    """`offs` has the end of each group along the axis that the groups share."""
    with torch._C._DisableAutocast():
        if offs is None:
            return stack([x @ y for x, y in zip(a, b)]).to(out_dtype or a.dtype)
        groups = list(map(slice, [0, *offs.tolist()], offs.tolist()))
        if a.dim() == b.dim():
            result = stack([a[:, each] @ b[each] for each in groups])
        elif a.dim() == 2:
            result = cat([a[each] @ y for each, y in zip(groups, b)])
        else:
            result = cat([x @ b[:, each] for each, x in zip(groups, a)], 1)
        return (result if bias is None else result + bias).to(out_dtype or a.dtype)


def attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    if enable_gqa:
        key, value = (x.repeat_interleave(query.shape[-3] // x.shape[-3], -3) for x in (key, value))
    scores = query @ key.mT * (query.shape[-1] ** -0.5 if scale is None else scale)
    if is_causal:
        scores = scores.masked_fill(~torch.ones_like(scores, dtype=torch.bool).tril(), -torch.inf)
    if attn_mask is not None:
        is_boolean = attn_mask.dtype == torch.bool
        scores = scores.masked_fill(~attn_mask, -torch.inf) if is_boolean else scores + attn_mask
    # A query that may see no key gets zeros.
    is_blind = (scores == -torch.inf).all(-1, keepdim=True)
    return scores.masked_fill(is_blind, 0).softmax(-1).masked_fill(is_blind, 0).to(scores.dtype) @ value


def saturating(function: Callable[[Any], Any], slope: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """PyTorch takes the slope from the saved result, which half precision rounds to its limit early."""

    class FromResult(torch.autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(context: Any, input: Any) -> Any:
            context.save_for_backward(result := function(input))
            return result

        @staticmethod
        def backward(context: Any, gradient: Any) -> Any:
            return gradient * slope(*context.saved_tensors)

    return lambda input: FromResult.apply(input)


SATURATING = {
    "tanh": saturating(torch.tanh, lambda y: 1 - y * y),
    "sigmoid": saturating(torch.sigmoid, lambda y: (1 - y) * y),
}


def lstm_cell(from_input: Any, from_state: Any, state: list[Any]) -> list[Any]:
    keep, forget, candidate, show = chunk(from_input + from_state, 4, -1)
    memory = forget.sigmoid() * state[1] + keep.sigmoid() * candidate.tanh()
    return [show.sigmoid() * memory.tanh(), memory]


def gru_cell(from_input: Any, from_state: Any, state: list[Any]) -> list[Any]:
    x, h = chunk(from_input, 3, -1), chunk(from_state, 3, -1)
    reset, update = (x[0] + h[0]).sigmoid(), (x[1] + h[1]).sigmoid()
    return [(1 - update) * (x[2] + reset * h[2]).tanh() + update * state[0]]


def scanned(
    cell: Cell, rows: Sequence[Any], state: list[Any], weights: Sequence[Any], *, has_biases: bool
) -> tuple[list[Any], list[Any]]:
    """Runs one layer one way. A row that is shorter than the batch leaves the other sequences as they are."""
    biases = weights[2:4] if has_biases else (None, None)
    outputs = []
    for row in rows:
        own = [each[: len(row)] for each in state]
        new = cell(F.linear(row, weights[0], biases[0]), F.linear(own[0], weights[1], biases[1]), own)
        if len(weights) % 2:
            new[0] = F.linear(new[0], weights[-1])
        state = [a if len(a) == len(b) else cat([a, b[len(a) :]]) for a, b in zip(new, state)]
        outputs.append(new[0])
    return outputs, state


def recurrent(cell: Cell) -> Callable[..., Any]:
    def run(x: Any, *rest: Any) -> tuple[Any, ...]:
        is_packed = not isinstance(rest[2], bool)
        first, weights, has_biases, layers, dropout, is_training, is_two_way = rest[is_packed:][:7]
        first = list(first) if isinstance(first, (list, tuple)) else [first]
        is_batch_first = not is_packed and rest[7]
        x = x.transpose(0, 1) if is_batch_first else x
        ways = 1 + is_two_way
        count, last = len(weights) // (layers * ways), []
        for layer in range(layers):
            rows = pieces(x, rest[0].tolist(), 0) if is_packed else unbind(x)
            outputs = []
            for i, order in zip(range(layer * ways, (layer + 1) * ways), (1, -1)):
                own = weights[i * count : (i + 1) * count]
                made, state = scanned(cell, rows[::order], [s[i] for s in first], own, has_biases=has_biases)
                outputs.append((cat if is_packed else stack)(made[::order]))
                last.append(state)
            x = cat(outputs, -1)
            if dropout and is_training and layer < layers - 1:
                x = F.dropout(x, dropout)
        return x.transpose(0, 1) if is_batch_first else x, *map(stack, zip(*last))

    return run


def lstm_step(input: Any, hx: Any, w_ih: Any, w_hh: Any, b_ih: Any = None, b_hh: Any = None) -> Any:
    return tuple(lstm_cell(F.linear(input, w_ih, b_ih), F.linear(hx[0], w_hh, b_hh), hx))


RECURRENT: dict[str, Callable[..., Any]] = {
    "lstm": recurrent(lstm_cell),
    "gru": recurrent(gru_cell),
    "rnn_tanh": recurrent(lambda x, h, _: [(x + h).tanh()]),
    "rnn_relu": recurrent(lambda x, h, _: [(x + h).relu()]),
}
COMPUTING: dict[str, Callable[..., Any]] = {**RECURRENT, "_grouped_mm": grouped_mm, "lstm_cell": lstm_step}
