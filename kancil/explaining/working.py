"""A worksheet: steps of formulas and tables, and the forms in which it is shown and saved."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from html import escape
from itertools import islice
from numbers import Integral, Real
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from kancil import display
from kancil.checks import one_of
from kancil.files import FilePath, atomic_path, keep_apart
from kancil.tables.writing import write_rows
from kancil.texts import Language

# The most steps, and the most lines, rows and columns in one: usually, and with `full`.
LIMITS = {False: (40, 40, 24), True: (2_000, 2_000, 200)}
STYLE = (
    "body{font:15px/1.45 system-ui,sans-serif;max-width:70em;margin:2em auto;padding:0 1em}"
    "table{border-collapse:collapse;margin:.6em 0 1.6em}th{background:#f3efe6}"
    "td,th{border:1px solid #ccc;padding:.2em .6em}"
)
Row: TypeAlias = list[Any]  # words and numbers


@dataclass
class WorkedStep:
    """A title, lines of formulas and sentences, and a table whose numbers are not rounded."""

    title: str
    lines: list[str]
    header: list[str]
    rows: list[Row]


@dataclass(repr=False)
class Working:
    """What `explain` gives. Printing it gives the worksheet.

    Attributes:
        steps: in order.
        result: the final numbers, by name.
    """

    algorithm: str
    lang: str
    steps: list[WorkedStep] = field(default_factory=list)
    result: dict[str, Any] = field(default_factory=dict)
    inputs: list[FilePath] = field(default_factory=list)  # which it may not be saved over

    def __repr__(self) -> str:
        return "\n\n".join(map(self._as_text, self.steps))

    def _repr_html_(self) -> str:
        parts = []
        for step in self.steps:
            parts += [display.text(step.title, strong=True), display.text("\n".join(step.lines))]
            if step.rows:
                parts.append(display.table(step.header, step.rows, len(step.rows), self.cell_text))
        return display.page(*parts)

    def save(self, path: FilePath, overwrite: bool = False) -> None:
        """Write a .html page or an .xlsx workbook."""
        kind = one_of("kind of file", Path(path).suffix.lower(), (".html", ".htm", ".xlsx"))
        keep_apart([path], self.inputs)
        with atomic_path(path, overwrite) as temporary:
            if kind != ".xlsx":
                head = f'<meta charset="utf-8"><title>{escape(self.algorithm)}</title>'
                head += f"<style>{STYLE}</style>"
                html = f'<!doctype html><html lang="{self.lang}">{head}{self._repr_html_()}</html>'
                temporary.write_text(html, "utf-8")
                return
            rows: list[tuple[Sequence[Any], bool]] = []
            for step in self.steps:
                rows += [([step.title], True), *(([line], False) for line in step.lines)]
                rows += [(step.header, True), *((row, False) for row in step.rows), ([], False)]
            write_rows(rows, temporary, self.algorithm)

    def cell_text(self, cell: object) -> str:
        """Six digits, and more only to reach the decimal mark, which is the language's own."""
        text = display.as_words(cell)
        if isinstance(cell, Integral) or not isinstance(cell, Real):
            return text
        if 1e5 <= abs(float(cell)) < 1e15:
            text = f"{float(cell):.0f}"
        return text.replace(".", ",") if self.lang == "id" else text

    def _as_text(self, step: WorkedStep) -> str:
        lines = [step.title, "=" * len(step.title), *step.lines]
        if step.rows and step.lines:
            lines.append("")
        if step.rows:
            columns = map(self._aligned, zip(step.header, *step.rows, strict=True))
            lines += ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
        return "\n".join(lines)

    def _aligned(self, column: Sequence[object]) -> list[str]:
        """The header, a rule and the cells, all equally wide. Numbers stand to the right."""
        texts = [" ".join(self.cell_text(cell).split()) for cell in column]
        width = max(map(len, texts))
        align = str.rjust if any(isinstance(cell, Real) for cell in column) else str.ljust
        return [align(text, width) for text in (texts[0], "-" * width, *texts[1:])]


def mark(is_chosen: object) -> str:
    return "←" if is_chosen else ""


def named_rows(names: Iterable[object], rows: Iterable[Iterable[object]]) -> Iterator[Row]:
    """Each row, with its name in front."""
    return ([name, *row] for name, row in zip(names, rows, strict=True))


class Sheet:
    """Collects the steps in one language, and cuts what is too long."""

    def __init__(self, algorithm: str, lang: str, full: bool) -> None:
        self._language = Language(lang, "working-")
        self.working = Working(algorithm, self._language.code)
        self.most_steps, self.most_rows, self.most_columns = LIMITS[bool(full)]
        self._is_cut = False

    def __call__(self, key: str, /, **details: object) -> str:
        return self._language(key, **{name: self.n(value) for name, value in details.items()})

    def words(self, *keys: str) -> list[str]:
        """Several texts, such as the header of a table."""
        return [self(key) for key in keys]

    def translated(self, phrase: str) -> str:
        return self._language.show(phrase)

    def n(self, value: object) -> str:
        """A number, or a list of them in brackets."""
        if isinstance(value, np.ndarray | list | tuple):
            return f"({self.listed(value)})"
        return self.working.cell_text(value)

    def term(self, value: float) -> str:
        """A number inside a formula, where a negative one needs brackets."""
        return f"({self.n(value)})" if value < 0 else self.n(value)

    def listed(self, values: Iterable[object], between: str | None = None) -> str:
        words = [self.n(each) for each in islice(values, self.most_rows + 1)]
        if len(words) > self.most_rows:
            words[-1] = "…"
        return (between or ("; " if self.working.lang == "id" else ", ")).join(words)

    def has_room(self) -> bool:
        """Ask before a step that may be left out. The first refusal leaves a note."""
        if len(self.working.steps) >= self.most_steps and not self._is_cut:
            self._is_cut = True
            self.step("…", [self("cut_steps")])
        return not self._is_cut

    def step(
        self,
        title: str,
        lines: Iterable[str] = (),
        header: Sequence[object] = (),
        rows: Iterable[Sequence[object]] = (),
    ) -> None:
        """Add a step. Empty lines are left out."""
        most, wide = self.most_rows, self.most_columns
        texts = list(islice(filter(None, lines), most + 1))
        table = list(islice(rows, most + 1))
        if max(len(texts), len(table)) > most or len(header) > wide:
            texts[most:] = [self("cut_rows", rows=most, columns=wide)]
        cells = [list(map(_plain, row[:wide])) for row in table[:most]]
        self.working.steps.append(WorkedStep(title, texts, list(map(str, header[:wide])), cells))

    def conclude(self, **result: object) -> None:
        self.working.result = {name: _plain(value) for name, value in result.items()}


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
