"""What a comparison and a sweep share: their results, in the forms that a paper needs."""

import math
import re
from dataclasses import dataclass
from typing import Any

import pandas as pd

from kancil import display
from kancil.checks import one_of
from kancil.evaluation.studies import statistics
from kancil.evaluation.studies.measures import MEASURES, heading
from kancil.evaluation.studies.tables import final_rows, is_exact, mixes_kinds
from kancil.files import FilePath, atomic_path, check_writable

WIDEST_SETTINGS = 30  # in plain text, longer ones go below the table
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
_LATEX |= {"[": "{[}", "]": "{]}", "*": "{*}"} | {mark: f"\\{mark}" for mark in "&%$#_{}"}
_LATEX |= {"ε": r"$\varepsilon$", "\u03b1": r"$\alpha$", "\u03b3": r"$\gamma$", "λ": r"$\lambda$"}


@dataclass(frozen=True, repr=False)
class StudyFindings:
    """What a study found.

    Attributes:
        results: a row for each environment, agent, seed and checkpoint.
        summary: a row for each agent, and for each environment if there are several.
        differences: a row for each pair of agents; in a sweep, of its winners on the fresh seeds.
        failures: the runs that raised an error.
        settings: everything needed to repeat the study.
        reasons: for each environment, why its scores are sampled or have no optimum.
        limits: for each environment whose time limit matters, which figures stop there.
    """

    results: pd.DataFrame
    summary: pd.DataFrame
    differences: pd.DataFrame
    failures: pd.DataFrame
    settings: dict[str, Any]
    reasons: dict[str, str | None]
    limits: dict[str, str | None]

    @property
    def reported(self) -> pd.DataFrame:
        """The results that a paper may quote."""
        return self.results

    def figure(self, measure: str | None = None) -> Any:
        raise NotImplementedError

    def __repr__(self) -> str:
        header, *rows = _cells((self,), self.settings["objective"])
        table = pd.DataFrame(rows, columns=header)
        below = []
        if any(len(settings) > WIDEST_SETTINGS for settings in table.Settings):
            place = "{1} on {0}" if table.Environment.nunique() > 1 else "{1}"
            below = [f"  {place.format(*row)}: {row[2]}" for row in rows if row[2]]
            table, below = (
                table.drop(columns="Settings"),
                ["Settings:", *below[: display.MOST_ROWS]],
            )
        shown = table.to_string(index=False, max_rows=display.MOST_ROWS)
        within = (
            [self._within_limits.to_string(index=False, max_rows=display.MOST_ROWS)]
            if any(self.limits.values())
            else []
        )
        return "\n".join([self._title, shown, *below, *within, *self._remarks])

    def _repr_html_(self) -> str:
        header, *rows = _cells((self,), self.settings["objective"])
        last = final_rows(self.reported)
        gaps = last.groupby(["environment", "agent"], sort=False)[["optimum", "gap"]].mean()
        if gaps.gap.notna().any() and len(gaps) == len(rows) and "grid" not in self.settings:
            header += ["Optimum", "Gap"]
            rows = [row + gaps.loc[row[0], row[1]].tolist() for row in rows]
        names = ["environment", "agent", "other", "difference", "low", "high"]
        pairs = self.differences.filter(names)
        return display.page(
            display.text(self._title, strong=True),
            display.table(header, rows),
            display.frame(self._within_limits) if any(self.limits.values()) else "",
            *map(display.text, self._remarks),
            display.frame(pairs.rename(columns=str.capitalize)),
            display.picture(self.figure(), "The study's results"),
        )

    @property
    def _within_limits(self) -> pd.DataFrame:
        last = final_rows(self.reported)
        last = last[last.environment.map(self.limits).notna()]
        names = ["episode_return", "best_episode_return", "episode_gap"]
        means = last.groupby(["environment", "agent"], sort=False)[names].agg(
            lambda each: each.mean(skipna=False)
        )
        return means.reset_index().rename(columns=lambda name: name.replace("_", " ").capitalize())

    @property
    def _title(self) -> str:
        kind = "exact scores" if is_exact(self.results) else "sampled scores, not exact"
        kind = "exact and sampled scores" if mixes_kinds(self.results) else kind
        name = "Sweep, the winners on fresh seeds" if "grid" in self.settings else "Comparison"
        return f"{name} ({kind})"

    @property
    def _remarks(self) -> list[str]:
        remarks = list(filter(None, [*dict.fromkeys(self.limits.values()), *self.reasons.values()]))
        if len(self.failures):
            remarks.append(f"{len(self.failures):,} runs failed: see .failures.")
        return remarks

    def save(self, path: FilePath, measure: str | None = None, overwrite: bool = False) -> None:
        """A figure (.pdf, .svg, .png) or a table (.tex, .md) of one measure: the objective."""
        save_for_paper(path, self, measure=measure, overwrite=overwrite)


