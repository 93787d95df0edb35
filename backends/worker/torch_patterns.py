"""Reads the patterns that the installed Inductor rewrites, and gives each as a rule of a steps file.

docs/compilers.md has the syntax. These parts of PyTorch are private, so what cannot be read is left out.
"""

from __future__ import annotations

import contextlib
import importlib
import itertools
import re
from collections.abc import Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode, resolve_name

PASSES = ("joint_graph", "post_grad")
# A tree with more operators than this rarely finds tensors that fit it.
MOST_OPERATORS = 6
MOST_ELEMENTS = 4096
# The holes that can fill an argument, by its type in the operator's schema.
HOLES = {
    "int": "{axis}",
    "SymInt": "{size}",
    "List[int]": "{[{axis}]|{perm}|{shape}}",
    "number": "{number}",
    "float": "{float}",
    "bool": "{bool}",
    "Device": "{x}.device",
}


def literal(value: Any, names: dict[int, str]) -> str:
    if isinstance(value, torch.Tensor):
        return names[id(value)]
    if isinstance(value, (list, tuple)):
        return f"[{', '.join(literal(each, names) for each in value)}]"
    if isinstance(value, torch.device):
        return "device_"
    if isinstance(value, float):
        return repr(value) if abs(value) < float("inf") else f"float('{value}')"
    if value is None or isinstance(value, (int, str, torch.dtype, torch.layout, torch.memory_format)):
        return repr(value)
    raise TypeError(type(value))


class Lines(TorchFunctionMode):  # type: ignore[misc]
    """Writes down the calls of a pattern's function."""

    def __init__(self, names: dict[int, str]) -> None:
        super().__init__()
        self.names = names
        self.lines: list[str] = []
        self.results: list[Any] = []

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor):
            words = [literal(each, self.names) for each in args]
            words += [f"{name}={literal(each, self.names)}" for name, each in (kwargs or {}).items()]
            name = resolve_name(function) or str(function)
            callee = f"{words.pop(0)}.{name.rpartition('.')[2]}" if name.startswith("torch.Tensor.") else name
            self.results.append(result)
            self.names[id(result)] = f"{{t{len(self.results)}}}"
            self.lines.append(f"{self.names[id(result)]} = {callee}({', '.join(words)})")
        return result


def traced_rule(function: Any, examples: list[Any], *, has_equal_sizes: bool) -> str:
    """With equal sizes, a near miss that swaps two axes is still valid."""
    shapes = [[min(size, 4) if has_equal_sizes else size for size in each.shape] for each in examples]
    inputs = [torch.ones(shape, dtype=each.dtype) for shape, each in zip(shapes, examples)]
    names = {}
    for i, x in enumerate(inputs):
        if x.numel() > MOST_ELEMENTS:
            raise ValueError("the example is large")
        sizes = ",".join(f"#{each}" for each in x.shape)
        names[id(x)] = (
            f"{{new{i} {sizes}{' bool' * (x.dtype == torch.bool)}}}" if x.dim() else "{2.0|0.25|8|3.0}"
        )
    with Lines(names) as written:
        function(*inputs)
    return f"attention (float): {'; '.join(written.lines)}"


def attention_rules() -> Iterator[str]:
    source = importlib.import_module("torch._inductor.fx_passes.fuse_attention")
    for name, entry in source._get_sfdp_patterns():
        for has_equal_sizes in (False, True) if "inference" in name and "half" not in name else ():
            with contextlib.suppress(Exception):
                yield traced_rule(
                    entry["search_fn"], entry["example_inputs"], has_equal_sizes=has_equal_sizes
                )


class Tree:
    """Writes a tree of the pattern matcher as lines, from its leaves up."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.names: dict[Any, str] = {}
        self.tensors = itertools.chain(
            ["{x}"], itertools.cycle(["{{y}|{like}|{any}|{new -1,n}}", "{{z}|{new2 -1,-1}}"])
        )

    def argument(self, node: Any, parameter: Any) -> str:
        if hasattr(node, "fns"):
            return self.call(node)
        if isinstance(node, (list, tuple)) and "Tensor" in str(parameter.type):
            return f"[{', '.join(self.argument(each, parameter) for each in node)}]"
        if not hasattr(node, "_match"):
            return literal(node, {})
        key = getattr(node, "name", id(node))
        if key not in self.names:
            kind = re.sub(r"^Optional\[(.*)\]$", r"\1", str(parameter.type))
            if kind == "List[Tensor]":
                self.names[key] = "[{x}, {like}]"
            elif "dtype" in parameter.name:
                self.names[key] = "{dtype}"
            else:
                self.names[key] = next(self.tensors) if kind == "Tensor" else HOLES[kind]
        return self.names[key]

    def call(self, node: Any) -> str:
        if id(node) not in self.names:
            operator = node.fns[0]
            overloads = [operator] if hasattr(operator, "_schema") else node.fns[1:]
            schema = next(each._schema for each in overloads if len(each._schema.arguments) >= len(node.args))
            by_name = {each.name: each for each in schema.arguments}
            words = [self.argument(each, parameter) for each, parameter in zip(node.args, schema.arguments)]
            words += [
                f"{name}={self.argument(each, by_name[name])}"
                for name, each in node.kwargs.items()
                if name not in ("layout", "pin_memory")
            ]
            self.names[id(node)] = f"{{t{len(self.lines) + 1}}}"
            self.lines.append(
                f"{self.names[id(node)]} = torch.ops.{schema.name.replace('::', '.')}({', '.join(words)})"
            )
        return self.names[id(node)]


def tree_rules(module: str) -> Iterator[str]:
    for value in vars(importlib.import_module(f"torch._inductor.fx_passes.{module}")).values():
        for one_pass in value if isinstance(value, list) else [value]:
            entries = one_pass.patterns.values() if type(one_pass).__name__ == "PatternMatcherPass" else ()
            for entry in itertools.chain(*entries):
                with contextlib.suppress(Exception):
                    tree = Tree()
                    tree.call(entry.pattern)
                    text = "; ".join(tree.lines)
                    # The others need collectives, packed weights or random numbers.
                    is_plain = not re.search(r"ops\.(?!aten|prims)|rand|empty|prims\.inductor", text)
                    if len(tree.lines) <= MOST_OPERATORS and is_plain:
                        yield f"pattern: {text}"


def patterns() -> list[str]:
    rules: list[str] = []
    for source in (attention_rules(), *map(tree_rules, PASSES)):
        with contextlib.suppress(Exception):
            rules += source
    return list(dict.fromkeys(rules))
