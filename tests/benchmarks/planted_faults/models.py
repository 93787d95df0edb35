"""The PyTorch models, and the few helpers that the scripts share."""

import os

import torch
from torch import nn
from torch.nn import functional as F

FAULT = os.environ.get("FAULT") == "1"
aten = torch.ops.aten
library = torch.library.Library("aten", "IMPL")
torch.set_num_threads(1)
torch.manual_seed(0)


def faulty_kernel(name):
    """Replaces a CPU kernel if FAULT is set. The replacement gets the true kernel as its first argument."""

    def register(replacement):
        if FAULT:
            kernel = torch.library.get_kernel(f"aten::{name}", "CPU")

            def run(keys, *args, **options):
                return replacement(lambda *a, **k: kernel.call_boxed(keys, *a, **k), *args, **options)

            library.impl(name, run, "CPU", with_keyset=True)
        return replacement

    return register


def disable_graph_caches():
    """Keeps faulty and healthy runs from sharing graphs, since the caches' keys do not cover a patch."""
    import torch._functorch.config
    import torch._inductor.config

    torch._inductor.config.fx_graph_cache = False
    torch._inductor.config.compile_threads = 1
    torch._functorch.config.enable_autograd_cache = False


def train(model, optimizer, steps=2, forward=None, autocast=False, clip=None):
    """Trains the model on its own random batches."""
    for step in range(steps):
        inputs, labels = model.batch()
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
            logits = (model if forward is None else forward)(*inputs)
        loss = F.cross_entropy(logits.float().flatten(0, -2), labels.flatten())
        loss.backward()
        if clip:
            nn.utils.clip_grad_norm_(model.parameters(), clip, foreach=True)
        optimizer.step()
        print(f"Step {step} has a loss of {loss.item():.7f}.")


def token_batch(vocabulary, length=12):
    tokens = torch.randint(vocabulary, (4, length + 1))
    return (tokens[:, :-1],), tokens[:, 1:]


class FeedForward(nn.Module):
    def __init__(self, width, hidden):
        super().__init__()
        self.up = nn.Linear(width, hidden)
        self.act = nn.GELU()
        self.down = nn.Linear(hidden, width)

    def forward(self, x):
        return self.down(self.act(self.up(x)))


class CausalAttention(nn.Module):
    def __init__(self, width, heads, dropout):
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.qkv = nn.Linear(width, 3 * width)
        self.proj = nn.Linear(width, width)

    def forward(self, x):
        q, k, v = self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4).unbind()
        y = F.scaled_dot_product_attention(q, k, v, dropout_p=self.dropout * self.training, is_causal=True)
        return self.proj(y.transpose(1, 2).flatten(2))


class GPTBlock(nn.Module):
    def __init__(self, width, heads, hidden, dropout):
        super().__init__()
        self.norm1 = nn.LayerNorm(width)
        self.attn = CausalAttention(width, heads, dropout)
        self.norm2 = nn.LayerNorm(width)
        self.mlp = FeedForward(width, hidden)
        self.drop = nn.Dropout(dropout)

    def forward(self, x):
        x = x + self.attn(self.norm1(x))
        return x + self.drop(self.mlp(self.norm2(x)))


class GPT(nn.Module):
    """A decoder whose blocks differ in their numbers of heads and their hidden widths."""

    def __init__(self, dropout=0.0):
        super().__init__()
        self.embed = nn.Embedding(97, 32)
        self.position = nn.Embedding(16, 32)
        sizes = [(2, 64), (4, 84), (8, 128)]
        self.blocks = nn.Sequential(*(GPTBlock(32, heads, hidden, dropout) for heads, hidden in sizes))
        self.norm = nn.LayerNorm(32)
        self.head = nn.Linear(32, 97)

    def forward(self, tokens):
        x = self.embed(tokens) + self.position(torch.arange(tokens.shape[1]))
        return self.head(self.norm(self.blocks(x)))

    def batch(self):
        return token_batch(97)


def rotate(x):
    half = x.shape[-1] // 2
    angles = torch.arange(x.shape[-2])[:, None] * 1000 ** (-torch.arange(half) / half)
    cos, sin, (a, b) = angles.cos().to(x.dtype), angles.sin().to(x.dtype), x.chunk(2, -1)
    return torch.cat([a * cos - b * sin, a * sin + b * cos], -1)


