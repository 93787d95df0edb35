"""The real libraries that the tests run on. scripts/test installs them."""

import os
import subprocess
from pathlib import Path

OLD = "torch@2.5.1"
NEW = "torch@2.14.1"
CACHE = Path(os.environ.get("ULPFUZZ_ENVS") or Path.home() / ".cache" / "ulpfuzz-envs")
NUMPY, SCIPY, JAX = (f"{library}@{CACHE / 'tests-jax'}" for library in ("numpy", "scipy", "jax"))
TENSORFLOW = f"tensorflow@{CACHE / 'tests-tensorflow'}"
ONNXRUNTIME, OPENVINO = (f"{library}@{CACHE / 'tests-onnx'}" for library in ("onnxruntime", "openvino"))
# Folders of packages for NEW's Python.
ONNX_FOR_TORCH = CACHE / "tests-onnx-for-torch" / "site-packages"
TRITON = CACHE / "tests-triton" / "packages"


def environment_of(target: str) -> Path:
    named = target.partition("@")[2]
    return Path(named) if os.sep in named else CACHE / f"torch-{named}"


def python_of(target: str) -> Path:
    return environment_of(target) / "bin" / "python"


def include_folder_of(target: str) -> str:
    question = "import sysconfig; print(sysconfig.get_path('include'))"
    return subprocess.check_output([python_of(target), "-c", question], text=True).strip()


def in_mode(mode: str, target: str) -> str:
    return target.replace("@", f"+{mode}@", 1)
