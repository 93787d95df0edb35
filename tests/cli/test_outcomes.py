"""The three outcomes: the exit status, the report, JUnit and the page agree in every command."""

import json
import signal
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest

from support.program import PATIENCE_SECONDS
from support.targets import NUMPY, OLD

STATUSES = {"pass": 0, "fail": 1, "incomplete": 3}
RAISES = (
    "import numpy\ndef log1p(*_, **__):\n    raise RuntimeError('a planted refusal')\nnumpy.log1p = log1p"
)
FUZZ = ("fuzz", "--target", NUMPY, "--jobs", 1)
JUDGE = ("judge", "--target", NUMPY)


def outcome_in(program, result, out="out"):
    """Also checks that everything the run wrote says the same."""
    report = json.loads((program.folder / out / "report.json").read_text())
    suite = ET.parse(program.folder / f"{out}.xml").find("testsuite")
    outcome = report["outcome"]
    assert result.returncode == STATUSES[outcome], result.stderr
    assert f"Outcome: {outcome}." in result.stdout
    assert (int(suite.get("failures")) > 0) == (outcome == "fail")
    assert int(suite.get("errors")) == sum(not each["allowed"] for each in report["unjudged"])
    page = (program.folder / out / "report.html").read_text()
    assert ("<h1>This run is incomplete" in page) == (outcome == "incomplete")
    return outcome, {each["what"] for each in report["unjudged"]}


def run(program, command, *words, out="out"):
    return outcome_in(program, program.run(command, "--out", out, "--junit", f"{out}.xml", *words), out)


@pytest.mark.parametrize(
    ("code", "words", "expected"),
    [
        ("np.exp(np.ones(2))", [], ("pass", set())),
        ("np.log1p(np.complex64(4e-4)); np.unique(np.ones(2))", [], ("fail", {"numpy.unique"})),
        ("np.unique(np.exp(np.ones(2)))", [], ("incomplete", {"numpy.unique"})),
        ("np.unique(np.exp(np.ones(2)))", ["--allow-unjudged", "*.uni*"], ("pass", {"numpy.unique"})),
        ("np.exp(np.ones(2)); open('missing')", ["--allow-unjudged", "*"], ("incomplete", {"script"})),
        ("np.exp(np.ones(2)); raise SystemExit(1)", [], ("incomplete", {"script"})),
        ("np.exp(np.ones(2)); import os; os._exit(0)", [], ("incomplete", {"script"})),
        ("np.exp(np.ones(2)); np.ones(2) @ np.ones(3)", [], ("incomplete", {"script"})),
        ("print(np.pi)", [], ("incomplete", {"results"})),
        ("x = np.zeros(1)\nfor _ in range(1001): np.negative(x)", [], ("pass", set())),
    ],
)
def test_judge(ulpfuzz, code, words, expected):
    assert run(ulpfuzz, *JUDGE, *words, "-c", f"import numpy as np\n{code}") == expected


def test_edge_fails_by_default_where_the_user_chose_the_values(ulpfuzz):
    ulpfuzz.write("planted.py", "import numpy\nnumpy.dot = lambda a, b: a.dtype.type(7)")
    code = "import numpy as np; np.dot(np.float32([np.finfo(np.float32).min, 1, 2]), np.ones(3, np.float32))"
    ulpfuzz.environment["PYTHONPATH"] = str(ulpfuzz.folder)
    assert run(ulpfuzz, *JUDGE, "--import", "planted", "-c", code) == ("fail", set())
    words = ("--import", "planted", "--fail-on", "wrong", "-c", code)
    assert run(ulpfuzz, *JUDGE, *words, out="lenient") == ("pass", set())


def test_named_api_with_no_judged_call_is_incomplete_and_so_is_its_report(ulpfuzz):
    ulpfuzz.write("raises.py", RAISES)
    ulpfuzz.environment["PYTHONPATH"] = str(ulpfuzz.folder)
    words = ("--api", "numpy.exp", "--api", "numpy.log1p", "--import", "raises", "--calls", 100)
    assert run(ulpfuzz, *FUZZ, *words, "--dtype", "float32") == ("incomplete", {"numpy.log1p"})
    assert run(ulpfuzz, "report", "out", "--fail-on", "wrong", out="again") == ("incomplete", {"numpy.log1p"})


def test_replayed_finding_that_now_raises_is_incomplete(ulpfuzz):
    assert run(ulpfuzz, *JUDGE, "-c", "import numpy as np; np.log1p(np.complex64(4e-4))")[0] == "fail"
    ulpfuzz.write("raises.py", RAISES)
    ulpfuzz.environment["PYTHONPATH"] = str(ulpfuzz.folder)
    outcome, (gap,) = run(ulpfuzz, "replay", "out", "--target", NUMPY, "--import", "raises", out="again")
    assert (outcome, gap.partition("-")[0]) == ("incomplete", "log1p")


