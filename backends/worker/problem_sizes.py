"""Finds the sizes in the source of a KernelBench-style problem, and rewrites its getters for other sizes.

The problem's own module never changes, so its model keeps every constant that an answer may have copied.
"""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterator

GETTERS = ("get_inputs", "get_init_inputs")
# A smaller number is more often a kernel's width, a stride or an axis, and costs little as a size.
LEAST_SIZE = 16
# The positional arguments of these calls are sizes.
FACTORIES = ("rand", "randn", "zeros", "ones", "empty", "eye", "randperm")
OPERATORS = (ast.Mult, ast.Pow, ast.LShift, ast.Add, ast.Sub, ast.FloorDiv)


def whole_number(node: ast.AST) -> int | None:
    """The value of a literal such as `4096` or `2048 * 8`."""
    parts = list(ast.walk(node))
    is_literal = all(
        isinstance(each, (ast.BinOp, *OPERATORS))
        or (isinstance(each, ast.Constant) and type(each.value) is int)
        for each in parts
    )
    value = eval(ast.unparse(node), {}) if is_literal and isinstance(node, ast.expr) else None
    return value if isinstance(value, int) else None


def names_in(node: ast.AST, context: type[ast.expr_context]) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name) and type(each.ctx) is context}


def globals_read_by(definition: ast.AST) -> set[str]:
    parameters = {each.arg for each in ast.walk(definition) if isinstance(each, ast.arg)}
    return names_in(definition, ast.Load) - names_in(definition, ast.Store) - parameters


def candidates_in(node: ast.AST, name: str = "") -> Iterator[tuple[ast.expr, str]]:
    """Yields each expression that stands where a size may, with the name that it is assigned to."""
    if isinstance(node, (ast.Assign, ast.AnnAssign)) and node.value is not None:
        target = node.targets[0] if isinstance(node, ast.Assign) else node.target
        pairs = [(target, node.value)]
        if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
            pairs = list(zip(target.elts, node.value.elts))
        for own, value in pairs:
            label = own.id if isinstance(own, ast.Name) else ""
            yield value, label
            yield from candidates_in(value, label)
        return
    if isinstance(node, (ast.Tuple, ast.List)):
        yield from ((each, name and f"{name}[{i}]") for i, each in enumerate(node.elts))
    if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in FACTORIES:
        yield from ((each, "") for each in node.args)
    for child in ast.iter_child_nodes(node):
        yield from candidates_in(child)


class ProblemSource:
    """Equal numbers are one size, since the problem may need them to stay equal."""

    def __init__(self, text: bytes) -> None:
        body = ast.parse(text).body
        definitions = {each.name: each for each in body if isinstance(each, (ast.FunctionDef, ast.ClassDef))}
        getters = [name for name in GETTERS if name in definitions]
        for name in getters:
            called = sorted(globals_read_by(definitions[name]) & definitions.keys())
            getters += [each for each in called if each not in getters]
        # The model reads these itself, so they are part of its meaning.
        pinned = {
            each for name, own in definitions.items() if name not in getters for each in globals_read_by(own)
        }
        needed = {each for name in getters for each in globals_read_by(definitions[name])}
        self.statements: list[ast.stmt] = [definitions[name] for name in getters]
        for each in reversed(body):
            targets = names_in(each, ast.Store)
            if isinstance(each, (ast.Assign, ast.AnnAssign)) and targets & needed and not targets & pinned:
                self.statements.insert(0, each)
                needed = needed - targets | names_in(each, ast.Load)

    def sizes(self) -> dict[int, list[str]]:
        """Maps each number that may be a size to its names."""
        found: dict[int, list[str]] = {}
        for node, name in (pair for each in self.statements for pair in candidates_in(each)):
            value = whole_number(node)
            if value is not None and value >= (LEAST_SIZE if not name else 2):
                is_taken = any(name in each for each in found.values())
                found.setdefault(value, []).extend([name] if name and not is_taken else [])
        return found

    def getters_at(self, sizes: dict[int, int]) -> str:
        """Source that redefines the getters, with each key of `sizes` replaced by its value."""
        module = ast.Module(copy.deepcopy(self.statements), [])
        changes = {
            id(node): sizes[value]
            for node, name in candidates_in(module)
            if (value := whole_number(node)) in sizes and (name or value >= LEAST_SIZE)
        }

        class Rewriter(ast.NodeTransformer):
            def visit(self, node: ast.AST) -> ast.AST:
                return ast.Constant(changes[id(node)]) if id(node) in changes else self.generic_visit(node)

        return ast.unparse(Rewriter().visit(module))
