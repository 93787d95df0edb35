"""Small healthy pieces of training and inference scripts, which `judge` must pass with nothing unjudged."""

PRELUDE = """\
import threading
import torch
import torch.nn.functional as F
from torch import nn
torch.manual_seed(0)
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Sequential(nn.Linear(6, 6), nn.Tanh()) for _ in range(3))
        self.unused = nn.Linear(2, 2)
    def forward(self, x):
        for each in self.layers:
            x = each(x)
        return x
def train(kind, steps=2, dtype=torch.float32, **options):
    net = Net().to(dtype)
    optimizer = getattr(torch.optim, kind)(net.parameters(), lr=0.05, **options)
    for _ in range(steps):
        optimizer.zero_grad()
        net(torch.randn(4, 6, dtype=dtype)).square().mean().backward()
        optimizer.step()
    return net, optimizer
x = torch.randn(2, 5, 8)
padding = torch.arange(5) >= torch.tensor([[5], [3]])
"""

OPTIMIZERS = [
    "train('SGD')",
    "train('SGD', momentum=0.9, dampening=0.1, weight_decay=0.01, maximize=True, foreach=True)",
    "train('SGD', momentum=0.9, nesterov=True, fused=True)",
    "train('Adam', amsgrad=True, weight_decay=0.1, foreach=True)",
    "train('Adam', fused=True, betas=(0.3, 0.9999))",
    "train('AdamW', fused=True, maximize=True)",
    "train('AdamW', dtype=torch.bfloat16)",
    "train('AdamW', dtype=torch.float64, foreach=True)",
    "train('NAdam', steps=3, weight_decay=0.1, decoupled_weight_decay=True)",
    "train('RAdam', steps=7, weight_decay=0.1)",
    "train('Adamax', weight_decay=0.1)",
    "train('RMSprop', centered=True, momentum=0.5, foreach=True)",
    "train('Adagrad', lr_decay=0.1, initial_accumulator_value=0.5)",
    "train('Adadelta')",
    """\
net, optimizer = train('Adam', steps=1)
def closure():
    loss = net(x[0, :, :6]).sum()
    loss.backward()
    nn.utils.clip_grad_norm_(net.parameters(), 0.1, foreach=True)
    nn.utils.clip_grad_value_(net.parameters(), 0.01, foreach=True)
    return loss
assert optimizer.step(closure).grad_fn""",
    "torch._foreach_lerp_([x.clone()], [x * 2], 0.1); torch._foreach_addcdiv([x], [x], [x.exp()], 0.5)",
]
LAYERS = [
    """\
for layer in (nn.GRU(8, 8), nn.LSTM(8, 8, 2, dropout=0.1), nn.RNN(8, 8)):
    with torch.autocast("cpu"):
        twice = layer(layer(x)[0])[0]
    twice.float().square().sum().backward()""",
    """\
cell = nn.LSTMCell(8, 3)
with torch.autocast("cpu"):
    cell(x[0], cell(x[1]))[0].square().sum().backward()""",
    "nn.LSTMCell(8, 3)(x[0])[1].sum().backward()",
    "nn.MultiheadAttention(8, 2, batch_first=True)(x, x, x, key_padding_mask=padding)[0].sum().backward()",
    """\
for mode in ("sum", "mean", "max"):
    bags = nn.EmbeddingBag(9, 4, mode=mode, padding_idx=3, include_last_offset=mode == "sum")
    bags(torch.randint(9, (12,)), torch.tensor([0, 4, 4, 12])).square().sum().backward()""",
    """\
w, labels = torch.randn(30, 3, 6, requires_grad=True), torch.randint(1, 6, (3, 8))
F.ctc_loss(w.log_softmax(-1), labels, [30, 4, 21], [8, 8, 0], zero_infinity=True).backward()""",
    """\
w = torch.randn(2, 200, requires_grad=True)
torch.stft(w, 40, win_length=30, window=torch.hann_window(30), return_complex=True).abs().sum().backward()""",
    "nn.utils.parametrizations.weight_norm(nn.Conv1d(5, 2, 3))(x).square().sum().backward()",
    "w = x.clone().requires_grad_(); F.cosine_similarity(w[0, :, None], w[1], dim=-1).sum().backward()",
    "w = x.round().requires_grad_(); (w.topk(3).values.sum() + w.median(1).values.square().sum()).backward()",
    """\
w, out = x.clone().requires_grad_(), torch.zeros(2, 5, 8)
out[..., ::2] = w[..., :4].sin()
out[padding] = w[0, :2]
out[:, padding.long().flatten().unique()] = 0.5
out.repeat_interleave(torch.tensor([1, 2]), 0).square().sum().backward()""",
    """\
w, rnn = x.clone().requires_grad_(), nn.utils.rnn
packed = rnn.pack_sequence([w[0, :2], w[1]], enforce_sorted=False)
rnn.pad_packed_sequence(packed, total_length=6)[0].exp().sum().backward()""",
    "F.gumbel_softmax(x.clone().requires_grad_(), hard=True).cumsum(-1).sum().backward()",
    "nn.init.kaiming_normal_(torch.empty(4, 4)); nn.init.xavier_normal_(torch.empty(4, 4))",
    "sum(each.sum() for each in nn.LSTM(8, 4, 2, dropout=0.2, bidirectional=True)(x)[1]).backward()",
    "out, (h, c) = nn.LSTM(8, 6, proj_size=3, bias=False)(x); (out.sum() + c.square().sum()).backward()",
    "nn.GRU(8, 4, 2, dropout=0.2, batch_first=True)(x)[0].sum().backward()",
    "nn.RNN(8, 4, 3, nonlinearity='relu', dropout=0.1)(x)[0].sum().backward()",
    """\
packed = nn.utils.rnn.PackedSequence(torch.randn(7, 8), torch.tensor([3, 2, 2]))
nn.GRU(8, 4, bidirectional=True)(packed)[1].sum().backward()""",
    "with torch.autocast('cpu'): nn.LSTM(8, 8, 2, dropout=0.1)(x)[0].float().sum().backward()",
    "w = x.clone().requires_grad_(); torch.cat([-a for a in w.split([1, 2, 2, 3], 2)], 2).sum().backward()",
    "w = x.clone().requires_grad_(); torch.stack(w.unbind(1)).chunk(5)[1].exp().sum().backward()",
    "nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)(x).square().sum().backward()",
    """\
layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()
with torch.no_grad():
    layer(x, src_key_padding_mask=padding)
    nn.TransformerEncoder(layer, 2).eval()(x, src_key_padding_mask=padding)
with torch.inference_mode():
    layer.self_attn(x, x, x)""",
    "with torch.autocast('cpu'): nn.BatchNorm1d(5)(nn.Linear(8, 8)(x)).float().square().sum().backward()",
    "nn.Embedding(5, 3, padding_idx=-1)(torch.tensor([[4, 1, 1, 0]])).square().sum().backward()",
    """\
w, rows = x.clone().requires_grad_(), torch.tensor([[1], [-1]])
picks = [w[rows, :, [0, 7, 7]], w[:, rows, 2], w[padding], w[..., [1, 2], None], w[0, padding.nonzero()[0]]]
picks += [*w.tensor_split([2, 9], 1), w.masked_select(w > 0)]
sum(each.square().sum() for each in picks).backward()
torch.where(padding)""",
    "nn.init.trunc_normal_(torch.empty(100, 100), std=0.5, a=-1, b=0.25)",
    "torch.linalg.vector_norm(torch.randn(768, 21) @ torch.randn(21, 3072) * torch.randn(768, 1).exp())",
    "F.gelu(torch.linspace(-2.98, -2.97, 50_000))",
    "w = (torch.randn(64, 64) * 4).bfloat16().requires_grad_(); (w.tanh() * w.sigmoid()).sum().backward()",
    "F.max_pool2d(F.relu(torch.randn(2, 8, 32, 32, requires_grad=True).relu()), 3, 2).sum().backward()",
    """\
keys = nn.Linear(64, 64)(torch.randn(400, 64))
queries = torch.randn(400, 64) * torch.randn(400, 1).mul(3).exp() / 8
(queries @ keys.T).softmax(1)[:, :9].sum().backward()""",
    """\
a, b = torch.randn(12, 8, requires_grad=True), torch.randn(3, 8, 4, requires_grad=True)
torch._grouped_mm(a, b, torch.tensor([4, 4, 12], dtype=torch.int32)).square().sum().backward()""",
    "for _ in range(3): torch.ones(1 << 18).neg()",
    "thread = threading.Thread(target=train, args=('Adam',)); thread.start(); train('SGD'); thread.join()",
]
GRADIENTS = [
    """\
class Swish(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, scale):
        ctx.save_for_backward(x)
        ctx.scale = scale
        return x * x.sigmoid() * scale
    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        s = x.sigmoid()
        return grad * s * (1 + x * (1 - s)) * ctx.scale, None
Swish.apply(nn.Linear(8, 8)(x), 2.0).sum().backward()""",
    """\
@torch.library.custom_op("parts::cube", mutates_args=())
def cube(x: torch.Tensor) -> torch.Tensor:
    return x * x * x
cube.register_autograd(
    lambda ctx, grad: grad * 3 * ctx.saved_tensors[0] ** 2,
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
)
cube(nn.Linear(8, 8)(x)).sum().backward()""",
    """\
from torch.utils.checkpoint import checkpoint
for is_reentrant in (True, False):
    checkpoint(Net(), nn.Linear(8, 6)(x), use_reentrant=is_reentrant).sum().backward()""",
]
ALL = OPTIMIZERS + LAYERS + GRADIENTS

