"""From a cohort or a table to the bandit's applicants. Playing needs none of this, nor pandas."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from kancil.applicants.cohort import Cohort, synthetic_cohort
from kancil.applicants.encoding import Encoding
from kancil.applicants.reading import History, Table, prepare, read_table
from kancil.applicants.reading.people import copies, same_person
from kancil.envs.beasiswa.task import LABEL, AwardTask


class ApplicantTable(NamedTuple):
    columns: pd.DataFrame
    chances: np.ndarray
    notes: list[str]
    history: History | None = None  # these two are of a user's table
    copies: np.ndarray | None = None


def read(
    data: object,
    label: str,
    positive: object,
    features: str | Sequence[str] | None,
    categorical: str | Sequence[str],
    sheet: str | None,
) -> ApplicantTable:
    """The arguments are those of `BeasiswaEnv`."""
    data = synthetic_cohort() if data is None else data
    if isinstance(data, Cohort):
        if (label, positive, features, categorical) != (LABEL, None, None, ()):
            raise ValueError(
                "label, positive, features and categorical describe a table of your own. "
                "Give it as data, or leave them out."
            )
        notes = [f"The {len(data.table):,} applicants are synthetic."]
        return ApplicantTable(data.table[["IP", "SKS"]], data.probabilities, notes)
    for argument, names in (("features", features), ("categorical", categorical)):
        if not (names is None or np.iterable(names)):
            raise ValueError(f"{argument} must be a list of column names, not {names!r}.")
    table = _table(data, label, sheet)
    history = prepare(table, label, positive, features, categorical)
    columns = history.features
    notes = [f"Features: {', '.join(map(str.strip, columns))}.", *map(str, history.notes)]
    if features is None:
        notes += [f"Not used: {name.strip()} ({why})." for name, why in history.unused.items()]
    alike = copies(columns, same_person(table.rows(columns.index)))
    return ApplicantTable(columns, np.asarray(history.outcomes, float), notes, history, alike)


def past_awards(
    data: object, label: str, positive: object, encoding: Encoding, history: History | None
) -> tuple[np.ndarray, np.ndarray]:
    """The context and the reward of each row with a label, laid out by `encoding`."""
    table, names = _table(data, label), [*encoding.numeric, *encoding.categorical]
    past = prepare(table, label, positive, names, encoding.categorical)
    features = past.features.set_axis(names, axis=1)
    if history:  # so that categories are spelled as in the pool
        features = history.features_of(table).loc[features.index]
    return encoding.encode(features).astype(float), np.where(past.outcomes, 1.0, -1.0)


def tasks_of_a_table(
    rows: np.ndarray, outcomes: np.ndarray, copies: np.ndarray, quota: int | None, hold_out: bool
) -> tuple[AwardTask, AwardTask]:
    """The applicants to learn from, and those to be scored on.

    Each half has half of either outcome, whatever the order of the file. Copies stay together.
    """
    if not hold_out:
        return (whole := AwardTask(rows, outcomes, copies, quota)), whole
    order = np.random.default_rng(0).permutation(np.lexsort([*rows.T, outcomes]))
    order = order[np.argsort(outcomes[order], kind="stable")]
    is_scored = np.empty(len(rows), dtype=bool)
    is_scored[order] = pd.factorize(copies[order])[0] % 2 == 1
    if not is_scored.any():
        raise ValueError("All the rows are one applicant, so none is left to score on.")
    learned, scored = (
        AwardTask(rows[half], outcomes[half], copies[half], quota)
        for half in (~is_scored, is_scored)
    )
    return learned, scored


def copies_of(task: AwardTask, contexts: np.ndarray, rewards: np.ndarray) -> np.ndarray:
    """Which rows of another table are these applicants. None, unless nearly all are there."""
    rows = np.vstack([np.c_[task.pool, task.gains], np.c_[contexts, rewards]])
    kinds = np.unique(rows, axis=0, return_inverse=True)[1].ravel()
    ours, theirs = kinds[: task.size], kinds[task.size :]
    if np.isin(ours, theirs).mean() < 0.9:
        return np.zeros(len(theirs), dtype=bool)
    # Rows may be equal by chance, so only as many of each kind count as there are here.
    place = pd.Series(theirs).groupby(theirs).cumcount().to_numpy()
    return place < np.bincount(ours, minlength=len(rows))[theirs]


def _table(data: object, label: str, sheet: str | None = None) -> Table:
    if isinstance(data, pd.DataFrame):
        return Table.from_frame(data, "the DataFrame")
    if not isinstance(data, str | os.PathLike):
        raise ValueError(f"data must be a CSV or XLSX file or a DataFrame, not {data!r}.")
    # Filling merged cells would take away columns, such as "SKS is blank", that saved agents need.
    return read_table(data, sheet, lambda table: table.has(label), fill_ods=False)
