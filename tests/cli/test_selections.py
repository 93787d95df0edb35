"""Indexing, selections, lists of tensors and 0-d tensors: right calls are decided, and wrong ones flagged."""

import pytest

from support.campaign import Campaign
from support.targets import NEW

PRELUDE = """\
import torch
from torch.utils._python_dispatch import TorchDispatchMode
nan, inf, T = float("nan"), float("inf"), torch.tensor
x = torch.linspace(-3, 5, 120).view(2, 3, 4, 5)
v, point = T([5.0, nan, 3.0, -0.0, 5.0, nan, 0.0, inf]), T(2.5)
mask, i = T([[True, False, True], [False, False, True]]), T([1, 0, 1])
"""
RIGHT = [
    "x[0, :, [1, 2]]; x[None, ..., i, None, -1]; x[i, ..., i[:, None]]; x[:, i, ..., i, 1::2]",
    "x[mask, 1:, 2]; x[True]; x[1, False]; x[T(1), T(True), :2]; x[[]]; x[:, T(1):]; point[None]",
    "y = x.clone(); y[mask, :, :1] = 1; y[i, 0] = x[0, :, :, :1]; y[..., 0] = T([[1, 2, 3, 4]])",
    "y = x.bfloat16(); y[True, i] = 0.1; y[:, :0] = 3; y.long()[0] = 2.7",
    "x.index_put((mask,), x[0, 0], accumulate=True); x.index_put((i, i), point)",
    "v.unique(); v.unique(False, True, True); v.unique_consecutive(True, True); point.unique(dim=None)",
    "x.round().unique(True, True, True, 2); mask.unique(dim=1); torch.unique_consecutive(mask, dim=-1)",
    "v.nonzero(); point.nonzero(); x.nonzero(as_tuple=True); torch.where(mask); point.masked_select(mask)",
    "x.repeat_interleave(i, dim=1); torch.repeat_interleave(i); i.bincount(); i.bincount(v[:3].double(), 5)",
    "x[1].as_strided((2, 2), (1, 7)); x.clone().as_strided_scatter(x[0, 0, 0], (5,), (3,), 2)",
    "x.clone().resize_(7, 30); x.clone().resize_(3); x.hsplit(3); torch.unbind_copy(x, 2)",
    "torch.block_diag(i, x[0, 0], point); torch.combinations(v, 3); torch.vstack([i, v[:3], mask])",
    "torch.histogram(x, 7, density=True); torch.histogramdd(x[..., :2], [2, 3], weight=x[..., 0])",
    "torch.gradient(x); torch.gradient(x[0, 0], spacing=(v[:4].isnan().cumsum(0) + x[0, 0, :, 0],), dim=0)",
    "torch.segment_reduce(x, 'mean', lengths=T([0, 2])); torch.searchsorted(i, 1, sorter=T([1, 0, 2]))",
    "point.sort(0); point.cumsum(-1); point.softmax(0); point.mode(); point.gather(0, i[1]); point.max(0)",
    "v.sort(stable=True); v.argmax(); v.max(0); v.topk(3); v.cummin(0); v.nanquantile(0.3); x.diff(4)",
]
# The operator whose result is spoilt, a call that runs it, and the API that must be blamed.
WRONG = [
    ("index", "x[0, :, [1, 2]]", "torch.Tensor.__getitem__"),
    ("slice", "x[1:]", "torch.Tensor.__getitem__"),
    ("index_put_", "x.clone()[mask, :, :1] = 1", "torch.Tensor.__setitem__"),
    ("index_put_", "x.clone()[T([0, 0])] = x", "torch.Tensor.__setitem__"),
    ("_unique2", "torch.unique(x)", "torch.unique"),
    ("unique_dim", "torch.unique(x, dim=1)", "torch.unique"),
    ("nonzero", "torch.nonzero(x)", "torch.nonzero"),
    ("masked_select", "torch.masked_select(x, x > 0)", "torch.masked_select"),
    ("bincount", "torch.bincount(i)", "torch.bincount"),
    ("as_strided", "torch.as_strided(x, (2, 2), (1, 7))", "torch.as_strided"),
    ("block_diag", "torch.block_diag(i, x[0, 0], point)", "torch.block_diag"),
    ("histogram", "torch.histogram(x, 7, density=True)", "torch.histogram"),
    ("segment_reduce", "torch.segment_reduce(x, 'max', lengths=T([1, 1]))", "torch.segment_reduce"),
    ("searchsorted", "torch.searchsorted(i, i, sorter=T([1, 0, 2]))", "torch.searchsorted"),
    ("cumsum", "torch.cumsum(point, 0)", "torch.cumsum"),
    ("argmax", "torch.argmax(v)", "torch.argmax"),
    ("put", "torch.put(point, T([0, 0]), T([1.0, 2.0]))", "torch.put"),
]
SPOILER = """\
class Spoilt(TorchDispatchMode):
    def __init__(self, name): super().__init__(); self.name = name
    def __torch_dispatch__(self, operator, _, args=(), kwargs=None):
        result = operator(*args, **(kwargs or {}))
        if operator.overloadpacket.__name__ != self.name: return result
        spoilt = (result[0] if isinstance(result, tuple) else result)
        spoilt = spoilt if self.name.endswith("_") else spoilt.clone(memory_format=torch.contiguous_format)
        first = spoilt.view(-1)[:1]
        first.copy_(first + (first.abs() + 1) / 1024 if first.is_floating_point() else first + 1)
        return (spoilt, *result[1:]) if isinstance(result, tuple) else spoilt
"""
UNIQUE_WITH_NAN = "torch.unique(T([5.0, nan, 3.0, 5.0, nan, 3.0, 4.0]), dim=0)"


@pytest.fixture(scope="module")
def judged(new_program):
    program = new_program()
    wrong = [f"with Spoilt({name!r}): {call}" for name, call, _ in WRONG]
    code = "\n".join([*RIGHT, *wrong, UNIQUE_WITH_NAN])
    program.write("prelude.py", PRELUDE + SPOILER)
    program.write("calls.py", "from prelude import *; " + code)
    result = program.run("judge", "--out", "out", "--target", NEW, "calls.py")
    return Campaign(program.folder / "out", result)


def calls_on(judged, line):
    calls = judged.report["script"]["calls"]
    return [each for each in calls if any(one.endswith(f"calls.py:{line + 1}") for one in each["sources"])]


def test_nothing_is_a_gap(judged):
    assert judged.report["unjudged"] == []


@pytest.mark.parametrize("line", range(len(RIGHT)))
def test_right_calls_are_decided(judged, line):
    calls = calls_on(judged, line)
    assert len(calls) > RIGHT[line].count(";")
    assert [each for each in calls if each["verdict"] not in ("exact", "rounding")] == []


@pytest.mark.parametrize("line", range(len(WRONG)))
def test_a_spoilt_result_is_flagged(judged, line):
    wrong = [each for each in calls_on(judged, len(RIGHT) + line) if each["verdict"] == "wrong"]
    blamed = {each["id"] for each in judged.report["findings"] if WRONG[line][2] in each["apis"]}
    assert blamed & {each["finding"] for each in wrong}


def test_unique_slices_that_a_nan_leaves_unsorted_are_flagged(judged):
    assert "wrong" in [each["verdict"] for each in calls_on(judged, len(RIGHT) + len(WRONG))]
