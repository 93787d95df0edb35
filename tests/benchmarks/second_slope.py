"""Recomputes the derivative that one reproducer asserts on, by differences of the library's float64 values.

Run by audit.py, in the target's Python. It uses no derivative rule, the engine's or the library's.
Exits 0 if the result bears the finding out.
"""

import ast
import json
import math
import re
import sys
from pathlib import Path

import torch

# Of a central difference that is exact to the sixth order.
WEIGHTS = {1: 3 / 4, -1: -3 / 4, 2: -3 / 20, -2: 3 / 20, 3: 1 / 60, -3: -1 / 60}
STEPS = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5)


def widened(tensor):
    is_inexact = tensor.is_floating_point() or tensor.is_complex()
    dtype = torch.promote_types(tensor.dtype, torch.float64) if is_inexact else tensor.dtype
    return torch.empty(tensor.shape, dtype=dtype).copy_(tensor)


def slope(function, inputs, directions, step):
    """Along each of `directions` in turn, which are pairs of an input's position and a tensor."""
    if not directions:
        return function(inputs)
    (which, direction), *others = directions
    if not direction.any():
        return 0.0
    h = step / direction.abs().max().item()
    moved = {k: [x + k * h * direction if i == which else x for i, x in enumerate(inputs)] for k in WEIGHTS}
    return sum(weight * slope(function, moved[k], others, step) for k, weight in WEIGHTS.items()) / h


def estimates(scope, case, index, part):
    """A derivative's element is a slope of <weight, f>, with a unit tensor in its result's place."""
    inputs = [widened(scope[each["name"]]) for each in case["inputs"]]
    own, seeds = inputs[: -len(case["derivatives"])], inputs[-len(case["derivatives"]) :]
    # The weight, then each derivative's direction. A reverse seed fills the open place, and opens another.
    places = [[None, None]]
    for derivative, seed in zip(case["derivatives"], seeds):
        places.append([derivative["input"], seed])
        if derivative["mode"] == "reverse":
            next(each for each in places if each[1] is None)[1], places[-1][1] = seed, None
    unit = widened(torch.zeros_like(scope["result"]))
    unit[index] = part
    (_, weight), *directions = ((which, unit if tensor is None else tensor) for which, tensor in places)
    size = max(own[each["input"]].abs().max().item() for each in case["derivatives"]) or 1

    def total(values):
        return (scope["f"](*values) * weight.conj()).sum().real.item()

    return [slope(total, own, directions, step * scale) for step in STEPS for scale in (size, 1)]


def main(case_file, reproducer):
    source = Path(reproducer).read_text()
    scope = {}
    exec(source[: source.rindex("\nassert ")], scope)
    index = ast.literal_eval(re.search(r"^observed = result\[(.*)\]", source, re.MULTILINE)[1])
    case = json.loads(Path(case_file).read_text())
    observed, expected = scope["observed"], scope["expected"]
    values = estimates(scope, case, index, 1)
    if isinstance(observed, complex):
        values = list(map(complex, values, estimates(scope, case, index, 1j)))
    nearest = min(values, key=lambda each: abs(each - expected) if each == each else math.inf)
    print(f"differences: {nearest}, observed {observed}")
    error = abs(observed - expected)
    return abs(nearest - expected) <= (error / 10 if math.isfinite(error) else 1e-3 * abs(expected) + 1e-9)


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)
