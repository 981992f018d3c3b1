"""Nearest neighbours, least squares and the widest margin."""

import warnings
from typing import Any

import numpy as np
from scipy.optimize import linprog
from scipy.spatial.distance import cdist
from sklearn.svm import SVC

from kancil.checks import number, one_of, whole_number
from kancil.explaining import examples
from kancil.explaining.given import Data, Given, labels_as_words
from kancil.explaining.working import Sheet

METRICS = {"euclidean": "euclidean", "manhattan": "cityblock"}


def scaling(page: Sheet, data: Data, scale: Any) -> tuple[np.ndarray, np.ndarray]:
    """What to subtract from each column, and what to divide it by."""
    rows, scale = data.rows, "z-score" if scale is True else scale
    if not scale:
        return np.zeros(rows.shape[1]), np.ones(rows.shape[1])
    if one_of("scale", scale, ("z-score", "min-max")) == "z-score":
        centre, spread = rows.mean(axis=0), rows.std(axis=0)
    else:
        centre, spread = rows.min(axis=0), np.ptp(rows, axis=0)
    spread[np.ptp(rows, axis=0) == 0] = 1
    formulas = (
        f"{name}' = ({name} - {page.term(c)}) / {page.n(s)}"
        for name, c, s in zip(data.X, centre, spread, strict=True)
    )
    table = ([name, *row] for name, row in zip(data.names, (rows - centre) / spread, strict=True))
    page.step(
        page("scaling"),
        [page(scale), *formulas],
        [page("row"), *(f"{name}'" for name in data.X)],
        table,
    )
    return centre, spread


def distance_working(page: Sheet, one: np.ndarray, other: np.ndarray, metric: str) -> str:
    pairs = (f"{page.n(a)} - {page.term(b)}" for a, b in zip(one, other, strict=True))
    if metric == "manhattan":
        return page.listed((f"|{pair}|" for pair in pairs), " + ")
    return f"√({page.listed((f'({pair})²' for pair in pairs), ' + ')})"


def knn(
    page: Sheet,
    given: Given,
    case: Any = None,
    k: int = 3,
    metric: str = "euclidean",
    weights: str = "uniform",
    scale: Any = False,
) -> None:
    data = given.read(page, given.table(page, examples.CLASSES), numeric=True, case=case)
    k, metric = whole_number("k", k, 1, len(data.y)), one_of("metric", metric, METRICS)
    one_of("weights", weights, ("uniform", "distance"))
    if data.cases.empty:
        raise ValueError(
            f"Give the case to classify, with --case and a value for each of {', '.join(data.X)}."
        )
    centre, spread = scaling(page, data, scale)
    rows, labels, answers = (data.rows - centre) / spread, labels_as_words(data.y), []
    for case in data.cases.to_numpy(dtype=float):
        point = (case - centre) / spread
        distances = cdist(rows, point[None], METRICS[metric])[:, 0]
        rounded = np.round(distances / (distances.max() or 1), 12)  # so that a tie is a tie
        order = rounded.argsort(kind="stable")
        near, votes = order[:k], np.ones(k)
        if weights == "distance":
            votes = (
                1.0 * (distances[near] == 0) if not distances[near].all() else 1 / distances[near]
            )
        classes, codes = np.unique(labels[near], return_inverse=True)
        totals = np.bincount(codes, votes)
        answers.append(str(classes[totals.argmax()]))
        if not page.has_room():
            continue
        table = (
            [
                rank,
                data.names[i],
                distance_working(page, rows[i], point, metric),
                distances[i],
                labels[i],
                "←" * (rank <= k),
            ]
            for rank, i in enumerate(order, 1)
        )
        is_tied = k < len(order) and rounded[order[k - 1]] == rounded[order[k]]
        header = [
            page("rank"),
            page("row"),
            page("working"),
            page("distance"),
            data.label,
            f"k = {k}",
        ]
        page.step(page("case", case=case), [page("tied_neighbours") * bool(is_tied)], header, table)
        lines = [
            page("weighted_vote") * (weights == "distance"),
            page(
                "tied_answer" if np.isclose(totals, totals.max()).sum() > 1 else "answer",
                answer=answers[-1],
            ),
        ]
        if data.y.dtype.kind == "f":
            lines.append(page("as_regression", mean=np.average(data.y[near], weights=votes)))
        page.step(
            page("vote"), lines, [data.label, page("vote")], zip(classes, totals, strict=True)
        )
    page.conclude(predictions=answers)


