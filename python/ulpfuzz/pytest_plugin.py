"""The fixture `ulpfuzz_check`: a check that does the same on every run, and remembers what failed."""

from __future__ import annotations

import hashlib
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from ulpfuzz.commands import check
from ulpfuzz.functions import Function
from ulpfuzz.results import Report

SETTINGS = {
    "seed": ("1", "the seed of every check"),
    "calls": ("3000", "how many calls a check makes"),
    "time": ("", "how long a check runs, such as 2m, in the place of a number of calls"),
    "saved": ("ulpfuzz-failures", "the folder whose saved failures run first"),
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("ulpfuzz")
    for name, (default, purpose) in SETTINGS.items():
        parser.addini(f"ulpfuzz_{name}", purpose, default=default)
        group.addoption(f"--ulpfuzz-{name}", help=purpose + (f" (default {default})" if default else ""))


def saved_folder(request: pytest.FixtureRequest) -> Path:
    config, test = request.config, request.node.nodeid
    root = config.getoption("ulpfuzz_saved") or config.rootpath / config.getini("ulpfuzz_saved")
    readable = re.sub(r"\W+", "_", request.node.name, flags=re.ASCII)[:80]
    return Path(root, f"{readable}-{hashlib.sha256(test.encode()).hexdigest()[:8]}")


def settled(options: dict[str, Any], config: pytest.Config) -> dict[str, Any]:
    """The command line wins over the test, and the test over the configuration file."""
    names = ("seed", "calls", "time")
    from_file = {name: config.getini(f"ulpfuzz_{name}") for name in names}
    from_flags = {name: config.getoption(f"ulpfuzz_{name}") for name in names}
    if from_file["time"]:
        del from_file["calls"]
    # Several jobs would race, and one seed would no longer decide the cases.
    chosen: dict[str, Any] = {"jobs": 1}
    for source in (from_file, options, from_flags):
        given = {name: value for name, value in source.items() if value is not None and value != ""}
        if given.keys() & {"calls", "time"}:
            chosen.update(calls=None, time=None)
        chosen.update(given)
    return chosen


@pytest.fixture
def ulpfuzz_check(request: pytest.FixtureRequest) -> Callable[..., Report]:
    """Takes what `ulpfuzz.check` does, and fails the test unless that passes."""
    reports: list[Report] = []

    def checked(kernel: Function, **options: Any) -> Report:
        __tracebackhide__ = True
        saved = saved_folder(request) / str(len(reports) + 1)
        replay = saved if any(saved.glob("*.json")) else None
        report = check(kernel, **{"replay": replay, **settled(options, request.config)})
        reports.append(report)
        if report.passed:
            return report
        if report.outcome == "incomplete":
            pytest.fail(report.text, pytrace=False)
        saved.mkdir(parents=True, exist_ok=True)
        for finding in report.findings:
            if finding.case and finding.rank != "suspect":
                shutil.copy(finding.case, saved)
        pytest.fail(
            f"{report.text}The failing cases are saved in {saved}, and run first from now on.", pytrace=False
        )

    return checked
