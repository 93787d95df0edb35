"""Carries a campaign's leases to the workers of a Dask scheduler, and back. engine/run/cluster.h runs it.

    cluster.py ADDRESS FOLDER cpu|gpu slots              writes FOLDER/slots
    cluster.py ADDRESS FOLDER cpu|gpu run COUNT PROGRAM  turns each FOLDER/lease-N into FOLDER/result-N

A lease is a campaign's database, which a node resumes. On failure it writes FOLDER/error, and exits 1.
What runs on a node is sent there by value, so this file imports none of its neighbours.
"""

from __future__ import annotations

import collections
import contextlib
import fcntl
import json
import logging
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

DATABASE = "campaign.sqlite"
F_SETSIG = 10
# Dask gives up on a task once three workers have died with it. A batch system may end that many by chance.
MOST_KILLED_LEASES = 2


class ClusterError(Exception):
    pass


@contextlib.contextmanager
def one_gpu(worker: Any) -> Iterator[dict[str, str]]:
    """Yields the environment variables that give a lease its own GPU, on a worker that has several."""
    count = int(worker.state.total_resources.get("GPU", 0))
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count)))).split(",")
    free = vars(worker).setdefault("ulpfuzz_gpus", visible[:count])
    gpu = free.pop(0) if free else None
    try:
        yield {} if gpu is None else {"CUDA_VISIBLE_DEVICES": gpu}
    finally:
        if gpu is not None:
            free.append(gpu)


def run_engine(words: list[str], log: Path, worker: Any, **options: Any) -> int:
    """Runs the engine, and ends it when this process ends or nobody waits for the lease any more.

    core/base/parent_death_guard.h has the method.
    """
    far, near = os.pipe()
    with log.open("wb") as output, os.fdopen(near, "wb"), os.fdopen(far, "rb"):
        engine = subprocess.Popen(
            words,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=output,
            pass_fds=[far],
            start_new_session=True,
            **options,
        )
        fcntl.fcntl(far, fcntl.F_SETOWN, -engine.pid)
        fcntl.fcntl(far, F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(far, fcntl.F_SETFL, os.O_ASYNC)
        task = worker.state.tasks.get(worker.get_current_task())
        while engine.poll() is None:
            if getattr(task, "state", "") == "cancelled":
                engine.kill()
            time.sleep(0.1)
        return engine.returncode


def run_lease(lease: bytes, program: str, folder: str, needs_gpu: bool) -> tuple[str, bytes | None, str]:
    """Runs on a node. Returns the node's address, the database if any work was done, and any error."""
    from distributed import get_worker

    worker = get_worker()
    found = shutil.which(program) or shutil.which(
        "ulpfuzz", path=f"{Path(sys.executable).parent}:{os.getenv('PATH')}"
    )
    if found is None:
        return worker.address, None, f"it has neither {program} nor an ulpfuzz on its PATH; install it there"
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=worker.local_directory)))
        gpu = stack.enter_context(one_gpu(worker)) if needs_gpu else {}
        (scratch / DATABASE).write_bytes(lease)
        words = [found, "fuzz", "--resume", "--trust", f"--out={scratch}"]
        cwd = folder if Path(folder).is_dir() else None
        status = run_engine(words, scratch / "log", worker, cwd=cwd, env={**os.environ, **gpu})
        said = (scratch / "log").read_text(errors="replace").splitlines()
        reason = (
            said[-1].removeprefix("ulpfuzz: ")
            if said and status in (2, 3)
            else f"it ended with status {status}"
        )
        report = scratch / "report.json"
        has_worked = (
            status == 3 and report.exists() and json.loads(report.read_bytes())["totals"]["calls"] > 0
        )
        return (
            worker.address,
            (scratch / DATABASE).read_bytes() if status in (0, 1) or has_worked else None,
            reason,
        )


def say(text: str) -> None:
    print("".join(each if each.isprintable() else "?" for each in text), file=sys.stderr, flush=True)


def require_same_python(client: Any) -> None:
    """Functions travel to the scheduler and the nodes as bytecode, which only the same Python can run."""
    versions = client.get_versions()
    own = "{}.{}".format(*sys.version_info)
    for name, each in {"the scheduler": versions["scheduler"], **versions["workers"]}.items():
        other = ".".join(each["packages"]["python"].split(".")[:2])
        if other != own:
            raise ClusterError(
                f"{name} has Python {other}, and {sys.executable} is {own}; use one version everywhere, "
                "or name a Python of theirs in ULPFUZZ_CLUSTER_PYTHON"
            )


