"""Holds `trunc_normal_` to its law, whose CDF must make a uniform draw of its samples."""

from __future__ import annotations

import contextlib
import functools
import math
from typing import Any

import torch

import escapes
from recording import InexpressibleError
from torch_regions import Regions
from torch_wrappers import has_no_values

API = "torch.nn.init.trunc_normal_"
# More would show nothing that the test of a distribution does not see in these.
MOST_SAMPLES = 1 << 16


def shares_below(tensor: Any, mean: float, std: float, low: float, high: float) -> Any:
    def cdf(x: float) -> float:
        return math.erfc((mean - x) / std / math.sqrt(2)) / 2

    samples = tensor.detach().reshape(-1)[:: tensor.numel() // MOST_SAMPLES + 1].tolist()
    shares = [(cdf(each) - cdf(low)) / (cdf(high) - cdf(low)) for each in samples]
    # The upper end is a right answer, and a sample may be rounded just past either end.
    inside = [min(max(each, 0), 1 - 2**-24) if -1e-6 < each < 1 + 1e-6 else each for each in shares]
    return torch.tensor(inside, dtype=torch.float32, device="cpu")


def watching_truncated_normals(regions: Regions) -> contextlib.AbstractContextManager[None]:
    recording = regions.recording

    def wrap(plain: Any) -> Any:
        @functools.wraps(plain)
        def fill(tensor: Any, mean: float, std: float, a: float, b: float, *args: Any, **kwargs: Any) -> Any:
            # Half precision has too few values to be uniform, and the far tails too few digits.
            is_testable = tensor.dtype in (torch.float32, torch.float64) and a < mean < b and std > 0
            if recording.thread.is_nested or not recording.is_on or not is_testable:
                return plain(tensor, mean, std, a, b, *args, **kwargs)
            with regions.unwatched():
                result = plain(tensor, mean, std, a, b, *args, **kwargs)
                try:
                    if not has_no_values(tensor) and tensor.numel():
                        shares = shares_below(tensor, mean, std, a, b)
                        step = {"api": "torch.rand", "arguments": [[len(shares)]], "keywords": {}}
                        state = {"device": "cpu", "modes": [], "source": recording.source(), "inside": API}
                        recording.end(
                            recording.add_call([step], [], state), shares, is_random=True, is_draw=True
                        )
                except InexpressibleError as reason:
                    recording.pass_over(API, str(reason))
            return result

        return fill if recording.is_judging else plain

    return escapes.replaced(torch.nn.init, "_no_grad_trunc_normal_", wrap)
