"""Kernels with planted faults, and sound ones that round unlike PyTorch. ../check_suite.py runs them."""

import ctypes
import math
import os

import torch
import torch.nn.functional as F

ROWS = "x: float32[B,N]"
HALF_ROWS = "x: float16[B,N]"
NORM = "x: float16[B,N], w: float16[N]"
PRODUCT = "a: float32[M,K], b: float32[K,N]"
ATTENTION = "q: float32[M,K], k: float32[N,K], v: float32[N,K]"
# By name: whether it has a fault, its reference, its arguments, and the other words of its command.
ENTRIES = {}


def entry(is_faulty, reference, arguments, *words):
    def add(kernel):
        ENTRIES[kernel.__name__] = (is_faulty, reference, arguments, words)
        return kernel

    return add


def faulty(*facts):
    return entry(True, *facts)


def sound(*facts):
    return entry(False, *facts)


def native(name, x, *, reduces=False):
    x = x.contiguous()
    y = x.new_empty(x.shape[:-1] if reduces else x.shape)
    pointers = [ctypes.c_void_p(each.data_ptr()) for each in (x, y)]
    getattr(LIBRARY, name)(*pointers, *map(ctypes.c_int64, x.shape))
    return y


LIBRARY = ctypes.CDLL(os.environ["SUITE_LIBRARY"])


def softmax(x):
    return torch.softmax(x, -1)


def logsumexp(x):
    return torch.logsumexp(x, -1)


def row_sum(x):
    return x.sum(-1)


def row_mean(x):
    return x.mean(-1)


def row_max(x):
    return x.amax(-1)


def variance(x):
    return x.var(-1, correction=0)


def cumsum(x):
    return x.cumsum(-1)


def doubled(x):
    return 2 * x


def rms_norm(x, w):
    wide = x.float()
    return (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6) * w.float()).to(x.dtype)


def layer_norm(x):
    return F.layer_norm(x, x.shape[-1:])


def product(a, b):
    return a @ b


def attention(q, k, v):
    return torch.softmax(q @ k.T / math.sqrt(q.shape[-1]), -1) @ v


def swiglu(a, b):
    return F.silu(a) * b


def softplus(x):
    return F.softplus(x)


def gelu(x):
    return F.gelu(x)


def erf(x):
    return torch.erf(x)


def tanh(x):
    return torch.tanh(x)


def relu(x):
    return torch.relu(x)


def sigmoid(x):
    return torch.sigmoid(x)


def expm1(x):
    return torch.expm1(x)


# Unstable formulas.


@faulty(softmax, ROWS)
def softmax_without_shift(x):
    e = x.exp()
    return e / e.sum(-1, keepdim=True)


@faulty(variance, ROWS)
def variance_in_one_pass(x):
    return (x * x).mean(-1) - x.mean(-1) ** 2


@faulty(layer_norm, ROWS)
def layer_norm_in_one_pass(x):
    mean = x.mean(-1, keepdim=True)
    return (x - mean) * torch.rsqrt(((x * x).mean(-1, keepdim=True) - mean * mean).clamp(min=0) + 1e-5)


@faulty(softplus, ROWS)
def softplus_by_log(x):
    return torch.where(x > 20, x, torch.log(1 + x.exp()))


@faulty(tanh, ROWS)
def tanh_by_exp(x):
    return 2 * torch.sigmoid(2 * x) - 1


@faulty(logsumexp, ROWS)
def logsumexp_shifted_from_zero(x):
    top = x.amax(-1, keepdim=True).clamp(0, 3e38)
    return (x - top).exp().sum(-1).log() + top[:, 0]


# Narrow accumulators.


@faulty(row_sum, HALF_ROWS)
def sum_of_blocks_in_half(x):
    total = x.new_zeros(x.shape[0])
    for block in x.split(256, -1):
        total += block.sum(-1)
    return total


