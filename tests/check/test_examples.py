"""Each worked example, by the commands in its own docstring."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from support.program import ROOT
from support.targets import NEW, TRITON, include_folder_of
from support.worker_code import answer_of

NVCC = shutil.which("nvcc", path=f"{os.environ['PATH']}:/usr/local/cuda/bin")


def prepared(ulpfuzz, script):
    """Copies an example, builds it, and returns the words after `ulpfuzz check`."""
    shutil.copytree((ROOT / "examples" / script).parent, ulpfuzz.folder, dirs_exist_ok=True)
    lines = (ROOT / "examples" / script).read_text().split('"""')[1].splitlines()
    *builds, check = filter(None, lines[1:])
    for line in builds:
        words = shlex.split(line.replace("$(python3-config --includes)", f"-I{include_folder_of(NEW)}"))
        subprocess.run([NVCC if words[0] == "nvcc" else words[0], *words[1:]], cwd=ulpfuzz.folder, check=True)
    return shlex.split(check)[2:]


def check_both(ulpfuzz, words, **options):
    sound = ulpfuzz.check(words[0].replace(":faulty", ":sound"), *words[1:], **options)
    assert sound.totals["judged"] > 100
    assert not sound.above_suspect
    assert ulpfuzz.check(*words, **options).ranked("wrong")
    return sound


def test_cpp_extension_feeds_coverage(ulpfuzz):
    sound = check_both(ulpfuzz, prepared(ulpfuzz, "cpp_extension/rms_norm.py"))
    assert any("forward" in row["function"] for row in sound.functions())


def test_triton_kernel(ulpfuzz):
    ulpfuzz.environment["PYTHONPATH"] = str(TRITON)
    check_both(ulpfuzz, prepared(ulpfuzz, "triton_kernel/softmax.py"), calls=300, max_elements=16)


def test_triton_kernel_compiles_for_a_gpu(tmp_path):
    # The interpreter takes annotations that the compiler refuses.
    code = """
import runpy, torch, triton
torch.cuda.is_available = lambda: True
kinds = {"x": "*fp32", "y": "*fp32", "n": "i32", "padding": "constexpr", "block": "constexpr"}
source = triton.compiler.ASTSource(runpy.run_path(given)["softmax_row"], kinds, {"padding": 0.0, "block": 8})
answer = triton.compile(source, target=triton.backends.compiler.GPUTarget("cuda", 90, 32)).asm["ptx"]
"""
    environment = {**os.environ, "PYTHONPATH": str(TRITON), "TRITON_CACHE_DIR": str(tmp_path)}
    assert "ex2.approx" in answer_of(NEW, code, str(ROOT / "examples/triton_kernel/softmax.py"), environment)


@pytest.mark.skipif(NVCC is None, reason="there is no nvcc")
def test_cuda_kernel_compiles_and_runs_where_there_is_a_gpu(ulpfuzz):
    words = prepared(ulpfuzz, "cuda_kernel/softplus.py")
    if Path("/dev/nvidiactl").exists():
        check_both(ulpfuzz, words)
        return
    result = ulpfuzz.run("check", *words[: words.index("--target")], "--target", NEW, "--calls", 20)
    assert result.returncode == 3
    assert "this kernel takes float32 tensors on a GPU" in result.stderr
