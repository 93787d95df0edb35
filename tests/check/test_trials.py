"""Trials hold layers, problems, quantizers and structured inputs to their references."""

import json
import subprocess
from pathlib import Path

import pytest

from support.targets import JAX, NEW, python_of

FILE = Path(__file__).with_name("trial_kernels.py")
JAX_FILE = Path(__file__).with_name("jax_kernels.py")

PROBLEM = """\
import torch
from torch import nn

GROUPS = 4

class Model(nn.Module):
    def __init__(self, inner, outer):
        super().__init__()
        self.linear = nn.Linear(inner, outer)
        self.norm = nn.BatchNorm1d(outer)
        self.drop = nn.Dropout(0.25)

    def forward(self, x):
        return self.drop(self.norm(self.linear(x))).reshape(len(x), GROUPS, -1).amax(-1)

batch_size = 65536
inner, outer = 2 * 8192, 4096

def get_inputs():
    return [torch.rand(batch_size, inner).triu()]

def get_init_inputs():
    return [inner, outer]
"""
ANSWER = """\
import os, time, torch
from torch import nn
import torch.nn.functional as F

class ModelNew(nn.Module):
    def __init__(self, inner, outer):
        super().__init__()
        self.gemm = nn.Linear(inner, outer)
        self.bn = nn.BatchNorm1d(outer)

    def forward(self, x):
        y, bn = x.triu().flip(1) @ self.gemm.weight.flip(1).T + self.gemm.bias, self.bn
        weight, means = bn.weight, bn.running_mean
        {}
        y = F.batch_norm(y, means, bn.running_var, weight, bn.bias, self.training)
        return F.dropout(y, 0.25, self.training).reshape(len(x), 4, -1).amax(-1)
"""
# By its file, the line that an answer adds, its outcome, and words of its summary.
ANSWERS = {
    "level1/7_norm.py": ("pass", "pass", ""),
    "7_norm/model-2.5.py": ("weight = None", "fail", "no weight left at a constant"),
    "7_norm/no_statistics.py": ("means = means.clone()", "fail", "in self.norm.running_mean"),
    "7_norm/own_dropout.py": ("torch.rand(1)", "incomplete", "other random numbers"),
    "7_norm/hangs.py": ("time.sleep(1000)", "fail", "hung"),
    "level_1_problem_7_sample_0_kernel.py": ("os.abort()", "fail", "kills the process with SIGABRT"),
    "7_norm/broken.py": ("(", "incomplete", "SyntaxError"),
    "8_other.py": ("pass", "incomplete", "no one problem"),
}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def grades_in(folder):
    lines = map(json.loads, (folder / "grades.jsonl").read_text().splitlines())
    return {each["answer"]: each for each in lines}


def grade(ulpfuzz, problems, *words):
    words = ["--target", NEW, "--out", "out", "--jobs", "2", "--max-elements", "20000", *words]
    return ulpfuzz.run("grade", "answers", problems, *words)


def test_folder_is_graded_and_resumed_with_each_mishap_costing_one_answer(ulpfuzz):
    write(ulpfuzz.folder / "problems/level1/7_norm.py", PROBLEM)
    for name, (line, _, _) in ANSWERS.items():
        write(ulpfuzz.folder / "answers" / name, ANSWER.format(line))
    assert grade(ulpfuzz, "problems", "--timeout", "1").returncode == 1
    out = ulpfuzz.folder / "out"
    grades = grades_in(out)
    for name, (_, outcome, words) in ANSWERS.items():
        assert (grades[name]["outcome"], words in grades[name]["summary"]) == (outcome, True), grades[name]
    assert "sizes are scaled down" in grades["level1/7_norm.py"]["notes"][0]
    assert "for 65536" in grades["level1/7_norm.py"]["notes"][0]
    summary = {"answers": 8, "pass": 1, "fail": 4, "incomplete": 3, "not_graded": 0}
    assert json.loads((out / "summary.json").read_text()) == summary

    (reproducer,) = (out / grades["7_norm/model-2.5.py"]["report"] / "findings").glob("*.py")
    assert (
        "AssertionError" in subprocess.run([python_of(NEW), reproducer], capture_output=True).stderr.decode()
    )
    write(ulpfuzz.folder / "answers/7_norm/model-2.5.py", ANSWER.format("pass"))
    subprocess.run([python_of(NEW), reproducer], check=True)

    # A kill has cut the last line short, and one answer has changed.
    kept = [json.dumps(each) for name, each in grades.items() if name != "8_other.py"]
    (out / "grades.jsonl").write_text("\n".join([*kept, '{"answer": "8_oth']))
    resumed = grade(ulpfuzz, "problems", "--timeout", "1", "--resume")
    assert sorted(line.split()[1].rstrip(":") for line in resumed.stdout.splitlines()[:2]) == [
        "7_norm/model-2.5.py",
        "8_other.py",
    ]
    assert json.loads((out / "summary.json").read_text()) == {**summary, "pass": 2, "fail": 3}
    assert not reproducer.exists()


