"""Runs reproducers. Importing PyTorch takes longer than most tests, so one import serves many."""

import functools
import json
import os
import subprocess
import tempfile
from pathlib import Path

from support.targets import python_of


@functools.cache
def server_of(target):
    command = [python_of(target), "-B", Path(__file__).with_name("reproducer_server.py")]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)


def run_reproducer(script, folder, target, kernels):
    # What it sets in the environment must come before the import.
    if "os.environ" in (folder / script).read_text() or not target.startswith("torch"):
        environment = {**os.environ, "PYTHONPATH": str(kernels)}
        command = [python_of(target), "-B", script]
        return subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, check=False
        )
    server = server_of(target)
    with tempfile.NamedTemporaryFile("r") as errors:
        print(json.dumps([script, str(folder), str(kernels), errors.name]), file=server.stdin)
        return subprocess.CompletedProcess(script, int(server.stdout.readline()), "", errors.read())
