"""`explain` names the place where a value that is not finite, or most of a model's error, starts."""

import pytest

from support.campaign import Campaign
from support.targets import JAX, NEW, NUMPY

MODEL = """\
import torch
from torch import nn
torch.manual_seed(0)
class Step(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
    def forward(self, x):
        return self.function(x)
def model(function):
    return nn.Sequential(nn.Linear(8, 8), nn.Sequential(nn.Tanh(), Step(function)), nn.Linear(8, 2))
x = torch.randn(16, 8)
mask = torch.arange(8) < torch.arange(16)[:, None]
"""
LINE = MODEL.count("\n") + 1
# Each script, with the API and the pass of its first value that is not finite, and words of the cause.
NONFINITE = {
    "model(torch.log)(x).sum().item()": ("torch.log", "forward", "outside its domain"),
    "model(lambda a: (a * 1e6).half().float())(x)": ("torch.Tensor.half", "forward", "overflows float16"),
    "model(lambda a: (a - a.detach()).sqrt())(x).sum().backward()": (
        "torch.Tensor.sqrt",
        "backward",
        "slope",
    ),
    "model(lambda a: a.masked_fill(~mask, -torch.inf).softmax(1))(x)": (
        "torch.Tensor.softmax",
        "forward",
        "infinities that the script gave",
    ),
    "torch.log(x).nan_to_num(); assert model(lambda a: 1 / (a * 0))(x).isfinite().all()": (
        "torch.Tensor.__rdiv__",
        "forward",
        "pole",
    ),
}


def explain(program, code, *words, target=NEW):
    result = program.run(
        "explain", "--out", "out", "--target", target, *words, program.write("script.py", code)
    )
    explained = Campaign(program.folder / "out", result)
    return explained, explained.report["explain"]["first_nonfinite"], explained.report["explain"]["places"]


@pytest.mark.parametrize("script", NONFINITE)
def test_first_value_that_is_not_finite_is_placed(ulpfuzz, script):
    api, direction, cause = NONFINITE[script]
    explained, first, _ = explain(ulpfuzz, MODEL + script)
    assert (first["module"], first["api"], first["pass"]) == ("1.1", api, direction)
    assert first["source"] in (f"script.py:{LINE}", "script.py:9")
    assert cause in first["cause"]
    assert first["inputs"][0].startswith("float32[16, 8], from ")
    assert (explained.result.returncode, explained.above_suspect[0].modules) == (1, ["1.1"])


def test_masks_and_guarded_values_are_no_finding(ulpfuzz):
    script = """\
def guarded(a):
    return torch.where(a > 0, a.detach().log(), a).masked_fill(mask[7], -torch.inf).softmax(1)
net = model(guarded)
optimizer = torch.optim.Adam(net.parameters(), foreach=True)
net(x).square().sum().backward()
optimizer.step()
torch.native_dropout(nn.LSTM(8, 4, 2, dropout=0.5)(x)[0], 0.5, True)[0].sum().backward()
"""
    explained, first, places = explain(ulpfuzz, MODEL + script)
    assert (explained.result.returncode, first) == (0, None)
    assert max(each["added"] for each in places) < 1e-4
    assert {each["pass"] for each in places if each["module"] == "1.0"} == {"forward", "backward"}


def test_error_is_split_into_added_and_inherited(ulpfuzz):
    _, _, places = explain(ulpfuzz, MODEL + "print(model(lambda a: a.bfloat16().float())(x))")
    assert (places[0]["module"], places[0]["step"]) == ("1.1", "the cast to bfloat16")
    assert 5e-4 < places[0]["own"] <= places[0]["added"] < 4e-3
    (last,) = (each for each in places if each["module"] == "2")
    assert last["added"] < 1e-6 < 2e-4 < last["inherited"]


def test_cast_is_blamed_for_what_a_later_step_amplifies(ulpfuzz):
    script = """\
with torch.autocast("cpu"):
    angles = torch.arange(4000.0, 4016.0)[:, None] @ torch.ones(1, 4)
    print(angles.cos())
"""
    _, _, places = explain(ulpfuzz, MODEL + script)
    assert (places[0]["source"], places[0]["step"]) == (f"script.py:{LINE + 1}", "the cast to bfloat16")
    assert places[0]["added"] > 100 * places[0]["own"]


COMPILED = """\
def backend(graph, _inputs):
    return lambda *args: [each * {factor} for each in graph(*args)]
print(torch.compile(model(torch.sin), backend=backend)(x))
"""


@pytest.mark.parametrize(("factor", "status"), [("1", 0), ("1.01", 3), ("torch.nan", 1)])
def test_fault_that_observing_hides_is_reported(ulpfuzz, factor, status):
    explained, _, places = explain(ulpfuzz, MODEL + COMPILED.format(factor=factor))
    assert (explained.result.returncode, "vanishes" in explained.result.stdout) == (status, status != 0)
    assert "1.1" in {each["module"] for each in places}


def test_result_that_only_the_unobserved_run_has_is_a_gap(ulpfuzz):
    explained, _, _ = explain(ulpfuzz, MODEL + COMPILED.format(factor="torch.ones(2, 1, 1)"))
    assert (explained.result.returncode, "its shape" in explained.result.stdout) == (3, True)


def test_jax_gradient_is_followed_into_a_jitted_function(ulpfuzz):
    script = """\
import jax, jax.numpy as jnp
def loss(a):
    with jax.named_scope("Model"), jax.named_scope("distance"):
        return jnp.sqrt(((a[:, None] - a) ** 2).sum(-1)).mean()
print(jax.jit(jax.grad(loss))(jnp.arange(6.0).reshape(3, 2)))
"""
    explained, first, _ = explain(ulpfuzz, script, target=JAX)
    assert (explained.result.returncode, first["module"], first["source"]) == (1, "distance", "script.py:4")


def test_failed_script_and_other_libraries_are_no_pass(ulpfuzz):
    explained, _, _ = explain(ulpfuzz, MODEL + "model(torch.sin)(x)\nraise KeyError")
    assert (explained.result.returncode, explained.report["unjudged"][0]["what"]) == (3, "script")
    assert "PyTorch or JAX" in ulpfuzz.refusal("explain", "--target", NUMPY, "-c", "pass")
