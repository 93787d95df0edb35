"""Runs in a target's Python: imports the library once, and runs each requested script in a fork."""

import json
import os
import runpy
import sys
import traceback

import torch  # noqa: F401

for line in sys.stdin:
    script, folder, kernels, errors = json.loads(line)
    child = os.fork()
    if child == 0:
        os.dup2(os.open(errors, os.O_WRONLY), sys.stderr.fileno())
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        os.chdir(folder)
        sys.path[0] = kernels
        try:
            runpy.run_path(script, run_name="__main__")
        except Exception:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
