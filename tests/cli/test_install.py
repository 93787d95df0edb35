"""Targets by version number, with doubles for the installers and for nvidia-smi."""

import os
import subprocess

import pytest

from support.program import ROOT
from support.targets import NEW, python_of

# It notes its arguments, and makes an environment in the one that names the cache's store.
INSTALLER = """\
#!/bin/sh
PATH=/usr/bin:/bin
echo "$@" >> "$ULPFUZZ_ENVS.asked"
for word; do case "$word" in */bin/python) ;; */.store/*) folder=$word;; esac; done
if [ -n "$folder" ]; then
  mkdir -p "$folder/bin"
  printf '#!/bin/sh\\n%s\\n' "$NEW_PYTHON" > "$folder/bin/python"
  chmod +x "$folder/bin/python"
fi
[ -z "$COMPLAINT" ] || { echo "$COMPLAINT"; exit 1; }
"""
WORKING = f'[ "$1" = -c ] || exec "{python_of(NEW)}" "$@"'


def with_programs(ulpfuzz, **programs):
    for name, text in programs.items():
        (ulpfuzz.folder / ulpfuzz.write(name.replace("_", "-"), text)).chmod(0o755)
    cache = ulpfuzz.folder / "my envs"
    ulpfuzz.environment.update(PATH=str(ulpfuzz.folder), ULPFUZZ_ENVS=str(cache), NEW_PYTHON=WORKING)
    return cache


def asked(ulpfuzz):
    return (ulpfuzz.folder / "my envs.asked").read_text()


def failure(ulpfuzz, target):
    result = ulpfuzz.run("fuzz", "--target", target, "--described-only")
    assert result.returncode == 3
    return result.stderr.splitlines()[-1]


def test_version_is_installed_once_and_then_used(ulpfuzz):
    cache = with_programs(ulpfuzz, micromamba=INSTALLER)
    campaign = ulpfuzz.fuzz("torch.neg", calls=10, targets=["torch@2.1.9", "torch+scalar@2.1.9"])
    assert "Installing torch 2.1.9 with micromamba" in campaign.result.stderr
    assert campaign.report["targets"][0]["python"] == str(cache / "torch-2.1.9" / "bin" / "python")
    (command,) = asked(ulpfuzz).splitlines()
    assert {"pytorch-cpu=2.1.9", "numpy<2", "conda-forge"} <= set(command.split())


@pytest.mark.parametrize(
    ("complaint", "reason"),
    [
        ("pytorch-cpu =9.9.9 does not exist", "no such version"),
        ("Could not resolve host; it does not exist", "check the network"),
        ("disk full", "'disk full'"),
    ],
)
def test_failed_install_says_why_and_leaves_no_target(ulpfuzz, complaint, reason):
    cache = with_programs(ulpfuzz, micromamba=INSTALLER, uv=INSTALLER)
    ulpfuzz.environment["COMPLAINT"] = complaint
    assert reason in failure(ulpfuzz, "torch@9.9.9")
    assert list(cache.glob("**/torch-9.9.9")) == []


def test_cuda_build_suits_the_driver(ulpfuzz):
    with_programs(ulpfuzz, micromamba=INSTALLER, uv=INSTALLER)
    assert "no driver" in failure(ulpfuzz, "torch:cuda@9.9.9")
    with_programs(ulpfuzz, nvidia_smi="#!/bin/sh\necho '| Driver Version: 550.54  CUDA Version: 12.4 |'")
    ulpfuzz.environment["NEW_PYTHON"] = "exit 1"
    failure(ulpfuzz, "torch:cuda@9.9.9")
    assert {"pytorch-gpu=9.9.9", "cuda-version<=12.4", "torch==9.9.9", "--torch-backend=auto"} <= set(
        asked(ulpfuzz).split()
    )


def test_cupy_wheel_suits_the_driver_and_brings_its_toolkit(ulpfuzz):
    with_programs(ulpfuzz, uv=INSTALLER, nvidia_smi="#!/bin/sh\necho '| CUDA Version: 13.0 |'")
    ulpfuzz.environment["NEW_PYTHON"] = "exit 1"
    failure(ulpfuzz, "cupy@9.9.9")
    assert "cupy-cuda13x[ctk]==9.9.9" in asked(ulpfuzz).split()


def test_folder_that_it_did_not_make_is_left_alone(ulpfuzz):
    foreign = with_programs(ulpfuzz, micromamba=INSTALLER) / "torch-9.9.9" / "notes"
    foreign.mkdir(parents=True)
    assert "did not make it" in failure(ulpfuzz, "torch@9.9.9")
    assert foreign.exists()


def test_script_for_the_tests_own_environments_shares_the_cache(ulpfuzz):
    cache = with_programs(ulpfuzz, micromamba=INSTALLER)
    environment = {**ulpfuzz.environment, "PATH": f"{ulpfuzz.folder}:{os.environ['PATH']}"}
    python = subprocess.check_output(
        [ROOT / "scripts" / "install-torch", "9.9.9"], env=environment, text=True
    )
    assert python.strip() == str(cache / "torch-9.9.9" / "bin" / "python")
    assert "mpmath" in asked(ulpfuzz)
