"""ID3 and C4.5: what each node's tests would gain."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from kancil.components.mixed_columns import Column, show
from kancil.components.trees.estimators import C45, ID3, DecisionTree
from kancil.components.trees.growing import Visit
from kancil.components.trees.rules import branch_label
from kancil.components.trees.splits import entropy, gain_of
from kancil.components.trees.tree import Tree
from kancil.explaining import examples
from kancil.explaining.given import Data, Given, labels_as_words
from kancil.explaining.working import Sheet


def id3(
    page: Sheet,
    given: Given,
    case: Any = None,
    categorical: Any = None,
    bins: int = 5,
    max_depth: int | None = None,
) -> None:
    data = given.read(page, given.table(page, examples.TENNIS), case=case, categorical=categorical)
    _grow(page, data, ID3(bins, max_depth=max_depth))


def c45(
    page: Sheet,
    given: Given,
    case: Any = None,
    categorical: Any = None,
    min_cases: int = 1,
    confidence: float | None = None,
    max_depth: int | None = None,
) -> None:
    data = given.read(page, given.table(page, examples.TENNIS), case=case, categorical=categorical)
    _grow(page, data, C45(min_cases, confidence, max_depth))


def _grow(page: Sheet, data: Data, model: DecisionTree) -> None:
    tree, visits = model.growth(data.X, labels_as_words(data.y))
    formulas = [page("entropy_formula"), page("gain_formula"), page("ratio_formula")]
    is_c45 = isinstance(model, C45)
    is_binned = any(column.edges is not None for column in model.columns_)
    page.step(
        page("formulas"),
        [
            *formulas,
            page("c45_choice" if is_c45 else "id3_choice"),
            page("binned") * is_binned,
            page("missing_cells") * bool(data.X.isna().any(axis=None)),
        ],
    )
    paths = {0: list[str]()}
    for node, _ in tree.walk():
        for child in tree.children(node):
            paths[child] = [*paths[node], _branch(tree, model.columns_, node, child)]
        if tree.children(node) and page.has_room():
            _show_node(
                page, model, tree, node, visits[node], ", ".join(paths[node]) or page("root")
            )
    pruned = page("pruned") * (len(model.tree_.walk()) < len(tree.walk()))
    page.step(page("tree"), [pruned, *_drawn(page, model)])
    rules, answers = model.rules(), [model.rule_for(case) for _, case in data.cases.iterrows()]
    page.step(page("rules"), (_worded(page, rule) for rule in rules))
    if answers:
        page.step(
            page("prediction"),
            (
                f"{page.n(list(case))}: {_worded(page, rule)}"
                for case, rule in zip(data.cases.itertuples(index=False), answers, strict=True)
            ),
        )
    predictions = model.predict(data.cases).tolist() if answers else []
    page.conclude(
        rules=rules, gain=model.gain_, gain_ratio=model.gain_ratio_, predictions=predictions
    )


def _show_node(
    page: Sheet, model: DecisionTree, tree: Tree, node: int, visit: Visit, place: str
) -> None:
    counts, splits = tree.counts[node], visit.splits
    assert splits is not None
    shares = (f"{page.n(count)}/{page.n(counts.sum())}" for count in counts if count)
    lines = [
        f"{page('entropy')}(S) = {page.listed((f'-{p} log2({p})' for p in shares), ' ')} = "
        f"{page.n(entropy(counts))}"
    ]
    branches, scores = [], []
    for index, column in enumerate(model.columns_):
        if np.isnan(splits.gain[index]):
            continue
        cells = visit.cases[:, index]
        if not column.n_codes:
            _show_cuts(page, column.name, place, cells, visit, len(counts))
        is_chosen = index == tree.column[node]
        cut = tree.threshold[node] if is_chosen else splits.below[index]
        tallies = {
            name: np.bincount(visit.labels[rows], visit.weights[rows], len(counts))
            for name, rows in _outcomes(column, cells, cut)
        }
        branches += [
            [column.name, name, each.sum(), *each, entropy(each)] for name, each in tallies.items()
        ]
        known = np.sum(list(tallies.values()), axis=0)
        terms = (
            f"{page.n(each.sum())}/{page.n(known.sum())} × {page.n(entropy(each))}"
            for each in tallies.values()
        )
        working = f"{page.n(entropy(known))} - ({page.listed(terms, ' + ')})"
        if known.sum() < counts.sum() - 1e-9:
            working = f"{page.n(known.sum())}/{page.n(counts.sum())} × [{working}]"
        gain, information = splits.gain[index], splits.split_information[index]
        scores.append(
            [column.name, working, gain, information, gain / information, "←" * int(is_chosen)]
        )
    page.step(
        page("node", place=place),
        lines,
        [page("column"), page("value"), "n", *model.classes_, page("entropy")],
        branches,
    )
    header = [
        page("column"),
        page("working"),
        page("gain"),
        page("split_information"),
        page("gain_ratio"),
        "",
    ]
    average = page("average_gain", gain=np.nanmean(splits.gain)) * (
        isinstance(model, C45) and model.confidence is None
    )
    chosen = page("chosen_test", name=model.columns_[tree.column[node]].name)
    page.step(page("gains", place=place), [average, chosen], header, scores)


def _show_cuts(
    page: Sheet, name: str, place: str, cells: np.ndarray, visit: Visit, n_classes: int
) -> None:
    def row(cut: float) -> list[Any]:
        sides = np.array(
            [
                np.bincount(visit.labels[side], visit.weights[side], n_classes)
                for side in (cells <= cut, cells > cut)
            ]
        )
        return [cut, *map(page.n, sides), *gain_of(sides, visit.weights[np.isnan(cells)].sum())]

    header = [page("cut"), "n(≤)", "n(>)", page("gain"), page("split_information")]
    page.step(
        page("cuts", name=name, place=place),
        [page("best_cut")],
        header,
        map(row, np.unique(cells[~np.isnan(cells)])[:-1]),
    )


def _outcomes(column: Column, cells: np.ndarray, cut: float) -> Iterator[tuple[str, np.ndarray]]:
    if not column.n_codes:
        yield from (
            (f"<= {show(float(cut))}", cells <= cut),
            (f"> {show(float(cut))}", cells > cut),
        )
        return
    edges = column.edges or [np.inf]
    names = column.categories or [*(f"<= {show(edge)}" for edge in edges), f"> {show(edges[-1])}"]
    for code in np.unique(cells[~np.isnan(cells)]):
        yield show(names[int(code)]), cells == code


def _branch(tree: Tree, columns: list[Column], node: int, child: int) -> str:
    column = columns[tree.column[node]]
    sign = "= " * (column.categories is not None)
    return f"{column.name} {sign}{branch_label(tree, columns, node, child)}"


def _drawn(page: Sheet, model: DecisionTree) -> Iterator[str]:
    tree, above = model.tree_, {0: page("root")}
    for node, depth in tree.walk():
        above |= {
            child: _branch(tree, model.columns_, node, child) for child in tree.children(node)
        }
        counts = tree.counts[node]
        answer = (
            f": {model.classes_[counts.argmax()]} ({page.n(counts.max())}/{page.n(counts.sum())})"
        )
        if node or not tree.children(node):
            yield "|   " * (depth - 1) + above[node] + answer * (not tree.children(node))


def _worded(page: Sheet, rule: str) -> str:
    if rule.startswith("always "):
        return page("always", answer=rule.removeprefix("always "))
    conditions, _, answer = rule.removeprefix("if ").rpartition(" then ")
    return page("rule", conditions=conditions.replace(" and ", page("and")), answer=answer)
