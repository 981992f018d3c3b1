"""k-means, fuzzy c-means and agglomerative clustering, round by round."""

from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from kancil.checks import number, one_of, whole_number
from kancil.components.clusters.agglomerative import LINKAGES
from kancil.components.clusters.fuzzy import memberships as memberships_from
from kancil.components.clusters.fuzzy import weighted_centres
from kancil.components.clusters.kmeans import MOST_ROUNDS, lloyd
from kancil.explaining import examples
from kancil.explaining.geometry import METRICS, distance_working, scaling
from kancil.explaining.given import Data, Given, column_of, names_in, numbers_in
from kancil.explaining.working import Sheet
from kancil.tables.table import Table
from kancil.tables.text import key

MOST_MERGED = 1_000


def kmeans(
    page: Sheet,
    given: Given,
    k: int | None = None,
    centres: Any = None,
    rows: Any = None,
    groups: Any = None,
    metric: str = "euclidean",
    iterations: int = MOST_ROUNDS,
    scale: Any = False,
) -> None:
    table = given.table(page, examples.POINTS)
    apart = _columns_named(table, groups)
    data = given.read(page, table, has_label=False, numeric=True, apart=apart)
    (shift, spread), metric = scaling(page, data, scale), one_of("metric", metric, METRICS)
    points, labels = (data.rows - shift) / spread, None
    _only_one(centres=centres, rows=rows, groups=groups)
    if groups is None:
        start = (_first_centres(data, k, centres, rows) - shift) / spread
    else:
        cells = column_of(table, apart[0]) if apart else pd.Series(names_in(groups))
        if len(cells) != len(points) or cells.isna().any():
            raise ValueError(
                f"groups needs a group for each of the {len(points)} rows, or a column's name."
            )
        labels = np.unique(cells, return_inverse=True)[1]
        start = np.array([points[labels == each].mean(axis=0) for each in range(labels.max() + 1)])
    names = _cluster_names(len(start), k)
    _show_centres(
        page,
        data,
        page("first_centres"),
        [page("first_rows") * (centres is rows is groups is None)],
        start,
        labels,
    )
    for count, (distances, new_labels, moved) in enumerate(
        islice(lloyd(points, start, METRICS[metric]), whole_number("iterations", iterations, 1)), 1
    ):
        objective, is_settled = (
            ((points - moved[new_labels]) ** 2).sum(),
            labels is not None and np.array_equal(labels, new_labels),
        )
        if page.has_room():
            sample = (
                f"d({data.names[-1]}, C1) = "
                f"{distance_working(page, points[-1], start[0], metric)} = "
                f"{page.n(distances[-1, 0])}"
            )
            is_tied = (
                np.isclose(distances, distances.min(axis=1, keepdims=True), rtol=1e-12, atol=0).sum(
                    axis=1
                )
                > 1
            ).any()
            shown = (
                [name, *row, names[label]]
                for name, row, label in zip(data.names, distances, new_labels, strict=True)
            )
            page.step(
                page("distances_in", count=count),
                [sample, page("tied_centres") * bool(is_tied)],
                [page("row"), *names, page("cluster")],
                shown,
            )
            before = ((points - start[new_labels]) ** 2).sum()
            lines = [
                page("mean_formula"),
                page("empty_cluster") * (len(set(new_labels)) < len(names)),
                page("sse", before=before, after=objective),
            ]
            _show_centres(page, data, page("centres_in", count=count), lines, moved, new_labels)
        start, labels = moved, new_labels
        if is_settled:
            break
    _show_centres(
        page,
        data,
        page("result"),
        [page("settled" if is_settled else "stopped", count=count)],
        start,
        labels,
    )
    page.conclude(centres=start, clusters=new_labels + 1, objective=objective, iterations=count)


