"""Which parts of the observation go on which axis of a picture, and which row fills each cell."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kancil import display
from kancil.checks import one_of
from kancil.evaluation.solving.parts import Parts

AxesChoice = str | Sequence[str] | None

NO_CELL = -1
MOST_CELLS = 300  # along one axis of a map. Beyond that, neighbours share a cell
MOST_ACROSS, MOST_DOWN = 6, 4


class Scale(NamedTuple):
    """A part along an axis: the values that are shown, and each row's place, or NO_CELL."""

    name: str
    levels: np.ndarray
    places: np.ndarray

    def label(self, place: int) -> str:
        return display.as_words(self.levels[place])


class Arrangement(NamedTuple):
    """`scales` are x, y, and the panels across and down, as far as there are any.

    `cells` has those axes in reverse. It holds the row that each cell shows, or NO_CELL.
    """

    scales: list[Scale]
    cells: np.ndarray
    note: str  # on what is left out


def arrange(parts: Parts, visits: np.ndarray, axes: AxesChoice, most: int = 4) -> Arrangement:
    """`axes` names parts, and may hold others still, as in "stock,price,day=3".

    A part that is not named is held at the value where the policy spends most of its time.
    """
    scales = {name: Scale(name, *np.unique(x, return_inverse=True)) for name, x in parts.items()}
    names, held = _read_choice(axes, scales, most)
    kept = np.ones(len(visits), dtype=bool)
    for name, place in held.items():
        kept &= scales[name].places == place
    if not kept.any():
        raise ValueError(f"No state has {_in_words(held, scales)}.")
    varying = [name for name, scale in scales.items() if np.ptp(scale.places[kept])]
    names = names or _usual_axes({name: scales[name] for name in varying}, most) or [*parts][:1]
    for name in varying:
        # A part that follows from the others needs no slice.
        if name not in names and not _follows(scales[name], [scales[x] for x in names], kept):
            held[name] = int(np.bincount(scales[name].places[kept], visits[kept] + 1e-300).argmax())
            kept &= scales[name].places == held[name]

    notes = [f"Where {_in_words(held, scales)}."] if held else []
    shown = [scales[name] for name in names]
    if len(shown) > 1:
        shown[:2] = map(_binned, shown[:2])
    for index, limit in zip(range(2, len(shown)), (MOST_ACROSS, MOST_DOWN), strict=False):
        count, shown[index] = len(shown[index].levels), _thinned(shown[index], limit)
        if count > limit:
            notes.append(f"{limit} of the {count} values of {names[index]} are shown.")
    rows = np.flatnonzero(kept & np.all([scale.places != NO_CELL for scale in shown], axis=0))
    rows = rows[np.argsort(visits[rows], kind="stable")]  # the most visited is written last
    cells = np.full([len(scale.levels) for scale in reversed(shown)], NO_CELL)
    cells[tuple(scale.places[rows] for scale in reversed(shown))] = rows
    if np.count_nonzero(cells != NO_CELL) < len(rows):
        notes.append("Of states that share a place, the most visited is shown.")
    return Arrangement(shown, cells, " ".join(notes))


def _read_choice(
    axes: AxesChoice, scales: dict[str, Scale], most: int
) -> tuple[list[str], dict[str, int]]:
    names, held = [], {}
    for item in axes.split(",") if isinstance(axes, str) else axes or ():
        name, equals, wanted = (word.strip() for word in item.partition("="))
        scale = scales[one_of("part", name, scales)]
        if name in names or name in held:
            raise ValueError(f"The axes name {name} twice.")
        if not equals:
            names.append(name)
            continue
        labels = [scale.label(place) for place in range(len(scale.levels))]
        if wanted not in labels and wanted.removesuffix(".0") not in labels:
            raise ValueError(f"{name} is never {wanted}. It goes from {labels[0]} to {labels[-1]}.")
        held[name] = labels.index(wanted if wanted in labels else wanted.removesuffix(".0"))
    if len(names) > most:
        raise ValueError(
            f"A picture has at most {most} axes. Hold the others, as in {names[-1]}=0."
        )
    return names, held


def _usual_axes(scales: dict[str, Scale], most: int) -> list[str]:
    """The parts with most values make the map, and the next make the panels."""
    ranked = sorted(scales, key=lambda name: -len(scales[name].levels))
    if {"row", "column"} <= scales.keys():
        ranked = list(dict.fromkeys(["column", "row", *ranked]))
    elif "period" in ranked[:2]:
        ranked = list(dict.fromkeys(["period", *ranked]))
    else:
        ranked[:2] = [name for name in scales if name in ranked[:2]]
    chosen: list[str] = []
    for name in ranked:
        others = [scales[each] for each in chosen]
        is_needed = not chosen or not _follows(scales[name], others, slice(None))
        if is_needed and len(chosen) < most:
            chosen.append(name)
    return chosen


def _follows(scale: Scale, others: list[Scale], kept: np.ndarray | slice) -> bool:
    """Whether this part is a function of the others."""
    groups = np.zeros_like(scale.places[kept])
    for other in others:
        groups = np.unique(groups * len(other.levels) + other.places[kept], return_inverse=True)[1]
    example = np.zeros(groups.max() + 1, dtype=np.int64)
    example[groups] = scale.places[kept]
    return bool((example[groups] == scale.places[kept]).all())


def _binned(scale: Scale) -> Scale:
    width = -(-len(scale.levels) // MOST_CELLS)
    return Scale(scale.name, scale.levels[::width], scale.places // width)


def _thinned(scale: Scale, count: int) -> Scale:
    chosen = np.unique(np.linspace(0, len(scale.levels) - 1, count).round().astype(int))
    places = np.full(len(scale.levels), NO_CELL)
    places[chosen] = np.arange(len(chosen))
    return Scale(scale.name, scale.levels[chosen], places[scale.places])


def _in_words(held: dict[str, int], scales: dict[str, Scale]) -> str:
    return ", ".join(f"{name} = {scales[name].label(place)}" for name, place in held.items())
