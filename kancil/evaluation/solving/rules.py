"""The optimal policy in words: a few rules from a decision tree, and what they lose, exactly."""

import heapq
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from kancil import display
from kancil.agents.policies.planned import PlannedPolicy
from kancil.checks import number
from kancil.components.trees.estimators import C45
from kancil.components.trees.rules import rule
from kancil.components.trees.tree import Tree
from kancil.evaluation.solving.decisions import DecisionTable

MOST_LEAVES, DEEPEST = 48, 12
CASES = 4_000  # that a tree learns from
MOST_WEIGHED = 20_000  # rows; of more, a sample is weighed
MOST_FORMULAS = 6  # for each part
# Rules that stray from the optimal policy come to states that it never visits.
SHARE_OF_ALL_STATES = 0.02

Bounds = dict[int, tuple[float, float]]  # for some columns: low < value <= high


class PolicyRules(PlannedPolicy):
    """Rules that nearly follow the optimal policy. They are a policy too.

    Attributes:
        lines: the rules. No two apply in the same state.
        value, gap: their exact value, and how far that is below the optimum.
        allowed: the gap that was asked for. If no rules reach it, these are the best found.
        is_rounded: some rule names an action that is not legal, and the nearest is taken.
    """

    def __init__(
        self,
        best: DecisionTable,
        actions: np.ndarray,
        lines: list[str],
        allowed: float,
        is_rounded: bool,
    ) -> None:
        """`actions` are those that the `lines` take in each row of `best`."""
        by_state, self.value = best.with_actions(actions)
        super().__init__(best.mdp, by_state, best.actions.space)
        self.gamma, self.lines, self.allowed, self.is_rounded = (
            best.gamma,
            lines,
            allowed,
            is_rounded,
        )
        gap = np.inf if np.isnan(self.value) else best.value - self.value
        self.gap = 0.0 if gap <= 2 * best.error_bound + 1e-12 * abs(best.value) else gap

    def __repr__(self) -> str:
        lines = list(self.lines)
        if self.is_rounded:
            lines.append("Where that action is not legal, take the nearest one that is.")
        count = f"{len(self.lines)} rule{'s' if len(self.lines) > 1 else ''}"
        value, gap, allowed = map(display.as_words, (self.value, self.gap, self.allowed))
        lines.append(f"{count}: value {value}, gap {gap} (exact). The gap allowed is {allowed}.")
        if self.gap > self.allowed:
            lines.append("No rules were found within it. These are the best.")
        return "\n".join(lines)


class ActionFormula(NamedTuple):
    """The action with the number `constant + slope × column`."""

    constant: int
    slope: int = 0
    column: int = 0


class _Leaf(NamedTuple):
    bounds: Bounds
    formula: ActionFormula


def find_rules(best: DecisionTable, loss: float) -> PolicyRules:
    """The fewest rules found whose gap is at most `loss`, as a share of the optimum's size."""
    allowed = number("loss", loss, 0) * abs(best.value)
    search, found = _RuleSearch(best), []
    candidates = [leaves for sets in search.trees for leaves in sets.values()]
    for _, equals in groupby(sorted(candidates, key=_count_rules), key=_count_rules):
        found += [search.judged(leaves, allowed) for leaves in equals]
        if any(each.gap <= allowed for each in found):
            break
    return min(found, key=lambda each: (float(f"{each.gap:.6g}"), len(each.lines)))


def _usual_formula(leaves: list[_Leaf]) -> ActionFormula:
    """The leaves' commonest formula, for the rule "otherwise". A tie goes to the simplest."""
    counts = Counter(leaf.formula for leaf in leaves)
    return min(counts, key=lambda each: (-counts[each], abs(each.slope), each.constant))


def _count_rules(leaves: list[_Leaf]) -> int:
    usual = _usual_formula(leaves)
    return 1 + sum(leaf.formula != usual for leaf in leaves)


