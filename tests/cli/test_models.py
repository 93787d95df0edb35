"""`judge` and `diff` decide whole training scripts, and name the module that a planted fault is in."""

import struct

import pytest

from benchmarks import model_parts
from support.campaign import Campaign
from support.targets import JAX, NEW

PLANTING = """\
planted = torch.library.Library("aten", "IMPL")
def spoil(name, change, overload="default"):
    operator = getattr(getattr(torch.ops.aten, name), overload)
    kernel = torch.library.get_kernel(operator, "CPU")
    def spoiled(keys, *args, **kwargs):
        return change(kernel.call_boxed(keys, *args, **kwargs), *args)
    planted.impl(operator, spoiled, "CPU", with_keyset=True)
"""
# Each planted fault by the API and the first module of its finding.
FAULTS = {
    ("torch.tanh", "layers.1.1"): """\
calls = iter(range(100))
spoil("tanh", lambda y, _: y * 1.001 if next(calls) == 7 else y)
train("SGD", steps=3)""",
    ("torch.optim.AdamW.step", "layers.2.0"): """\
def nudge(result, weights, *_):
    weights[4].data[5, 5] *= 1.0001
spoil("_fused_adamw_", nudge)
train("AdamW", fused=True)""",
    ("torch.optim.RMSprop.step", "layers.0.0"): """\
import sys
rmsprop = sys.modules["torch.optim.rmsprop"]
plain = rmsprop._single_tensor_rmsprop
rmsprop._single_tensor_rmsprop = lambda *a, alpha, **k: plain(*a, alpha=alpha * 0.999, **k)
train("RMSprop")""",
    ("torch._foreach_div_", None): """\
planted.impl("_foreach_div_.Scalar", lambda xs, by: [x.div_(by) for x in xs[:-1]] and None, "CPU")
torch._foreach_div_([x.clone(), x.clone()], 3.0)""",
    ("torch._foreach_norm", "layers.1.0"): """\
spoil("_foreach_norm", lambda norms, *_: [*norms[:3], norms[3] * 1.01, *norms[4:]], "Scalar")
net, _ = train("SGD")
nn.utils.clip_grad_norm_(net.parameters(), 1.0, foreach=True)""",
    ("torch.nn.utils.clip_grad_norm_", "layers.2.0"): """\
clipping, (net, _) = nn.utils.clip_grad, train("SGD")
scale = clipping._clip_grads_with_norm_
clipping._clip_grads_with_norm_ = lambda weights, *rest: scale(weights[:5], *rest)
nn.utils.clip_grad_norm_(net.parameters(), 0.01)""",
    ("torch.nn.functional.embedding_bag", "bags"): """\
spoil("_embedding_bag", lambda made, *_: (made[0] * 1.001, *made[1:]))
bags = nn.EmbeddingBag(9, 4)
bags(torch.arange(9), torch.tensor([0, 2, 7]))""",
    ("torch.nn.functional.ctc_loss", None): """\
spoil("_ctc_loss_backward", lambda slope, *_: slope * 1.001)
F.ctc_loss(x.log_softmax(-1).requires_grad_(), torch.ones(5, 1).long(), [2] * 5, [1] * 5).backward()""",
    ("torch._weight_norm", "normed.parametrizations.weight.0"): """\
spoil("_weight_norm_interface_backward", lambda slopes, *_: (slopes[0], slopes[1] * 1.001))
model = nn.ModuleDict({"normed": nn.utils.parametrizations.weight_norm(nn.Linear(8, 3))})
model.normed(x).sum().backward()""",
    ("torch.Tensor.__setitem__", None): """\
spoil("index_put_", lambda y, *_: y.add_(1e-3))
x.clone()[:, torch.tensor([0, 3]), 1:] = x[:, :2, 1:]""",
    ("torch.Tensor.__getitem__", None): """\
spoil("index", lambda y, *_: y.flip(0), "Tensor")
torch.cat([x[:, torch.tensor([0, 3]), 1:]] * 2)""",
    ("torch.Tensor.repeat_interleave", None): """\
spoil("index_select", lambda y, *_: y.flip(0))
x.repeat_interleave(torch.tensor([1, 2]), 0)""",
    ("torch.lstm", "0"): """\
spoil("mkldnn_rnn_layer_backward", lambda slopes, *_: (slopes[0], slopes[1] * 1.01, *slopes[2:]))
nn.Sequential(nn.LSTM(8, 4, 2, dropout=0.3))(x)[0].sum().backward()""",
    ("torch.nn.TransformerEncoderLayer", "1"): """\
spoil("_transformer_encoder_layer_fwd", lambda y, *_: y * 1.001)
with torch.no_grad():
    nn.Sequential(nn.Identity(), nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)).eval()(x)""",
    ("Cube", "act"): """\
class Cube(torch.autograd.Function):
    forward = staticmethod(lambda ctx, a: ctx.save_for_backward(a) or a * a * a)
    backward = staticmethod(lambda ctx, grad: grad * 2.99 * ctx.saved_tensors[0].square())
model = nn.Sequential(nn.Linear(8, 8))
model.act = type("Act", (nn.Module,), {"forward": lambda self, a: Cube.apply(a)})()
model(x).sum().backward()""",
    ("Noisy", None): """\
class Noisy(torch.autograd.Function):
    forward = backward = staticmethod(lambda _, a: a * torch.rand_like(a))
Noisy.apply(x.clone().requires_grad_()).sum().backward()""",
    ("torch.Tensor.sinh", None): """\
spoil("sinh", lambda y, _: y + 1)
thread = threading.Thread(target=x.sinh)
thread.start()
thread.join()""",
    ("torch.rand", None): """\
spoil("normal_", lambda y, *_: y.mul_(1.5))
nn.init.trunc_normal_(torch.empty(100, 100))""",
}


