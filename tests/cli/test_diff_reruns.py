"""`diff` sees what a release changes between a script's calls, where each call alone is right."""

import pytest

from support.campaign import Campaign
from support.targets import NEW, NUMPY

TRAINING = """\
import torch
torch.manual_seed(0)
layer = torch.nn.Linear(3, 3)
torch.set_rng_state(torch.get_rng_state())
optimizer = torch.optim.SGD(layer.parameters(), 0.1)
schedule = torch.optim.lr_scheduler.StepLR(optimizer, 2)
for _ in range(2):
    layer(torch.ones(2, 3)).sum().backward()
    optimizer.step()
    schedule.step()
print(layer.weight)
"""
# Each planted change, and words that the gap must show.
PLANTED = {
    "last rate, which no step uses": (
        "torch.optim.lr_scheduler.StepLR.get_lr = lambda self: [0.0101 if self.last_epoch == 2 else 0.1]",
        "lr=[0.0101]",
    ),
    "restored random state": ("torch.set_rng_state = lambda _: torch.manual_seed(0)", "random state"),
    "transposed weight": (
        "torch.nn.Linear.forward = lambda self, x: torch.nn.functional.linear(x, self.weight.T, self.bias)",
        "Tensor.T",
    ),
}


def diff(program, old, new, code, *words):
    result = program.run(
        "diff", old, new, "--out", "out", "--jobs", 1, "--calls", 2, *words, "--", "-c", code
    )
    compared = Campaign(program.folder / "out", result)
    return result.returncode, {each["what"]: each["reason"] for each in compared.report["unjudged"]}


@pytest.mark.parametrize(("planted", "words"), PLANTED.values(), ids=PLANTED)
def test_change_in_the_librarys_python_is_a_gap(ulpfuzz, planted, words):
    release = ulpfuzz.add_release(f"import torch\n{planted}")
    status, gaps = diff(ulpfuzz, NEW, release, TRAINING, "--record-on", NEW)
    assert (status, list(gaps)) == (3, ["differing-calls"])
    assert words in gaps["differing-calls"]


def test_change_of_an_initialisers_scale_fails(ulpfuzz):
    release = ulpfuzz.add_release("import torch\ntorch.nn.init.calculate_gain = lambda *_: 0.6")
    assert diff(ulpfuzz, NEW, release, TRAINING, "--record-on", NEW)[0] == 1


def test_release_that_makes_the_same_calls_passes(ulpfuzz):
    unseeded = TRAINING.replace("torch.manual_seed(0)", "torch.nn.LazyLinear(2)(torch.ones(1, 3))")
    assert diff(ulpfuzz, NEW, ulpfuzz.add_release(""), unseeded, "--record-on", NEW) == (0, {})


def of_numpy(program, planted, code, *words):
    """The script branches on its side, as a stand-in for a package whose Python differs between the two."""
    release = program.add_release(f"import builtins, numpy\nbuiltins.IS_NEW = True\n{planted}", NUMPY)
    prelude = (
        "import builtins, numpy as np\nis_new = hasattr(builtins, 'IS_NEW')\n"
        "x, y = np.exp(np.ones(3)), np.sin(np.ones(3))\n"
    )
    return diff(program, NUMPY, release, prelude + code, *words)


@pytest.mark.parametrize(("side", "other"), [("old", "NEW"), ("new", "OLD")])
def test_swapped_operands_are_seen_whichever_side_records(ulpfuzz, side, other):
    recorder = NUMPY if side == "old" else f"numpy@{ulpfuzz.folder}/release/python"
    status, gaps = of_numpy(ulpfuzz, "", "y - x if is_new else x - y", "--record-on", recorder)
    assert (status, list(gaps)) == (3, ["differing-calls"])
    assert f"the run on {other} calls numpy.subtract" in gaps["differing-calls"]


@pytest.mark.parametrize(
    ("code", "gap"),
    [
        ("assert not is_new", "new-side"),
        ("import subprocess\nif is_new: subprocess.run(['true'])", "subprocess"),
    ],
    ids=["fails", "computes unseen"],
)
def test_what_happens_only_on_the_new_side_is_a_gap(ulpfuzz, code, gap):
    status, gaps = of_numpy(ulpfuzz, "", code, "--record-on", NUMPY)
    assert (status, list(gaps)) == (3, [gap])


def test_side_whose_gap_is_allowed_is_not_run(ulpfuzz):
    code = "if is_new: open('ran', 'w').close()"
    assert of_numpy(ulpfuzz, "", code, "--record-on", NUMPY, "--allow-unjudged", "new-side")[0] == 0
    assert not (ulpfuzz.folder / "ran").exists()


CAUGHT = "try:\n    np.log1p(x)\n    np.add(x, np.ones(2))\nexcept ValueError:\n    pass"


def test_call_that_raises_on_both_sides_passes(ulpfuzz):
    assert of_numpy(ulpfuzz, "", CAUGHT, "--record-on", NUMPY) == (0, {})


def test_call_that_raises_only_on_the_new_side_fails_though_the_script_catches_it(ulpfuzz):
    planted = "def log1p(*_, **__):\n    raise ValueError('a planted refusal')\nnumpy.log1p = log1p"
    words = ("--record-on", f"numpy@{ulpfuzz.folder}/release/python", "--allow-unjudged", "old-side")
    assert of_numpy(ulpfuzz, planted, CAUGHT, *words)[0] == 1
