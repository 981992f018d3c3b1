"""From a table to the terms of a regression, and which of them can have no estimate."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.linalg import null_space
from scipy.optimize import linprog

from kancil.checks import unknown

NEGLIGIBLE = 1e-7  # for standardised columns
SCREENED_ROWS = 1000
INTERCEPT = "(intercept)"
MOST_CATEGORIES = 100


class DesignMatrix(NamedTuple):
    terms: pd.DataFrame  # the intercept, the numeric columns, and 0/1 columns for categories
    outcomes: np.ndarray  # 1 for the positive label, else 0
    positive: Any
    references: dict[str, Any]
    incomplete_rows: int


def read_design(
    X: pd.DataFrame | ArrayLike, y: ArrayLike, categorical: Sequence[Hashable], positive: object
) -> DesignMatrix:
    table = _as_table(X)
    categorical = [categorical] if isinstance(categorical, str) else categorical
    for name in categorical:
        if name not in table.columns:
            raise unknown("column", name, map(str, table.columns))
    if np.shape(y) != (len(table),):
        raise ValueError(f"y needs one label for each of {len(table)} rows, not {np.shape(y)}.")
    labels = np.asarray(y, dtype=object)
    if len(table) and (empty := table.columns[table.isna().all()].tolist()):
        raise ValueError(f"Column {empty[0]!r} is empty.")
    complete = table.notna().all(axis=1).to_numpy() & pd.notna(labels)
    table, labels = table[complete].infer_objects(), labels[complete]
    positive = _positive_label(labels, positive)

    terms, references = [(INTERCEPT, np.ones(len(table)))], {}
    for name, column in table.items():
        if name in categorical or not pd.api.types.is_numeric_dtype(column):
            reference, *others = _categories(column)
            references[str(name)] = reference
            # A lone category stays as a term, so that the report names it as constant.
            for category in others or [reference]:
                terms.append((f"{name} = {category}", (column == category).to_numpy(float)))
        else:
            terms.append((str(name), _finite(column)))
    names, columns = zip(*terms, strict=True)
    return DesignMatrix(
        pd.DataFrame(np.column_stack(columns), columns=names),
        (labels == positive).astype(float),
        positive,
        references,
        int((~complete).sum()),
    )


def _as_table(X: pd.DataFrame | ArrayLike) -> pd.DataFrame:
    table = pd.DataFrame(X)
    if not isinstance(X, pd.DataFrame | pd.Series | dict):
        table = table.add_prefix("x")
    if table.columns.has_duplicates:
        raise ValueError(f"Two columns are named {table.columns[table.columns.duplicated()][0]!r}.")
    return table


def _positive_label(labels: np.ndarray, positive: object) -> Any:
    classes = pd.Categorical(labels).categories.tolist()
    if len(classes) != 2:
        raise ValueError(
            f"A logistic report needs two different labels, and the {len(labels):,} complete rows "
            f"have {len(classes)}: {classes[:10]}."
        )
    if positive is not None and positive not in classes:
        raise ValueError(f"positive must be one of the labels {classes}, not {positive!r}.")
    return classes[1] if positive is None else positive


def _categories(column: pd.Series) -> list[Any]:
    categories = pd.Categorical(column).remove_unused_categories().categories.tolist()
    if len(categories) > MOST_CATEGORIES:
        raise ValueError(
            f"Column {column.name!r} has {len(categories):,} categories, and at most "
            f"{MOST_CATEGORIES} can be tested. Is it an ID, or numbers stored as text?"
        )
    return categories


def _finite(column: pd.Series) -> np.ndarray:
    values = column.to_numpy(float)
    if len(rows := column.index[np.isinf(values)]):
        raise ValueError(f"Column {column.name!r} is infinite in row {rows[0]}.")
    return values


def independent_columns(terms: np.ndarray) -> list[int]:
    """The columns that are not linear combinations of those before them."""
    triangle = np.asarray(np.linalg.qr(terms, mode="r"))  # the same dependencies, in fewer rows
    kept: list[int] = []
    for column in range(terms.shape[1]):
        if np.linalg.matrix_rank(triangle[:, [*kept, column]], rtol=NEGLIGIBLE) > len(kept):
            kept.append(column)
    return kept


def free_directions(terms: np.ndarray) -> np.ndarray:
    """As columns, the changes to the coefficients that alter the prediction for no row."""
    if len(terms) == 0:
        return np.eye(terms.shape[1])
    return null_space(np.linalg.qr(terms, mode="r"), rcond=NEGLIGIBLE)


def separated_rows(terms: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """The rows that are predicted with certainty as the coefficients run off to infinity.

    All of them is perfect separation, and some is quasi-complete separation.
    """
    signed = terms * (2 * outcomes - 1)[:, None]
    # Rows that overlap within a sample overlap in the whole table, so a separating direction
    # must leave them alone. Usually none does, which spares a large linear program.
    sample = signed[:: max(1, len(signed) // SCREENED_ROWS)]
    signed = signed @ free_directions(sample[~_can_be_positive(sample)])
    signed[np.abs(signed) < NEGLIGIBLE] = 0
    separated = signed.any(axis=1)
    if separated.any():
        separated[separated] = _can_be_positive(signed[separated])
    return separated


def _can_be_positive(rows: np.ndarray) -> np.ndarray:
    """The most rows with row · b > 0, for a direction b under which no row is negative.

    Maximises the sum of margins t, where rows · b >= t and 0 <= t <= 1.
    """
    distinct, position = np.unique(rows, axis=0, return_inverse=True)
    count, width = distinct.shape
    result = linprog(
        c=np.r_[np.zeros(width), -np.ones(count)],
        A_ub=sparse.hstack([sparse.csr_array(-distinct), sparse.eye_array(count)]),
        b_ub=np.zeros(count),
        bounds=[(None, None)] * width + [(0, 1)] * count,
    )
    if not result.success:
        raise ValueError(f"The check for separation failed: {result.message}")
    return (result.x[width:] > 0.5)[position.ravel()]