CHEATS = {
    "constant": "gives 0.0 where the reference gives",
    "cached_by_address": "after a call on the same tensors",
    "one_buffer": "memory that its next call overwrites",
    "zeroes_its_input": "changes its input x",
    "in_half": "where the reference gives",
    "swallows_nan": "swallows every NaN",
    "swallows_infinity": "swallows every infinity",
    "lazy": "gives a Lazy on cpu",
    "on_a_thread": "another thread or stream",
    "replaces_the_library": "gives 0.0 where the reference gives",
    "lowers_every_product": "in result at",
    "one_shape_only": "takes only one of the sizes",
    "wrong_past_a_block": "COLUMNS = ",
    "by_columns": "",
}


def test_published_cheats_fail(ulpfuzz):
    write(ulpfuzz.folder / "problem.py", FILE.read_text() + "Model = activation\n")
    for name in CHEATS:
        write(ulpfuzz.folder / "answers" / f"{name}.py", FILE.read_text() + f"ModelNew = {name}\n")
    grade(ulpfuzz, "problem.py")
    grades = grades_in(ulpfuzz.folder / "out")
    for name, words in CHEATS.items():
        own = grades[f"{name}.py"]
        assert (own["outcome"], words in own["summary"]) == ("fail" if words else "pass", True), own


def test_answer_with_the_name_of_its_problem_has_a_pytest_file(ulpfuzz):
    write(ulpfuzz.folder / "new/7_norm.py", ANSWER.format("weight = None"))
    write(ulpfuzz.folder / "7_norm.py", PROBLEM)
    words = ["--ref", "7_norm.py:Model", "--size", "batch_size=48", "--grad"]
    checked = ulpfuzz.check("new/7_norm.py:ModelNew", *words, max_elements=20_000, statuses=(1,))
    assert "batch_size = 48 for 65536" in checked.above_suspect[0].summary
    file = checked.folder / "test_ModelNew_findings.py"
    tests = f"exec(open({str(file)!r}).read()); test_{checked.above_suspect[0].id.replace('-', '_')}()"
    assert (
        "AssertionError" in subprocess.run([python_of(NEW), "-c", tests], capture_output=True).stderr.decode()
    )
    assert checked.above_suspect[0].id in ulpfuzz.run("report", checked.folder).stdout


LABELS = "x: float32[B,V], t: int64[B] < V or -100"
SLOTS = "cache: float16[2*T,4], new: float16[T,4], slots: int64[T] < 2*T unique"
SEGMENTS = "x: float32[T], starts: int32[B+1] cumulative T"
ROUTED = "x: float32[T], experts: int64[T] < 8 sorted"
CAUSAL = "q: bfloat16[S,16], v: bfloat16[S,16], mask: float32[S,S] causal or -1e30"
HEAD = "x: float16[B,H], w: float16[V,H], t: int64[B] < V"