JAX_PRELUDE = """\
import jax, jax.numpy as jnp, numpy as np
from jax import lax
x = jnp.asarray(np.random.default_rng(0).normal(size=(2, 4, 6, 3)), jnp.float32)
rows = jnp.asarray([1, 3, 1, 7])
def differentiate(function):
    return jax.grad(lambda a: jnp.sum(jnp.square(function(a))))(x)
"""
# Each is a function of `a`, which runs under `jax.grad` and so outside any compiled function.
JAX_FUNCTIONS = [
    "jax.nn.softmax(jnp.einsum('bijc,bkjc->bik', a, a)) + jax.nn.gelu(a, approximate=False).mean()",
    "lax.conv_general_dilated(a, a[:, :2, :2], (2, 1), 'SAME', None, (1, 2), feature_group_count=2)",
    "lax.reduce_window(a, 0.0, lax.add, (1, 2, 3, 1), (1, 2, 1, 1), 'SAME')",
    "jnp.take(a, rows, 1, fill_value=0) + jnp.take_along_axis(a, jnp.argsort(a, 2), 2)",
    "a.at[:, rows].add(a * 2).at[0, 1].set(3.0)",
    "lax.pad(a, 0.5, [(0, 1, 0), (-1, 2, 1), (0, -2, 0), (1, 0, 2)]).cumsum(1) + lax.top_k(a, 2)[0].sum()",
    "jax.nn.softmax(jnp.eye(128, 500, dtype=jnp.bfloat16) * 9 + jnp.resize(a, 500).astype(jnp.bfloat16))",
    "lax.scan(lambda total, row: (jnp.tanh(total + row), total), a[0], a)[1]",
    "lax.cond(a.sum() > 0, jnp.sin, jnp.cos, lax.dynamic_slice(a, (0, 3, 1, 0), (2, 2, 2, 3)))",
]
