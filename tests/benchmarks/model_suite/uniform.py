"""Prints how many of 1,000 uniform inputs break each latent model. It uses only PyTorch, and no ulpfuzz."""

import importlib
import json
import re
import sys
from pathlib import Path

import torch

TENSOR = re.compile(r"(\w+): (\w+)\[([\d, ]*)\](?: < (\d+))?")


def draw(case):
    ranges = {name: ends for name, _, ends in (each.rpartition("=") for each in case["ranges"])}
    for name, dtype_name, sizes, bound in TENSOR.findall(case["args"]):
        dtype, shape = getattr(torch, dtype_name), [int(each) for each in re.findall(r"\d+", sizes)]
        if dtype.is_floating_point:
            low, high = map(float, ranges.get(name, ranges.get("")).split(":"))
            yield (low + (high - low) * torch.rand(shape)).to(dtype)
        else:
            whole = f"0:{int(bound) - 1}" if bound else ("0:1" if dtype == torch.bool else "0:255")
            low, high = map(int, ranges.get(name, whole).split(":"))
            yield torch.randint(low, high + 1, shape).to(dtype)


def breaks(model, inputs):
    model.zero_grad()
    try:
        result = model(*inputs)
        result.float().mean().backward()
    except torch.linalg.LinAlgError:
        return True
    gradients = [each.grad for each in model.parameters() if each.grad is not None]
    return not all(each.isfinite().all() for each in (result, *gradients))


def main():
    folder = Path(sys.argv[1])
    sys.path.insert(0, str(folder))
    torch.set_num_threads(1)
    counts = {}
    for case in map(json.loads, (folder / "cases.jsonl").read_text().splitlines()):
        if case["op"]:
            file, _, name = case["model"].partition(":")
            torch.manual_seed(0)
            model = getattr(importlib.import_module(Path(file).stem), name)
            model = model if isinstance(model, torch.nn.Module) else model()
            counts[case["model"]] = sum(breaks(model, list(draw(case))) for _ in range(1000))
    print(json.dumps(counts))


if __name__ == "__main__":
    main()