def judge(program, code, *words, target=NEW):
    result = program.run(
        "judge", "--out", "out", "--target", target, *words, program.write("script.py", code)
    )
    return Campaign(program.folder / "out", result)


def test_healthy_parts_of_models_pass_with_nothing_unjudged(ulpfuzz):
    judged = judge(ulpfuzz, model_parts.PRELUDE + "\n".join(model_parts.ALL))
    assert (judged.above_suspect, judged.report["unjudged"], judged.result.returncode) == ([], [], 0)
    judged_apis = {each["api"] for each in judged.report["script"]["calls"] if each["judged"]}
    assert {
        "torch.optim.RAdam.step",
        "torch.nn.TransformerEncoder",
        "Swish",
        "torch._grouped_mm",
    } <= judged_apis


@pytest.fixture(scope="module")
def planted(new_program):
    scripts = (
        f"{each}\nplanted._destroy()\nplanted = torch.library.Library('aten', 'IMPL')"
        for each in FAULTS.values()
    )
    return judge(new_program(), model_parts.PRELUDE + PLANTING + "\n".join(scripts))


@pytest.mark.parametrize(("api", "module"), FAULTS)
def test_planted_fault_is_blamed_on_its_module(planted, api, module):
    first_modules = {[*each.modules, None][0] for each in planted.above_suspect if api in each.apis}
    assert first_modules == {module}


def test_only_the_planted_faults_are_found(planted):
    # A part of `repeat_interleave` is blamed beside the whole.
    apis = {api for api, _ in FAULTS} | {"torch.Tensor.index_select"}
    assert [each for each in planted.above_suspect if not apis & set(each.apis)] == []
    assert "\nFirst bad place: " in planted.result.stdout


WITH_SECRET = """
net = Net()
net.layers[0][0].weight.data = torch.tensor([[0.123456, 1, 2, 3, 4, 5]] * 6)
spoil("addmm", lambda y, *_: y * 1.01)
net(torch.tensor([[0.654321, 1, 2, 3, 4, 5]] * 3))
"""


@pytest.mark.parametrize("words", [(), ("--keep-values",)], ids=["default", "asked for"])
def test_a_models_values_are_saved_only_when_asked_for(ulpfuzz, words):
    ulpfuzz.write("model.py", model_parts.PRELUDE + PLANTING + WITH_SECRET)
    judged = judge(ulpfuzz, "import model", *words)
    saved = "".join(each.read_text() for each in judged.folder.rglob("*.*"))
    secrets = [text for each in (0.123456, 0.654321) for text in (str(each), struct.pack("f", each).hex())]
    assert judged.result.returncode == 1
    assert any(each in saved for each in secrets) == bool(words)


MISCOMPILED = """
def backend(graph, _inputs):
    for node in graph.graph.nodes:
        if IS_FAULTY and node.target == "sigmoid":
            node.target = "tanh"
    graph.recompile()
    return graph
class Gate(nn.Module):
    def forward(self, a):
        return a * a.sigmoid()
layers = [nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Dropout(0.1), nn.LayerNorm(WIDTH)) for _ in range(DEPTH)]
layers[1].append(Gate())
with torch.autocast("cpu"):
    result = torch.compile(nn.Sequential(*layers), backend=backend)(torch.randn(ROWS, WIDTH))
result.square().mean().backward()
"""