def test_missing_shard_is_incomplete(ulpfuzz):
    words = ("--api", "numpy.co*", "--described-only", "--dtype", "int32", "--calls", 50)
    for shard in (1, 2):
        assert run(ulpfuzz, *FUZZ, *words, "--shard", f"{shard}/2", out=f"shard{shard}") == ("pass", set())
    assert run(ulpfuzz, "report", "shard1", "--fail-on", "wrong") == ("incomplete", {"shards"})
    assert run(ulpfuzz, "report", "shard1", "shard2", "--fail-on", "wrong", out="both") == ("pass", set())


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=lambda each: each.name)
def test_cancelled_run_is_no_pass(ulpfuzz, ending):
    words = ("--api", "numpy.negative", "--time", "10m", "--out", "out", "--junit", "out.xml")
    with ulpfuzz.start(*FUZZ, *words, "--allow-unjudged", "*") as process:
        while not (ulpfuzz.folder / "out" / "report.json").exists():
            assert process.poll() is None
        process.send_signal(ending)
        process.communicate(timeout=PATIENCE_SECONDS)
    assert process.returncode == (3 if ending == signal.SIGTERM else -ending)
    assert run(ulpfuzz, "report", "out", "--fail-on", "wrong", out="again")[0] == "incomplete"


def test_description_that_judges_nothing_is_incomplete(ulpfuzz):
    text = "op m {\n arg x: tensor(float32, [2])\n out y = x + sum(iota(4000000000000), 0)\n}\n"
    file = ulpfuzz.write("costly.ulp", text + "library numpy { m: numpy.positive(x) }")
    assert "nothing was judged" in ulpfuzz.refusal(
        "describe", "check", file, "--target", NUMPY, "--calls", 5, status=3
    )


def test_output_that_is_lost_is_incomplete(ulpfuzz):
    with (
        Path("/dev/full").open("w") as full,
        ulpfuzz.start("apis", "--described-only", "--api", "numpy.exp", "--json", stdout=full) as process,
    ):
        assert "cannot write" in process.communicate(timeout=PATIENCE_SECONDS)[1]
    assert process.returncode == 3


@pytest.mark.parametrize("words", [["--described-only", "--api", "numpy.epx"], ["--time", "soon"]])
def test_run_that_cannot_be_made_replaces_an_earlier_junit_file(ulpfuzz, words):
    assert run(ulpfuzz, *FUZZ, "--api", "numpy.negative", "--calls", 10)[0] == "pass"
    ulpfuzz.refusal(*FUZZ, *words, "--junit", "out.xml")
    assert ET.parse(ulpfuzz.folder / "out.xml").find("testsuite").get("errors") == "1"


def test_resume_that_cannot_be_made_replaces_the_junit_file_that_it_remembers(ulpfuzz):
    known = ulpfuzz.write("known.toml", "")
    assert run(ulpfuzz, *FUZZ, "--api", "numpy.negative", "--calls", 10, "--known", known)[0] == "pass"
    ulpfuzz.write(known, "[[damaged")
    assert "known.toml" in ulpfuzz.refusal("fuzz", "--resume", "--out", "out")
    assert ET.parse(ulpfuzz.folder / "out.xml").find("testsuite").get("errors") == "1"


def test_reproducer_that_cannot_state_its_check_keeps_the_rank(ulpfuzz):
    description = ulpfuzz.write(
        "checked.ulp",
        "op checked_gamma {\n  draw n: size(1..4)\n  arg x: tensor(float32, [n], between(1, 2))\n"
        "  out y: tensor(float32, shape(x))\n  check lgamma(y) ~ lgamma(x)\n}\n"
        "library numpy {\n  checked_gamma: numpy.exp2(x)  # Planted: this is not the identity.\n}\n",
    )
    words = [
        "--descriptions",
        description,
        "--api",
        "numpy.exp2",
        "--target",
        NUMPY,
        "--calls",
        200,
        "--out",
        "out",
    ]
    assert ulpfuzz.run("fuzz", *words).returncode == 1
    report = json.loads((ulpfuzz.folder / "out" / "report.json").read_text())
    finding = next(each for each in report["findings"] if each["op"] == "checked_gamma")
    assert finding["rank"] == "wrong"
    assert "cannot state the check" in (ulpfuzz.folder / "out" / finding["reproducer"]).read_text()


def test_call_that_kills_a_judged_script_fails_even_if_it_is_invalid(ulpfuzz):
    code = "import torch; torch.nn.functional.pixel_shuffle(torch.ones(1, 4, 1, 1), 2**32)"
    result = ulpfuzz.run("judge", "--target", OLD, "-c", code)
    assert (result.returncode, "\nmisuse " in result.stdout) == (1, True), result.stdout
