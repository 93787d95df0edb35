"""Recomputes the element that one reproducer asserts on. Run by audit.py, in the target's Python.

Elementwise ops go to mpmath at 800 digits. Any other call is made again on contiguous float64 copies
and with no out=, which is another kernel only if the reproducer used a narrower dtype, a layout or out=.
Exits 0 if the result bears the finding out.
"""

import cmath
import math
import re
import sys
import textwrap
from pathlib import Path

import mpmath as mp
import torch
from second_slope import widened

mp.mp.dps = 800


def at_limits(function, up, down):
    return lambda x: {mp.inf: up, -mp.inf: down}[x] if mp.isinf(x) else function(x)


def exponential_unit(x, alpha=1, width=1):
    return x if x > 0 else alpha * mp.expm1(x / width)


def truncated_remainder(a, b):
    return mp.sign(a) * mp.fmod(abs(a), abs(b))


SHARED_NAMES = "exp expm1 log log1p sqrt sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh erf erfc"
FORMULAS = {name: getattr(mp, name) for name in SHARED_NAMES.split()} | {
    "bessel_j0": at_limits(mp.j0, 0, 0),
    "bessel_j1": at_limits(mp.j1, 0, 0),
    "celu": lambda x, alpha: exponential_unit(x, alpha, alpha),
    "digamma": mp.digamma,
    "div": lambda a, b: a / b,
    "elu": exponential_unit,
    "floor_divide": lambda a, b: mp.floor(a / b),
    "erfinv": mp.erfinv,
    "fmod": truncated_remainder,
    "gcd": lambda a, b: math.gcd(int(a), int(b)),
    "gelu": at_limits(lambda x: x * mp.ncdf(max(min(x, 100), -100)), mp.inf, 0),
    "i0": at_limits(lambda x: mp.besseli(0, x), mp.inf, mp.inf),
    "i0e": lambda x: mp.besseli(0, x) * mp.exp(-abs(x)),
    "i1": at_limits(lambda x: mp.besseli(1, x), mp.inf, -mp.inf),
    "lgamma": lambda x: mp.re(mp.loggamma(x)),
    "ndtr": mp.ncdf,
    "reciprocal": lambda x: 1 / x,
    "remainder": mp.fmod,
    "rsqrt": lambda x: 1 / mp.sqrt(x),
    "selu": lambda x: mp.mpf("1.0507009873554804934") * exponential_unit(x, mp.mpf("1.6732632423543772848")),
    "sigmoid": mp.sigmoid,
    "trigamma": lambda x: mp.inf if x <= 0 and mp.isint(x) else mp.psi(1, x),
}


def exact(value):
    """A zero part becomes a tiny one of its sign, which picks the side of a branch cut as C does."""
    if not isinstance(value, complex):
        return mp.mpf(value)
    return mp.mpc(*(part or math.copysign(1, part) * mp.mpf(10) ** -700 for part in (value.real, value.imag)))


def by_mpmath(formula, call, inputs, pick):
    def elementwise(*operands, **keywords):
        # A leading integer is polygamma's order.
        values = [
            torch.tensor(each, dtype=torch.float64) if isinstance(each, float) else each for each in operands
        ]
        values = values[1:] if isinstance(values[0], int) else values
        picked = [exact(pick(each)) for each in torch.broadcast_tensors(*map(torch.as_tensor, values))]
        return formula(*picked, *([keywords["alpha"]] if "alpha" in keywords else []))

    method = re.fullmatch(r"(\w+)\.\w+\((.*)\)", call)
    is_method = method and method[1] in inputs and method[1] != "torch"
    arguments = f"{method[1]}, {method[2]}" if is_method else call[call.index("(") + 1 : -1]
    return complex(eval(f"elementwise({arguments})", inputs | {"elementwise": elementwise}))


def by_float64(steps, inputs, observation):
    scope = {name: widened(each) if isinstance(each, torch.Tensor) else each for name, each in inputs.items()}
    exec(re.sub(r", out=.*\)$", ")", steps) + "\nout = result", scope)
    return complex(eval(observation, scope))


def plain_steps(source):
    """The statements that make the inputs, and those of the case's own calls, uncompiled and with no twin."""
    function = re.search(r"^def (?:f|run)\(.*\):\n((?:    .*\n)+)", source, re.MULTILINE)
    if function:
        return source[: function.start()], textwrap.dedent(function[1]).replace(
            "return ", "result = "
        ).strip()
    steps = re.search(r"^(?:step\d+ = .*\n)*result = .*", source, re.MULTILINE)
    return source[: steps.start()], steps[0]


def main(op, reproducer):
    source = Path(reproducer).read_text()
    setup, steps = plain_steps(source)
    observation = re.search(r"^observed = (.*)", source, re.MULTILINE)[1]
    inputs, seen = {}, {}
    exec(setup, inputs)
    exec(source[: source.rindex("\nassert ")], seen)
    call = re.fullmatch(r"(?:result = )?([^\n]*\))(?:\nresult = \w+)?", steps)
    if op in FORMULAS and call:
        index = observation[observation.index("[") :]
        method = "mpmath"
        truth = by_mpmath(FORMULAS[op], call[1], inputs, lambda tensor: eval(f"t{index}", {"t": tensor}))
    else:
        method, truth = "float64", by_float64(steps, inputs, observation)

    observed, expected = complex(seen["observed"]), complex(seen["expected"])
    print(f"{method}: {truth if truth.imag else truth.real}, observed {seen['observed']}", end="")
    if not cmath.isfinite(truth):
        print()
        return repr(truth) == repr(expected) != repr(observed)
    error = abs(observed - truth)
    print(f", relative error {error / abs(truth):.2g}" if truth and math.isfinite(error) else "")
    # The engine's value must be far nearer to the second opinion than the library's is.
    limit = error / 100 if math.isfinite(error) else abs(truth) * 1e-12
    return error != 0 and abs(expected - truth) <= limit


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)
