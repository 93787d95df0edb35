"""mpmath's values for the elementwise primitives, at ordinary and extreme arguments."""

import itertools
import math
import operator
from math import inf, nan

import mpmath as mp
from mpmath_case import WIDE_OVERFLOW, Array, case_text, vector

# Sums and remainders of any two float64 numbers are exact with this many bits.
EXACT_BITS = 2200


def signed(*sizes):
    return [sign * size for size in sizes for sign in (1.0, -1.0)]


def beside(*points):
    return [math.nextafter(point, towards) for point in points for towards in (-inf, inf)]


# fmt: off
ARGUMENTS = [
    0.0,
    *signed(5e-324, 1e-300, 1e-40, 1e-17, 1e-9, 1e-3, 0.1, 0.3, 0.5, 0.75, 0.999, 1, 1.5, 2, 2.5, 3.7, 6.1,
            12.99, 13, 13.01, 26.7, 79.99, 80, 80.01, 88.8, 100.3, 709.9, 745.2, 5000.25, 11000.5, 1e5 + 0.5,
            1e9 + 0.25, 2**52 - 0.5, 1e22, 1e154, 1e300, 1.7976931348623157e308, *beside(0.5, 1, 2, 3, 40),
            math.pi / 2, math.pi, 1e6 * math.pi),
    # The float64 nearest to a multiple of pi / 2, and those nearest to zeros of j0, j1, digamma and lgamma.
    math.ldexp(6381956970095103, 797), 2.404825557695773, 3.8317059702075125, 1.4616321449683622,
    -0.5040830082644554, -2.4570247382208006,
]
# fmt: on


def is_gamma_pole(x):
    return x <= 0 and mp.isint(x)


def erfcx(x):
    if x < 100:
        return mp.exp(x * x) * mp.erfc(x) if x > -200 else inf
    return mp.hyperu(0.5, 0.5, x * x) / mp.sqrt(mp.pi)


def erfc(x):
    return mp.erfc(x) if abs(x) < 200 else 1 - mp.sign(x)


def ndtri(p):
    if not 0 < p < 1:
        return {0: -inf, 1: inf}.get(p, nan)
    if p >= 0.5:
        return 0 if p == 0.5 else -ndtri(1 - p)
    return mp.findroot(lambda x: mp.log(mp.ncdf(x) / p), -mp.sqrt(-2 * mp.log(2 * p)), verify=False)


def trigamma(x):
    if is_gamma_pole(x):
        return inf
    return mp.psi(1, x) if x > 0 else (mp.pi / mp.sinpi(x)) ** 2 - mp.psi(1, 1 - x)


def digamma(x):
    if is_gamma_pole(x):
        return nan
    return mp.digamma(x) if x > 0 else mp.digamma(1 - x) - mp.pi * mp.cospi(x) / mp.sinpi(x)


def bessel_j(order, x):
    with mp.extraprec(1100):
        return mp.besselj(order, x)


