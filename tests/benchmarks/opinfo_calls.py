"""Usage: opinfo_calls.py DTYPE SAMPLES. Makes the first few OpInfo sample calls of every operator.

Nobody wrote these for ulpfuzz's descriptions, so `ulpfuzz judge` on this script shows how many everyday
calls it recognises, and whether it raises false alarms on them.
"""

import contextlib
import itertools
import sys
import types
import unittest
import warnings

import torch

warnings.simplefilter("ignore")
sys.modules.setdefault("expecttest", types.SimpleNamespace(TestCase=unittest.TestCase))
dtype, count = getattr(torch, sys.argv[1]), int(sys.argv[2])
with torch._C.DisableTorchFunction():
    from torch.testing._internal.common_methods_invocations import op_db

for entry in op_db:
    with contextlib.suppress(Exception):
        with torch._C.DisableTorchFunction():
            is_supported = dtype in entry.supported_dtypes("cpu")
            samples = list(itertools.islice(entry.sample_inputs("cpu", dtype), 60 if is_supported else 0))
        for sample in samples[:: len(samples) // count + 1]:
            entry.op(sample.input, *sample.args, **sample.kwargs)
