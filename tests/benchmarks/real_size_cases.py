"""Sound and faulty results of kernels at real sizes. The kernels are emulated in float32, on any device.

A case is a function of a scale and a device, which returns (result, reference, inputs). A scale of 1 gives
the real sizes, and the tests use less.
"""

import functools

import torch
import torch.nn.functional as F

F32, F16, BF16 = torch.float32, torch.float16, torch.bfloat16
SOUND, FAULTY = {}, {}


def cases(table, *dtypes, **variants):
    """Adds a case for each dtype, and for each variant, which is a dict of the function's keywords."""

    def add(function):
        for dtype in dtypes:
            for variant, keywords in variants.items():
                name = f"{function.__name__}-{variant}-{str(dtype).removeprefix('torch.')}"
                table[name] = functools.partial(seeded, function, dtype, keywords)
        return function

    return add


def seeded(function, dtype, keywords, scale=1, device="cpu"):
    torch.manual_seed(0)
    with torch.device(device):
        return function(dtype, lambda size: max(int(size * scale), 1), **keywords)


def values(kind, *shape):
    if kind == "positive":
        return torch.rand(shape)
    if kind == "few":
        return torch.randint(1, 4, shape) * 0.1
    if kind == "outliers":
        return torch.randn(shape) * torch.where(torch.rand(shape[-1]) < 0.01, 50, 1)
    return torch.randn(shape) * (3 if kind == "wide" else 1) + (4 if kind == "offset" else 0)


def in_tf32(x):
    return ((x.view(torch.int32) + 0x1000) & ~0x1FFF).view(F32)


def wide_product(a, b):
    return (a.float() @ b.float()).to(a.dtype)


@cases(SOUND, F32, F16, BF16, blas={}, split={"step": 128}, positive={"kind": "positive", "step": 1024})
@cases(SOUND, F32, serial={"step": 1}, few={"kind": "few", "step": 2}, outliers={"kind": "outliers"})
@cases(
    FAULTY, F32, F16, BF16, zero_tile={"fault": "tile"}, last_term={"fault": "term"}, swap={"fault": "swap"}
)
@cases(FAULTY, F16, BF16, half_sum={"fault": "half", "step": 16})
@cases(FAULTY, F32, tf32={"fault": "tf32"}, half_inputs={"fault": "inputs"})
def product(dtype, size, kind="normal", step=None, fault=None):
    a, b = values(kind, size(512), 4096).to(dtype), values(kind, size(512), 4096).to(dtype).mT
    x, y = a.float(), b.float()
    if fault in ("tf32", "inputs"):
        x, y = (in_tf32(each) if fault == "tf32" else each.half().float() for each in (x, y))
    if fault == "term":
        x, y = x[:, :-1], y[:-1]
    total = 0
    for left, right in zip(x.split(step or 4096, 1), y.split(step or 4096)):
        total = total + left @ right
        total = total.to(dtype).float() if fault == "half" else total
    if fault == "tile":
        total[16:32, 32:48] = 0
    if fault == "swap":
        total[5, 7], total[5, 8] = total[5, 8].clone(), total[5, 7].clone()
    return total.to(dtype), wide_product, (a, b)


def written_attention(q, k, v):
    n = q.shape[-2]
    mask = torch.full((n, n), torch.finfo(F32).min, device=q.device).triu(1)
    return ((q.float() @ k.float().mT * q.shape[-1] ** -0.5 + mask).softmax(-1) @ v.float()).to(q.dtype)