# A name, the function, and its limits at -inf and +inf.
ANALYTIC = [
    ("exp", mp.exp, 0, inf),
    ("expm1", mp.expm1, -1, inf),
    ("log", mp.log, nan, inf),
    ("log2", lambda x: mp.log(x) / mp.ln2, nan, inf),
    ("log10", lambda x: mp.log(x) / mp.ln10, nan, inf),
    ("log1p", lambda x: mp.log(mp.fadd(1, x, exact=True)), nan, inf),
    ("sqrt", mp.sqrt, nan, inf),
    ("sin", mp.sin, nan, nan),
    ("cos", mp.cos, nan, nan),
    ("tan", mp.tan, nan, nan),
    ("asin", mp.asin, nan, nan),
    ("acos", mp.acos, nan, nan),
    ("atan", mp.atan, lambda: -mp.pi / 2, lambda: mp.pi / 2),
    ("sinh", mp.sinh, -inf, inf),
    ("cosh", mp.cosh, inf, inf),
    ("tanh", mp.tanh, -1, 1),
    ("asinh", mp.asinh, -inf, inf),
    ("acosh", mp.acosh, nan, inf),
    ("atanh", mp.atanh, nan, nan),
]
REAL_ONLY = [
    ("exp2", lambda x: mp.power(2, x), 0, inf),
    ("sinpi", mp.sinpi, nan, nan),
    ("erf", mp.erf, -1, 1),
    ("erfc", erfc, 2, 0),
    ("erfcx", erfcx, inf, 0),
    ("erfinv", lambda x: mp.erfinv(x) if abs(x) <= 1 else nan, nan, nan),
    ("ndtri", ndtri, nan, nan),
    ("lgamma", lambda x: inf if is_gamma_pole(x) else mp.loggamma(x).real, inf, inf),
    ("digamma", digamma, nan, inf),
    ("trigamma", trigamma, nan, 0),
    ("i0", lambda x: mp.besseli(0, abs(x)), inf, inf),
    ("i1", lambda x: mp.sign(x) * mp.besseli(1, abs(x)), -inf, inf),
    ("i0e", lambda x: mp.besseli(0, abs(x)) * mp.exp(-abs(x)), 0, 0),
    ("i1e", lambda x: mp.sign(x) * mp.besseli(1, abs(x)) * mp.exp(-abs(x)), 0, 0),
    ("j0", lambda x: bessel_j(0, x), 0, 0),
    ("j1", lambda x: bessel_j(1, x), 0, 0),
    ("neg", operator.neg, inf, -inf),
    ("conj", lambda x: x, -inf, inf),
    ("real", lambda x: x, -inf, inf),
    ("detached", lambda x: x, -inf, inf),
    ("abs", abs, inf, inf),
    ("sign", mp.sign, -1, 1),
    ("floor", mp.floor, -inf, inf),
    ("ceil", mp.ceil, -inf, inf),
    ("trunc", lambda x: mp.sign(x) * mp.floor(abs(x)), -inf, inf),
    ("round", mp.nint, -inf, inf),
]

# At a zero that is no float, these are accurate only next to the size of their swing. The ops that use
# them allow for that with `slack`.
SWINGS = {
    "j0": lambda x: 1 / mp.sqrt(x) if x > 2 else 0,
    "j1": lambda x: 1 / mp.sqrt(x) if x > 2 else 0,
    "digamma": lambda x: 1,
}


def real_function_cases():
    for name, function, *limits in ANALYTIC + REAL_ONLY:
        values = [mp.mpmathify(function(mp.mpf(x))) for x in ARGUMENTS]
        values = [value.real if value.imag == 0 else mp.nan for value in values]
        values += [limit() if callable(limit) else limit for limit in limits] + [nan]
        arguments = [*ARGUMENTS, -inf, inf, nan]
        scales = None
        if name in SWINGS:
            scales = [abs(value) + SWINGS[name](abs(x)) for x, value in zip(arguments, values)]
        yield case_text(f"{name}(a)", [vector(arguments)], vector(values), scales)


def off_the_cut(z):
    """mpmath has no signed zero, so a zero becomes a number of its sign that no result can show."""
    parts = (part or mp.ldexp(math.copysign(1, part), -2600) for part in (z.real, z.imag))
    return mp.mpc(*parts)


def complex_function_cases():
    sizes = [0.0, 1e-300, 1e-9, 0.3, 1.0, math.pi / 2, 30.0, 800.0, 2e4, 1e300]
    grid = [complex(x, y) for x in sizes for y in sizes]
    # Each quadrant, and each side of each cut, at a quarter of the grid's points and on both axes.
    points = [
        complex(sx * z.real, sy * z.imag)
        for i, z in enumerate(grid)
        for quadrant, (sx, sy) in enumerate(itertools.product((1, -1), repeat=2))
        if z != 0 and (quadrant == i % 4 or z.real == 0 or z.imag == 0)
    ]
    points += [0.6 + 0.8j, 1 + 2**-52 + 1e-30j, -1 + 2**-53 - 1e-30j, 1e-30 + (1 - 2**-53) * 1j]
    poles = {"atan": (1j, -1j), "atanh": (1, -1), "log1p": (-1,)}
    for name, function, *_ in ANALYTIC:
        with mp.workprec(4200):
            pairs = [(z, function(off_the_cut(z))) for z in points if z not in poles.get(name, ())]
        # The parts of a complex infinity are not judged.
        arguments, values = zip(*((z, +w) for z, w in pairs if abs(+w) < WIDE_OVERFLOW))
        yield case_text(f"{name}(a)", [vector(arguments, "complex128")], vector(values))


