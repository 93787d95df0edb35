"""The rules of gpu-acceptance, with doubles for the program and for the GPU's Python."""

import json
import subprocess
import sys

import pytest

from support.program import PATIENCE_SECONDS, ROOT

SOURCES = ROOT / "cuda" / "acceptance"
# It writes what a sound GPU would make ulpfuzz write, but for what $FAULTS names.
PROGRAM_DOUBLE = """
import json, os, pathlib, signal, sys, time
command, faults = sys.argv[1], os.environ["FAULTS"]
if f"{command} hangs" in faults:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    time.sleep(600)
check = {"passed": "a check is skipped" not in faults, "failed": False}
judged = [{"target": 0, "judged": 9}, {"target": 1, "judged": 0 if "nothing is judged" in faults else 9}]
coverage = {"features": {"kernels": 0 if "no kernel is seen" in faults else 9}}
method = "screened" if "the sweep is on the host" in faults else "screened-on-device"
gpu = [each for each in sys.argv if each.startswith("torch:cuda")]
cpu = [each for each in sys.argv if each.startswith("torch:cpu")]
known = "a reason" if "the bug is known" in faults and "--known" in sys.argv else None
failing = gpu if "only the GPU fails" in faults else [*cpu, *gpu]
findings = [{"rank": "wrong", "failing": failing, "known": known}]
flaky = cpu if "the CPU is flaky" in faults else gpu if "the GPU is flaky" in faults else []
gaps = [{"what": "torch.add", "reason": f"a call failed, but not again, on {each}"} for each in flaky]
pathlib.Path("out/gpu-1").mkdir(parents=True)
for name, content in {
    "gpu-1/gpu.json": {"checks": {"products": check}},
    "report.json": {"findings": findings, "matrix": judged, "coverage": coverage, "unjudged": gaps},
    "sweep.json": {"targets": [{"inputs": 9, "method": method}]},
}.items():
    pathlib.Path("out", name).write_text(json.dumps(content))
sys.exit(int(faults.partition(f"{command} exits ")[2][:1] or 0))
"""
PYTHON_DOUBLE = """
import json, os, pathlib, sys
cases = map(json.loads, open(os.environ["CASES"]))
(case,) = [each for each in cases if each["id"] == pathlib.Path.cwd().name]
if "the GPU is small" in os.environ["FAULTS"] and "needs_gib" in case:
    sys.exit(77)
pathlib.Path("started").touch()
is_wrong = "a value is wrong" in os.environ["FAULTS"] and case["id"] == "linspace-int"
pathlib.Path("values.json").write_text(json.dumps([3] if is_wrong else [*map(float, case["right"] or [0])]))
"""


def accept(folder, faults, *more):
    for name, code in (("program", PROGRAM_DOUBLE), ("python", PYTHON_DOUBLE)):
        (folder / name).write_text(f"#!{sys.executable} -S\n{code}")
        (folder / name).chmod(0o755)
    words = [
        SOURCES / "gpu_acceptance.py",
        "--program",
        folder / "program",
        "--python",
        folder / "python",
        *more,
    ]
    environment = {
        "FAULTS": faults,
        "OUT": str(folder / "results"),
        "CASES": str(SOURCES / "known_cases.jsonl"),
    }
    result = subprocess.run(
        [sys.executable, "-B", *words], env=environment, timeout=PATIENCE_SECONDS, check=False
    )
    return result.returncode, json.loads((folder / "results" / "acceptance.json").read_text())["steps"]


CAMPAIGNS = ["short-campaign", "wide-campaign"]
SWEEPS = ["sweep-exp", "sweep-lgamma"]


@pytest.mark.parametrize(
    ("faults", "status", "steps"),
    [
        ("", 0, []),
        (
            "a check is skipped, nothing is judged, the GPU is small",
            3,
            ["checklist", *CAMPAIGNS, "known-cases"],
        ),
        (
            "no kernel is seen, the sweep is on the host, judge exits 3",
            3,
            [*CAMPAIGNS, *SWEEPS, "known-cases"],
        ),
        ("only the GPU fails, the bug is known, the CPU is flaky, fuzz exits 3", 0, []),
        ("the GPU is flaky, fuzz exits 3", 3, CAMPAIGNS),
        ("judge exits 1, sweep exits 1", 1, [*SWEEPS, "known-cases"]),
        ("a value is wrong, only the GPU fails", 1, ["short-campaign", "known-cases"]),
    ],
)
def test_status_is_0_only_where_every_step_answered_and_passed(tmp_path, faults, status, steps):
    ended, results = accept(tmp_path, faults)
    outcomes = {name: each["outcome"] for name, each in results.items() if each["outcome"] != "pass"}
    assert (ended, outcomes) == (status, dict.fromkeys(steps, "fail" if status == 1 else "incomplete"))


def test_step_that_hangs_is_cut_short_and_the_next_ones_run(tmp_path):
    status, results = accept(tmp_path, "doctor hangs", "--seconds", "15")
    assert (status, "cut short" in results["checklist"]["text"]) == (3, True)
    assert results["wide-campaign"]["outcome"] == "pass"


@pytest.mark.parametrize(("version", "is_known"), [("2.11.0", True), ("2.12.0", False)])
def test_bugs_seen_on_an_h100_are_known_in_that_version_only(ulpfuzz, version, is_known):
    recorded = (ROOT / "tests" / "fixtures" / "h100" / "short-campaign" / "report.json").read_text()
    ulpfuzz.write("report.json", recorded.replace("2.11.0", version))
    ulpfuzz.run("report", ".", "--known", SOURCES / "known_findings.toml", "--out", "marked")
    findings = json.loads((ulpfuzz.folder / "marked" / "report.json").read_text())["findings"]
    assert [bool(each["known"]) for each in findings if each["rank"] != "suspect"] == [is_known] * 5
