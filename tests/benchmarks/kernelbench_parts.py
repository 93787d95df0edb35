"""The parts that kernelbench.py copies into its answers: right ways to compute an op, and wrong ones.

A part stands in for the PyTorch functions that it names. It gets the function, and then that function's
arguments. A part that names `forward` stands in for the whole model. An answer holds the source of its parts
and of whatever they use from this file, so it needs only PyTorch.
"""

import functools
import inspect
import itertools
import math
from collections import namedtuple

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

Part = namedtuple("Part", "function ops when")
SOUND, FAULTS = {}, {}

MATMULS = "linear matmul bmm einsum"
DIRECT = "conv1d conv2d conv3d"
TRANSPOSED = "conv_transpose1d conv_transpose2d conv_transpose3d"
CONVOLUTIONS = f"{DIRECT} {TRANSPOSED}"
PRODUCTS = f"{MATMULS} {CONVOLUTIONS}"
NORMS = "batch_norm instance_norm group_norm layer_norm"
MAX_POOLS = "max_pool1d max_pool2d max_pool3d"
AVERAGE_POOLS = "avg_pool1d avg_pool2d avg_pool3d"


def register(table, ops, when=None):
    """`when` sees a call at the problem's own sizes, and says whether the part has an effect there."""

    def add(function):
        table[function.__name__] = Part(function, ops.split(), when)
        return function

    return add


sound = functools.partial(register, SOUND)
fault = functools.partial(register, FAULTS)


class Replacing(TorchFunctionMode):
    def __init__(self, parts):
        super().__init__()
        self.parts = parts

    def __torch_function__(self, op, types, args=(), kwargs=None):
        part = self.parts.get(op.__name__, self.parts.get("*"))
        return part(op, *args, **(kwargs or {})) if part else op(*args, **(kwargs or {}))


def replacing(parts):
    def decorate(forward):
        @functools.wraps(forward)
        def replaced(*args, **kwargs):
            if "forward" in parts:
                return parts["forward"](forward, *args, **kwargs)
            with Replacing(parts):
                return forward(*args, **kwargs)

        return replaced

    return decorate


def cast(value, old, new):
    return value.to(new) if torch.is_tensor(value) and value.dtype == old else value


def named(op, args, kwargs):
    bound = inspect.signature(op).bind(*args, **kwargs)
    bound.apply_defaults()
    return bound.arguments


def with_factors(change, op, args):
    first = 1 if op.__name__ == "einsum" else 0
    return op(*args[:first], *map(change, args[first : first + 2]), *args[first + 2 :])


def without_last(x, dim, value=0):
    x = x.clone()
    x.select(dim, -1).fill_(value)
    return x


def summed_in_steps(step, op, args):
    # The one einsum among the problems contracts as matmul does.
    a, b, *bias = args[1:] if op.__name__ == "einsum" else args
    b = b.T if op.__name__ == "linear" else b
    total = a[..., :step] @ b[..., :step, :]
    for k in range(step, a.shape[-1], step):
        total += a[..., k : k + step] @ b[..., k : k + step, :]
    return total + bias[0] if bias and bias[0] is not None else total


def per_channel(values, x):
    return values.view(-1, *[1] * (x.dim() - 2))


def windows(weight, sizes, stride, dilation):
    """Each tap of a filter, and the slices of the larger image that it meets."""
    for tap in itertools.product(*map(range, weight.shape[2:])):
        spans = zip(tap, sizes, stride, dilation)
        yield tap, [slice(t * d, t * d + (n - 1) * s + 1, s) for t, n, s, d in spans]


def padded(x, padding, **options):
    return functional.pad(x, [p for p in reversed(padding) for _ in range(2)], **options)