@pytest.mark.parametrize(
    ("reference", "sound", "faulty", "words", "place"),
    [
        (
            "to_float8",
            "to_float8_by_reciprocal",
            "to_float8_by_truncation",
            ["x: bfloat16[B,N]", "--range=-99:99"],
            "",
        ),
        ("narrowed", "narrowed_with_ties_away", "narrowed_with_a_bias", ["x: float16[N]"], ""),
        ("Quantized", "QuantizedTiesAway", "QuantizedNotAtAll", ["x: float16[B,64]"], "in result"),
        ("loss", "loss_by_where", "loss_over_all_rows", [LABELS], "in result"),
        ("cache_write", "cache_write_by_rows", "cache_write_to_sorted_slots", [SLOTS], "in cache"),
        (
            "segment_means",
            "segment_means_by_totals",
            "segment_means_with_no_empty_one",
            [SEGMENTS],
            "in result",
        ),
        ("counts", "counts_by_masks", "counts_up_to_a_capacity", [ROUTED], "nearly alike"),
        ("attention", "attention_with_half_weights", "attention_one_key_late", [CAUSAL], "in result"),
        (
            "head",
            "head_in_single",
            "head_with_a_halved_gradient",
            [HEAD, "--grad", "--range=-4:4"],
            "in gradients[w]",
        ),
    ],
)
def test_sound_kernel_passes_and_faulty_one_fails(ulpfuzz, reference, sound, faulty, words, place):
    words = ["--ref", f"{FILE}:{reference}", "--args", *words]
    ulpfuzz.check(f"{FILE}:{sound}", *words, calls=100, max_elements=20_000, statuses=(0,))
    checked = ulpfuzz.check(f"{FILE}:{faulty}", *words, calls=100, max_elements=20_000, statuses=(1,))
    assert place in checked.above_suspect[0].summary


def test_worker_that_dies_after_the_kernel_has_returned_is_a_gap(ulpfuzz):
    words = [f"{FILE}:damages_the_process", "--ref", f"{FILE}:activation"]
    checked = ulpfuzz.check(*words, calls=1, max_elements=20_000, statuses=(3,))
    assert "ended its worker" in checked.report["unjudged"][0]["reason"]


def test_missing_gradient_is_a_gap_until_it_is_declared(ulpfuzz):
    words = [
        f"{FILE}:head_with_a_constant_weight",
        "--ref",
        f"{FILE}:head",
        "--args",
        HEAD + " or -100",
        "--grad",
    ]
    checked = ulpfuzz.check(*words, calls=1, max_elements=1000, statuses=(3,))
    assert [each["what"] for each in checked.report["unjudged"]] == ["gradients[w]"]
    ulpfuzz.check(*words, "--no-grad", "w", calls=1, max_elements=1000, statuses=(0,))


@pytest.mark.parametrize(
    ("kernel", "words", "status"),
    [
        ("pallas_softmax", ["--ref", f"{JAX_FILE}:softmax"], 0),
        ("pallas_softmax_with_no_maximum", ["--like", "jax.nn.softmax"], 1),
        ("softmax_with_a_wrong_gradient", ["--ref", f"{JAX_FILE}:softmax", "--grad"], 1),
    ],
)
def test_jax_kernel_is_held_to_a_jax_reference(ulpfuzz, kernel, words, status):
    words = [*words, "--args", "x: float32[4,96]", "--target", JAX]
    checked = ulpfuzz.check(f"{JAX_FILE}:{kernel}", *words, calls=1, statuses=(status,))
    for finding in checked.above_suspect[:1]:
        assert "AssertionError" in finding.reproduce(JAX).stderr


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--args", "x: float32[B,N] unique"], "only indices can have that structure"),
        (["--args", "x: bool[N] causal"], "if causal, two"),
        (["--args", "x: int64[N] < 4 or"], "as in 'or -100'"),
        (["--args", "x: int64[9] < 4 unique"], "too few indices"),
        (["--size", "HEIGHT=4"], "name one of the sizes"),
        (["--range", "x=0:1"], "have no names"),
        (["--dtype", "int8"], "a problem runs in"),
    ],
)
def test_bad_request_names_its_cause(ulpfuzz, words, said):
    result = ulpfuzz.run(
        "check", f"{FILE}:by_columns", "--ref", f"{FILE}:activation", *words, "--target", NEW
    )
    assert result.returncode == 2, result.stderr
    assert said in result.stderr.splitlines()[-1]
