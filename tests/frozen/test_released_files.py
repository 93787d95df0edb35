"""Every file that the release c832f96 wrote or read opens whole, and its ids still lead to their faults."""

import json
import re
import shutil
from pathlib import Path

import pytest

from support.program import repeated
from support.targets import NEW, OLD

RELEASED = Path(__file__).parents[1] / "fixtures" / "c832f96"
PLANTED = ("--descriptions", "planted.ulp", "--target", NEW)
FIELDS = (
    "op",
    "rank",
    "oracle",
    "symptom",
    "relation",
    "dtype",
    "dtypes",
    "apis",
    "failing",
    "passing",
    "element",
    "summary",
    "call",
)
COUNTS = ("calls", "near_misses", "valid", "judged", "undecided", "derivatives", "relations", "chains")


@pytest.fixture
def ulpfuzz(new_program):
    program = new_program()
    shutil.copytree(RELEASED, program.folder, dirs_exist_ok=True)
    return program


def report_in(folder):
    return json.loads((folder / "report.json").read_text())


def run(ulpfuzz, command, *words, status, out="out"):
    result = ulpfuzz.run(command, "--out", out, *words)
    assert result.returncode == status, result.stdout + result.stderr
    return report_in(ulpfuzz.folder / out)


def picked(fields, keys):
    return {key: fields[key] for key in keys}


def findings_of(report, keys=FIELDS):
    return {each["id"]: picked(each, keys) for each in report["findings"]}


def above_suspect(report, keys=("op", "rank", "oracle", "symptom")):
    return {each["id"]: picked(each, keys) for each in report["findings"] if each["rank"] != "suspect"}


def ids_in(known_file):
    """An entry that `--write-known` wrote has its finding's id at the start of its reason."""
    return set(re.findall(r'^reason = "([\w-]+):', (RELEASED / known_file).read_text(), re.MULTILINE))


def ids_matched(report):
    return {each["known"].partition(":")[0] for each in report["findings"] if each["known"]}


@pytest.mark.parametrize(
    ("name", "without"),
    [
        ("campaign", "report.json"),
        ("campaign", "campaign.sqlite"),
        ("judged", None),
        ("compiled", None),
        ("diffed", None),
    ],
)
def test_report_keeps_every_finding_file_and_count(ulpfuzz, name, without):
    if without:
        (ulpfuzz.folder / name / without).unlink()
    if without == "report.json":
        shutil.rmtree(ulpfuzz.folder / name / "findings")
    old, new = report_in(RELEASED / name), run(ulpfuzz, "report", name, status=0)
    assert old["findings"]
    assert findings_of(new) == findings_of(old)
    assert picked(new["totals"], (*COUNTS, "blocks")) == picked(old["totals"], (*COUNTS, "blocks"))
    by_api = [
        {each["api"]: picked(each, ("calls", "valid", "judged")) for each in report["apis"]}
        for report in (new, old)
    ]
    assert by_api[0] == by_api[1]
    for file in (RELEASED / name / "findings").iterdir():
        assert (ulpfuzz.folder / "out" / "findings" / file.name).read_bytes() == file.read_bytes()


@pytest.mark.parametrize("name", ["campaign", "judged", "compiled"])
def test_old_ids_name_their_drafts(ulpfuzz, name):
    for each in above_suspect(report_in(RELEASED / name)):
        result = ulpfuzz.run("report", name, "--issue", each)
        assert (result.returncode, "import torch" in result.stdout) == (0, True), result.stderr


def test_folders_merge(ulpfuzz):
    merged = run(ulpfuzz, "report", "campaign", "compiled", status=0)
    old = [report_in(RELEASED / each) for each in ("campaign", "compiled")]
    assert set(findings_of(merged)) == {name for each in old for name in findings_of(each)}
    assert merged["totals"]["calls"] == sum(each["totals"]["calls"] for each in old)


def test_campaign_resumes_with_its_findings_counts_and_corpus(ulpfuzz):
    old = report_in(RELEASED / "campaign")
    new = run(ulpfuzz, "fuzz", "--resume", "--trust", "--calls", 8200, status=1, out="campaign")
    assert above_suspect(old).items() <= above_suspect(new).items()
    assert set(findings_of(old)) <= set(findings_of(new))
    assert new["totals"]["calls"] == 8200
    assert all(new["totals"][each] >= old["totals"][each] for each in COUNTS)
    assert new["coverage"]["corpus"] >= old["coverage"]["corpus"]
    # A fault that is met again is no second finding.
    assert [each["id"] for each in new["findings"] if (each["op"], each["rank"]) == ("exp", "crash")] == [
        "exp-a6ad1f"
    ]