@pytest.mark.parametrize("sizes", [(3, 8, 4), (24, 256, 256)], ids=["by elements", "by norms"])
def test_miscompiled_model_with_dropout_is_narrowed_to_a_module(ulpfuzz, sizes):
    judged = judge(
        ulpfuzz, f"{model_parts.PRELUDE}IS_FAULTY, (DEPTH, WIDTH, ROWS) = True, {sizes}{MISCOMPILED}"
    )
    assert {tuple(each.modules) for each in judged.above_suspect} == {("1.3",)}
    assert "whose own steps are sigmoid, mul" in judged.above_suspect[0].summary
    assert ("of its norm" in judged.above_suspect[0].summary) == (sizes[0] > 3)


def test_jax_functions_outside_jit_pass_by_their_primitives(ulpfuzz):
    calls = "\n".join(f"differentiate(lambda a: {each})" for each in model_parts.JAX_FUNCTIONS)
    judged = judge(ulpfuzz, model_parts.JAX_PRELUDE + calls, target=JAX)
    assert (judged.above_suspect, judged.report["unjudged"], judged.result.returncode) == ([], [], 0)
    judged_apis = {each["api"] for each in judged.report["script"]["calls"]}
    assert {"jax.lax.gather", "jax.lax.scatter_add", "jax.lax.conv_general_dilated"} <= judged_apis


JAX_FAULTS = """
from jax.interpreters import mlir
mlir.register_lowering(lax.log1p_p, mlir.lower_fun(lambda a, **_: lax.log(a + 1.001), multiple_results=False))
@jax.custom_vjp
def cube(a):
    return a * a * a * jax.nn.softmax(a).sum(-1, keepdims=True)
cube.defvjp(lambda a: (cube(a), a), lambda a, grad: (grad * 2.99 * a * a,))
@jax.custom_vjp
def reversal(a):
    return a
reversal.defvjp(lambda a: (a, None), lambda _, grad: (-grad,))
def model(a):
    with jax.named_scope("Model"), jax.named_scope("block"):
        with jax.named_scope("act"):
            a = cube(reversal(a))
        return jnp.log1p(a * a)
WRAP(differentiate, static_argnums=0)(model)
"""


@pytest.mark.parametrize("wrap", ["lambda f, **_: f", "jax.jit"], ids=["eager", "jitted"])
def test_planted_faults_in_jax_are_blamed_on_their_scopes(ulpfuzz, wrap):
    judged = judge(ulpfuzz, f"{model_parts.JAX_PRELUDE}WRAP = {wrap}{JAX_FAULTS}", target=JAX)
    found = {(each.apis[0], each.modules[0]) for each in judged.above_suspect}
    assert found == {("jax.lax.log1p", "block"), ("jax.numpy.log1p", "block"), ("cube", "block.act")}
    assert [each["what"] for each in judged.report["unjudged"]] == ["reversal"]


TRACED_RULES = """
def rules(slope):
    @jax.custom_vjp
    def cube(a, table):
        return a * a * a * table["scale"][table["row"]]
    def backward(saved, grad):
        a, table = saved
        by_scale = jnp.zeros(2).at[table["row"]].add((grad * a**3).sum())
        return grad * slope * a * a * table["scale"][table["row"]], {"scale": by_scale, "row": None}
    cube.defvjp(lambda *args: (cube(*args), args), backward)
    @jax.custom_jvp
    def wave(a):
        return jnp.sin(3 * a)
    wave.defjvps(lambda tangent, _, a: tangent * slope * jnp.cos(3 * a))
    return lambda a: wave(a) + cube(a, {"scale": jnp.asarray([2.0, 0.5]), "row": jnp.asarray(1)})
def scanned(f):
    return lambda a: lax.scan(lambda total, row: (jnp.tanh(total + f(row)), total), a[0], a)[1]
for i, transform in enumerate((scanned, jax.vmap, jax.checkpoint, lambda f: jax.vmap(scanned(f)))):
    for slope in (3.0, 2.99):
        def model(a, f=transform(rules(slope))):
            with jax.named_scope("Model"), jax.named_scope(f"at{i}_{round(slope * 100)}"):
                return f(a)
        WRAP(differentiate, static_argnums=0)(model)
"""