class GroupedAttention(nn.Module):
    def __init__(self, width, groups):
        super().__init__()
        self.q = nn.Linear(width, width, bias=False)
        self.k = nn.Linear(width, 12 * groups, bias=False)
        self.v = nn.Linear(width, 12 * groups, bias=False)
        self.proj = nn.Linear(width, width, bias=False)

    def forward(self, x):
        q, k, v = (layer(x).unflatten(-1, (-1, 12)).transpose(1, 2) for layer in (self.q, self.k, self.v))
        y = F.scaled_dot_product_attention(rotate(q), rotate(k), v, is_causal=True, enable_gqa=True)
        return self.proj(y.transpose(1, 2).flatten(2))


class SwiGLU(nn.Module):
    def forward(self, gate, up):
        return F.silu(gate) * up


class GatedFeedForward(nn.Module):
    def __init__(self, width, hidden):
        super().__init__()
        self.gate = nn.Linear(width, hidden, bias=False)
        self.up = nn.Linear(width, hidden, bias=False)
        self.act = SwiGLU()
        self.down = nn.Linear(hidden, width, bias=False)

    def forward(self, x):
        return self.down(self.act(self.gate(x), self.up(x)))


class LlamaBlock(nn.Module):
    def __init__(self, width, groups, hidden):
        super().__init__()
        self.norm1 = nn.RMSNorm(width, 1e-6)
        self.attn = GroupedAttention(width, groups)
        self.norm2 = nn.RMSNorm(width, 1e-6)
        self.mlp = GatedFeedForward(width, hidden)

    def forward(self, x):
        x = x + self.attn(self.norm1(x))
        return x + self.mlp(self.norm2(x))


class ScaledEmbedding(nn.Embedding):
    def reset_parameters(self):
        nn.init.normal_(self.weight, std=self.embedding_dim**-0.5)

    def forward(self, tokens):
        return super().forward(tokens) * self.embedding_dim**0.5


class Llama(nn.Module):
    """A decoder with rotary positions, grouped queries and gated feed-forward layers."""

    def __init__(self):
        super().__init__()
        self.embed = ScaledEmbedding(80, 48)
        self.blocks = nn.Sequential(LlamaBlock(48, 4, 64), LlamaBlock(48, 2, 96), LlamaBlock(48, 1, 112))
        self.norm = nn.RMSNorm(48, 1e-6)
        self.head = nn.Linear(48, 80, bias=False)

    def forward(self, tokens):
        return self.head(self.norm(self.blocks(self.embed(tokens))))

    def batch(self):
        return token_batch(80)


class MeanPool(nn.Module):
    def forward(self, x):
        return x.mean(1)


class Encoder(nn.Module):
    """A text classifier made of the library's own encoder layers."""

    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(60, 32, padding_idx=0)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(32, 4, hidden, batch_first=True) for hidden in (48, 64, 80)
        )
        self.pool = MeanPool()
        self.head = nn.Linear(32, 5)

    def forward(self, tokens):
        x = self.embed(tokens)
        for layer in self.layers:
            x = layer(x, src_key_padding_mask=tokens == 0)
        return self.head(self.pool(x))

    def batch(self, length=14):
        tokens = torch.randint(1, 60, (4, length))
        tokens[1, -3:] = tokens[3, -5:] = 0
        return (tokens,), torch.randint(5, (4,))


class Residual(nn.Module):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.act1 = nn.ReLU()
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.skip = nn.Conv2d(inputs, outputs, 1, stride, bias=False)
        self.act2 = nn.ReLU()

    def forward(self, x):
        return self.act2(self.skip(x) + self.bn2(self.conv2(self.act1(self.bn1(self.conv1(x))))))


class ResNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, 1, 1, bias=False), nn.BatchNorm2d(8), nn.ReLU())
        self.stages = nn.Sequential(Residual(8, 12, 1), Residual(12, 16, 2), Residual(16, 24, 2))
        self.pool = nn.AdaptiveAvgPool2d(1)
        self.head = nn.Linear(24, 10)

    def forward(self, images):
        return self.head(self.pool(self.stages(self.stem(images))).flatten(1))

    def batch(self):
        return (torch.randn(4, 3, 16, 16),), torch.randint(10, (4,))


