"""Optax rounds Adam's decay rates to float16 in the bias correction, which changes each update by 1%."""

import os

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

FAULT = os.environ.get("FAULT") == "1"

true_correction = optax.tree.bias_correction


def bias_correction(moment, decay, count):
    return true_correction(moment, jnp.float16(decay).astype(jnp.float32), count)


if FAULT:
    optax.tree.bias_correction = bias_correction


class Model(nn.Module):
    @nn.compact
    def __call__(self, x):
        x = nn.avg_pool(nn.relu(nn.Conv(8, (3, 3), name="conv_0")(x)), (2, 2), (2, 2))
        x = nn.relu(nn.Conv(16, (3, 3), name="conv_1")(x)).reshape(len(x), -1)
        return nn.Dense(5, name="head")(nn.relu(nn.Dense(32, name="hidden")(x)))


model = Model()
optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(1e-3))


def loss_of(params, x, labels):
    return optax.softmax_cross_entropy_with_integer_labels(model.apply(params, x), labels).mean()


@jax.jit
def train_step(params, state, x, labels):
    loss, grads = jax.value_and_grad(loss_of)(params, x, labels)
    updates, state = optimizer.update(grads, state, params)
    return optax.apply_updates(params, updates), state, loss, grads


inputs = jax.random.normal(jax.random.key(0), (2, 4, 8, 8, 3))
targets = jax.random.randint(jax.random.key(1), inputs.shape[:2], 0, 5)
params = initial = jax.jit(model.init)(jax.random.key(2), inputs[0])
state = optimizer.init(params)
for step in range(2):
    params, state, loss, grads = train_step(params, state, inputs[step], targets[step])
    print(f"Step {step} has a loss of {loss:.7f}.")
