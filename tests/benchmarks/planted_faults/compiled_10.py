"""The lowering of tanh for arrays of 20 columns saturates at 0.9."""

import os

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax.interpreters import mlir

FAULT = os.environ.get("FAULT") == "1"


def lower_tanh(ctx, x, **params):
    limit = 0.9 if ctx.avals_in[0].shape[-1] == 20 else 1.0

    def tanh(v):
        e = jnp.expm1(2 * jnp.clip(v, -20, 20))
        return jnp.clip(e / (e + 2), -limit, limit)

    return mlir.lower_fun(tanh, multiple_results=False)(ctx, x)


if FAULT:
    mlir.register_lowering(jax.lax.tanh_p, lower_tanh, platform="cpu")


class Experts(nn.Module):
    hidden: int

    @nn.compact
    def __call__(self, x):
        up = self.param("up", nn.initializers.normal(0.2), (4, 24, self.hidden))
        down = self.param("down", nn.initializers.normal(0.2), (4, self.hidden, 24))
        return jnp.einsum("beh,ehd->bed", jnp.tanh(jnp.einsum("bd,edh->beh", x, up)), down)


class Mixture(nn.Module):
    hidden: int

    @nn.compact
    def __call__(self, x):
        h = nn.LayerNorm(name="norm")(x)
        weights = nn.softmax(nn.Dense(4, name="router")(h))
        return x + (weights[..., None] * Experts(self.hidden, name="experts")(h)).sum(1)


class Model(nn.Module):
    @nn.compact
    def __call__(self, x):
        x = Mixture(20, name="layer_1")(Mixture(32, name="layer_0")(nn.Dense(24, name="embed")(x)))
        return nn.Dense(5, name="head")(x)


model = Model()
optimizer = optax.adam(1e-3)


def loss_of(params, x, labels):
    return optax.softmax_cross_entropy_with_integer_labels(model.apply(params, x), labels).mean()


@jax.jit
def train_step(params, state, x, labels):
    loss, grads = jax.value_and_grad(loss_of)(params, x, labels)
    updates, state = optimizer.update(grads, state, params)
    return optax.apply_updates(params, updates), state, loss, grads


inputs = jax.random.normal(jax.random.key(0), (2, 16, 12))
targets = jax.random.randint(jax.random.key(1), inputs.shape[:2], 0, 5)
params = initial = jax.jit(model.init)(jax.random.key(2), inputs[0])
state = optimizer.init(params)
for step in range(2):
    params, state, loss, grads = train_step(params, state, inputs[step], targets[step])
    print(f"Step {step} has a loss of {loss:.7f}.")
