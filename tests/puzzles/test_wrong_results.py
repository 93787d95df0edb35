"""Planted faults in a result must be found, and shrunk to the smallest case that shows them."""

import pytest

from support.kernels import MENDED


def assert_reproduces(finding):
    assert "AssertionError" in finding.reproduce().stderr
    mended = finding.reproduce(kernels=MENDED)
    assert mended.returncode == 0, mended.stderr


def smallest(findings, name="x"):
    assert findings
    return min(findings, key=lambda each: each.elements(name))


def test_dropped_tail_shrinks_to_one_element_past_the_block(ulpfuzz):
    (finding,) = ulpfuzz.fuzz("planted.sum_drops_tail_after_32", calls=400).ranked("wrong")
    assert finding.oracle == "reference"
    assert finding.input()["shape"] == [33]
    assert "33 elements" in finding.summary
    assert_reproduces(finding)


def test_naive_log1p_shrinks_to_one_small_number(ulpfuzz):
    (finding,) = ulpfuzz.fuzz("planted.log1p_rounds_one_plus_x", calls=400).ranked("wrong")
    assert finding.elements() == 1
    assert 0 < abs(finding.float32s()[0]) < 0.1
    assert_reproduces(finding)


def test_half_counter_shrinks_to_the_first_count_that_it_loses(ulpfuzz):
    kernel = "planted.count_nonzero_accumulates_in_half"
    (finding,) = ulpfuzz.fuzz(kernel, calls=1500, dtypes=["float16"], max_elements=8192).ranked("wrong")
    assert finding.input()["shape"] == [2049]
    assert_reproduces(finding)


def test_half_accumulation_is_wrong_on_many_terms_and_an_edge_where_a_few_overflow(ulpfuzz):
    campaign = ulpfuzz.fuzz(
        "planted.dot_accumulates_in_half", calls=600, dtypes=["float16"], max_elements=10_000
    )
    of_many, of_few = (smallest(campaign.ranked(rank), "a") for rank in ("wrong", "edge"))
    assert of_many.dtypes == ["float16"]
    assert of_many.elements("a") > 32
    assert of_few.elements("a") <= 3
    assert_reproduces(of_many)
    assert_reproduces(of_few)


def test_transposed_fault_keeps_its_layout_and_shrinks_to_2_by_2(ulpfuzz):
    (finding,) = ulpfuzz.fuzz("planted.neg_ignores_strides_when_transposed", calls=600).ranked("wrong")
    assert finding.input()["shape"] == [2, 2]
    assert "transposed" in finding.summary
    assert_reproduces(finding)


def test_16_ulp_in_exp_is_measured(ulpfuzz):
    (finding,) = ulpfuzz.fuzz("planted.exp_off_by_16_ulp", calls=200).ranked("wrong")
    assert finding.float32s() == [0]
    assert finding.element["ulps"] == 16
    assert_reproduces(finding)


def test_naive_softmax_shrinks_to_one_ordinary_logit(ulpfuzz):
    finding = smallest(ulpfuzz.fuzz("planted.softmax_keeps_the_maximum", calls=400).ranked("wrong"))
    (logit,) = finding.float32s()
    assert 88 < abs(logit) <= 1000
    assert (finding.element["observed"], finding.element["expected"]) == ("nan", "1.0")
    assert_reproduces(finding)


def test_fault_of_huge_inputs_only_is_an_edge_and_passes_the_run(ulpfuzz):
    campaign = ulpfuzz.fuzz("planted.abs_overflows_by_squaring", calls=200)
    (finding,) = campaign.above_suspect
    assert (finding.rank, finding.elements()) == ("edge", 1)
    assert campaign.result.returncode == 0
    assert_reproduces(finding)


@pytest.mark.parametrize(
    ("kernel", "symptom", "shape"), [("neg_widens", "dtype", []), ("neg_flattens_matrices", "shape", [1, 1])]
)
def test_wrong_form(ulpfuzz, kernel, symptom, shape):
    (finding,) = ulpfuzz.fuzz(f"planted.{kernel}", calls=100).ranked("wrong")
    assert (finding.symptom, finding.input()["shape"]) == (symptom, shape)
    assert_reproduces(finding)


@pytest.mark.parametrize(
    ("kernel", "words", "elements"),
    [("neg_changes_its_input", "changes its input x", 1), ("neg_writes_past_the_end", "outside x", 3)],
)
def test_wrong_write(ulpfuzz, kernel, words, elements):
    (finding,) = ulpfuzz.fuzz(f"planted.{kernel}", calls=100).above_suspect
    assert (finding.oracle, finding.rank, finding.elements()) == ("memory", "wrong", elements)
    assert words in finding.summary
    assert_reproduces(finding)
