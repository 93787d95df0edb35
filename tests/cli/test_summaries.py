"""A finding's id and summary use the library's names, and state what decides."""

import pytest

from support.campaign import Campaign
from support.targets import NEW

SCRIPT = """\
import torch
import torch.nn.functional as F
x = torch.arange(-2.0, 4).view(1, 1, 2, 3)
torch.narrow_copy(torch.ones(2, 1), 1, 0, 1, out=torch.zeros(4, 1)[::2])
F.interpolate(x, scale_factor=(2.0, 0.375), mode="bilinear", antialias=True)
torch.linalg.det(torch.tensor([[1.0, 2], [3, 6]], requires_grad=True)).backward()
F.interpolate(torch.zeros(1, 3, 2, 1).byte(), (1, 1), mode="bilinear")
"""


@pytest.fixture(scope="module")
def by_line(new_program):
    ulpfuzz = new_program()
    result = ulpfuzz.run("judge", "--target", NEW, "--out", "out", ulpfuzz.write("script.py", SCRIPT))
    findings = Campaign(ulpfuzz.folder / "out", result).above_suspect
    return {int(source.rpartition(":")[2]): each for each in findings for source in each.sources}


def test_id_has_the_name_of_the_api_and_the_hash_of_the_op(by_line):
    assert (by_line[4].id, by_line[4].op) == ("narrow_copy-9034fc", "narrow_to")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (4, "from torch.narrow_copy(x, 1, 0, 1, out=out)"),
        (5, "x runs from -2.0 to 3.0"),
        (5, "for an output of shape (1, 1, 4, 1)"),
        (5, "scale_factor=(2"),
        (6, "a is singular"),
        (7, "x has shape (1, 3, 2, 1)"),
    ],
)
def test_summary_states_what_decides(by_line, line, words):
    assert words in by_line[line].summary


def test_assert_has_no_build_path(by_line):
    assert "INTERNAL ASSERT FAILED" in by_line[7].summary
    assert "/" not in by_line[7].summary
