"""A call that ends its worker is a finding, and the campaign goes on to its last call."""

import json
import math
import signal

import pytest

from support.kernels import BINDINGS, MENDED
from support.targets import NEW

BYSTANDER = "torch.abs"


def assert_only_the_worker_was_lost(campaign, calls):
    assert campaign.totals["calls"] == calls
    assert campaign.apis[BYSTANDER]["valid"] == campaign.apis[BYSTANDER]["calls"] > 0


@pytest.mark.parametrize(
    ("kernel", "words", "status"),
    [
        ("neg_segfaults_from_5_elements", "SIGSEGV", -signal.SIGSEGV),
        ("neg_exits_from_5_elements", "exit status 9", 9),
        ("neg_asserts_from_5_elements", "internal assert", 1),
        ("neg_hoards_memory_from_5_elements", "out of memory", 1),
    ],
)
def test_death_is_shrunk_and_blamed_on_its_call(ulpfuzz, kernel, words, status):
    campaign = ulpfuzz.fuzz(f"planted.{kernel}", BYSTANDER, calls=60)
    assert_only_the_worker_was_lost(campaign, 60)
    assert campaign.result.returncode == 1
    (finding,) = campaign.findings
    assert (finding.oracle, finding.rank, finding.apis) == ("crash", "crash", [f"planted.{kernel}"])
    assert words in finding.summary
    assert finding.input()["shape"] == [5]
    assert finding.reproduce().returncode == status
    assert finding.reproduce(kernels=MENDED).returncode == 0


def test_slow_death_is_shrunk_with_fewer_tries(ulpfuzz):
    (finding,) = ulpfuzz.fuzz("planted.neg_dies_slowly_on_40_values", calls=12).findings
    assert finding.rank == "crash"
    # Twenty fit in the time for shrinking, where sixty would in its budget. The rest find and confirm it.
    assert len((ulpfuzz.folder / "deaths").read_text().split()) <= 30
    assert finding.reproduce().returncode == -signal.SIGSEGV


def test_hang_is_ended(ulpfuzz):
    kernel = "planted.neg_hangs_on_3_elements"
    campaign = ulpfuzz.fuzz(kernel, BYSTANDER, calls=40, max_elements=3, more=["--timeout", "1s"])
    assert_only_the_worker_was_lost(campaign, 40)
    (finding,) = campaign.findings
    assert (finding.oracle, finding.rank, finding.apis) == ("crash", "crash", [kernel])
    assert finding.elements() == 3
    assert finding.reproduce().returncode == -signal.SIGALRM
    assert finding.reproduce(kernels=MENDED).returncode == 0


def test_garbage_on_stdout_and_stderr_goes_nowhere(ulpfuzz):
    campaign = ulpfuzz.fuzz("planted.neg_prints_garbage", calls=100)
    assert campaign.totals["valid"] == 100
    assert campaign.findings == []
    assert "planted" not in campaign.result.stdout + campaign.result.stderr


def test_crash_that_needs_an_earlier_call_is_reproduced_with_it(ulpfuzz):
    apis = ["planted.abs_dies_in_a_spoiled_process", "planted.neg_spoils_the_process_in_one_shape"]
    campaign = ulpfuzz.fuzz(*apis, "torch.floor", calls=200)
    (finding,) = campaign.findings
    assert (finding.rank, finding.op, finding.apis) == ("crash", "neg", apis)
    assert f"in {apis[0]} after a call of {apis[1]}" in finding.trigger
    (earlier,) = json.loads((campaign.folder / finding.case).read_text())["history"]
    assert math.prod(earlier["inputs"][0]["shape"]) == 6
    assert finding.reproduce().returncode == -signal.SIGSEGV
    assert finding.reproduce(kernels=MENDED).returncode == 0
    (ulpfuzz.folder / "spoiled").unlink()
    replayed = ulpfuzz.run("replay", campaign.folder, "--target", NEW, "--descriptions", BINDINGS)
    assert replayed.returncode == 1, replayed.stderr
    assert (ulpfuzz.folder / "spoiled").read_text().startswith("True"), "it first ran without its history"


def test_leaking_worker_is_replaced_before_it_meets_its_limit(ulpfuzz):
    campaign = ulpfuzz.fuzz("planted.neg_leaks_address_space", calls=600)
    assert (campaign.totals["valid"], campaign.totals["unconfirmed"], campaign.findings) == (600, 0, [])
    ulpfuzz.fuzz("planted.neg_leaks_memory", calls=480)
    mebibytes = [int(each) for each in (ulpfuzz.folder / "leaked").read_text().split()]
    assert 512 < max(mebibytes) < 800
