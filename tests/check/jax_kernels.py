"""JAX references, with sound kernels and kernels that have a planted fault."""

import jax
import jax.numpy as jnp
from jax.experimental import pallas


def softmax(x):
    return jax.nn.softmax(x)


def launched(body):
    def kernel(x):
        def rows(source, out):
            out[...] = body(source[...])

        return pallas.pallas_call(rows, out_shape=jax.ShapeDtypeStruct(x.shape, x.dtype), interpret=True)(x)

    return kernel


pallas_softmax = launched(
    lambda x: (e := jnp.exp(x - x.max(-1, keepdims=True))) * (1 / e.sum(-1, keepdims=True))
)
pallas_softmax_with_no_maximum = launched(lambda x: jnp.exp(x) / jnp.exp(x).sum(-1, keepdims=True))


def softmax_with_a_wrong_gradient(x):
    e = jnp.exp(x - x.max(-1, keepdims=True))
    return e / jax.lax.stop_gradient(e.sum(-1, keepdims=True))
