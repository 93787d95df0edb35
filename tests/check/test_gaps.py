"""A check passes only what it judged."""

import pytest

KERNELS = '''\
"""Each kernel but the references and the sound ones has a planted fault."""
import pathlib, torch

MARK = pathlib.Path(__file__).with_suffix('.mark')
import torch.nn.functional as F

def product(a, b):
    return a @ b

def product_with_a_wrong_large_tile(a, b):
    y = a @ b
    if min(*y.shape, a.shape[1]) >= 256:
        y[128:] = y[:-128].clone()
    return y

def product_of_the_first_row(a, b):
    return (a[:1] @ b).expand(len(a), -1).contiguous()

def product_of_half_factors_when_long(a, b):
    return a.half().float() @ b.half().float() if min(*a.shape, b.shape[1]) >= 256 else a @ b

def loss(x, t):
    return F.cross_entropy(x, t, reduction="sum")

def loss_with_no_ignored_label(x, t):
    return (x.logsumexp(-1) - x.gather(1, t.clamp(min=0)[:, None])[:, 0]).sum()

def residual(x, r):
    return r.add_(x) * 2

def residual_not_written(x, r):
    return (r + x) * 2

def doubled_in_place(x):
    return x.mul_(2)

def doubled_elsewhere(x):
    return x * 2

def router(x):
    return x.topk(2, -1)

def router_with_swapped_experts(x):
    return x.topk(2, -1)[0], x.topk(2, -1)[1].flip(-1)

def quantized(x):
    return torch.round(x / x.abs().amax(-1, keepdim=True).clamp(min=1e-8) * 127).to(torch.int8)

def quantized_by_truncation(x):
    return (x / x.abs().amax(-1, keepdim=True).clamp(min=1e-8) * 127).to(torch.int8)

def one_row_only(x):
    if len(x) != 1:
        raise ValueError("one row")
    return x * 2

def softmax_with_nan_beside_a_mask(x):
    is_masked = (x == torch.finfo(x.dtype).min).any(-1, keepdim=True) & (x.abs() < 1e4).any(-1, keepdim=True)
    return torch.where(is_masked, torch.nan, x.softmax(-1))

def online_attention(q, k, v):
    top, total, out = torch.tensor(-torch.inf), 0, 0
    for scores, values in zip((q @ k.mT).split(2, -1), v.split(2, -2)):
        new = torch.maximum(top, scores.amax(-1, keepdim=True))
        weights, old, top = (scores - new).exp(), (top - new).exp(), new
        total, out = total * old + weights.sum(-1, keepdim=True), out * old + weights @ values
    return out / total

def attention(q, k, v):
    return (q @ k.mT).softmax(-1) @ v

layer = torch.nn.Linear(8, 8)

def capped_softmax(x):
    return (4 * (x.float() / 4).tanh()).softmax(-1).to(x.dtype)

def capped_softmax_with_a_wrong_slope(x):
    y = x.float()
    straight = y * (1 - (y / 4).tanh().abs()).detach()
    return ((4 * (y / 4).tanh() - straight).detach() + straight).softmax(-1).to(x.dtype)

calls = 0

def doubled_but_once(x):
    """Planted: as with a race, one call in all is wrong, whichever process makes it."""
    global calls
    calls += 1
    if calls > 100 and x.numel() and 0 < x.abs().min() <= x.abs().max() < 100 and not MARK.exists():
        MARK.touch()
        return -2 * x
    return 2 * x
'''
MATRIX = "x: float32[B,N]"
LABELS = "x: float32[B,V], t: int64[B] < V"
FACTORS = "a: float32[M,K], b: float32[K,N]"
QKV = "q: float32[S,4], k: float32[S,4], v: float32[S,4]"


