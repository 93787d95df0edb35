"""One training step of a Flax transformer. The hub has no weights for a model that Flax alone defines.

Usage: flax_step.py [compiled] [autocast]. With autocast, each layer computes in bfloat16.
"""

import sys

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

DTYPE = jnp.bfloat16 if "autocast" in sys.argv else jnp.float32


class Block(nn.Module):
    @nn.compact
    def __call__(self, x, mask):
        attention = nn.MultiHeadDotProductAttention(4, dtype=DTYPE, dropout_rate=0.1, deterministic=False)
        x = x + attention(nn.LayerNorm(dtype=DTYPE)(x), mask=mask)
        hidden = nn.gelu(nn.Dense(512, dtype=DTYPE)(nn.LayerNorm(dtype=DTYPE)(x)))
        return x + nn.Dropout(0.1, deterministic=False)(nn.Dense(128, dtype=DTYPE)(hidden))


class Transformer(nn.Module):
    @nn.compact
    def __call__(self, ids):
        x = nn.Conv(128, (3,), padding="CAUSAL", dtype=DTYPE)(nn.Embed(1000, 128, dtype=DTYPE)(ids))
        for _ in range(4):
            x = Block()(x, nn.make_causal_mask(ids))
        return nn.Dense(1000, dtype=DTYPE)(nn.LayerNorm(dtype=DTYPE)(x))


model = Transformer()
optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(1e-4))
ids = jax.random.randint(jax.random.key(0), (4, 33), 0, 1000)
weights = model.init(jax.random.key(1), ids[:, :-1])


def loss_of(weights, ids, key):
    logits = model.apply(weights, ids[:, :-1], rngs={"dropout": key}).astype(jnp.float32)
    return optax.softmax_cross_entropy_with_integer_labels(logits, ids[:, 1:]).mean()


def step(weights, state, ids, key):
    loss, gradients = jax.value_and_grad(loss_of)(weights, ids, key)
    updates, state = optimizer.update(gradients, state, weights)
    return optax.apply_updates(weights, updates), state, loss


run = jax.jit(step) if "compiled" in sys.argv else step
print("loss", run(weights, optimizer.init(weights), ids, jax.random.key(2))[2])
