#!/usr/bin/env python3
"""Adds the findings of output folders to the files that `--known shipped` reads. It needs Python 3.11.

Each finding is first replayed on the given targets, to learn which versions have it. An entry that is there
already keeps its reason and link, and is widened to what was seen. docs/gates.md describes the entries.
"""

from __future__ import annotations

import argparse
import json
import math
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import tomllib

ROOT = Path(__file__).resolve().parents[1]
HEADER = """\
# The bugs in {library} that `--known shipped` covers. scripts/add_shipped_known.py rewrites this file, and
# keeps what a person has written in `reason` and `link`.
format = 1
"""
# A run may meet a larger error than this one did. `report --write-known` leaves the same room.
ROOM = 4
# A larger absolute error is no limit on results of ordinary size.
LARGEST_ABSOLUTE = 0.01
# The ULPs in 1.0. A ceiling this high admits a result that is all wrong.
TOTAL_LOSS = {"float64": 2**52, "complex128": 2**52, "float32": 2**23, "complex64": 2**23}
TOTAL_LOSS |= {"float16": 2**10, "bfloat16": 2**7}
# Users register their own kernels among these APIs, and no shipped entry may cover those.
FOREIGN_APIS = {"torch": ["!torch.ops.*", "torch.ops.aten.*"]}

Json = dict[str, Any]
Release = tuple[int, ...]


@dataclass(frozen=True, order=True)
class Bug:
    """Holds what two entries must share to be merged."""

    op: str
    causes: tuple[str, ...]
    arguments: tuple[str, ...]
    library: str
    device: str
    modes: tuple[str, ...]


@dataclass
class Extent:
    reason: str
    link: str = ""
    apis: list[str] = field(default_factory=list)
    failing: set[Release] = field(default_factory=set)
    passing: set[Release] = field(default_factory=set)
    #: The ceiling and the absolute limit of each dtype.
    limits: dict[str, tuple[float, float]] = field(default_factory=dict)

    def admit(self, dtype: str, ceiling: float, absolute: float) -> None:
        before = self.limits.get(dtype, (0, 0))
        self.limits[dtype] = (max(before[0], ceiling), max(before[1], absolute))

    def versions(self) -> str:
        first, last = min(self.failing), max(self.failing)
        if first == last:
            return "==" + dotted(first)
        gaps = [f"!={dotted(each)}" for each in sorted(self.passing - self.failing) if first < each < last]
        return ", ".join([f">={dotted(first)}", f"<={dotted(last)}", *gaps])


def dotted(release: Release) -> str:
    return ".".join(map(str, release))


def release_of(version: str) -> Release:
    return tuple(map(int, re.findall(r"\d+(?:\.\d+)*", version)[0].split(".")))


def with_room(error: float | None) -> float:
    """Rounds up to one digit. A report has null for an error with no size."""
    if error is None or not math.isfinite(ROOM * error):
        return math.inf
    unit = 10.0 ** math.floor(math.log10(ROOM * error))
    return unit * math.ceil(ROOM * error / unit)


def limits_of(finding: Json, dtype: str) -> tuple[float, float]:
    unmeasured = {"ulps": finding["worst_ulps"], "absolute": None}
    error = next((each for each in finding["errors"] if each["dtype"] == dtype), unmeasured)
    # A run holds a finding to its worst error in any dtype once one has no size.
    if finding["worst_ulps"] is None or error["ulps"] is None:
        return math.inf, math.inf
    ceiling = with_room(max(error["ulps"], 1))
    is_small = 0 < (error["absolute"] or 0) < LARGEST_ABSOLUTE
    absolute = with_room(error["absolute"]) if is_small else math.inf
    return ceiling if ceiling < TOTAL_LOSS.get(dtype, 0) else math.inf, absolute


def causes_of(finding: Json) -> tuple[str, ...]:
    """A damaged heap ends a process with either of two signals, by luck."""
    return tuple(
        sorted({re.sub("SIGSEGV|SIGABRT", each, finding["cause"]) for each in ("SIGSEGV", "SIGABRT")})
    )


def read_entries(folder: Path) -> dict[Bug, Extent]:
    bugs: dict[Bug, Extent] = {}
    for file in folder.glob("*.toml"):
        for entry in tomllib.loads(file.read_text()).get("known", []):
            lists = {key: tuple(entry.get(key, ())) for key in ("causes", "arguments", "modes")}
            bug = Bug(op=entry["op"], library=entry["library"], device=entry["device"], **lists)
            extent = bugs.setdefault(bug, Extent(entry["reason"], apis=entry["apis"]))
            extent.link = extent.link or entry.get("link", "")
            for part in entry["versions"].split(","):
                (extent.passing if "!=" in part else extent.failing).add(release_of(part))
            for dtype in entry["dtypes"]:
                extent.admit(dtype, entry["ceiling"], entry.get("absolute", math.inf))
    return bugs


