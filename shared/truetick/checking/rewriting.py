"""Loads the game's files with every call, loop and power passing through the probe. It changes no file.

Which function a name stands for is known only when the code runs, so every call is rewritten, and the probe
decides then whether it is a suspect. Each rewritten spot is a site, and has a number:

    f(x)               probe.callee(0, f)(x)
    x ** y             probe.power(1, x, y)
    x @= y             x = probe.matmul_in_place(2, x, y)
    for x in items     for x in probe.ordered(3, items)

The other ways to go through a set in order are treated like the loop: `*items`, `a, b = items`,
`yield from items` and `some_list += items`. Line numbers stay as they were.
"""

import ast
import builtins
import copy
from collections.abc import Collection
from functools import cache
from types import CodeType

from truetick.checking.probe import Probe, Site
from truetick.loading.modules import replace_compiler

_PROBE_NAME = "__truetick_probe__"  # It is made a builtin, so that every file sees it without an import.
_OPERATOR_METHODS = {ast.Pow: "power", ast.MatMult: "matmul"}


def install(probe: Probe, files: Collection[str]) -> None:
    """Make every import of those files load them rewritten, for the rest of this process."""

    @cache  # Each file is rewritten once, so a site has the same number in every run.
    def compile_rewritten(file: str) -> CodeType:
        with open(file, "rb") as source:
            tree = ast.parse(source.read(), file)
        tree = ast.fix_missing_locations(_Rewriter(file, probe.sites).visit(tree))
        return compile(tree, file, "exec", dont_inherit=True)

    setattr(builtins, _PROBE_NAME, probe)
    replace_compiler(files, compile_rewritten)


class _Rewriter(ast.NodeTransformer):
    """Rewrites the syntax tree of one file, and adds each site that it makes to `sites`."""

    def __init__(self, file: str, sites: list[Site]) -> None:
        self._file = file
        self._sites = sites

    def _probe_call(self, method: str, node: ast.expr | ast.stmt, *values: ast.expr) -> ast.expr:
        """The expression `probe.method(site, *values)`, for a new site on the line of `node`."""
        site = ast.Constant(len(self._sites))
        self._sites.append(Site(self._file, node.lineno))
        function = ast.Attribute(ast.Name(_PROBE_NAME, ast.Load()), method, ast.Load())
        return ast.copy_location(ast.Call(function, [site, *values], []), node)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        node.func = self._probe_call("callee", node, node.func)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        method = _OPERATOR_METHODS.get(type(node.op))
        if method is None:
            return node
        return self._probe_call(method, node, node.left, node.right)

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        self.generic_visit(node)
        if isinstance(node.op, ast.Add):
            node.value = self._probe_call("ordered", node, node.value)
        method = _OPERATOR_METHODS.get(type(node.op))
        if method is None:
            return node
        # The new statement works out its target twice, which is safe only if that has no side effects.
        if any(isinstance(part, ast.Call | ast.NamedExpr) for part in ast.walk(node.target)):
            return node
        old_value = copy.deepcopy(node.target)
        old_value.ctx = ast.Load()
        new_value = self._probe_call(f"{method}_in_place", node, old_value, node.value)
        return ast.copy_location(ast.Assign([node.target], new_value), node)

    def visit_For(self, node: ast.For | ast.comprehension) -> ast.AST:
        self.generic_visit(node)
        node.iter = self._probe_call("ordered", node.iter, node.iter)
        return node

    visit_comprehension = visit_For

    def visit_Starred(self, node: ast.Starred) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load):
            node.value = self._probe_call("ordered", node, node.value)
        return node

    def visit_YieldFrom(self, node: ast.YieldFrom) -> ast.expr:
        self.generic_visit(node)
        node.value = self._probe_call("ordered", node, node.value)
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        self.generic_visit(node)
        is_unpacking = all(isinstance(target, ast.Tuple | ast.List) for target in node.targets)
        if is_unpacking:
            node.value = self._probe_call("ordered", node, node.value)
        return node
