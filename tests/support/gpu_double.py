"""Puts the doubles of tests/cuda/double in the place of a GPU."""

from __future__ import annotations

import shutil
from pathlib import Path

import pytest

from support.kernels import KERNELS
from support.program import BUILT, Program
from support.targets import NEW, OLD

SOURCES = Path(__file__).parents[1] / "cuda" / "double"
DRIVER = BUILT.parents[1] / "doubles" / "libdriver_double.so"
SCREEN = DRIVER.with_name("libscreen_double.so")
NEW_GPU = NEW.replace("@", ":cuda@")
OLD_GPU = OLD.replace("@", ":cuda@")

needs_driver = pytest.mark.skipif(not DRIVER.exists(), reason="the driver's double needs CUPTI's headers")


def with_gpu_double(program: Program, fault: str = "") -> Program:
    folder = program.folder / "double"
    folder.mkdir()
    (folder / "sitecustomize.py").write_text("import gpu_double\ngpu_double.install()\n")
    program.environment["PYTHONPATH"] = f"{folder}:{SOURCES}:{KERNELS}"
    if DRIVER.exists():
        # One file under both names, so that the loader gives one copy.
        shutil.copy(DRIVER, folder / "libcupti.so.13")
        (folder / "libcuda.so.1").symlink_to("libcupti.so.13")
        program.environment.update(
            LD_LIBRARY_PATH=str(folder), DOUBLE_CUPTI=str(folder / "libcupti.so.13"), DOUBLE_FAULT=fault
        )
    return program
