"""What the loader would link a binary with."""

import re
import subprocess
from pathlib import Path

OF_THE_C_LIBRARY = {"libc.so.6", "libm.so.6", "libmvec.so.1", "libdl.so.2", "librt.so.1", "libpthread.so.0"}


def libraries_outside(home: Path, binary: Path) -> set[str]:
    rows = re.findall(
        r"(\S+) => (.*?)(?: \(0x\w+\))?$", subprocess.check_output(["ldd", binary], text=True), re.M
    )
    return {name for name, path in rows if not Path(path).resolve().is_relative_to(home)}
