"""All that a script computes is judged or named as a gap, and sound scripts have none."""

import pytest

from benchmarks import healthy_scripts
from support.campaign import Campaign
from support.targets import JAX, NEW, NUMPY, OLD, SCIPY, TENSORFLOW

PRELUDE = healthy_scripts.PRELUDE + "x = torch.linspace(1, 2, 4)\nw = x.clone().requires_grad_()\n"
# Each way of computing unseen, by the name of its gap and some words of the reason.
OF_PYTORCH = {
    ("torch._unique", "describes"): "torch._unique(x)",
    ("torch.Tensor.to_mkldnn", "layout"): "x.to_mkldnn()",
    ("multiprocessing", "process"): (
        "import multiprocessing as m; p = m.get_context('fork').Process(target=int); p.start(); p.join()"
    ),
    ("subprocess", "process"): "import subprocess; subprocess.run(['true'])",
    ("ctypes", "runtime"): "import ctypes; ctypes.CDLL('libm.so.6')",
    ("torch.jit", "outside the Python API"): "torch.jit.trace(torch.cos, x, check_trace=False)(x)",
    ("torch._fused_sgd_", "writes"): (
        "torch._fused_sgd_([x.clone()], [x], [], weight_decay=0, momentum=0, lr=0.1, dampening=0, "
        "nesterov=False, maximize=False, is_first_step=True)"
    ),
    ("Reversal", "its own design"): (
        "class Reversal(torch.autograd.Function):\n"
        "    forward, backward = staticmethod(lambda _, a: a.clone()), staticmethod(lambda _, g: -g)\n"
        "Reversal.apply(w).sum().backward()"
    ),
    ("torch.ops.gaps.drifting", "its own Python"): (
        "calls = iter(range(9))\n"
        "def drifting(a: torch.Tensor) -> torch.Tensor: return a + next(calls)\n"
        "torch.library.custom_op('gaps::drifting', drifting, mutates_args=())(x)"
    ),
    ("CosBackward0", "backward pass"): (
        "torch.autograd.grad(w.sin().sum(), w, create_graph=True)[0].sum().backward()"
    ),
    ("torch.Tensor.register_hook", "function"): "w.exp().register_hook(lambda each: each * 2)",
    ("torch.Tensor.tanh", "over 64"): "torch.vmap(lambda a: a.tanh())(torch.ones(65, 2))",
    ("torch.Tensor.__setitem__", "slice"): "torch.zeros(2, 300, 300)[torch.tensor([0]), True, :1] = 1",
    (
        "torch.distributions.Wishart.entropy",
        "formula",
    ): "torch.distributions.Wishart(3.0, torch.eye(2)).entropy()",
    ("torch.nn.init", "formula"): "nn.init.orthogonal_(torch.empty(2, 2))",
    ("torch.optim.rprop", "formula"): (
        "from torch.optim.rprop import rprop; rprop([x + 0], [x], [x + 0], [x + 0], [x[0] + 0], "
        "step_size_min=0, step_size_max=1, etaminus=0.5, etaplus=2)"
    ),
    ("torch.optim.lr_scheduler.StepLR", "a subclass"): (
        "type('Own', (torch.optim.lr_scheduler.StepLR,), {'get_lr': lambda _: [0.5]})"
        "(torch.optim.SGD([nn.Parameter(x + 0)], 0.1), 2)"
    ),
    ("Detached", "its own design"): (
        "type('Detached', (torch.autograd.Function,), {'forward': staticmethod(lambda _, a: a * a.detach()), "
        "'backward': staticmethod(lambda _, g: g)}).apply(w).sum().backward()"
    ),
}
OF_ARRAYS = {
    NUMPY: (
        "import numpy as np\nx = np.exp(np.arange(1.0, 4.0))\n",
        {
            "numpy.ndarray.__getitem__": "x[x > 3]",
            "numpy.add.reduce": "np.add.reduce(x)",
            "numpy.sort": "x.copy().sort()",
            "numpy.polynomial._polybase.__call__": "np.polynomial.Polynomial([1, 2])(x)",
            "an update in place": "x[:1] *= 3",
            "scipy": "import scipy.special",
        },
    ),
    JAX: (
        "import jax, jax.numpy as jnp\nx = jnp.exp(jnp.ones(3))\n",
        {
            "jax.numpy.unique": "jnp.unique(x)",
            "jax.lax.population_count": "jax.vmap(jax.lax.population_count)(jnp.arange(3))",
        },
    ),
}


