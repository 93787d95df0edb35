"""For a host with a GPU. $ULPFUZZ_TEST_GPU names the target, such as torch:cuda@/envs/new.

They need no other environment and no network. $ULPFUZZ_TEST_PROGRAM may name the program of a bundle.
"""

import json
import os

import pytest

from support.program import Program

GPU = os.environ.get("ULPFUZZ_TEST_GPU", "")
pytestmark = pytest.mark.skipif(not GPU, reason="there is no GPU target in $ULPFUZZ_TEST_GPU")


@pytest.fixture
def ulpfuzz(tmp_path):
    return Program(tmp_path)


def test_checklist(ulpfuzz):
    result = ulpfuzz.run("doctor", "--gpu", "--target", GPU)
    assert result.returncode == 0, result.stdout


def test_arithmetic_is_sound_and_its_kernels_are_seen(ulpfuzz):
    campaign = ulpfuzz.fuzz("torch.add", "torch.exp", "torch.sum", "torch.matmul", calls=4000, targets=[GPU])
    assert campaign.above_suspect == []
    assert campaign.coverage["features"]["kernels"] > 4


def test_sweep_stays_on_the_device(ulpfuzz):
    result = ulpfuzz.run("sweep", "torch.exp", "--dtype", "float32", "--target", GPU, "--out", "out")
    (swept,) = json.loads((ulpfuzz.folder / "out" / "sweep.json").read_text())["targets"]
    assert (result.returncode, swept["method"], swept["inputs"]) == (0, "screened-on-device", 2**32)