def table(formula, function, dtypes, *columns, by_norm=False):
    """The function on every combination of the columns' values."""
    rows = list(itertools.product(*columns))
    with mp.workprec(EXACT_BITS):
        values = [function(*map(mp.mpmathify, row)) for row in rows]
    inputs = [vector(column, dtype) for column, dtype in zip(zip(*rows), dtypes)]
    return case_text(formula, inputs, vector(values), [abs(value) for value in values] if by_norm else None)


def truncated_remainder(a, b):
    return mp.sign(a) * (abs(a) % abs(b))


def power(a, b):
    return nan if a < 0 and not mp.isint(b) else mp.power(a, b).real


REALS = signed(5e-324, 1e-300, 0.1, 1, 1 + 2**-52, 3, 7.5, 1e22, 1.7e308)
COMPLEXES = [0.3 - 0.7j, -2 + 1e-9j, 1e300 + 3e299j, -1e-300 - 1e-310j, 5 + 0j, 1e-200 + 1e200j]
INTEGERS = [1, -1, 6, -15, 2**53 + 1, 3 * 2**60, 2**63 - 1, -(2**63)]
ARITHMETIC = {"a + b": operator.add, "a - b": operator.sub, "a * b": operator.mul, "a / b": operator.truediv}


def real_binary_cases():
    dtypes = ["float64"] * 2
    functions = {
        **ARITHMETIC,
        "atan2(a, b)": mp.atan2,
        "hypot(a, b)": mp.hypot,
        "fmod(a, b)": truncated_remainder,
        "remainder(a, b)": operator.mod,
        "maximum(a, b)": max,
        "copysign(a, b)": lambda a, b: abs(a) * mp.sign(b),
        "less(a, b)": operator.lt,
        "equal(a, b)": operator.eq,
        "complex_of(a, b)": mp.mpc,
        "slack(a, b)": lambda a, _: a,
        "unspecified(a, b)": lambda a, _: a,
    }
    for formula, function in functions.items():
        yield table(formula, function, dtypes, [0.0, *REALS], REALS)
    yield table(
        "pow(a, b)", power, dtypes, REALS, [0.0, *signed(1e-300, 0.5, 1, 2, 3, 10.3, 2**52 + 1, 1e300)]
    )
    for dividends, divisors in [
        (signed(0, 5e-324, 0.3, 1, 7.5, 1e15), signed(1e-3, 0.1, 1, 2.5, 1e300)),
        (signed(1e300), signed(2.0**-900, 4)),
    ]:
        yield table("floor_divide(a, b)", lambda a, b: mp.floor(a / b), dtypes, dividends, divisors)