def judge(program, target, code, *words):
    result = program.run("judge", "--out", "out", "--target", target, *words, "-c", code)
    return Campaign(program.folder / "out", result)


@pytest.fixture(scope="module")
def unseen(new_program):
    return judge(new_program(), NEW, PRELUDE + "\n".join(OF_PYTORCH.values()))


@pytest.mark.parametrize(("what", "words"), OF_PYTORCH)
def test_what_is_not_judged_is_named(unseen, what, words):
    assert [each for each in unseen.report["unjudged"] if each["what"] == what and words in each["reason"]]


def test_gaps_make_the_run_incomplete(unseen):
    assert (unseen.result.returncode, unseen.report["outcome"]) == (3, "incomplete")
    assert unseen.result.stdout.startswith("Verdict: Incomplete")
    assert "script" not in [each["what"] for each in unseen.report["unjudged"]]


@pytest.mark.parametrize("target", OF_ARRAYS, ids=["numpy", "jax"])
def test_what_is_not_judged_of_an_array_library_is_named(ulpfuzz, target):
    prelude, lines = OF_ARRAYS[target]
    judged = judge(ulpfuzz, target, prelude + "\n".join(lines.values()))
    assert judged.result.returncode == 3
    assert {each["what"] for each in judged.report["unjudged"]} >= lines.keys()


def test_single_calls_and_common_layers_pass(ulpfuzz):
    scripts = [each for each in healthy_scripts.CALLS + healthy_scripts.PROGRAMS if "compile" not in each]
    code = healthy_scripts.PRELUDE + "\n".join(
        each for each in scripts if each not in healthy_scripts.UNDESCRIBED
    )
    judged = judge(
        ulpfuzz, NEW, code + "\ntorch.compile(lambda a: a.sin() * 2, backend='aot_eager')(torch.ones(3))"
    )
    assert (judged.report["unjudged"], judged.result.returncode) == ([], 0)
    assert sum(each["gradient_by"] is not None for each in judged.report["script"]["calls"]) > 100


@pytest.mark.parametrize("library", ["numpy", "scipy", "jax", "tensorflow"])
def test_sound_scripts_of_other_libraries_pass(ulpfuzz, library):
    target = {"numpy": NUMPY, "scipy": SCIPY, "jax": JAX, "tensorflow": TENSORFLOW}[library]
    scripts = set(healthy_scripts.OF_OTHER_LIBRARIES[library]) - set(healthy_scripts.UNDESCRIBED)
    judged = judge(ulpfuzz, target, "\n".join(sorted(scripts)))
    assert (judged.report["unjudged"], judged.result.returncode) == ([], 0)


def test_operator_and_method_of_numpy_are_judged_in_an_imported_file(ulpfuzz):
    ulpfuzz.write("helper.py", "def f(x):\n    x += 1\n    return (x * x).sum()")
    judged = judge(ulpfuzz, NUMPY, "import numpy, helper; helper.f(numpy.array([0.1, 0.2]))")
    assert [(each["api"], each["judged"]) for each in judged.report["script"]["calls"]] == [
        ("numpy.add", True),
        ("numpy.multiply", True),
        ("numpy.sum", True),
    ]


def test_the_gradient_that_the_script_got_is_the_one_judged(ulpfuzz):
    code = """\
import torch
planted = torch.library.Library("aten", "IMPL")
planted.impl("tanh_backward", lambda grad, y: grad * (1 - y), "CPU")
torch.ones(2, requires_grad=True).tanh().sum().backward()
"""
    judged = judge(ulpfuzz, NEW, code)
    assert [(each.op, each.oracle, each.rank) for each in judged.findings] == [("tanh", "gradient", "wrong")]


