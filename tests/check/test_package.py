"""The wheel, in a new virtual environment outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.linking import OF_THE_C_LIBRARY, libraries_outside
from support.program import BUILT, PATIENCE_SECONDS, ROOT
from support.targets import NEW, python_of

pytestmark = pytest.mark.skipif(
    BUILT.parents[1] != ROOT / "build", reason="the wheel is of the default build"
)


def run(*words, cwd):
    # Neither the checkout nor another Python is in reach.
    environment = {**os.environ, "PATH": "/usr/bin:/bin", "PYTHONPATH": "", "XDG_CACHE_HOME": str(cwd)}
    return subprocess.run(
        words, cwd=cwd, env=environment, capture_output=True, text=True, timeout=PATIENCE_SECONDS
    )


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The environment's bin/. It borrows PyTorch from the tests' own."""
    wheel = subprocess.check_output([ROOT / "scripts" / "build-wheel", python_of(NEW)], text=True).strip()
    home = tmp_path_factory.mktemp("a venv")
    subprocess.run([python_of(NEW), "-m", "venv", "--without-pip", home], check=True)
    borrowed = "import torch; print(torch.__path__[0].removesuffix('/torch'))"
    packages = next(home.glob("lib/python*/site-packages"))
    (packages / "borrowed.pth").write_bytes(subprocess.check_output([python_of(NEW), "-c", borrowed]))
    pip = [sys.executable, "-m", "pip", "--python", home / "bin" / "python", "install", "--quiet"]
    subprocess.run([*pip, "--disable-pip-version-check", wheel, f"pytest=={pytest.__version__}"], check=True)
    return home / "bin"


def test_configuring_again_leaves_the_data_of_running_programs_in_place():
    # scripts/build-wheel configures build/ while other tests run its program.
    links = [ROOT / "build" / "share" / "ulpfuzz" / name for name in ("configs", "worker")]
    made = [link.lstat().st_ctime_ns for link in links]
    subprocess.run([ROOT / "scripts" / "configure"], check=True)
    assert [link.lstat().st_ctime_ns for link in links] == made


def test_command_runs_a_campaign_with_coverage_on_its_own_environment(installed, tmp_path):
    # Of an exact op: a campaign on `torch.add` finds real bugs.
    words = ("--api", "torch.neg", "--dtype", "float32", "--calls", "200", "--jobs", "1", "--seed", "1")
    result = run(installed / "ulpfuzz", "fuzz", *words, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    totals = json.loads((tmp_path / "ulpfuzz-out" / "report.json").read_text())["totals"]
    assert totals["judged"] > 100
    assert totals["blocks"] > 0


def test_native_libraries_are_bundled(installed):
    package = next(installed.parent.glob("lib/python*/site-packages/ulpfuzz")).resolve()
    binaries = [
        package / "bin" / "ulpfuzz",
        *package.glob("lib/_engine*.so"),
        *package.glob("share/*/probe/*"),
    ]
    assert len(binaries) > 4
    for binary in binaries:
        assert libraries_outside(package, binary) <= OF_THE_C_LIBRARY | {"libgcc_s.so.1", "libstdc++.so.6"}


def test_python_api(installed, tmp_path):
    for name in ("user_kernels.py", "of_installed_package.py", "../benchmarks/real_size_cases.py"):
        shutil.copy(Path(__file__).parent / name, tmp_path)
    result = run(installed / "pytest", "-q", "of_installed_package.py", cwd=tmp_path)
    assert result.returncode == 0, result.stdout


def test_frozen_verdicts_of_assert_accurate(installed, tmp_path):
    for name in ("of_assert_accurate.py", "verdicts.py", "verdicts.json", "../check/user_kernels.py"):
        shutil.copy(ROOT / "tests" / "frozen" / name, tmp_path)
    result = run(installed / "pytest", "-q", "of_assert_accurate.py", cwd=tmp_path)
    assert result.returncode == 0, result.stdout


def test_plugin_saves_a_failure_and_replays_it_first(installed, tmp_path):
    shutil.copy(Path(__file__).with_name("user_kernels.py"), tmp_path)
    (tmp_path / "test_mine.py").write_text(
        "import user_kernels as k\n"
        "def test_it(ulpfuzz_check):\n"
        "    args = 'x: float32[B,N], w: float32[N], eps=1e-6'\n"
        "    ulpfuzz_check(k.rms_norm_drops_tail, ref=k.reference, args=args)\n"
    )
    assert "1 failed" in run(installed / "pytest", "--ulpfuzz-calls", "200", cwd=tmp_path).stdout
    assert list(tmp_path.glob("ulpfuzz-failures/test_it-*/1/*.json"))
    again = run(installed / "pytest", "--ulpfuzz-calls", "1", cwd=tmp_path)
    assert "saved cases still fail" in again.stdout
    assert again.returncode == 1
    with (tmp_path / "user_kernels.py").open("a") as file:
        file.write("\nrms_norm_drops_tail = rms_norm\n")
    assert "1 passed" in run(installed / "pytest", "--ulpfuzz-calls", "20", cwd=tmp_path).stdout
