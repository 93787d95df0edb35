"""Coverage as a person reads it, and what is said where a probe cannot run."""

import shutil
import subprocess

import pytest

from support.kernels import KERNELS, NATIVE
from support.targets import NEW, in_mode

APIS = ("torch.sinh", "torch.nn.functional.softmax", "torch.special.ndtr")


@pytest.fixture(scope="module")
def campaign(new_program):
    return new_program().fuzz(*APIS, calls=1500, dtypes=(), more=["--feedback", "all"])


def test_every_signal_of_a_stock_build_reports(campaign):
    features = campaign.coverage["features"]
    assert features["blocks"] == campaign.totals["blocks"] > 5000
    assert all(
        features[name] > 0 for name in ("python_lines", "python_branches", "operators", "output_classes")
    )
    assert all(campaign.apis[api]["blocks"] > 100 for api in APIS)
    assert campaign.coverage["corpus"] > 0
    assert campaign.coverage["notes"] == []


def test_timeline_rises_to_the_totals(campaign):
    timeline = campaign.coverage["timeline"]
    for key in ("seconds", "calls", "blocks"):
        values = [each[key] for each in timeline]
        assert values == sorted(values)
        assert values[0] < values[-1] <= campaign.totals[key]
    assert timeline[-1]["blocks"] == campaign.totals["blocks"]


def test_functions_are_named_and_hold_all_the_blocks(campaign):
    rows = campaign.functions()
    assert any("sinh_kernel" in each["function"] and each["object"] == "libtorch_cpu.so" for each in rows)
    assert not any("cosh_kernel" in each["function"] for each in rows)
    assert sum(int(each["reached"]) for each in rows) == campaign.totals["blocks"]


def test_no_feedback_means_no_probe_unless_it_is_asked_for(ulpfuzz):
    blind = ulpfuzz.fuzz(*APIS, calls=300, more=["--feedback", "none"])
    assert blind.totals["blocks"] == 0
    assert not (blind.folder / "coverage").exists()
    watched = ulpfuzz.fuzz(*APIS, calls=300, more=["--feedback", "none", "--coverage", "blocks"])
    assert watched.totals["blocks"] > 0 == watched.coverage["corpus"]
    assert [each["judged"] for each in watched.apis.values()] == [
        each["judged"] for each in blind.apis.values()
    ]


def test_another_code_path_adds_only_its_own_blocks(ulpfuzz):
    def blocks(*targets):
        more = ["--feedback", "none", "--coverage", "blocks"]
        return ulpfuzz.fuzz("torch.sinh", calls=100 * len(targets), targets=targets, more=more).totals[
            "blocks"
        ]

    alone = blocks(NEW)
    assert alone < blocks(NEW, in_mode("scalar", NEW)) < 1.5 * alone


def test_unknown_signal_is_refused(ulpfuzz):
    assert "did you mean 'blocks'" in ulpfuzz.refusal("fuzz", "--feedback", "numeric,block")


def line_of(text):
    return next(n for n, line in enumerate((NATIVE / "gated.cc").read_text().splitlines(), 1) if text in line)


def test_lcov_counts_every_call_though_workers_died(ulpfuzz):
    build = ulpfuzz.add_extension("gated", "--coverage", "-O0")
    campaign = ulpfuzz.fuzz("gated.neg", "planted.neg_segfaults_from_5_elements", calls=400)
    assert campaign.ranked("crash")
    tracefile = campaign.folder / "coverage" / "lcov.info"
    (record,) = [each for each in tracefile.read_text().split("end_of_record") if "gated.cc\n" in each]
    counts = dict(map(int, line[3:].split(",")) for line in record.splitlines() if line.startswith("DA:"))
    # The calls of a batch that a crash cut short run twice.
    assert counts[line_of("if (tile == 19)")] >= campaign.apis["gated.neg"]["calls"] > 0
    assert counts[line_of("no description draws")] == 0
    assert not list(build.glob("*.gcda"))
    assert "branches" in subprocess.check_output(
        ["lcov", "--summary", tracefile, "--rc", "lcov_branch_coverage=1"],
        text=True,
        stderr=subprocess.STDOUT,
    )


def test_gcov_data_is_kept_where_no_gcov_reads_it(ulpfuzz):
    ulpfuzz.add_extension("gated", "--coverage")
    ulpfuzz.environment["GCOV"] = "false"
    campaign = ulpfuzz.fuzz("gated.neg", calls=50)
    (note,) = campaign.coverage["notes"]
    assert "no lcov file" in note
    assert list((campaign.folder / "coverage").rglob("*.gcda"))


def assert_went_on_without_blocks(campaign, reason):
    assert campaign.totals["valid"] == campaign.totals["calls"]
    assert campaign.totals["blocks"] == 0 < campaign.coverage["features"]["python_lines"]
    assert reason in campaign.coverage["notes"][0]
    assert reason in campaign.result.stdout


def test_kernel_that_refuses_the_probe(ulpfuzz):
    ulpfuzz.write("sitecustomize.py", "import no_shared_code\nno_shared_code.forbid()\n")
    ulpfuzz.environment["PYTHONPATH"] = f"{ulpfuzz.folder}:{KERNELS}"
    assert_went_on_without_blocks(ulpfuzz.fuzz(APIS[1], calls=100), "Permission denied")


def test_install_under_an_awkward_name_has_the_whole_probe(ulpfuzz):
    ulpfuzz.use_installed_copy()
    ulpfuzz.add_extension("hazards", "-fopenmp", "-pthread")
    campaign = ulpfuzz.fuzz("hazards.in_deaf_thread", calls=20)
    assert campaign.totals["blocks"] > 0
    assert campaign.coverage["notes"] == []


def test_install_that_lacks_the_probe(ulpfuzz):
    shutil.rmtree(ulpfuzz.use_installed_copy() / "probe")
    assert_went_on_without_blocks(ulpfuzz.fuzz(APIS[1], calls=100), "libulpfuzz_probe.so")
