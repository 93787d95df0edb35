"""NumPy kernels with planted faults: `kernel_N` negates wrongly if N is below $PLANTED_FAULTS."""

import os

import numpy


def __getattr__(name):
    if not name.startswith("kernel_"):
        raise AttributeError(name)
    is_faulty = int(name.removeprefix("kernel_")) < int(os.environ.get("PLANTED_FAULTS", "0"))
    return lambda x: numpy.positive(x) if is_faulty else numpy.negative(x)
