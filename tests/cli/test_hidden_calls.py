"""`judge` sees calls inside transforms, properties, signs of zero, and dtypes that no description draws."""

import pytest

from support.campaign import Campaign
from support.targets import NEW

# Each planted fault spoils one operator, and leaves the others sound.
PLANTED = """\
import torch
planted = torch.library.Library("aten", "IMPL")
def spoil(name, change):
    kernel = torch.library.get_kernel(getattr(torch.ops.aten, name).default, "CPU")
    planted.impl(name, lambda keys, *a: change(kernel.call_boxed(keys, *a)), "CPU", with_keyset=True)
spoil("sinh", lambda y: y.flip(0))
spoil("trunc", lambda y: y + 0.0)
planted.impl("allclose", lambda *_: True, "CPU")
"""
CALLS = """\
import torch
x = torch.tensor([[0.5, -0.25, 2.0], [1.5, -0.75, 3.0]])
torch.vmap(torch.sinh)(x)
torch.trunc(x)
torch.equal(x, x + 1), torch.allclose(x, x + 1)
x.T, x.mT, (x * 2j).imag
"""
# PyTorch's second forward derivative of a determinant is really wrong.
TRANSFORM = "torch.func.jacfwd(torch.func.jacfwd(torch.linalg.det))(x[:, 1:].double())\n"


def judged(program, code):
    result = program.run("judge", "--out", "out", "--target", NEW, "-c", code)
    return Campaign(program.folder / "out", result)


@pytest.fixture(scope="module")
def spoilt(new_program):
    return judged(new_program(), PLANTED + CALLS + TRANSFORM)


def test_sound_calls_are_all_decided(ulpfuzz):
    sound = judged(ulpfuzz, CALLS)
    assert (sound.report["unjudged"], sound.result.returncode) == ([], 0)


@pytest.mark.parametrize(
    ("op", "oracle", "symptom", "rank"),
    [
        ("sinh", "reference", "value", "wrong"),
        ("trunc", "reference", "zero-sign", "edge"),
        ("det", "gradient", "value", "wrong"),
    ],
)
def test_fault_is_found(spoilt, op, oracle, symptom, rank):
    assert (op, oracle, symptom, rank) in [(f.op, f.oracle, f.symptom, f.rank) for f in spoilt.findings]


def test_wrong_boolean_is_found(spoilt):
    verdicts = {each["api"]: each["verdict"] for each in spoilt.report["script"]["calls"]}
    assert (verdicts["torch.allclose"], verdicts["torch.equal"]) == ("wrong", "exact")


def test_derivative_of_a_transform_stays_a_gap(spoilt):
    assert [each for each in spoilt.report["unjudged"] if "stand-in" in each["reason"]]


def test_real_overflow_in_bfloat16_is_a_finding(ulpfuzz):
    code = "import torch; torch.special.i1(torch.tensor([90.0], dtype=torch.bfloat16))"
    assert [(each.symptom, each.rank) for each in judged(ulpfuzz, code).findings] == [("infinity", "edge")]
