"""Calls on which real PyTorch is sound though it looks wrong, and the real bugs that lie beside them."""

import json
import math
import struct

import pytest

from support.targets import NEW, OLD

PACKING = {"float16": "e", "bfloat16": "f", "float32": "f", "float64": "d", "complex64": "f"}
CONTIGUOUS = {"form": "contiguous", "variant": 0}
FUNCTIONAL = "torch.nn.functional."


def tensor(shape, values, dtype="float32", layout="contiguous"):
    """One value fills the shape. A complex one is given as its two parts."""
    dropped = 2 if dtype == "bfloat16" else 0
    packed = "".join(struct.pack(f"<{PACKING[dtype]}", each)[dropped:].hex() for each in values)
    return {"dtype": dtype, "shape": shape, "layout": CONTIGUOUS | {"form": layout}, "bytes": packed}


def case(op, api, **arguments):
    inputs = []
    for name, value in arguments.items():
        if isinstance(value, dict):
            arguments[name] = {"input": len(inputs)}
            inputs.append(value | {"name": name})
        elif isinstance(value, float):
            arguments[name] = {"float": repr(value)}
    step = {"op": op, "api": api, "form": "function", "arguments": arguments}
    return {"format": 1, "steps": [step], "inputs": inputs, "out_layout": CONTIGUOUS}


def gradient(saved, *seeds):
    inputs = saved["inputs"] + [seed | {"name": name} for seed, name in zip(seeds, ("grad", "grad2"))]
    return saved | {
        "format": 2,
        "inputs": inputs,
        "derivatives": [{"mode": "reverse", "input": 0}] * len(seeds),
    }


def gradient_of_spread(op, api, sizes, dtype, **arguments):
    """One element is spread over `sizes`, so its gradient is a sum over three axes."""
    spread = case(op, FUNCTIONAL + api, x=tensor([1] * 5, [0], dtype), **arguments)
    return gradient(spread, tensor([1, 1, *sizes], [0.4], dtype))


def group_norm(x):
    return case("group_norm", FUNCTIONAL + "group_norm", groups=1, x=x, weight=None, bias=None)


def attention(q, k, v, is_causal):
    return case("attention", FUNCTIONAL + "scaled_dot_product_attention", q=q, k=k, v=v, is_causal=is_causal)


SOUND = {
    "running-mean-of-integers-rounds": case(
        "layer_norm",
        FUNCTIONAL + "layer_norm",
        x=tensor([7], [3, -1, 0, 2, -5, 4, -3]),
        normalized_shape=[7],
        weight=None,
        eps=1e-5,
        bias=None,
    ),
    "welford-squares-a-difference": group_norm(tensor([1, 2, 2], [1.4e154, 0, 0, 0], "float64")),
    "folded-scale-is-subnormal": case(
        "batch_norm",
        FUNCTIONAL + "batch_norm",
        x=tensor([2, 1], [1e18, 0]),
        weight=tensor([1], [2e-24]),
        bias=None,
    ),
    "masked-score-overflows": attention(
        tensor([1, 2, 1], [2e21, 0]), tensor([1, 2, 1], [0, 2e18]), tensor([1, 2, 1], [0]), is_causal=True
    ),
    "attention-normalises-last": attention(
        tensor([1, 1, 1, 1], [0]),
        tensor([1, 1, 128, 1], [0]),
        tensor([1, 1, 128, 1], [3e36]),
        is_causal=False,
    ),
    "pivots-of-rank-one-underflow": case("det", "torch.linalg.det", a=tensor([11, 11], [1.7])),
    "smith-underflows-its-dividend": case(
        "div", "torch.div", a=tensor([], [2e-41, 0], "complex64"), b=tensor([], [3e-33, 1e-37], "complex64")
    ),
    "size-of-infinity-with-nan": case(
        "vector_norm",
        "torch.linalg.vector_norm",
        x=tensor([1], [math.inf, math.nan], "complex64"),
        order=2,
        axes=[0],
        keeps=False,
    ),
    "resize-adds-every-axis-in-one-pass": gradient_of_spread(
        "resize_nearest", "interpolate", [26, 16, 7], "float32", target=[26, 16, 7]
    ),
    "padding-adds-every-axis-in-one-pass": gradient_of_spread(
        "pad_replicate", "pad", [15, 15, 15], "float32", widths=[7] * 6
    ),
    "second-slope-of-det-cancels": gradient(
        case(
            "complex_det", "torch.linalg.det", a=tensor([2, 2], [0, 0, 20, 0, 27.087, 0, 0, 0], "complex64")
        ),
        tensor([], [0, 1], "complex64"),
        tensor([2, 2], [0, 0, 1, 0, 0, 0, 0, 0], "complex64"),
    ),
    "cephes-i1-near-8": case("i1", "torch.special.i1", x=tensor([], [8])),
    "i0e-in-half-arithmetic": case("i0e", "torch.special.i0e", x=tensor([], [0.2137], "float16")),
}

