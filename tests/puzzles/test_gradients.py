"""Planted faults in derivatives, and real ones."""

import json

import pytest

from support.kernels import BINDINGS, MENDED
from support.targets import NEW, OLD

GRADIENT = {"oracles": ["gradient"], "feedback": "none"}


@pytest.fixture(scope="module")
def program(new_program):
    return new_program()


@pytest.fixture(scope="module")
def campaign(program):
    return program.fuzz(
        "slopes.[a-r]*",
        "slopes.sin*",
        "slopes.u*",
        calls=6000,
        dtypes=["float64"],
        max_elements=64,
        **GRADIENT,
    )


def findings_of(campaign, kernel):
    return [each for each in campaign.ranked("wrong") if f"slopes.{kernel}" in each.apis]


def modes_of(finding):
    return [each["mode"] for each in json.loads((finding.folder / finding.case).read_text())["derivatives"]]


@pytest.mark.parametrize(
    ("kernel", "modes"),
    [
        ("sin_has_a_wrong_gradient", ["reverse"]),
        ("sinh_has_a_wrong_tangent", ["forward"]),
        ("cosh_has_no_second_derivative", ["reverse", "reverse"]),
    ],
)
def test_fault_shrinks_to_its_own_mode_and_order(campaign, kernel, modes):
    simplest = min(
        findings_of(campaign, kernel), key=lambda each: (len(modes_of(each)), modes_of(each) != modes)
    )
    assert (simplest.oracle, modes_of(simplest), simplest.elements()) == ("gradient", modes, 1)


def test_reproducer_and_replay(program, campaign):
    finding = findings_of(campaign, "sin_has_a_wrong_gradient")[0]
    assert (finding.reproduce().returncode, finding.reproduce(kernels=MENDED).returncode) == (1, 0)
    assert (
        program.run(
            "replay", finding.folder / finding.case, "--target", NEW, "--descriptions", BINDINGS
        ).returncode
        == 1
    )
    saved = json.loads((finding.folder / finding.case).read_text())
    reshaped = [*saved["inputs"][:-1], {**saved["inputs"][-1], "shape": [2, 5]}]
    for change in ({"derivatives": [{"mode": "reverse", "input": 9}]}, {"inputs": reshaped}):
        damaged = program.write("damaged.json", json.dumps({**saved, **change}))
        assert "is not a saved case" in program.refusal("replay", damaged, "--descriptions", BINDINGS)


def test_incoming_gradient_has_its_own_layout(campaign):
    summaries = [each.summary for each in findings_of(campaign, "neg_ignores_the_strides_of_its_gradient")]
    assert any("grad is" in each and "x is" not in each for each in summaries)


def test_slope_at_a_kink_must_be_a_subgradient_and_the_same_for_equal_elements(campaign):
    assert any("x = 0.0" in each.summary for each in findings_of(campaign, "relu_is_too_steep_at_zero"))
    assert {each.relation for each in findings_of(campaign, "abs_takes_sides_by_length")} == {"items"}


def test_with_no_formula_modes_and_differences_decide(campaign):
    relations = {each.relation for each in findings_of(campaign, "undescribed_has_a_wrong_gradient")}
    assert relations == {"modes", "differences"}


def test_complex_gradient_and_an_unusual_subgradient(ulpfuzz):
    apis = ("slopes.exp_*", "slopes.sound_*")
    campaign = ulpfuzz.fuzz(*apis, calls=1500, dtypes=["float32", "complex64"], max_elements=16, **GRADIENT)
    assert campaign.apis["slopes.sound_relu_takes_a_third_at_zero"]["derivatives"] > 100
    # PyTorch itself gives zero for the tangent of an autograd.Function's tangent.
    found = [each for each in campaign.above_suspect if modes_of(each) != ["forward", "forward"]]
    assert {(each.op, *each.dtypes) for each in found} == {("exp", "complex64")}


def test_real_faults_keep_their_versions(ulpfuzz):
    apis = ("torch.linalg.det", "torch.special.log_ndtr", "torch.nn.functional.hardswish", "torch.tanh")
    options = {"calls": 3000, "targets": [OLD, NEW], "max_elements": 128, **GRADIENT}
    failing = {each.op: each.failing for api in apis for each in ulpfuzz.fuzz(api, **options).ranked("wrong")}
    # Rebuilding tanh's slope from its result is only suspect.
    assert failing == {"det": [OLD, NEW], "log_ndtr": [OLD, NEW], "hardswish": [OLD]}
