"""Folders of someone else's, folders in which no run got far, and file systems that lack something."""

import contextlib
import resource
import shutil
import sqlite3
import subprocess

import pytest

from support.many_faults import report_in
from support.targets import NUMPY, python_of

BRIEF = ("--api", "numpy.negative", "--calls", 20, "--jobs", 1)
RESUME = ("fuzz", "--resume", "--out", "copy")


def run_and_copy(ulpfuzz, *words):
    assert ulpfuzz.run("fuzz", *BRIEF, *words, "--out", "own").returncode == 0
    return shutil.copytree(ulpfuzz.folder / "own", ulpfuzz.folder / "copy")


def test_copy_runs_and_writes_only_what_the_command_line_names(ulpfuzz):
    wrapper = ulpfuzz.folder / ulpfuzz.write(
        "python", f'#!/bin/sh\ntouch ran\nexec "{python_of(NUMPY)}" "$@"'
    )
    wrapper.chmod(0o755)
    named = ("--target", f"numpy@{wrapper}", "--junit", str(ulpfuzz.folder.parent / "elsewhere.xml"))
    run_and_copy(ulpfuzz, *named)
    traces = [ulpfuzz.folder / "ran", ulpfuzz.folder.parent / "elsewhere.xml"]
    for each in traces:
        each.unlink()
    line = ulpfuzz.refusal(*RESUME)
    assert all(word in line for word in named)
    assert not any(each.exists() for each in traces)
    (ulpfuzz.folder / "own").rename(ulpfuzz.folder / "moved")
    assert ulpfuzz.run("fuzz", "--resume", "--out", "moved").returncode == 0
    assert all(each.exists() for each in traces)
    assert ulpfuzz.run(*RESUME, *named).returncode == 0
    assert ulpfuzz.run(*RESUME).returncode == 0


def test_copy_loads_the_users_own_descriptions_and_none_that_came_with_it(ulpfuzz):
    own = ulpfuzz.folder / ulpfuzz.write("own.ulp", "")
    copy = run_and_copy(ulpfuzz, "--target", NUMPY, "--descriptions", own)
    own.rename(copy / "brought.ulp")
    own.symlink_to(copy / "brought.ulp")
    assert "--descriptions" in ulpfuzz.refusal(*RESUME)
    (copy / "brought.ulp").rename(own)
    assert ulpfuzz.run(*RESUME).returncode == 0


def test_copy_does_not_choose_the_python_of_a_plain_target(ulpfuzz):
    path = ulpfuzz.environment["PATH"]
    wrapper = ulpfuzz.folder / ulpfuzz.write("python3", f'#!/bin/sh\nexec "{python_of(NUMPY)}" "$@"')
    wrapper.chmod(0o755)
    ulpfuzz.environment["PATH"] = f"{ulpfuzz.folder}:{path}"
    copy = run_and_copy(ulpfuzz, "--target", "numpy")
    ulpfuzz.environment["PATH"] = f"{python_of(NUMPY).parent}:{path}"
    assert ulpfuzz.run(*RESUME).returncode == 0
    assert report_in(copy)["targets"][0]["python"].startswith(str(python_of(NUMPY).parent))


def test_copy_names_no_api_outside_the_survey(ulpfuzz):
    run_and_copy(
        ulpfuzz, "--target", NUMPY, "--api", "numpy.lib.scimath.sqrt", "--oracle", "crash", "--calls", 200
    )
    assert "names numpy.lib.scimath.sqrt" in ulpfuzz.refusal(*RESUME)


def test_copy_reaches_no_file_through_a_link_or_a_journal(ulpfuzz):
    copy = run_and_copy(ulpfuzz, "--target", NUMPY)
    (copy / "findings").rmdir()
    (copy / "findings").symlink_to(ulpfuzz.folder)
    assert "link out of its folder" in ulpfuzz.refusal(*RESUME)
    (copy / "findings").unlink()
    journal = copy / "campaign.sqlite-journal"
    journal.write_bytes(b"x" * 600 + bytes.fromhex("d9d505f920a163d7"))
    assert "its journal names another file" in ulpfuzz.refusal(*RESUME)
    journal.unlink()
    assert ulpfuzz.run(*RESUME).returncode == 0


@pytest.mark.parametrize("stage", ["folder", "file", "tables"])
@pytest.mark.parametrize("resume", [(), ("--resume",)], ids=["new", "resumed"])
def test_run_that_was_killed_before_its_first_save_starts_anew(ulpfuzz, stage, resume):
    out = ulpfuzz.folder / "out"
    (out / "findings").mkdir(parents=True)
    if stage != "folder":
        (out / "campaign.sqlite").touch()
    if stage == "tables":
        with contextlib.closing(sqlite3.connect(out / "campaign.sqlite")) as database:
            database.executescript(
                "PRAGMA application_id = 0x756c7066; CREATE TABLE campaign (key); CREATE TABLE findings (key)"
            )
    if resume:
        assert "repeat the first command" in ulpfuzz.refusal("fuzz", *resume, "--out", "out")
    assert ulpfuzz.run("fuzz", "--target", NUMPY, *BRIEF, *resume, "--out", "out").returncode == 0


def test_full_disk_is_not_taken_for_damage(ulpfuzz):
    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (16384, 16384))

    with ulpfuzz.start("fuzz", "--target", NUMPY, *BRIEF, preexec_fn=fill_disk) as process:
        said = process.stderr.read()
    assert process.returncode == 3
    assert "make room" in said
    assert list(ulpfuzz.folder.iterdir()) == []


# As Lustre answers where it is mounted without flock.
NO_LOCKS = """\
#include <errno.h>
#include <sys/syscall.h>
long syscall(long, ...);
int fcntl(int file, int command, long argument) {
  const int is_lock = (command >= 5 && command <= 7) || (command >= 36 && command <= 38);
  return is_lock ? (errno = ENOSYS, -1) : syscall(SYS_fcntl, file, command, argument);
}
int fcntl64(int file, int command, long argument) { return fcntl(file, command, argument); }
int flock(int file, int how) { return errno = ENOSYS, -1; }
"""


def test_file_system_without_locks(ulpfuzz):
    double = ulpfuzz.folder / "no_locks.so"
    subprocess.run(
        ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", double], input=NO_LOCKS, text=True, check=True
    )
    ulpfuzz.environment.update(LD_PRELOAD=str(double), ASAN_OPTIONS="verify_asan_link_order=0")
    result = ulpfuzz.run("fuzz", "--target", NUMPY, *BRIEF, "--out", "out")
    assert result.returncode == 0, result.stderr
    assert ulpfuzz.run("fuzz", "--resume", "--calls", 40, "--out", "out").returncode == 0
    (ulpfuzz.folder / "out" / "report.json").unlink()
    assert ulpfuzz.run("report", "out").returncode == 0
