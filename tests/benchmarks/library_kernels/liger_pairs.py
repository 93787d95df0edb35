"""Liger's Triton kernels on the interpreter, each beside a plain reference. __main__.py has their flags.

A reference works in float32 and rounds to the input's dtype where the layer that the kernel replaces does.
"""

import importlib
import math
import os

import torch
from torch.nn import functional

# Triton reads this when it is imported.
os.environ["TRITON_INTERPRET"] = "1"

import triton
import triton.language as tl
from triton.language.extra import libdevice
from triton.runtime import interpreter


def interpreted_tanh(x):
    values = torch.from_numpy(x.handle.data.copy()).tanh().numpy()
    return tl.tensor(interpreter.TensorHandle(values, x.handle.dtype), x.type)


def as_argument(value, convert=interpreter._implicit_cvt):
    # A compiled kernel gets a Python float as a float32 scalar, while the interpreter would leave it alone.
    if isinstance(value, float):
        values = torch.tensor([value], dtype=torch.float32).numpy()
        return tl.tensor(interpreter.TensorHandle(values, tl.float32), tl.float32)
    return convert(value)


def load_liger():
    """Supplies what needs a GPU: libdevice, the timing of configurations, and a count of processors."""
    interpreter._implicit_cvt = as_argument
    libdevice.tanh = interpreted_tanh
    libdevice.rsqrt = lambda x: tl.rsqrt(x)
    # With equal times, the first configuration is chosen.
    triton.runtime.Autotuner._bench = lambda *args, **kwargs: [0.0, 0.0, 0.0]
    module = importlib.import_module("liger_kernel.ops.dyt")
    module.infer_device, module.get_npu_core_count = lambda: "npu", lambda: 4
    return importlib.import_module("liger_kernel.transformers.functional")


liger = load_liger()


def normalized(x, eps):
    x = x.float()
    return x * torch.rsqrt((x * x).mean(-1, keepdim=True) + eps)


def standardized(x, eps):
    x = x.float()
    return normalized(x - x.mean(-1, keepdim=True), eps)


# By default, the backward passes of these norms overwrite the gradient that they are given.
def rms_norm(x, w, eps):
    return liger.liger_rms_norm(x, w, eps, in_place=False)


def rms_norm_reference(x, w, eps):
    return normalized(x, eps).to(x.dtype) * w


def gemma_rms_norm(x, w, eps):
    return liger.liger_rms_norm(x, w, eps, offset=1.0, casting_mode="gemma", in_place=False)


def gemma_rms_norm_reference(x, w, eps):
    return (normalized(x, eps) * (1 + w.float())).to(x.dtype)


def add_rms_norm(x, r, w, eps):
    return liger.liger_fused_add_rms_norm(x, r, w, eps, in_place=False)


def add_rms_norm_reference(x, r, w, eps):
    total = x + r
    return rms_norm_reference(total, w, eps), total


def poly_norm(x, w, b, eps):
    return liger.liger_poly_norm(x, w, b[0], eps, in_place=False)


def poly_norm_reference(x, w, b, eps):
    return w[0] * normalized(x * x * x, eps) + w[1] * normalized(x * x, eps) + w[2] * normalized(x, eps) + b


def layer_norm(x, w, b, eps):
    return liger.liger_layer_norm(x, w, b, eps)


def layer_norm_reference(x, w, b, eps):
    return (standardized(x, eps) * w.float() + b.float()).to(x.dtype)


def group_norm(x, w, b, groups, eps):
    return liger.liger_group_norm(x, w, b, x.shape[1], groups, eps)


def group_norm_reference(x, w, b, groups, eps):
    y = standardized(x.reshape(x.shape[0], groups, -1), eps).reshape(x.shape)
    return (y * w.float()[:, None] + b.float()[:, None]).to(x.dtype)


def dyt(x, alpha, w, b):
    return liger.liger_dyt(x, alpha, w, b)


def dyt_reference(x, alpha, w, b):
    return (torch.tanh(alpha.float() * x.float()) * w.float() + b.float()).to(x.dtype)


