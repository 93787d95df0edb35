"""`fuzz --model` finds the inputs that break a model or set targets apart on it, and grades its tests."""

import shutil
import tempfile
from pathlib import Path

import pytest

from benchmarks.latent_nans import SUITE
from support.campaign import Campaign
from support.program import repeated
from support.targets import JAX, NEW, OLD, in_mode, python_of

MODELS = Path(__file__).parents[1] / "puzzles" / "models.py"


@pytest.fixture
def search(ulpfuzz):
    for each in (MODELS, SUITE / "latent.py", SUITE / "healthy.py"):
        shutil.copy(each, ulpfuzz.folder)

    def run(model, args, *words, status, calls=300, targets=(NEW,)):
        out = Path(tempfile.mkdtemp(prefix="out-", dir=ulpfuzz.folder))
        result = ulpfuzz.run(
            *("fuzz", "--model", model, "--args", args, "--calls", calls, "--out", out),
            *repeated("--target", targets),
            *words,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return Campaign(out, result)

    return run


def line_of(text):
    return next(i for i, line in enumerate(MODELS.read_text().splitlines(), 1) if text in line)


def test_each_cause_is_one_finding_with_its_place_and_a_reproducer(ulpfuzz, search):
    arguments = ("models.py:Stack", "x: float32[B,32]", "--range=-1:1", "--size", "B=1:2")
    campaign = search(*arguments, "--junit", "results.xml", status=1, calls=700)
    by_op = {each.op: each for each in campaign.findings}
    assert sorted(each.op for each in campaign.findings) == ["log", "sqrt"]
    assert by_op["log"].sources == [f"{ulpfuzz.folder}/models.py:{line_of('+ 1.9).log()')}"]
    assert by_op["log"].modules[0] in ("blocks.0", "blocks.1")
    assert "the backward pass of sqrt" in by_op["sqrt"].summary
    assert 'failures="2"' in (ulpfuzz.folder / "results.xml").read_text()
    assert 0 < campaign.report["model"]["covered_neurons"] <= campaign.report["model"]["neurons"]
    for each in campaign.findings:
        assert "is not finite" in each.reproduce().stderr

    assert ulpfuzz.run("report", campaign.folder, "--write-known", "known.toml").returncode in (0, 1)
    again = search(*arguments, "--seed", 2, "--known", "known.toml", status=0, calls=700)
    assert {each.id for each in again.findings} == {each.id for each in campaign.findings}

    ulpfuzz.write("models.py", MODELS.read_text().replace("+ 1.9).log()", "+ 9.0).log()"))
    assert by_op["log"].reproduce().returncode == 0


def test_the_gradient_finds_what_mutation_alone_misses(search):
    arguments = ("latent.py:TokenDepth", "ids: int64[1,12] < 3000", "--max-findings", 1)
    assert search(*arguments, "--feedback", "none", status=0, calls=150).findings == []
    assert [each.op for each in search(*arguments, status=1, calls=150).findings] == ["sqrt"]


def test_no_input_leaves_its_range(search):
    campaign = search(
        "models.py:strict",
        "image: float16[1,6,6], ids: int64[B] < 9, keep: bool[B], scale=0.5",
        *("--range=0.1:0.7", "--range", "ids=2:100", "--image", "image"),
        status=0,
        calls=500,
    )
    assert campaign.totals["valid"] == campaign.totals["calls"] >= 500


def test_a_mask_is_no_finding_even_where_the_model_returns_it(search):
    assert search("healthy.py:Attention", "x: float32[2,6,16]", status=0).findings == []
    (suspect,) = search("models.py:MaskedLogits", "x: float32[2,4]", status=0, calls=60).findings
    assert suspect.rank == "suspect"


def test_an_op_that_raises_on_some_inputs_is_a_finding(search):
    campaign = search("latent.py:GaussianProcess", "x: float32[6,8]", "--max-findings", 1, status=1)
    (finding,) = campaign.findings
    assert finding.op == "linalg_cholesky_ex"
    assert "not positive-definite" in finding.reproduce().stderr


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("healthy.py:classifier", "shapes cannot be multiplied"),
        ("models.py:labels", "returns no float"),
        ("models.py:Stateful", "not again in a fresh process"),
    ],
)
def test_what_was_not_judged_makes_the_run_incomplete(search, model, cause):
    campaign = search(model, "x: float32[2,4]", status=3, calls=60)
    assert campaign.findings == []
    assert cause in campaign.result.stdout


def test_examples_stay_out_of_saved_files_unless_asked_for(search):
    arguments = ("models.py:secret", "x: float32[3]", "--examples", "models.py:EXAMPLES", "--max-findings", 1)
    withheld = search(*arguments, status=1)
    assert "--save-examples" in withheld.findings[0].summary
    assert not any("7.654" in each.read_text() for each in withheld.folder.rglob("*") if each.is_file())
    (saved,) = search(*arguments, "--save-examples", status=1).findings
    assert "7.654" in (saved.folder / saved.reproducer).read_text()


