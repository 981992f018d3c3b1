"""A table's features as a matrix of numbers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:  # a study's workers hold an encoding, and start sooner without pandas
    import pandas as pd

MOST_CELLS = 500_000_000
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class _Numbers:
    name: str
    median: float
    has_blanks: bool

    @property
    def names(self) -> list[str]:
        return [self.name, f"{self.name} is blank"] if self.has_blanks else [self.name]

    def encode(self, column: pd.Series) -> np.ndarray:
        if not _is_numeric(column):
            raise ValueError(f"The column {self.name} must hold numbers, as it did before.")
        values = column.to_numpy(float)
        if (np.abs(values) > _LARGEST).any():
            raise ValueError(f"The column {self.name} holds a number beyond ±{_LARGEST:.1e}.")
        blank = np.isnan(values)
        filled = np.where(blank, self.median, values)
        return np.column_stack([filled, blank] if self.has_blanks else [filled])


@dataclass(frozen=True)
class _Categories:
    name: str
    categories: list[Any]

    @property
    def names(self) -> list[str]:
        return [f"{self.name}={category}" for category in self.categories]

    def encode(self, column: pd.Series) -> np.ndarray:
        import pandas as pd

        codes = pd.Index(self.categories).get_indexer(pd.Index(column))
        return codes[:, None] == np.arange(len(self.categories))


class Encoding:
    """Learns its columns from one table, and then encodes any table with the same features.

    Numbers keep their units. A blank becomes the median, and is marked in a column of its own if
    the first table had blanks there. Categories are one-hot; a blank or new one is all zeros.

    Attributes:
        names: of the matrix's columns.
        numeric, categorical: the names of the features of each kind.
    """

    def __init__(self, features: pd.DataFrame) -> None:
        self._parts = [_part_for(str(name), column) for name, column in features.items()]
        self.names = [name for part in self._parts for name in part.names]
        self.numeric = [part.name for part in self._parts if isinstance(part, _Numbers)]
        self.categorical = [part.name for part in self._parts if isinstance(part, _Categories)]

    def encode(self, features: pd.DataFrame) -> np.ndarray:
        """A float32 row for each row of `features`."""
        if len(features) * len(self.names) > MOST_CELLS:
            widest = max(self._parts, key=lambda part: len(part.names))
            raise ValueError(
                f"{len(features):,} rows of {len(self.names):,} numbers are more than "
                f"{MOST_CELLS:,} in all. The column {widest.name} needs {len(widest.names):,}."
            )
        blocks = [part.encode(features[part.name]) for part in self._parts]
        return np.hstack(blocks, dtype=np.float32)


def _part_for(name: str, column: pd.Series) -> _Numbers | _Categories:
    known = column.dropna()
    if known.empty:
        raise ValueError(f"The column {name} is empty.")
    if _is_numeric(column):
        return _Numbers(name, float(known.median()), len(known) < len(column))
    return _Categories(name, sorted(known.unique(), key=str))


def _is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "biufc"
