"""The table of number formats against the real ml_dtypes."""

import json
import subprocess
from pathlib import Path

import pytest

from support.program import BUILT
from support.targets import JAX, python_of

# How many codes of each format are compared: all, unless it has over 16 bits a part.
CODES = {
    **dict.fromkeys(
        ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0fnu"], 256
    ),
    **dict.fromkeys(["float4_e2m1fn", "int4"], 16),
    **dict.fromkeys(["uint32", "uint64"], 20_006),
    "uint16": 1 << 16,
    "complex32": 2 << 16,
}


@pytest.fixture(scope="module")
def report():
    script = Path(__file__).with_name("against_ml_dtypes.py")
    return json.loads(subprocess.check_output([python_of(JAX), script, BUILT.with_name("convert_format")]))


@pytest.mark.parametrize("name", CODES)
def test_each_code_has_the_same_value(report, name):
    assert report[name]["codes"] == {"count": CODES[name], "wrong": []}


@pytest.mark.parametrize("name", CODES)
def test_each_input_rounds_to_the_same_code(report, name):
    assert report[name]["rounding"]["wrong"] == []
    assert report[name]["rounding"]["count"] >= 20_000
