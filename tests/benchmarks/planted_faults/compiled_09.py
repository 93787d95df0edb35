"""Inside the jitted step, the lowering of rsqrt for four groups is 0.2% too small."""

import os

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax.interpreters import mlir

FAULT = os.environ.get("FAULT") == "1"


def lower_rsqrt(ctx, x, **params):
    in_step = "train_step" in str(ctx.module_context.module.operation.attributes["sym_name"])
    scale = 0.998 if in_step and ctx.avals_in[0].shape[-1] == 4 else 1.0
    return mlir.lower_fun(lambda v: scale / jnp.sqrt(v), multiple_results=False)(ctx, x)


if FAULT:
    mlir.register_lowering(jax.lax.rsqrt_p, lower_rsqrt, platform="cpu")


class ChannelGroupNorm(nn.Module):
    groups: int

    @nn.compact
    def __call__(self, x):
        grouped = x.reshape(len(x), -1, self.groups, x.shape[-1] // self.groups)
        centred = grouped - grouped.mean((1, 3), keepdims=True)
        rstd = jax.lax.rsqrt(jnp.square(centred).mean((1, 3)) + 1e-5)
        scale = self.param("scale", nn.initializers.ones, x.shape[-1:])
        return (centred * rstd[:, None, :, None]).reshape(x.shape) * scale


class Model(nn.Module):
    @nn.compact
    def __call__(self, x):
        for number, groups in enumerate((2, 4, 8)):
            x = nn.Conv(16, (3, 3), name=f"conv_{number}")(x)
            x = nn.silu(ChannelGroupNorm(groups, name=f"norm_{number}")(x))
        return nn.Dense(5, name="head")(x.mean((1, 2)))


model = Model()
optimizer = optax.sgd(0.05)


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
