"""A real Dask scheduler and workers, each a process of its own that listens on loopback only."""

import contextlib
import json
import subprocess
import sys
import time

from distributed import Client

from support.program import PATIENCE_SECONDS

ON_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (answer := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return answer


class LocalCluster(contextlib.ExitStack):
    def __init__(self, program):
        super().__init__()
        self.program = program
        self.file = program.folder / "scheduler.json"
        self.workers = []
        program.environment["ULPFUZZ_CLUSTER_PYTHON"] = sys.executable

    def start(self, command, *words, **variables):
        process = subprocess.Popen(
            [sys.executable, "-m", f"distributed.cli.dask_{command}", *ON_LOOPBACK, *map(str, words)],
            env={**self.program.environment, **variables},
            cwd=self.program.folder,
            stderr=subprocess.DEVNULL,
        )
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def __enter__(self):
        self.start("scheduler", "--port", 0, "--scheduler-file", self.file)
        wait_for(lambda: self.file.exists() and self.file.read_text().rstrip().endswith("}"))
        self.address = json.loads(self.file.read_text())["address"]
        return self

    def add_worker(self, *words, threads=1, **variables):
        options = ("--no-nanny", "--nthreads", threads, "--local-directory", self.program.folder / "dask")
        self.workers.append(self.start("worker", self.address, *options, *words, **variables))

    def await_workers(self):
        with Client(self.address) as client:
            client.wait_for_workers(len(self.workers), timeout=PATIENCE_SECONDS)
