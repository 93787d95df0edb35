"""`judge` and `diff` hold a compiled call to its own Python, in all that the call leaves."""

import pytest

from benchmarks.compiled import PROGRAMS
from support.campaign import Campaign
from support.targets import JAX, NEW, TENSORFLOW, in_mode

PRELUDE = """\
import collections, operator, random, torch, torch.nn as nn
from compilers import *
torch.manual_seed(0)
aten = torch.ops.aten
x = torch.randn(8, 16)
w = x.clone().requires_grad_()
deep = nn.Sequential(*(nn.Sequential(nn.Linear(16, 16), nn.LayerNorm(16), nn.ReLU()) for _ in range(6)))
layer = nn.TransformerEncoderLayer(16, 2, 32, 0.0)
half = torch.autocast("cpu", torch.bfloat16)
log, seen = [], set()
class Note:
    count = 0
def unless_compiled(effect):  # Planted: the compiled function loses the effect.
    return lambda a: (torch.compiler.is_compiling() or effect(a), a.exp())[1]
"""
# This stands for `run`, so that each call has its own source line.
RUN = (
    "lambda f, *args, backend='aot_eager_decomp_partition', **options: "
    "(torch._dynamo.reset(), torch.compile(f, backend=backend, **options)(*args))[1]"
)
# Each line has a planted fault, and some words of the reason why it is wrong.
WRONG = {
    "run(lambda a: torch.relu(a)[1:], x, backend=replacing(torch.relu, torch.abs))": "gives",
    "run(deep, x, backend=replacing(nn.functional.relu, lambda a, inplace: a.abs()))": "gives",
    "with half: run(layer, x, backend=spoiling(lambda y, *_: y * 1.15))": "gives",
    "run(lambda a: torch.exp(a), x, backend=replacing(torch.exp, scaled(torch.exp, 1.0003)))": "gives",
    "run(lambda a: torch.expm1(a * 1e-6), x, backend=replacing(torch.expm1, lambda a: a.exp() - 1))": "gives",
    "run(lambda a: torch.round(a), torch.arange(6) / 2, backend=replacing(torch.round, torch.ceil))": "gives",
    "run(lambda a: torch.linspace(-1, 2, 70), x, backend=spoiling(lambda y, *_: y + 5e-4))": "gives",
    "run(lambda a: torch.arange(9.0).floor(), x, backend=spoiling(lambda y, *_: y - (y == 4) * 1))": "gives",
    "run(lambda a: a.neg().view(torch.int32).add_(1), x, backend=spoiling(lambda y, a: y + 1))": "gives",
    "run(lambda a: torch.linspace(0, 3, 10, dtype=torch.int8), x, backend=spoiling(torch.flipud))": "gives",
    "run(lambda a: a.argmax(), torch.ones(3), backend=spoiling(lambda y, a: y + 2))": "gives 2",
    "run(lambda a: a.sin(), x, backend=spoiling(lambda y, a: y.double()))": "float64",
    "run(lambda a: a.sin(), x, backend=spoiling(lambda y, a: y[None]))": "shape (1, 8, 16)",
    "run(lambda a: a * 1, x, backend=spoiling(lambda y, a: a))": "share the memory of args[0]",
    "run(lambda a: a[1:], x, backend=spoiling(lambda y, a: y.clone()))": "memory of its own",
    "run(lambda a: a.sin(), w, backend=spoiling(lambda y, a: y.detach()))": "from the gradient",
    "run(lambda a: a[0].add_(1).sum(), x + 0, backend=on_copies)": "in args[0]",
    "run(lambda a: a.sin(), x + 0, backend=spoiling(lambda y, a: (a.data.zero_(), y)[1]))": "in args[0]",
    "run(nn.BatchNorm1d(16), x, backend=on_copies)": "self.running_mean",
    "run(unless_compiled(lambda a: log.append(a.neg())), x)": "in log",
    "run(unless_compiled(lambda a: seen.add(1)), x)": "in seen",
    "run(unless_compiled(lambda a: setattr(Note, 'count', 2)), x)": "in Note.count",
    "run(unless_compiled(lambda a: torch.set_default_dtype(torch.float64)), x)": "default_dtype",
    "f = torch.compile(lambda a: a.cos(), backend=keeping_first_result); f(x); f(x + 1)": "gives",
    "run(torch.sin, w, backend=in_backward(replacing(aten.cos.default, aten.sin))).sum().backward()": (
        "gradients[args[0]]"
    ),
}
FAILING_TO_COMPILE = (
    "with __import__('contextlib').suppress(Exception): run(lambda a: a + 1, x, backend=raising)"
)
SOUND = [
    "run(deep, x).square().sum().backward()",
    "with half: run(layer, x).float().square().mean().backward()",
    "torch.autograd.grad(run(lambda a, b: (a * b).softmax(1)[0], w, w * 2).square().sum(), w)",
    "sum(run(lambda a: (b := a.sin(), b.exp()), w, backend='eager')).sum().backward()",
    "run(lambda a: torch.compiler.disable(torch.erf)(a + 1).log_softmax(0), w).sum().backward()",
    "run(lambda a: (a / 3 * 3).floor(), torch.arange(99.0) * 1.0625,"
    " backend=replacing(operator.truediv, by_reciprocal))",
    "run(lambda a: (a * 300).square().sqrt(), x.half(), backend=in_float32)",
    "run(lambda a: (a.exp() * 7).argmax(1), torch.randn(500, 16).bfloat16(), backend=in_float32)",
    "run(lambda a: (b := a * 7) - b.amax(), x.bfloat16(), backend=with_rounded_maximum)",
    "run(lambda a: nn.functional.gelu(a * 4), x)",
    "run(lambda a: torch.linspace(-1.0, 2.0, 70), x)",
    "run(lambda a: torch.arange(-0.9, 2, 0.1), x, backend=spoiling(lambda _: torch.arange(29) * 0.1 - 0.9))",
    "run(lambda a, b: (a.add_(1) * b, b[0]), *(y := x + 0, y.t().t()))",
    "run(lambda a: (log.append(a.sum().item()), a + len(log) + random.random())[1], x)",
    "run(lambda a: collections.OrderedDict(y=a.view(torch.int32) & 7, n=a.shape[0]), x, dynamic=True)",
    "run(nn.Sequential(nn.BatchNorm1d(16), nn.Dropout(0.5)), w).sum().backward()",
    "step = torch.optim.AdamW([w]).step; step(); run(step)",
    "run(lambda a: torch.cond(a.sum() > 0, torch.sin, torch.cos, [a]), x)",
    "torch.export.export(deep, (x,)).run_decompositions().module()(x + 1)",
]
GAPS = {
    "run(lambda a: a + torch.rand(16), x, backend=spoiling(lambda y, a: a + torch.rand(16)))": "random",
    "rows = iter(each for each in x); run(lambda a: a + next(rows), x)": "cannot be copied",
    "run(lambda a: (open('note', 'a').write('1'), a.sin())[1], x)": "must not happen twice",
    "run(lambda a: (a.tanh() + 1).view(torch.int16).add_(1), x.half(), backend=fusing_tanh)": "rounding can",
    "run(lambda a: torch.linspace(0, 3, 10, dtype=torch.int8), x, backend=with_low_ramp)": "rounding can",
    "run(lambda a: (a * 1e9).to(torch.int8), x, backend=spoiling(lambda y, a: y + 1))": "any answer",
}


