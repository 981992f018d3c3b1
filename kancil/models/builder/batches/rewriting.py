"""A copy of the user's code in which calls, look-ups and `in` can see the lanes.

`min(a, b)` becomes `callee(min)(a, b)`, and `table[x]` becomes `item(table, x)`. On real values
these do just what the code did.
"""

import ast
import builtins
import functools
import linecache
import operator
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType, FunctionType, ModuleType
from typing import Any

from kancil.code import (
    REWRITTEN_FROM,
    all_names,
    code_objects,
    global_names,
    globals_not_only_called,
    tests_identity,
    with_constant,
)
from kancil.models.builder.batches import if_conversion
from kancil.models.builder.batches.masks import MASKS
from kancil.models.builder.sandbox.replacements import Replacements
from kancil.models.builder.state.objects import MISSING

_PLACEHOLDER = "the helpers of a batch"


class Helpers(threading.local):
    """What the new code calls. In any thread that runs no batch, they change nothing."""

    callee = itself = staticmethod(lambda value: value)
    caught = staticmethod(lambda: None)
    item = staticmethod(operator.getitem)
    is_in = staticmethod(lambda item, container: item in container)
    is_not_in = staticmethod(lambda item, container: item not in container)


HELPERS = Helpers()


class Rewritten:
    """`is_safe` is false if a function has no source, and could tell a stand-in from a number."""

    def __init__(self, functions: list[FunctionType]) -> None:
        self._swaps: list[tuple[FunctionType, CodeType, CodeType]] = []
        self._globals: list[tuple[dict[str, object], str, object]] = []
        self.is_safe = self.is_whole = True
        for function in functions:
            old = function.__code__
            source = "".join(linecache.getlines(old.co_filename))
            if new := _versions(source, old.co_filename).get(old):
                self._swaps.append((function, old, new))
            elif not old.co_name.startswith("__"):  # such as those that `dataclass` writes
                self.is_whole = False
                self.is_safe &= not (tests_identity(old) or "type" in all_names(old))
                self._globals += _commonest_calls(function, functions)

    @contextmanager
    def with_new_globals(self) -> Iterator[None]:
        """Code with no source cannot be rewritten, but some names that it calls can be replaced."""
        with Replacements(lambda: True) as replacements:
            for scope, name, new in self._globals:
                replacements.put(scope, name, scope.get(name, MISSING), new)
            yield

    @contextmanager
    def in_place(self, **helpers: Callable[..., object]) -> Iterator[None]:
        vars(HELPERS).update(helpers)
        for function, _, new in self._swaps:
            function.__code__ = new
        try:
            yield
        finally:
            vars(HELPERS).clear()
            for function, old, _ in self._swaps:
                function.__code__ = old


class _NumPy(ModuleType):
    def __init__(self, module: ModuleType) -> None:
        self._module, self.array = module, _by_callee(module.array)

    def __getattr__(self, name: str) -> object:
        return getattr(self._module, name)


def _by_callee(function: Callable[..., object]) -> Callable[..., object]:
    return lambda *given, **more: HELPERS.callee(function)(*given, **more)


def _commonest_calls(
    function: FunctionType, functions: list[FunctionType]
) -> Iterator[tuple[dict[str, object], str, object]]:
    scope = function.__globals__
    codes = [each.__code__ for each in functions if each.__globals__ is scope]
    used_otherwise = {name for each in codes for name in globals_not_only_called(each)}
    for name in global_names(function.__code__):
        value = scope.get(name, MISSING)
        if isinstance(value, ModuleType) and value.__name__ == "numpy":
            yield scope, name, _NumPy(value)
        elif value is MISSING and name in {"min", "max", "int", "float"} - used_otherwise:
            yield scope, name, _by_callee(getattr(builtins, name))


@functools.lru_cache(64)
def _versions(source: str, file: str) -> dict[CodeType, CodeType]:
    """The new code for each function of this source."""
    try:
        tree = if_conversion.IfConversion(file).visit(ast.parse(source))
        tree = ast.fix_missing_locations(_Rewriter().visit(tree))
        old, new = (compile(each, file, "exec", dont_inherit=True) for each in (source, tree))
    except (SyntaxError, ValueError):
        return {}
    new = with_constant(with_constant(new, _PLACEHOLDER, HELPERS), if_conversion.MASKS, MASKS)
    olds, news = list(code_objects(old)), list(code_objects(new))
    if list(map(_place, olds)) != list(map(_place, news)):
        return {}
    REWRITTEN_FROM.update(zip(news, olds, strict=True))
    return dict(zip(olds, news, strict=True))


def _place(code: CodeType) -> tuple[str, tuple[str, ...]]:
    return code.co_qualname, code.co_freevars


def _call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(
        ast.Attribute(ast.Constant(_PLACEHOLDER), name, ast.Load()), list(arguments), []
    )


class _Rewriter(ast.NodeTransformer):
    def __init__(self) -> None:
        self._done: dict[ast.AST, ast.AST] = {}

    def visit(self, node: ast.AST) -> Any:
        """After if-conversion, one node may stand in two places."""
        if node not in self._done:
            self._done[node] = super().visit(node)
        return self._done[node]

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if not if_conversion.is_a_helper(node.func):
            node.func = ast.copy_location(_call("callee", node.func), node.func)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        parts = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        has_slices = any(isinstance(each, ast.Slice | ast.Starred) for each in parts)
        if has_slices or not isinstance(node.ctx, ast.Load):
            return node
        return ast.copy_location(_call("item", node.value, node.slice), node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.Compare(left, [ast.In() | ast.NotIn() as test], [right]):
                name = "is_in" if isinstance(test, ast.In) else "is_not_in"
                return ast.copy_location(_call(name, left, right), node)
            case ast.Compare(_, _, [ast.Constant(None)]):
                return node
        if any(isinstance(each, ast.Is | ast.IsNot) for each in node.ops):
            node.left = _call("itself", node.left)
            node.comparators = [_call("itself", each) for each in node.comparators]
        return node

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        self.generic_visit(node)
        node.body.insert(0, ast.copy_location(ast.Expr(_call("caught")), node.body[0]))
        return node

    def visit_Match(self, node: ast.Match) -> ast.AST:
        self.generic_visit(node)
        node.subject = _call("itself", node.subject)
        return node
