"""Memory and the database over a long campaign, and what a resume and a report cost as the corpus grows.

Usage, from tests/: python3 -m benchmarks.long_campaign FOLDER MINUTES [FUZZ_ARGUMENT...]
"""

import contextlib
import resource
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.runs import ANY_GAP, read_report
from support.processes import descendants_of
from support.program import BUILT


def megabytes_of(pid):
    """Its own pages and its share of shared ones, without those of files, which the kernel can drop."""
    with contextlib.suppress(OSError):
        fields = dict(line.split()[:2] for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines())
        return (int(fields.get("Pss_Anon:", 0)) + int(fields.get("Pss_Shmem:", 0))) / 1024
    return 0


def keep_copy(out, copy):
    """Copies the database of a running campaign."""
    copy.mkdir()
    with (
        contextlib.closing(sqlite3.connect(out / "campaign.sqlite", timeout=60)) as live,
        contextlib.closing(sqlite3.connect(copy / "campaign.sqlite")) as kept,
    ):
        live.backup(kept)


def processor_seconds(*words):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    assert subprocess.run([BUILT, *words, *ANY_GAP], capture_output=True).returncode in (0, 1)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def size_of(copy):
    """Returns the cases that a copy holds, and the calls that made them."""
    processor_seconds("report", copy, "--out", copy.with_suffix(".size"))
    report = read_report(copy.with_suffix(".size"))
    return report["coverage"]["corpus"], report["totals"]["calls"]


def main(folder, minutes, *words):
    folder.mkdir()
    out = folder / "campaign"
    # In seconds. The early ones catch a corpus of a tenth of the last.
    marks = [15, 25, 45, *range(300, 60 * minutes + 1, 300)]
    print("seconds      calls  corpus  database MB  engine MB (median, most)  with workers MB (median, most)")
    # The first campaign on an install surveys it, which would shift the marks.
    processor_seconds("fuzz", "--calls", "1", "--out", folder / "warm-up", *words)
    with (folder / "log").open("w") as log:
        engine = subprocess.Popen(
            [BUILT, "fuzz", "--time", f"{minutes}m", "--out", out, *ANY_GAP, *words], stdout=log, stderr=log
        )
        start = time.monotonic()
        for mark in marks:
            own, whole = [], []
            while time.monotonic() - start < mark:
                own.append(megabytes_of(engine.pid))
                whole.append(own[-1] + sum(map(megabytes_of, descendants_of(engine.pid))))
                time.sleep(3)
            keep_copy(out, folder / str(mark))
            corpus, calls = size_of(folder / str(mark))
            size = (out / "campaign.sqlite").stat().st_size / 2**20
            memory = "".join(
                f"{sorted(each)[len(each) // 2]:14.0f} {max(each):8.0f}   " for each in (own, whole)
            )
            print(f"{mark:7} {calls:10} {corpus:7} {size:12.1f}{memory}", flush=True)
        assert engine.wait() in (0, 1)
    print("seconds  processor seconds to report, and to resume and end")
    for mark in sorted({*marks[:4], marks[-1]}):
        copy = folder / str(mark)
        reporting = processor_seconds("report", copy, "--out", folder / f"{mark}-report")
        resuming = processor_seconds("fuzz", "--resume", "--out", copy, "--calls", "1")
        print(f"{mark:7} {reporting:8.2f} {resuming:8.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), *sys.argv[3:])
