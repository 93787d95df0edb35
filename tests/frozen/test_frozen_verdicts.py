"""What each path from a call to a verdict says of fixed cases. verdicts.json has the answers.

No answer holds an id, a sentence, or anything that a search's order decides. After a change that is meant
to alter a verdict, run this with ULPFUZZ_TEST_FREEZE=1, and read the difference in verdicts.json.
"""

import json
import shutil
from pathlib import Path

import pytest

from frozen.verdicts import assert_frozen
from support.kernels import BINDINGS
from support.program import repeated
from support.targets import NEW, OLD

HERE = Path(__file__).parent
USER_KERNELS = HERE.parent / "check" / "user_kernels.py"
BOTH = ("--target", OLD, "--target", NEW)
SMALL = ("--jobs", 1, "--max-elements", 32, "--feedback", "none")
RANKS = ("crash", "regression", "wrong", "edge", "misuse", "suspect")


def run(ulpfuzz, command, *words):
    """The command's report, how it ended, and what it printed."""
    shutil.rmtree(ulpfuzz.folder / "out", ignore_errors=True)
    result = ulpfuzz.run(command, "--out", "out", *words)
    assert (ulpfuzz.folder / "out" / "report.json").exists(), result.stderr
    report = json.loads((ulpfuzz.folder / "out" / "report.json").read_text())
    return report, {"status": result.returncode, "outcome": report["outcome"]}, result.stdout


def verdict_of(finding):
    if finding is None:
        return None
    return {
        key: finding[key] for key in ("rank", "oracle", "symptom", "failing", "change") if finding.get(key)
    }


def most_urgent(report, api=None):
    """Of a search, whose suspects and lesser findings depend on what it draws."""
    found = [
        each for each in report["findings"] if each["rank"] != "suspect" and api in (None, *each["apis"])
    ]
    first = min(
        found, key=lambda each: (RANKS.index(each["rank"]), each["oracle"], each["symptom"]), default=None
    )
    return verdict_of(first)


def by_id(report):
    return {each["id"]: each for each in report["findings"]}


def lines_of(name):
    return [json.loads(each) for each in (HERE / "cases" / name).read_text().splitlines()]


def save_cases(ulpfuzz, name):
    """Lays the cases of a file out as a campaign's folder has them, and returns their names."""
    (ulpfuzz.folder / "saved" / "findings").mkdir(parents=True)
    cases = {each["name"]: each["case"] for each in lines_of(name)}
    for each, case in cases.items():
        ulpfuzz.write(f"saved/findings/{each}.json", json.dumps(case))
    return list(cases)


def script_verdicts(report):
    """What was said of each named line of calls.py, on each target."""
    lines = (HERE / "calls.py").read_text().splitlines()
    seen = {}
    for call in report["script"]["calls"]:
        for source in call["sources"]:
            name = lines[int(source.rpartition(":")[2]) - 1].partition("  # ")[2]
            if name:
                part = "gradient of " if call["gradient_by"] else ""
                key = f"{name}: {part}{call['api']}" + (f" on {call['target']}" if call.get("target") else "")
                seen[key] = {
                    "verdict": call["verdict"],
                    **(verdict_of(by_id(report).get(call["finding"])) or {}),
                }
    return seen


CAMPAIGNS = {
    "plain": (
        (*repeated("--oracle", ["crash", "memory", "reference"]), "--dtype", "float32", "--dtype", "float64"),
        "planted.log1p_rounds_one_plus_x planted.softmax_keeps_the_maximum planted.abs_overflows_by_squaring "
        "planted.neg_widens planted.neg_flattens_matrices planted.neg_writes_past_the_end "
        "planted.exp_segfaults_in_float64 torch.special.ndtr sound.sum_pairwise "
        "sound.matmul_blocked torch.floor",
    ),
    "gradients": (
        ("--oracle", "gradient", "--dtype", "float64"),
        "slopes.sin_has_a_wrong_gradient slopes.sinh_has_a_wrong_tangent "
        "slopes.sound_relu_takes_a_third_at_zero",
    ),
    "relations": (
        ("--oracle", "metamorphic", "--dtype", "float32"),
        "related.sin_is_batched_backwards related.floor_is_wider_on_meta "
        "related.abs_ignores_strides torch.neg",
    ),
}


