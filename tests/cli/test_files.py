"""The files that a command writes lose nothing of the user's, and show a script's values to nobody else."""

import os
import shutil
import signal
import subprocess

import pytest

from support.many_faults import report_in
from support.program import PATIENCE_SECONDS, ROOT
from support.targets import NUMPY, python_of

SAVED = ROOT / "tests" / "fixtures" / "c832f96" / "compiled"
KNOWN = '[[known]]\nop = "log1p"\nceiling = 8\nreason = "Mine."\n'
# It shows a finding at once, which fails no run.
FUZZ = ("fuzz", "--target", NUMPY, "--api", "numpy.log1p", "--dtype", "complex64", "--fail-on", "none")
FUZZ += ("--jobs", 1, "--out", "out", "--junit", "j.xml")
PRIVATE = """\
import numpy
numpy.log1p(numpy.array([0.000412345, 0.000498765], numpy.complex64))
numpy.abs(numpy.array([-48213, 7, 9]))
"""


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (KNOWN, ("--known", "mine.xml")),
        ("", ("--known", "./mine.xml")),
        ("", ("--write-known", "mine.xml")),
        ("<project/>", ()),
        ("<project/>", ("--no-such-option",)),
        (KNOWN, ("--known", "mine.xml", "--fail-on", "no-such-rank")),
    ],
)
def test_junit_replaces_no_other_file(ulpfuzz, text, words):
    ulpfuzz.refusal("report", SAVED, "--junit", ulpfuzz.write("mine.xml", text), *words)
    assert (ulpfuzz.folder / "mine.xml").read_text() == text


def test_named_files_are_written_through_links_and_into_new_folders(ulpfuzz):
    for name in ("known.toml", "results.xml"):
        (ulpfuzz.folder / name).symlink_to(f"ci/{name}")
    assert (
        ulpfuzz.run("report", SAVED, "--write-known", "known.toml", "--junit", "results.xml").returncode == 0
    )
    assert sorted(each.name for each in (ulpfuzz.folder / "ci").iterdir()) == ["known.toml", "results.xml"]
    assert "<testsuite " in ulpfuzz.run("report", SAVED, "--junit", "/dev/stdout").stdout


def test_link_out_of_a_folder_is_not_copied_into_a_page(ulpfuzz):
    reproducer = next(shutil.copytree(SAVED, ulpfuzz.folder / "theirs").glob("findings/*.py"))
    reproducer.unlink()
    reproducer.symlink_to(ulpfuzz.folder / ulpfuzz.write("secret", "mine"))
    assert "link out of its folder" in ulpfuzz.refusal("report", "theirs", "--out", "new")
    (ulpfuzz.folder / "theirs" / "recording.values").symlink_to(ulpfuzz.folder / "secret")
    assert "link out" in ulpfuzz.refusal("diff", NUMPY, NUMPY, "--recording", "theirs/recording.jsonl")


def test_draft_names_no_folder_of_this_machine(ulpfuzz):
    reproducer = next(shutil.copytree(SAVED, ulpfuzz.folder / "out").glob("findings/*.py"))
    reproducer.write_text('import sys\nsys.path.insert(0, "/home/me/kernels")\nimport kernels\n')
    draft = ulpfuzz.run("report", "out", "--issue", reproducer.stem).stdout
    assert "import kernels" in draft
    assert "/home/me" not in draft


def test_script_values_are_for_their_owner_alone(ulpfuzz):
    assert ulpfuzz.run("judge", "--target", NUMPY, "-c", PRIVATE).returncode == 1
    ulpfuzz.run("report", "ulpfuzz-out", "--out", "merged")
    ulpfuzz.run("diff", NUMPY, NUMPY, "--record-only", "--out", "recorded", "--", "-c", PRIVATE)
    for name in ("ulpfuzz-out", "merged", "recorded"):
        assert (ulpfuzz.folder / name).stat().st_mode & 0o077 == 0
    assert "48213" not in (ulpfuzz.folder / "recorded" / "recording.jsonl").read_text()
    finding = report_in(ulpfuzz.folder / "merged")["findings"][0]
    assert (
        "your script's own tensor values" in ulpfuzz.run("report", "merged", "--issue", finding["id"]).stdout
    )


def test_pickled_function_is_private_and_an_old_one_is_removed(ulpfuzz):
    cache = ulpfuzz.folder / "ulpfuzz-pickled"
    (cache / "old").mkdir(parents=True)
    os.utime(cache / "old", (0, 0))
    # Doubles for the compiled module and for cloudpickle, which only the installed package has.
    code = f"""\
import pickle, runpy, sys, unittest.mock
sys.modules.update({{"cloudpickle": pickle, "ulpfuzz.lib._engine": unittest.mock.Mock()}})
runpy.run_path({str(ROOT / "python" / "ulpfuzz" / "functions.py")!r})["name_for_worker"](abs, "kernel")
"""
    subprocess.run([python_of(NUMPY), "-c", code], env={"XDG_CACHE_HOME": str(ulpfuzz.folder)}, check=True)
    assert [each.stat().st_mode & 0o777 for each in (cache, *cache.rglob("*"))] == [0o700, 0o700, 0o600]


@pytest.mark.parametrize("ending", [signal.SIGHUP, signal.SIGKILL], ids=lambda each: each.name)
def test_killed_judge_leaves_no_values(ulpfuzz, ending):
    ulpfuzz.environment["TMPDIR"] = str(ulpfuzz.folder)
    code = PRIVATE + "import time; print('computed', flush=True); time.sleep(600)"
    with ulpfuzz.start("judge", "--target", NUMPY, "-c", code) as process:
        assert process.stderr.readline() == "computed\n"
        process.send_signal(ending)
    assert [each for each in ulpfuzz.folder.glob("*/recording.*") if each.exists()] == []


def assert_incomplete(ulpfuzz, process):
    assert process.wait(PATIENCE_SECONDS) == 3
    assert report_in(ulpfuzz.folder / "out")["outcome"] == "incomplete"
    junit = (ulpfuzz.folder / "j.xml").read_text()
    assert 'name="log1p[' in junit
    assert '<testcase classname="unjudged" name="run"><error' in junit


def test_hangup_ends_a_campaign_with_its_report(ulpfuzz):
    with ulpfuzz.start(*FUZZ, "--time", "2m") as process:
        next(line for line in process.stderr if line.startswith("found "))
        process.send_signal(signal.SIGHUP)
        assert_incomplete(ulpfuzz, process)


@pytest.mark.parametrize(("stream", "budget"), [("stdout", "--calls=200"), ("stderr", "--time=2m")])
def test_closed_pipe_leaves_the_report(ulpfuzz, stream, budget):
    with ulpfuzz.start(*FUZZ, budget) as process:
        getattr(process, stream).close()
        assert_incomplete(ulpfuzz, process)