@pytest.mark.parametrize("wrap", ["lambda f, **_: f", "lambda f, **k: jax.jit(lambda g: f(g), **k)"])
def test_custom_rules_that_see_only_tracers_are_judged(ulpfuzz, wrap):
    judged = judge(ulpfuzz, f"{model_parts.JAX_PRELUDE}WRAP = {wrap}{TRACED_RULES}", target=JAX)
    found = {(each.apis[0], module) for each in judged.above_suspect for module in each.modules}
    assert found == {(name, f"at{i}_299") for name in ("cube", "wave") for i in range(4)}
    assert judged.report["unjudged"] == []


OPTAX = """
import optax
weights = {"params": {"head": {"bias": x[0, 0, 0]}}}
def train(optimizer):
    state = optimizer.init(weights)
    for _ in range(2):
        _, state = optimizer.update(weights, state, weights)
warm = optax.warmup_cosine_decay_schedule(0.0, 0.1, 1, 4, 0.01)
joined = optax.join_schedules([optax.linear_schedule(0.1, 0.2, 1), optax.cosine_decay_schedule(0.2, 3)], [1])
for each in (
    optax.sgd(lambda _: 0.1, momentum=0.9, nesterov=True),
    optax.chain(optax.clip(0.5), optax.adam(warm, mu_dtype=jnp.bfloat16)),
    optax.chain(optax.clip_by_global_norm(0.1), optax.nadamw(joined, mask={"params": False})),
    optax.chain(optax.scale_by_adam(), optax.add_decayed_weights(0.1), optax.trace(0.5), optax.scale(-0.1)),
    optax.chain(optax.scale_by_schedule(optax.constant_schedule(0.5)), optax.scale_by_learning_rate(0.1)),
    optax.multi_transform({0: optax.lion(0.1), 1: optax.set_to_zero()}, {"params": 0}),
    optax.inject_hyperparams(optax.adagrad)(learning_rate=warm),
    optax.rmsprop(0.1, centered=True, momentum=0.5),
    optax.lamb(0.1, weight_decay=0.1),
    optax.yogi(optax.exponential_decay(0.1, 2, 0.5)),
):
    train(each)
print(warm(0), float(warm(3)), joined(1))
plain = optax.tree.bias_correction
optax.tree.bias_correction = lambda moment, decay, count: plain(moment, decay, count + 1)
train(optax.adamw(0.1))
adam = optax.adam(0.1)
lax.scan(lambda state, _: adam.update(weights, state)[::-1], adam.init(weights), length=2)
"""


def test_optax_update_is_held_to_its_formula(ulpfuzz):
    judged = judge(ulpfuzz, model_parts.JAX_PRELUDE + OPTAX, target=JAX)
    found = sorted((each.apis, each.modules) for each in judged.above_suspect)
    assert found == [(["optax.adam"], ["head"]), (["optax.adamw"], ["head"])]
    assert {each["what"] for each in judged.report["unjudged"]} == {"optax.yogi", "optax.exponential_decay"}
    assert {"optax.sgd", "optax.lamb", "optax.join_schedules"} <= {
        each["api"] for each in judged.report["script"]["calls"]
    }


TRAINING = model_parts.PRELUDE + "net, _ = train('SGD', steps=3)\nprint(net(x[0, :, :6]).sum().item())"


def diff(program, change):
    release = program.add_release(f"import torch\n{PLANTING}{change}")
    words = ("--out", "out", "--jobs", 1, "--calls", 2, "--record-on", NEW)
    return Campaign(program.folder / "out", program.run("diff", NEW, release, *words, "--", "-c", TRAINING))


def test_diff_finds_a_fault_that_only_the_scripts_own_run_meets(ulpfuzz):
    late = "import sys\ncalls = iter(range(10**9))\nis_script = lambda: sys.argv[0] == '-c'\n"
    compared = diff(
        ulpfuzz, late + "spoil('tanh', lambda y, _: y * 1.01 if is_script() and next(calls) == 7 else y)"
    )
    assert [(each.rank, each.apis, each.modules) for each in compared.above_suspect] == [
        ("regression", ["torch.tanh"], ["layers.1.1"])
    ]
    assert compared.report["script"]["runs"]["weights"] > 0


def test_diff_says_where_rounding_parts_the_runs(ulpfuzz):
    compared = diff(ulpfuzz, "spoil('tanh', lambda y, _: y.nextafter(y * 0))")
    runs = compared.report["script"]["runs"]
    assert (compared.result.returncode, runs["first"]["module"], runs["unexplained"]) == (
        0,
        "layers.0.1",
        None,
    )
    assert 0 < runs["outputs"] < 1e-5
    assert "Rounding explains every difference" in compared.result.stdout
