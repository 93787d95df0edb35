import pytest

from support.campaign import Campaign
from support.targets import NEW, OLD

# Each line is one call. Its comment starts with the verdict of the last call that it makes.
CALLS = """\
import sys, torch
from torch.nn import functional as F
x = torch.linspace(-3, 3, 24).view(2, 3, 4)  # exact
torch.special.ndtr(torch.tensor(float(sys.argv[1]), dtype=torch.float64))  # wrong
torch.tensor([1e8, 1.0, -1e8]).sum()  # undecided: the bound is wider than the answer
torch.tensor([1000.5, 1e-3, -1000.0]).sum()  # rounding
torch.tensor(512.0, dtype=torch.bfloat16) + 1  # rounding
F.avg_pool1d(x, 2)  # rounding: a default that is another parameter
x.var(axis=1, unbiased=False)  # rounding
x[:, 1:, ::2]  # exact: by its restatement
torch.linalg.eigh(torch.tensor([[2.0, 1.0], [1.0, 2.0]]))  # rounding: either sign will do
F.embedding_bag(torch.arange(3), x[0], torch.tensor([0, 1]))  # rounding
(lambda a: torch.mm(a, a, out=a))(torch.ones(40, 40))  # suspect: it writes to what it reads
torch.squeeze(x[:1], ())  # exact: these are not all axes
torch.tensordot(x[:, :2, :2], x[:, :2, :2], dims=2)  # exact: in its operators
torch._unique(x)  # not judged
torch.zeros(70000, dtype=torch.float16).log_softmax(0)  # wrong
F.gelu(torch.tensor([10.0, 20.0, 30.0]), out=torch.zeros(6)[::2])  # wrong
torch.randn(300, 700) @ torch.randn(700, 300)  # rounding: on every element
torch.rand(300, 700, dtype=torch.cfloat) @ torch.ones(700, 300, dtype=torch.cfloat)  # rounding: on samples
with torch.autocast("cpu"): F.linear(x, x[0])  # rounding
w = x.clone().requires_grad_(); w.sin().backward(x)  # rounding: its gradient
torch.ones(2) @ torch.ones(3)  # raises
"""


def judge(program, *arguments, targets=(NEW,)):
    result = program.run(
        "judge", "--out", "out", *(word for each in targets for word in ("--target", each)), *arguments
    )
    assert result.returncode in (0, 1), result.stderr
    return Campaign(program.folder / "out", result)


@pytest.fixture(scope="module")
def judged(new_program):
    program = new_program()
    # The script's own folder comes first on its path, and its arguments are its own.
    program.write("runner.py", "")
    return judge(program, program.write("my calls.py", CALLS + "import runner"), "-11", "--out", "--help")


def calls_at(judged, text):
    line = next(i for i, each in enumerate(CALLS.splitlines(), 1) if text in each)
    return [each for each in judged.report["script"]["calls"] if each["sources"] == [f"my calls.py:{line}"]]


@pytest.mark.parametrize("line", [each for each in CALLS.splitlines() if "#" in each])
def test_verdict(judged, line):
    assert calls_at(judged, line)[-1]["verdict"] == line.split("# ")[1].split(":")[0]


def test_figures_of_a_wrong_result(judged):
    element = calls_at(judged, "ndtr")[-1]["element"]
    # mpmath's ncdf(-11), and x * pdf(x) / cdf(x).
    assert float(element["expected"]) == pytest.approx(1.9106595744986757e-28, rel=1e-13, abs=0)
    assert element["condition"] == pytest.approx(121.98, rel=0.01)
    assert element["error"] > 1e12 * element["bound"]
    assert judged.result.stdout.startswith("Verdict: A bug")
    assert judged.result.returncode == 1


def test_summary_names_the_layout_of_out(judged):
    (finding,) = (each for each in judged.above_suspect if each.op == "gelu")
    assert "out is strided" in finding.summary


def test_cancellation_is_ill_conditioned(judged):
    assert calls_at(judged, "1000.5")[-1]["element"]["condition"] == pytest.approx(2000.5 / 0.501, rel=0.01)


def test_large_result_is_sampled_only_if_it_is_complex_and_gradient_is_named(judged):
    assert not calls_at(judged, "randn")[-1]["sampled"]
    assert calls_at(judged, "on samples")[-1]["sampled"]
    assert calls_at(judged, "backward")[-1]["gradient_by"] == "x"


def test_finding_can_be_reproduced_and_replayed(ulpfuzz, judged):
    assert {each.op for each in judged.above_suspect} == {"ndtr", "log_softmax", "gelu"}
    (finding,) = (each for each in judged.findings if each.op == "ndtr")
    assert "AssertionError" in finding.reproduce().stderr
    assert "FAILS" in ulpfuzz.run("replay", judged.folder / finding.case, "--target", NEW).stdout


def test_death_is_a_finding_and_several_targets_name_its_version(ulpfuzz):
    code = "import torch\ntorch.fmod(torch.tensor([-2**31], dtype=torch.int32), -1)"
    judged = judge(ulpfuzz, "-c", code, targets=[OLD, NEW])
    (finding,) = judged.findings
    assert (finding.rank, finding.failing, finding.sources) == ("crash", [OLD], ["<string>:2"])
    assert "SIGFPE" in finding.summary
    assert (finding.first_bad, finding.first_fixed) == ("2.5.1", "2.14.1")


def test_compiled_function_is_one_call_and_a_death_outside_calls_has_its_line(ulpfuzz):
    code = """\
import os, torch
def drop_sine(graph, inputs):  # A planted compiler fault.
    for node in graph.graph.nodes:
        node.target = torch.abs if node.target is torch.sin else node.target
    graph.recompile()
    return graph.forward
x = torch.tensor([0.5, 1.0])
torch.compile(lambda x: torch.cos(x * 2).sum(), backend=drop_sine)(x)
torch.compile(lambda x: torch.sin(x) + 1, backend=drop_sine)(x)
os.abort()
"""
    judged = judge(ulpfuzz, "-c", code)
    calls = judged.report["script"]["calls"]
    assert [(each["api"], each["verdict"]) for each in calls] == [
        ("", "crash"),
        ("torch.compile", "exact"),
        ("torch.compile", "wrong"),
    ]
    (death,) = judged.ranked("crash")
    assert (death.sources, (judged.folder / death.reproducer).read_text().strip()) == (
        ["<string>:10"],
        code.strip(),
    )


def test_script_that_fails_by_itself_is_no_verdict(ulpfuzz):
    assert "NameError" in ulpfuzz.refusal("judge", "--target", NEW, "-c", "import torch; oops", status=3)
    assert "cannot read" in ulpfuzz.refusal("judge", "--target", NEW, "missing.py")
    assert "-c CODE" in ulpfuzz.refusal("judge")
    assert list(ulpfuzz.folder.iterdir()) == []