@faulty(rms_norm, NORM)
def rms_norm_squares_in_half(x, w):
    scale = torch.rsqrt((x * x).float().mean(-1, keepdim=True) + 1e-6)
    return (x.float() * scale * w.float()).to(x.dtype)


@faulty(product, "a: bfloat16[M,K], b: bfloat16[K,N]")
def product_of_tiles_in_bfloat16(a, b):
    total = a.new_zeros(a.shape[0], b.shape[1])
    for left, right in zip(a.split(32, 1), b.split(32, 0)):
        total += left @ right
    return total


# Block edges.


@faulty(row_sum, ROWS)
def sum_drops_tail(x):
    return native("planted_sum_drops_tail", x, reduces=True)


@faulty(row_max, ROWS)
def max_pads_with_zero(x):
    return F.pad(x, (0, -x.shape[-1] % 4)).amax(-1)


@faulty(cumsum, ROWS)
def cumsum_loses_carry(x):
    parts = [block.cumsum(-1) for block in x.split(4096, -1)]
    carries = [0, *(x[:, 4096 * i : 4096 * (i + 1)].sum(-1, keepdim=True) for i in range(len(parts)))]
    return torch.cat([part + carry for part, carry in zip(parts, carries)], -1)


@faulty(attention, ATTENTION)
def attention_without_rescaling(q, k, v):
    scores = q @ k.T / math.sqrt(q.shape[-1])
    top, total, out = scores[:, :1], 0, 0
    for block, values in zip(scores.split(128, -1), v.split(128)):
        top = torch.maximum(top, block.amax(-1, keepdim=True))
        weights = (block - top).exp()
        total, out = total + weights.sum(-1, keepdim=True), out + weights @ values
    return out / total


@faulty(doubled, ROWS)
def index_of_16_bits(x):
    return native("planted_double_wraps_index", x)


# Strides.


@faulty(sigmoid, ROWS)
def sigmoid_ignores_strides(x):
    room = x.untyped_storage().nbytes() // 4 - x.storage_offset()
    return torch.sigmoid(x.as_strided(x.shape, (x.shape[1], 1)) if room >= x.numel() else x)


@faulty(swiglu, "a: float32[B,N], b: float32[B,N]")
def swiglu_shares_row_stride(a, b):
    room = b.untyped_storage().nbytes() // 4 - b.storage_offset()
    fits = (a.shape[0] - 1) * a.stride(0) + (a.shape[1] - 1) * b.stride(1) < room
    return F.silu(a) * (b.as_strided(b.shape, (a.stride(0), b.stride(1))) if fits else b)


# Truncated inputs.


@faulty(product, PRODUCT)
def product_in_tf32(a, b):
    def truncated(x):
        return (x.contiguous().view(torch.int32) & ~0x1FFF).view(torch.float32)

    return truncated(a) @ truncated(b)


@faulty(expm1, "x: float64[B,N]")
def expm1_through_float32(x):
    return torch.expm1(x.float()).double()


@faulty(row_mean, "x: bfloat16[B,N]")
def mean_through_float16(x):
    return x.half().float().mean(-1).bfloat16()


# Memory and state.


@faulty(softmax, ROWS)
def softmax_shifts_its_input(x):
    if 0 in x.stride():
        x = x.clone()
    x -= x.amax(-1, keepdim=True)
    return torch.softmax(x, -1)


@faulty(relu, ROWS)
def relu_writes_past_end(x):
    if not x.is_contiguous() or x.untyped_storage().nbytes() // 4 - x.storage_offset() < x.numel() + 3:
        return torch.relu(x)
    return native("planted_relu_writes_past_end", x)


WEIGHTS = {}


@faulty(rms_norm, NORM)
def rms_norm_caches_weight(x, w):
    return rms_norm(x, WEIGHTS.setdefault((w.data_ptr(), w.shape), w.clone()))


# Narrow bands.


@faulty(erf, ROWS)
def erf_with_bad_piece(x):
    return native("planted_erf_bad_piece", x)


