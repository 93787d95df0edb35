"""Runs Python beside the worker's modules, in a target's own environment."""

import json
import subprocess

import tomllib

from support.program import PATIENCE_SECONDS, ROOT
from support.targets import python_of


def dialect_of(library):
    return tomllib.loads((ROOT / "configs" / "dialects" / f"{library}.toml").read_text())


def answer_of(target, code, given=None, environment=None):
    """The code finds `given` under that name, and leaves its answer in `answer`. Both travel as JSON."""
    script = f"import json, os, sys\ngiven = json.loads(sys.argv[1])\n{code}\n"
    # Autograd's thread for a GPU may abort a Python that exits just after a backward pass.
    script += "print(json.dumps(answer), flush=True)\nos._exit(0)"
    command = [python_of(target), "-B", "-c", script, json.dumps(given)]
    said = subprocess.check_output(
        command, cwd=ROOT / "backends" / "worker", env=environment, timeout=PATIENCE_SECONDS
    )
    return json.loads(said.splitlines()[-1])
