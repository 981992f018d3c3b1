"""Bins and tile coding: one grid over the observations, or many that overlap."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import combinations, cycle, islice
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from kancil.agents.features.base import (
    CompiledEncoder,
    CompiledFeatures,
    Fitted,
    Overlapping,
    Partition,
    check_size,
)
from kancil.checks import whole_number
from kancil.inspection.contract import Observation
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
    no_low = (low < -HUGE) & (settings.low is None)
    no_high = (high > HUGE) & (settings.high is None)
    if (no_low | no_high).any():
        seen = samples()
        middle, reach = (seen.max(axis=0) + seen.min(axis=0)) / 2, np.ptp(seen, axis=0) / 2
        reach = np.where(reach > 0, MARGIN * reach, 1.0)
        low, high = np.where(no_low, middle - reach, low), np.where(no_high, middle + reach, high)
    return replace(settings, low=low.tolist(), high=high.tolist())


class GridLayout(NamedTuple):
    """The four tables have a row for each source, and a column for each grid."""

    sources: np.ndarray  # places in the observation
    first_cells: np.ndarray  # the cells of all the grids are numbered in one run
    scales: np.ndarray
    shifts: np.ndarray
    last_parts: np.ndarray
    strides: np.ndarray  # what one part adds to a cell's number; 0 if the grid skips this source


def _part(layout: GridLayout, i: int, grid: int, value: float) -> int:
    """What the value of source i adds to the number of the cell in this grid."""
    position = value * layout.scales[i, grid] + layout.shifts[i, grid]
    part: Any = np.int32(min(max(position, 0.0), layout.last_parts[i, grid]))
    return part * layout.strides[i, grid]


def _bin_of(layout: GridLayout, x: np.ndarray) -> int:
    cell = 0
    for i in range(len(x)):
        if math.isnan(x[i]):
            return -1
        cell += _part(layout, i, 0, x[i])
    return cell


def _fill_tiles(
    layout: GridLayout, x: np.ndarray, cells: np.ndarray, amounts: np.ndarray, row: int
) -> bool:
    """Every amount stays 1. The inner loop is over the grids, so that it can be vectorised."""
    for grid in range(cells.shape[1]):
        cells[row, grid] = layout.first_cells[grid]
    for i in range(len(layout.sources)):
        value = x[layout.sources[i]]
        if math.isnan(value):
            return False
        for grid in range(cells.shape[1]):
            cells[row, grid] += _part(layout, i, grid, value)
    return True


@kernel
def _find_cells(parts: tuple[np.ndarray, ...], rows: np.ndarray, cells: np.ndarray) -> int:
    """Gives the first row that lies in no cell, or -1."""
    for row in range(len(rows)):
        if not _fill_tiles(GridLayout(*parts), rows[row], cells, rows, row):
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
        # Of many columns, a grid may be dealt one twice. That is then two sources.
        is_repeat = np.tril(columns[:, :, None] == columns[:, None, :], -1).any(axis=2)
        sources, rows = np.unique(columns + len(low) * is_repeat, return_inverse=True)

        def spread(numbers: np.ndarray, others: float, dtype: type = float) -> np.ndarray:
            table: np.ndarray = np.full((len(sources), len(columns)), others, dtype)
            np.put_along_axis(table, rows.reshape(columns.shape).T, numbers.T, axis=0)
            return table

        self._layout = GridLayout(
            sources % len(low),
            (counts.cumsum() - counts[:, 0]).astype(np.int32),
            spread(scale, 1),
            spread(shift, 0),
            spread(sizes - 1, 0),
            spread(counts // sizes.cumprod(axis=1), 0, np.int32),
        )

    def fitted(self) -> Fitted:
        return asdict(self.settings)

    def _cells(self, observation: Observation) -> np.ndarray:
        rows = as_rows(self.space, observation)
        cells = np.empty((len(rows), len(self._layout.first_cells)), dtype=np.int64)
        self._write_cells(np.ascontiguousarray(rows), cells)
        return cells

    def _write_cells(self, rows: np.ndarray, cells: np.ndarray) -> None:
        fits = rows.shape[1] == self._n_columns
        bad = _find_cells(tuple(self._layout), rows, cells) if fits else 0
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

    def states(self, observation: Observation) -> np.ndarray:
        return self._cells(observation)[:, 0]

    def state(self, observation: Observation) -> int:
        self._write_cells(self._read(observation)[None], self._cell)
        return int(self._cell[0, 0])

    def compiled_encoder(self) -> CompiledEncoder:
        return CompiledEncoder(_bin_of, self._layout)


class TileCoding(_Grids, Overlapping):
    are_binary = True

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

    def encode(self, observation: Observation) -> tuple[np.ndarray, np.ndarray]:
        cells = self._cells(observation)
        return cells, np.ones(cells.shape)

    def encode_into(
        self, observation: Observation, indices: np.ndarray, amounts: np.ndarray, row: int
    ) -> None:
        self._write_cells(self._read(observation)[None], indices[row : row + 1])

    def compiled_features(self) -> CompiledFeatures:
        return CompiledFeatures(_fill_tiles, self._layout)


def _choose_columns(width: int, tilings: int) -> np.ndarray:
    """The columns of each tiling. Tilings are added if there are too few to cover every column."""
    together = min(width, COLUMNS_A_TILING)
    if math.comb(width, together) <= tilings:
        return np.array(list(islice(cycle(combinations(range(width), together)), tilings)))
    rng, rounds = np.random.default_rng(0), math.ceil(tilings * together / width)
    dealt = np.concatenate([rng.permutation(width) for _ in range(rounds)])
    return np.resize(dealt, (math.ceil(len(dealt) / together), together))
