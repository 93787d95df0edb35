"""Sweeps of real PyTorch, of a planted fault, and with a double for the GPU."""

import json
import shutil
import struct
from xml.etree import ElementTree

import pytest

from support.campaign import Campaign
from support.gpu_double import NEW_GPU, SCREEN, with_gpu_double
from support.kernels import BINDINGS
from support.targets import NEW, OLD


def sweep(program, api, dtype, *more, target=NEW):
    """The target's part of sweep.json, and the findings."""
    out = program.folder / f"out{len(list(program.folder.glob('out*')))}"
    result = program.run(
        "sweep", api, "--dtype", dtype, "--target", target, "--out", out, "--descriptions", BINDINGS, *more
    )
    assert result.returncode in (0, 1), result.stderr
    (swept,) = json.loads((out / "sweep.json").read_text())["targets"]
    assert len(ElementTree.parse(out / swept["plot"]).getroot()) > 20
    return swept, Campaign(out, result)


def ends_of(failing, axis="x"):
    return [float(end) for end in failing["range"][axis]]


def floats_between(low, high):
    first, last = struct.unpack("2I", struct.pack("2f", low, high))
    return abs(last - first) + 1


def test_one_wrong_input_in_millions_is_found_exactly(ulpfuzz):
    swept, campaign = sweep(ulpfuzz, "planted.exp_off_at_one_input", "float32", "--range=0.5:4")
    assert swept["inputs"] == sum(each["inputs"] for each in swept["histogram"]) == floats_between(0.5, 4)
    assert [ends_of(each) for each in swept["failing"]] == [[1.2345, 1.2345]]
    assert swept["worst"]["inputs"] == ["1.2345"]
    assert sum(each["inputs"] for each in swept["histogram"][2:]) == 1
    (finding,) = campaign.findings
    assert (finding.rank, campaign.result.returncode, finding.reproduce().returncode) == ("wrong", 1, 1)


@pytest.fixture(scope="module")
def ndtr(new_program):
    return sweep(new_program(), "torch.special.ndtr", "float32", "--range=-16:-1")[0]


def test_ndtr_fails_from_where_it_cancels_to_where_it_underflows(ndtr):
    (failing,) = ndtr["failing"]
    low, high = ends_of(failing)
    # It returns 0 there, which is wrong until the true value is a few times the smallest normal.
    assert -13 < low < -12.7
    assert -3 < high < -1.8


def test_screen_on_the_double_agrees_with_the_host(ulpfuzz, ndtr):
    shutil.copy(SCREEN, with_gpu_double(ulpfuzz).use_installed_copy() / "probe" / "libulpfuzz_screen.so")
    swept, _ = sweep(
        ulpfuzz, "torch.special.ndtr", "float32", "--range=-16:-1", "--timeout", "120s", target=NEW_GPU
    )
    assert (swept["method"], ndtr["method"]) == ("screened-on-device", "screened-on-host")
    assert swept["worst"] == ndtr["worst"]
    assert ends_of(swept["failing"][0]) == pytest.approx(ends_of(ndtr["failing"][0]), abs=0.1)


def test_screen_that_cannot_run_falls_back_on_the_host_and_says_so(ulpfuzz):
    with_gpu_double(ulpfuzz).environment["CUDA_VISIBLE_DEVICES"] = ""
    swept, campaign = sweep(ulpfuzz, "torch.tanh", "float32", "--range=1:1.1", target=NEW_GPU)
    assert (swept["method"], swept["failing"]) == ("screened-on-host", [])
    assert swept["notes"][0] in campaign.result.stdout


def test_every_half_input_is_judged(ulpfuzz):
    swept, campaign = sweep(ulpfuzz, "torch.exp", "float16")
    assert (swept["method"], swept["inputs"], swept["failing"]) == ("every-input", 65536, [])
    assert 0.49 < swept["worst"]["ulps"] < 0.51
    assert campaign.result.returncode == 0


def test_samples_find_where_float64_sinh_overflows_early(ulpfuzz):
    swept, campaign = sweep(ulpfuzz, "torch.sinh", "float64", "--samples", 200_000, target=OLD)
    assert [end for each in swept["failing"] for end in ends_of(each)] == pytest.approx(
        [-710.48, -709.78, 709.78, 710.48], abs=0.05
    )
    assert {each.rank for each in campaign.findings} == {"edge"}


@pytest.mark.parametrize(("api", "dtype"), [("torch.hypot", "float32"), ("torch.sqrt", "complex128")])
def test_two_axes(ulpfuzz, api, dtype):
    swept, _ = sweep(ulpfuzz, api, dtype, "--samples", 50_000)
    assert swept["failing"] == []
    assert 0.4 < swept["worst"]["ulps"] < 4


def test_box_around_a_complex_overflow(ulpfuzz):
    swept, _ = sweep(
        ulpfuzz, "planted.abs_overflows_by_squaring", "complex64", "--samples", 50_000, "--range=1:1e30"
    )
    (failing,) = swept["failing"]
    assert float(failing["worst"]["expected"]) > 1.8e19
    assert min(ends_of(failing, "x.real")[1], ends_of(failing, "x.imag")[1]) > 1e29


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["torch.exp"], "--dtype float32"),
        (["--dtype", "float32"], "needs an API"),
        (["torch.sum", "--dtype", "float32"], "not described as an elementwise"),
        (["torch.exp", "--dtype", "float32", "--range=2:1"], "swap them"),
        (["torch.exp", "--dtype", "float32", "--range=1"], "is no range"),
    ],
)
def test_bad_request_is_refused(ulpfuzz, arguments, words):
    assert words in ulpfuzz.refusal("sweep", *arguments)
