"""What ulpfuzz would find with fixed tolerances."""

import json
import subprocess

from support.program import BUILT
from support.targets import OLD


def fixed_tolerances(_out, seed, scale):
    cases = round(100_000 * scale)
    counts = subprocess.check_output([BUILT.with_name("fixed_tolerances"), OLD, str(cases), str(seed)])
    return {"target": OLD, "cases": cases, **json.loads(counts)}
