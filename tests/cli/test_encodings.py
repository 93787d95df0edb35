"""Sparse, nested and quantized tensors, and torch.masked, are judged by the dense formula."""

import pytest

from support.campaign import Campaign
from support.targets import NEW

PRELUDE = """\
import torch, torch.nn.functional as F
x = torch.tensor([[1.5, 0, -2.25, 0], [0, 0, 0, 0], [0.3, 4.1, 0, -0.7], [0, 0.9, 0, 2.2]])
d, w = x + 0.125, (x + 0.375).requires_grad_()
coo, csr = x.to_sparse(), x.to_sparse_csr()
twice = torch.sparse_coo_tensor([[0, 0, 3, 0], [1, 1, 2, 1]], [0.1, 0.7, 3.0, -0.6], (4, 4))
holes = torch.nested.nested_tensor_from_jagged(d, torch.tensor([0, 2, 4]), lengths=torch.tensor([1, 2]))
jagged = torch.nested.nested_tensor([d, d[:1]], layout=torch.jagged)
strided = torch.nested.nested_tensor([d, d[:1]])
q = torch.quantize_per_tensor(d, 0.05, 64, torch.quint8)
planted = torch.library.Library("aten", "IMPL")
"""
SOUND = [
    "x.to_sparse_bsc((2, 1)).to_dense(); torch.stack([x, x]).to_sparse_csc().sin(); x.to_sparse(1).abs()",
    "-coo; coo * d; coo @ coo; d @ csr; torch.cat([coo, coo], 1); coo.clone().mul_(2); coo[2]",
    "twice.coalesce(); twice.abs(); torch.sparse.mm(twice, d)",
    "torch.sparse.softmax(coo, 1); torch.sparse.sum(coo, 0); d.sparse_mask(coo)",
    "torch.sparse.sampled_addmm(csr, d, d, beta=0.5); torch.sparse.mm(csr, d, 'amax')",
    "a = coo.clone().requires_grad_(); torch.sparse.mm(a, a).to_dense().mul(w).sum().backward()",
    "F.embedding(torch.tensor([1, 1, 2]), w, sparse=True).mul(d[1:]).sum().backward()",
    "holes.neg().unbind(); jagged.softmax(1); jagged.sum(1); jagged.mean(); strided.to_padded_tensor(7.0)",
    "y = F.linear(jagged, w); y.backward(y.detach())",
    "q.sigmoid().dequantize(); q.relu(); q.mean(0); q[[0, 2]]; torch.ops.quantized.add(q, q, 0.1, 100)",
    "torch.quantize_per_channel(d, d[0].abs(), torch.arange(4), 1, torch.qint8).dequantize()",
    "torch.masked.var(d, 0, False, mask=x != 0); torch.masked.softmax(d, 1, mask=x != 0)",
    "torch.masked.amax(coo, 1, mask=coo.bool()); torch.masked.mean(w, 0, mask=x != 0).sum().backward()",
]
ON_ENTRIES = "torch.sparse_coo_tensor(s._indices(){}, s._values(){}, s.shape{})"
ON_CODES = "torch._make_per_tensor_quantized_tensor(s.int_repr() + {}, s.q_scale(), s.q_zero_point())"
# An operator, the dispatch key at which it is replaced, what it then returns, and the call that shows it.
PLANTED = [
    ("sinh", "SparseCPU", ON_ENTRIES.format("", ".exp() / 2 - (-s._values()).exp() / 2", ""), "twice.sinh()"),
    ("neg", "SparseCPU", ON_ENTRIES.format(".flip(1)", ".flip(0) * -1", ", is_coalesced=True"), "coo.neg()"),
    ("sign", "SparseCPU", ON_ENTRIES.format(" + 1", "", ""), "coo.sign()"),
    ("trunc", "SparseCPU", "(s._values().trunc_(), s.clone())[1]", "coo.clone().trunc()"),
    ("relu", "NestedTensorCPU", "s.clone()", "strided.relu()"),
    ("relu", "QuantizedCPU", ON_CODES.format(1), "q.clamp(0, 3).relu()"),
    ("hardtanh", "QuantizedCPU", ON_CODES.format(2), "F.hardtanh(q, -3.0, 5.0)"),
]
# Faults of the library's own, each of another kind.
KNOWN = {
    "a broadcast axis is dropped": "torch.mul(x[:, :1].to_sparse(), d[:1])",
    "columns are out of order": "torch.mm(d[:1, :2].to_sparse_csr(), x[[0, 3]].flip(1).to_sparse_csr())",
    "a gradient is wrong": "torch.sparse.softmax(coo.clone().requires_grad_(), -1).backward(coo)",
    "a masked-out element counts": "torch.masked.norm(d, -1, 0, mask=x != 0)",
}
FIRST_LINE = PRELUDE.count("\n") + 1
FAULTY = [
    *KNOWN.values(),
    *(f"planted.impl({op!r}, lambda s, *_: {body}, {key!r}); {call}" for op, key, body, call in PLANTED),
]


@pytest.fixture(scope="module")
def judged(new_program):
    program, code = new_program(), PRELUDE + "\n".join(SOUND + FAULTY)
    result = program.run("judge", "--out", "out", "--target", NEW, "-c", code)
    return Campaign(program.folder / "out", result)


def calls_of(judged, line):
    source = f"<string>:{FIRST_LINE + (SOUND + FAULTY).index(line)}"
    return [each for each in judged.report["script"]["calls"] if source in each["sources"]]


@pytest.mark.parametrize("line", SOUND)
def test_sound_calls_are_decided(judged, line):
    calls = calls_of(judged, line)
    assert len(calls) > line.count(";")
    assert [each for each in calls if each["verdict"] not in ("exact", "rounding")] == []
    assert any(each["gradient_by"] for each in calls) == ("backward" in line)


@pytest.mark.parametrize("line", FAULTY)
def test_faults_are_flagged(judged, line):
    assert "wrong" in [each["verdict"] for each in calls_of(judged, line)]


def test_nothing_is_left_out(judged):
    assert judged.report["unjudged"] == []


def test_a_dense_api_is_fuzzed_on_sparse_operands(ulpfuzz):
    campaign = ulpfuzz.fuzz("torch.mul", calls=1000, max_elements=16, more=["--oracle", "reference"])
    (finding, *_) = [each for each in campaign.ranked("wrong") if each.op == "sparse_mul"]
    assert "AssertionError" in finding.reproduce().stderr
