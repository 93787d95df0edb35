"""The two baselines of speed, in calls a second. Run by speed.py, in the target's Python.

Usage: bare_loops.py SECONDS

`bare` is the least that any tester from another process pays: bytes to tensors, the op, and bytes back, on
one shape for each op. `opinfo` makes and runs PyTorch's own float32 samples of the same ops. Neither checks a
value.
"""

import ctypes
import json
import math
import sys
import time
from pathlib import Path

import torch
from torch.nn import functional

sys.path.append(str(Path(__file__).resolve().parents[2] / "backends" / "worker"))

# By OpInfo's name: the function, and the shapes of its float tensors.
INDEX = torch.randint(8, (8, 8))
CALLS = {
    "add": (torch.add, [(8, 8), (8, 8)]),
    "log1p": (torch.log1p, [(8, 8)]),
    "sum": (lambda x: torch.sum(x, 1), [(8, 8)]),
    "cumsum": (lambda x: torch.cumsum(x, 1), [(8, 8)]),
    "matmul": (torch.matmul, [(8, 8), (8, 8)]),
    "gather": (lambda x: torch.gather(x, 1, INDEX), [(8, 8)]),
    "softmax": (lambda x: torch.softmax(x, 1), [(8, 8)]),
    "nn.functional.layer_norm": (lambda x, w, b: functional.layer_norm(x, (8,), w, b), [(8, 8), (8,), (8,)]),
    "nn.functional.max_pool2d": (lambda x: functional.max_pool2d(x, 2), [(1, 4, 4, 4)]),
    "nn.functional.conv2d": (functional.conv2d, [(1, 4, 4, 4), (2, 4, 2, 2)]),
}


def rate(seconds, one_round):
    one_round()
    calls, start = 0, time.monotonic()
    while time.monotonic() - start < seconds:
        calls += one_round()
    return calls / (time.monotonic() - start)


def bytes_of(tensor):
    return ctypes.string_at(tensor.data_ptr(), 4 * tensor.numel())


def bare(seconds):
    calls = [
        (function, [(bytearray(bytes_of(torch.rand(math.prod(shape)))), shape) for shape in shapes])
        for function, shapes in CALLS.values()
    ]

    def one_round():
        for function, inputs in calls:
            bytes_of(function(*[torch.frombuffer(data, dtype=torch.float32).view(s) for data, s in inputs]))
        return len(calls)

    return rate(seconds, one_round)


def opinfo(seconds):
    from torch_examples import sample_tables

    entries = [each for each in sample_tables()[0] if each.name in CALLS and not each.variant_test_name]
    assert len(entries) == len(CALLS)

    def one_round():
        calls = 0
        for entry in entries:
            # As many calls of each op as the others, like the other two.
            samples = iter(())
            for _ in range(20):
                if (sample := next(samples, None)) is None:
                    samples = iter(entry.sample_inputs("cpu", torch.float32))
                    sample = next(samples)
                entry.op(sample.input, *sample.args, **sample.kwargs)
                calls += 1
        return calls

    return rate(seconds, one_round)


if __name__ == "__main__":
    torch.set_num_threads(1)
    print(json.dumps({each.__name__: each(float(sys.argv[1])) for each in (bare, opinfo)}))
