"""ONNX Runtime and OpenVINO: as targets of campaigns, and as the runtimes of models and scripts."""

import os
import re
import shutil
import subprocess

import pytest

from support.campaign import Campaign
from support.program import ROOT
from support.targets import NEW, ONNX_FOR_TORCH, ONNXRUNTIME, OPENVINO, in_mode, python_of

RUNTIMES = pytest.mark.parametrize("runtime", [ONNXRUNTIME, OPENVINO], ids=["onnxruntime", "openvino"])


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    subprocess.run([python_of(ONNXRUNTIME), ROOT / "tests/support/onnx_models.py", folder], check=True)
    return folder


@pytest.fixture
def ulpfuzz(new_program, models):
    program = new_program()
    shutil.copytree(models, program.folder, dirs_exist_ok=True)
    return program


def run(program, status, command, *words):
    shutil.rmtree(program.folder / "out", ignore_errors=True)
    result = program.run(command, "--out", "out", *words)
    assert result.returncode == status, result.stdout + result.stderr
    return Campaign(program.folder / "out", result)


def first_bad_place(judged):
    return re.search(r"First bad place: ([^,]+),", judged.result.stdout)[1]


def test_findings_of_either_runtime_replay_on_both(ulpfuzz):
    campaign = ulpfuzz.fuzz("onnx.HardSigmoid", calls=400, targets=[OPENVINO])
    assert campaign.ranked("wrong")
    assert run(ulpfuzz, 1, "replay", campaign.folder, "--target", OPENVINO).ranked("wrong")
    assert not run(
        ulpfuzz, 0, "replay", campaign.folder, "--target", ONNXRUNTIME, "--fail-on", "crash"
    ).ranked("wrong")


def test_a_campaign_finds_a_real_bug_and_its_reproducer_needs_only_the_runtime(ulpfuzz):
    campaign = ulpfuzz.fuzz("onnx.Elu", "onnx.Abs", calls=400, targets=[ONNXRUNTIME], feedback="all")
    (finding,) = campaign.ranked("wrong")
    assert finding.apis == ["onnx.Elu"]
    assert "AssertionError" in ulpfuzz.run_python(ONNXRUNTIME, campaign.folder / finding.reproducer).stderr
    assert re.search(r"Reached [\d,]{5,} native blocks", campaign.result.stdout)


def test_one_campaign_says_which_library_is_wrong(ulpfuzz):
    campaign = ulpfuzz.fuzz("*.[Ee]rf", calls=600, targets=[NEW, ONNXRUNTIME, OPENVINO])
    (finding,) = campaign.ranked("wrong")
    assert (finding.failing, sorted(finding.passing)) == ([OPENVINO], sorted([NEW, ONNXRUNTIME]))


def test_a_narrowing_is_one_cause_and_hides_no_other(ulpfuzz):
    campaign = ulpfuzz.fuzz(
        "onnx.Pow", "onnx.Neg", "onnx.Transpose", calls=1500, targets=[OPENVINO], dtypes=["int64"]
    )
    cut = [each for each in campaign.above_suspect if "narrowed to int32" in each.cause]
    assert len(cut) >= 2
    assert sum(each.repeats is None for each in cut) == 1
    assert ["onnx.Pow"] in [each.apis for each in campaign.above_suspect if each not in cut]


def test_not_implemented_and_not_converted_are_counted_apart(ulpfuzz):
    lacking = ulpfuzz.fuzz("onnx.Tan", calls=60, targets=[ONNXRUNTIME], dtypes=["float32", "float64"])
    assert lacking.totals["not_implemented"] > 0 == lacking.totals["not_converted"]
    apis = ("onnx.Abs", "onnx.Det")
    unconverted = ulpfuzz.fuzz(*apis, calls=60, targets=[OPENVINO], more=["--allow-unjudged", "*"])
    assert unconverted.totals["not_converted"] > 0 == unconverted.totals["not_implemented"]


def test_a_device_that_the_build_lacks_is_named_beside_those_it_has(ulpfuzz):
    target = ONNXRUNTIME.replace("@", ":tensorrt@")
    assert "execution providers are" in ulpfuzz.run("fuzz", "--target", target, "--calls", 5).stderr


