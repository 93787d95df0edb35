"""Each relation catches a planted fault with the reference off. relations_test.cc has the sound side."""

import json

import pytest

from support.kernels import BINDINGS, MENDED
from support.targets import NEW

CAUGHT_BY = {
    "layout": "abs_ignores_strides",
    "form": "cos_is_off_with_out",
    "items": "exp_is_off_in_its_tail",
    "split": "exp_is_off_in_its_tail",
    "rotate": "exp_is_off_in_its_tail",
    "vmap": "sin_is_batched_backwards",
    "wider": "atan_is_off_in_float32",
    "scale": "relu_has_a_dead_zone",
    "scalar": "mul_rounds_its_scalar",
    "threads": "sum_loses_a_part_with_threads",
    "meta": "floor_is_wider_on_meta",
    "law": "log1p_rounds_one_plus_x",
}


@pytest.fixture(scope="module")
def program(new_program):
    return new_program()


@pytest.fixture(scope="module")
def campaign(program):
    kernels = {*CAUGHT_BY.values(), "qr_doubles_r", "undescribed_*"}
    apis = [f"related.{each}" for each in sorted(kernels)]
    return program.fuzz(*apis, calls=20_000, max_elements=512, oracles=["metamorphic"], feedback="none")


def finding_of(campaign, kernel, relation):
    found = [each for each in campaign.above_suspect if f"related.{kernel}" in each.apis]
    assert relation in [each.relation for each in found]
    return next(each for each in found if each.relation == relation)


def replayed(program, campaign):
    result = program.run("replay", campaign.folder, "--target", NEW, "--descriptions", BINDINGS)
    return dict(line.split()[:2] for line in result.stdout.splitlines() if len(line.split()) > 1)


@pytest.mark.parametrize(("relation", "kernel"), CAUGHT_BY.items())
def test_fault_is_caught(campaign, relation, kernel):
    assert finding_of(campaign, kernel, relation).oracle == "metamorphic"


def test_unwritten_output_is_caught_by_repeating(program):
    """This kernel returns whatever memory held, so in the shared campaign it would change the other draws."""
    kernel = "neg_leaves_its_last_unwritten"
    alone = program.fuzz(
        f"related.{kernel}", calls=2000, max_elements=512, oracles=["metamorphic"], feedback="none"
    )
    finding = finding_of(alone, kernel, "repeat")
    assert finding.oracle == "metamorphic"
    # Only this relation poisons the memory, which under the others may hold the right value by luck.
    assert replayed(program, alone)[finding.id] == "FAILS"


def test_formula_says_which_side_is_wrong(campaign):
    assert "the first is wrong" in finding_of(campaign, CAUGHT_BY["layout"], "layout").summary
    assert "the second is wrong" in finding_of(campaign, CAUGHT_BY["vmap"], "vmap").summary


def test_law_is_named_and_its_reproducer_passes_once_mended(campaign):
    finding = finding_of(campaign, CAUGHT_BY["law"], "law")
    assert "for expm1(y) = x" in finding.summary
    assert (finding.reproduce().returncode, finding.reproduce(kernels=MENDED).returncode) == (1, 0)


def test_decomposition_must_rebuild_its_input(campaign):
    assert "breaks q @ r = a" in finding_of(campaign, "qr_doubles_r", None).summary


def test_op_with_no_formula_is_judged(campaign):
    finding = finding_of(campaign, "undescribed_reverses_offset_tensors", "layout")
    assert (finding.elements(), "x is offset" in finding.summary) == (2, True)
    assert campaign.apis["related.undescribed_sound"]["relations"] > 50
    # It is named only beside the faulty kernel, as another form of the same op.
    assert {each.relation for each in campaign.above_suspect if "related.undescribed_sound" in each.apis} <= {
        "form"
    }


def test_users_kernel_need_not_survive_the_meta_device(ulpfuzz):
    campaign = ulpfuzz.fuzz("related.ceil_*", calls=300, oracles=["metamorphic", "crash"], feedback="none")
    assert campaign.totals["valid"] < campaign.totals["calls"]
    assert campaign.findings == []


def test_every_finding_replays(program, campaign):
    verdicts = replayed(program, campaign)
    assert {verdicts[each.id] for each in campaign.above_suspect} == {"FAILS"}


@pytest.mark.parametrize(
    ("relation", "change"),
    [
        ("split", {"relation": "mirror"}),
        ("split", {"input_axes": [7]}),
        ("split", {"output_axis": -1}),
        ("split", {"at": 10**6}),
        ("law", {"law": "y ~ 0"}),
    ],
)
def test_damaged_twin_is_refused(program, campaign, relation, change):
    saved = json.loads(
        (campaign.folder / finding_of(campaign, CAUGHT_BY[relation], relation).case).read_text()
    )
    damaged = program.write("damaged.json", json.dumps({**saved, "twin": {**saved["twin"], **change}}))
    assert "is not a saved case" in program.refusal("replay", damaged, "--descriptions", BINDINGS)
