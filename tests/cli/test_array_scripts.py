"""JAX's and TensorFlow's indexing, variables and derivatives are held to true values."""

import math

import pytest

from support.campaign import Campaign
from support.targets import JAX, TENSORFLOW

# Each script is sound up to the line that says so, and then plants its faults.
PLANTING = "# Faults.\n"
OF_JAX = """
import jax, jax.numpy as jnp
x, i = jnp.array([0.5, 1.5, 2.0]), jnp.array([1, 0, 1])
x[i]; x[::-1]; x.at[i].add(x); x.at[i].set(x); x.at[1:].mul(3); abs(x); i << 1
jax.grad(lambda a: (a**a).sum())(x)
jax.vjp(jnp.log, x)[1](x)
jax.vmap(jnp.exp)(x)
jax.scipy.special.dawsn(jnp.float32(1))
jax.scipy.special.betainc(2.0, 3.0, 0.25)
jax.scipy.stats.gamma.sf(2.0, 3.0)
# Faults.
from jax.interpreters import ad
ad.defjvp(jax.lax.cosh_p, lambda g, a: g * jax.lax.cosh(a))
ad.defjvp(jax.lax.sinh_p, lambda g, a: g * jax.lax.sinh(a))
type(x.at[i]).max = type(x.at[i]).min
jax.grad(jnp.cosh)(1.0)
jax.jvp(lambda a: jnp.sinh(a), (x,), (x,))
x.at[i].max(1.0)
"""
OF_TENSORFLOW = """
import tensorflow as tf
x, i = tf.constant([0.5, 1.5, 2.0]), tf.constant([1, 0, 1])
v = tf.Variable(x)
x[x > 1]; abs(x); (x > 1) & (x < 2); i / 2
v.assign_add(x); v[1:].assign(x[:2]); v.scatter_mul(tf.IndexedSlices(x, i))
with tf.GradientTape() as tape:
    y = tf.reduce_sum(tf.math.log(v[::-1]) * x)
tape.gradient(y, v)
with tf.autodiff.ForwardAccumulator(x, x) as accumulator:
    y = tf.exp(x[1:]) * x[:2]
accumulator.jvp(y)
tf.math.special.dawsn(1.0)
tf.math.special.spence(0.5)
tf.nn.l2_loss(x)
# Faults.
from tensorflow.python.framework import ops
ops._gradient_registry._registry["Cosh"]["type"] = lambda op, g: g * tf.raw_ops.Cosh(x=op.inputs[0])
type(v).assign_sub = type(v).assign_add
w = tf.Variable(1.0)
with tf.GradientTape() as tape:
    y = tf.cosh(w)
tape.gradient(y, w)
with tf.autodiff.ForwardAccumulator(w, tf.constant(1.0)) as accumulator:
    tf.math.cosh(w)
v.assign_sub(x)
doubled = tf.function(lambda a: a + a)
with tf.GradientTape() as tape:
    y = doubled(w)
tape.gradient(y, w)
"""
DAWSON_AT_1 = 0.5380795069127684


def judged(program, target, script):
    """The calls before the faults, those after them, and the gaps that are no calls."""
    result = program.run("judge", "--out", "out", "--target", target, "-c", script)
    assert result.returncode == 1, result.stderr
    report = Campaign(program.folder / "out", result).report["script"]
    last_sound = script.partition(PLANTING)[0].count("\n")
    sound = [each for each in report["calls"] if int(each["sources"][0].rpartition(":")[2]) <= last_sound]
    assert [each for each in sound if each["verdict"] not in ("exact", "rounding")] == []
    wrong = [each for each in report["calls"] if each["verdict"] == "wrong"]
    return sound, wrong, {each["api"] for each in report["passed_over"]}


def true_value(calls, api):
    return float(next(each["element"]["expected"] for each in calls if each["api"] == api))


def names(calls, *, is_derivative):
    return {each["api"] for each in calls if bool(each["gradient_by"]) == is_derivative}


def test_jax(ulpfuzz):
    sound, wrong, gaps = judged(ulpfuzz, JAX, OF_JAX)
    assert gaps == set()
    indexing = {f"jax.Array.{each}" for each in ("__getitem__", "at.add", "at.set", "at.mul")}
    assert names(sound, is_derivative=False) >= {*indexing, "jax.numpy.absolute", "jax.numpy.exp"}
    assert names(sound, is_derivative=True) >= {"jax.numpy.power", "jax.numpy.log"}
    assert true_value(sound, "jax.scipy.special.dawsn") == pytest.approx(DAWSON_AT_1)
    assert true_value(sound, "jax.scipy.special.betainc") == pytest.approx(67 / 256)
    assert true_value(sound, "jax.scipy.stats.gamma.sf") == pytest.approx(5 * math.exp(-2))
    assert names(wrong, is_derivative=True) == {"jax.numpy.cosh", "jax.numpy.sinh"}
    assert names(wrong, is_derivative=False) == {"jax.Array.at.max"}
    assert true_value(wrong, "jax.numpy.cosh") == pytest.approx(math.sinh(1) / 2)


def test_tensorflow(ulpfuzz):
    sound, wrong, gaps = judged(ulpfuzz, TENSORFLOW, OF_TENSORFLOW)
    assert gaps == {"tf.function"}
    writes = {f"tf.Variable.{each}" for each in ("assign_add", "__getitem__.assign", "scatter_mul")}
    assert names(sound, is_derivative=False) >= {*writes, "tf.Tensor.__getitem__", "tf.math.logical_and"}
    assert names(sound, is_derivative=True) == {"tf.math.log", "tf.math.multiply", "tf.reduce_sum", "tf.exp"}
    assert true_value(sound, "tf.math.special.dawsn") == pytest.approx(DAWSON_AT_1)
    spence = math.pi**2 / 12 - math.log(2) ** 2 / 2
    assert true_value(sound, "tf.math.special.spence") == pytest.approx(spence)
    assert true_value(sound, "tf.nn.l2_loss") == 3.25
    assert names(wrong, is_derivative=True) == {"tf.cosh", "tf.math.cosh"}
    assert names(wrong, is_derivative=False) == {"tf.Variable.assign_sub"}
    assert true_value(wrong, "tf.cosh") == true_value(wrong, "tf.math.cosh") == pytest.approx(math.sinh(1))
