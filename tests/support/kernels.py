"""Where the puzzles' kernels are."""

from pathlib import Path

KERNELS = Path(__file__).parents[1] / "puzzles" / "kernels"
BINDINGS = KERNELS / "bindings.ulp"
NATIVE = KERNELS.parent / "native"
# A `planted` module with the same names and none of the faults.
MENDED = KERNELS.parent / "mended"