def linear(page: Sheet, given: Given, case: Any = None) -> None:
    data = given.read(page, given.table(page, examples.LINE), numeric=True, case=case)
    if data.y.dtype.kind != "f":
        raise ValueError(f"Regression predicts numbers, and the column {data.label} holds words.")
    rows, y, names, n = data.rows, data.y, list(data.X), len(data.y)
    centre, spread = rows.mean(axis=0), rows.std(axis=0)
    slopes, _, rank, _ = np.linalg.lstsq(
        (rows - centre) / np.where(spread > 0, spread, 1), y - y.mean(), rcond=1e-10
    )
    if rank < len(names) or not np.ptp(rows, axis=0).all():
        raise ValueError(
            "No single line fits best: a column is constant or follows from the others, or there "
            "are too few rows."
        )
    b = np.append(y.mean() - (slopes / spread) @ centre, slopes / spread)
    terms = dict(zip([*names, data.label], [*rows.T, y], strict=True))
    for i, name in enumerate(names[: page.most_columns]):
        terms |= {
            f"{name}²" if other == name else f"{name}·{other}": terms[name] * terms[other]
            for other in [*names[i:], data.label]
        }
    table = np.column_stack(list(terms.values()))
    page.step(
        page("products"),
        [],
        [page("row"), *terms],
        ([name, *row] for name, row in zip(data.names, table, strict=True)),
    )
    page.step(page("sums"), [], ["n", *(f"Σ {name}" for name in terms)], [[n, *table.sum(axis=0)]])
    design, symbols = np.column_stack([np.ones(n), rows]), [f"b{i}" for i in range(len(b))]
    lines = [page("normal_equations")]
    for left, right in zip(design.T @ design, design.T @ y, strict=True):
        parts = (f"{page.term(a)} {symbol}" for a, symbol in zip(left, symbols, strict=True))
        lines.append(f"{page.listed(parts, ' + ')} = {page.n(right)}")
    if len(names) == 1:
        sx, sy, sxx, sxy = map(page.term, table.sum(axis=0))
        lines += [
            f"b1 = (n Σxy - Σx Σy) / (n Σx² - (Σx)²) = ({n} × {sxy} - {sx} × {sy}) / ({n} × {sxx} "
            f"- {sx}²) = {page.n(b[1])}"
        ]
        lines += [
            f"b0 = (Σy - b1 Σx) / n = ({sy} - {page.term(b[1])} × {sx}) / {n} = {page.n(b[0])}"
        ]
    page.step(
        page("coefficients"),
        lines,
        ["", page("column"), page("value")],
        zip(symbols, ["1", *names], b, strict=True),
    )
    errors, total = y - design @ b, ((y - y.mean()) ** 2).sum()
    lines = [
        f"{data.label} = {_line(page, b[1:], names, b[0])}",
        f"Σe² = {page.n(errors @ errors)}",
    ]
    lines += (
        [
            f"R² = 1 - {page.n(errors @ errors)} / {page.n(total)} = "
            f"{page.n(1 - errors @ errors / total)}"
        ]
        if total
        else []
    )
    page.step(
        page("fit"),
        lines,
        [page("row"), data.label, page("prediction"), "e", "e²"],
        zip(data.names, y, design @ b, errors, errors**2, strict=True),
    )
    page.conclude(intercept=b[0], slopes=b[1:], predictions=_predict(page, data, b[1:], b[0]))


