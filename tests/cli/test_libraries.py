"""NumPy, SciPy, JAX and TensorFlow: their bindings, bugs that they really have, and several at once."""

import cmath
import json
import math
import re
import subprocess
from fnmatch import fnmatchcase

import pytest

from support.campaign import Campaign
from support.targets import JAX, NEW, NUMPY, SCIPY, TENSORFLOW, in_mode, python_of

FIND_MISSING = """
import importlib, sys
def has(name):
    root, *parts = name.replace("tf.", "tensorflow.", name.startswith("tf.")).split(".")
    owner = importlib.import_module(root)
    if name.startswith("jax.Array."):
        owner, parts = importlib.import_module("jax.numpy").zeros(1), parts[1:]
    for part in parts:
        if not hasattr(owner, part):
            return False
        owner = getattr(owner, part)
    return True
print(*(name for name in sys.argv[1:] if not has(name)))
"""

# For each API, a pattern for the summaries of the bugs that its library really has.
REAL_BUGS = {
    "numpy.i0": r"nan for inf; x = -?inf|returns inf where \S+e\+3",
    "numpy.isinf": "out is strided",
    "numpy.isnan": "out is strided",
    "numpy.signbit": "out is strided",
    "numpy.nanquantile": "nan for inf; x = inf",
    "scipy.linalg.hessenberg": "returns float64, not float32",
    "scipy.special.airy": r"nan where 0.0 fits; x = \d{7}",
    "scipy.special.round": "a zero of the wrong sign",
    "scipy.special.zeta": "nan where 0.0 fits; x = inf",
    "scipy.special.betainc": "returns 0.0 for .* b = 1e-38",
    "scipy.special.gammaln": "-inf for inf; x = -inf",
    "scipy.special.i[01]": "nan for -?inf; x = -?inf",
    "scipy.special.[jy][01]": "nan where 0.0 fits; x = -?inf",
    "scipy.special.powm1": r"returns 0.0 for \S+e\+",
    "tf.math.*bessel_i[01]": r"nan for -?inf; x = -?inf|returns inf where \S+e\+3",
    # The quotient is flushed to zero before its floor is taken.
    "tf.experimental.numpy.divmod": r"returns -0.0 for -1.0 .* b = (\S+e\+3|-?inf)",
    "tf.math.cumulative_logsumexp": "for nan; x holds nan",
    "tf.math.igamma": "returns 0.0 for nan; a = (-|0.0, x = 0.0)",
    "tf.math.special.bessel_[jy][01]": "; x = (-?inf|0.0),",
    "tf.math.special.expint": r"nan for inf; x = inf|returns inf where \S+e\+3",
    "tf.experimental.numpy.heaviside": "0.0 for nan; x = nan",
    # The kernel takes an approximate reciprocal.
    "tf.nn.l*r*n*": r", 1\.0\)",
    "tf.nn.pool": r"returns -\S+ for (-inf|nan)",
    "tf.math.polygamma": r"returns 0.0 for \S+e-3",
    "tf.math.special.bessel_j1": r"nan where 0.0 fits; x = -?inf|returns 0.0 for \S+e-3",
    "tf.math.special.bessel_k[01]*": "inf for nan; x = -",
    "tf.math.zeta": r"[;,] q = (-|0.0,)|for \S+e-3",
    "tf.nn.conv*": "returns shape .* x is empty",
    # Eigen's kernel pads by a negative amount. It serves float32 only on processors where oneDNN is off.
    "tf.nn.conv3d": '"SAME"',
    "tf.nn.max_pool*": r"returns -\S+ for (-inf|nan)",
    "tf.nn.max_pool3d": '"SAME"',
    "tf.nn.*elu": r"; x = -0\.00",
    # oneDNN's softmax keeps a NaN from spreading along its row, on the processors where oneDNN is on.
    "tf.*[sS]oftmax": "returns 0.0 for nan; x holds nan",
    "tf.raw_ops.Conv2D": "returns shape .* x is empty",
}


def is_real_bug(api, summary):
    return any(fnmatchcase(api, glob) and re.search(words, summary) for glob, words in REAL_BUGS.items())


def library_of(target):
    return target.partition("@")[0]


