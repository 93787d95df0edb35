"""A known-findings file hides nothing new, and says where it does not do what was meant."""

import json

import pytest

from support.many_faults import report_in
from support.targets import NUMPY

FUZZ = (
    "fuzz",
    "--target",
    NUMPY,
    "--api",
    "numpy.log1p",
    "--dtype",
    "complex64",
    "--jobs",
    1,
    "--calls",
    200,
)
BROKEN = """\
import numpy
sound = numpy.log1p
numpy.log1p = lambda x, **more: numpy.add(sound(x), numpy.complex64(0.25), **more)
"""


def entry(**keys):
    keys = {"op": "log1p", "ceiling": 1e8, "reason": "Cancels near 0.", **keys}
    return "[[known]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


@pytest.fixture(scope="module")
def program(new_program):
    """With a campaign in `out`, all of whose findings were known."""
    program = new_program()
    program.environment["PYTHONPATH"] = str(program.folder)
    program.write("broken.py", BROKEN)
    result = program.run(
        *FUZZ, "--known", program.write("lax.toml", entry()), "--save-corpus", "--out", "out"
    )
    assert result.returncode == 0
    assert "the ceiling admits a result that is all wrong, at lax.toml:2" in result.stderr
    return program


def test_case_that_passed_is_not_covered_by_the_entry_of_another(program):
    gate = ("replay", "out/corpus.jsonl", "--target", NUMPY, "--known", "lax.toml")
    assert program.run(*gate).returncode == 0
    result = program.run(*gate, "--import", "broken", "--out", "gate")
    assert result.returncode == 1
    assert "it passed before" in result.stdout
    assert program.run("report", "gate", "--known", "lax.toml", "--fail-on", "regression").returncode == 1
    program.run("report", "gate", "--write-known", "accepted.toml")
    assert program.run(*gate, "--import", "broken", "--known", "accepted.toml").returncode == 0


def test_written_entries_cover_what_was_seen_and_no_gross_error(program):
    assert "Added 0" not in program.run("report", "out", "--write-known", "written.toml").stdout
    assert program.run(*FUZZ, "--known", "written.toml").returncode == 0
    assert program.run(*FUZZ, "--known", "written.toml", "--import", "broken").returncode == 1
    wrong = [
        each for each in report_in(program.folder / "ulpfuzz-out-2")["findings"] if each["rank"] == "wrong"
    ]
    assert not any(each["known"] for each in wrong)


@pytest.mark.parametrize("text", [entry(ceiling=8), ""], ids=["tight", "empty"])
def test_file_that_is_given_alone_decides(program, text):
    report = ("report", "out", "--fail-on", "wrong")
    assert program.run(*report).returncode == 0
    assert program.run(*report, "--known", program.write("other.toml", text)).returncode == 1


@pytest.mark.parametrize(
    "command",
    [("report", "out"), ("replay", "out", "--target", NUMPY), ("diff", NUMPY, NUMPY, *FUZZ[3:])],
    ids=lambda each: each[0],
)
def test_misspelt_names_get_a_suggestion(program, command):
    mistakes = [
        (entry(op="lgo1p"), "did you mean 'log1p'?"),
        (entry(op="numpy.log1p"), "did you mean 'log1p'?"),
        (entry(op="log1p-15e960"), "did you mean 'log1p'?"),
        (entry(op="true_divide-15e960"), "did you mean 'div'?"),
        (entry(library="nunpy"), "did you mean 'numpy'?"),
        (entry(modes="scaler"), "did you mean 'scalar'?"),
        (entry(device="gpu"), "choose from cpu, cuda"),
    ]
    sound = entry(op="sin*", library="torch", device="cuda:1", modes="tf32")
    file = program.write("typed.toml", "".join(text for text, _ in mistakes) + sound)
    warnings = [
        each for each in program.run(*command, "--known", file).stderr.splitlines() if "typed.toml" in each
    ]
    assert len(warnings) == len(mistakes)
    for warning, (_, remedy) in zip(warnings, mistakes):
        assert remedy in warning


def test_file_that_could_not_be_read_again_is_not_written(program):
    full = "# A remark.\n" * (2**20 // 12)
    assert "past the limit" in program.refusal(
        "report", "out", "--write-known", program.write("full.toml", full)
    )
    assert (program.folder / "full.toml").read_text() == full
