"""A double for CuPy: NumPy, with the names by which CuPy speaks of its device. It launches no kernel."""

import sys
import types

import numpy
import scipy.special


class Device:
    id = 0

    def __init__(self, index=0):
        pass

    def use(self):
        pass

    def synchronize(self):
        pass


class OutOfMemoryError(MemoryError):
    pass


def empty(shape, dtype=float):
    if shape == 1 << 42:
        raise OutOfMemoryError("Out of memory allocating 4,398,046,511,104 bytes")
    return numpy.empty(shape, dtype)


def install():
    cupy = types.ModuleType("cupy")
    cupy.empty = empty
    cupy.__getattr__ = lambda name: getattr(numpy, name)
    cupy.asarray = cupy.asnumpy = numpy.array
    cupy.get_default_memory_pool = lambda: types.SimpleNamespace(free_all_blocks=lambda: None)
    runtime = types.SimpleNamespace(
        getDeviceCount=lambda: 1,
        getDeviceProperties=lambda index: {"name": b"Double"},
        runtimeGetVersion=lambda: 0,
    )
    cupy.cuda = types.SimpleNamespace(Device=Device, runtime=runtime)
    cupyx = types.ModuleType("cupyx")
    cupyx.scipy = scipy
    sys.modules.update(
        {"cupy": cupy, "cupyx": cupyx, "cupyx.scipy": scipy, "cupyx.scipy.special": scipy.special}
    )
