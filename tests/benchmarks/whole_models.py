"""Gives `judge` one training step of eight architectures, in four modes each. Run it from tests/.

Usage: python3 -m benchmarks.whole_models TORCH_PYTHON JAX_PYTHON RESULTS [ARCHITECTURE...]

The first Python needs `transformers`, which downloads the weights from the Hugging Face hub, and the second
Flax and Optax. Each run adds a line to RESULTS, and a run that has one there is not made again.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support.program import BUILT

SCRIPTS = Path(__file__).parent / "architectures"
ARCHITECTURES = ("gpt2", "llama", "experts", "bert", "vit", "resnet", "lstm", "flax")
MODES = ((), ("autocast",), ("compiled",), ("compiled", "autocast"))


def measured(command, folder):
    """Returns the exit status, the seconds, and the peak of the largest process in GB."""
    start = time.monotonic()
    with Path(folder, "log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return process.returncode, round(time.monotonic() - start), round(usage.ru_maxrss / 1e6, 1)


def run(architecture, mode, torch, jax):
    is_flax = architecture == "flax"
    script = (
        [SCRIPTS / "flax_step.py", *mode] if is_flax else [SCRIPTS / "torch_step.py", architecture, *mode]
    )
    target = f"jax@{jax}" if is_flax else f"torch@{torch}"
    with tempfile.TemporaryDirectory() as scratch:
        status, seconds, memory = measured(
            [BUILT, "judge", "--target", target, "--out", "out", *script], scratch
        )
        report = json.loads(Path(scratch, "out", "report.json").read_text())
        # Only the first run is set beside the script alone.
        alone = None if mode or architecture != "gpt2" else measured([torch, *script], scratch)[1:]
    return {
        "status": status,
        "seconds": seconds,
        "gigabytes": memory,
        "alone": alone,
        "judged": report["totals"]["judged"],
        "unjudged": report["unjudged"],
        "findings": [
            (each["rank"], each["id"], each["modules"][:2], each["behaviour"])
            for each in report["findings"]
            if each["rank"] != "suspect"
        ],
    }


def main(torch, jax, results, *architectures):
    file = Path(results)
    file.touch()
    done = {json.loads(each)["name"] for each in file.read_text().splitlines()}
    for mode, architecture in itertools.product(MODES, architectures or ARCHITECTURES):
        name = " ".join([architecture, *mode])
        if name not in done:
            line = json.dumps({"name": name, **run(architecture, mode, torch, jax)})
            print(line, flush=True)
            with file.open("a") as lines:
                lines.write(line + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
