"""`--known shipped` covers the bugs that this release knows, and nothing else."""

import subprocess
import sys

import pytest

from support.many_faults import report_in
from support.program import ROOT
from support.targets import NEW, OLD

NARROW = "import torch; torch.narrow_copy(torch.ones(2, 1), 1, 0, 1, out=torch.zeros(4, 1)[::2])"
FUZZ = ("fuzz", "--api", "torch.narrow_copy", "--max-steps", 1, "--oracle", "reference", "--oracle", "memory")
PLANTED = """
import torch

library = torch.library.Library("aten", "IMPL")
operator = torch.ops.aten.{name}.out
library.impl("{name}", lambda x: operator(x, out=torch.empty(x.shape, dtype=x.dtype)) * {factor}, "CPU")
"""
KERNEL = "import torch\ndef kernel(x):\n    return torch.special.bessel_j0(x)\n"


def wrong_in(folder):
    return [each for each in report_in(folder)["findings"] if each["rank"] == "wrong"]


def test_installed_copy_covers_a_known_bug_and_resumes(ulpfuzz):
    ulpfuzz.use_installed_copy()
    ulpfuzz.write("campaign.toml", 'known = ["shipped"]')
    result = ulpfuzz.run(
        *FUZZ, "--target", NEW, "--calls", 500, "--jobs", 1, "--config", "campaign.toml", "--out", "out"
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert [each["id"] for each in wrong_in(ulpfuzz.folder / "out") if each["known"]] == [
        "narrow_copy-9034fc"
    ]
    assert ".toml" not in result.stdout + result.stderr
    assert ulpfuzz.run("fuzz", "--resume", "--trust", "--out", "out", "--calls", 520).returncode == 0


def test_new_fault_in_a_listed_op_is_reported(ulpfuzz):
    code = "import torch; torch.special.bessel_j0(torch.tensor(3.0, dtype=torch.float64))"
    judge = ("judge", "--known", "shipped", "--target")
    assert ulpfuzz.run(*judge, NEW, "--out", "old", "-c", code).returncode == 0
    # This fault has the op, symptom, dtype and trigger of the real bug, and only a larger error.
    planted = ulpfuzz.add_release(PLANTED.format(name="special_bessel_j0", factor=1.0001))
    assert ulpfuzz.run(*judge, planted, "--out", "new", "-c", code).returncode == 1
    (old,), (new,) = (wrong_in(ulpfuzz.folder / each) for each in ("old", "new"))
    assert (new["cause"], "it is past the" in new["obstacle"]) == (old["cause"], True)


def test_users_kernel_is_not_excused_by_the_librarys_bug(ulpfuzz):
    kernel = ulpfuzz.write("kernel.py", KERNEL) + ":kernel"
    words = ("--like", "torch.special.bessel_j0", "--dtype", "float64", "--range", "2.9:3.1")
    words += ("--calls", 200, "--target", NEW)
    assert ulpfuzz.run("check", kernel, *words, "--known", "shipped", "--out", "out").returncode == 1
    assert [each["known"] for each in wrong_in(ulpfuzz.folder / "out")] == [None]


def test_entries_that_a_run_does_not_meet_get_no_remark(ulpfuzz):
    sound = "import torch; torch.narrow_copy(torch.ones(2, 1), 1, 0, 1)"
    result = ulpfuzz.run("judge", "--target", NEW, "--known", "shipped", "-c", sound)
    assert result.returncode == 0
    assert "No longer seen" not in result.stdout
    assert ".toml" not in result.stdout + result.stderr


def test_users_file_of_that_name_is_read_beside_the_shipped_ones(ulpfuzz):
    code = f"{NARROW}; torch.sinh(torch.ones(1))"
    planted = ulpfuzz.add_release(PLANTED.format(name="sinh", factor=1.5))
    ulpfuzz.run("judge", "--target", planted, "--out", "out", "-c", code)
    ulpfuzz.write("shipped", '[[known]]\nop = "sinh"\nceiling = inf\nreason = "Ours."\n')
    report = ("report", "out", "--fail-on", "wrong")
    result = ulpfuzz.run(*report, "--known", "shipped")
    assert (result.returncode, "write ./shipped" in result.stderr) == (1, True)
    assert ulpfuzz.run(*report, "--known", "./shipped").returncode == 1
    assert ulpfuzz.run(*report, "--known", "./shipped", "--known", "shipped").returncode == 0


@pytest.mark.skipif(sys.version_info < (3, 11), reason="the script reads TOML with tomllib")
def test_script_adds_only_the_versions_that_fail(ulpfuzz):
    code = "import torch; torch.nn.functional.elu(torch.tensor(-1e-4))"
    ulpfuzz.run("judge", "--target", OLD, "--out", "out", "-c", code)
    script = [sys.executable, ROOT / "scripts" / "add_shipped_known.py", "out", "--into", "."]
    script += ["--program", ulpfuzz.executable, "--target", OLD, "--target", NEW]
    subprocess.run(script, cwd=ulpfuzz.folder, check=True)
    written = (ulpfuzz.folder / "torch.toml").read_text()
    assert 'versions = "==2.5.1"' in written
    assert ulpfuzz.run("report", "out", "--fail-on", "wrong", "--known", "torch.toml").returncode == 0
    ulpfuzz.write("torch.toml", written + 'link = "https://example.org/1"\n')
    subprocess.run(script, cwd=ulpfuzz.folder, check=True)
    again = (ulpfuzz.folder / "torch.toml").read_text()
    assert sorted(again.splitlines()) == sorted([*written.splitlines(), 'link = "https://example.org/1"'])
