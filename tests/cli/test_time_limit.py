"""No case ends or stalls a run. The kernel that sleeps is planted, and outlasts the tests' own patience."""

import json

from support.program import PATIENCE_SECONDS
from support.targets import NEW

SLEEPERS = f"""
import time

def never_returns(x):
    time.sleep({2 * PATIENCE_SECONDS})
"""


def test_call_that_outlasts_the_time_is_dropped_and_named(ulpfuzz):
    ulpfuzz.write("sleepers.py", SLEEPERS)
    ulpfuzz.environment["PYTHONPATH"] = str(ulpfuzz.folder)
    description = ulpfuzz.write("sleepers.ulp", "library torch {\n  exp: sleepers.never_returns(x)\n}\n")
    words = ["--descriptions", description, "--api", "sleepers.*", "--import", "sleepers", "--target", NEW]
    result = ulpfuzz.run("fuzz", *words, "--time", "1s", "--timeout", "1h", "--jobs", 1, "--out", "out")
    assert result.returncode == 3, result.stderr
    gaps = json.loads((ulpfuzz.folder / "out" / "report.json").read_text())["unjudged"]
    assert [each["what"] for each in gaps if "still running" in each["reason"]] == ["run"]


def test_chain_whose_formula_has_too_many_steps_is_skipped_and_counted(ulpfuzz):
    campaign = ulpfuzz.fuzz(
        "torch.nn.functional.soft_margin_loss", calls=3000, dtypes=["float16"], max_elements=4, max_steps=8
    )
    assert campaign.totals["skipped"] > 0
    assert campaign.totals["chains"] > 0
