"""Gives each healthy script to `judge` by itself, and counts the outcomes. Run it from tests/."""

import collections
import subprocess
import tempfile

from benchmarks.healthy_scripts import CALLS, OF_OTHER_LIBRARIES, PRELUDE, PROGRAMS
from support.program import BUILT
from support.targets import JAX, NEW, NUMPY, SCIPY, TENSORFLOW

TARGETS = {"numpy": NUMPY, "scipy": SCIPY, "jax": JAX, "tensorflow": TENSORFLOW}
OUTCOMES = {0: "pass", 1: "fail", 3: "incomplete"}


def main():
    jobs = [(NEW, PRELUDE, each) for each in CALLS + PROGRAMS]
    jobs += [(TARGETS[library], "", each) for library, own in OF_OTHER_LIBRARIES.items() for each in own]
    counts = collections.Counter()
    for target, prelude, script in jobs:
        with tempfile.TemporaryDirectory() as scratch:
            command = [BUILT, "judge", "--target", target, "-c", prelude + script]
            ended = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)
        counts[OUTCOMES[ended.returncode]] += 1
        if ended.returncode != 0:
            print(script.partition("\n")[0], ended.stdout.partition("\n")[0], sep="\n    ", flush=True)
    print(f"Of {len(jobs)} healthy scripts: {dict(counts)}")


if __name__ == "__main__":
    main()