# The backward passes of the gates write into their saved inputs, which a model takes from a projection.
def swiglu(a, b):
    return liger.liger_swiglu(a.clone(), b.clone())


def swiglu_reference(a, b):
    return functional.silu(a.float()).to(a.dtype) * b


def geglu(a, b):
    return liger.liger_geglu(a.clone(), b.clone())


def geglu_reference(a, b):
    return functional.gelu(a.float(), approximate="tanh").to(a.dtype) * b


def relu_squared(x):
    return liger.liger_relu_squared(x)


def relu_squared_reference(x):
    return torch.relu(x) * torch.relu(x)


def rope(q, k, cos, sin):
    # Liger wants each angle twice, and rotates in place when the heads' layout lets it, in both passes.
    rotated = liger.liger_rope(q.clone(), k.clone(), torch.cat([cos, cos], -1), torch.cat([sin, sin], -1))
    for each in rotated:
        if each.requires_grad:
            each.register_hook(lambda gradient: gradient if gradient is None else gradient.clone())
    return rotated


def rope_reference(q, k, cos, sin):
    cos, sin = cos.unsqueeze(1), sin.unsqueeze(1)

    def rotate(x):
        first, second = x.chunk(2, -1)
        return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)

    return rotate(q), rotate(k)


def softmax(x):
    return liger.liger_softmax(x)


def softmax_reference(x):
    return torch.softmax(x.float(), -1).to(x.dtype)


def sparsemax(x):
    return liger.liger_sparsemax(x)


def sparsemax_reference(x):
    # The threshold is the largest of (the sum of the k largest values, less one) / k.
    sums = x.sort(-1, descending=True).values.cumsum(-1)
    return torch.relu(x - ((sums - 1) / torch.ones_like(x).cumsum(-1)).amax(-1, keepdim=True))


# The losses are sums, because Liger and PyTorch disagree on the mean over no labels: zero, or NaN.
# Logits that need a gradient are overwritten with it. The first pair declares that, and the others copy them.
def cross_entropy(x, t):
    return liger.liger_cross_entropy(x, t, reduction="sum")


def cross_entropy_reference(x, t):
    return functional.cross_entropy(x.float(), t, reduction="none").to(x.dtype).sum()


def smoothed_cross_entropy(x, t, smoothing):
    return liger.liger_cross_entropy(x.clone(), t, reduction="sum", label_smoothing=smoothing)


def smoothed_cross_entropy_reference(x, t, smoothing):
    return (
        functional.cross_entropy(x.float(), t, reduction="none", label_smoothing=smoothing).to(x.dtype).sum()
    )


def capped_cross_entropy(x, t, cap):
    return liger.liger_cross_entropy(x.clone(), t, reduction="sum", softcap=cap)


def capped_cross_entropy_reference(x, t, cap):
    return functional.cross_entropy(cap * torch.tanh(x.float() / cap), t, reduction="none").to(x.dtype).sum()


def linear_cross_entropy(x, w, t):
    return liger.liger_fused_linear_cross_entropy(x, w, t, reduction="sum")


def linear_cross_entropy_reference(x, w, t):
    return functional.cross_entropy((x @ w.T).float(), t, reduction="sum")


def kl_div(x, y):
    return liger.liger_kl_div(x, y, reduction="batchmean")


def kl_div_reference(x, y):
    # Liger's eps bounds the target from below inside the logarithm.
    return (y.float() * (y.float().clamp(min=1e-10).log() - x.float())).sum(-1).mean()


def jsd(x, y):
    return liger.liger_jsd(x, y)


def jsd_reference(x, y):
    mixture = torch.logaddexp(x, y) - math.log(2)
    return (0.5 * (x.exp() * (x - mixture) + y.exp() * (y - mixture))).sum(-1).mean()


def tvd(x, y):
    return liger.liger_tvd(x, y, reduction="batchmean")


def tvd_reference(x, y):
    return (0.5 * (x - y).abs()).float().sum(-1).mean()
