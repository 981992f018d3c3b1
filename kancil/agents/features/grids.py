"""Bins and tile coding: one grid over the observations, or many that overlap."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import combinations, cycle, islice
from typing import Any

import numpy as np
from gymnasium import spaces

from kancil.agents.features.base import Filler, Overlapping, Partition, Sense, check_size
from kancil.checks import whole_number
from kancil.inspection.spaces import as_rows, bounds, row_reader
from kancil.jit import kernel

# A bound beyond this stands for "none", as float32's largest number often does.
HUGE = 1e9
# An unbounded column is covered this many times as widely as random play reached.
MARGIN = 1.5
USUAL_CELLS = 10_000
COLUMNS_A_TILING = 4
MOST_COLUMNS = 256


@dataclass(frozen=True)
class Bins:
    """Cuts each column into `bins` equal parts; by default, about 10,000 cells in all.

    `low` and `high`, a number for each column, default to the space's bounds, or where those are
    infinite to what warm-up episodes reach. Values beyond them fall in the outermost bin.
    """

    bins: int | None = None
    low: Sequence[float] | None = None
    high: Sequence[float] | None = None
    kind: str = field(default="bins", init=False, repr=False)


@dataclass(frozen=True)
class Tiles:
    """Tile coding (Sutton and Barto, 9.5.4): grids of `tiles` parts a column, each shifted.

    With more than four columns, each tiling covers another four. `low` and `high`: see Bins.
    """

    tilings: int = 32
    tiles: int = 6
    low: Sequence[float] | None = None
    high: Sequence[float] | None = None
    kind: str = field(default="tiles", init=False, repr=False)


def with_ranges(settings: Any, space: spaces.Space, samples: Callable[[], np.ndarray]) -> Any:
    """Bins, Tiles or Fourier with `low` and `high` filled in."""
    low, high, _ = bounds(space)
    if len(low) > MOST_COLUMNS:
        raise ValueError(
            f"{len(low):,} numbers an observation are too many for {settings.kind}. "
            "Use the agent dqn or ppo, or give a transformer as features."
        )
    low, high = (
        own if given is None else np.asarray(given, float)
        for own, given in ((low, settings.low), (high, settings.high))
    )
    if not (low.shape == high.shape == bounds(space)[0].shape and (low <= high).all()):
        raise ValueError("low and high need a number for each column, and low may not be higher.")
    no_low, no_high = (
        (low < -HUGE) & (settings.low is None),
        (high > HUGE) & (settings.high is None),
    )
    if (no_low | no_high).any():
        seen = samples()
        middle, reach = (seen.max(axis=0) + seen.min(axis=0)) / 2, np.ptp(seen, axis=0) / 2
        reach = np.where(reach > 0, MARGIN * reach, 1.0)
        low, high = np.where(no_low, middle - reach, low), np.where(no_high, middle + reach, high)
    return replace(settings, low=low.tolist(), high=high.tolist())


Layout = tuple[np.ndarray, np.ndarray]


def _cell_in(layout: Layout, x: np.ndarray, grid: int) -> int:
    """The cell of this grid that x lies in, with all grids' cells numbered in one run; or -1.

    The layout holds each grid's columns, and for each of those a scale, a shift, the last cell
    and the number that a cell adds. The first column also has the number of the grid's first cell.
    """
    columns, numbers = layout
    cell = numbers[grid, 0, 4]
    for i in range(columns.shape[1]):
        position = x[np.uintp(columns[grid, i])] * numbers[grid, i, 0] + numbers[grid, i, 1]
        if math.isnan(position):
            return -1
        cell += int(min(max(position, 0.0), numbers[grid, i, 2])) * numbers[grid, i, 3]
    return int(cell)


def _bin_of(layout: Layout, x: np.ndarray) -> int:
    return _cell_in(layout, x, 0)


def _fill_tiles(
    layout: Layout, x: np.ndarray, cells: np.ndarray, amounts: np.ndarray, row: int
) -> bool:
    """The amounts start as ones, and stay so."""
    for grid in range(cells.shape[1]):
        cells[row, grid] = _cell_in(layout, x, grid)
        if cells[row, grid] < 0:
            return False
    return True


@kernel
def _find_cells(
    columns: np.ndarray, numbers: np.ndarray, rows: np.ndarray, cells: np.ndarray
) -> int:
    """Gives the first row that lies in no cell, or -1."""
    for row in range(len(rows)):
        if not _fill_tiles((columns, numbers), rows[row], cells, rows, row):
            return row
    return -1


class _Grids:
    """Each grid covers some `columns`, cut into `parts` and shifted by a share of one part."""

    def __init__(
        self,
        settings: Any,
        space: spaces.Space,
        parts: int,
        columns: np.ndarray,
        shares: np.ndarray,
    ) -> None:
        self.settings, self.space, self._read = settings, space, row_reader(space)
        low, high = np.array(settings.low), np.array(settings.high)
        # A column with only a few whole values gets a cell for each, in every grid.
        exact = bounds(space)[2] & (high - low <= parts)
        scale = np.where(exact, 1, parts / np.where(high > low, high - low, 1))[columns]
        shift = np.where(exact[columns], 0.5, shares) - low[columns] * scale
        sizes = np.where(exact, np.ceil(high - low) + 1, parts + bool(shares.any()))[columns]
        self.n_cells = check_size(sum(math.prod(grid) for grid in sizes.tolist()))
        self._n_columns = len(low)
        counts = sizes.prod(axis=1, keepdims=True)
        strides, firsts = (
            counts // sizes.cumprod(axis=1),
            counts.cumsum(axis=0) - counts + 0 * sizes,
        )
        numbers = np.stack([scale, shift, sizes - 1, strides, firsts], axis=-1)
        self._layout = np.ascontiguousarray(columns), numbers

    def fitted(self) -> dict[str, Any]:
        return asdict(self.settings)

    def _cells(self, observation: Any) -> np.ndarray:
        rows = as_rows(self.space, observation)
        cells = np.empty((len(rows), len(self._layout[0])), dtype=np.int64)
        self._write_cells(np.ascontiguousarray(rows), cells)
        return cells

    def _write_cells(self, rows: np.ndarray, cells: np.ndarray) -> None:
        bad = _find_cells(*self._layout, rows, cells) if rows.shape[1] == self._n_columns else 0
        if bad >= 0:
            raise ValueError(f"The observation {rows[bad]} is not in {self.space}.")


class Binning(_Grids, Partition):
    def __init__(self, settings: Bins, space: spaces.Space) -> None:
        width = len(bounds(space)[0])
        usual = int(np.clip(USUAL_CELLS ** (1 / width) + 1e-9, 2, 40))
        bins = usual if settings.bins is None else whole_number("bins", settings.bins, 1)
        columns = np.arange(width)[None]
        super().__init__(replace(settings, bins=bins), space, bins, columns, np.zeros((1, width)))
        self.n_states = self.n_cells
        self._cell = np.zeros((1, 1), dtype=np.int64)

    def states(self, observation: Any) -> np.ndarray:
        return self._cells(observation)[:, 0]

    def state(self, observation: Any) -> int:
        self._write_cells(self._read(observation)[None], self._cell)
        return int(self._cell[0, 0])

    def sense(self) -> Sense:
        return Sense(_bin_of, self._layout)


class TileCoding(_Grids, Overlapping):
    def __init__(self, settings: Tiles, space: spaces.Space) -> None:
        tilings = whole_number("tilings", settings.tilings, 1, 10_000)
        columns = _choose_columns(len(bounds(space)[0]), tilings)
        # Shifting by odd multiples keeps the tilings off a common diagonal.
        odd = 2 * np.arange(columns.shape[1]) + 1
        shares = (np.arange(len(columns))[:, None] * odd / len(columns)) % 1
        super().__init__(settings, space, whole_number("tiles", settings.tiles, 1), columns, shares)
        self.n_features, self.n_active = self.n_cells, len(columns)

    def total_amount(self) -> float:
        return self.n_active

    def encode(self, observation: Any) -> tuple[np.ndarray, np.ndarray]:
        cells = self._cells(observation)
        return cells, np.ones(cells.shape)

    def encode_into(
        self, observation: Any, indices: np.ndarray, amounts: np.ndarray, row: int
    ) -> None:
        self._write_cells(self._read(observation)[None], indices[row : row + 1])

    def filler(self) -> Filler:
        return Filler(_fill_tiles, self._layout)


def _choose_columns(width: int, tilings: int) -> np.ndarray:
    """The columns of each tiling. Tilings are added if there are too few to cover every column."""
    together = min(width, COLUMNS_A_TILING)
    if math.comb(width, together) <= tilings:
        return np.array(list(islice(cycle(combinations(range(width), together)), tilings)))
    rng, rounds = np.random.default_rng(0), math.ceil(tilings * together / width)
    dealt = np.concatenate([rng.permutation(width) for _ in range(rounds)])
    return np.resize(dealt, (math.ceil(len(dealt) / together), together))