@pytest.mark.parametrize("name", CAMPAIGNS)
def test_fuzz(ulpfuzz, name):
    words, apis = CAMPAIGNS[name][0], CAMPAIGNS[name][1].split()
    words += ("--calls", 600 * len(apis), "--max-steps", 1, *repeated("--api", apis))
    report, end, _ = run(ulpfuzz, "fuzz", "--target", NEW, "--descriptions", BINDINGS, *SMALL, *words)
    assert_frozen(f"fuzz, {name}", {"end": end, **{each: most_urgent(report, each) for each in apis}})


def test_diff(ulpfuzz):
    apis = [
        "planted.neg_raises_on_new_versions",
        "torch.nn.functional.elu",
        "torch.special.ndtr",
        "torch.abs",
    ]
    words = ("--calls", 3000, "--dtype", "float32", "--max-steps", 1, *repeated("--api", apis))
    oracles = repeated("--oracle", ["reference", "differential"])
    report, end, _ = run(ulpfuzz, "diff", OLD, NEW, "--descriptions", BINDINGS, *SMALL, *words, *oracles)
    assert_frozen("diff", {"end": end, **{each: most_urgent(report, each) for each in apis}})


def test_check(ulpfuzz):
    checks = {
        "softmax": ("--like", "torch.softmax", "--dtype", "float32", "--range=-200:200"),
        "softmax_without_shift": ("--like", "torch.softmax", "--dtype", "float32", "--range=-200:200"),
        "tanh_of_sums_in_half": ("--ref", f"{USER_KERNELS}:by_numpy", "--args", "x: float32[B,N]"),
    }
    seen = {}
    for kernel, words in checks.items():
        report, end, _ = run(
            ulpfuzz, "check", f"{USER_KERNELS}:{kernel}", "--target", NEW, "--calls", 300, *SMALL, *words
        )
        seen[kernel] = {**end, **(most_urgent(report) or {})}
    assert_frozen("check", seen)


def test_sweep(ulpfuzz):
    sweeps = {
        "torch.exp": ("--dtype", "float16"),
        "torch.special.ndtr": ("--dtype", "float32", "--range=-8:-4", "--samples", 2000),
        "torch.special.i0": ("--dtype", "float64", "--range=710:713", "--samples", 2000),
        "planted.log1p_rounds_one_plus_x": ("--dtype", "float32", "--range=0.0001:0.000101"),
    }
    seen = {}
    for api, words in sweeps.items():
        report, end, _ = run(
            ulpfuzz,
            "sweep",
            api,
            "--target",
            NEW,
            "--jobs",
            1,
            "--seed",
            1,
            "--descriptions",
            BINDINGS,
            *words,
        )
        seen[api] = {**end, **(most_urgent(report) or {})}
    assert_frozen("sweep", seen)


def test_judge(ulpfuzz):
    shutil.copy(HERE / "calls.py", ulpfuzz.folder)
    report, end, _ = run(ulpfuzz, "judge", *BOTH, "calls.py")
    assert_frozen("judge", {"end": end, **script_verdicts(report)})


def test_judge_of_calls_that_end_the_script(ulpfuzz):
    scripts = {
        "valid call": "torch.remainder(torch.tensor([-2**63]), -1)",
        "invalid call": "torch.lu_unpack(torch.eye(3), torch.empty(0, dtype=torch.int32))",
    }
    seen = {}
    for name, code in scripts.items():
        report, end, _ = run(ulpfuzz, "judge", "--target", OLD, "-c", f"import torch; {code}")
        seen[name] = {**end, **(most_urgent(report) or {})}
    assert_frozen("judge, deaths", seen)