def judge(program, target, *words):
    result = program.run("judge", "--out", "out", "--target", target, *words)
    return Campaign(program.folder / "out", result)


def judge_lines(program, lines):
    """Returns the run, and the verdicts on the compiled calls that each line has made."""
    program.write("script.py", PRELUDE + "\n".join(lines).replace("run(", f"({RUN})("))
    judged = judge(program, NEW, "script.py")
    calls = [
        each for each in judged.report["script"]["calls"] if each["api"] in ("torch.compile", "torch.export")
    ]
    return judged, calls


def calls_at(calls, number):
    return [each for each in calls if each["sources"] == [f"script.py:{PRELUDE.count(chr(10)) + number + 1}"]]


@pytest.fixture(scope="module")
def planted(new_program):
    return judge_lines(new_program(), [*WRONG, FAILING_TO_COMPILE])


@pytest.mark.parametrize(("number", "words"), list(enumerate(WRONG.values())))
def test_planted_fault_is_wrong(planted, number, words):
    wrong = [each["reason"] for each in calls_at(planted[1], number) if each["verdict"] == "wrong"]
    assert len(wrong) == 1
    assert words in wrong[0]


def test_function_that_runs_eagerly_and_fails_to_compile_is_a_crash(planted):
    (call,) = calls_at(planted[1], len(WRONG))
    assert (call["verdict"], "KeyError: 'planted'" in call["reason"]) == ("crash", True)
    assert planted[0].result.returncode == 1


def test_sound_compilers_pass(ulpfuzz):
    judged, calls = judge_lines(ulpfuzz, SOUND)
    assert [each for each in calls if each["verdict"] not in ("exact", "rounding")] == []
    assert [number for number in range(len(SOUND)) if not calls_at(calls, number)] == []
    assert sum(each["gradient_by"] is not None for each in calls) == 6
    assert (judged.report["unjudged"], judged.result.returncode) == ([], 0)


def test_what_cannot_be_compared_is_a_gap_and_happens_once(ulpfuzz):
    judged, calls = judge_lines(ulpfuzz, GAPS)
    reasons = [each["reason"] for each in judged.report["unjudged"] if each["what"] == "torch.compile"]
    assert [words for words in GAPS.values() if not any(words in each for each in reasons)] == []
    assert [each for each in calls if each["verdict"] == "wrong"] == []
    assert (judged.result.returncode, (ulpfuzz.folder / "note").read_text()) == (3, "1")


