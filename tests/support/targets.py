"""The real PyTorch versions that the tests run on. scripts/test installs them."""

import os
import subprocess
from pathlib import Path

OLD = "torch@2.5.1"
NEW = "torch@2.14.1"


def environment_of(target: str) -> Path:
    cache = Path(os.environ.get("ULPFUZZ_ENVS") or Path.home() / ".cache" / "ulpfuzz-envs")
    return cache / f"torch-{target.split('@')[1]}"


def python_of(target: str) -> Path:
    return environment_of(target) / "bin" / "python"


def include_folder_of(target: str) -> str:
    question = "import sysconfig; print(sysconfig.get_path('include'))"
    return subprocess.check_output([python_of(target), "-c", question], text=True).strip()


def in_mode(mode: str, target: str) -> str:
    return target.replace("@", f"+{mode}@")