def check_paper_file(path: FilePath, overwrite: bool) -> str:
    suffix = check_writable(path, overwrite).suffix.lower()
    return one_of("kind of file", suffix, (".pdf", ".svg", ".png", ".tex", ".md"))


def save_for_paper(
    path: FilePath, *studies: StudyFindings, measure: str | None = None, overwrite: bool = False
) -> None:
    """`save`, for one study or for several side by side."""
    suffix = check_paper_file(path, overwrite)
    measure = one_of("measure", measure or studies[0].settings["objective"], MEASURES)
    if all(study.reported[measure].isna().all() for study in studies):
        raise ValueError(f"These results have no {measure}.")
    with atomic_path(path, overwrite) as temporary:
        if suffix in (".tex", ".md"):
            written = (_latex if suffix == ".tex" else _markdown)(_cells(studies, measure))
            temporary.write_text(written, "utf-8")
            return
        from matplotlib import rc_context

        from kancil.evaluation.studies.plots import draw_measure

        with rc_context({"pdf.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": "kancil"}):
            draw_measure([study.reported for study in studies], measure).savefig(temporary, dpi=200)


def _cells(studies: tuple[StudyFindings, ...], measure: str) -> list[list[str]]:
    summaries = [
        statistics.summarise(final_rows(study.reported), study.settings, measure)
        for study in studies
    ]
    kinds = sorted({kind for summary in summaries for kind in summary.exact}, reverse=True)
    titles = list(dict.fromkeys(heading(measure, kind) for kind in kinds))
    rows = [["Environment", "Agent", "Settings", "Seeds"]]
    rows[0] += [f"{title} (mean ± 95% interval)" for title in titles]
    for study, summary in zip(studies, summaries, strict=True):
        for row in summary.to_dict("records"):
            agent = study.settings["agents"][row["agent"]]
            name = agent["agent"] if "grid" in study.settings else row["agent"]
            margin = row[f"{measure}_high"] - row[measure]
            tuned = [statistics.in_brief(*each) for each in agent["varied"].items()]
            settings = [each for each in tuned if f", {each}, " not in f", {row['settings']}, "]
            shown = ", ".join(filter(None, [*settings, row["settings"]]))
            cells = row["environment"], name, shown, row["seeds"]
            mean, own = (
                _rounded(row[measure], margin, row["all_equal"]),
                heading(measure, row["exact"]),
            )
            rows.append([*map(str, cells), *(mean if title == own else "" for title in titles)])
    return rows


def _rounded(mean: float, margin: float, all_equal: bool) -> str:
    """To two digits of the margin."""
    if math.isnan(margin):
        shown = f"{mean:,.6g} (all equal)" if all_equal else f"{mean:,.6g}"
        return "no result" if math.isnan(mean) else shown
    decimals = max(0, 1 - math.floor(math.log10(margin)))
    return f"{mean:,.{decimals}f} ± {margin:,.{decimals}f}"


def _markdown(rows: list[list[str]]) -> str:
    def line(cells: list[str]) -> str:
        texts = (re.sub(r"([\\`*_\[\]<>|$~&])", r"\\\1", " ".join(cell.split())) for cell in cells)
        return f"| {' | '.join(texts)} |\n"

    return (
        line(rows[0])
        + "|---|---|---|"
        + "---:|" * (len(rows[0]) - 3)
        + "\n"
        + "".join(map(line, rows[1:]))
    )


def _latex(rows: list[list[str]]) -> str:
    """It needs no package."""
    header, *body = (
        " & ".join(" ".join(cell.split()).translate(str.maketrans(_LATEX)) for cell in row) + r" \\"
        for row in rows
    )
    columns = "lll" + "r" * (len(rows[0]) - 3)
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", header, r"\hline", *body, r"\hline"]
    return "\n".join([*lines, "\\end{tabular}\n"])
