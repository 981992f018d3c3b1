"""Tables of numbers, words and missing cells, turned into one array of floats.

A number stays itself, a category becomes its position in its column's list, and a missing cell
becomes NaN.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from kancil.checks import one_of, whole_number
from kancil.components.base import ProbabilisticClassifier, has_fitted_shape

UNSEEN = -1
"""The code of a category that was not in the training data."""

_CATEGORICAL_DTYPES = ("category", "bool", "boolean", "str", "string")


@dataclass
class Column:
    """A column of numbers, of `categories`, or of numbers cut into bins at `edges`."""

    name: str
    categories: list[float | str] | None = None
    edges: list[float] | None = None

    @property
    def n_codes(self) -> int:
        """How many categories or bins there are: 0 for plain numbers."""
        return len(self.categories or ()) if self.edges is None else len(self.edges) + 1

    def add_categories(self, cells: np.ndarray) -> None:
        """New categories go last, so that the old ones keep their codes."""
        if self.categories is not None:
            new: set[Any] = set(map(_category, cells)) - {None, *self.categories}
            self.categories += sorted(new, key=lambda each: (isinstance(each, str), each))

    def encode(self, cells: np.ndarray) -> np.ndarray:
        if self.categories is not None:
            codes: dict[Any, float] = {each: code for code, each in enumerate(self.categories)}
            codes[None] = np.nan
            return np.array([codes.get(_category(cell), UNSEEN) for cell in cells], dtype=float)
        numbers = self._numbers(cells)
        if self.edges is None:
            return numbers
        return np.where(np.isnan(numbers), np.nan, np.searchsorted(self.edges, numbers))

    def _numbers(self, cells: np.ndarray) -> np.ndarray:
        if cells.dtype.kind not in "biuf":
            values = [_category(cell) for cell in cells]
            for row, value in enumerate(values):
                if isinstance(value, str):
                    raise ValueError(
                        f"Column {self.name!r} holds numbers, but row {row} (counting from 0) has "
                        f"{value!r}. If its values are categories, name it in categorical=."
                    )
            cells = np.array(values, dtype=float)
        if np.isinf(cells).any():
            row = np.isinf(cells).argmax()
            raise ValueError(f"Column {self.name!r} has infinity in row {row} (counting from 0).")
        return cells.astype(float)


def show(value: object) -> str:
    """A value as people write it: 3, not 3.0."""
    return f"{value:.12g}" if isinstance(value, float) else str(value)


class MixedColumnsClassifier(ProbabilisticClassifier, BaseEstimator):
    """What the trees and naive Bayes share: reading X and y."""

    categorical: Sequence[str | int] | None
    columns_: list[Column]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _read_training(self, X: Any, y: Any, reset: bool) -> tuple[list[np.ndarray], np.ndarray]:
        """The cells of each column and the labels. Sets or extends `columns_`."""
        if reset:  # if this fit fails, the old model must not be used on the new columns
            self.__dict__.pop("classes_", None)
        cells = self._cells(X, reset)
        y = column_or_1d(y, warn=True)
        check_consistent_length(cells[0], y)
        if pd.isna(y).any():
            row = pd.isna(y).argmax()
            raise ValueError(f"y has no label (NaN) in row {row} (counting from 0).")
        y = check_array(y, ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(y)
        if reset:
            self.columns_ = self._new_columns(X, cells)
        for column, its_cells in zip(self.columns_, cells, strict=True):
            column.add_categories(its_cells)
        return cells, y

    def _new_columns(self, X: ArrayLike, cells: list[np.ndarray]) -> list[Column]:
        numbered = [f"x{position}" for position in range(len(cells))]
        names = list(getattr(self, "feature_names_in_", numbered))
        declared = _positions(self.categorical, names)
        if isinstance(X, pd.DataFrame):
            kinds = [dtype.name for dtype in X.dtypes]
            declared |= {i for i, kind in enumerate(kinds) if kind in _CATEGORICAL_DTYPES}
        return [
            Column(name, [] if i in declared or _holds_words(cells[i]) else None)
            for i, name in enumerate(names)
        ]

    def _make_discrete(self, cells: list[np.ndarray], bins: int, max_categories: int) -> None:
        """A few whole numbers become categories, and other numbers are cut into bins."""
        bins = whole_number("bins", bins, 2)
        max_categories = whole_number("max_categories", max_categories)
        for column, its_cells in zip(self.columns_, cells, strict=True):
            if column.categories is not None:
                continue
            numbers = column.encode(its_cells)
            numbers = numbers[~np.isnan(numbers)]
            values = np.unique(numbers)
            if len(values) <= max_categories and (values == values.round()).all():
                column.categories = values.tolist()
            else:
                column.edges = _bin_edges(numbers, values, bins)

    def _read(self, X: ArrayLike) -> np.ndarray:
        if not hasattr(self, "classes_"):  # spares every step of an agent the full check
            check_is_fitted(self, "classes_")
        return self._encode(self._cells(X, reset=False))

    def _encode(self, cells: list[np.ndarray]) -> np.ndarray:
        encoded = np.empty((len(cells[0]), len(cells)))
        for position, column in enumerate(self.columns_):
            encoded[:, position] = column.encode(cells[position])
        return encoded

    def _one_case(self, case: Any) -> tuple[list[Any], np.ndarray]:
        """The cells and the codes of a sequence, a dict, a Series or a table of one row."""
        check_is_fitted(self, "classes_")
        names = [column.name for column in self.columns_]
        if isinstance(case, pd.DataFrame) and len(case) == 1:
            case = case.astype(object).iloc[0]
        is_named = isinstance(case, pd.Series) and hasattr(self, "feature_names_in_")
        if is_named or isinstance(case, Mapping):
            if absent := [name for name in names if name not in case]:
                raise ValueError(f"The case has no {absent[0]!r}. Give None for a missing value.")
            case = [case[name] for name in names]
        row = np.atleast_2d(np.array(case, dtype=object))
        if row.shape != (1, len(names)):
            raise ValueError(
                f"Give one case with {len(names)} values ({', '.join(names)}), not {row.shape}."
            )
        return list(row[0]), self._encode(list(row.T))[0]

    def _cells(self, X: Any, reset: bool) -> list[np.ndarray]:
        if not reset and has_fitted_shape(self, X):
            return list(X.T)
        if isinstance(X, pd.DataFrame) and not X.empty:
            cells = [column.to_numpy() for _, column in X.items()]
        else:
            # Left to itself, NumPy would turn the numbers in a list of mixed rows into text.
            dtype = object if isinstance(X, list | tuple) else None
            cells = list(check_array(X, dtype=dtype, ensure_all_finite=False, estimator=self).T)
        validate_data(self, X, reset=reset, skip_check_array=True)
        return cells


def _category(cell: object) -> float | str | None:
    """One form for each value, so that 2 and 2.0 are the same. None is a missing cell."""
    if isinstance(cell, str):
        return str(cell) if cell.strip() else None
    if pd.isna(cell) is True:
        return None
    return float(cell) if isinstance(cell, Real | np.bool_) else str(cell)


def _holds_words(cells: np.ndarray) -> bool:
    """Words among numbers do not count: they are usually mistakes, which `encode` reports."""
    if cells.dtype.kind in "biuf":
        return False
    kinds = {type(_category(cell)) for cell in cells}
    return str in kinds and not (float in kinds and any(isinstance(c, str) for c in cells))


def _positions(categorical: Any, names: list[str]) -> set[int]:
    if categorical is None:
        return set()
    return {
        names.index(one_of("categorical column", each, names))
        if isinstance(each, str)
        else whole_number("A position in categorical", each, 0, len(names) - 1)
        for each in ([categorical] if np.isscalar(categorical) else categorical)
    }


def _bin_edges(numbers: np.ndarray, values: np.ndarray, bins: int) -> list[float]:
    """The top of each bin but the last, for `numbers` whose distinct `values` are sorted."""
    if len(values) <= bins:
        return values[:-1].tolist()
    edges = np.quantile(numbers, np.arange(1, bins) / bins, method="lower")
    return np.unique(np.minimum(edges, values[-2])).tolist()
