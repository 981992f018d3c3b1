"""From last year's decisions to this year's recommendations."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from kancil.applicants import models
from kancil.applicants.cohort import synthetic_cohort
from kancil.applicants.quota import TIE, YES, decide
from kancil.applicants.rates import rates
from kancil.applicants.reading import History, Table, prepare, read_table, tidy_column
from kancil.applicants.reasons import reasons
from kancil.applicants.recommendation import Recommendation
from kancil.applicants.validation import cross_validate
from kancil.checks import one_of, whole_number
from kancil.components.catalogue import names_for
from kancil.files import FilePath

ADDED = ("probability", "recommended", "reason")
BLANK_GROUP = "(blank)"
SYNTHETIC_APPLICANTS = 200


def recommend(
    history: FilePath | pd.DataFrame | None = None,
    applicants: FilePath | pd.DataFrame | None = None,
    *,
    label: str = "Beasiswa",
    features: str | Sequence[str] | None = None,
    positive: str | None = None,
    categorical: str | Sequence[str] = (),
    model: str = "naive-bayes",
    quota: int | None = None,
    groups: str | Sequence[str] = (),
) -> Recommendation:
    """Learn `label` from the history, and give each applicant a probability and a reason.

    Each table is a CSV file, an XLSX file or a DataFrame. With neither, both are synthetic.
    """
    one_of("model", model, names_for("policy"))
    quota = None if quota is None else whole_number("quota", quota)
    groups = [groups] if isinstance(groups, str) else groups
    past_table, table = _tables(history, applicants)
    headers = [table.find(name) for name in groups]
    past = _prepare(past_table, label, positive, features, categorical, [*groups, *headers])
    cases = _plainly_named(past.features_of(table))
    notes = [*past_table.notes, *past.notes, *table.notes]

    past_rows, outcomes = models.training_rows(
        _plainly_named(past.features), past.outcomes, models.MOST_ROWS.get(model)
    )
    if len(past_rows) < len(past.features):
        notes.append(f"{model} learns from a sample of {len(past_rows):,} rows of the history.")
    fitted = models.fit_model(model, past_rows, outcomes)
    # Equal applicants are worked out once, so they get exactly the same answer.
    distinct, positions = models.distinct_rows(cases)
    probabilities = models.probabilities(fitted, distinct)[positions]
    decisions = decide(probabilities, quota)
    why = decisions.remarks + reasons(fitted, distinct, past_rows, past.positive)[positions]
    results = pd.DataFrame(
        dict(zip(ADDED, (probabilities, decisions.recommended, why), strict=True)), cases.index
    )

    if incomplete := cases.isna().any(axis=1).sum():
        notes.append(f"Applicants judged with a blank cell, named in the reason: {incomplete:,}.")
    added_names = _free_names(table.cells.columns)
    if added_names != list(ADDED):
        notes.append(f"To keep the applicants' own columns, the new are {', '.join(added_names)}.")
    return Recommendation(
        results=results,
        added_names=added_names,
        summary=decisions.summary,
        notes=list(dict.fromkeys(notes)),
        validation=cross_validate(model, past_rows, outcomes),
        group_rates={name: _group_rates(table, name, decisions.recommended) for name in headers},
        model_name=model,
        model=fitted,
        history=past,
        history_source=past_table.source,
        applicants=table,
        inputs=[
            Path(each).absolute()
            for each in (history, applicants)
            if isinstance(each, str | PathLike)
        ],
    )


def _tables(
    history: FilePath | pd.DataFrame | None, applicants: FilePath | pd.DataFrame | None
) -> tuple[Table, Table]:
    if history is None and applicants is None:
        new = synthetic_cohort(SYNTHETIC_APPLICANTS, seed=1).table.drop(columns="Beasiswa")
        return (
            Table.from_frame(synthetic_cohort(seed=0).table, "the synthetic history"),
            Table.from_frame(new, "the synthetic cohort"),
        )
    if history is None or applicants is None:
        raise ValueError("Give both the history and the applicants, or neither for synthetic ones.")
    return _table(history, "the history"), _table(applicants, "the applicants' table")


def _table(given: FilePath | pd.DataFrame, name: str) -> Table:
    return Table.from_frame(given, name) if isinstance(given, pd.DataFrame) else read_table(given)


def _prepare(
    table: Table,
    label: str,
    positive: str | None,
    features: str | Sequence[str] | None,
    categorical: str | Sequence[str],
    groups: list[str],
) -> History:
    """Unless they are named, groups and an earlier run's results are not learned from."""
    left_out = {}
    if not features:
        left_out = dict.fromkeys(_present(table, groups), "a group to report on")
        left_out |= dict.fromkeys(_present(table, ADDED), "an earlier recommendation")
        left_out.pop(table.find(label), None)
    history = prepare(table, label, positive, features, categorical, exclude=list(left_out))
    return replace(history, unused=history.unused | left_out)


def _present(table: Table, names: Iterable[str]) -> list[str]:
    found = []
    for name in names:
        with suppress(ValueError):
            found.append(table.find(name))
    return found


def _plainly_named(features: pd.DataFrame) -> pd.DataFrame:
    """Keeps a header's stray spaces and line breaks out of the reasons."""
    plain = features.rename(columns=lambda name: " ".join(name.split()))
    return features if plain.columns.has_duplicates else plain


def _free_names(taken: Iterable[str]) -> list[str]:
    taken = {name.strip().casefold() for name in taken}
    candidates = ([f"{name}_{n}" if n > 1 else name for name in ADDED] for n in count(1))
    return next(names for names in candidates if taken.isdisjoint(names))


def _group_rates(table: Table, name: str, recommended: np.ndarray) -> pd.DataFrame:
    """A tie is counted apart, and not as selected."""
    groups = tidy_column(table, name).replace("", BLANK_GROUP).to_numpy()
    found = rates(recommended == YES, groups)
    found.insert(2, "tied", pd.Series(recommended == TIE).groupby(groups).sum())
    return found
