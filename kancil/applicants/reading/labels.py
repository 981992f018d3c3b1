"""Which values of the label column are the good outcome."""

import pandas as pd

from kancil.applicants.reading.answers import NO, YES
from kancil.checks import unknown
from kancil.tables.table import Table
from kancil.tables.text import as_text, key, keys, spellings
from kancil.texts import say


def read_outcomes(table: Table, label: str, positive: object) -> tuple[pd.Series, str, list[str]]:
    """The outcome of each labelled line, the positive label as written, and notes.

    `positive` is None, a label, or a list of labels.
    """
    written = spellings(table.cells[label])
    where = f"{table.source}: the column {label.strip()}"
    if not written:
        raise ValueError(f"{where} is empty. It should hold the past decisions.")
    labels = keys(table.cells[label])
    if positive is None:
        good = [each for each in written if YES.fullmatch(each)]
        unclear = [each for each in written if each not in good and not NO.fullmatch(each)]
        if not good:  # t is "tidak" beside y, but "true" beside f; a lone x may be a tick
            unclear += [each for each in written if each in ("t", "x")]
        if unclear:
            raise table.error(
                labels.isin(unclear).idxmax(),
                label,
                f"is not a known word for yes or no. The column holds {_listed(written)}. Correct "
                "the cell, or name each good outcome with --positive (positive= in Python).",
            )
    else:
        named = list(positive) if isinstance(positive, list | tuple | set) else [positive]
        good = list(dict.fromkeys(key(as_text(each)) for each in named))
        for each in named:
            if key(as_text(each)) not in written:
                choices = list(written.values())[:20]
                raise ValueError(f"{where}: {unknown('positive label', each, choices)}")
    bad = {each: text for each, text in written.items() if each not in good}
    if not (good and (bad or (labels == "").any())):
        raise ValueError(f"{where} holds only {_listed(written)}. Both outcomes are needed.")
    notes: list[str] = []
    counted_good = _listed({each: written[each] for each in good})
    if not bad:
        notes.append(say("blank_is_negative", label=label.strip(), good=counted_good))
    elif len(written) > 2:
        notes.append(say("labels_counted", good=counted_good, bad=_listed(bad)))
    shown = [written[each] for each in (good[:1] if positive is None else good)]
    return (labels[labels != ""] if bad else labels).isin(good), " / ".join(shown), notes


def _listed(written: dict[str, str]) -> str:
    texts = list(written.values())
    return ", ".join(map(repr, texts[:8])) + (", ..." if len(texts) > 8 else "")
