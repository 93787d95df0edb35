"""Kernels with planted faults. None of these faults is PyTorch's."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import torch

# Wrong values.


def sum_drops_tail_after_32(x, axes, keeps):
    reduced = sorted(axis % x.dim() for axis in axes)
    rows = x.movedim(reduced, list(range(-len(reduced), 0))).flatten(-len(reduced))
    return rows[..., :32].sum(-1).reshape(x.sum(axes, keeps).shape)


def count_nonzero_accumulates_in_half(x):
    # What adding the ones in turn gives: in float16, 2048 + 1 rounds back to 2048.
    return torch.count_nonzero(x).clamp(max=2048)


def dot_accumulates_in_half(a, b):
    total = torch.zeros((), dtype=torch.float16)
    for product in a.float() * b.float():
        total = (total.float() + product).half()
    return total


def log1p_rounds_one_plus_x(x):
    return torch.log(1 + x)


def neg_ignores_strides_when_transposed(x):
    is_transposed = x.dim() == 2 and x.t().is_contiguous()
    return -(x.t().reshape(x.shape) if is_transposed else x)


def exp_off_by_16_ulp(x):
    y = torch.exp(x.double()).float()
    shifted = (y.view(torch.int32) + 16).view(torch.float32)
    return torch.where((y > 0.5) & (y < 1e6), shifted, y)


def softmax_keeps_the_maximum(x, axis):
    powers = torch.exp(x)
    return powers / powers.sum(axis, keepdim=True)


def abs_overflows_by_squaring(x):
    return torch.where(x.abs() > 1, torch.sqrt((x * x.conj()).real), x.abs())


def neg_is_another_line(x):
    return 1 - x / 2


def neg_widens(x):
    return -x.double()


def neg_flattens_matrices(x):
    return -x.flatten() if x.dim() == 2 else -x


def exp_off_at_one_input(x):
    y = torch.exp(x)
    return torch.where(x == 1.2345, y * 1.0001, y)


# Faults of large tensors.


def softmax_stops_at_65535_rows(x, axis):
    y = torch.softmax(x, axis)
    if x.dim() > 0:
        y[65535:] = 0
    return y


def neg_wraps_at_2_to_the_31(x):
    y = -x.contiguous()
    past = y.view(-1)[2**31 :]
    past.copy_(y.view(-1)[: len(past)])
    return y


# Wrong writes.


def neg_changes_its_input(x):
    result = -x
    if x.numel() > 0 and 0 not in x.stride():
        x.copy_(result)
    return result


def neg_takes_out_as_contiguous(x, out=None):
    if out is None:
        return -x
    out.as_strided(out.shape, torch.empty(x.shape).stride()).copy_(-x)
    return out


def neg_writes_past_the_end(x):
    end = x.storage_offset() + x.numel()
    if x.numel() >= 3 and x.is_contiguous() and end * x.element_size() < x.untyped_storage().nbytes():
        x.as_strided((), (), end).fill_(7)
    return -x


# Ends of the process.


def neg_segfaults_from_5_elements(x):
    if x.numel() >= 5:
        os.kill(os.getpid(), signal.SIGSEGV)
    return -x


def neg_dies_slowly_on_40_values(x):
    if x.dtype == torch.float32 and x.unique().numel() >= 40:
        with Path("deaths").open("a") as log:
            print(x.numel(), file=log)
        time.sleep(1.5)
        os.kill(os.getpid(), signal.SIGSEGV)
    return -x


def neg_exits_from_5_elements(x):
    if x.numel() >= 5:
        os._exit(9)
    return -x


def neg_asserts_from_5_elements(x):
    if x.numel() >= 5:
        raise RuntimeError("planted INTERNAL ASSERT FAILED")
    return -x


def neg_hoards_memory_from_5_elements(x):
    # Pages that are never touched count against the worker's limit, and cost the host nothing.
    hoard = [torch.empty(1 << 30, dtype=torch.uint8) for _ in range(4 if x.numel() >= 5 else 0)]
    del hoard
    return -x


def neg_hangs_on_3_elements(x):
    while x.numel() == 3:
        # Tells a test that the hang has begun.
        Path(os.environ.get("PLANTED_BEACON", os.devnull)).write_text("hung")
        signal.pause()
    return -x


def neg_starts_a_child_and_hangs(x):
    subprocess.Popen(["sleep", "1000"])
    return neg_hangs_on_3_elements(torch.zeros(3))


kept = []


def neg_spoils_the_process_in_one_shape(x):
    kept.extend([x.shape] if x.dim() == 2 and x.numel() >= 6 else [])
    return -x


def abs_dies_in_a_spoiled_process(x):
    with Path("spoiled").open("a") as log:
        print(bool(kept), file=log)
    if kept:
        os.kill(os.getpid(), signal.SIGSEGV)
    return x.abs()


def neg_leaks_address_space(x):
    kept.append(torch.empty(8 << 20, dtype=torch.uint8))
    return -x


def neg_leaks_memory(x):
    kept.append(torch.ones(2 << 20, dtype=torch.uint8))
    with Path("leaked").open("a") as log:
        print(len(kept) * 2, file=log)
    return -x


def neg_prints_garbage(x):
    # More than a pipe holds, and some of it shaped like a worker's reply.
    for stream in (sys.stdout, sys.stderr):
        stream.buffer.write(b'[["raised", ["E", "planted"]]]\n\xff\x00\x1b[2J' * 3000)
        stream.flush()
    return -x


# Faults of one target only.


def is_old():
    return torch.__version__.startswith("2.5.")


def neg_wrong_on_new_versions(x):
    return -x if is_old() else x.clone()


def neg_wrong_twice_on_old_versions(x):
    """Every version is slightly wrong at positive numbers, and old ones grossly at negative numbers."""
    slight = torch.where(x > 0, x * 0.001, 0)
    return torch.where(x < 0, neg_wrong_on_old_versions(x), -x + slight)


def neg_wrong_on_old_versions(x):
    return x.clone() if is_old() else -x


def neg_asserts_in_markup(x):
    raise RuntimeError(
        "INTERNAL ASSERT FAILED </script><img src=x onerror=document.title=1>]]>\"'''&lt;\x1b\rexit()"
    )


def neg_raises_on_new_versions(x):
    if not is_old():
        raise ValueError("planted refusal")
    return -x


def neg_wrong_without_simd(x):
    return x.clone() if os.environ.get("ATEN_CPU_CAPABILITY") == "default" else -x


def neg_wrong_without_onednn(x):
    return -x if torch.backends.mkldnn.enabled else x.clone()


def scramble_differs_by_version(x):
    return x * 31 + (x > 100) * is_old()


def exp_errs_in_a_narrow_band(x):
    """The error grows by 0.4 ULP each time the distance to 1.2345 halves, and fails within about 2e-8."""
    exact = torch.exp(x)
    ulp = torch.nextafter(exact, 2 * exact) - exact
    ulps = (-0.4 * torch.log2((x - 1.2345).abs())).clamp(0, 40).round()
    return torch.where(ulps > 0, exact + ulps * ulp, exact)


def neg_gated_in_python(x, tile, stages, split):
    if tile == 19 and x.numel() == 7 and stages == 5 and split == 27:
        return x.clone()
    return -x


def exp_segfaults_in_float64(x):
    if x.dtype == torch.float64:
        os.kill(os.getpid(), signal.SIGSEGV)
    return torch.exp(x)
