"""Why a model gave each applicant that probability, in words."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from kancil.applicants.models import probabilities
from kancil.components.mixed_columns import show
from kancil.components.naive_bayes import NaiveBayes
from kancil.components.trees.estimators import DecisionTree
from kancil.components.trees.rules import case_conditions
from kancil.components.trees.tree import NO_BRANCH, Tree

MOST_COLUMNS_NAMED = 3
LARGEST_FACTOR = 1000


def reasons(model: Any, cases: pd.DataFrame, past: pd.DataFrame, positive: str) -> np.ndarray:
    """One text a case. `past` is what the model learned from."""
    if isinstance(model, DecisionTree):
        return _from_rules(model, cases, positive)
    if isinstance(model, NaiveBayes):
        return _from_likelihoods(model, cases) + _unknown_cells(cases, past)
    return _from_typical_values(model, cases, past) + _unknown_cells(cases, past)


def how_to_read(model: Any) -> str:
    if isinstance(model, DecisionTree):
        return "A reason is the tree's rule for the applicant, and the past cases that it covers."
    if isinstance(model, NaiveBayes):
        return (
            f"Everyone starts from the past rate, {model.class_prior_[1]:.0%}. Each column then "
            "multiplies (×) or divides (÷) the odds. A reason names the strongest, up to three."
        )
    return (
        "A reason names up to three columns, and how many percentage points each adds or takes "
        "away compared with a typical past value: the median, or the commonest word."
    )


def _from_likelihoods(model: NaiveBayes, cases: pd.DataFrame) -> np.ndarray:
    likelihoods = [
        tally.log_likelihood(codes)
        for tally, codes in zip(model.tallies_, _codes(model, cases).T, strict=True)
    ]
    log_ratios = np.column_stack([each[:, 1] - each[:, 0] for each in likelihoods])
    factors = np.exp(np.minimum(np.abs(log_ratios), np.log(2 * LARGEST_FACTOR)))
    factors = np.where(factors < 10, factors.round(2), factors.round())

    def amount(_: str, factor: float) -> str:
        size = f"{abs(factor):g}" if abs(factor) <= LARGEST_FACTOR else f"{LARGEST_FACTOR} or more"
        return f"odds {'×' if factor > 0 else '÷'}{size}"

    effects = np.where(factors > 1, np.copysign(factors, log_ratios), 0)
    return _for_and_against(cases, effects, amount, "No column changes the past rate.")


def _from_typical_values(model: Any, cases: pd.DataFrame, past: pd.DataFrame) -> np.ndarray:
    """A value's effect is the mean of taking it from its case and giving it to a typical one.

    Taking it away alone would show nothing where two bad values each suffice for a no.
    """
    typical = {str(name): _typical(cells) for name, cells in past.items()}
    typical_cases = pd.DataFrame(typical, cases.index).astype(cases.dtypes)
    own, usual = probabilities(model, cases), probabilities(model, typical_cases.iloc[:1])
    points = np.zeros(cases.shape)
    for position, name in enumerate(typical):
        taken, given = cases.copy(), typical_cases.copy()
        taken[name], given[name] = typical_cases[name], cases[name]
        lost, gained = own - probabilities(model, taken), probabilities(model, given) - usual
        points[:, position] = (100 * (lost + gained) / 2).round(1)

    def amount(name: str, change: float) -> str:
        return f"{change:+g} points compared with {show(typical[name])}"

    nothing = "No column alone makes a difference, compared with its typical value."
    return _for_and_against(cases, np.where(cases.isna(), 0, points), amount, nothing)


def _typical(cells: pd.Series) -> Any:
    if cells.isna().all():  # a sample of the history can miss a column's few values
        return np.nan
    return cells.median() if cells.dtype.kind == "f" else cells.mode().iloc[0]


def _for_and_against(
    cases: pd.DataFrame, effects: np.ndarray, amount: Callable[[str, float], str], nothing: str
) -> np.ndarray:
    """Each case's largest effects, the positive ones and then the negative ones."""
    strongest = np.argsort(-np.abs(effects), axis=1, kind="stable")[:, :MOST_COLUMNS_NAMED]
    sides = np.full((len(cases), 2), "", dtype=object)
    for chosen in strongest.T:
        for position, name in enumerate(cases.columns):
            rows = np.flatnonzero((chosen == position) & (effects[:, position] != 0))
            effect = effects[rows, position]
            values = _worded(cases[name].to_numpy()[rows], show)
            amounts = _worded(effect, partial(amount, name))
            side = (effect < 0).astype(int)
            sides[rows, side] = _listed(
                sides[rows, side], f"{name} = " + values + " (" + amounts + ")"
            )
    text = _sentences("For", sides[:, 0]) + _sentences("Against", sides[:, 1])
    return np.array([each.lstrip() or nothing for each in text], dtype=object)


