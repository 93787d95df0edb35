"""Compares the engine's formats with those of ml_dtypes and NumPy, and prints the differences as JSON.

It runs in an environment that has both, and its argument is the build of convert_format.cc.
"""

import json
import subprocess
import sys

import ml_dtypes
import numpy as np

FLOATS = [
    "float8_e4m3fn",
    "float8_e5m2",
    "float8_e4m3fnuz",
    "float8_e5m2fnuz",
    "float8_e8m0fnu",
    "float4_e2m1fn",
]
RANDOM = np.random.default_rng(1)
SAMPLES = 20_000


def by_engine(values, source, target, result):
    done = subprocess.run(
        [sys.argv[1], source, target], input=values.tobytes(), capture_output=True, check=True
    )
    return np.frombuffer(done.stdout, result)


def comparison(given, own, theirs):
    """Zeros of two signs differ, and all NaNs are alike."""
    own, theirs = own.astype(np.longdouble), theirs.astype(np.longdouble)
    is_same = np.where(
        np.isnan(theirs), np.isnan(own), (own == theirs) & (np.signbit(own) == np.signbit(theirs))
    )
    wrong = [[str(each[at]) for each in (given, own, theirs)] for at in np.flatnonzero(~is_same)[:10]]
    return {"count": len(given), "wrong": wrong}


def decoding(name, codes, dtype):
    return comparison(
        codes, by_engine(codes, name, "float64", np.float64), codes.view(dtype).astype(np.float64)
    )


def rounding(name, inputs, dtype):
    own = by_engine(inputs, inputs.dtype.name, name, dtype)
    return comparison(inputs, own.astype(np.float64), inputs.astype(dtype).astype(np.float64))


def hard_inputs(values):
    """Every value and every midpoint, one binade past both ends too, with their neighbours in float32."""
    sizes = np.unique(np.abs(values[np.isfinite(values)]))
    sizes = np.unique(np.concatenate([sizes, sizes / 2, sizes * 2]))
    grid = np.unique(np.abs(values[np.isfinite(values)]))
    middles = [(each[1:] + each[:-1]) / 2 for each in (grid, sizes)]
    points = np.concatenate([sizes, *middles, [0, np.inf, np.nan]]).astype(np.float32)
    near = np.concatenate(
        [points, np.nextafter(points, np.float32(0)), np.nextafter(points, np.float32(np.inf))]
    )
    spread = np.exp2(RANDOM.uniform(np.log2(sizes[sizes > 0][0]) - 2, np.log2(sizes[-1]) + 2, SAMPLES))
    bits = RANDOM.integers(0, 1 << 32, SAMPLES, dtype=np.uint32).view(np.float32)
    positive = np.concatenate([near, spread.astype(np.float32)])
    return np.concatenate([positive, -positive, bits])


def of_float(name):
    dtype = getattr(ml_dtypes, name)
    codes = np.arange(1 << ml_dtypes.finfo(dtype).bits, dtype=np.uint8)
    inputs = hard_inputs(codes.view(dtype).astype(np.float64))
    if name == "float4_e2m1fn":
        # It has no code for NaN.
        inputs = inputs[~np.isnan(inputs)]
    return {"codes": decoding(name, codes, dtype), "rounding": rounding(name, inputs, dtype)}


def of_integer(name, dtype, codes):
    """C leaves a float past the range undefined, so only those inside it are rounded."""
    limits = ml_dtypes.iinfo(dtype)
    inputs = RANDOM.uniform(limits.min, limits.max, SAMPLES)
    return {"codes": decoding(name, codes, dtype), "rounding": rounding(name, inputs, dtype)}


def of_complex32():
    """No package has it, but each part is a float16."""
    codes = np.arange(1 << 16, dtype=np.uint16)
    pairs = np.stack([codes, codes[::-1]], 1).ravel()
    inputs = hard_inputs(codes.view(np.float16).astype(np.float64))
    inputs = inputs[: len(inputs) // 2 * 2]
    return {
        "codes": comparison(
            pairs, by_engine(pairs, "complex32", "complex128", np.float64), pairs.view(np.float16)
        ),
        "rounding": comparison(
            inputs, by_engine(inputs, "complex64", "complex32", np.float16), inputs.astype(np.float16)
        ),
    }


def some_codes(dtype):
    top = np.iinfo(dtype).max
    ends = np.array([0, 1, top // 2, top // 2 + 1, top - 1, top], dtype)
    return np.concatenate([ends, RANDOM.integers(0, top, SAMPLES, dtype)])


with np.errstate(all="ignore"):
    report = {name: of_float(name) for name in FLOATS}
    report["int4"] = of_integer("int4", ml_dtypes.int4, np.arange(16, dtype=np.uint8))
    report["uint16"] = of_integer("uint16", np.uint16, np.arange(1 << 16, dtype=np.uint16))
    report["uint32"] = of_integer("uint32", np.uint32, some_codes(np.uint32))
    report["uint64"] = of_integer("uint64", np.uint64, some_codes(np.uint64))
    report["complex32"] = of_complex32()
print(json.dumps(report))