def long_double_cases():
    """The special functions that have no multiprecision form."""
    sizes = [1e-300, 1e-9, 0.1, 0.5, 1, 2.5, 7.25, 39.9, 40.1, 700.5]
    for name, function, arguments, swing in [
        ("y0", lambda x: mp.bessely(0, x), [*sizes, 1e9 + 0.25], lambda x: 1 / mp.sqrt(1 + x)),
        ("y1", lambda x: mp.bessely(1, x), [*sizes, 1e9 + 0.25], lambda x: 1 / mp.sqrt(1 + x)),
        ("k0e", lambda x: mp.besselk(0, x) * mp.exp(x), [*sizes, 1e22], lambda _: 0),
        ("k1e", lambda x: mp.besselk(1, x) * mp.exp(x), [*sizes, 1e22], lambda _: 0),
        ("airy_ai", mp.airyai, signed(*sizes[:7]), lambda x: x < 0),
        ("expi", mp.ei, signed(*sizes), lambda _: 0),
    ]:
        values = [function(mp.mpf(x)) for x in arguments]
        scales = [abs(value) + swing(x) for x, value in zip(arguments, values)]
        yield case_text(f"{name}(a)", [vector(arguments)], vector(values), scales)
    orders, points = [1e-3, 0.5, 1, 7.5, 30], [1e-9, 0.3, 1, 8, 45]
    for formula, function, *columns in [
        ("gammainc(a, b)", lambda a, x: mp.gammainc(a, 0, x, regularized=True), orders, points),
        ("gammaincc(a, b)", lambda a, x: mp.gammainc(a, x, regularized=True), orders, points),
        ("zeta(a, b)", mp.zeta, [1.001, 2, 3.5, 20], points),
        ("zeta(a, b)", mp.zeta, [2, 6], [-0.25, -7.5]),
        (
            "betainc(a, b, c)",
            lambda a, b, x: mp.betainc(a, b, 0, x, regularized=True),
            orders[:4],
            orders[1:4],
            [0, 1e-9, 0.3, 0.99, 1],
        ),
    ]:
        rows = list(itertools.product(*columns))
        yield case_text(formula, list(map(vector, zip(*rows))), vector([function(*row) for row in rows]))
    for formula, *rows in [
        ("y0(a)", (0.0, -inf), (-1.0, nan), (inf, 0)),
        ("k1e(a)", (0.0, inf), (-1.0, nan), (inf, 0)),
        ("expi(a)", (0.0, -inf), (-inf, 0), (inf, inf)),
        ("gammainc(a, b)", (0.0, 0.0, nan), (0.0, 1.0, 1), (1.0, 0.0, 0), (1.0, inf, 1), (-1.0, 1.0, nan)),
        ("zeta(a, b)", (1.0, 2.0, inf), (0.5, 2.0, nan), (2.0, -3.0, inf), (2.5, -0.5, nan)),
    ]:
        *inputs, result = map(vector, zip(*rows))
        yield case_text(formula, inputs, result)


def special_value_cases():
    """What C99 and Python define, where mpmath has no opinion."""
    for formula, *rows in [
        ("a / b", (1.0, 0.0, inf), (1.0, -0.0, -inf), (0.0, 0.0, nan), (1.0, inf, 0)),
        ("a - b", (inf, inf, nan), (inf, 1.0, inf), (1.0, inf, -inf)),
        ("a * b", (inf, 0.0, nan), (-inf, 2.0, -inf)),
        ("pow(a, b)", (nan, 0.0, 1), (1.0, nan, 1), (-0.0, -3.0, -inf), (-1.0, inf, 1), (0.5, -inf, inf)),
        ("atan2(a, b)", (0.0, -0.0, +mp.pi), (-0.0, -1.0, -mp.pi), (0.0, 0.0, 0), (inf, inf, mp.pi / 4)),
        ("hypot(a, b)", (inf, nan, inf), (1.0, nan, nan)),
        ("fmod(a, b)", (1.0, 0.0, nan), (inf, 1.0, nan), (-3.0, inf, -3)),
        ("remainder(a, b)", (1.0, 0.0, nan), (3.0, inf, 3), (-3.0, inf, inf)),
        ("floor_divide(a, b)", (1.0, 0.0, inf), (3.0, inf, 0), (-3.0, inf, -1)),
        ("maximum(a, b)", (nan, 1.0, nan), (1.0, nan, nan), (-inf, 1.0, 1)),
        ("copysign(a, b)", (2.0, -0.0, -2), (-2.0, 0.0, 2), (inf, -1.0, -inf)),
        ("less(a, b)", (nan, 1.0, 0), (1.0, nan, 0), (-0.0, 0.0, 0), (-inf, inf, 1)),
        ("equal(a, b)", (nan, nan, 0), (-0.0, 0.0, 1), (inf, inf, 1)),
        ("1 / abs(a)", (-0.0, inf), (0.0, inf)),
        ("1 / neg(a)", (-0.0, inf), (0.0, -inf)),
        ("1 / sqrt(a)", (-0.0, -inf), (0.0, inf)),
        ("isnan(a)", (nan, 1), (inf, 0), (0.0, 0)),
    ]:
        *inputs, result = map(vector, zip(*rows))
        yield case_text(formula, inputs, result)


