"""The parts of the adapters that matter on a GPU and need none."""

import pytest

from support.precision_flags import ALL_FLAGS, OLD_FLAGS, assert_flags_are_read_and_turned_off
from support.targets import JAX, NEW, OLD
from support.worker_code import answer_of, dialect_of

KINDS = {
    "cuFFT error: CUFFT_EXEC_FAILED": "assert",
    "CUDA error: too many resources requested for launch": "assert",
    "CUDA error: CUBLAS_STATUS_INVALID_VALUE when calling `cublasSgemm(...)`": "assert",
    "cuDNN error: CUDNN_STATUS_BAD_PARAM": "assert",
    "cusolver error: CUSOLVER_STATUS_INVALID_VALUE": "assert",
    "GET was unable to find an engine to execute this computation": "assert",
    "CUDA driver error: invalid argument": "assert",
    "nvrtc: error: failed to open libnvrtc-builtins.so": "assert",
    "CUDA driver error: out of memory": "skipped",
    "cuFFT error: CUFFT_ALLOC_FAILED": "skipped",
    "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED": "skipped",
    "`driver` other than `gels` is not supported on CUDA": "unsupported",
    "cuFFT only supports dimensions whose sizes are powers of two": "unsupported",
    "shape '[2]' is invalid for input of size 3": "raised",
}
TORCH_ADAPTER = """
import torch, torch_adapter
adapter = torch_adapter.create("cuda")
answer = {"kinds": {text: adapter.classify(RuntimeError(text), ["float32"]) for text in given}}
torch_adapter.arithmetic_of = lambda device: []
torch.cuda.get_device_name = str
def words(**setup):
    return adapter.survey({"compiler": "", "modules": [], "preload": [], **setup})["arithmetic"]
answer["plain"] = words(modules=["kernel"])
answer["compiled"] = words(compiler="torch.compile({f})")
sys.modules["triton"] = sys
answer["triton"] = words(modules=["kernel"])
"""
JAX_CHECKS = """
import os, jax, numpy, jax_adapter
adapter = jax_adapter.create("cuda:0")
adapter.use_gpu = lambda index: None
os.environ["XLA_FLAGS"] = "--xla_cpu_enable_fast_math=false"
adapter.choose_device(0)
exec("\\n".join(given))
answer = os.environ["XLA_FLAGS"].split()
"""


@pytest.fixture(scope="module")
def torch_adapter():
    return answer_of(NEW, TORCH_ADAPTER, list(KINDS))


def test_failures_of_vendor_libraries_are_told_from_refusals(torch_adapter):
    assert torch_adapter["kinds"] == KINDS


def test_triton_code_may_flush_subnormals(torch_adapter):
    flushing = ["flushes-float32-inputs", "flushes-float32-results"]
    assert [torch_adapter[each] for each in ("plain", "compiled", "triton")] == [[], flushing, flushing]


@pytest.mark.parametrize(("target", "flags"), [(OLD, OLD_FLAGS), (NEW, ALL_FLAGS)])
def test_precision_flags_are_read_and_turned_off(target, flags):
    assert_flags_are_read_and_turned_off(target, flags)


def test_jax_runs_its_checks_without_cuda_graphs():
    # XLA ends the process on a flag that it does not know.
    flags = answer_of(JAX, JAX_CHECKS, dialect_of("jax")["gpu_checks"]["launches"])
    assert flags == ["--xla_gpu_enable_command_buffer=", "--xla_cpu_enable_fast_math=false"]
