"""Usage: sample_calls.py TABLE DTYPE COUNT GLOBS LOG [backward]. Makes PyTorch's own sample calls.

library_samples.py runs this under `ulpfuzz judge`. Each sample's calls come from a file named after its
number, so the report says which sample made them. LOG gets each sample's name, and what the recorder
passed over.
"""

import collections
import fnmatch
import gc
import itertools
import json
import sys
import types
import unittest
import warnings
from pathlib import Path

import torch

warnings.simplefilter("ignore")
sys.modules.setdefault("expecttest", types.SimpleNamespace(TestCase=unittest.TestCase))
table, dtype, count = sys.argv[1], getattr(torch, sys.argv[2]), int(sys.argv[3])
has_backward = sys.argv[6:] == ["backward"]
recording = next(each for each in gc.get_objects() if type(each).__name__ == "Recording")
BACKWARD = """
results = [each for each in torch.utils._pytree.tree_leaves(result) if getattr(each, "requires_grad", False)]
if results: torch.autograd.backward(results, [torch.ones_like(each) for each in results])
"""


def is_wanted(name):
    return any(fnmatch.fnmatchcase(name, each) for each in sys.argv[4].split(","))


def spread(samples):
    samples = list(itertools.islice(samples, 200))
    return samples[:: len(samples) // count + 1]


def operators():
    from torch.testing._internal.common_methods_invocations import op_db

    for entry in op_db:
        if is_wanted(entry.full_name) and dtype in entry.supported_dtypes("cpu"):
            needs = (
                has_backward and entry.supports_autograd and dtype in entry.supported_backward_dtypes("cpu")
            )
            torch.manual_seed(0)
            for sample in spread(entry.sample_inputs("cpu", dtype, requires_grad=needs)):
                code = "result = op(sample.input, *sample.args, **sample.kwargs)"
                yield entry.full_name, code, {"op": entry.op, "sample": sample}


def modules():
    from torch.testing._internal.common_modules import module_db

    for entry, training in itertools.product(module_db, (True, False)):
        # Few entries list a half dtype, though their layers take one.
        if not is_wanted(entry.name) or not (training or entry.train_and_eval_differ):
            continue
        torch.manual_seed(0)
        needs = has_backward and dtype.is_floating_point
        inputs = entry.module_inputs_func(entry, "cpu", dtype, requires_grad=needs, training=training)
        for each in spread(one for one in inputs if one.forward_input is not None):
            made = each.constructor_input
            layer = entry.module_cls(*made.args, **made.kwargs).to(dtype).train(training)
            code = "layer(*given.args, **given.kwargs); result = layer(*given.args, **given.kwargs)"
            yield entry.name, code, {"layer": layer, "given": each.forward_input}


def optimizers():
    from torch.testing._internal.common_optimizers import _get_optim_inputs_including_global_cliquey_kwargs
    from torch.testing._internal.common_optimizers import optim_db as entries

    for entry in (each for each in entries if is_wanted(each.name)):
        torch.manual_seed(0)
        for each in _get_optim_inputs_including_global_cliquey_kwargs(
            "cpu", dtype, entry, ("differentiable",)
        ):
            weights = [torch.randn(shape, dtype=dtype).requires_grad_() for shape in ((5, 4), (3, 37))]
            slopes = [[torch.randn_like(one) for one in weights] for _ in range(3)]
            if entry.only_supports_sparse_grads:
                slopes = [[one.relu().to_sparse(1) for one in own] for own in slopes]

            def closure(weights=weights, slopes=slopes):
                own = slopes[closure.step]
                for weight, slope in zip(weights, own, strict=True):
                    weight.grad = slope + weight.detach() if closure.is_needed else slope
                return sum(((w.detach() + s) ** 2).sum() / 2 for w, s in zip(weights, own, strict=True))

            closure.is_needed = entry.step_requires_closure
            code = (
                "optimizer = kind(weights, **options)\n"
                "for closure.step in range(3):\n"
                "    for weight, slope in zip(weights, slopes[closure.step]): weight.grad = slope\n"
                "    result = optimizer.step(closure if closure.is_needed else None)\n"
                "result = None"
            )
            names = {"weights": weights, "slopes": slopes, "closure": closure}
            yield entry.name, code, {"kind": entry.optim_cls, "options": each.kwargs, **names}


def prepared():
    """The samples themselves are made unrecorded."""
    samples = {"ops": operators, "modules": modules, "optimizers": optimizers}[table]()
    while True:
        recording.is_on = False
        with torch._C.DisableTorchFunction():
            sample = next(samples, None)
        recording.is_on = True
        if sample is None:
            return
        yield sample


with Path(sys.argv[5]).open("w", buffering=1) as log:
    for number, (name, code, names) in enumerate(prepared()):
        before, has_raised = collections.Counter(recording.passed_over), False
        try:
            exec(
                compile(code + BACKWARD * has_backward, f"sample{number}", "exec"), {"torch": torch, **names}
            )
        except Exception:
            has_raised = True
        passed_over = list(recording.passed_over - before)
        print(json.dumps({"name": name, "has_raised": has_raised, "passed_over": passed_over}), file=log)