def test_diff_of_a_script(ulpfuzz):
    """The sides are in falling order, so that the bugs which were fixed are regressions."""
    shutil.copy(HERE / "calls.py", ulpfuzz.folder)
    words = ("--keep-values", "--record-on", NEW, "--calls", 1, "--jobs", 1)
    report, end, _ = run(ulpfuzz, "diff", NEW, OLD, *words, "--", "calls.py")
    seen = script_verdicts(report)
    for each in seen.values():
        # Whether two right results have the same bits depends on the processor.
        if each["verdict"] in ("identical", "within bounds"):
            each["verdict"] = "agree"
    assert_frozen("diff of a script", {"end": end, **seen})


def test_replay_of_findings(ulpfuzz):
    names = save_cases(ulpfuzz, "saved.jsonl")
    report, end, text = run(ulpfuzz, "replay", "saved", "--descriptions", BINDINGS, *BOTH)
    # Only the table says how a case that is no finding ended.
    rows = {words[0]: words[1:3] for words in map(str.split, text.splitlines()) if words}
    seen = {each: {"on": rows.get(each), **(verdict_of(by_id(report).get(each)) or {})} for each in names}
    assert_frozen("replay of findings", {"end": end, **seen})


def test_replay_of_a_corpus(ulpfuzz):
    """The cases are first given as the findings of a corpus, and then as cases that once passed."""
    cases = lines_of("saved.jsonl")
    header = {"corpus": 1, "devices": ["cpu"]}
    words = ("replay", "corpus.jsonl", "--descriptions", BINDINGS, "--target", NEW)

    lines = [header, *({**each["case"], "finding": each["name"]} for each in cases)]
    ulpfuzz.write("corpus.jsonl", "".join(json.dumps(each) + "\n" for each in lines))
    report, end, _ = run(ulpfuzz, *words)
    seen = {"end": end, **{each["name"]: verdict_of(by_id(report).get(each["name"])) for each in cases}}

    lines = [header, *(each["case"] for each in cases)]
    ulpfuzz.write("corpus.jsonl", "".join(json.dumps(each) + "\n" for each in lines))
    report, seen["once passed: end"], _ = run(ulpfuzz, *words)
    for api in sorted({each["case"]["steps"][0]["api"] for each in cases}):
        found = [each for each in report["findings"] if api in each["apis"]]
        seen[f"once passed: {api}"] = sorted({"{rank} {oracle} {symptom}".format(**each) for each in found})
    assert_frozen("replay of a corpus", seen)


@pytest.mark.parametrize(
    ("kernel", "reference", "arguments"),
    [
        ("doubled_with_faults", "doubled", "x: float32[N]"),
        ("left_tail", "left_tail_again", "x: float32[N]"),
        ("sum_in_order", "row_sum", "x: float16[B,N]"),
    ],
)
def test_check_with_replay(ulpfuzz, kernel, reference, arguments):
    """The reference of left_tail fails too, which excuses it in a saved case as in the search."""
    names = save_cases(ulpfuzz, f"{kernel}.jsonl")
    module = shutil.copy(HERE / "kernels_to_check.py", ulpfuzz.folder)
    words = (f"{module}:{kernel}", "--ref", f"{module}:{reference}", "--args", arguments, "--size", "N=1")
    report, end, _ = run(
        ulpfuzz, "check", *words, "--replay", "saved", "--target", NEW, "--calls", 200, *SMALL
    )
    assert not [each for each in report["check"]["notes"] if "does not fit" in each]
    seen = {each: verdict_of(by_id(report).get(each)) for each in names}
    searched = most_urgent({"findings": [each for each in report["findings"] if each["id"] not in names]})
    assert_frozen(f"check --replay, {kernel}", {"end": end, "search": searched, **seen})