def entries_text(bug: Bug, extent: Extent) -> str:
    text = ""
    for ceiling, absolute in sorted(set(extent.limits.values())):
        dtypes = sorted(each for each, limits in extent.limits.items() if limits == (ceiling, absolute))
        keys = {**vars(bug), "apis": extent.apis, "dtypes": dtypes, "versions": extent.versions()}
        keys |= {"reason": extent.reason, "link": extent.link}
        lines = [f"{key} = {json.dumps(value)}" for key, value in keys.items() if value]
        lines += [f"ceiling = {ceiling:g}", *([f"absolute = {absolute:g}"] if absolute < math.inf else [])]
        text += "\n[[known]]\n" + "\n".join(lines) + "\n"
    return text


def add_sighting(bugs: dict[Bug, Extent], finding: Json, seen: Json, targets: list[Json]) -> None:
    """`finding` names the bug, and `seen` is that finding or its replay."""
    arguments = tuple(each for each in finding["arguments"] if not each.endswith("= false"))
    # A replay describes its oldest target, which may die of another signal.
    summary = (seen if seen["signature"]["ending"] == finding["signature"]["ending"] else finding)["summary"]
    for target in sorted(targets, key=lambda each: each["name"] not in seen["failing"]):
        place = (target["library"], target["device"], tuple(target["modes"]))
        bug = Bug(finding["op"], causes_of(finding), arguments, *place)
        if target["name"] in seen["passing"] and bug in bugs:
            bugs[bug].passing.add(release_of(target["version"]))
        if target["name"] not in seen["failing"]:
            continue
        root = finding["apis"][0].partition(".")[0]
        apis = [f"{root}.*", *FOREIGN_APIS.get(root, [])]
        extent = bugs.setdefault(bug, Extent(f"It {summary}"[:400], apis=apis))
        extent.failing.add(release_of(target["version"]))
        for dtype in seen["dtypes"]:
            extent.admit(dtype, *limits_of(seen, dtype))


def replay(cases: list[Path], options: argparse.Namespace) -> Json:
    """In the report, the ids of a case's findings start with its index."""
    with tempfile.TemporaryDirectory() as name:
        saved, out = Path(name, "saved", "findings"), Path(name, "out")
        saved.mkdir(parents=True)
        for index, case in enumerate(cases):
            shutil.copyfile(case, saved / f"{index}.json")
        targets = [f"--target={each}" for each in options.target]
        command = [options.program, "replay", saved.parent, "--out", out, *targets]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if not (out / "report.json").exists():
            raise SystemExit(result.stderr)
        return json.loads((out / "report.json").read_text())


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folders", nargs="+", type=Path, help="output folders of fuzz or judge, of one library"
    )
    parser.add_argument("--target", action="append", required=True, help="a version to replay on; repeat it")
    parser.add_argument("--ranks", default="crash,regression,wrong", help="the ranks to add")
    parser.add_argument("--skip", action="append", default=[], help="a glob of ops or ids that are no bugs")
    parser.add_argument("--into", type=Path, default=ROOT / "configs" / "known")
    parser.add_argument("--program", default=ROOT / "build" / "bin" / "ulpfuzz")
    return parser.parse_args()


def is_wanted(finding: Json, options: argparse.Namespace) -> bool:
    is_skipped = any(fnmatchcase(finding[key], glob) for key in ("op", "id") for glob in options.skip)
    return bool(finding["apis"]) and finding["rank"] in options.ranks and not is_skipped


def main() -> None:
    options = parse_options()
    reports = {each: json.loads((each / "report.json").read_text()) for each in options.folders}
    found = [(folder, each) for folder in reports for each in reports[folder]["findings"]]
    found = [(folder, each) for folder, each in found if is_wanted(each, options)]
    bugs = read_entries(options.into)
    before = set(bugs)
    # A script's call may have no saved case, and is then known only on its own targets.
    for folder, finding in found:
        if not finding["case"]:
            add_sighting(bugs, finding, finding, reports[folder]["targets"])
    saved = [(folder, each) for folder, each in found if each["case"]]
    replayed = (
        replay([folder / each["case"] for folder, each in saved], options) if saved else {"findings": []}
    )
    for seen in replayed["findings"]:
        folder, finding = saved[int(seen["id"].partition("-")[0])]
        # Another version may fail in another way, and this release may rank the case lower than the folder's.
        if seen["symptom"] == finding["symptom"] and seen["rank"] in options.ranks:
            add_sighting(bugs, finding, seen, replayed["targets"])
            add_sighting(bugs, finding, finding, reports[folder]["targets"])
    for library in {each.library for each in bugs}:
        text = "".join(entries_text(each, bugs[each]) for each in sorted(bugs) if each.library == library)
        (options.into / f"{library}.toml").write_text(HEADER.format(library=library) + text)
    for bug in sorted(set(bugs) - before):
        print(f"{bug.op} ({bugs[bug].versions()}): {bugs[bug].reason}")
    print(f"Added {len(bugs) - len(before)} bugs from {len(found)} findings. Check that each is a bug.")


if __name__ == "__main__":
    main()
