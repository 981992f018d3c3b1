"""Which values of the label column are the good outcome."""

import re

import pandas as pd

from kancil.applicants.reading.table import Table
from kancil.applicants.reading.text import as_text, key, keys, spellings
from kancil.checks import unknown

_YES_WORDS = (
    "ya|iya|y|yes|1|true|benar|terima|diterima|menerima|penerima|layak|setuju|disetujui|lolos"
    "|lulus|dapat|mendapat|berhak|accepted|approved|awarded|eligible"
)
_YES = re.compile(_YES_WORDS)
_NO = re.compile(
    "tidak|tdk|t|n|no|0|false|salah|bukan|tolak|ditolak|gagal|rejected|denied|ineligible"
    f"|(tidak|tdk|tak|bukan|non|not)[-_.]?({_YES_WORDS})"
)


def read_outcomes(table: Table, label: str, positive: object) -> tuple[pd.Series, str, list[str]]:
    """The outcome of each labelled line, the positive label as written, and notes."""
    written = spellings(table.cells[label])
    where = f"{table.source}: the column {label.strip()}"
    if not written:
        raise ValueError(f"{where} is empty. It should hold the past decisions.")
    labels = keys(table.cells[label])
    labels = labels[labels != ""]
    if positive is None:
        good = [each for each in written if _YES.fullmatch(each)]
        unclear = [each for each in written if each not in good and not _NO.fullmatch(each)]
        if "t" in written and not good:  # "tidak" beside "y", but "true" beside "f"
            unclear.append("t")
        if unclear:
            raise table.error(
                labels.isin(unclear).idxmax(),
                label,
                f"is not a known word for yes or no. The column holds {_listed(written)}. Correct "
                "the cell, or name the good outcome with --positive (positive= in Python).",
            )
    else:
        good = [key(as_text(positive))]
        if good[0] not in written:
            choices = list(written.values())[:20]
            raise ValueError(f"{where}: {unknown('positive label', positive, choices)}")
    bad = {each: text for each, text in written.items() if each not in good}
    if not (good and bad):
        raise ValueError(f"{where} holds only {_listed(written)}. Both outcomes are needed.")
    notes = []
    if len(written) > 2:
        counted_good = _listed({each: written[each] for each in good})
        notes.append(f"Counted {counted_good} as positive and {_listed(bad)} as negative.")
    return labels.isin(good), written[good[0]], notes


def _listed(written: dict[str, str]) -> str:
    texts = list(written.values())
    return ", ".join(map(repr, texts[:8])) + (", ..." if len(texts) > 8 else "")
