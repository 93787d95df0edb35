"""Saved cases, corpora and recordings are data: someone else's run no code and touch no file."""

import json
import pickle

import pytest

from support.targets import NEW, NUMPY

PLAIN = {"form": "contiguous", "variant": 0}


def case_of(call, name="x"):
    api = call.partition("(")[0]
    op = "op f {\n  arg x: tensor(float32, [1])\n  out y: unknown\n}\n"
    return {
        "format": 3,
        "steps": [{"op": "f", "api": api, "form": "function", "arguments": {"x": {"input": 0}}}],
        "inputs": [{"name": name, "dtype": "float32", "shape": [1], "layout": PLAIN, "bytes": "0000803f"}],
        "out_layout": PLAIN,
        "description": f"{op}library {api.partition('.')[0]} {{ f: {call} }}\n",
    }


@pytest.fixture
def overwriting(ulpfuzz):
    """A call that would overwrite the notes."""
    notes = ulpfuzz.folder / ulpfuzz.write("notes.txt", "my notes")
    yield f'numpy.memmap("{notes}", mode="w+", shape=4)'
    assert notes.read_text() == "my notes"


@pytest.mark.parametrize("route", ["case", "history", "corpus"])
def test_class_that_opens_a_file_is_refused(ulpfuzz, overwriting, route):
    case = case_of(overwriting)
    if route == "history":
        case = {**case_of("numpy.unwrap(x)"), "format": 4, "history": [case]}
    header = '{"corpus": 1, "devices": ["cpu"]}\n' if route == "corpus" else ""
    file = ulpfuzz.write("c.jsonl" if header else "c.json", header + json.dumps(case))
    line = ulpfuzz.refusal("replay", file, "--target", NUMPY)
    assert file in line
    assert "calls numpy.memmap, which discovery does not list" in line


def test_recording_of_such_a_class_is_refused(ulpfuzz, overwriting):
    diff = ("diff", NUMPY, NUMPY, "--calls", 10)
    ulpfuzz.run(*diff, "--record-only", "--out", "r", "--", "-c", "import numpy; numpy.unwrap(numpy.ones(2))")
    lines = [json.loads(each) for each in (ulpfuzz.folder / "r" / "recording.jsonl").read_text().splitlines()]
    call = [each for each in lines if "call" in each][-1]
    call["steps"] = [
        {"api": "numpy.memmap", "arguments": [overwriting.split('"')[1], "uint8", "w+", 0, 4], "keywords": {}}
    ]
    file = ulpfuzz.write("edited.jsonl", "\n".join(map(json.dumps, lines)))
    assert "calls numpy.memmap" in ulpfuzz.refusal(*diff, "--recording", file)


@pytest.mark.parametrize(
    ("case", "words"),
    [
        (case_of("numpy.unwrap(x)(x)"), "calls the result of numpy.unwrap"),
        (case_of('numpy.tofile("notes.txt")', name="numpy"), "a tensor has the name of the library"),
        (case_of('numpy.lookfor("a", "this")'), "calls numpy.lookfor"),
    ],
    ids=["applied", "shadowed", "numpy-1"],
)
def test_other_ways_to_a_call_are_refused(ulpfuzz, case, words):
    assert words in ulpfuzz.refusal("replay", ulpfuzz.write("c.json", json.dumps(case)), "--target", NUMPY)


def test_name_of_a_file_does_not_become_code(ulpfuzz):
    file = ulpfuzz.write("coding=utf7 (x).json", json.dumps(case_of("numpy.unwrap(x)")))
    assert "coding_utf7 _x_ " in ulpfuzz.run("replay", file, "--target", NUMPY).stdout


class Marker:
    def __reduce__(self):
        return open, ("marker", "w")


def test_pytorch_runs_what_computes_and_no_pickle(ulpfuzz):
    honest = {
        "method": "torch.Tensor.unflatten(x, 0, [1, 1])",
        "operator": "torch.ops.aten.exp(x)",
        "private": "torch._safe_softmax(x, 0)",
        "layer": "torch.nn.Identity()(x)",
        "absent": "torch.of_a_later_release(x)",
    }
    for name, call in honest.items():
        ulpfuzz.write(f"{name}.json", json.dumps(case_of(call)))
    rows = [each.split() for each in ulpfuzz.run("replay", ".", "--target", NEW).stdout.splitlines()]
    assert {each[0]: each[1] for each in rows if each and each[0] in honest} == {
        **dict.fromkeys(honest, "passes"),
        "absent": "unsupported",
    }
    ulpfuzz.write("data.pt", pickle.dumps(Marker(), 2))
    for call in ('torch.load("data.pt", weights_only=false)', 'torch.PyTorchFileWriter("marker")'):
        file = ulpfuzz.write("c.json", json.dumps(case_of(call)))
        assert "discovery does not list" in ulpfuzz.refusal("replay", file, "--target", NEW)
    assert not (ulpfuzz.folder / "marker").exists()
