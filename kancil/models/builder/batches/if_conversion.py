"""Rewriting a short `if`, `and` or `or`, so that lanes on both of its sides can share one run.

Ten conditions in a row make a thousand paths. So where the sides only compute and assign, both are
run for all lanes, and a mask tells for which an assignment counts. `masks.py` does that part.
"""

import ast
import copy
import functools
from collections.abc import Iterable
from typing import Any

MASKS = "the masks of a batch"  # a constant, which the real object replaces in the compiled code
LARGEST_PART = 300  # nodes. A part is written twice, and so is each part inside it.
PURE_NAMES = {"min", "max", "abs", "int", "float", "bool", "round", "len", "sum", "any", "all"}
PURE_NAMES |= {"minimum", "maximum", "clip", "sqrt", "exp", "log", "floor", "ceil", "array_equal"}
_COMPUTES = (
    *(ast.Name, ast.Constant, ast.Attribute, ast.Subscript, ast.Slice, ast.Tuple, ast.List),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp),
)

IF = """
if MASKS.merges(SITE, TEST):
    MASKED
elif MASKS.answer():
    YES
else:
    NO
"""
MASKED_IF = """
if MASKS.enter(SITE, TEST):
    YES
if MASKS.otherwise():
    NO
MASKS.leave()
"""
CONDITIONAL = """(
    MASKS.either(YES if MASKS.enter(SITE, MASKS.answer()) else 0, NO if MASKS.otherwise() else 0)
    if MASKS.merges(SITE, TEST)
    else PLAIN
)"""


class IfConversion(ast.NodeTransformer):
    """With real values, the new code does just what the old did."""

    def __init__(self, file: str) -> None:
        self._file, self._n_sites = file, 0
        self._always_set: set[str] = set()  # the locals that are never read before they are set

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        outer, self._always_set = self._always_set, _set_before_any_read(node)
        self.generic_visit(node)
        self._always_set = outer
        node.body[:0] = _filled("MASKS.refuse()", node.body[0])
        return node

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        self.generic_visit(node)
        node.body = _expression("MASKS.refuse() or BODY", node.body, BODY=node.body)
        return node

    def visit_If(self, node: ast.If) -> Any:
        if not (all(map(_only_assigns, node.body + node.orelse)) and _is_small(node)):
            node.test = _as_test(node.test)
            return self.generic_visit(node)
        site, twin = self._site(), copy.deepcopy(node)
        masked = self._masked_if(twin, site, _expression("MASKS.answer()", node.test))
        node.test = _as_test(node.test)
        self.generic_visit(node)
        parts = {"TEST": node.test, "MASKED": masked, "YES": node.body, "NO": node.orelse}
        return _filled(IF, node, SITE=site, **parts)

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        can_merge = _only_computes(node.body) and _only_computes(node.orelse) and _is_small(node)
        node.test = _as_test(node.test)
        self.generic_visit(node)
        if not can_merge:
            return node
        sides = {"YES": node.body, "NO": node.orelse}
        plain = _expression("YES if MASKS.answer() else NO", node, **sides)
        return _expression(
            CONDITIONAL, node, SITE=self._site(), TEST=node.test, PLAIN=plain, **sides
        )

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        """`a and b` is `b if a else a`, and `a or b` is `a if a else b`."""
        found = self.visit(node.values[0])
        for other in node.values[1:]:
            can_merge, other = _only_computes(other) and _is_small(other), self.visit(other)
            if not can_merge:
                found = ast.copy_location(ast.BoolOp(node.op, [found, other]), node)
                continue
            answer, tested = (_expression(f"MASKS.{x}()", node) for x in ("answer", "tested"))
            yes, no = (other, tested) if isinstance(node.op, ast.And) else (tested, other)
            parts = {"YES": yes, "NO": no, "PLAIN": ast.BoolOp(node.op, [answer, other])}
            found = _expression(CONDITIONAL, node, SITE=self._site(), TEST=found, **parts)
        return found

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        """`a < b < c` is `a < b and b < c`, in which `b` is computed once."""
        if len(node.ops) != 2 or not _only_computes(node):
            return self.generic_visit(node)
        middle, last = node.comparators
        kept = again = middle
        if not isinstance(middle, ast.Name | ast.Constant):
            kept = _expression("MASKS.keep(MIDDLE)", middle, MIDDLE=middle)
            again = _expression("MASKS.kept()", middle)
        halves = (
            ast.Compare(node.left, node.ops[:1], [kept]),
            ast.Compare(again, node.ops[1:], [last]),
        )
        return self.visit(_located(ast.BoolOp(ast.And(), list(halves)), node))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if not isinstance(node.op, ast.Not):
            return self.generic_visit(node)
        return _expression("MASKS.negated(X)", node, X=self.visit(_as_test(node.operand)))

    def _site(self) -> ast.expr:
        self._n_sites += 1
        return ast.Constant(f"{self._n_sites} in {self._file}")

    def _masked_if(self, node: ast.If, site: ast.expr, test: ast.expr) -> list[ast.stmt]:
        yes, no = (
            [x for each in side for x in self._masked(each)] for side in (node.body, node.orelse)
        )
        return _filled(MASKED_IF, node, SITE=site, TEST=test, YES=yes, NO=no)

    def _masked(self, node: ast.stmt) -> list[ast.stmt]:
        match node:
            case ast.If(test):
                return self._masked_if(node, self._site(), self.visit(_as_test(test)))
            case ast.Assign([target], value):
                old = self._old_value(target)
            case ast.AugAssign(target, operator, change):
                old = _expression("MASKS.number(OLD)", target, OLD=_loaded(target))
                value = _located(ast.BinOp(copy.deepcopy(old), operator, change), node)
            case _:
                return []
        parts = {"NEW": self.visit(value), "OLD": self.visit(old)}
        value = _expression("MASKS.assigned(NEW, OLD)", value, **parts)
        for each in target.elts if isinstance(target, ast.Tuple) else [target]:
            if isinstance(each, ast.Attribute):
                each.value = _expression(f"MASKS.owner(X, {each.attr!r})", each, X=each.value)
        return [ast.copy_location(ast.Assign([self.visit(target)], value), node)]

    def _old_value(self, target: ast.expr) -> ast.expr:
        if isinstance(target, ast.Tuple):
            return _located(ast.Tuple(list(map(self._old_value, target.elts)), ast.Load()), target)
        if isinstance(target, ast.Name) and target.id in self._always_set:
            return _expression(f"MASKS.local({target.id!r})", target)
        return _loaded(target)


