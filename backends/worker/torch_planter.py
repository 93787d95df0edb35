"""Plants one fault in every instance of a model that a user's tests run.

The tests' Python imports this as its `sitecustomize`, from a folder that also holds `ulpfuzz_mutants.py`, a
copy of torch_mutants.py, and `plan.json`. It leaves the file `planted` there once a fault is in place.
"""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import json
import sys
from pathlib import Path
from types import FrameType
from typing import Any

FOLDER = Path(__file__).parent


def watch_calls(torch: Any) -> None:
    """The fault goes in at the first call, when the tests have loaded whatever weights they use."""
    mutants = importlib.import_module("ulpfuzz_mutants")
    plan = json.loads((FOLDER / "plan.json").read_text())

    def consider(module: Any) -> None:
        if "ulpfuzz_seen" in vars(module):
            return
        vars(module)["ulpfuzz_seen"] = True
        if type(module).__name__ == plan["outline"][0][1] and mutants.outline_of(module) == plan["outline"]:
            for fault in plan["faults"]:
                mutants.plant(module, fault)
            (FOLDER / "planted").touch()

    def before_call(module: Any, _inputs: Any) -> None:
        if "ulpfuzz_seen" in vars(module):
            return
        # A test may call a method such as `forward` or `generate`, and then only the layers run this hook.
        frame: FrameType | None = sys._getframe(1)
        while frame is not None:
            if isinstance(owner := frame.f_locals.get("self"), torch.nn.Module):
                consider(owner)
            frame = frame.f_back

    torch.nn.modules.module.register_module_forward_pre_hook(before_call)


class AfterTorch:
    """Waits for the tests to import PyTorch, since they may first set variables that it reads."""

    def find_spec(self, name: str, _path: Any = None, _target: Any = None) -> Any:
        if name != "torch":
            return None
        sys.meta_path.remove(self)
        spec: Any = importlib.util.find_spec(name)
        # A caller that only asks whether PyTorch is installed must not use up this finder.
        sys.meta_path.insert(0, self)
        if spec is not None:
            run = spec.loader.exec_module

            def run_and_watch(module: Any) -> None:
                run(module)
                watch_calls(module)

            spec.loader.exec_module = run_and_watch
        return spec


def run_hidden_sitecustomize() -> None:
    others = [each for each in sys.path if Path(each) != FOLDER]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, AfterTorch())
    run_hidden_sitecustomize()