def test_twin_leaves_the_script_as_it_would_be(ulpfuzz):
    code = """\
import random, torch
calls, x = [], torch.zeros(2)
def f(a):
    calls.append(random.random()); print("once"); a.add_(1)
    return torch.rand(2)
def state():
    random.seed(0); torch.manual_seed(0); calls.clear(); x.zero_()
    return g(x).tolist(), x.tolist(), list(calls), random.random(), torch.rand(1).item()
g = torch.compile(f, backend="eager"); compiled = state()
g = f; assert compiled == state()
"""
    judged = judge(ulpfuzz, NEW, "-c", code)
    assert (judged.result.returncode, judged.result.stderr.count("once\n")) == (0, 2)


def test_wrong_step_that_both_sides_share_is_found_by_its_formula(ulpfuzz):
    code = """\
import torch
planted = torch.library.Library("aten", "IMPL")
planted.impl("tanh", lambda x: x.sigmoid(), "CPU")
torch.compile(lambda a: a[1:].tanh(), backend="eager")(torch.ones(3))
"""
    assert [(each.op, each.rank) for each in judge(ulpfuzz, NEW, "-c", code).findings] == [("tanh", "wrong")]


@pytest.mark.parametrize(
    ("target", "bugs", "healthy"),
    [
        (
            NEW,
            ["compile-shift-through-clone", "compile-int8-bmm-dtype"],
            ["compile-dropout-eval-alias"],
        ),
        (JAX, ["xla-shifted-update-in-place"], ["healthy-jax-attention-static-flags"]),
        (TENSORFLOW, ["tf-while-one-trip-folded"], ["healthy-tensorflow-xla-conv-train"]),
    ],
    ids=["torch", "jax", "tensorflow"],
)
def test_real_compilers(ulpfuzz, target, bugs, healthy):
    modules = {f"program{i}": name for i, name in enumerate(bugs + healthy)}
    for module, name in modules.items():
        ulpfuzz.write(f"{module}.py", PROGRAMS[name]["script"])
    ulpfuzz.write("script.py", f"import {', '.join(modules)}")
    judged = judge(ulpfuzz, target, "script.py")
    files = [
        source.rpartition("/")[2].partition(".")[0]
        for each in judged.above_suspect
        for source in each.sources
    ]
    assert (sorted(modules[each] for each in files), judged.report["unjudged"]) == (sorted(bugs), [])


def test_jit_follows_gradients_and_does_not_blame_stale_state(ulpfuzz):
    code = """\
import jax, jax.numpy as jnp
scale = 2.0
f = jax.jit(lambda d: (jnp.tanh(d["x"] / 3) * scale).sum())
jax.grad(f)({"x": jnp.ones(3)})
f({"x": jnp.ones(3)})
scale = 3.0
f({"x": jnp.ones(3)})
"""
    judged = judge(ulpfuzz, JAX, "-c", code)
    calls = [each for each in judged.report["script"]["calls"] if each["api"] == "jax.jit"]
    assert [each["judged"] for each in calls] == [True, True, False]
    assert (judged.result.returncode, "since it was traced" in calls[-1]["reason"]) == (3, True)


def test_miscompilation_that_a_release_brings_is_a_regression(ulpfuzz):
    planted = """\
import torch, compilers
plain = torch.compile
torch.compile = lambda f, **_: plain(f, backend=compilers.replacing(torch.relu, torch.abs))
"""
    code = "import torch; torch.compile(lambda a: torch.relu(a - 2), backend='eager')(torch.ones(3))"
    release = ulpfuzz.add_release(planted)
    result = ulpfuzz.run(
        "diff", NEW, release, "--record-on", NEW, "--calls", 20, "--out", "out", "--", "-c", code
    )
    (finding,) = Campaign(ulpfuzz.folder / "out", result).above_suspect
    assert (result.returncode, finding.rank, finding.failing) == (1, "regression", [release])


def test_campaign_shrinks_a_program_to_its_fault_and_resumes(ulpfuzz):
    planted = """\
import jax
plain = jax.jit
def jit(f, **options):  # Planted: a generated function's first result is one too large.
    is_generated = getattr(f, "__name__", "") == "f" and not options
    return plain(lambda *args: (f(*args)[0] + 1, *f(*args)[1:])) if is_generated else plain(f, **options)
jax.jit = jit
"""
    ulpfuzz.write("planted_jit.py", planted)
    ulpfuzz.environment["PYTHONPATH"] += f":{ulpfuzz.folder}"
    words = ("--import", "planted_jit")
    target, oracles = in_mode("jit", JAX), ["differential"]
    campaign = ulpfuzz.fuzz(
        calls=8, targets=[target], max_steps=5, oracles=oracles, feedback="none", more=words
    )
    finding = campaign.above_suspect[0]
    assert (finding.apis, len(finding.signature["followers"])) == (["jax.jit"], 1)
    assert "compiled = jax.jit(f)" in (campaign.folder / finding.reproducer).read_text()
    resumed = Campaign(
        campaign.folder, ulpfuzz.run("fuzz", "--resume", "--out", campaign.folder, "--calls", 20)
    )
    assert resumed.report["totals"]["programs"] > campaign.report["totals"]["programs"] > 0
    assert finding.id in [each.id for each in resumed.findings]
