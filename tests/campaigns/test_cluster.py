"""--cluster, on a real Dask cluster."""

import os
import select
import subprocess
import sys

import pytest

from support.gpu_double import NEW_GPU, with_gpu_double
from support.local_cluster import LocalCluster, wait_for
from support.many_faults import many_faults, ops_found, report_in
from support.processes import descendants_of
from support.program import PATIENCE_SECONDS, ROOT
from support.targets import NEW, NUMPY, python_of


@pytest.fixture
def cluster(ulpfuzz):
    with LocalCluster(ulpfuzz) as running:
        yield running


def kill_and_await_its_lease(victim, dask_worker):
    # The lease's engine, its fork server and a worker.
    lease = wait_for(
        lambda: descendants_of(dask_worker.pid, least_depth=3) and descendants_of(dask_worker.pid, 1)
    )
    engine = os.pidfd_open(lease[0])
    victim.kill()
    assert select.select([engine], [], [], PATIENCE_SECONDS)[0], "a lease outlived its owner"
    os.close(engine)


def test_three_workers_with_one_killed_leave_no_api_out(ulpfuzz, cluster):
    words = (*many_faults(ulpfuzz, 30, 12), "--out", "out")
    for _ in range(3):
        cluster.add_worker()
    cluster.await_workers()
    with ulpfuzz.start(*words, "--cluster", cluster.address, "--calls", 9000) as engine:
        try:
            kill_and_await_its_lease(cluster.workers[0], cluster.workers[0])
            _, said = engine.communicate(timeout=PATIENCE_SECONDS)
        finally:
            engine.kill()
    assert engine.returncode == 1, said
    report = report_in(ulpfuzz.folder / "out")
    assert [each["judged"] > 0 for each in report["apis"]] == [True] * 30
    assert (report["totals"]["calls"], ops_found(report)) == (9000, list(range(12)))
    assert said.count("found wrong") == sum(each["rank"] == "wrong" for each in report["findings"]) == 12

    # It is a campaign like any other.
    assert ulpfuzz.run("fuzz", "--resume", "--out", "out").returncode == 1
    again = report_in(ulpfuzz.folder / "out")
    assert (again["coverage"]["corpus"], again["findings"]) == (
        report["coverage"]["corpus"],
        report["findings"],
    )

    with ulpfuzz.start(
        "fuzz", "--resume", "--out", "out", "--cluster", cluster.file, "--time", "1h"
    ) as engine:
        try:
            kill_and_await_its_lease(engine, cluster.workers[1])
        finally:
            engine.kill()


def test_node_that_cannot_run_it_is_passed_over(ulpfuzz, cluster):
    words = (
        *many_faults(ulpfuzz, 4, 4, "numpy"),
        "--cluster",
        cluster.address,
        "--calls",
        400,
        "--out",
        "out",
    )
    cluster.add_worker(PATH="/nowhere")
    assert "no Python on the PATH" in ulpfuzz.run(*words).stderr.splitlines()[-1]
    cluster.add_worker(PATH=str(python_of(NUMPY).parent))
    cluster.await_workers()
    assert "Passing over" in ulpfuzz.run(*words).stderr
    assert ops_found(report_in(ulpfuzz.folder / "out")) == [0, 1, 2, 3]


def start_leases(cluster, folder, program):
    """The client alone, with one lease whose `program` is a shell script."""
    (folder / "lease-1").write_text("")
    (folder / "program").write_text(f"#!/bin/sh\n{program}\n")
    (folder / "program").chmod(0o755)
    words = [
        ROOT / "backends" / "worker" / "cluster.py",
        cluster.address,
        folder,
        "cpu",
        "run",
        "1",
        folder / "program",
    ]
    client = subprocess.Popen([sys.executable, "-B", *words], cwd=folder, stderr=subprocess.PIPE, text=True)
    cluster.callback(client.communicate)
    cluster.callback(client.kill)
    return client


def test_lease_moves_on_once_its_workers_are_replaced(ulpfuzz, cluster):
    cluster.add_worker(ROLE="unfit")
    cluster.await_workers()
    script = """touch $ROLE
case $ROLE in unfit) until [ -e go ]; do sleep 0.1; done; exit 2;; replaced) sleep 600;; esac"""
    client = start_leases(cluster, ulpfuzz.folder, script)
    wait_for((ulpfuzz.folder / "unfit").exists)
    cluster.add_worker(ROLE="replaced")
    cluster.await_workers()
    ulpfuzz.write("go", "")
    wait_for((ulpfuzz.folder / "replaced").exists)
    cluster.workers[1].kill()
    cluster.add_worker(ROLE="new")
    assert client.wait(PATIENCE_SECONDS) == 0
    assert (ulpfuzz.folder / "result-1").exists()


def test_lease_that_kills_its_workers_is_given_up(ulpfuzz):
    ulpfuzz.environment["DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES"] = "0"
    with LocalCluster(ulpfuzz) as cluster:
        cluster.add_worker()
        cluster.add_worker()
        client = start_leases(cluster, ulpfuzz.folder, "kill -9 $PPID")
        assert client.wait(PATIENCE_SECONDS) == 1
        assert "trying it once more" in client.stderr.readlines()[-1]
    assert "every worker that ran lease 1 died" in (ulpfuzz.folder / "error").read_text()


def test_node_with_another_python_is_named(ulpfuzz, cluster):
    double = "import distributed.versions as v\nv.get_package_info = lambda names: {'python': '3.99.0'}\n"
    cluster.add_worker("--preload", ulpfuzz.write("other_python_double.py", double))
    cluster.await_workers()
    result = ulpfuzz.run("fuzz", "--cluster", cluster.address, "--target", NUMPY, "--calls", 10)
    assert (result.returncode, "has Python 3.99" in result.stderr) == (3, True)


def test_cuda_leases_go_by_gpu_resource_on_the_double(ulpfuzz, cluster):
    with_gpu_double(ulpfuzz)
    ulpfuzz.write("python", f'#!/bin/sh\necho "$CUDA_VISIBLE_DEVICES" >> gpus\nexec "{python_of(NEW)}" "$@"')
    (ulpfuzz.folder / "python").chmod(0o755)
    words = (
        "fuzz",
        "--target",
        NEW_GPU.split("@")[0] + "@./python",
        "--api",
        "torch.floor",
        "--api",
        "torch.ceil",
    )
    words += (
        "--calls",
        2,
        "--jobs",
        1,
        "--dtype",
        "float32",
        "--feedback",
        "none",
        "--cluster",
        cluster.address,
    )
    cluster.add_worker()
    cluster.await_workers()
    assert "--resources GPU=N" in ulpfuzz.run(*words).stderr
    cluster.add_worker("--resources", "GPU=2", threads=4, CUDA_VISIBLE_DEVICES="5,7")
    cluster.await_workers()
    assert "Made 2 calls" in ulpfuzz.run(*words).stdout
    assert sorted((ulpfuzz.folder / "gpus").read_text().split()) == ["5", "7"]


def test_refusals(ulpfuzz):
    words = ("fuzz", "--cluster", "tcp://127.0.0.1:0")
    assert "needs --target" in ulpfuzz.refusal(*words)
    ulpfuzz.environment["ULPFUZZ_CLUSTER_PYTHON"] = str(python_of(NUMPY))
    assert "ulpfuzz[cluster]" in ulpfuzz.refusal(*words, "--target", NUMPY, status=3)
    assert list(ulpfuzz.folder.iterdir()) == []
