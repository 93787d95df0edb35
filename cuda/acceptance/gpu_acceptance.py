"""Tries ulpfuzz on this host's GPU, with PyTorch, and saves the results after each step.

The exit status is 0 if every step passed, 1 if one failed, 2 for bad usage, and 3 if a step was skipped,
was cut short or judged nothing.
"""

from __future__ import annotations

import argparse
import functools
import json
import os
import shutil
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from known_cases import known_cases
from step_runner import FAIL, INCOMPLETE, PASS, Result, Step, last_line, run_steps, run_until

# This leaves time to start and to end within nine minutes.
MOST_SECONDS = 520
# The share of a campaign's step that goes to searching. The rest is for start-up and shrinking.
SEARCH_SHARE = 0.3
KNOWN_FINDINGS = Path(__file__).absolute().with_name("known_findings.toml")
RUN_INCOMPLETE = 3
# A GPU-only finding in these APIs is as likely a false alarm as a bug, and fails the step unless it is known.
COMMON_APIS = (
    "torch.add",
    "torch.exp",
    "torch.sum",
    "torch.matmul",
    "torch.softmax",
    "torch.nn.functional.conv2d",
    "torch.nn.functional.scaled_dot_product_attention",
)


def unfinished(status: int | None, log: Path) -> Result:
    ending = "it was cut short" if status is None else f"it ended with status {status}"
    return Result(INCOMPLETE, f"{ending}: {last_line(log)}")


def findings_text(report: Any) -> str:
    ranks = [each["rank"] for each in report["findings"]]
    return ", ".join(f"{ranks.count(rank)} {rank}" for rank in sorted(set(ranks))) or "no findings"


class Acceptance:
    def __init__(self, program: Path, python: str) -> None:
        self.program = program
        self.python = python
        self.cpu = f"torch:cpu@{python}"
        self.gpu = f"torch:cuda@{python}"

    def run(self, words: Sequence[object], folder: Path, deadline: float) -> int | None:
        return run_until(
            deadline, [self.program, *words, "--target", self.gpu, "--out", "out"], folder / "log"
        )

    def checklist(self, folder: Path, deadline: float) -> Result:
        status = self.run(["doctor", "--gpu"], folder, deadline)
        saved = folder / "out" / "gpu-1" / "gpu.json"
        checks = json.loads(saved.read_text())["checks"] if saved.exists() else {}
        failed = [name for name, check in checks.items() if check["failed"]]
        if failed:
            return Result(FAIL, f"these failed: {', '.join(failed)}")
        if status != 0:
            return unfinished(status, folder / "log")
        noted = [name for name, check in checks.items() if not check["passed"]]
        if noted or not checks:
            return Result(
                INCOMPLETE,
                f"{len(checks) - len(noted)} checks passed, and these gave no answer: {', '.join(noted)}",
            )
        return Result(PASS, f"{len(checks)} checks passed")

    def campaign(self, apis: Sequence[str], folder: Path, deadline: float) -> Result:
        """Fuzzes `apis`. If that is empty, fuzzes all APIs and only lists the findings, since real bugs
        exist."""
        seconds = max(1, round(SEARCH_SHARE * (deadline - time.monotonic())))
        words = ["fuzz", "--target", self.cpu, "--seed", 1, "--time", f"{seconds}s"]
        words += ["--described-only", "--fail-on", "none", *(f"--api={api}" for api in apis)]
        status = self.run([*words, "--known", KNOWN_FINDINGS], folder, deadline)
        saved = folder / "out" / "report.json"
        if status not in (0, RUN_INCOMPLETE) or not saved.exists():
            return unfinished(status, folder / "log")
        report = json.loads(saved.read_text())
        on_cpu, on_gpu = (
            sum(row["judged"] for row in report["matrix"] if row["target"] == place) for place in (0, 1)
        )
        kernels = report["coverage"]["features"]["kernels"]
        text = f"{on_cpu} calls judged on the CPU and {on_gpu} on the GPU, {kernels} kernels seen, "
        own = [
            each for each in report["findings"] if each["rank"] != "suspect" and each["failing"] == [self.gpu]
        ]
        known = sum(each["known"] is not None for each in own)
        text += f"{findings_text(report)}; {len(own)} above suspect on the GPU alone, {known} of them known"
        gaps = report["unjudged"]
        text += "".join(f"; {each['what']} was not judged ({each['reason']})" for each in gaps)
        if apis and len(own) > known:
            return Result(FAIL, text)
        # A failure of the CPU alone that does not repeat says nothing of the GPU.
        are_of_cpu = bool(gaps) and all(each["reason"].endswith(f", on {self.cpu}") for each in gaps)
        is_whole = on_cpu and on_gpu and kernels and (status == 0 or are_of_cpu)
        return Result(PASS if is_whole else INCOMPLETE, text)

    def sweep(self, more: Sequence[str], folder: Path, deadline: float) -> Result:
        status = self.run(["sweep", *more, "--dtype", "float32"], folder, deadline)
        if status not in (0, 1):
            return unfinished(status, folder / "log")
        (swept,) = json.loads((folder / "out" / "sweep.json").read_text())["targets"]
        report = json.loads((folder / "out" / "report.json").read_text())
        is_whole = swept["inputs"] > 0 and swept["method"] == "screened-on-device"
        text = f"{swept['inputs']} inputs, {swept['method']}, {findings_text(report)}"
        return Result(FAIL if status == 1 else PASS if is_whole else INCOMPLETE, text)

    def steps(self) -> list[Step]:
        return [
            Step("checklist", 110, self.checklist),
            Step("short-campaign", 80, functools.partial(self.campaign, COMMON_APIS)),
            Step("sweep-exp", 40, functools.partial(self.sweep, ["torch.exp"])),
            # NVIDIA states no relative error for lgamma in most of this range.
            Step("sweep-lgamma", 40, functools.partial(self.sweep, ["torch.lgamma", "--range=-11:-2"])),
            Step("known-cases", 130, functools.partial(known_cases, self.program, self.python)),
            Step("wide-campaign", 120, functools.partial(self.campaign, ())),
        ]


def main() -> int:
    parser = argparse.ArgumentParser("gpu-acceptance", description=__doc__)
    parser.add_argument("--program", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument(
        "--python",
        default=sys.executable,
        help="the Python that has PyTorch for CUDA; by default the one on the PATH",
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=os.environ.get("OUT") or "ulpfuzz-out-acceptance",
        help="the folder for the results; by default $OUT, or ulpfuzz-out-acceptance",
    )
    parser.add_argument(
        "--seconds", type=float, default=MOST_SECONDS, help="the time for all the steps together"
    )
    options = parser.parse_args()
    python = shutil.which(options.python)
    if python is None:
        parser.error(f"there is no Python at {options.python}")
    acceptance = Acceptance(options.program.resolve(), str(Path(python).absolute()))
    steps = acceptance.steps()
    if any((options.out / name).exists() for name in ("acceptance.json", *(step.name for step in steps))):
        parser.error(f"{options.out} holds an earlier run; name another folder with --out")
    try:
        options.out.mkdir(parents=True, exist_ok=True)
        return run_steps(steps, options.out.absolute(), options.seconds)
    except (OSError, KeyboardInterrupt) as error:
        print(f"gpu-acceptance: stopped by {error!r}", file=sys.stderr)
        return 3


if __name__ == "__main__":
    sys.exit(main())