@RUNTIMES
@pytest.mark.parametrize("inputs", [[], ["--inputs", "ids.npz"], ["--inputs", "test_data_set_0"]])
def test_a_sound_model_passes(ulpfuzz, runtime, inputs):
    judged = run(ulpfuzz, 0, "judge", "block.onnx", "--target", runtime, *inputs)
    assert {"x", "up", "erf", "y"} <= {each["module"] for each in judged.report["script"]["calls"]}


@RUNTIMES
@pytest.mark.parametrize(("node", "least_nodes"), [("erf", 1), ("sum", 1), ("down", 2)])
def test_a_corrupted_node_is_blamed(ulpfuzz, runtime, node, least_nodes):
    ulpfuzz.environment.update(CORRUPT_NODE=node, CORRUPT_FROM=str(least_nodes))
    judged = run(ulpfuzz, 1, "judge", "block.onnx", "--target", runtime, "--import", "corrupt_runtime")
    assert first_bad_place(judged) == node


def test_digits_lost_near_zero_fail_a_model_only_if_its_results_show_it(ulpfuzz):
    hidden = run(ulpfuzz, 0, "judge", "block.onnx", "--target", OPENVINO)
    assert [each.apis for each in hidden.ranked("suspect")] == [["onnx.Erf"]]
    shown = run(ulpfuzz, 1, "judge", "log_of_erf.onnx", "--inputs", "small.npy", "--target", OPENVINO)
    assert first_bad_place(shown) == "erf"


def test_a_real_fusion_is_blamed_with_its_level(ulpfuzz):
    words = ("judge", "quotient.onnx", "--inputs", "pair.npz", "--target")
    (finding,) = run(ulpfuzz, 1, *words, ONNXRUNTIME).above_suspect
    assert "first at the node times, from basic optimisation on" in finding.summary
    run(ulpfuzz, 0, *words, in_mode("unoptimized", ONNXRUNTIME))


def test_diff_of_a_model_tells_a_regression_from_a_fix(ulpfuzz):
    plain, model = in_mode("unoptimized", ONNXRUNTIME), ("quotient.onnx", "--inputs", "pair.npz")
    assert len(run(ulpfuzz, 1, "diff", plain, ONNXRUNTIME, *model).ranked("regression")) == 1
    assert "1 fix" in run(ulpfuzz, 0, "diff", ONNXRUNTIME, plain, *model).result.stdout


def test_explain_names_the_node_that_makes_the_first_nan(ulpfuzz):
    result = ulpfuzz.run("explain", "root.onnx", "--inputs", "ones.npy", "--target", ONNXRUNTIME)
    assert re.search(r"Verdict: .*onnx.Sqrt in root", result.stdout), result.stdout + result.stderr


def test_the_precision_is_read_back(ulpfuzz):
    (own,) = run(ulpfuzz, 0, "judge", "product.onnx", "--target", OPENVINO).report["targets"]
    assert "infers-in-float32" in own["arithmetic"]
    # This passes whether or not the CPU has instructions for bfloat16, and so keeps to the wish.
    run(ulpfuzz, 0, "judge", "product.onnx", "--target", in_mode("bf16", OPENVINO))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["block.onnx", "--inputs", "other_name.npz"], "has no input 'tokens'; it has ids"),
        (["block.onnx", "--inputs", "floats.npy"], "the input 'ids' is int64"),
        (["block.onnx", "--inputs", "missing.npz"], "cannot read 'missing.npz'"),
        (["block.onnx", "--size", "width=3"], "has no axis 'width'; it has batch, length"),
        (["text.onnx"], "is no ONNX model"),
    ],
)
def test_bad_input_is_refused_by_its_cause(ulpfuzz, words, cause):
    ulpfuzz.write("text.onnx", "version https://git-lfs.github.com/spec/v1\n")
    assert cause in ulpfuzz.refusal("judge", *words, "--target", ONNXRUNTIME)


PRINTED_TO_FOUR_DIGITS = {"test_averagepool_2d_ceil_last_window_starts_on_pad:1", "test_gridsample_bicubic:1"}


