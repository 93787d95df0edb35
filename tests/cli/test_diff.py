import json
import xml.etree.ElementTree as ET

import pytest

from support.campaign import Campaign
from support.targets import NEW, NUMPY, OLD

SCRIPT = """\
import torch
torch.manual_seed(0)
weight = torch.full((128,), 0.7654321, requires_grad=True)
x = torch.randn(4, 4000, 128)
for step in range(3):
    y = torch.nn.functional.layer_norm(x, (128,), weight)
torch.cumsum(x.abs().view(-1)[:60000], 0)
torch.neg(x[0, :5])
torch.tanh(x[:1, :1])
torch.special.ndtr(x[0, 0] - 9)
torch.unique(x[0, 0])
y.sin().sum().backward()
"""


def diff(program, *arguments, out="out"):
    result = program.run("diff", "--out", out, "--seed", 1, "--jobs", 1, *arguments)
    assert result.returncode in (0, 1), result.stderr
    return Campaign(program.folder / out, result)


@pytest.fixture(scope="module")
def planted(new_program):
    program = new_program()
    program.write("step.py", SCRIPT)
    return diff(
        program,
        NEW,
        program.add_release(),
        "--record-on",
        NEW,
        "--calls",
        300,
        "--junit",
        "a/b.xml",
        "--",
        "step.py",
    )


def test_planted_fault_is_traced_to_its_op_and_line(planted):
    regressions = {each.op: each for each in planted.findings if each.change == "regression"}
    assert set(regressions) == {"layer_norm", "tanh"}
    assert (regressions["layer_norm"].rank, regressions["layer_norm"].sources) == (
        "regression",
        ["step.py:6"],
    )
    assert regressions["layer_norm"].elements() < 200
    assert (regressions["tanh"].symptom, regressions["tanh"].sources) == ("raises", ["step.py:9"])
    assert planted.result.returncode == 1
    assert planted.result.stdout.startswith("Verdict:")


def test_changes_inside_the_bound_are_listed(planted):
    changes = {(each["kind"], each["op"]): each["sources"] for each in planted.report["diff"]["changes"]}
    assert changes == {("accuracy lost", "cumsum"): ["step.py:7"], ("strides", "neg"): ["step.py:8"]}


def test_shared_bug_is_listed_apart_and_fails_no_test(planted):
    assert {each.change for each in planted.findings if each.op == "ndtr"} == {"shared"}
    cases = ET.parse(planted.folder.parent / "a" / "b.xml").iter("testcase")
    failures = {
        each.get("name"): each.find("failure").text for each in cases if each.find("failure") is not None
    }
    assert {name.partition("[")[0] for name in failures} == {"layer_norm", "tanh"}
    assert "<of>" in failures["tanh[float32]"]


def test_calls_are_distinct_and_one_with_no_formula_is_compared(planted):
    calls = [each for each in planted.report["script"]["calls"] if each["api"].endswith("layer_norm")]
    assert [(each["count"], each["gradient_by"], each["sampled"]) for each in calls] == [
        (3, None, False),
        (3, "weight", False),
    ]
    assert [
        each["verdict"] for each in planted.report["script"]["calls"] if each["api"] == "torch.unique"
    ] == ["identical"]


def test_no_values_are_stored_unless_asked_for(planted):
    assert sorted(each.name for each in planted.folder.iterdir()) == [
        "findings",
        "recording.jsonl",
        "report.html",
        "report.json",
    ]
    lines = [json.loads(each) for each in (planted.folder / "recording.jsonl").read_text().splitlines()]
    assert "7654" not in json.dumps([each.get("tensors") for each in lines])


def test_recording_with_its_values_is_carried_elsewhere(ulpfuzz):
    code = "import torch; x = torch.ones(64); x[5:9] = 89; torch.sinh(x)"
    made = ulpfuzz.run(
        "diff",
        OLD,
        NEW,
        "--record-on",
        NEW,
        "--record-only",
        "--keep-values",
        "--out",
        "here",
        "--",
        "-c",
        code,
    )
    assert made.returncode == 0, made.stderr
    (ulpfuzz.folder / "here").rename(ulpfuzz.folder / "there")
    compared = diff(ulpfuzz, OLD, NEW, "--recording", "there/recording.jsonl", "--calls", 2)
    assert [
        each["verdict"] for each in compared.report["script"]["calls"] if each["api"] == "torch.sinh"
    ] == ["fixed"]
    assert compared.result.returncode == 0


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ('"format": 1', '"format": 9', "upgrade"),
        ('"tensor": 0', '"tensor": 7', "names no tensor"),
        ('"api": "torch.neg", "arg', '"api": "x; y", "arg', "no plain name"),
        ('"shape": [128]', '"shape": [-1]', "negative"),
    ],
)
def test_damaged_recording_is_refused(ulpfuzz, planted, old, new, reason):
    file = ulpfuzz.write("damaged.jsonl", (planted.folder / "recording.jsonl").read_text().replace(old, new))
    assert reason in ulpfuzz.refusal("diff", OLD, NEW, "--recording", file)


