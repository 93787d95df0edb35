"""--resume, and the folders that it refuses."""

import contextlib
import shutil
import sqlite3

import pytest

from support.many_faults import many_faults, ops_found, report_in
from support.targets import NUMPY, environment_of

RESUME = ("fuzz", "--resume", "--out", "out")


@pytest.fixture(scope="module")
def first_run(new_program):
    program = new_program()
    home = program.folder / "caf\N{LATIN SMALL LETTER E WITH ACUTE} \N{SNAKE}"
    home.symlink_to(environment_of(NUMPY))
    assert (
        program.run(*many_faults(program, 4, 2, f"numpy@{home}"), "--calls", 300, "--out", "out").returncode
        == 1
    )
    return program


@pytest.fixture
def out(ulpfuzz, first_run):
    """A copy of the first run's folder, in another working folder."""
    ulpfuzz.environment["PLANTED_FAULTS"] = "3"
    return shutil.copytree(first_run.folder / "out", ulpfuzz.folder / "out")


def contents_of(folder):
    return {each: each.read_bytes() for each in folder.rglob("*") if each.is_file()}


def test_resume_goes_on_with_the_counts_coverage_corpus_and_findings(ulpfuzz, out):
    before = report_in(out)
    result = ulpfuzz.run(*RESUME, "--calls", 700)
    after = report_in(out)
    assert result.returncode == 1, result.stderr
    assert (ops_found(before), ops_found(after)) == ([0, 1], [0, 1, 2])
    assert (after["seed"], after["totals"]["calls"]) == (1, 700)
    assert (
        sum(each["calls"] for each in after["apis"]) == sum(each["calls"] for each in after["matrix"]) == 700
    )
    assert after["totals"]["seconds"] > before["totals"]["seconds"]
    assert 0 < before["totals"]["blocks"] <= after["totals"]["blocks"] < 1.5 * before["totals"]["blocks"]
    assert after["totals"]["blocks"] == after["coverage"]["features"]["blocks"]
    assert after["coverage"]["timeline"][:2] == before["coverage"]["timeline"][:2]


def test_database_alone_gives_the_same_folder_back(ulpfuzz, out):
    before = contents_of(out)
    for file in before.keys() - {out / "campaign.sqlite"}:
        file.unlink()
    assert "neg0-" in ulpfuzz.run("report", "out").stdout
    result = ulpfuzz.run(*RESUME)
    assert "give a larger --time or --calls" in result.stderr
    assert {**contents_of(out), out / "campaign.sqlite": b""} == {**before, out / "campaign.sqlite": b""}


def test_learned_apis_are_not_learned_again(ulpfuzz):
    assert ulpfuzz.run(
        "fuzz", "--target", NUMPY, "--api", "numpy.unwrap", "--calls", 100, "--out", "out"
    ).stdout
    (before,) = report_in(ulpfuzz.folder / "out")["apis"]
    ulpfuzz.run(*RESUME, "--calls", 300)
    (after,) = report_in(ulpfuzz.folder / "out")["apis"]
    assert (after["calls"], after["experiments"]) == (300, before["experiments"])
    assert before["experiments"] > 0


def test_comparison_resumes(ulpfuzz):
    diff = ("diff", NUMPY, NUMPY, "--out", "out")
    assert ulpfuzz.run(*diff, "--api", "numpy.sinh", "--jobs", 1, "--calls", 200).returncode == 0
    before = report_in(ulpfuzz.folder / "out")["diff"]["cases"]["identical"]
    assert "'ulpfuzz diff'" in ulpfuzz.refusal(*RESUME)
    assert ulpfuzz.run(*diff, "--resume", "--calls", 220).returncode == 0
    assert before < report_in(ulpfuzz.folder / "out")["diff"]["cases"]["identical"] <= 110


def run_sql(file, statement):
    with contextlib.closing(sqlite3.connect(file)) as database, database:
        database.execute(statement)


def make_foreign(file):
    file.unlink()
    run_sql(file, "CREATE TABLE mine (x)")


def overwrite(file, start, data):
    whole = file.read_bytes()
    file.write_bytes(whole[:start] + data + whole[start + len(data) :])


SPOILERS = {
    "empty": (lambda file: file.write_bytes(b""), "is damaged"),
    "text": (lambda file: file.write_text("notes\n" * 100), "no SQLite file"),
    "cut-short": (lambda file: file.write_bytes(file.read_bytes()[:-6000]), "is damaged"),
    "lost-page": (lambda file: overwrite(file, 8192, bytes(4096)), "is damaged"),
    "one-letter": (lambda file: overwrite(file, file.read_bytes().index(b"import numpy"), b"X"), "checksum"),
    "lost-rows": (lambda file: run_sql(file, "DELETE FROM corpus"), "is damaged"),
    "foreign": (make_foreign, "another program's database"),
    "newer": (lambda file: run_sql(file, "PRAGMA user_version = 3"), "newer format 3"),
    "missing": (lambda file: file.unlink(), "no campaign to resume"),
}


@pytest.mark.parametrize(("spoil", "words"), SPOILERS.values(), ids=SPOILERS)
def test_spoiled_folder_is_refused_and_left_alone(ulpfuzz, out, spoil, words):
    spoil(out / "campaign.sqlite")
    before = contents_of(out)
    assert words in ulpfuzz.refusal(*RESUME, "--calls", 700)
    assert "already exists" in ulpfuzz.refusal("fuzz", "--target", NUMPY, "--out", "out")
    assert contents_of(out) == before


def test_folder_in_use_is_refused_but_can_be_reported(ulpfuzz, out):
    with ulpfuzz.start(*RESUME, "--time", "1h") as engine:
        try:
            assert engine.stderr.readline().startswith("Resuming")
            assert "in use" in ulpfuzz.refusal(*RESUME)
            assert "neg0-" in ulpfuzz.run("report", "out").stdout
        finally:
            engine.kill()


@pytest.mark.parametrize("change", ["--seed=2", "--dtype=float64", "--target=numpy", "--shard=1/2"])
def test_resume_cannot_make_it_another_campaign(ulpfuzz, out, change):
    assert f"cannot change {change.partition('=')[0]}" in ulpfuzz.refusal(*RESUME, change)


def test_upgraded_library_is_refused(ulpfuzz, out):
    ulpfuzz.write("sitecustomize.py", "import numpy; numpy.__version__ = '9.0'")
    ulpfuzz.environment["PYTHONPATH"] += f":{ulpfuzz.folder}"
    before = contents_of(out)
    assert "at 9.0" in ulpfuzz.refusal(*RESUME, "--calls", 700)
    assert contents_of(out) == before
