"""What the commands return. The fields are those of report.json."""

from __future__ import annotations

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


def from_json(kind: Any, data: dict[str, Any], **others: Any) -> Any:
    if data.get("element"):
        others["element"] = from_json(Element, data["element"])
    names = {each.name for each in dataclasses.fields(kind)}
    return kind(**{name: value for name, value in {**data, **others}.items() if name in names})


@dataclass(frozen=True)
class Element:
    """The worst element of a result. Values are text, with all the digits that matter."""

    index: list[int]
    observed: str
    expected: str
    #: Each of these is None where it is no finite number.
    error: float | None
    bound: float | None
    ulps: float | None


@dataclass(frozen=True)
class Finding:
    """One bug that a command found."""

    id: str
    #: "crash", "regression", "wrong", "edge" or "suspect".
    rank: str
    summary: str
    #: What it takes to show the bug, in words.
    trigger: list[str]
    call: str
    apis: list[str]
    dtypes: list[str]
    oracle: str
    symptom: str
    failing: list[str]
    passing: list[str]
    element: Element | None
    #: The paths of the model's modules in which it was seen, in the order of the run.
    modules: list[str]
    #: The reason that a known-findings file gives for it.
    known: str | None
    #: A script that fails while the bug is present.
    reproducer: Path
    #: What `replay` takes, where there is one.
    case: Path | None


@dataclass(frozen=True)
class DTypeRow:
    """How a kernel did in one dtype on one target."""

    dtype: str
    target: str
    #: "passes", "fails", "incomplete", "unsupported" or "not judged".
    result: str
    calls: int
    valid: int
    judged: int
    failed: int
    #: The largest error of a call that did not fail, over its bound.
    worst_ratio: float | None


@dataclass(frozen=True)
class CallVerdict:
    """One call of a judged script."""

    api: str
    call: str
    sources: list[str]
    #: "exact", "rounding", "suspect", "wrong", "crash", "raises", "undecided" or "not judged".
    verdict: str
    reason: str
    element: Element | None
    finding: str | None


@dataclass(frozen=True)
class Accuracy:
    """How a result passed `assert_accurate`."""

    #: "exact", "rounding" or "suspect".
    verdict: str
    reason: str
    element: Element | None
    #: Whether the reference computed only some of the elements.
    sampled: bool
    #: "traced" where the bound is derived, and else "float64".
    method: str
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Unjudged:
    """Something that the command was asked about, and did not decide."""

    #: The name that `allow_unjudged` goes by.
    what: str
    reason: str
    count: int
    allowed: bool


@dataclass(frozen=True)
class Report:
    """What a command found. It is true where it passed, and prints as the command's output."""

    #: "pass", "fail" or "incomplete", as the exit statuses 0, 1 and 3.
    outcome: str
    unjudged: list[Unjudged]
    findings: list[Finding]
    #: Of `check`.
    dtypes: list[DTypeRow]
    #: Of `judge`.
    calls: list[CallVerdict]
    seed: int
    #: None where nothing was found and no `out` was named.
    folder: Path | None
    text: str = field(repr=False)
    #: All of report.json.
    data: dict[str, Any] = field(repr=False)

    @property
    def passed(self) -> bool:
        return self.outcome == "pass"

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return self.text


def read_report(folder: Path, text: str) -> Report:
    data = json.loads((folder / "report.json").read_text(encoding="utf-8"))
    findings = [
        from_json(
            Finding, each, reproducer=folder / each["reproducer"], case=each["case"] and folder / each["case"]
        )
        for each in data["findings"]
    ]
    dtypes = [from_json(DTypeRow, each) for each in data.get("check", {}).get("dtypes", ())]
    calls = [from_json(CallVerdict, each) for each in data.get("script", {}).get("calls", ())]
    unjudged = [from_json(Unjudged, each) for each in data["unjudged"]]
    return Report(data["outcome"], unjudged, findings, dtypes, calls, data["seed"], folder, text, data)