class _RuleSearch:
    """Trees learn which formula is optimal where. Each is then cut back to every size."""

    def __init__(self, best: DecisionTable) -> None:
        self._best, self._names, columns = best, list[str](), []
        for name, part in best.parts.items():
            words = np.unique(part)[:MOST_LEAVES] if part.dtype.kind == "O" else ()
            self._names += [f"({name} is {word})" for word in words] or [name]
            columns += [part == word for word in words] or [part]
        self._cases = np.column_stack(columns).astype(float)
        self._is_whole = (self._cases == self._cases.round()).all(axis=0)
        self._legal = best.mdp.legal[best.rows.states]
        weights = best.visits + SHARE_OF_ALL_STATES / len(self._cases)
        self._rows, self._weights = _sample(weights, MOST_WEIGHED)
        formulas = list(self._formulas())
        losses = best.losses[self._rows]
        losses = np.minimum(losses, losses[np.isfinite(losses)].max() + 1)
        each = np.arange(len(losses))
        costs = np.column_stack([losses[each, self._actions(f, self._rows)] for f in formulas])
        self._known, self._costs = formulas, costs * self._weights[:, None]
        plain = np.array([formula.slope == 0 for formula in formulas])
        choices = [plain] if plain.all() else [plain, np.ones_like(plain)]
        self.trees = [self._cut_back(self._grown(costs, usable), usable) for usable in choices]

    def judged(self, leaves: list[_Leaf], allowed: float) -> PolicyRules:
        is_rounded = False
        actions = np.zeros(len(self._cases), dtype=np.int64)
        for bounds, formula in leaves:
            rows = np.flatnonzero(_within(self._cases, bounds))
            actions[rows] = self._actions(formula, rows)
            is_rounded |= bool((actions[rows] != self._named(formula, rows)).any())
        usual = _usual_formula(leaves)
        lines = [rule(self._conditions(at), self._words(f)) for at, f in leaves if f != usual]
        lines.append(f"{'otherwise' if lines else 'always'} {self._words(usual)}")
        return PolicyRules(self._best, actions, lines, allowed, is_rounded)

    def _formulas(self) -> Iterator[ActionFormula]:
        """The actions that are taken; and where they are amounts, those such as 15 - stock."""
        labels, actions = self._best.action_labels, self._best.rows.actions[self._rows]
        yield from map(ActionFormula, _commonest(actions, self._weights, 2 * MOST_LEAVES))
        if len(labels) < 5 or not labels[0].lstrip("-").isdigit():
            return
        acts = actions != _commonest(actions, self._weights, 1)[0]  # most often it does nothing
        for column in np.flatnonzero(self._is_whole).tolist():
            for slope in (-1, 1):
                constants = actions - slope * self._cases[self._rows, column].astype(np.int64)
                for constant in _commonest(constants[acts], self._weights[acts], MOST_FORMULAS):
                    yield ActionFormula(constant, slope, column)

    def _named(self, formula: ActionFormula, rows: np.ndarray) -> np.ndarray:
        return formula.constant + formula.slope * self._cases[rows, formula.column].astype(np.int64)

    def _actions(self, formula: ActionFormula, rows: np.ndarray) -> np.ndarray:
        """The legal action that is nearest to the formula's."""
        legal = self._legal[rows]
        actions = self._named(formula, rows).clip(0, legal.shape[1] - 1)
        wrong = ~legal[np.arange(len(rows)), actions]
        distances = np.abs(np.arange(legal.shape[1]) - actions[wrong, None])
        actions[wrong] = np.where(legal[wrong], distances, np.inf).argmin(axis=1)
        return actions

    def _grown(self, costs: np.ndarray, usable: np.ndarray) -> Tree:
        """Of the formulas that are best in a row, its label is the one that is best most often."""
        costs = np.where(usable, costs, np.inf)
        suits = costs == costs.min(axis=1, keepdims=True)
        labels = np.full(len(costs), -1)
        while (is_open := labels < 0).any():
            winner = (self._weights[is_open] @ suits[is_open]).argmax()
            labels[is_open & suits[:, winner]] = winner
        # The tree takes no weights, so each case is repeated by its share of the visits.
        repeats = _repeats(self._weights, CASES) + (len(labels) <= CASES)
        cases = self._cases[self._rows].repeat(repeats, axis=0)
        tree = C45(min_cases=1, confidence=None, max_depth=DEEPEST)
        return tree.fit(cases, labels.repeat(repeats)).tree_

    def _cut_back(self, tree: Tree, usable: np.ndarray) -> dict[int, list[_Leaf]]:
        """For each number of leaves, the subtree whose actions lose the least."""
        cases, bounds = self._cases[self._rows], {0: Bounds()}
        rows = {0: np.arange(len(cases))}
        order = [node for node, _ in tree.walk()]
        for node in filter(tree.children, order):
            column, cut = int(tree.column[node]), float(tree.threshold[node])
            low, high = bounds[node].get(column, (-np.inf, np.inf))
            for child, side in zip(tree.children(node), ((low, cut), (cut, high)), strict=True):
                bounds[child] = bounds[node] | {column: side}
                rows[child] = rows[node][_within(cases[rows[node]], {column: side})]
        options: dict[int, dict[int, tuple[float, list[_Leaf]]]] = {}
        for node in reversed(order):
            totals = np.where(usable, self._costs[rows[node]].sum(axis=0), np.inf)
            leaf = _Leaf(bounds[node], self._known[int(totals.argmin())])
            options[node] = own = {1: (float(totals.min()), [leaf])}
            if tree.children(node):
                left, right = (options.pop(child).values() for child in tree.children(node))
                for cost, leaves in ((a + b, x + y) for a, x in left for b, y in right):
                    if len(leaves) <= MOST_LEAVES and cost < own.get(len(leaves), (np.inf,))[0]:
                        own[len(leaves)] = cost, leaves
        return {count: leaves for count, (_, leaves) in options[0].items()}

    def _conditions(self, bounds: Bounds) -> list[str]:
        """In values that occur, so that "3.5 < x <= 4.5" reads "x = 4"."""
        conditions = []
        for column, side in bounds.items():
            name, levels = self._names[column], np.unique(self._cases[:, column])
            inside = levels[_within(levels[:, None], {0: side})]
            first, last = (f"{level:.15g}" for level in inside[[0, -1]])
            if len(inside) == 1:
                conditions.append(f"{name} = {first}")
            elif inside[0] == levels[0]:
                conditions.append(f"{name} <= {last}")
            elif inside[-1] == levels[-1]:
                conditions.append(f"{name} >= {first}")
            else:
                conditions.append(f"{first} <= {name} <= {last}")
        return conditions

    def _words(self, formula: ActionFormula) -> str:
        labels = self._best.action_labels
        if formula.slope == 0:
            label = labels[formula.constant]
            return label if label[:1].isalpha() else f"action {label}"
        constant, name = formula.constant + int(labels[0]), self._names[formula.column]
        if formula.slope < 0:
            return f"action {constant} - {name}"
        return f"action {name} {'-' if constant < 0 else '+'} {abs(constant)}".removesuffix(" + 0")


def _within(cases: np.ndarray, bounds: Bounds) -> np.ndarray:
    inside = np.ones(len(cases), dtype=bool)
    for column, (low, high) in bounds.items():
        inside &= (low < cases[:, column]) & (cases[:, column] <= high)
    return inside


def _commonest(values: np.ndarray, weights: np.ndarray, count: int) -> list[int]:
    levels, places = np.unique(values, return_inverse=True)
    totals = zip(np.bincount(places, weights).tolist(), levels.tolist(), strict=True)
    return [level for _, level in heapq.nlargest(count, totals)]


def _repeats(weights: np.ndarray, total: int) -> np.ndarray:
    """Whole numbers in proportion to the weights (systematic sampling)."""
    return np.diff(np.round(np.cumsum(weights) * total / weights.sum()), prepend=0).astype(int)


def _sample(weights: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """At most so many rows, and the weight that each stands for."""
    weights = weights if len(weights) <= most else 1.0 * _repeats(weights, most)
    return np.flatnonzero(weights), weights[weights > 0] / weights.sum()