def svm(
    page: Sheet, given: Given, case: Any = None, C: float | None = None, scale: Any = False
) -> None:
    data = given.read(page, given.table(page, examples.CLASSES), numeric=True, case=case)
    values, first, codes = np.unique(data.y, return_index=True, return_inverse=True)
    if len(values) != 2:
        raise ValueError(
            f"The working is for two classes, and the column {data.label} has {len(values)}."
        )
    (centre, spread), classes = scaling(page, data, scale), labels_as_words(data.y)[first]
    rows, t = (data.rows - centre) / spread, 2.0 * codes - 1
    price = number("C", C, 1e-9) if C is not None else np.inf if _is_separable(rows, t) else 1.0
    alphas, w, b = _widest_margin(rows, t, price)
    weights, bias = w / spread, b - (w / spread) @ centre
    lines = [page("targets", off=classes[0], low=-1, on=classes[1]), page("svm_formula")]
    lines.append(page("hard_margin") if price == np.inf else page("soft_margin", C=price))
    table = zip(
        data.names, t, alphas, t * (rows @ w + b), np.where(alphas > 0, "←", ""), strict=True
    )
    page.step(
        page("support_vectors"),
        lines,
        [page("row"), "t", "α", "t (w·x + b)", page("support_vector")],
        table,
    )
    terms = (
        f"{page.n(alphas[i])} × {page.term(t[i])} × {page.n(rows[i])}"
        for i in np.flatnonzero(alphas)
    )
    margin = 2 / np.linalg.norm(weights) if weights.any() else np.inf
    lines = [
        f"w = Σ α t x = {page.listed(terms, ' + ')} = {page.n(w)}",
        f"b = {page.n(b)}",
        page("in_own_units") * bool(scale),
    ]
    lines += [
        f"f = {_line(page, weights, list(data.X), bias)}",
        page("margin", length=np.linalg.norm(weights), margin=margin, half=margin / 2),
    ]
    page.step(page("weights"), lines)
    predictions = classes[1 * (_predict(page, data, weights, bias, classes) > 0)]
    page.conclude(weights=weights, bias=bias, margin=margin, alphas=alphas, predictions=predictions)


def _is_separable(rows: np.ndarray, t: np.ndarray) -> bool:
    scaled = (rows - rows.mean(axis=0)) / np.where(
        np.ptp(rows, axis=0) > 0, np.ptp(rows, axis=0), 1
    )
    sides = t[:, None] * np.column_stack([scaled, np.ones(len(t))])
    return (
        linprog(np.zeros(sides.shape[1]), -sides, -np.ones(len(t)), bounds=(None, None)).status == 0
    )


def _widest_margin(
    rows: np.ndarray, t: np.ndarray, price: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """LIBSVM finds the support vectors, in float32. Their equations are then solved again."""
    middle, size = rows.mean(axis=0), np.abs(rows - rows.mean(axis=0)).max() or 1.0
    x, limit = (rows - middle) / size, min(price * size**2, 1e15)
    with warnings.catch_warnings(action="ignore"):
        model = SVC(kernel="linear", C=limit, tol=1e-7, max_iter=1_000_000).fit(x, t)
    alphas, b = np.zeros(len(t)), float(model.intercept_[0])
    alphas[model.support_] = np.abs(model.dual_coef_[0])
    alphas[alphas < 1e-6 * alphas.max()] = 0
    if (free := np.flatnonzero((alphas > 0) & (alphas < limit * (1 - 1e-9)))).size:
        system = np.block([[x[free] @ x[free].T * t[free], np.ones((len(free), 1))], [t[free], 0]])
        misses = np.append(t[free] - x[free] @ (alphas * t @ x) - b, -alphas @ t)
        *changes, shift = np.linalg.lstsq(system, misses, rcond=None)[0]
        alphas[free], b = alphas[free] + changes, b + shift
    w = alphas * t @ x
    margins = t * (x @ w + b)
    is_wrong = ((margins < 1 - 1e-5) & (alphas < limit * (1 - 1e-9))) | (
        (margins > 1 + 1e-5) & (alphas > 0)
    )
    if is_wrong.any() or alphas.min() < 0 or alphas.max() > limit * (1 + 1e-6):
        raise ValueError(
            "The margin cannot be found to six digits, as when columns differ greatly in size. "
            "Set scale=true, or a smaller C."
        )
    w[np.abs(w) < 1e-10 * np.abs(w).max()] = 0
    return alphas / size**2, w / size, round(float(b - w @ middle / size), 10)


def _line(page: Sheet, weights: np.ndarray, names: list[str], bias: float) -> str:
    terms = (f"{page.term(weight)} × {name}" for weight, name in zip(weights, names, strict=True))
    return f"{page.listed(terms, ' + ')} + {page.term(bias)}"


def _predict(
    page: Sheet, data: Data, weights: np.ndarray, bias: float, classes: Any = None
) -> np.ndarray:
    cases = data.cases.to_numpy(dtype=float)
    values = cases @ weights + bias
    lines = (
        f"{_line(page, weights, list(map(page.term, case)), bias)} = {page.n(value)}"
        + ("" if classes is None else f" → {classes[int(value > 0)]}")
        for case, value in zip(cases, values, strict=True)
    )
    if len(cases):
        page.step(page("prediction"), lines)
    return values