def complex_limit_cases():
    """What Annex G of C gives for arguments that are not finite."""
    for formula, *rows in [
        ("exp(a)", (complex(-inf, 1), 0), (complex(-inf, nan), 0), (complex(inf, 0), inf)),
        ("expm1(a)", (complex(-inf, inf), -1)),
        ("tanh(a)", (complex(inf, 1), 1), (complex(-inf, nan), -1), (complex(2e4, nan), mp.mpc(nan, nan))),
        ("sqrt(a)", (complex(inf, 1), inf)),
        ("abs(a)", (complex(inf, nan), inf), (complex(1, nan), nan)),
    ]:
        arguments, values = zip(*rows)
        yield case_text(formula, [vector(arguments, "complex128")], vector(values))


def integer_cases():
    dtypes = ["int64"] * 2
    for formula, function in {
        "gcd(a, b)": math.gcd,
        "bit_and(a, b)": operator.and_,
        "bit_or(a, b)": operator.or_,
        "bit_xor(a, b)": operator.xor,
        "floor_divide(a, b)": operator.floordiv,
        "remainder(a, b)": operator.mod,
        "a + b": operator.add,
    }.items():
        yield table(formula, lambda a, b, f=function: f(int(a), int(b)), dtypes, [0, *INTEGERS], INTEGERS)


def complex_arithmetic_cases():
    dtypes = ["complex128"] * 2
    for formula, function in {**ARITHMETIC, "equal(a, b)": operator.eq}.items():
        yield table(formula, function, dtypes, COMPLEXES, COMPLEXES, by_norm=True)
    for formula, function in {
        "neg(a)": operator.neg,
        "conj(a)": mp.conj,
        "real(a)": mp.re,
        "imag(a)": mp.im,
        "abs(a)": abs,
        "detached(a)": lambda z: z,
        "slack(a, 3)": lambda z: z,
        "unspecified(a, true)": lambda z: z,
        "cast(a, complex128)": lambda z: z,
        "cast(a, float64)": mp.re,
        "rounded(a, complex128)": lambda z: z,
        "handed_on(a, complex128)": lambda z: z,
        "either(a, 3)": lambda z: z,
    }.items():
        yield table(formula, function, dtypes, COMPLEXES)
    yield table("isnan(a)", mp.isnan, dtypes, [1j, complex(nan, 1), complex(1, nan)])


def selection_cases():
    for dtype, values in [("float64", REALS[:4]), ("complex128", COMPLEXES[:3])]:
        yield table(
            "where(a, b, c)", lambda a, b, c: b if a else c, ["bool", dtype, dtype], [0, 1], values, values
        )
    yield table("imag(a)", lambda _: 0, ["float64"], REALS)
    yield table("cast(a, int32)", int, ["float64"], signed(0.9, 2.5, 2e9))
    yield table(
        "quantize(a, int8)", lambda a: max(-128, min(mp.nint(a), 127)), ["float64"], signed(0.9, 2.4, 2e9)
    )
    yield table("cast(a, bool)", bool, ["float64"], [0.0, *REALS])
    # A rounding that a library may do goes into the bound, and the value stays.
    for formula in ["cast(a, float16)", "rounded(a, bfloat16)", "handed_on(a, float32)", "either(a, 3)"]:
        yield table(formula, lambda a: a, ["float64"], REALS)
    yield case_text("pi", [], Array((), [+mp.pi]))
    yield case_text("0.1", [], Array((), [0.1]))
    yield case_text("iota(4)", [], vector(range(4)))


def cases():
    yield from real_function_cases()
    yield from complex_function_cases()
    yield from real_binary_cases()
    yield from long_double_cases()
    yield from special_value_cases()
    yield from complex_limit_cases()
    yield from integer_cases()
    yield from complex_arithmetic_cases()
    yield from selection_cases()
