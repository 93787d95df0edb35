"""What workers see of their host, and what they leave on it."""

import json
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from support.program import PATIENCE_SECONDS, ROOT
from support.targets import NUMPY, OLD, python_of

NOTES_GPUS = """
import os
with open("gpus", "a") as log:
    print(repr(os.environ["CUDA_VISIBLE_DEVICES"]), file=log)
"""
SLOW_START = """
import time, torch
built = []
def kernel(x):
    time.sleep(0 if built else 1.3)
    built.append(1)
    return -x
"""
NOTES_PROCESS = """
import os, pathlib, tempfile, torch
torch.ones(1).exp()
kept = tempfile.TemporaryDirectory()
# The file of LLVM's OpenMP runtime, for a build that has another.
registration = pathlib.Path(f"/dev/shm/__KMP_REGISTERED_LIB_{os.getpid()}_{os.getuid()}")
registration.touch()
with open("registrations", "a") as log:
    print(registration, file=log)
"""


def gpus_seen(ulpfuzz):
    return set((ulpfuzz.folder / "gpus").read_text().split())


def test_cpu_target_sees_no_gpu(ulpfuzz):
    ulpfuzz.write(
        "python", f'#!/bin/sh\necho "[$CUDA_VISIBLE_DEVICES]" >> gpus\nexec "{python_of(NUMPY)}" "$@"'
    )
    (ulpfuzz.folder / "python").chmod(0o755)
    ulpfuzz.environment["CUDA_VISIBLE_DEVICES"] = "3"
    ulpfuzz.fuzz("numpy.exp", calls=5, targets=["numpy@./python"])
    assert gpus_seen(ulpfuzz) == {"[]"}
    result = ulpfuzz.run(
        "judge",
        "--target",
        NUMPY,
        "-c",
        "import os, numpy; numpy.exp(1.0); print('GPUs', os.environ['CUDA_VISIBLE_DEVICES'])",
    )
    assert "GPUs 3" in result.stderr, "a judged script must keep its GPUs"


def test_kernel_with_a_slow_first_call_is_sound_and_keeps_its_gpus(ulpfuzz):
    ulpfuzz.environment["CUDA_VISIBLE_DEVICES"] = "3"
    kernel = ulpfuzz.write("slow.py", NOTES_GPUS + SLOW_START) + ":kernel"
    campaign = ulpfuzz.check(kernel, "--like", "torch.neg", "--dtype", "float32", "--timeout", "1s", calls=4)
    assert (campaign.findings, campaign.totals["valid"]) == ([], 4)
    assert gpus_seen(ulpfuzz) == {"'3'"}


def test_workers_leave_no_files(ulpfuzz):
    temporary = ulpfuzz.folder / "tmp"
    temporary.mkdir()
    ulpfuzz.environment["TMPDIR"] = str(temporary)
    ulpfuzz.write("notes.py", NOTES_PROCESS)
    ulpfuzz.environment["PYTHONPATH"] = str(ulpfuzz.folder)
    ulpfuzz.fuzz("torch.exp", calls=10, targets=[OLD], more=["--import", "notes"])
    registrations = (ulpfuzz.folder / "registrations").read_text().split()
    assert len(registrations) > 1
    assert [each for each in registrations if Path(each).exists()] == []
    assert list(temporary.iterdir()) == []


def judge_under(ulpfuzz, limit, mebibytes):
    def set_limit():
        resource.setrlimit(limit, (mebibytes << 20,) * 2)

    code = "import numpy; numpy.exp(numpy.ones(2))"
    ulpfuzz.environment["OPENBLAS_NUM_THREADS"] = "1"
    with ulpfuzz.start("judge", "--target", NUMPY, "-c", code, preexec_fn=set_limit) as process:
        _, said = process.communicate(timeout=PATIENCE_SECONDS)
    return process.returncode, said


@pytest.mark.parametrize(("limit", "mebibytes"), [(resource.RLIMIT_AS, 3900), (resource.RLIMIT_FSIZE, 976)])
def test_judge_maps_only_what_it_needs(ulpfuzz, limit, mebibytes):
    if limit == resource.RLIMIT_AS and b"__asan_init" in ulpfuzz.executable.read_bytes():
        pytest.skip("AddressSanitizer reserves terabytes of address space")
    status, said = judge_under(ulpfuzz, limit, mebibytes)
    assert status == 0, said


def test_judge_names_the_limit_that_is_too_low(ulpfuzz):
    status, said = judge_under(ulpfuzz, resource.RLIMIT_FSIZE, 100)
    assert (status, "raise 'ulimit -f', which allows 100 MiB" in said) == (3, True), said


def test_server_does_not_wait_for_a_worker_that_is_slow_to_die():
    # A worker that no signal reaches stands for one whose GPU context is being torn down.
    code = """
import json, os, main
near, far = os.pipe()
worker = os.fork()
if worker == 0:
    os.close(far)
    os.read(near, 1)
    os._exit(7)
os.kill = lambda *_: None
workers = {worker}
answers = [main.reap(worker, workers) == main.STILL_DYING]
os.close(far)
os.waitid(os.P_PID, worker, os.WEXITED | os.WNOWAIT)
print(json.dumps([*answers, main.reap(worker, workers), len(workers)]))
"""
    said = subprocess.check_output(
        [sys.executable, "-B", "-c", code], cwd=ROOT / "backends" / "worker", timeout=PATIENCE_SECONDS
    )
    assert json.loads(said) == [True, 7, 0]