def test_campaign_tells_fixes_from_shared_bugs_and_lists_new_apis(ulpfuzz):
    apis = ("--api", "torch.sinh", "--api", "torch.special.ndtr", "--api", "torch.linalg.pol*")
    compared = diff(
        ulpfuzz,
        OLD,
        NEW,
        *apis,
        "--dtype",
        "float32",
        "--calls",
        3000,
        "--max-elements",
        64,
        "--oracle",
        "reference",
    )
    assert {(each.op, each.change) for each in compared.above_suspect} == {
        ("sinh", "fix"),
        ("ndtr", "shared"),
    }
    assert compared.report["diff"]["apis_come"] == ["torch.linalg.polar"]
    assert compared.result.returncode == 0


def test_regression_in_one_half_type_is_sought_in_the_other(ulpfuzz):
    options = ("--api", "torch.round", "--calls", 300, "--max-elements", 8, "--oracle", "reference")
    compared = diff(
        ulpfuzz, NEW, ulpfuzz.add_release(), "--dtype", "float16", "--dtype", "bfloat16", *options
    )
    assert [sorted(each.dtypes) for each in compared.above_suspect] == [["bfloat16", "float16"]]
    assert "; also in " in compared.result.stdout


def test_version_against_itself_has_nothing_new(ulpfuzz):
    compared = diff(
        ulpfuzz,
        NEW,
        NEW,
        "--api",
        "torch.special.ndtr",
        "--api",
        "torch.triu",
        "--calls",
        800,
        "--max-elements",
        64,
        "--oracle",
        "reference",
    )
    assert {each.change for each in compared.findings} == {"shared"}
    assert (compared.report["diff"]["changes"], compared.result.returncode) == ([], 0)


def test_usage(ulpfuzz):
    assert "two targets" in ulpfuzz.refusal("diff", NEW)
    assert "-- SCRIPT" in ulpfuzz.refusal("diff", OLD, NEW, "--keep-values")
    assert "no script" in ulpfuzz.refusal("diff", OLD, NEW, "--")
    assert "cannot read" in ulpfuzz.refusal("diff", OLD, NEW, "--", "missing.py")
    assert list(ulpfuzz.folder.iterdir()) == []


def test_gross_difference_fails_where_there_is_no_formula(ulpfuzz):
    script = ulpfuzz.write(
        "norms.py", "import torch\ntorch._foreach_norm([torch.randn(8), torch.randn(3)])\n"
    )
    compared = diff(ulpfuzz, NEW, ulpfuzz.add_release(), "--record-on", NEW, "--calls", 10, "--", script)
    assert compared.result.returncode == 1
    assert {(each.op, each.sources[0]) for each in compared.ranked("regression")} == {
        ("_foreach_norm", "norms.py:2")
    }


def test_random_call_with_no_formula_is_no_regression_between_builds(ulpfuzz):
    script = ulpfuzz.write(
        "dropped.py",
        "import torch\nx = torch.randn(1, 2, 6, 8, requires_grad=True)\n"
        "torch.nn.functional.scaled_dot_product_attention(x, x, x, dropout_p=0.5).sum().backward()\n",
    )
    compared = diff(
        ulpfuzz, OLD, NEW, "--record-on", NEW, "--calls", 2, "--allow-unjudged", "*", "--", script
    )
    assert not compared.ranked("regression")
    assert compared.report["script"]["calls"]


def test_gross_difference_of_an_undescribed_api_fails_where_it_is_named(ulpfuzz):
    planted = "import numpy\nsound = numpy.unwrap\nnumpy.unwrap = lambda *a, **k: sound(*a, **k) + 100"
    words = ("--api", "numpy.unwrap", "--calls", 300, "--max-elements", 16)
    compared = diff(ulpfuzz, NUMPY, ulpfuzz.add_release(planted, NUMPY), *words)
    assert {api for each in compared.ranked("regression") for api in each.apis} == {"numpy.unwrap"}


BIASED = """\
import torch
planted = torch.library.Library("aten", "IMPL")
def spoil(operator, change):
    call = torch.library.get_kernel(operator, "CPU").call_boxed
    planted.impl(operator, lambda keys, *a, **k: call(keys, *change(*a), **k), "CPU", with_keyset=True)
spoil(torch.ops.aten.bernoulli_.float, lambda x, p=0.5: (x, 0.98 * p))
spoil(torch.ops.aten.normal_.default, lambda x, mean=0, std=1: (x, mean, 1.02 * std))
"""


def test_random_call_that_one_seed_no_longer_repeats_is_a_gap(ulpfuzz):
    code = "import torch; torch.nn.functional.dropout(torch.rand(2000), 0.25); torch.nn.Embedding(9, 4)"
    words = ("--out", "out", "--record-on", NEW, "--calls", 2, "--jobs", 1, "--", "-c", code)
    result = ulpfuzz.run("diff", NEW, ulpfuzz.add_release(BIASED), *words)
    gaps = Campaign(ulpfuzz.folder / "out", result).report["unjudged"]
    assert {each["what"] for each in gaps} == {"torch.nn.functional.dropout", "torch.nn.init.normal_"}
    assert result.returncode == 3