@pytest.mark.parametrize(
    ("kernel", "reference", "arguments", "words", "outcome", "gaps"),
    [
        ("product", "product", FACTORS, [], "pass", []),
        ("product_with_a_wrong_large_tile", "product", FACTORS, [], "fail", []),
        ("loss", "loss", LABELS, [], "pass", []),
        ("loss_with_no_ignored_label", "loss", LABELS, ["--range=-4:4"], "incomplete", ["t"]),
        ("residual_not_written", "residual", MATRIX + ", r: float32[B,N]", ["--writes", "r"], "fail", []),
        ("doubled_in_place", "doubled_in_place", MATRIX, ["--writes", "x"], "pass", []),
        ("doubled_elsewhere", "doubled_in_place", MATRIX, ["--writes", "x"], "fail", []),
        ("router_with_swapped_experts", "router", "x: float32[B,8]", [], "fail", []),
        ("quantized", "quantized", MATRIX, [], "pass", []),
        ("quantized_by_truncation", "quantized", MATRIX, [], "fail", []),
        ("one_row_only", "doubled_elsewhere", MATRIX, [], "incomplete", ["float32", "large sizes"]),
        ("online_attention", "attention", QKV, ["--range", "q=-4:4", "--range", "k=-4:4"], "pass", []),
        ("layer", "layer", "x: float32[B,8]", [], "pass", []),
    ],
)
def test_outcome(ulpfuzz, kernel, reference, arguments, words, outcome, gaps):
    file = ulpfuzz.write("gappy.py", KERNELS)
    checked = ulpfuzz.check(
        f"{file}:{kernel}",
        "--ref",
        f"{file}:{reference}",
        "--args",
        arguments,
        *words,
        calls=300,
        max_elements=120_000,
        statuses=(0, 1, 3),
    )
    assert checked.report["outcome"] == outcome, checked.result.stdout
    assert sorted(each["what"] for each in checked.report["unjudged"]) == gaps
    (row,) = checked.report["check"]["dtypes"]
    assert (row["result"] == "passes") == (outcome == "pass")


def test_wrong_result_beside_a_mask_fails_by_default(ulpfuzz):
    kernel = ulpfuzz.write("gappy.py", KERNELS) + ":softmax_with_nan_beside_a_mask"
    checked = ulpfuzz.check(
        kernel, "--like", "torch.softmax", "--dtype", "float32", calls=3000, max_elements=64
    )
    assert checked.result.returncode == 1
    assert {each.rank for each in checked.above_suspect} == {"edge"}


@pytest.mark.parametrize(
    ("kernel", "reference", "words", "reason"),
    [
        (
            "capped_softmax_with_a_wrong_slope",
            "capped_softmax",
            ["x: bfloat16[1,N]", "--size", "N=8:12", "--range=-8:8", "--grad"],
            "gradients in bfloat16 are grossly off",
        ),
        ("doubled_but_once", "doubled_elsewhere", [MATRIX], "not again in a fresh process"),
    ],
)
def test_gross_error_that_is_no_finding_is_incomplete(ulpfuzz, kernel, reference, words, reason):
    file = ulpfuzz.write("gappy.py", KERNELS)
    checked = ulpfuzz.check(
        f"{file}:{kernel}", "--ref", f"{file}:{reference}", "--args", *words, calls=1000, statuses=(3,)
    )
    assert [each["what"] for each in checked.report["unjudged"] if reason in each["reason"]] == [
        f"gappy.{kernel}"
    ]
    assert [row["result"] for row in checked.report["check"]["dtypes"]] == ["incomplete"]


@pytest.mark.parametrize(
    ("kernel", "arguments"),
    [
        ("product_of_the_first_row", "a: float32[512,512], b: float32[512,512]"),
        ("product_of_half_factors_when_long", FACTORS),
    ],
)
def test_fault_at_large_sizes_is_found_with_its_region_and_a_short_reproducer(ulpfuzz, kernel, arguments):
    file = ulpfuzz.write("gappy.py", KERNELS)
    words = ["--ref", f"{file}:product", "--args", arguments]
    checked = ulpfuzz.check(f"{file}:{kernel}", *words, calls=1, max_elements=2**20, statuses=(1,))
    finding = checked.above_suspect[0]
    assert "as much as a sound implementation" in finding.summary
    assert "AssertionError" in finding.reproduce().stderr
    assert (checked.folder / finding.reproducer).stat().st_size < 2**21