def fuzzy_c_means(
    page: Sheet,
    given: Given,
    k: int | None = None,
    memberships: Any = None,
    centres: Any = None,
    rows: Any = None,
    m: float = 2,
    tolerance: float = 1e-5,
    iterations: int = 100,
    scale: Any = False,
) -> None:
    table = given.table(page, examples.POINTS)
    apart = _columns_named(table, memberships)
    data = given.read(page, table, has_label=False, numeric=True, apart=apart)
    (shift, spread), m, tolerance = (
        scaling(page, data, scale),
        number("m", m, 1.001),
        number("tolerance", tolerance, 0),
    )
    points, lines = (data.rows - shift) / spread, []
    _only_one(centres=centres, rows=rows, memberships=memberships)
    if memberships is None:
        start = (_first_centres(data, k, centres, rows) - shift) / spread
        _show_centres(
            page,
            data,
            page("first_centres"),
            [page("first_rows") * (centres is rows is None)],
            start,
        )
        u = memberships_from(cdist(start, points, "sqeuclidean"), m)
    else:
        u = (
            np.array([column_of(table, each, True) for each in apart])
            if apart
            else numbers_in("memberships", memberships)
        )
        if not apart and len(u) == len(points):
            u = u.T
        if (
            u.shape[1] != len(points)
            or u.min() < 0
            or not (u.sum(axis=0).all() and u.sum(axis=1).all())
        ):
            raise ValueError(
                f"memberships needs {len(points)} rows, each with a share of at least 0 for each "
                "cluster."
            )
        lines = [page("not_summing")] * (not np.allclose(u.sum(axis=0), 1))
    names, before = _cluster_names(len(u), k), 0.0
    page.step(
        page("first_memberships"),
        [*lines, page("fuzzy_formulas", m=m)],
        [page("row"), *names],
        _by_row(data, u),
    )
    for count in range(1, whole_number("iterations", iterations, 1, 10_000) + 1):
        centres = weighted_centres(u, m, points)
        squares = cdist(centres, points, "sqeuclidean")
        objective, new_u = float((u**m * squares).sum()), memberships_from(squares, m)
        if page.has_room():
            sums = (
                f"{name} = {page.n(w @ points)} / {page.n(w.sum())} = {page.n(v)}"
                for name, w, v in zip(names, u**m, centres, strict=True)
            )
            page.step(
                page("centres_in", count=count),
                sums,
                [page("row"), *(f"u^m {name}" for name in names)],
                _by_row(data, u**m),
            )
            header = [page("row"), *(f"{part} {name}" for part in ("d²", "u") for name in names)]
            page.step(
                page("memberships_in", count=count),
                [page("objective", value=objective, change=abs(objective - before))],
                header,
                _by_row(data, np.vstack([squares, new_u])),
            )
        is_settled, u, before = abs(objective - before) < tolerance, new_u, objective
        if is_settled:
            break
    lines = [
        page("converged" if is_settled else "stopped", count=count),
        f"J = {page.n(objective)}",
    ]
    _show_centres(page, data, page("result"), lines, centres, u.argmax(axis=0))
    page.conclude(
        centres=centres,
        memberships=u.T,
        clusters=u.argmax(axis=0) + 1,
        objective=objective,
        iterations=count,
    )


def agglomerative(
    page: Sheet,
    given: Given,
    linkage: str = "single",
    metric: str = "euclidean",
    k: int = 1,
    scale: Any = False,
) -> None:
    table, linkage = given.table(page, examples.POINTS), one_of("linkage", linkage, LINKAGES)
    if len(table.cells) > MOST_MERGED:
        raise ValueError(
            f"{table.source} has too many rows to merge one by one. The limit is {MOST_MERGED:,}."
        )
    if found := _distance_matrix(table):
        names, d = found
    else:
        data = given.read(page, table, has_label=False, numeric=True)
        shift, spread = scaling(page, data, scale)
        points = (data.rows - shift) / spread
        names, d = data.names, cdist(points, points, METRICS[one_of("metric", metric, METRICS)])
    groups, heights, merges = [[name] for name in names], [], []

    def show(title: str, lines: list[str]) -> None:
        labels = [page.n(group) if len(group) > 1 else group[0] for group in groups]
        page.step(
            title,
            lines,
            ["", *labels],
            ([label, *row] for label, row in zip(labels, d, strict=True)),
        )

    show(page("distance_matrix"), [page("given_distances") * bool(found), page(linkage)])
    for count in range(1, len(names) - whole_number("k", k, 1, len(names)) + 1):
        apart = np.where(np.tri(len(d), dtype=bool), np.inf, d)
        closest = np.argwhere(apart <= apart.min() * (1 + 1e-12))
        i, j = closest[0]
        merges.append([count, page.n(groups[i]), page.n(groups[j]), d[i, j]])
        heights.append(float(d[i, j]))
        d[i] = d[:, i] = _joined(d, i, j, np.array(list(map(len, groups))), linkage)
        d[i, i], groups[i] = 0, groups[i] + groups.pop(j)
        d = np.delete(np.delete(d, j, axis=0), j, axis=1)
        if len(groups) > 1 and page.has_room():
            _, one, other, height = merges[-1]
            show(
                page("merge", count=count),
                [
                    page("merged", one=one, other=other, distance=height),
                    page("tied_pairs") * (len(closest) > 1),
                ],
            )
    page.step(
        page("result"),
        map(page.n, groups),
        ["", page("cluster"), page("cluster"), page("distance")],
        merges,
    )
    page.conclude(heights=heights, clusters=groups)