def slots_by_worker(client: Any, needs_gpu: bool) -> dict[str, int]:
    """Counts the leases that each worker can run at once, after waiting for the first worker."""
    if not client.nthreads():
        say("Waiting for the cluster's first worker.")
    while not (threads := client.nthreads()):
        time.sleep(1)
    require_same_python(client)
    if not needs_gpu:
        return dict(threads)
    gpus = client.run_on_scheduler(
        lambda dask_scheduler: {
            name: each.resources.get("GPU", 0) for name, each in dask_scheduler.workers.items()
        }
    )
    slots = {name: min(int(count), threads.get(name, 1)) for name, count in gpus.items() if count >= 1}
    if not slots:
        raise ClusterError("no worker has a GPU resource; start each with --resources GPU=N")
    return slots


class Leases:
    """The leases of one round, until each has come back."""

    def __init__(self, client: Any, folder: Path, needs_gpu: bool, program: str) -> None:
        self.client = client
        self.folder = folder
        self.needs_gpu = needs_gpu
        self.program = program
        self.unfit: set[str] = set()
        self.kills: collections.Counter[int] = collections.Counter()
        # For each future, its lease's number and the only workers that may run it, or None for any.
        self.running: dict[Any, tuple[int, list[str] | None]] = {}

    def submit(self, number: int, workers: list[str] | None) -> None:
        lease = (self.folder / f"lease-{number}").read_bytes()
        arguments = (lease, self.program, str(Path.cwd()), self.needs_gpu)
        resources = {"GPU": 1} if self.needs_gpu else None
        future = self.client.submit(run_lease, *arguments, pure=False, workers=workers, resources=resources)
        self.running[future] = number, workers

    def fit_workers(self) -> list[str]:
        return sorted(slots_by_worker(self.client, self.needs_gpu).keys() - self.unfit)

    def move_stranded(self) -> None:
        """Resubmits leases whose named workers have all gone, since Dask would wait for them for ever."""
        for future, (number, workers) in list(self.running.items()):
            if workers is None:
                continue
            present = self.client.nthreads().keys() - self.unfit
            if present and present.isdisjoint(workers) and not future.done():
                del self.running[future]
                future.cancel()
                self.submit(number, self.fit_workers())

    def retry_killed(self, number: int) -> None:
        require_same_python(self.client)
        self.kills[number] += 1
        if self.kills[number] == MOST_KILLED_LEASES:
            raise ClusterError(
                f"every worker that ran lease {number} died with it; give them more memory or fewer --jobs"
            )
        say(f"Several workers have died with lease {number}; trying it once more.")
        self.submit(number, None)

    def take(self, future: Any) -> None:
        from distributed import KilledWorker

        number, _ = self.running.pop(future)
        try:
            address, database, reason = future.result()
        except KilledWorker:
            self.retry_killed(number)
            return
        except Exception:
            require_same_python(self.client)
            raise
        finally:
            future.release()
        if database is not None:
            (self.folder / "partial").write_bytes(database)
            (self.folder / "partial").replace(self.folder / f"result-{number}")
            return
        self.unfit.add(address)
        others = self.fit_workers()
        if not others:
            raise ClusterError(f"no worker can run the campaign. On {address}: {reason}")
        say(f"Passing over {address}: {reason}")
        self.submit(number, others)

    def run(self, count: int) -> None:
        for number in range(1, count + 1):
            self.submit(number, None)
        # Dask itself gives the lease of a lost worker to another.
        while self.running:
            time.sleep(0.2)
            for future in [each for each in self.running if each.done()]:
                self.take(future)
            self.move_stranded()


def connected(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ClusterError(
            f"{sys.executable} has no Dask; install 'ulpfuzz[cluster]', or name another Python in "
            "ULPFUZZ_CLUSTER_PYTHON"
        ) from None
    logging.disable(logging.ERROR)
    is_file = Path(address).is_file()
    try:
        where = {"scheduler_file": address} if is_file else {"address": address}
        return Client(**where)
    except (OSError, ValueError) as error:
        raise ClusterError(f"cannot reach a scheduler at {address} ({error}); check the address") from None


def main(address: str, folder: Path, kind: str, request: str, *more: str) -> int:
    # Dask warns of any large argument, but a lease must be an argument to survive its worker's loss.
    warnings.simplefilter("ignore")
    try:
        with connected(address) as client:
            if request == "slots":
                (folder / "slots").write_text(str(sum(slots_by_worker(client, kind == "gpu").values())))
            else:
                Leases(client, folder, kind == "gpu", more[1]).run(int(more[0]))
    except Exception as error:
        reason = str(error) if isinstance(error, ClusterError) else f"Dask failed with {error!r}"
        (folder / "error").write_text(reason, errors="replace")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2]), *sys.argv[3:]))
