"""Carries a campaign's leases to the workers of a Dask scheduler, and back. engine/app/cluster.h runs it.

    cluster.py ADDRESS FOLDER cpu|gpu slots              writes FOLDER/slots
    cluster.py ADDRESS FOLDER cpu|gpu run COUNT PROGRAM  turns each FOLDER/lease-N into FOLDER/result-N

A lease is a campaign's database, which a node resumes. On failure it writes FOLDER/error, and exits 1.
What runs on a node is sent there by value, so this file imports none of its neighbours.
"""

from __future__ import annotations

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


class ClusterError(Exception):
    pass


@contextlib.contextmanager
def one_gpu(worker: Any) -> Iterator[dict[str, str]]:
    """The variables that give a lease a GPU of its own, on a worker that has several."""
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
    """Ends it with this process, as engine/call/lifeline.h does, and once nobody waits for the lease."""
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
    """On a node. Gives its address, the database unless nothing was done, and what went wrong."""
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


def slots_by_worker(client: Any, needs_gpu: bool) -> dict[str, int]:
    """Waits until there is a worker."""
    if not client.nthreads():
        say("Waiting for the cluster's first worker.")
    while not (threads := client.nthreads()):
        time.sleep(1)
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


def run_leases(client: Any, folder: Path, needs_gpu: bool, count: int, program: str) -> None:
    from distributed import KilledWorker, as_completed

    unfit: set[str] = set()
    numbers = {}
    running = as_completed()

    def lease(number: int, workers: list[str] | None) -> None:
        arguments = ((folder / f"lease-{number}").read_bytes(), program, str(Path.cwd()), needs_gpu)
        resources = {"GPU": 1} if needs_gpu else None
        future = client.submit(run_lease, *arguments, pure=False, workers=workers, resources=resources)
        numbers[future.key] = number
        running.add(future)

    for number in range(1, count + 1):
        lease(number, None)
    # Dask itself gives the lease of a lost worker to another, until three have been lost with it.
    for future in running:
        number = numbers[future.key]
        try:
            address, database, reason = future.result()
        except KilledWorker:
            lease(number, None)
            continue
        finally:
            future.release()
        if database is not None:
            (folder / "partial").write_bytes(database)
            (folder / "partial").replace(folder / f"result-{number}")
            continue
        unfit.add(address)
        others = sorted(slots_by_worker(client, needs_gpu).keys() - unfit)
        if not others:
            raise ClusterError(f"no worker can run the campaign. On {address}: {reason}")
        say(f"Passing over {address}: {reason}")
        lease(number, others)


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
    # Dask warns of any large argument, and a lease has to be one to outlive a worker.
    warnings.simplefilter("ignore")
    try:
        with connected(address) as client:
            if request == "slots":
                (folder / "slots").write_text(str(sum(slots_by_worker(client, kind == "gpu").values())))
            else:
                run_leases(client, folder, kind == "gpu", int(more[0]), more[1])
    except Exception as error:
        reason = str(error) if isinstance(error, ClusterError) else f"Dask failed with {error!r}"
        (folder / "error").write_text(reason, errors="replace")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2]), *sys.argv[3:]))