class Separable(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.depthwise = nn.Conv2d(inputs, inputs, 3, padding=1, groups=inputs, bias=False)
        self.pointwise = nn.Conv2d(inputs, outputs, 1, bias=False)
        self.norm = nn.GroupNorm(4, outputs)
        self.act = nn.SiLU()

    def forward(self, x):
        return self.act(self.norm(self.pointwise(self.depthwise(x))))


class UNet(nn.Module):
    """A segmentation network of separable convolutions."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 8, 3, padding=1)
        self.pool1 = nn.MaxPool2d(2)
        self.down = Separable(8, 16)
        self.pool2 = nn.AvgPool2d(3, 2, 1, count_include_pad=False)
        self.middle = Separable(16, 24)
        self.grow2 = nn.Upsample(scale_factor=2, mode="bilinear")
        self.up = Separable(40, 12)
        self.grow1 = nn.Upsample(scale_factor=2, mode="bilinear")
        self.head = nn.Conv2d(20, 4, 1)

    def forward(self, images):
        fine = self.stem(images)
        coarse = self.down(self.pool1(fine))
        x = self.up(torch.cat([self.grow2(self.middle(self.pool2(coarse))), coarse], 1))
        return self.head(torch.cat([self.grow1(x), fine], 1)).permute(0, 2, 3, 1)

    def batch(self):
        return (torch.randn(2, 3, 16, 16),), torch.randint(4, (2, 16, 16))


class Tagger(nn.Module):
    """A sequence tagger with a bidirectional layer below a unidirectional one."""

    def __init__(self, cell):
        super().__init__()
        self.embed = nn.Embedding(50, 16)
        self.lower = cell(16, 24, batch_first=True, bidirectional=True)
        self.drop = nn.Dropout(0.1)
        self.upper = cell(48, 40, batch_first=True)
        self.head = nn.Linear(40, 7)

    def forward(self, tokens):
        return self.head(self.upper(self.drop(self.lower(self.embed(tokens))[0]))[0])

    def batch(self):
        return (torch.randint(50, (4, 8)),), torch.randint(7, (4, 8))


class Router(nn.Module):
    def __init__(self, width, experts):
        super().__init__()
        self.score = nn.Linear(width, experts, bias=False)

    def forward(self, x):
        scores, chosen = self.score(x).topk(2)
        return scores.softmax(-1), chosen


class Mixture(nn.Module):
    def __init__(self, width, hidden):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.router = Router(width, len(hidden))
        self.experts = nn.ModuleList(FeedForward(width, size) for size in hidden)

    def forward(self, x):
        tokens = self.norm(x).flatten(0, 1)
        weights, chosen = self.router(tokens)
        out = torch.zeros_like(tokens)
        for number, expert in enumerate(self.experts):
            rows, slots = torch.where(chosen == number)
            out = out.index_add(0, rows, expert(tokens[rows]) * weights[rows, slots, None])
        return x + out.view_as(x)


class MoE(nn.Module):
    """A language model with two layers of sparsely routed experts."""

    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(64, 32)
        self.attn = CausalAttention(32, 4, 0.0)
        self.layers = nn.Sequential(Mixture(32, [48, 48, 48, 48]), Mixture(32, [16, 16, 24, 24, 40, 56]))
        self.head = nn.Linear(32, 64)

    def forward(self, tokens):
        x = self.embed(tokens)
        return self.head(self.layers(x + self.attn(x)))

    def batch(self):
        return token_batch(64)


class Dense(nn.Module):
    def __init__(self, inputs, outputs, act):
        super().__init__()
        self.linear = nn.Linear(inputs, outputs)
        self.norm = nn.LayerNorm(outputs)
        self.act = act

    def forward(self, x):
        return self.act(self.norm(self.linear(x)))


class MLP(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            Dense(20, 64, nn.ReLU()), Dense(64, 160, nn.Tanh()), Dense(160, 48, nn.SiLU())
        )
        self.head = nn.Linear(48, 6)

    def forward(self, x):
        return self.head(self.layers(x))

    def batch(self):
        return (torch.randn(33, 20),), torch.randint(6, (33,))


class Recommender(nn.Module):
    def __init__(self):
        super().__init__()
        self.history = nn.EmbeddingBag(200, 16, mode="mean")
        self.tags = nn.EmbeddingBag(30, 8, mode="sum")
        self.bottom = nn.Sequential(nn.Linear(6, 16), nn.ReLU())
        self.top = nn.Sequential(nn.Linear(40, 32), nn.ReLU(), nn.Linear(32, 2))

    def forward(self, history, tags, dense):
        return self.top(torch.cat([self.history(history), self.tags(tags), self.bottom(dense)], -1))

    def batch(self):
        inputs = torch.randint(200, (16, 9)), torch.randint(30, (16, 3)), torch.randn(16, 6)
        return inputs, torch.randint(2, (16,))
