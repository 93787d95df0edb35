"""Kinds of wrong result that public reports showed, each with its right value, beside sound look-alikes."""

import math

import pytest

from support.campaign import Campaign
from support.targets import JAX, NEW, TENSORFLOW

PRELUDES = {
    NEW: "import torch, torch.nn.functional as F; from math import inf, nan; T = torch.tensor\n",
    JAX: """\
import jax, jax.numpy as jnp, jax.scipy.fft
ints, x = jnp.array([3, 1, 2]), jnp.array([[1.5, -2.0, 0.25], [4.0, 0.5, -1.0]])
def planted(module, name, change):
    plain = getattr(module, name)
    setattr(module, name, lambda *a, **k: change(plain(*a, **k)))
""",
    TENSORFLOW: "import tensorflow as tf; from math import nan\n",
}
# A call that the library gets wrong, and the right value of its worst element.
WRONG = {
    NEW: {
        "F.binary_cross_entropy_with_logits(T([inf]), T([1.0]))": 0,
        "torch.std_mean(T([inf, 1.0]))": math.inf,
        "torch.searchsorted(T([1.0, nan]), T([2.0]))": 1,
        "F.scaled_dot_product_attention(T([[[[nan]]]]), *[torch.ones(1, 1, 2, 1)] * 2)": math.nan,
    },
    JAX: {
        "jnp.linalg.matrix_rank(jnp.diag(jnp.array([100.0, 1.0])), rtol=0.1)": 1,
        "jnp.linalg.det(jnp.full((3, 3), 41928.0) + 4 * jnp.eye(3))": 2012608,
        "jnp.partition(jnp.array([4, -(2**31), 7], jnp.int32), 1)": -(2**31),
    },
    TENSORFLOW: {"tf.math.top_k(tf.constant([1.0, nan, 3.0, 2.0]), k=4)": 2},
}
# With 64-bit types off, these return narrower dtypes than their descriptions give.
DECIDED_IN_JAX = "ints.sum(); jnp.argsort(ints); jnp.argmax(x); ints * 1.5; jnp.eye(3)"
# These differ from a description, or from NumPy, by design.
SOUND_IN_JAX = """\
jnp.ravel(x, order="F"); jnp.reshape(x, (3, 2), order="F"); jnp.unique_values(ints); jnp.linalg.svd(x)
jnp.linalg.matrix_rank(jnp.diag(jnp.array([1.0, 1e-8]))); jnp.digitize(x * 0.1, x[0].sort() * 0.1)
jnp.vander(ints * 1000, 5); jax.scipy.fft.idctn(x, s=(4, 4)); jnp.setdiff1d(ints, ints[:1])
"""


def judge(program, target, code):
    result = program.run("judge", "--out", "out", "--target", target, "-c", PRELUDES[target] + code)
    return Campaign(program.folder / "out", result)


@pytest.mark.parametrize("target", WRONG, ids=lambda each: each.partition("@")[0])
def test_wrong_results_are_flagged_with_their_right_values(ulpfuzz, target):
    calls = judge(ulpfuzz, target, "\n".join(WRONG[target])).report["script"]["calls"]
    found = [float(each["element"]["expected"]) for each in calls if each["verdict"] == "wrong"]
    assert found == pytest.approx(list(WRONG[target].values()), nan_ok=True)


def test_jax_is_judged_with_its_default_dtypes(ulpfuzz):
    judged = judge(ulpfuzz, JAX, DECIDED_IN_JAX)
    assert (judged.report["unjudged"], judged.result.returncode) == ([], 0)


def test_numpy_shows_a_planted_fault_in_an_undescribed_api_and_vouches_for_none(ulpfuzz):
    code = "planted(jax.scipy.fft, 'dctn', lambda y: y * 1.05); jax.scipy.fft.dctn(x)\n" + SOUND_IN_JAX
    judged = judge(ulpfuzz, JAX, code)
    assert [each.apis for each in judged.above_suspect] == [["jax.scipy.fft.dctn"]]
    assert "jax.numpy.setdiff1d" in [each["what"] for each in judged.report["unjudged"]]


def test_overflow_of_float16_is_a_finding_on_moderate_values_or_on_your_own(ulpfuzz):
    options = {"calls": 1500, "dtypes": ["float16"], "oracles": ["reference"]}
    campaign = ulpfuzz.fuzz("torch.linalg.cross", "torch.nn.functional.soft_margin_loss", **options)
    assert any("leaves the range of float16" in each.summary for each in campaign.ranked("suspect"))
    assert "soft_margin_loss" in [each.op for each in campaign.above_suspect]
    code = "torch.linalg.cross(torch.full((3,), 2000.0).half(), torch.full((3,), 40.0).half())"
    assert judge(ulpfuzz, NEW, code).result.returncode == 1