def _unknown_cells(cases: pd.DataFrame, past: pd.DataFrame) -> np.ndarray:
    blank, unseen = np.full((2, len(cases)), "", dtype=object)
    for name, cells in cases.items():
        rows = cells.isna().to_numpy()
        blank[rows] = _listed(blank[rows], str(name))
        if cells.dtype.kind != "f":
            rows = ~rows & ~cells.isin(past[name].unique()).to_numpy()
            unseen[rows] = _listed(unseen[rows], f"{name} = " + _worded(cells[rows], show))
    return _sentences("Blank", blank) + _sentences("Not in the history", unseen)


def _from_rules(model: DecisionTree, cases: pd.DataFrame, positive: str) -> np.ndarray:
    tree, codes, cells = model.tree_, _codes(model, cases), cases.to_numpy(object)
    texts = np.empty(len(cases), dtype=object)
    for node, rows in _stopping_places(tree, codes, cells):
        conditions = case_conditions(tree, model.columns_, list(cells[rows[0]]), codes[rows[0]])
        if tree.children(node) and np.isnan(codes[rows[0], tree.column[node]]):
            evidence = "the branches below are averaged"
        else:
            good, total = tree.counts[node, 1], tree.counts[node].sum()
            evidence = f"{positive} in {show(good.round(1))} of {show(total.round(1))} past cases"
        texts[rows] = f"Rule: {' and '.join(conditions) or 'the same for everyone'} ({evidence})."
    return texts


def _stopping_places(
    tree: Tree, codes: np.ndarray, cells: np.ndarray
) -> Iterator[tuple[int, np.ndarray]]:
    """Groups of rows with one rule: those at a leaf, or stopped by the same unknown value."""
    waiting = [(0, np.arange(len(codes)))]
    while waiting:
        node, rows = waiting.pop()
        if not tree.children(node):
            yield node, rows
            continue
        tested = tree.column[node]
        values, positions = np.unique(codes[rows, tested], return_inverse=True)
        children = np.array([tree.child_for(node, value) for value in values])[positions]
        waiting += [(c, rows[children == c]) for c in np.unique(children) if c != NO_BRANCH]
        stopped = rows[children == NO_BRANCH]
        if len(stopped):
            for _, alike in pd.Series(stopped).groupby(pd.factorize(cells[stopped, tested])[0]):
                yield node, alike.to_numpy()


def _codes(model: NaiveBayes | DecisionTree, cases: pd.DataFrame) -> np.ndarray:
    return np.column_stack([each.encode(cases[each.name].to_numpy()) for each in model.columns_])


def _worded(values: Any, word: Callable[[Any], str]) -> np.ndarray:
    """Words each different value once, however many rows hold it."""
    positions, different = pd.factorize(values)
    return np.array([word(value) for value in different], dtype=object)[positions]


def _listed(lists: np.ndarray, items: np.ndarray | str) -> np.ndarray:
    return np.where(lists == "", lists, lists + ", ") + items


def _sentences(title: str, lists: np.ndarray) -> np.ndarray:
    return np.where(lists == "", lists, f" {title}: " + lists + ".")