def found(campaign, api, shows):
    finding = next((each for each in campaign.above_suspect if api in each.apis and shows(each)), None)
    assert finding is not None, campaign.findings
    return finding


def judge(program, target, code):
    result = program.run("judge", "--out", "out", "--target", target, "-c", code)
    assert result.returncode in (0, 1), result.stderr
    calls = Campaign(program.folder / "out", result).report["script"]["calls"]
    return {each["api"]: each["verdict"] for each in calls}


def test_factory_is_judged_where_jax_has_64_bit_types_off(ulpfuzz):
    assert judge(ulpfuzz, JAX, "import jax.numpy as jnp; jnp.arange(4)") == {"jax.numpy.arange": "exact"}


def test_documented_error_of_a_gaussian_tail_is_only_suspect(ulpfuzz):
    verdicts = judge(ulpfuzz, SCIPY, "import numpy, scipy.special; scipy.special.erfc(numpy.array([11.36]))")
    assert verdicts["scipy.special.erfc"] == "suspect"


@pytest.mark.parametrize(
    ("target", "least"),
    [(NUMPY, 300), (SCIPY, 130), (JAX, 500), (TENSORFLOW, 480)],
    ids=lambda each: library_of(str(each)),
)
def test_every_bound_api_exists(ulpfuzz, target, least):
    rows = json.loads(ulpfuzz.run("apis", "--json", "--described-only", "--target", target).stdout)
    apis = {row["api"] for row in rows if row["reference"]}
    assert len(apis) >= least
    missing = subprocess.check_output([python_of(target), "-c", FIND_MISSING, *apis], text=True)
    assert missing.split() == []


@pytest.mark.parametrize("target", [NUMPY, SCIPY, TENSORFLOW], ids=library_of)
def test_bindings_make_valid_calls_that_fail_only_on_real_bugs(ulpfuzz, target):
    campaign = ulpfuzz.fuzz(
        calls=5000,
        targets=[target],
        max_elements=16,
        oracles=["reference"],
        feedback="none",
        more=["--described-only"],
    )
    assert campaign.totals["valid"] >= 0.95 * campaign.totals["calls"]
    assert campaign.totals["judged"] >= 0.8 * campaign.totals["valid"]
    assert [
        each
        for each in campaign.above_suspect
        if not all(is_real_bug(api, each.summary) for api in each.apis)
    ] == []


def test_one_case_runs_on_each_library_and_the_reference_says_who_is_wrong(ulpfuzz):
    campaign = ulpfuzz.fuzz("torch.log1p", calls=1500, targets=[NEW, NUMPY], dtypes=["complex128"])
    assert campaign.apis["numpy.log1p"]["judged"] > 300
    finding = found(campaign, "numpy.log1p", lambda each: each.rank == "wrong")
    assert (finding.failing, finding.passing) == ([NUMPY], [NEW])
    assert cmath.isfinite(complex(finding.element["observed"]))
    assert "AssertionError" in finding.reproduce(NUMPY).stderr


def test_promotion_that_a_dialect_explains_is_no_finding(ulpfuzz):
    # A root of int32 is float32 in PyTorch, and float64 in NumPy.
    campaign = ulpfuzz.fuzz("numpy.sqrt", calls=600, targets=[NEW, NUMPY], dtypes=["int32"])
    assert campaign.apis["numpy.sqrt"]["judged"] > 100
    assert campaign.apis["torch.sqrt"]["judged"] > 10
    assert campaign.above_suspect == []


def test_gradient_of_i0_is_wrong_at_zero_in_jax(ulpfuzz):
    api = "jax.scipy.special.i0"
    campaign = ulpfuzz.fuzz(
        api, calls=8, targets=[JAX], max_elements=16, oracles=["gradient"], feedback="blocks"
    )
    finding = found(campaign, api, lambda each: each.oracle == "gradient" and each.float32s()[0] == 0)
    assert "AssertionError" in finding.reproduce(JAX).stderr
    assert campaign.totals["blocks"] > 1000


def test_xla_loses_a_nan_that_eager_tensorflow_keeps(ulpfuzz):
    compiled = in_mode("compile", TENSORFLOW)
    campaign = ulpfuzz.fuzz("tf.minimum", calls=3000, targets=[TENSORFLOW, compiled], max_elements=16)
    finding = found(campaign, "tf.minimum", lambda each: math.isnan(float(each.element["expected"])))
    assert (finding.failing, finding.passing) == ([compiled], [TENSORFLOW])