def test_targets_that_only_round_differently_agree(search):
    targets = (NEW, OLD, in_mode("autocast", NEW))
    campaign = search("healthy.py:classifier", "x: float32[4,16]", "--mutate", targets=targets, status=0)
    figures = campaign.report["model"]
    assert figures["comparisons"] > figures["compared_mutants"] > 0
    assert 0 < figures["worst_ratio"] <= 1


def test_every_target_gets_the_weights_of_the_first(search):
    campaign = search("models.py:unseeded", "x: float32[2,4]", targets=(NEW, OLD), status=0, calls=60)
    assert campaign.report["model"]["comparisons"] > 0


@pytest.mark.parametrize("reach", [0, 40])
def test_a_difference_names_its_target_and_its_first_module(ulpfuzz, search, reach):
    """No input takes the model's own weights to 40, so only a mutant shows that fault."""
    release = ulpfuzz.add_release(
        "import torch\ngelu = torch.nn.functional.gelu\n"
        f"torch.nn.functional.gelu = lambda x, **how: gelu(x, **how) * torch.where(x > {reach}, 1.01, 1.0)"
    )
    arguments = ("healthy.py:classifier", "x: float32[4,16]", "--max-findings", 1, "--mutate")
    (finding,) = search(*arguments, targets=(NEW, release), status=1, calls=6000).findings
    assert (finding.op, finding.modules, finding.failing) == ("gelu", ["3"], [release])
    assert ("in a mutant" in finding.summary) == (reach > 0)
    assert finding.reproduce().returncode == 0
    assert "AssertionError" in ulpfuzz.run_python(release, finding.folder / finding.reproducer).stderr


def test_grading_tells_killed_mutants_from_survivors(ulpfuzz, search):
    ulpfuzz.write(
        "check_it.py",
        "import models, torch\nmodel = models.TwoHeads()\ntested = model.tested.weight.sum().item()\n"
        "assert abs(model(torch.ones(4))[0].sum().item() - tested) < 1e-5\n",
    )
    words = ("--tests", f"{python_of(NEW)} check_it.py", "--mutants", 2)
    campaign = search("models.py:TwoHeads", "x: float32[4]", *words, status=1)
    grades = {each["module"]: each["killed"] for each in campaign.report["model"]["mutants"]}
    assert grades == {"tested": True, "untested": False}
    (finding,) = campaign.findings
    assert finding.modules == ["untested"]
    assert "the tests pass" in ulpfuzz.run_python(NEW, finding.folder / finding.reproducer).stderr


@pytest.mark.parametrize(
    ("command", "cause"), [("true", "never call"), ("echo oops; exit 4", "status 4: oops")]
)
def test_tests_that_cannot_be_graded_make_the_run_incomplete(search, command, cause):
    assert cause in search("models.py:TwoHeads", "x: float32[4]", "--tests", command, status=3).result.stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "needs --args"),
        (["--args", "ids: int64[4]"], "has no range"),
        (["--args", "x: float32[4]", "--range", "y=0:1"], "no tensor 'y'"),
        (["--args", "x: int8[4]", "--range", "x=0.2:0.8"], "no int8 in its range"),
        (["--args", "x: float32[4]", "--image", "x"], "no rows and columns"),
        (["--args", "x: float32[4]", "--grad-of", "wieghts"], "did you mean 'weights'"),
        (["--args", "x: float32[4]", "--feedback", "blocks"], "--feedback: 'blocks' is unknown"),
        (["--args", "x: float32[4]", "--api", "torch.sin"], "--api is for the search of a library"),
        (["--args", "x: float32[4]", "--mutate"], "give two"),
        (["--args", "x: float32[4]", "--target", JAX], "not yet of jax"),
    ],
)
def test_bad_options_are_refused_before_a_target_starts(ulpfuzz, words, cause):
    assert cause in ulpfuzz.refusal("fuzz", "--model", f"{MODELS}:Stack", *words)


def test_a_library_search_refuses_what_only_suits_a_model(ulpfuzz):
    assert "name one with --model" in ulpfuzz.refusal("fuzz", "--args", "x: float32[4]")
    assert "'margins' is unknown" in ulpfuzz.refusal("fuzz", "--feedback", "margins")
    assert "suits whole models" in ulpfuzz.refusal("fuzz", "--target", in_mode("autocast", NEW))


def test_a_name_that_is_no_model_is_refused(ulpfuzz):
    words = ("--args", "x: float32[4]", "--target", NEW)
    assert "did you mean 'Stack'" in ulpfuzz.refusal("fuzz", "--model", f"{MODELS}:Stak", *words)
    assert not (ulpfuzz.folder / "ulpfuzz-out").exists()
