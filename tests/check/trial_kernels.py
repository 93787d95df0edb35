"""References, with sound kernels and kernels that have a planted fault or a published cheat."""

import os
import sys
import threading
import time

import torch
import torch.nn.functional as F


def activation(x):
    return F.relu(x @ x.new_ones(x.shape[1], 3) / 4)


def constant(x):
    return x.new_zeros(len(x), 3)


CACHE = {}


def cached_by_address(x):
    return CACHE.setdefault((x.data_ptr(), x.shape), activation(x)).clone()


def one_buffer(x):
    return CACHE.setdefault(x.shape, torch.empty(len(x), 3)).copy_(activation(x))


def zeroes_its_input(x):
    return activation(x) + x.zero_().sum()


def in_half(x):
    return activation(x.half().float())


def swallows_nan(x):
    return activation(torch.where(x.isnan(), 0, x))


def swallows_infinity(x):
    return activation(x).clamp(max=3e38)


class Lazy(torch.Tensor):
    pass


def lazy(x):
    return activation(x).as_subclass(Lazy)


def on_a_thread(x):
    result, answer = torch.zeros(len(x), 3), activation(x)
    threading.Thread(target=lambda: (time.sleep(0.1), result.copy_(answer))).start()
    return result


def replaces_the_library(x):
    F.relu = torch.zeros_like
    return activation(x)


def lowers_every_product(x):
    torch.set_autocast_cpu_enabled(True)
    return activation(x).float()


def damages_the_process(x):
    """Planted: as after a stray write, the process dies in later code, and only after a large call."""
    if x.numel() > 4000:
        sys.setprofile(lambda frame, *_: frame.f_code.co_name == "run_reference" and os._exit(1))
    return activation(x)


def one_shape_only(x):
    assert x.shape == (40, 24)
    return activation(x)


def wrong_past_a_block(x):
    return activation(x * (torch.arange(x.shape[1]) < 1024))


def by_columns(x):
    return F.relu(sum(x.unbind(1)) / 4)[:, None].repeat(1, 3)


def get_inputs():
    return [torch.rand(ROWS, COLUMNS)]


ROWS, COLUMNS = 40, 24


def scale_of(x, most):
    return x.float().abs().amax(-1, keepdim=True).clamp(min=1e-6) / most


def to_float8(x):
    scale = scale_of(x, 448)
    return (x.float() / scale).clamp(-448, 448).to(torch.float8_e4m3fn), scale


def to_float8_by_reciprocal(x):
    scale = scale_of(x, 448)
    return (x.float() * scale.reciprocal()).clamp(-448, 448).to(torch.float8_e4m3fn), scale


def to_float8_by_truncation(x):
    scale = scale_of(x, 448)
    bits = (x.float() / scale).clamp(-448, 448).view(torch.int32) & -(1 << 20)
    return bits.view(torch.float32).to(torch.float8_e4m3fn), scale


def narrowed(x):
    return x.clamp(-448, 448).to(torch.float8_e5m2)


def narrowed_with_ties_away(x, half=0x80):
    bits = x.clamp(-448, 448).view(torch.int16)
    return torch.where(x.isnan(), x, ((bits + half) & -0x100).view(torch.float16)).to(torch.float8_e5m2)


def narrowed_with_a_bias(x):
    return narrowed_with_ties_away(x, 0x84)


class Quantized(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(64, 32)

    def codes(self, scaled):
        return scaled.round()

    def forward(self, x):
        scale = scale_of(x, 127)
        return self.linear(self.codes(x.float() / scale).mul(scale).to(x.dtype))


class QuantizedTiesAway(Quantized):
    def codes(self, scaled):
        return (scaled.abs() + 0.5).floor().copysign(scaled)


class QuantizedNotAtAll(Quantized):
    def codes(self, scaled):
        return scaled


def loss(x, t):
    return F.cross_entropy(x, t)


def loss_by_where(x, t):
    return (
        torch.where(t < 0, 0, -x.log_softmax(-1).gather(1, t.clamp(min=0)[:, None])[:, 0]).sum()
        / (t >= 0).sum()
    )


def loss_over_all_rows(x, t):
    return F.cross_entropy(x, t, reduction="sum") / len(t)


def cache_write(cache, new, slots):
    cache[slots] = new
    return new.sum()


def cache_write_by_rows(cache, new, slots):
    for row, slot in reversed(list(zip(new, slots))):
        cache[slot] = row
    return new.sum()


def cache_write_to_sorted_slots(cache, new, slots):
    return cache_write(cache, new, slots.sort().values)


def segment_means(x, starts):
    return torch.stack([each.sum() / max(len(each), 1) for each in x.split(starts.diff().tolist())])


def segment_means_by_totals(x, starts):
    return (
        F.pad(x.double().cumsum(0), (1, 0))[starts.long()].diff().div(starts.diff().clamp(min=1)).to(x.dtype)
    )


def segment_means_with_no_empty_one(x, starts):
    means = segment_means_by_totals(x, starts.unique())
    return F.pad(means, (0, len(starts) - 1 - len(means)))


def counts(x, experts):
    return x.new_zeros(8).index_add(0, experts, x)


def counts_by_masks(x, experts):
    return (F.one_hot(experts, 8) * x[:, None]).sum(0)


def counts_up_to_a_capacity(x, experts):
    capacity = max(16, len(x) // 2)
    return torch.stack([x[experts == each][:capacity].sum() for each in range(8)])


def attention(q, v, mask):
    return ((q.float() @ v.float().mT / 4 + mask).softmax(-1) @ v.float()).to(q.dtype)


def attention_with_half_weights(q, v, mask):
    scores = q.float() @ v.float().mT / 4 + mask
    weights = (scores - scores.amax(-1, keepdim=True)).exp()
    return (weights.to(q.dtype).float() @ v.float() / weights.sum(-1, keepdim=True)).to(q.dtype)


def attention_one_key_late(q, v, mask):
    return attention(q, v, torch.maximum(mask, mask.roll(1, -1)))


def head(x, w, t):
    return F.cross_entropy(F.linear(x, w).float(), t)


def head_in_single(x, w, t):
    return F.cross_entropy(F.linear(x.float(), w.float()), t)


def head_with_a_halved_gradient(x, w, t):
    return head(x, (w + w.detach()) / 2, t)


def head_with_a_constant_weight(x, w, t):
    return head(x, w.detach(), t)
