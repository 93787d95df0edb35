"""The frozen verdicts of `assert_accurate`, for the wheel's environment.

It needs verdicts.py, verdicts.json and tests/check/user_kernels.py in its folder.
"""

import warnings

import torch
import user_kernels as kernels
from verdicts import assert_frozen

from ulpfuzz import Undecided, assert_accurate


def verdict_of(result, function, *given):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            accuracy = assert_accurate(result, function, *given)
        except Undecided:
            return {"verdict": "undecided"}
        except AssertionError:
            return {"verdict": "wrong"}
    return {"verdict": accuracy.verdict, "method": accuracy.method}


def of_kernel(kernel, function, *given):
    given = [torch.tensor(each) if isinstance(each, list) else each for each in given]
    return verdict_of(kernel(*given), function, *given)


def spread(*shape, dtype=torch.float32):
    """Values from -2 to 2 that no generator or processor decides."""
    places = torch.arange(torch.Size(shape).numel(), dtype=torch.int64)
    return (((places * places * 7919 + places * 104729) % 4001 - 2000).double() / 1000).to(dtype).view(shape)


def test_traced():
    x, small = spread(4, 11), spread(20) * 1e-6
    masked = torch.tensor([[1.0, 2.0, 3.0]]), torch.tensor([0.0, 0.0, torch.finfo(torch.float32).min])
    a, b = spread(4, 4096), spread(4096, 4)
    huge = torch.tensor([1e30, 1e30])
    seen = {
        "exact": of_kernel(kernels.doubled, kernels.doubled, x),
        "softmax": of_kernel(kernels.softmax, lambda x: x.softmax(-1), x),
        "NaN of a softmax": of_kernel(kernels.softmax_without_shift, lambda x: x.softmax(-1), [100.0, 1.0]),
        "cancelling expm1": of_kernel(lambda x: x.exp() - 1, torch.expm1, small),
        "left tail of ndtr": of_kernel(torch.special.ndtr, torch.special.ndtr, [-11.0]),
        "rightful NaN": of_kernel(torch.sqrt, torch.sqrt, [-1.0, 4.0]),
        "infinity": verdict_of(torch.full_like(x, torch.inf), torch.exp, x),
        "shape": verdict_of(x.exp()[None], torch.exp, x),
        "dtype": verdict_of(x.exp().double(), torch.exp, x),
        "number of results": verdict_of((x.exp(), x), torch.exp, x),
        "product in another order": of_kernel(lambda a, b: a.flip(1) @ b.flip(0), torch.matmul, a, b),
        "product in a narrower format": of_kernel(
            lambda a, b: a.half().float() @ b.half().float(), torch.matmul, a, b
        ),
        "cancelling sum": verdict_of(torch.tensor(0.0), torch.sum, torch.tensor([1e8, 1.0, -1e8])),
        "accepted formula": of_kernel(torch.sinc, torch.sinc, [1000.001]),
        "intermediate out of range": of_kernel(torch.linalg.vector_norm, torch.linalg.vector_norm, huge),
        "wrong number beside an intermediate out of range": verdict_of(
            torch.tensor(3e30), torch.linalg.vector_norm, huge
        ),
        "smaller complex part": verdict_of(torch.tensor([1 + 0j]), torch.exp, torch.tensor([1e-9j])),
        "another order": of_kernel(
            kernels.weighted_mean_scaled_late, kernels.weighted_mean, [[2e38, 2e38]], [0.0, 0.0]
        ),
        "scaled terms": of_kernel(
            kernels.mean_of_scaled_terms, kernels.row_mean, [[2.0, -3.0, 1.0] + [0.0] * 4]
        ),
        "base two": of_kernel(kernels.exp_in_base_two, kernels.exp, [k / 8 for k in range(480, 640)]),
        "masked term": of_kernel(
            kernels.attention_that_fills_masked_scores,
            kernels.causal_attention,
            [[1.0], [1.0]],
            [[0.0], [torch.nan]],
            [[1.0], [1.0]],
        ),
        "narrow accumulator": of_kernel(
            lambda x: sum(x.unbind(-1)),
            kernels.row_sum,
            torch.tensor([[2048.0] + [1.0] * 63], dtype=torch.float16),
        ),
    }
    for value in (1.5, 2.0, 0.0, torch.inf, torch.nan):
        seen[f"{value} under a mask"] = verdict_of(torch.tensor([value]), kernels.weighted_mean, *masked)
    for dtype in (torch.float32, torch.float16, torch.bfloat16):
        given = spread(4, 11, dtype=dtype), spread(11, dtype=dtype), 1e-6
        seen[f"norm in {dtype}"] = of_kernel(kernels.rms_norm, kernels.reference, *given)
        seen[f"dropped tail in {dtype}"] = of_kernel(kernels.rms_norm_drops_tail, kernels.reference, *given)
    assert_frozen("assert_accurate, traced", seen)


def test_by_float64():
    x = spread(3, 8) / 4
    right = kernels.tanh_of_sums(x)

    def only_float32(x):
        return torch.from_numpy(x.numpy().copy()) @ torch.eye(8)

    seen = {
        "sound": verdict_of(right, kernels.by_numpy, x),
        "sound in float64": of_kernel(kernels.tanh_of_sums, kernels.by_numpy, x.double()),
        "in half precision": of_kernel(kernels.tanh_of_sums_in_half, kernels.by_numpy, x),
        "a thousandth off": verdict_of(right * 1.001, kernels.by_numpy, x),
        "NaN": verdict_of(right * torch.nan, kernels.by_numpy, x),
        "infinity": verdict_of(right + torch.inf, kernels.by_numpy, x),
        "rightful NaN": of_kernel(kernels.tanh_of_sums, kernels.by_numpy, [[0.5, torch.nan]]),
        "shape": verdict_of(right[None], kernels.by_numpy, x),
        "dtype": verdict_of(right.double(), kernels.by_numpy, x),
        "reference that refuses float64": verdict_of(x, only_float32, x),
    }
    assert_frozen("assert_accurate, float64", seen)
