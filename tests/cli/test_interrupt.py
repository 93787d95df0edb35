"""A campaign that is ended from outside keeps what it found, and leaves no process."""

import contextlib
import os
import select
import signal

import pytest

from support.campaign import Campaign
from support.kernels import BINDINGS
from support.processes import descendants_of
from support.program import PATIENCE_SECONDS
from support.targets import NEW

FUZZ = ("fuzz", "--target", NEW, "--descriptions", BINDINGS, "--jobs", 1, "--seed", 1, "--out", "out")


@contextlib.contextmanager
def running(ulpfuzz, api, *arguments):
    with ulpfuzz.start(*FUZZ, "--api", api, "--dtype", "float32", "--time", "10m", *arguments) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda each: each.name)
def test_announced_finding_is_kept(ulpfuzz, ending):
    with running(ulpfuzz, "planted.log1p_rounds_one_plus_x") as process:
        announced = next(line for line in process.stderr if line.startswith("found wrong"))
        process.send_signal(ending)
        stdout, _ = process.communicate(timeout=PATIENCE_SECONDS)
    campaign = Campaign(ulpfuzz.folder / "out", None)
    (finding,) = [each for each in campaign.findings if each.id in announced]
    assert (campaign.folder / finding.reproducer).exists()
    if ending == signal.SIGINT:
        assert process.returncode == 1
        assert campaign.report["interrupted"]
        assert finding.id in stdout


@pytest.mark.parametrize(
    "ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda each: each.name
)
def test_hung_worker_does_not_outlive_the_engine(ulpfuzz, ending):
    beacon = ulpfuzz.folder / "beacon"
    os.mkfifo(beacon)
    ulpfuzz.environment["PLANTED_BEACON"] = str(beacon)
    with (
        os.fdopen(os.open(beacon, os.O_RDONLY | os.O_NONBLOCK), "rb") as hung,
        running(ulpfuzz, "planted.neg_starts_a_child_and_hangs", "--timeout", "10m") as process,
    ):
        # The engine writes to stdout only as it ends.
        assert select.select([hung, process.stdout], [], [], PATIENCE_SECONDS)[0] == [hung]
        family = [os.pidfd_open(pid) for pid in descendants_of(process.pid)]
        assert len(family) == 3, "a fork server, its worker, and what that started"
        process.send_signal(ending)
        for member in family:
            has_ended = select.select([member], [], [], PATIENCE_SECONDS)[0]
            os.close(member)
            assert has_ended