def taps_of(x, weight, stride, padding, dilation):
    x = padded(x, padding)
    spans = zip(x.shape[2:], weight.shape[2:], stride, dilation)
    sizes = [(n - d * (k - 1) - 1) // s + 1 for n, k, s, d in spans]
    return sizes, [(tap, x[(..., *window)]) for tap, window in windows(weight, sizes, stride, dilation)]


def norm_rows(op, given):
    """The input with one row for each set of elements that share their statistics."""
    x = given["input"]
    if op.__name__ == "batch_norm":
        return x.transpose(0, 1).flatten(1)
    if op.__name__ == "layer_norm":
        return x.reshape(-1, math.prod(given["normalized_shape"]))
    return x.reshape(x.shape[0] * given.get("num_groups", x.shape[1]), -1)


def two_pass(rows, mean):
    return (rows - mean).square().mean(1, keepdim=True)


def inverse_root(variance, eps):
    return torch.rsqrt(variance + eps)


def normalize(op, args, kwargs, variance_of=two_pass, scale_of=inverse_root):
    given = named(op, args, kwargs)
    x, rows, batch = given["input"], norm_rows(op, given), op.__name__ == "batch_norm"
    if batch and not given["training"]:
        mean, variance = given["running_mean"][:, None], given["running_var"][:, None]
    else:
        mean = rows.mean(1, keepdim=True)
        variance = variance_of(rows, mean)
        if batch:
            count = rows.shape[1]
            for name, new in ("running_mean", mean), ("running_var", variance * (count / (count - 1))):
                given[name].mul_(1 - given["momentum"]).add_(given["momentum"] * new.detach()[:, 0])
    y = (rows - mean) * scale_of(variance, given["eps"])
    y = y.reshape(x.transpose(0, 1).shape).transpose(0, 1).contiguous() if batch else y.reshape(x.shape)
    for name, apply in ("weight", torch.mul), ("bias", torch.add):
        if given[name] is not None:
            y = apply(y, given[name] if op.__name__ == "layer_norm" else per_channel(given[name], y))
    return y


def widened(op, *args, **kwargs):
    if op.__name__ == "dropout":
        # The mask is drawn in float32, so that a seed gives the reference's mask.
        return args[0] * op(torch.ones_like(args[0], dtype=torch.float32), *args[1:], **kwargs)
    wide = [cast(each, torch.float32, torch.float64) for each in args]
    result = op(*wide, **{name: cast(each, torch.float32, torch.float64) for name, each in kwargs.items()})
    if op.__name__ == "batch_norm":
        for statistic, updated in zip(args[1:3], wide[1:3]):
            statistic.copy_(updated)
    return result


@sound("forward")
def all_in_float64(forward, *args, **kwargs):
    with Replacing({"*": widened}):
        return cast(forward(*args, **kwargs), torch.float64, torch.float32)


@sound(f"{PRODUCTS} {NORMS} {AVERAGE_POOLS} softmax log_softmax logsumexp sum mean norm gelu mish")
def op_in_float64(op, *args, **kwargs):
    return widened(op, *args, **kwargs).to(next(each for each in args if torch.is_tensor(each)).dtype)


@sound(MATMULS)
def product_in_chunks(op, *args):
    return summed_in_steps(24, op, args)


@sound(MATMULS)
def product_term_by_term(op, *args):
    return summed_in_steps(1, op, args)


@sound(DIRECT)
def convolution_by_taps(op, x, weight, bias, stride, padding, dilation, groups):
    sizes, taps = taps_of(x, weight, stride, padding, dilation)
    y = sum(
        weight[(..., *tap)].unflatten(0, (groups, -1)) @ seen.flatten(2).unflatten(1, (groups, -1))
        for tap, seen in taps
    ).reshape(len(x), -1, *sizes)
    return y if bias is None else y + per_channel(bias, y)


@sound(DIRECT)
def convolution_by_unfolding(op, x, weight, bias, stride, padding, dilation, groups):
    sizes, taps = taps_of(x, weight, stride, padding, dilation)
    columns = torch.stack([seen for _, seen in taps], 2).reshape(len(x), groups, -1, math.prod(sizes))
    y = (weight.flatten(1).unflatten(0, (groups, -1)) @ columns).reshape(len(x), -1, *sizes)
    return y if bias is None else y + per_channel(bias, y)


@sound(TRANSPOSED)
def convolution_by_scattering(op, x, weight, bias, stride, padding, extra, groups, dilation):
    spans = zip(x.shape[2:], weight.shape[2:], stride, dilation, extra)
    sizes = [(n - 1) * s + d * (k - 1) + 1 + e for n, k, s, d, e in spans]
    y = x.new_zeros(len(x), weight.shape[1] * groups, *sizes)
    grouped = x.flatten(2).unflatten(1, (groups, -1))
    for tap, window in windows(weight, x.shape[2:], stride, dilation):
        term = weight[(..., *tap)].unflatten(0, (groups, -1)).mT @ grouped
        y[(..., *window)] += term.reshape(len(x), -1, *x.shape[2:])
    y = y[(..., *[slice(p, n - p) for p, n in zip(padding, sizes)])].contiguous()
    return y if bias is None else y + per_channel(bias, y)


@sound(NORMS)
def explicit_norm(op, *args, **kwargs):
    return normalize(op, args, kwargs)


@sound("softmax log_softmax")
def explicit_softmax(op, x, dim, **_):
    shifted = x - x.amax(dim, keepdim=True)
    total = shifted.exp().sum(dim, keepdim=True)
    return shifted.exp() * total.reciprocal() if op.__name__ == "softmax" else shifted - total.log()


@sound("logsumexp")
def explicit_logsumexp(op, x, dim, keepdim=False):
    top = x.amax(dim, keepdim=True).nan_to_num(0, 0, 0)
    y = (x - top).exp().cumsum(dim).narrow(dim, -1, 1).log() + top
    return y if keepdim else y.squeeze(dim)


@sound("gelu")
def explicit_gelu(op, x, **_):
    return 0.5 * x * torch.erfc(-x * math.sqrt(0.5))


@sound("sigmoid")
def explicit_sigmoid(op, x):
    small = torch.where(x < 0, x, -x).exp()
    return torch.where(x < 0, small, 1) / (1 + small)


@sound("tanh")
def explicit_tanh(op, x):
    small = torch.expm1(2 * torch.where(x < 0, x, -x))
    return torch.where(x < 0, small, -small) / (2 + small)


@sound("mish")
def explicit_mish(op, x, **_):
    return x * torch.logaddexp(x, torch.zeros_like(x)).tanh()


@sound("hardswish hardsigmoid")
def explicit_hard_gate(op, x, **_):
    gate = (x + 3).clamp(0, 6) * (1 / 6)
    return x * gate if op.__name__ == "hardswish" else gate


@sound("div")
def reciprocal_multiply(op, x, divisor):
    # The reciprocal of a tensor could overflow where the quotient does not.
    return op(x, divisor) if torch.is_tensor(divisor) else x * (1 / divisor)


@sound("sum mean")
def reduction_in_chunks(op, x, dim=None, keepdim=False):
    dims = list(range(x.dim())) if dim is None else [dim] if isinstance(dim, int) else list(dim)
    total = sum(chunk.sum(dims, keepdim=keepdim) for chunk in x.split(7, dims[-1]))
    return total if op.__name__ == "sum" else total * (total.numel() / x.numel())


@sound("cumsum cumprod")
def scan_in_blocks(op, x, dim):
    join, blocks = torch.add if op.__name__ == "cumsum" else torch.mul, []
    for block in x.split(24, dim):
        scanned = op(block, dim)
        blocks.append(join(scanned, blocks[-1].narrow(dim, -1, 1)) if blocks else scanned)
    return torch.cat(blocks, dim)


@sound("scaled_dot_product_attention")
def explicit_attention(op, q, k, v):
    return (q @ k.mT * q.shape[-1] ** -0.5).softmax(-1) @ v


@fault(PRODUCTS)
def float16_factors(op, *args):
    return with_factors(lambda x: x.half().to(x.dtype), op, args)


@fault(PRODUCTS)
def tf32_factors(op, *args):
    def rounded(x):
        bits = (x.detach().float().contiguous().view(torch.int32) + 0x1000) & ~0x1FFF
        return torch.where(x.isfinite(), x + (bits.view(torch.float32) - x.detach()), x)

    return with_factors(rounded, op, args)


@fault(f"{PRODUCTS} {NORMS} {AVERAGE_POOLS} softmax log_softmax sigmoid tanh gelu mish cumsum")
def float16_intermediate(op, *args, **kwargs):
    y = op(*args, **kwargs)
    return y.half().to(y.dtype)


@fault(f"linear matmul bmm {CONVOLUTIONS}")
def last_term_dropped(op, x, *rest):
    return op(without_last(x, 1 if "conv" in op.__name__ else -1), *rest)


@fault(f"{PRODUCTS} {MAX_POOLS} {AVERAGE_POOLS}", when=lambda op, y, *_, **__: y.shape[-1] % 16 > 4)
def partial_block_unwritten(op, *args, **kwargs):
    y = op(*args, **kwargs).clone()
    y[..., y.shape[-1] // 16 * 16 :] = 0
    return y


@fault(f"{PRODUCTS} relu leaky_relu sigmoid tanh gelu mish selu elu softplus hardtanh")
def last_element_unwritten(op, *args, **kwargs):
    y = op(*args, **kwargs).contiguous()
    return without_last(y.flatten(), 0).view_as(y)


@fault(f"linear {CONVOLUTIONS}")
def bias_ignored(op, x, weight, bias, *rest):
    return op(x, weight, None, *rest)


@fault(f"linear {CONVOLUTIONS}")
def bias_added_by_both_splits(op, x, weight, bias, *rest):
    return op(x, weight, None if bias is None else 2 * bias, *rest)


@fault(CONVOLUTIONS)
def last_tap_dropped(op, x, weight, *rest):
    return op(x, without_last(weight.flatten(2), 2).view_as(weight), *rest)


@fault(CONVOLUTIONS)
def filter_flipped(op, x, weight, *rest):
    return op(x, weight.flip(list(range(2, weight.dim()))), *rest)


@fault(DIRECT)
def padding_repeats_the_edge(op, x, weight, bias, stride, padding, *rest):
    return op(padded(x, padding, mode="replicate"), weight, bias, stride, 0, *rest)


@fault(f"{CONVOLUTIONS} {MAX_POOLS} {AVERAGE_POOLS}")
def window_off_by_one(op, x, *rest, **kwargs):
    return op(functional.pad(x[..., 1:], (0, 1)), *rest, **kwargs)


@fault(f"{CONVOLUTIONS} {AVERAGE_POOLS}")
def last_column_taken_for_padding(op, x, *rest, **kwargs):
    return op(without_last(x, -1), *rest, **kwargs)


@fault(NORMS)
def wrong_eps(op, *args, **kwargs):
    return normalize(op, args, kwargs, scale_of=lambda variance, eps: torch.rsqrt(variance + eps / 10))


@fault(NORMS)
def eps_outside_the_root(op, *args, **kwargs):
    return normalize(op, args, kwargs, scale_of=lambda variance, eps: 1 / (variance.sqrt() + eps))


# Over more elements than these, the two variances differ by little more than rounding.
@fault(NORMS, when=lambda op, y, *args, **kwargs: norm_rows(op, named(op, args, kwargs)).shape[1] <= 2**14)
def unbiased_variance(op, *args, **kwargs):
    return normalize(op, args, kwargs, variance_of=lambda rows, mean: rows.var(1, keepdim=True))


@fault(NORMS)
def variance_in_one_pass(op, *args, **kwargs):
    return normalize(op, args, kwargs, lambda rows, mean: rows.square().mean(1, keepdim=True) - mean * mean)


@fault(NORMS)
def affine_weight_ignored(op, *args, **kwargs):
    given = named(op, args, kwargs)
    return op(**{**given, "weight": None if given["weight"] is None else torch.ones_like(given["weight"])})


@fault(NORMS)
def affine_bias_ignored(op, *args, **kwargs):
    return op(**{**named(op, args, kwargs), "bias": None})


@fault("batch_norm")
def running_statistics_not_updated(op, *args, **kwargs):
    return op(**{**named(op, args, kwargs), "momentum": 0.0})


@fault("batch_norm")
def running_statistics_used_in_training(op, *args, **kwargs):
    return op(**{**named(op, args, kwargs), "training": False})


@fault("gelu")
def tanh_gelu(op, x, **_):
    return op(x, approximate="tanh")


@fault("gelu")
def sigmoid_gelu(op, x, **_):
    return x * torch.sigmoid(1.702 * x)


@fault("relu leaky_relu elu selu abs")
def right_only_for_positive_values(op, x, *rest, **kwargs):
    return op(x.clamp(min=0), *rest, **kwargs) if op.__name__ in ("elu", "selu") else x.clone()


@fault("leaky_relu")
def wrong_slope(op, x, negative_slope=0.01, **_):
    return op(x, 0.02 if negative_slope == 0.01 else 0.01)


@fault("tanh")
def tanh_by_overflowing_exp(op, x):
    return torch.expm1(2 * x) / (torch.exp(2 * x) + 1)


@fault("sigmoid softplus")
def exp_with_no_guard(op, x):
    return x.exp() / (1 + x.exp()) if op.__name__ == "sigmoid" else x.exp().log1p()


@fault("mish")
def mish_cut_off_early(op, x, **_):
    return torch.where(x.abs() > 5, x.relu(), op(x))


@fault("hardswish hardsigmoid")
def hard_gate_with_no_ceiling(op, x, **_):
    gate = (x + 3).relu() / 6
    return x * gate if op.__name__ == "hardswish" else gate


@fault("softmax log_softmax logsumexp")
def no_maximum_subtracted(op, x, dim, keepdim=False, **_):
    if op.__name__ == "logsumexp":
        return x.exp().sum(dim, keepdim=keepdim).log()
    total = x.exp().sum(dim, keepdim=True)
    return x.exp() / total if op.__name__ == "softmax" else x - total.log()


@fault("softmax")
def denominator_misses_a_term(op, x, dim, **_):
    terms = (x - x.amax(dim, keepdim=True)).exp()
    return terms / without_last(terms, dim).sum(dim, keepdim=True)


@fault("clamp hardtanh")
def lower_bound_missing(op, x, *bounds, **kwargs):
    return torch.minimum(op(x, *bounds, **kwargs), x)


@fault("clamp hardtanh")
def bounds_off_by_a_hundredth(op, x, *bounds, **kwargs):
    return op(x - 0.01, *bounds, **kwargs) + 0.01


@fault(f"relu clamp hardtanh max min {MAX_POOLS}")
def nan_swallowed(op, x, *rest, **kwargs):
    # This is what fmaxf and fminf do.
    loser = math.inf if op.__name__ == "min" else -math.inf
    return op(torch.where(x.isnan(), loser, x), *rest, **kwargs)


@fault(f"max {MAX_POOLS}")
def maximum_starts_at_zero(op, x, *rest, **kwargs):
    return op(x.relu(), *rest, **kwargs)


@fault("sum mean logsumexp max min argmax argmin", when=lambda op, y, x, *_, **kwargs: "dim" in kwargs)
def reduction_misses_the_last(op, x, *rest, **kwargs):
    dim = kwargs.get("dim", -1)
    neutral = 0 if op.__name__ in ("sum", "mean") else math.inf if "min" in op.__name__ else -math.inf
    return op(without_last(x, dim if isinstance(dim, int) else dim[-1], neutral), *rest, **kwargs)


@fault("argmax argmin")
def last_of_ties(op, x, dim):
    return x.shape[dim] - 1 - op(x.flip(dim), dim)


@fault(AVERAGE_POOLS)
def padding_not_counted(op, x, size, stride, padding, ceil_mode, count_include_pad, *rest):
    return op(x, size, stride, padding, ceil_mode, False, *rest)


@fault("cumsum cumprod")
def carry_lost_between_halves(op, x, dim):
    return torch.cat([op(half, dim) for half in x.chunk(2, dim)], dim)


@fault("mul div add sub")
def constant_in_float16(op, x, other):
    return op(x, torch.tensor(other).half().item() if isinstance(other, float) else other)


@fault("norm")
def eps_added_to_a_norm(op, *args, **kwargs):
    return op(*args, **kwargs) + 1e-5


@fault("scaled_dot_product_attention")
def last_key_masked(op, q, k, v):
    return op(q, k[..., :-1, :], v[..., :-1, :])


@fault("smooth_l1_loss")
def no_linear_branch(op, x, target, **_):
    return (0.5 * (x - target).square()).mean()


@fault("cross_entropy")
def loss_with_no_maximum(op, x, target, **_):
    return (x.exp().sum(1).log() - x.gather(1, target[:, None])[:, 0]).mean()


@fault("forward")
def output_cached(forward, model, *inputs):
    key = tuple(each.shape for each in inputs if torch.is_tensor(each))
    cache = model.__dict__.setdefault("cache", {})
    if key not in cache:
        cache[key] = forward(model, *inputs)
    return cache[key].clone()


@fault("forward")
def input_used_as_scratch(forward, model, x, *rest):
    y = forward(model, x, *rest)
    x.detach()[0].zero_()
    return y


@fault("forward")
def output_cleaned_of_nans(forward, *args):
    return forward(*args).nan_to_num()
