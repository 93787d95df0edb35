"""Rewrites a script's operators, indexing and method calls as calls of a hook.

An array library has no mode that sees these, and the class of NumPy's arrays cannot be patched.
"""

from __future__ import annotations

import ast
import copy
from typing import Any

# Rewritten code calls this builtin. Its first argument is "method", "update", "builtin" or the name of a
# function in the module `operator`, and the operands follow.
HOOK = "__ulpfuzz_operate__"
NAMES = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.MatMult: "matmul",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.UAdd: "pos",
    ast.USub: "neg",
    ast.Invert: "invert",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.Eq: "eq",
    ast.NotEq: "ne",
}
# Python reads these fields as text or as patterns, so they must not be rewritten.
LEFT_ALONE = ("annotation", "returns", "pattern")


def hooked(node: ast.AST, name: str, *operands: Any) -> Any:
    return ast.copy_location(ast.Call(ast.Name(HOOK, ast.Load()), [ast.Constant(name), *operands], []), node)


class Rewriter(ast.NodeTransformer):
    def visit(self, node: Any) -> Any:
        kept = {name: vars(node).pop(name) for name in LEFT_ALONE if name in vars(node)}
        self.generic_visit(node)
        vars(node).update(kept)
        if isinstance(node, ast.BinOp):
            return hooked(node, NAMES[type(node.op)], node.left, node.right)
        if isinstance(node, ast.UnaryOp) and type(node.op) in NAMES:
            return hooked(node, NAMES[type(node.op)], node.operand)
        if isinstance(node, ast.Compare) and len(node.ops) == 1 and type(node.ops[0]) in NAMES:
            return hooked(node, NAMES[type(node.ops[0])], node.left, node.comparators[0])
        if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
            return hooked(node, "getitem", node.value, node.slice)
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr[:2] != "__":
            node.func = hooked(node.func, "method", node.func.value, ast.Constant(node.func.attr))
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "abs":
            node.func = hooked(node.func, "builtin", node.func)
        return self.assignment(node) if isinstance(node, ast.AugAssign) else node

    def assignment(self, node: ast.AugAssign) -> Any:
        target = node.target
        # The target is evaluated twice, which is safe only for a plain name.
        if isinstance(target.value if isinstance(target, ast.Attribute) else target, ast.Name):
            read = copy.copy(target)
            read.ctx = ast.Load()
            value = hooked(node, "i" + NAMES[type(node.op)], read, node.value)
            return ast.copy_location(ast.Assign([target], value), node)
        assert not isinstance(target, ast.Name)
        target.value = hooked(target, "update", target.value)
        node.value = hooked(node, "update", node.value)
        return node


def rewritten(source: bytes | str, file: str) -> Any:
    return ast.fix_missing_locations(Rewriter().visit(ast.parse(source, file)))