def test_weight_that_autocast_cuts_off_is_wrong_only_where_that_happens(new_program):
    code = """\
import torch
layer, x = torch.nn.Linear(3, 2), torch.ones(1, 3, requires_grad=True)
with torch.autocast("cpu"):
    with torch.no_grad():
        layer(x + 1)
    layer(x + 0).sum().backward()
"""
    assert {each.oracle for each in judge(new_program(), OLD, code).above_suspect} == {"gradient"}
    assert judge(new_program(), NEW, code).result.returncode == 0


SIDE_EFFECTS = [
    "Tap.history.append(x.neg())",
    "self.calls += 1",
    "global total; total += 1",
    "seen.add(len(seen))",
    "table[len(table)] = 1",
    "del self.spare",
    "note.count = 2",
]
WITH_SIDE_EFFECT = """
total, seen, table = 0, set(), {{}}
class Note:
    count = 0
class Tap(torch.nn.Module):
    history = []
    def forward(self, x):
        note = Note()
        if not (IS_LOST and torch.compiler.is_compiling()):
            {effect}
        return x.exp(), note
tap = Tap()
tap.calls = tap.spare = 0
torch.compile(tap, backend="eager")(torch.ones(2))
"""


@pytest.mark.parametrize("is_lost", [True, False], ids=["planted loss", "sound"])
def test_side_effect_that_a_compiled_function_loses_is_wrong(ulpfuzz, is_lost):
    programs = [WITH_SIDE_EFFECT.format(effect=each) for each in SIDE_EFFECTS]
    code = f"import torch\nIS_LOST = {is_lost}\nfor each in {programs!r}: exec(each)"
    report = judge(ulpfuzz, NEW, code).report
    calls = [each for each in report["script"]["calls"] if each["api"] == "torch.compile"]
    assert {each["verdict"] for each in calls} == {"wrong" if is_lost else "exact"}
    assert (sum(each["count"] for each in calls), report["unjudged"]) == (len(SIDE_EFFECTS), [])


RECURRENT = """\
import torch
planted = torch.library.Library("aten", "IMPL")
def spoil(name, change):
    kernel = torch.library.get_kernel(getattr(torch.ops.aten, name).default, "CPU")
    planted.impl(name, lambda keys, *a: change(kernel.call_boxed(keys, *a)), "CPU", with_keyset=True)
spoil("mkldnn_rnn_layer_backward", lambda slopes: (slopes[0], slopes[1] * 1.001, *slopes[2:]))
torch.manual_seed(0)
torch.nn.LSTM(3, 4)(torch.randn(5, 2, 3))[0].sum().backward()
torch.nn.LSTM(64, 128)(torch.randn(32, 8, 64))
"""


def test_recurrent_layer_is_judged_with_its_gradient_and_at_a_real_size(ulpfuzz):
    judged = judge(ulpfuzz, NEW, RECURRENT)
    assert [(each.op, each.oracle, each.rank) for each in judged.findings] == [("lstm", "gradient", "wrong")]
    assert judged.report["unjudged"] == []


@pytest.mark.parametrize(("value", "ranks"), [(40000, []), (400, ["wrong"])], ids=["overflows", "fits"])
def test_infinity_from_dropout_is_wrong_only_where_the_scaled_value_fits(ulpfuzz, value, ranks):
    code = f"""\
import torch
planted = torch.library.Library("aten", "IMPL")
planted.impl("dropout", lambda x, p, train: x / torch.rand_like(x).floor(), "CompositeImplicitAutograd")
torch.manual_seed(0)
torch.nn.functional.dropout(torch.full((16,), {value}, dtype=torch.float16), 0.5)
"""
    assert [each.rank for each in judge(ulpfuzz, NEW, code).above_suspect] == ranks