def _joined(d: np.ndarray, i: int, j: int, sizes: np.ndarray, linkage: str) -> np.ndarray:
    """The distances from the union of clusters i and j, by Lance and Williams's formulas."""
    if linkage in ("single", "complete"):
        return (np.minimum if linkage == "single" else np.maximum)(d[i], d[j])
    if linkage == "average":
        return (sizes[i] * d[i] + sizes[j] * d[j]) / (sizes[i] + sizes[j])
    squares = (sizes + sizes[i]) * d[i] ** 2 + (sizes + sizes[j]) * d[j] ** 2 - sizes * d[i, j] ** 2
    return np.sqrt(squares.clip(0) / (sizes + sizes[i] + sizes[j]))


def _distance_matrix(table: Table) -> tuple[list[str], np.ndarray] | None:
    """If the header repeats the names in the first column. One triangle is enough."""
    first, *headers = table.cells
    if list(map(key, headers)) != list(map(key, table.cells[first])):
        return None
    d = np.column_stack(
        [
            column_of(table, each).map(lambda x: x if isinstance(x, float) else np.nan)
            for each in headers
        ]
    ).astype(float)
    d = np.where(np.isnan(d), d.T, d)
    np.fill_diagonal(d, 0)
    if (faults := np.argwhere(~(d >= 0) | (d != d.T))).size:
        row, column = faults[0]
        raise table.error(
            table.cells.index[row],
            headers[column],
            "must be a distance, the same in both directions.",
        )
    return [each.strip() for each in headers], d


def _columns_named(table: Table, given: Any) -> list[str]:
    is_words = isinstance(given, str | list | tuple) and all(
        isinstance(each, str) for each in given
    )
    names = names_in(given) if is_words else []
    return [table.find(name) for name in names] if all(map(table.has, names)) else []


def _only_one(**starts: Any) -> None:
    if sum(start is not None for start in starts.values()) > 1:
        raise ValueError(f"Give only one of {', '.join(starts)}.")


def _first_centres(data: Data, k: int | None, centres: Any, rows: Any) -> np.ndarray:
    if centres is not None:
        return numbers_in("centres", centres, data.X.shape[1])
    if rows is None:
        distinct = data.X.drop_duplicates().to_numpy(dtype=float)
        return distinct[: whole_number("k", 2 if k is None else k, 1, len(distinct))]
    places = {key(str(count)): count - 1 for count in range(1, len(data.names) + 1)}
    places |= {key(name): place for place, name in enumerate(data.names)}
    return data.rows[[places[one_of("row", key(name), places)] for name in names_in(rows)]]


def _cluster_names(count: int, k: int | None) -> list[str]:
    if k not in (None, count):
        raise ValueError(f"k is {k}, but the starting values are for {count} clusters.")
    return [f"C{number}" for number in range(1, count + 1)]


def _by_row(data: Data, columns: np.ndarray) -> Any:
    return ([name, *row] for name, row in zip(data.names, columns.T, strict=True))


def _show_centres(
    page: Sheet,
    data: Data,
    title: str,
    lines: list[str],
    centres: np.ndarray,
    labels: np.ndarray | None = None,
) -> None:
    members = [] if labels is None else [page("members")]
    rows = (
        [f"C{i + 1}", *centre, *(page.listed(np.array(data.names)[labels == i]) for _ in members)]
        for i, centre in enumerate(centres)
    )
    page.step(title, lines, [page("cluster"), *data.X, *members], rows)
