"""The `ulpfuzz` command of an installed package."""

import importlib.util
import os
import sys
from pathlib import Path

HOME = Path(__file__).parent


def main() -> None:
    # An environment that has a library is the default target, whether or not it is activated.
    dialects = (HOME / "share" / "ulpfuzz" / "configs" / "dialects").glob("*.toml")
    if any(importlib.util.find_spec(each.stem) for each in dialects):
        os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    os.environ.setdefault("ULPFUZZ_CLUSTER_PYTHON", sys.executable)
    os.execv(HOME / "bin" / "ulpfuzz", ["ulpfuzz", *sys.argv[1:]])


if __name__ == "__main__":
    main()
