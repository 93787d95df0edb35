"""Kills a campaign, and its workers, at random moments, and checks what each kill leaves."""

from __future__ import annotations

import contextlib
import json
import os
import re
import select
import signal
import tempfile
import time
from dataclasses import dataclass, field

from support.processes import descendants_of
from support.program import PATIENCE_SECONDS


@dataclass
class Ordeal:
    program: object
    random: object
    # The id of each finding that was announced, in any run.
    shown: list = field(default_factory=list)
    workers_killed: int = 0

    def kill_a_worker(self, engine):
        with contextlib.suppress(IndexError, ProcessLookupError):
            # Below the fork servers.
            worker = self.random.choice(descendants_of(engine.pid, least_depth=2))
            os.kill(worker, signal.SIGKILL)
            self.workers_killed += 1

    def run_and_kill(self, words, seconds, workers):
        """Kills that many workers at random moments within `seconds` each, and then the engine."""
        with tempfile.TemporaryFile("w+") as log, self.program.start(*words, stderr=log) as engine:
            try:
                while (
                    not (self.program.folder / "out" / "campaign.sqlite").exists() and engine.poll() is None
                ):
                    time.sleep(0.01)
                wanted = self.workers_killed + workers
                while self.workers_killed < wanted and engine.poll() is None:
                    time.sleep(self.random.uniform(0, seconds))
                    self.kill_a_worker(engine)
                time.sleep(self.random.uniform(0, seconds * workers))
                family = []
                for member in descendants_of(engine.pid):
                    with contextlib.suppress(ProcessLookupError):
                        family.append(os.pidfd_open(member))
            finally:
                engine.kill()
            status = engine.wait()
            log.seek(0)
            said = log.read()
        assert status == -signal.SIGKILL, said
        for member in family:
            assert select.select([member], [], [], PATIENCE_SECONDS)[0], "a process outlived the engine"
            os.close(member)
        self.shown += re.findall(r"^found \w+ ([\w-]+):", said, re.MULTILINE)

    def finish(self, *words):
        """Resumes it for the last time, and returns its report, which must hold all that was shown."""
        result = self.program.run("fuzz", "--resume", "--out", "out", *words)
        assert result.returncode in (0, 1), result.stderr
        folder = self.program.folder / "out"
        report = json.loads((folder / "report.json").read_text())
        findings = {each["id"]: each for each in report["findings"]}
        assert len(set(self.shown)) == len(self.shown), "a finding was forgotten, and found again"
        assert set(self.shown) <= findings.keys()
        assert all((folder / each["reproducer"]).stat().st_size > 0 for each in findings.values())
        return report