def is_a_helper(node: ast.AST) -> bool:
    match node:
        case ast.Attribute(ast.Constant(value)):
            return value == MASKS
    return False


def _as_test(node: ast.expr) -> ast.expr:
    """Where only the truth of `a and b` counts, a number and a flag can share a stand-in."""
    if not isinstance(node, ast.BoolOp):
        return node
    parts = [_expression("MASKS.truth(X)", each, X=_as_test(each)) for each in node.values]
    return ast.copy_location(ast.BoolOp(node.op, parts), node)


def _only_computes(node: ast.AST) -> bool:
    """As far as the text shows. The rest is checked when it runs."""
    calls = [each.func for each in ast.walk(node) if isinstance(each, ast.Call)]
    names = {getattr(x, "id", getattr(x, "attr", "")) for x in calls if not is_a_helper(x)}
    parts = (each for each in ast.walk(node) if isinstance(each, ast.expr | ast.keyword))
    return names <= PURE_NAMES and all(isinstance(each, (*_COMPUTES, ast.Call)) for each in parts)


def _only_assigns(node: ast.stmt) -> bool:
    match node:
        case ast.If(test, yes, no):
            return _only_computes(test) and all(map(_only_assigns, yes + no))
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
            return all(map(_is_one_place, targets)) and _only_computes(node)
        case ast.Assign([target]) | ast.AugAssign(target):
            return _is_one_place(target) and _only_computes(node)
    return isinstance(node, ast.Pass)


def _is_one_place(target: ast.expr) -> bool:
    has_slices = any(isinstance(each, ast.Slice) for each in ast.walk(target))
    return isinstance(target, ast.Name | ast.Attribute | ast.Subscript) and not has_slices


def _is_small(node: ast.AST) -> bool:
    return sum(isinstance(each, ast.expr) for each in ast.walk(node)) <= LARGEST_PART


def _set_before_any_read(function: ast.FunctionDef) -> set[str]:
    """While such a local has no value in some lanes, it does no harm to give it one there."""
    doubtful = _names([function], ast.Del)
    for each in ast.walk(function):
        doubtful.update(each.names if isinstance(each, ast.Global | ast.Nonlocal) else ())

    def follow(statements: Iterable[ast.AST], known: set[str]) -> set[str]:
        for node in statements:
            match node:
                case ast.If(test, yes, no):
                    doubtful.update(_names([test], ast.Load) - known)
                    known = follow(yes, known) & follow(no, known)
                case ast.For(iter=head) | ast.While(test=head):
                    doubtful.update(_names([head], ast.Load) - known)
                    follow(node.body, known | _names([getattr(node, "target", head)], ast.Store))
                    follow(node.orelse, known)
                case ast.Try(body, handlers, rest, last):
                    for block in (body, handlers, rest, last):
                        follow(block, known)
                case ast.Assign(targets):
                    doubtful.update(_names([node], ast.Load) - known)
                    known = known | _names(targets, ast.Store)
                case _:
                    doubtful.update(_names([node], ast.expr_context) - known)
        return known

    follow(
        function.body, {each.arg for each in ast.walk(function.args) if isinstance(each, ast.arg)}
    )
    stored = _names([function], ast.Store) - doubtful
    return {name for name in stored if not name.startswith("__")}  # in a class, those are renamed


def _names(nodes: Iterable[ast.AST], use: type) -> set[str]:
    parts = (each for node in nodes for each in ast.walk(node))
    return {each.id for each in parts if isinstance(each, ast.Name) and isinstance(each.ctx, use)}


def _loaded(target: Any) -> ast.expr:
    (twin := copy.deepcopy(target)).ctx = ast.Load()
    return twin


def _located(node: Any, place: ast.AST) -> Any:
    return ast.fix_missing_locations(ast.copy_location(node, place))


def _expression(template: str, place: ast.AST, **parts: Any) -> ast.expr:
    return _filled(template, place, **parts)[0].value


def _filled(template: str, place: ast.AST, **parts: Any) -> list[Any]:
    """The template's statements, with these parts for the names that are in capitals."""

    def fill(node: Any) -> Any:
        match node:
            case ast.Name("MASKS"):
                return ast.copy_location(ast.Constant(MASKS), place)
            case ast.Name(name) if name in parts:
                return parts[name]  # it may now stand in two places
            case [ast.Expr(ast.Name(name))]:
                return parts[name] or [ast.copy_location(ast.Pass(), place)]
            case list():
                return list(map(fill, node))
            case ast.AST():
                fields = {name: fill(value) for name, value in ast.iter_fields(node)}
                return ast.copy_location(type(node)(**fields), place)
        return node

    return fill(_parsed(template))


@functools.lru_cache(256)
def _parsed(template: str) -> list[ast.stmt]:
    return ast.parse(template).body
