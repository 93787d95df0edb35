"""Scripts in which nothing is wrong. `judge` must fail none, and should leave few incomplete."""

PRELUDE = "import torch\nfrom torch import nn\nfrom torch.nn import functional as F\ntorch.manual_seed(0)\n"

CALLS = [
    "torch.randn(5).exp()",
    "torch.softmax(torch.randn(4, 9), -1)",
    "torch.randn(64, 256) @ torch.randn(256, 64)",
    "(torch.randn(16, 64).bfloat16() @ torch.randn(64, 16).bfloat16()).float().sum().item()",
    "torch.randn(100).sum()",
    "torch.randn(6, 7).sort(-1)",
    "torch.randn(6, 7).topk(2)",
    "torch.randn(6, 7).max(1)",
    "torch.linalg.solve(torch.randn(4, 4) + 4 * torch.eye(4), torch.randn(4))",
    "torch.linalg.svd(torch.randn(4, 3))",
    "torch.fft.rfft(torch.randn(16))",
    "torch.einsum('ij,jk->ik', torch.randn(3, 4), torch.randn(4, 2))",
    "torch.cat([torch.ones(2), torch.arange(3.0)])[1:4]",
    "x = torch.zeros(3, 4); x[1] = 2; x[:, 2:] += 1; print(x.T.contiguous())",
    "torch.randn(4, 5)[torch.tensor([0, 2])]",
    "F.cross_entropy(torch.randn(4, 5), torch.tensor([0, 1, 2, 3]))",
    "F.scaled_dot_product_attention(*torch.randn(3, 1, 2, 16, 8).unbind(), is_causal=True)",
    "F.scaled_dot_product_attention(*torch.randn(3, 1, 2, 64, 32).bfloat16().unbind())",
    "torch.softmax(torch.tensor([1.0, 2.0, 3.0, torch.finfo(torch.float32).min]), 0)",
    "x = torch.randn(4); torch.testing.assert_close(x.sin(), x.sin()); assert torch.allclose(x, x)",
    "x = torch.randn(3, requires_grad=True); (x * x).sin().sum().backward(); print(x.grad)",
    "x = torch.randn(3, requires_grad=True); torch.autograd.grad(x.tanh().mean(), x)",
    "x = torch.randn(2, 6, requires_grad=True); a, b, c = x.chunk(3, -1); (a * b + c).sum().backward()",
    "import numpy as np; torch.from_numpy(np.ones(3)).log1p().numpy()",
]

# Each with its input.
LAYERS = {
    "nn.Linear(8, 4)": "torch.randn(3, 8)",
    "nn.Sequential(nn.Linear(8, 16), nn.GELU(), nn.Linear(16, 2))": "torch.randn(2, 3, 8)",
    "nn.Sequential(nn.Linear(8, 16), nn.ReLU(inplace=True), nn.Dropout(0.1), nn.Linear(16, 2))": (
        "torch.randn(3, 8)"
    ),
    "nn.Conv1d(2, 3, 3)": "torch.randn(2, 2, 9)",
    "nn.Sequential(nn.Conv2d(2, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2))": (
        "torch.randn(2, 2, 8, 8)"
    ),
    "nn.Sequential(nn.ConvTranspose2d(2, 2, 2, 2), nn.AdaptiveAvgPool2d(1), nn.Flatten())": (
        "torch.randn(2, 2, 4, 4)"
    ),
    "nn.BatchNorm1d(4)": "torch.randn(6, 4)",
    "nn.LayerNorm(8)": "torch.randn(3, 8)",
    "nn.GroupNorm(2, 4)": "torch.randn(2, 4, 5)",
    "nn.RMSNorm(8)": "torch.randn(3, 8)",
    "nn.Embedding(10, 4)": "torch.randint(10, (2, 3))",
    "nn.Sequential(nn.Linear(4, 4), nn.SiLU(), nn.Tanh(), nn.LogSoftmax(-1))": "torch.randn(3, 4)",
    "nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)": "torch.randn(2, 5, 8)",
    "nn.TransformerEncoderLayer(8, 2, 16, dropout=0.0)": "torch.randn(5, 2, 8)",
    "nn.LSTM(4, 4)": "torch.randn(3, 2, 4)",
    "nn.GRU(4, 4)": "torch.randn(3, 2, 4)",
    "nn.LSTM(3, 5, 2, batch_first=True, bidirectional=True)": "torch.randn(2, 4, 3)",
    "nn.RNN(4, 4)": "torch.randn(3, 2, 4)",
}
RUN = "layer = {layer}\nx = {x}\ny = layer(x)\ny = y[0] if isinstance(y, tuple) else y\n"
STEP = """\
model = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 3))
optimizer = torch.optim.{optimizer}
for _ in range(2):
    optimizer.zero_grad()
    with torch.autocast("cpu", enabled={is_cast}):
        loss = F.cross_entropy(model(torch.randn(4, 8)), torch.randint(3, (4,)))
    loss.backward()
    optimizer.step()
print(loss.item())
"""
PROGRAMS = [
    *(RUN.format(layer=layer, x=x) + "y.sum().backward()" for layer, x in LAYERS.items()),
    "x = torch.randn(5, 2, 8)\nnn.MultiheadAttention(8, 2)(x, x, x)[0].square().mean().backward()",
    "with torch.no_grad(): nn.Sequential(nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4))"
    ".eval()(torch.randn(1, 2, 6, 6))",
    STEP.format(optimizer="SGD(model.parameters(), 0.1, momentum=0.9)", is_cast=False),
    STEP.format(optimizer="AdamW(model.parameters())", is_cast=False),
    STEP.format(optimizer="Adam(model.parameters())", is_cast=True),
    "torch.compile(lambda x: x.sin() * 2 + 1)(torch.randn(8))",
    "with torch.no_grad(): torch.compile(nn.Sequential(nn.Linear(8, 8), nn.ReLU()))(torch.randn(2, 8))",
]

OF_OTHER_LIBRARIES = {
    "numpy": [
        "import numpy as np; x = np.linspace(0, 1, 6).reshape(2, 3); "
        "print((np.exp(x) * 2 - 1).sum(), x[0], x.T)",
        "import numpy as np; x = np.random.default_rng(0).normal(size=(3, 3)); x += 1; print(x @ x > 0)",
        "import numpy as np; x = np.ones(3, np.float32); "
        "np.testing.assert_allclose(np.sqrt(x).astype(float), 1)",
    ],
    "scipy": ["import numpy as np, scipy.special; print(scipy.special.expit(np.linspace(-1, 1, 5)))"],
    "jax": [
        "import jax.numpy as jnp; x = jnp.arange(6.0).reshape(2, 3); "
        "print((jnp.exp(x) * 2).sum(), x[0].tolist())",
        "import jax; x = jax.random.normal(jax.random.key(0), (4,)); print(float(jax.nn.softmax(x)[0]))",
        "import jax, jax.numpy as jnp; print(jax.jit(lambda x: jnp.sin(x) + 1)(jnp.ones(3, jnp.float32)))",
    ],
    "tensorflow": [
        "import tensorflow as tf; x = tf.constant([1.0, 2.0]); print((tf.math.exp(x) * 2).numpy(), x[0])",
        "import tensorflow as tf; print(tf.nn.softmax(tf.random.normal([2, 3])))",
    ],
}

# No description covers a call in each of these, so they are incomplete.
UNDESCRIBED = [
    OF_OTHER_LIBRARIES["jax"][0],
    OF_OTHER_LIBRARIES["tensorflow"][1],
]
