"""Reads what a campaign left in its folder."""

from __future__ import annotations

import array
import csv
import json
import math
import subprocess
from pathlib import Path

from support.kernels import KERNELS
from support.reproducers import run_reproducer
from support.targets import NEW


class Finding:
    """The fields of a finding in report.json, as attributes, and its files."""

    def __init__(self, folder: Path, fields: dict) -> None:
        vars(self).update(fields)
        self.folder = folder

    def __repr__(self) -> str:
        return f"<{self.rank} {self.id} {self.dtypes} on {self.failing}: {self.summary}>"

    def input(self, name: str = "x") -> dict:
        """A tensor of the shrunk case, as it was saved."""
        inputs = json.loads((self.folder / self.case).read_text())["inputs"]
        return next(each for each in inputs if each["name"] == name)

    def elements(self, name: str = "x") -> int:
        return math.prod(self.input(name)["shape"])

    def float32s(self, name: str = "x") -> list[float]:
        """A float32 tensor's values; only one where all are equal."""
        return array.array("f", bytes.fromhex(self.input(name)["bytes"])).tolist()

    def reproduce(self, target: str = NEW, kernels: Path = KERNELS) -> subprocess.CompletedProcess[str]:
        return run_reproducer(self.reproducer, self.folder, target, kernels)


class Campaign:
    def __init__(self, folder: Path, result: subprocess.CompletedProcess[str]) -> None:
        self.folder = folder
        self.result = result
        self.report = json.loads((folder / "report.json").read_text())
        self.totals = self.report["totals"]
        self.coverage = self.report["coverage"]
        self.apis = {each["api"]: each for each in self.report["apis"]}
        self.findings = [Finding(folder, fields) for fields in self.report["findings"]]
        self.above_suspect = [each for each in self.findings if each.rank != "suspect"]

    def functions(self) -> list[dict]:
        """The rows of coverage/functions.tsv."""
        with (self.folder / "coverage" / "functions.tsv").open() as rows:
            return list(csv.DictReader(rows, delimiter="\t", quoting=csv.QUOTE_NONE))

    def ranked(self, rank: str) -> list[Finding]:
        return [each for each in self.findings if each.rank == rank]
