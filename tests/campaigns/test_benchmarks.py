"""The benchmarks take hours, so only the ways in which they run and read a campaign are tested."""

import pytest

from benchmarks.long_campaign import keep_copy, size_of
from benchmarks.runs import RefusedError, campaign
from support.targets import NUMPY

# One call cannot judge two APIs, so the campaign is incomplete.
INCOMPLETE = ("--api", "numpy.negative", "--api", "numpy.sin", "--calls", 1, "--jobs", 1, "--seed", 1)


def test_an_incomplete_campaign_is_measured(tmp_path):
    report = campaign(tmp_path / "out", 60, "--target", NUMPY, *INCOMPLETE)
    assert report["unjudged"]
    keep_copy(tmp_path / "out", tmp_path / "copy")
    assert size_of(tmp_path / "copy") == (report["coverage"]["corpus"], 1)


def test_a_campaign_that_cannot_start_is_refused(tmp_path):
    with pytest.raises(RefusedError, match="no_such_module"):
        campaign(tmp_path / "out", 60, "--target", NUMPY, "--import", "no_such_module", *INCOMPLETE)