def test_the_references_agree_with_the_node_tests(ulpfuzz):
    script = ROOT / "tests/support/onnx_node_tests.py"
    ulpfuzz.run("judge", "--out", "out", "--target", ONNXRUNTIME, "--import", "scripted_runtime", script, 1)
    calls = Campaign(ulpfuzz.folder / "out", None).report["script"]["calls"]
    described = [each for each in calls if "(" in each["call"]]
    assert len({each["api"] for each in described if each["judged"]}) >= 140
    assert {each["sources"][0] for each in described if each["verdict"] == "wrong"} == PRINTED_TO_FOUR_DIGITS


@pytest.fixture
def with_torch(ulpfuzz):
    ulpfuzz.environment["PYTHONPATH"] += f"{os.pathsep}{ONNX_FOR_TORCH}"
    return ulpfuzz


def test_a_script_of_pytorch_has_its_calls_into_a_runtime_judged(with_torch):
    script = """
import torch, onnxruntime
session = onnxruntime.InferenceSession("quotient.onnx")
session.run(None, {"a": (torch.ones(2).long() * 2).numpy(), "b": torch.tensor([7, 7]).numpy()})
"""
    assert first_bad_place(run(with_torch, 1, "judge", "--target", NEW, "-c", script)) == "times"


def test_a_run_that_cannot_be_seen_is_a_gap(ulpfuzz):
    script = """
import numpy, onnxruntime
session = onnxruntime.InferenceSession("root.onnx")
session.run(None, {"x": -numpy.ones(4, "float32")})
session.run_with_ort_values(None, {"x": onnxruntime.OrtValue.ortvalue_from_numpy(numpy.ones(4, "float32"))})
"""
    assert (
        "run_with_ort_values" in run(ulpfuzz, 3, "judge", "--target", ONNXRUNTIME, "-c", script).result.stdout
    )


def test_a_script_keeps_its_own_settings(ulpfuzz):
    script, plain = ulpfuzz.write("run.py", "import onnxruntime"), in_mode("unoptimized", ONNXRUNTIME)
    assert "chooses its runtime's" in ulpfuzz.refusal("diff", plain, ONNXRUNTIME, "--", script)
    assert "chooses its runtime's" in ulpfuzz.refusal("judge", "--target", plain, script)


def test_numpy_is_not_judged_on_what_judges_a_runtime_beside_it(ulpfuzz):
    script = """
import numpy, onnxruntime
onnxruntime.InferenceSession("product.onnx").run(None, {"x": numpy.ones((8, 64), numpy.float32)})
"""
    judged = run(ulpfuzz, 0, "judge", "--target", f"numpy@{python_of(ONNXRUNTIME)}", "-c", script)
    apis = {each["api"] for each in judged.report["script"]["calls"]}
    assert apis == {"numpy.ones", "onnx.MatMul", "onnx.Relu", "onnx.Graph"}


MODEL = """
import torch

class Scale(torch.nn.Module):
    factor = {factor}
    def forward(self, x):
        return x * (self.factor if torch.onnx.is_in_onnx_export() else 2.0)

def make():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.ReLU(), Scale(), torch.nn.Linear(16, 4))

if __name__ == "__main__":
    import onnxruntime
    x = torch.linspace(-2, 2, 24).view(3, 8)
    torch.onnx.export(make().eval(), (x,), "export.onnx", input_names=["x"], dynamo=False)
    onnxruntime.InferenceSession("export.onnx").run(None, {{"x": x.numpy()}})
"""


@pytest.mark.parametrize(("factor", "status"), [(2.0, 0), (2.02, 1)])
def test_a_model_is_compared_with_its_export(with_torch, factor, status):
    script = with_torch.write("model.py", MODEL.format(factor=factor))
    in_script = run(with_torch, status, "judge", "--target", NEW, script)
    runtime = f"onnxruntime@{python_of(NEW)}"
    by_file = run(with_torch, status, "judge", "export.onnx", "--ref", "model.py:make", "--target", runtime)
    for judged in (in_script, by_file):
        assert "torch.onnx.export" in {each["api"] for each in judged.report["script"]["calls"]}
        assert status == 0 or first_bad_place(judged) == "/2/Mul"