# Where a sound result is outside its bound, these words name the relaxation that admits it.
RELAXED = {
    "attention-normalises-last": "the sum over the keys is normalised last",
    "cephes-i1-near-8": "Cephes' Chebyshev series cancels towards 8",
    "folded-scale-is-subnormal": "the scale and the shift are computed first",
    "i0e-in-half-arithmetic": "arithmetic in half precision errs as much",
    "masked-score-overflows": "an intermediate of the formula itself leaves the range",
    "padding-adds-every-axis-in-one-pass": "adding the terms of every axis in one pass errs as much",
    "resize-adds-every-axis-in-one-pass": "adding the terms of every axis in one pass errs as much",
    "second-slope-of-det-cancels": "is the result times the inverse",
    "welford-squares-a-difference": "an intermediate of the formula itself leaves the range",
}
# The magnitude of inf + nan j is infinite in C and NaN by the formula, so neither result is wrong.
UNDECIDABLE = {"size-of-infinity-with-nan"}

WRONG = {
    "channels-last-variance-cancels": group_norm(
        tensor([1, 2, 1, 2], [5860, 5863] * 2, layout="channels-last")
    ),
    "half-sum-overflows": case(
        "nanmean", "torch.nanmean", x=tensor([2], [40000], "float16"), axes=[0], keeps=False
    ),
    "half-sum-over-axes-stalls": gradient_of_spread(
        "pad_replicate", "pad", [19, 19, 19], "bfloat16", widths=[9] * 6
    ),
    "half-tail-cancels": case("ndtr", "torch.special.ndtr", x=tensor([], [-3.5], "float16")),
}


@pytest.fixture(scope="module")
def rows(new_program):
    """For each case: its outcome on the old target, its outcome on the new one, and what is wrong."""
    program = new_program()
    for name, saved in (SOUND | WRONG).items():
        program.write(f"{name}.json", json.dumps(saved))
    result = program.run("replay", ".", "--target", OLD, "--target", NEW)
    assert result.returncode == 1, result.stderr
    lines = [line.split(maxsplit=3) for line in result.stdout.splitlines()]
    return {words[0]: words[1:] for words in lines if words}


@pytest.mark.parametrize("name", RELAXED)
def test_sound_result_is_suspect_for_its_own_reason(rows, name):
    old, new, reason = rows[name]
    assert old == "suspect"
    assert new == ("passes" if name == "masked-score-overflows" else "suspect")
    assert RELAXED[name] in reason


@pytest.mark.parametrize("name", [each for each in SOUND if each not in RELAXED])
def test_other_sound_result_needs_no_relaxation(rows, name):
    outcome = "undecided" if name in UNDECIDABLE else "passes"
    assert rows[name] == [outcome, outcome, "-"]


@pytest.mark.parametrize("name", WRONG)
def test_no_relaxation_hides_a_real_bug(rows, name):
    assert rows[name][:2] == ["FAILS", "FAILS"]
