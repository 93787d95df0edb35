"""Faults that only the large tier reaches, and sound ops that must pass it."""

import json

import pytest

from support.kernels import BINDINGS, MENDED
from support.targets import NEW

SMALL_BUDGET = ("--large", "--memory", "48M")


def test_extent_past_65535(ulpfuzz):
    kernel = "planted.softmax_stops_at_65535_rows"
    assert ulpfuzz.fuzz(kernel, calls=300).above_suspect == []
    campaign = ulpfuzz.fuzz(kernel, calls=300, more=SMALL_BUDGET)
    finding = campaign.ranked("wrong")[0]
    assert "along axis 0" in finding.summary
    assert (finding.reproduce().returncode, finding.reproduce(kernels=MENDED).returncode) == (1, 0)
    replay = ("replay", campaign.folder / finding.case, "--target", NEW, "--descriptions", BINDINGS)
    assert ulpfuzz.run(*replay).returncode == 1

    saved = json.loads((campaign.folder / finding.case).read_text())
    for key, value in (("repeats", 2**40), ("input_axes", [9]), ("output_axes", [])):
        damaged = ulpfuzz.write(
            "damaged.json", json.dumps({**saved, "tiling": {**saved["tiling"], key: value}})
        )
        assert "is not a saved case" in ulpfuzz.refusal("replay", damaged, *replay[2:])


def test_elements_past_2_to_the_31(ulpfuzz):
    more = ["--large", "--memory", "7G"]
    campaign = ulpfuzz.fuzz("planted.neg_wraps_at_2_to_the_31", calls=300, dtypes=["int8"], more=more)
    (finding,) = campaign.findings
    assert finding.rank == "wrong"
    assert 2**31 < campaign.totals["most_elements"] < 2**32


def test_ordinary_fault_is_shrunk_out_of_the_tier(ulpfuzz):
    campaign = ulpfuzz.fuzz("planted.exp_off_by_16_ulp", calls=300, more=SMALL_BUDGET)
    assert campaign.totals["large"] > 0
    assert {each.elements() for each in campaign.ranked("wrong")} == {1}
    assert not any("repeated" in each.summary for each in campaign.findings)


def test_rows_of_real_ops_are_the_small_cases(ulpfuzz):
    apis = ["torch.add", "torch.sum", "torch.cumsum", "torch.matmul", "torch.sort", "torch.linalg.solve"]
    apis += ["torch.nn.functional.conv1d", "torch.softmax"]
    campaign = ulpfuzz.fuzz(*apis, calls=8000, max_elements=512, more=SMALL_BUDGET)
    assert [api for api in apis if campaign.apis[api]["large"] == 0] == []
    assert not any("repeated" in each.summary for each in campaign.above_suspect)
    assert campaign.totals["most_elements"] * 4 < campaign.report["large_memory"] == 48 << 20


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--memory", "1G"], "add --large"),
        (["--large", "--memory", "16"], "as in 16G"),
        (["--large", "--memory", "9999G"], "1024G"),
    ],
)
def test_bad_budget_is_refused(ulpfuzz, arguments, words):
    assert words in ulpfuzz.refusal("fuzz", *arguments)