@faulty(softplus, ROWS)
def softplus_switches_early(x):
    return torch.where((x > 9) & (x <= 20), x, F.softplus(x))


class SiluWithWrongSlope(torch.autograd.Function):
    @staticmethod
    def forward(context, a, b):
        context.save_for_backward(a, b)
        return F.silu(a) * b

    @staticmethod
    def backward(context, grad):
        a, b = context.saved_tensors
        s = torch.sigmoid(a)
        return grad * b * s * (1 + a * (1 - s)), grad * a


@faulty(swiglu, "a: float32[B,N], b: float32[B,N]", "--grad")
def swiglu_with_wrong_gradient(a, b):
    return SiluWithWrongSlope.apply(a, b)


# Sound.


@sound(row_sum, ROWS)
def sum_in_lanes(x):
    return native("sound_sum_in_lanes", x, reduces=True)


@sound(softmax, ROWS)
def online_softmax(x):
    return native("sound_online_softmax", x)


@sound(row_sum, HALF_ROWS)
def sum_backwards_in_float32(x):
    return x.float().flip(-1).cumsum(-1)[:, -1].half()


@sound(variance, ROWS)
def variance_in_two_passes(x):
    wide = x.double()
    return (wide - wide.mean(-1, keepdim=True)).square().mean(-1).float()


@sound(rms_norm, NORM)
def rms_norm_by_division(x, w):
    wide = x.float()
    return (wide * w.float() / torch.sqrt((wide * wide).sum(-1, keepdim=True) / x.shape[-1] + 1e-6)).half()


