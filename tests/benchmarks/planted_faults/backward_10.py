"""For 24 channels, the custom gradient of a linear recurrence applies each decay one step too early."""

import os

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

FAULT = os.environ.get("FAULT") == "1"


def run(decay, x, reverse=False):
    def step(h, pair):
        h = pair[0] * h + pair[1]
        return h, h

    return jax.lax.scan(step, jnp.zeros_like(x[0]), (decay, x), reverse=reverse)[1]


@jax.custom_vjp
def recurrence(decay, x):
    return run(decay, x)


def recurrence_forward(decay, x):
    h = run(decay, x)
    return h, (decay, h)


def recurrence_backward(saved, grad):
    decay, h = saved
    following = decay if FAULT and h.shape[-1] == 24 else jnp.roll(decay, -1, 0)
    total = run(following, grad, reverse=True)
    return total * jnp.concatenate([jnp.zeros_like(h[:1]), h[:-1]]), total


recurrence.defvjp(recurrence_forward, recurrence_backward)


class Scan(nn.Module):
    def __call__(self, decay, x):
        return recurrence(decay.swapaxes(0, 1), x.swapaxes(0, 1)).swapaxes(0, 1)


class MinimalGRU(nn.Module):
    width: int

    @nn.compact
    def __call__(self, x):
        decay = nn.sigmoid(nn.Dense(self.width, name="gate")(x))
        return Scan(name="scan")(decay, (1 - decay) * nn.Dense(self.width, name="candidate")(x))


class Model(nn.Module):
    @nn.compact
    def __call__(self, x):
        x = MinimalGRU(32, name="layer_1")(MinimalGRU(24, name="layer_0")(x))
        return nn.Dense(5, name="head")(x.mean(1))


model = Model()
optimizer = optax.adam(1e-3)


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
