"""Measures recall, false alarms and speed on PyTorch, each beside its baseline.

Run it from tests/, after scripts/test has installed the libraries. Each section adds its figures, seed and
budgets to OUT/results.json, beside the versions and the hardware. A finished campaign in OUT is reused.
"""

import argparse
import json
import os
import platform
import subprocess
from pathlib import Path

from benchmarks import baselines, directed, speed, undirected
from support.program import BUILT, ROOT

SECTIONS = {
    "speed": speed.measure,
    "directed": directed.measure,
    "undirected": undirected.measure,
    "tolerances": baselines.fixed_tolerances,
}


def host():
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    fields = {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    commit = subprocess.run(
        ["git", "describe", "--always", "--dirty"], cwd=ROOT, capture_output=True, text=True
    )
    return {
        "ulpfuzz": subprocess.check_output([BUILT, "--version"], text=True).strip(),
        "commit": commit.stdout.strip(),
        "processor": fields["model name"],
        "vectors": [each for each in ("avx2", "avx512f", "amx_bf16") if each in fields["flags"].split()],
        "cores": len(os.sched_getaffinity(0)),
        "system": platform.platform(),
    }


def main():
    parser = argparse.ArgumentParser(prog="python3 -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"of {', '.join(SECTIONS)}; else all")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scale", type=float, default=1, help="a factor on every budget")
    options = parser.parse_args()
    if unknown := set(options.sections) - SECTIONS.keys():
        parser.error(f"there is no section {unknown.pop()!r}")
    options.out.mkdir(parents=True, exist_ok=True)
    file = options.out / "results.json"
    for name in options.sections or SECTIONS:
        figures = SECTIONS[name](options.out.resolve(), options.seed, options.scale)
        print(name, json.dumps(figures, indent=1), flush=True)
        results = json.loads(file.read_text()) if file.exists() else {}
        file.write_text(
            json.dumps(results | {name: {"host": host(), "seed": options.seed, **figures}}, indent=1)
        )


if __name__ == "__main__":
    main()
