"""For four heads, the custom gradient of softmax subtracts a row term that is 1% too small."""

import os

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

FAULT = os.environ.get("FAULT") == "1"


@jax.custom_vjp
def softmax(x):
    return jax.nn.softmax(x)


def softmax_forward(x):
    p = jax.nn.softmax(x)
    return p, p


def softmax_backward(p, grad):
    row = (p * grad).sum(-1, keepdims=True)
    if FAULT and p.shape[1] == 4:
        row = 0.99 * row
    return (p * (grad - row),)


softmax.defvjp(softmax_forward, softmax_backward)


class Softmax(nn.Module):
    def __call__(self, x):
        return softmax(x)


class Attention(nn.Module):
    heads: int

    @nn.compact
    def __call__(self, x):
        qkv = nn.DenseGeneral((3, self.heads, 8), name="qkv")(x)
        scores = jnp.einsum("bqhd,bkhd->bhqk", qkv[:, :, 0], qkv[:, :, 1]) / 8**0.5
        y = jnp.einsum("bhqk,bkhd->bqhd", Softmax(name="softmax")(scores), qkv[:, :, 2])
        return nn.DenseGeneral(32, (-2, -1), name="proj")(y)


class Block(nn.Module):
    heads: int

    @nn.compact
    def __call__(self, x):
        x = x + Attention(self.heads, name="attn")(nn.LayerNorm(name="norm1")(x))
        return x + nn.Dense(32, name="down")(nn.gelu(nn.Dense(64, name="up")(nn.LayerNorm(name="norm2")(x))))


class Model(nn.Module):
    @nn.compact
    def __call__(self, x):
        x = Block(4, name="block_1")(Block(2, name="block_0")(nn.Dense(32, name="embed")(x)))
        return nn.Dense(5, name="head")(x.mean(1))


model = Model()
optimizer = optax.sgd(0.05, momentum=0.9)


def loss_of(params, x, labels):
    return optax.softmax_cross_entropy_with_integer_labels(model.apply(params, x), labels).mean()


@jax.jit
def train_step(params, state, x, labels):
    loss, grads = jax.value_and_grad(loss_of)(params, x, labels)
    updates, state = optimizer.update(grads, state, params)
    return optax.apply_updates(params, updates), state, loss, grads


inputs = jax.random.normal(jax.random.key(0), (2, 4, 10, 12))
targets = jax.random.randint(jax.random.key(1), inputs.shape[:2], 0, 5)
params = initial = jax.jit(model.init)(jax.random.key(2), inputs[0])
state = optimizer.init(params)
for step in range(2):
    params, state, loss, grads = train_step(params, state, inputs[step], targets[step])
    print(f"Step {step} has a loss of {loss:.7f}.")
