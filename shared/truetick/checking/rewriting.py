"""Loads the game's files with each call, loop and power passed through the probe. It changes no file."""

import ast
import builtins
import copy
import os
from collections.abc import Collection
from functools import cache
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any

from truetick.checking.probe import Probe

_PROBE = "__truetick_probe__"
_OPERATORS = {ast.Pow: "power", ast.MatMult: "matmul"}


class _Rewriter(ast.NodeTransformer):
    def __init__(self, file: str, sites: list[tuple[str, int]]) -> None:
        self._file, self._sites = file, sites

    def _through(self, method: str, node: ast.expr | ast.stmt, *values: ast.expr) -> ast.expr:
        self._sites.append((self._file, node.lineno))
        function = ast.Attribute(ast.Name(_PROBE, ast.Load()), method, ast.Load())
        return ast.copy_location(ast.Call(function, [ast.Constant(len(self._sites) - 1), *values], []), node)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        node.func = self._through("callee", node, node.func)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        method = _OPERATORS.get(type(node.op))
        return self._through(method, node, node.left, node.right) if method else node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        self.generic_visit(node)
        repeatable = not any(isinstance(part, ast.Call | ast.NamedExpr) for part in ast.walk(node.target))
        if isinstance(node.op, ast.Add):
            node.value = self._through("ordered", node, node.value)
        if (method := _OPERATORS.get(type(node.op))) is None or not repeatable:
            return node
        (old := copy.deepcopy(node.target)).ctx = ast.Load()
        return ast.copy_location(
            ast.Assign([node.target], self._through(f"{method}_in_place", node, old, node.value)), node
        )

    def visit_For(self, node: ast.For | ast.comprehension) -> ast.AST:
        self.generic_visit(node)
        node.iter = self._through("ordered", node.iter, node.iter)
        return node

    visit_comprehension = visit_For

    def visit_Starred(self, node: ast.Starred) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load):
            node.value = self._through("ordered", node, node.value)
        return node

    def visit_YieldFrom(self, node: ast.YieldFrom) -> ast.expr:
        self.generic_visit(node)
        node.value = self._through("ordered", node, node.value)
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        self.generic_visit(node)
        if all(isinstance(target, ast.Tuple | ast.List) for target in node.targets):
            node.value = self._through("ordered", node, node.value)
        return node


def install(probe: Probe, files: Collection[str]) -> None:
    """For the rest of this process's life."""
    usual = SourceFileLoader.get_code

    @cache
    def rewritten(file: str) -> CodeType:
        with open(file, "rb") as source:
            tree = _Rewriter(file, probe.sites).visit(ast.parse(source.read(), file))
        code: CodeType = compile(ast.fix_missing_locations(tree), file, "exec", dont_inherit=True)
        return code

    def get_code(loader: Any, name: str) -> CodeType | None:
        file = os.path.realpath(loader.path)
        return rewritten(file) if file in files else usual(loader, name)

    setattr(builtins, _PROBE, probe)
    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
