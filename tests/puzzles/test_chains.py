"""Faults that need two calls, or a compiler."""

import json

from support.kernels import BINDINGS, MENDED
from support.targets import NEW, in_mode


def steps_of(finding):
    return [each["api"] for each in json.loads((finding.folder / finding.case).read_text())["steps"]]


def test_chain_shrinks_to_the_two_steps_that_matter(ulpfuzz):
    needed = ["related.abs_marks_its_result", "related.neg_skips_marked_tensors"]
    others = ["torch.add", "torch.Tensor.mul_", "torch.swapaxes", "torch.nansum", "planted.log1p_*"]
    campaign = ulpfuzz.fuzz(*needed, *others, calls=30_000, max_elements=32, max_steps=8, feedback="none")
    assert campaign.totals["chains"] > 300
    assert campaign.totals["valid"] == campaign.totals["calls"] - campaign.totals["near_misses"]
    # A chain that fails by one step is that step's finding.
    assert {tuple(steps_of(each)) for each in campaign.above_suspect} == {
        tuple(needed),
        ("planted.log1p_rounds_one_plus_x",),
    }
    finding = next(each for each in campaign.ranked("wrong") if each.op == "abs")
    assert (finding.apis, finding.elements()) == (needed, 1)
    assert (finding.reproduce().returncode, finding.reproduce(kernels=MENDED).returncode) == (1, 0)
    assert (
        ulpfuzz.run(
            "replay", finding.folder / finding.case, "--target", NEW, "--descriptions", BINDINGS
        ).returncode
        == 1
    )


def test_fault_under_the_compiler_alone(ulpfuzz):
    compiled = in_mode("compile", NEW)
    apis = ("related.neg_is_off_when_compiled", "torch.Tensor.add_")
    campaign = ulpfuzz.fuzz(*apis, calls=600, targets=[NEW, compiled], max_elements=4, feedback="none")
    assert campaign.totals["valid"] == 600
    assert campaign.apis["torch.Tensor.add_"]["judged"] > 50
    assert {(each.op, *each.failing, *each.passing) for each in campaign.above_suspect} == {
        ("neg", compiled, NEW)
    }
    assert "run = torch.compile(run" in (campaign.folder / campaign.above_suspect[0].reproducer).read_text()