@pytest.mark.parametrize("name", ["campaign", "judged"])
def test_findings_replay_under_their_ids(ulpfuzz, name):
    new = run(ulpfuzz, "replay", name, *PLANTED, status=1)
    old = report_in(RELEASED / name)
    assert above_suspect(new) == above_suspect(old)
    assert new["totals"]["calls"] == len(old["findings"])


def test_case_of_each_format_replays(ulpfuzz):
    (ulpfuzz.folder / "saved").mkdir()
    cases = (ulpfuzz.folder / "cases").rename(ulpfuzz.folder / "saved" / "findings")
    assert [json.loads(each.read_text())["format"] for each in sorted(cases.iterdir())] == [1, 2, 3, 4]
    found = findings_of(run(ulpfuzz, "replay", "saved", *PLANTED, status=1))
    assert {name: (each["rank"], each["oracle"]) for name, each in found.items()} == {
        "format-1": ("wrong", "reference"),
        "format-2": ("wrong", "gradient"),
        "format-3": ("misuse", "crash"),
        "format-4": ("crash", "crash"),
    }


def test_corpus_replays_whole_with_its_findings_known(ulpfuzz):
    new = run(ulpfuzz, "replay", "corpus.jsonl", *PLANTED, "--known", "known-of-fuzz.toml", status=0)
    assert above_suspect(new) == above_suspect(report_in(RELEASED / "campaign"))
    assert all(each["known"] for each in new["findings"])
    # These are the counts that the release gave.
    counts = {"calls": 153, "near_misses": 3, "judged": 149, "derivatives": 44, "relations": 33, "chains": 4}
    assert picked(new["totals"], counts) == counts


def test_known_findings_of_fuzz_match_in_a_new_campaign_from_the_old_file(ulpfuzz):
    apis = repeated("--api", ["torch.special.ndtr", "planted.log1p_*", "planted.exp_*", "slopes.sin_*"])
    words = (
        "--config",
        "campaign.toml",
        *apis,
        "--calls",
        1500,
        "--max-steps",
        1,
        "--known",
        "known-of-fuzz.toml",
    )
    new = run(ulpfuzz, "fuzz", *words, "--fail-on", "crash", status=0)
    assert {"ndtr-ea5b29", "log1p-ac7644", "exp-a6ad1f", "sin-9b70ad"} <= ids_matched(new)
    assert (ulpfuzz.folder / "out" / "corpus.jsonl").exists()


def test_known_findings_of_judge_match_again(ulpfuzz):
    new = run(ulpfuzz, "judge", "--target", NEW, "--known", "known-of-judge.toml", "script.py", status=0)
    assert (
        ids_matched(new) == ids_in("known-of-judge.toml") == set(findings_of(report_in(RELEASED / "judged")))
    )


def test_known_findings_of_a_corpus_match_again(ulpfuzz):
    # As the changelog says, an entry must now say that it covers a regression.
    entries = (
        (RELEASED / "known-of-corpus.toml").read_text().replace("[[known]]", "[[known]]\nregression = true")
    )
    known = ulpfuzz.write("upgraded.toml", entries)
    new = run(ulpfuzz, "replay", "once-passed.jsonl", *PLANTED, "--known", known, status=0)
    assert ids_matched(new) == ids_in("known-of-corpus.toml")
    assert len(new["findings"]) == 6


def test_recording_gives_the_same_verdicts(ulpfuzz):
    words = ("--recording", "recording/recording.jsonl", "--calls", 1, "--jobs", 1)
    new = run(ulpfuzz, "diff", OLD, NEW, *words, status=0)

    def verdicts(report):
        return {
            (each["api"], each["gradient_by"], *each["sources"]): each["verdict"].replace(
                "identical", "within bounds"
            )
            for each in report["script"]["calls"]
        }

    assert verdicts(new) == verdicts(report_in(RELEASED / "diffed"))


def test_users_descriptions_are_sound(ulpfuzz):
    result = ulpfuzz.run("describe", "check", "user.ulp", "--target", NEW)
    assert result.returncode == 0, result.stdout + result.stderr
    ops = re.findall(r"^op (\w+)", (RELEASED / "user.ulp").read_text(), re.MULTILINE)
    assert len(ops) == 9
    assert [
        each for each in ops if not re.search(rf"^{each}: .*100.0% accepted", result.stdout, re.MULTILINE)
    ] == []