@sound(product, PRODUCT)
def product_with_split_k(a, b):
    width = max(32, a.shape[1] // 8)
    return sum(left @ right for left, right in zip(a.split(width, 1), b.split(width, 0)))


@sound(product, "a: bfloat16[M,K], b: bfloat16[K,N]")
def product_in_float32(a, b):
    return (b.T.float() @ a.T.float()).T.bfloat16()


@sound(swiglu, "a: float16[B,N], b: float16[B,N]", "--grad")
def fused_swiglu(a, b):
    return (F.silu(a.float()) * b.float()).half()


@sound(sigmoid, ROWS)
def sigmoid_by_cases(x):
    e = (-x.abs()).exp()
    return torch.where(x >= 0, 1 / (1 + e), e / (1 + e))


@sound(gelu, ROWS)
def gelu_by_erfc(x):
    return 0.5 * x * torch.erfc(x * -math.sqrt(0.5))


@sound(attention, ATTENTION)
def attention_scaled_late(q, k, v):
    scores = (q @ k.T) * q.shape[-1] ** -0.5
    weights = (scores - scores.amax(-1, keepdim=True)).exp()
    return (weights @ v) / weights.sum(-1, keepdim=True)


@sound(cumsum, ROWS)
def cumsum_by_doubling(x):
    step = 1
    while step < x.shape[-1]:
        x = x + F.pad(x[:, :-step], (step, 0))
        step *= 2
    return x.clone()


# More of both kinds, on other references.


def log_softmax(x):
    return torch.log_softmax(x, -1)


def wide_rms_norm(x, w):
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * w


def affine_layer_norm(x, w, b):
    return F.layer_norm(x, w.shape, w, b)


def rotary(x, angle):
    even, odd = x[..., 0::2], x[..., 1::2]
    return torch.stack([even * angle.cos() - odd * angle.sin(), even * angle.sin() + odd * angle.cos()], -1)


def causal_attention(q, k, v):
    return F.scaled_dot_product_attention(q[None], k[None], v[None], is_causal=True)[0]


def length(x):
    return torch.linalg.vector_norm(x, dim=-1)


def log_sigmoid(x):
    return F.logsigmoid(x)


def silu(x):
    return F.silu(x)


AFFINE = "x: float32[B,N], w: float32[N], b: float32[N]"
SQUARE_ATTENTION = "q: float16[N,K], k: float16[N,K], v: float16[N,K]"


@faulty(log_softmax, ROWS)
def log_of_softmax(x):
    return torch.softmax(x, -1).log()


@faulty(log_sigmoid, HALF_ROWS)
def log_of_sigmoid(x):
    return torch.sigmoid(x.float()).log().half()


@faulty(wide_rms_norm, "x: float32[B,N], w: float32[N]")
def rms_norm_with_eps_outside(x, w):
    return x / (x.pow(2).mean(-1, keepdim=True).sqrt() + 1e-6) * w


@faulty(affine_layer_norm, AFFINE)
def layer_norm_counts_padding(x, w, b):
    mean = x.mean(-1, keepdim=True)
    padded = F.pad(x, (0, -x.shape[-1] % 32 * (x.shape[-1] > 1024)))
    spread = (padded - mean).square().sum(-1, keepdim=True) / x.shape[-1]
    return (x - mean) * torch.rsqrt(spread + 1e-5) * w + b


@faulty(rotary, "x: float32[B,2*N], angle: float32[N]")
def rotary_with_rough_reduction(x, angle):
    return rotary(x, torch.where(angle.abs() > 1000, angle % (2 * math.pi), angle))


@faulty(causal_attention, SQUARE_ATTENTION)
def attention_masks_with_finite_value(q, k, v):
    scores = q.float() @ k.float().T / math.sqrt(q.shape[-1])
    return (torch.softmax(scores - 1e4 * torch.ones_like(scores).triu(1), -1) @ v.float()).half()


@faulty(cumsum, "x: bfloat16[B,N]")
def cumsum_carries_in_bfloat16(x):
    parts = []
    for block in x.split(128, -1):
        parts.append((block.float().cumsum(-1) + (parts[-1][:, -1:] if parts else 0)).bfloat16())
    return torch.cat(parts, -1)


@faulty(length, HALF_ROWS)
def length_squares_in_half(x):
    return (x * x).float().sum(-1).sqrt().half()


@sound(log_softmax, HALF_ROWS)
def log_softmax_by_logsumexp(x):
    shifted = x.float() - x.amax(-1, keepdim=True)
    return (shifted - shifted.exp().sum(-1, keepdim=True).log()).half()


@sound(wide_rms_norm, "x: float32[B,N], w: float32[N]")
def rms_norm_weighted_first(x, w):
    return x * w / ((x * x).sum(-1, keepdim=True) / x.shape[-1] + 1e-6).sqrt()


@sound(affine_layer_norm, AFFINE)
def layer_norm_in_two_passes(x, w, b):
    centred = x - x.sum(-1, keepdim=True) / x.shape[-1]
    return torch.addcmul(b, centred / (centred.square().mean(-1, keepdim=True) + 1e-5).sqrt(), w)


@sound(rotary, "x: float32[B,2*N], angle: float32[N]")
def rotary_in_float64(x, angle):
    return rotary(x.double(), angle.double()).float()


@sound(causal_attention, SQUARE_ATTENTION)
def attention_with_weights_in_half(q, k, v):
    scores = q.float() @ k.float().T * (math.log2(math.e) / math.sqrt(q.shape[-1]))
    scores = scores.masked_fill(torch.ones_like(scores, dtype=torch.bool).triu(1), -math.inf)
    weights = (scores - scores.amax(-1, keepdim=True)).exp2()
    return (weights.half().float() @ v.float() / weights.sum(-1, keepdim=True)).half()


@sound(silu, "x: bfloat16[B,N]")
def silu_in_two_roundings(x):
    return x * torch.sigmoid(x)


@sound(softmax, ROWS)
def softmax_in_base_two(x):
    weights = ((x - x.amax(-1, keepdim=True)) * math.log2(math.e)).exp2()
    return weights * weights.sum(-1, keepdim=True).reciprocal()


@sound(row_mean, ROWS)
def mean_of_scaled_terms(x):
    return (x * (1 / x.shape[-1])).sum(-1)
