"""No finding that was shown is lost, whatever ends the campaign."""

import random
import re
import resource

from support.killing import Ordeal
from support.many_faults import many_faults, ops_found, report_in
from support.program import PATIENCE_SECONDS


def test_engine_killed_20_times_and_workers_200(ulpfuzz):
    words = (*many_faults(ulpfuzz, 40, 0), "--out", "out", "--time", "1h")
    ordeal = Ordeal(ulpfuzz, random.Random(1))
    for run in range(20):
        # So that each run has something new to find as it is killed.
        ulpfuzz.environment["PLANTED_FAULTS"] = str(2 * run + 2)
        ordeal.run_and_kill(("fuzz", "--resume", "--out", "out") if run else words, seconds=0.08, workers=10)
    assert ordeal.workers_killed == 200
    assert ordeal.shown
    calls = report_in(ulpfuzz.folder / "out")["totals"]["calls"]
    report = ordeal.finish("--calls", calls + 2000)
    assert ops_found(report) == list(range(40))
    assert {each["oracle"] for each in report["findings"]} == {"reference"}, "a kill was taken for a crash"


def test_full_disk_ends_the_campaign_and_a_resume_goes_on(ulpfuzz):
    with ulpfuzz.start(*many_faults(ulpfuzz, 40, 20), "--out", "out", "--time", "1h") as engine:
        try:
            first = next(line for line in engine.stderr if line.startswith("found "))
            # A double for the disk: no file can grow. It is set late, since shared memory obeys it too.
            size = (ulpfuzz.folder / "out" / "campaign.sqlite").stat().st_size
            resource.prlimit(engine.pid, resource.RLIMIT_FSIZE, (size, size))
            said = first + engine.stderr.read()
            engine.wait(PATIENCE_SECONDS)
        finally:
            engine.kill()
    assert engine.returncode == 3
    assert "make room and go on with --resume" in said.splitlines()[-1]
    ordeal = Ordeal(ulpfuzz, None, re.findall(r"^found \w+ ([\w-]+):", said, re.MULTILINE))
    assert ops_found(ordeal.finish("--calls", 2000)) == list(range(20))