def causal_attention(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


@cases(SOUND, F32, F16, BF16, flash={}, written={"reference": written_attention}, wide={"kind": "wide"})
@cases(SOUND, F16, BF16, unfused={"fault": "unfused"}, offset={"kind": "offset"})
@cases(
    FAULTY, F32, F16, BF16, zeros={"fault": "zeros"}, no_rescale={"fault": "rescale"}, peek={"fault": "peek"}
)
@cases(FAULTY, F32, F16, BF16, scale={"fault": "scale", "reference": written_attention})
@cases(FAULTY, F32, half_weights={"fault": "weights"})
def attention(dtype, size, kind="normal", fault=None, reference=causal_attention):
    keys = size(2048)
    q, k = (values("wide" if kind == "wide" else "normal", 1, 2, keys, 128).to(dtype) for _ in "qk")
    v = values(kind, 1, 2, keys, 128).to(dtype)
    scores = q.float() @ k.float().mT * (120 if fault == "scale" else 128) ** -0.5
    scores = scores.to(dtype).float() if fault == "unfused" else scores
    future = torch.ones(keys, keys, dtype=torch.bool).triu(2 if fault == "peek" else 1)
    top, total, out = torch.tensor(-torch.inf), 0, 0
    for part, rows in zip(scores.masked_fill(future, -torch.inf).split(64, -1), v.float().split(64, -2)):
        new_top = torch.maximum(top, part.amax(-1, keepdim=True))
        weights, rescale = (part - new_top).exp(), (top - new_top).exp()
        total = total * rescale + weights.sum(-1, keepdim=True)
        weights = weights.to(F16 if fault == "weights" else dtype).float()
        out, top = out * (1 if fault == "rescale" else rescale) + weights @ rows, new_top
    return (out / total * (fault != "zeros")).to(dtype), reference, (q, k, v)


def layer_norm(x, weight, bias):
    return F.layer_norm(x, weight.shape, weight, bias)


@cases(SOUND, F32, F16, BF16, fused={}, offset={"kind": "offset"}, outliers={"kind": "outliers"})
@cases(SOUND, F16, BF16, unfused={"fault": "unfused"})
@cases(FAULTY, F32, F16, BF16, tail={"fault": "tail"}, stale_row={"fault": "row"})
@cases(FAULTY, F32, bessel={"fault": "bessel"})
def norm(dtype, size, kind="normal", fault=None):
    x = values(kind, size(1024), 4096).to(dtype)
    weight, bias = torch.randn(4096).to(dtype), torch.randn(4096).to(dtype)
    read = x.float()[:, :-512] if fault == "tail" else x.float()
    spread = (read.var(-1, keepdim=True, correction=int(fault == "bessel")) + 1e-5).rsqrt()
    if fault == "row":
        spread[-1] = spread[0] * 1.05
    y = (x.float() - read.mean(-1, keepdim=True)) * spread
    y = y.to(dtype) * weight + bias if fault == "unfused" else y * weight.float() + bias.float()
    return y.to(dtype), layer_norm, (x, weight, bias)


def wide_convolution(x, weight):
    return F.conv2d(x.float(), weight.float(), padding=1).to(x.dtype)


@cases(SOUND, F32, F16, BF16, im2col={}, positive={"kind": "positive"})
@cases(FAULTY, F32, F16, BF16, padding={"fault": "padding"}, channel={"fault": "channel"})
def convolution(dtype, size, kind="normal", fault=None):
    side = size(56)
    x, weight = values(kind, 4, 128, side, side).to(dtype), (torch.randn(128, 128, 3, 3) / 34).to(dtype)
    padded = F.pad(x.float(), (1, 1, 1, 1), "replicate" if fault == "padding" else "constant")
    if fault == "channel":
        padded[-1, -1] = 0
    y = weight.float().flatten(1) @ F.unfold(padded, 3)
    return y.view(x.shape).to(dtype), wide_convolution, (x, weight)


def wide_scan(x):
    return x.float().cumsum(-1).to(x.dtype)


@cases(SOUND, F32, F16, BF16, blocked={}, positive={"kind": "positive"}, few={"kind": "few"})
@cases(FAULTY, F32, F16, BF16, lost_carry={"fault": "carry"})
@cases(FAULTY, F16, BF16, half_carry={"fault": "half"})
def scan(dtype, size, kind="normal", fault=None):
    x = values(kind, size(256), 16384).to(dtype)
    carry, parts = 0, []
    for number, block in enumerate(x.float().split(32, -1)):
        parts.append(block.cumsum(-1) + (0 if fault == "carry" and number == 500 else carry))
        carry = parts[-1][:, -1:].to(dtype if fault == "half" else F32).float()
    return torch.cat(parts, -1).to(dtype), wide_scan, (x,)


def cross_entropy(logits, labels):
    return F.cross_entropy(logits.float(), labels)


@cases(SOUND, F32, BF16, chunked={}, wide={"kind": "wide"})
@cases(FAULTY, F32, BF16, tail={"fault": "tail"}, divisor={"fault": "divisor"})
def loss(dtype, size, kind="normal", fault=None):
    logits, labels = values(kind, size(512), 32000).to(dtype), torch.randint(32000, (size(512),))
    read = logits.float()[:, :-256] if fault == "tail" else logits.float()
    sums = torch.stack([each.logsumexp(-1) for each in read.split(4096, -1)]).logsumexp(0)
    losses = sums - logits.float().gather(1, labels[:, None])[:, 0]
    return losses.sum() / (len(labels) + (fault == "divisor")), cross_entropy, (logits, labels)


@cases(SOUND, F32, by_rows={})
@cases(FAULTY, F32, last_rows={"fault": "rows"})
def squared_error(dtype, size, fault=None):
    x, y = torch.randn(size(2048), 4096), torch.randn(size(2048), 4096)
    return (x - y).square().sum(1)[: -2 if fault else None].sum() / x.numel(), F.mse_loss, (x, y)