def test_raw_ops_are_learned_from_their_definitions(ulpfuzz):
    ops = ["ResourceApplyAdam", "SparseReorder", "TakeDataset", "FusedBatchNormV3", "QuantizedRelu", "L2Loss"]
    apis = [f"tf.raw_ops.{each}" for each in ops]
    campaign = ulpfuzz.fuzz(
        *apis,
        calls=600,
        targets=[TENSORFLOW],
        dtypes=[],
        oracles=["metamorphic"],
        more=["--allow-unjudged", "tf.raw_ops.*"],
    )
    assert [api for api in apis if campaign.apis[api]["valid"] == 0] == []
    assert campaign.apis["tf.raw_ops.L2Loss"]["relations"] > 0


@pytest.mark.parametrize(
    ("target", "api"), [(NUMPY, "numpy.unwrap"), (JAX, "jax.numpy.polyder")], ids=["numpy", "jax"]
)
def test_undescribed_api_is_held_to_its_twin(ulpfuzz, target, api):
    campaign = ulpfuzz.fuzz(api, calls=12, targets=[target], oracles=["metamorphic"], feedback="none")
    assert campaign.apis[api]["source"] != "description"
    assert campaign.apis[api]["relations"] > 0


@pytest.mark.parametrize(
    ("target", "code", "verdicts"),
    [
        (
            SCIPY,
            "import scipy.special as s; s.gammaln(0.999); s.erf(0.5)",
            {"scipy.special.gammaln": "wrong", "scipy.special.erf": "rounding"},
        ),
        (
            JAX,
            "import jax, jax.numpy as jnp; jax.scipy.stats.chi2.logpdf(0.0, 2.0); jnp.ones(3) / 3\n"
            "jax.jit(lambda a: jnp.exp(a * a))(0.1)",
            {
                "jax.scipy.stats.chi2.logpdf": "wrong",
                "jax.numpy.divide": "rounding",
                "jax.jit": "exact",
            },
        ),
        (
            TENSORFLOW,
            "import tensorflow as tf; tf.nn.gelu(tf.constant(1.0, tf.float64)); tf.abs(-2.0)",
            {"tf.nn.gelu": "wrong", "tf.abs": "exact"},
        ),
    ],
    ids=["scipy", "jax", "tensorflow"],
)
def test_calls_are_judged_as_they_were_made(ulpfuzz, target, code, verdicts):
    assert judge(ulpfuzz, target, code).items() >= verdicts.items()


def test_sweep_and_diff_take_another_library(ulpfuzz):
    swept = ulpfuzz.run("sweep", "numpy.i0", "--dtype", "float16", "--target", NUMPY, "--out", "swept")
    assert "returns inf" in swept.stdout
    compared = ulpfuzz.run(
        "diff", NUMPY, in_mode("scalar", NUMPY), "--api", "numpy.sqrt", "--calls", 400, "--seed", 1
    )
    assert compared.returncode == 0
    assert "no regression" in compared.stdout


def test_imported_module_reaches_workers_and_reproducers(ulpfuzz):
    # It plants a fault in torch.round.
    campaign = ulpfuzz.fuzz(
        "torch.round",
        calls=300,
        targets=[NEW.replace("@", ":cpu:0@")],
        dtypes=["float16"],
        more=["--import", "release"],
    )
    finding = found(campaign, "torch.round", lambda each: each.rank == "wrong")
    assert "\nimport release\n" in (campaign.folder / finding.reproducer).read_text()
    assert "AssertionError" in finding.reproduce().stderr


@pytest.mark.parametrize(
    ("api", "oracle"), [("tf.math.multiply_no_nan", "gradient"), ("tf.math.floordiv", "reference")]
)
def test_what_tensorflow_documents_is_no_finding(ulpfuzz, api, oracle):
    # The slope of a product at zero, and the floor of a rounded quotient.
    campaign = ulpfuzz.fuzz(api, calls=500, targets=[TENSORFLOW], oracles=[oracle], feedback="none")
    assert campaign.totals["judged"] > 200
    assert campaign.above_suspect == []
