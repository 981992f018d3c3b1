"""Gathers what the page shows, and fills in its template."""

from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from kancil.applicants.findings import Findings
from kancil.applicants.models import training_rows
from kancil.applicants.reading import History
from kancil.applicants.reasons import how_to_read
from kancil.applicants.report.calibration import calibration_bands, calibration_chart
from kancil.components.logistic import logistic_report

MOST_APPLICANTS = 300
MOST_GROUPS = 100
MOST_ROWS_TESTED = 10_000
UNITS = {1e6: "millions", 1e3: "thousands"}


def render(result: Findings) -> str:
    templates = Environment(
        loader=PackageLoader("kancil.applicants.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "percent": "{:.1%}".format,
        "whole": "{:,}".format,
        "figure": lambda value: "–" if pd.isna(value) else f"{value:.4g}",
        "p_value": lambda p: "–" if pd.isna(p) else "< 0.001" if p < 0.001 else f"{p:.3f}",
    }
    bands = calibration_bands(result.validation) if result.validation else None
    return templates.get_template("page.html").render(
        result=result,
        history=result.history,
        check=result.validation,
        counts=result.results.recommended.value_counts(),
        bands=bands,
        chart=None if bands is None else calibration_chart(bands),
        how_to_read=how_to_read(result.model),
        ranking=_ranking(result),
        most_groups=MOST_GROUPS,
        **_logistic_tests(result.history),
    )


def _ranking(result: Findings) -> pd.DataFrame:
    """The highest probabilities, each with the row's first cell to know it by."""
    top = result.results.nlargest(MOST_APPLICANTS, "probability")
    return top.assign(first_cell=result.applicants.cells.iloc[:, 0].loc[top.index])


def _logistic_tests(history: History) -> dict[str, Any]:
    features, outcomes = training_rows(history.features, history.outcomes, MOST_ROWS_TESTED)
    try:
        tests = logistic_report(_in_larger_units(features), outcomes)
    except ValueError as obstacle:
        return {"tests": None, "obstacle": str(obstacle)}
    return {"tests": tests, "is_sample": len(features) < len(history.features)}


def _in_larger_units(features: pd.DataFrame) -> pd.DataFrame:
    """An odds ratio for one rupiah would always read as 1."""
    columns = {}
    for name, cells in features.items():
        spread = cells.std() if cells.dtype.kind == "f" else 0
        unit = next((unit for unit in UNITS if spread > unit / 10), None)
        columns[f"{name} ({UNITS[unit]})" if unit else name] = cells / unit if unit else cells
    return pd.DataFrame(columns)
