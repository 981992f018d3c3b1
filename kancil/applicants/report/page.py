"""Gathers what the page shows, and fills in its template."""

import base64
import io
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import rc_context
from matplotlib.ticker import PercentFormatter

from kancil.applicants.findings import ApplicantFindings, committee_lists, who
from kancil.applicants.models import training_rows
from kancil.applicants.monotone import Monotone
from kancil.applicants.reading.history import plainly_named
from kancil.applicants.reasons import how_to_read
from kancil.applicants.validation import Validation, rates
from kancil.components.logistic import logistic_report
from kancil.figures import Figure
from kancil.texts import Language

ROWS_FOR_TEN_BANDS = 500
MOST_LISTED, MOST_OTHERS = 5_000, 300
MOST_GROUPS = 100
MOST_ROWS_TESTED = 10_000
LARGEST_FIGURE = 10_000
UNITS = {1e6: "millions", 1e3: "in_thousands"}


def render(result: ApplicantFindings) -> str:
    templates = Environment(
        loader=PackageLoader("kancil.applicants.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    language = result.language

    def shown(value: object, form: str = "") -> str:
        return "–" if pd.isna(value) else language.show(value, form)

    def figure(value: float) -> str:
        if abs(value) > LARGEST_FIGURE:
            return f"{'>' if value > 0 else '<'} {shown(int(np.sign(value)) * LARGEST_FIGURE)}"
        return shown(round(value, 3) + 0.0, ",.3f")

    templates.filters |= {
        "show": shown,
        "percent": lambda value: shown(value, ".1%"),
        "width": "{:.1%}".format,
        "figure": figure,
        "ratio": lambda value: f"< {shown(0.001)}" if value < 0.001 else figure(value),
        "p_value": lambda p: f"< {shown(0.001)}" if p < 0.001 else shown(p, ".3f"),
    }
    bands = calibration_bands(result.validation) if result.validation else None
    page = templates.get_template("page.html").render(
        t=language,
        result=result,
        history=result.history,
        check=result.validation,
        lists=result.applicants and committee_lists(result),
        who=result.applicants and who(result),
        people_of=lambda lines: (
            result.applicants
            and result.applicants.cells.loc[lines, who(result)].to_numpy().tolist()
        ),
        zip=zip,
        bands=bands,
        chart=None if bands is None else calibration_chart(bands, language),
        how_to_read=language.show(how_to_read(result.model)),
        tests=_logistic_tests(result),
        most_listed=MOST_LISTED,
        most_others=MOST_OTHERS,
        most_groups=MOST_GROUPS,
    )
    return page.lstrip()


def _logistic_tests(result: ApplicantFindings) -> Any:
    """On the columns that count, with ordered words as their places."""
    history, language, model = result.history, result.language, result.model
    features = history.features
    if isinstance(model, Monotone):
        features = plainly_named(features).drop(columns=model.set_aside)
        for name in features.columns.intersection(list(model.orders)):
            features[name] = model.orders[name].places(features[name])
            features = features.rename(columns={name: language("per_level", name=name)})
    if features.empty:
        return None
    features, outcomes = training_rows(features, history.outcomes, MOST_ROWS_TESTED)
    try:
        return logistic_report(_in_larger_units(features, language), outcomes)
    except ValueError:
        return None


def _in_larger_units(features: pd.DataFrame, language: Language) -> pd.DataFrame:
    """An odds ratio for one rupiah would always read as 1."""
    columns = {}
    for name, cells in features.items():
        spread = cells.std() if cells.dtype.kind == "f" else 0
        unit = next((unit for unit in UNITS if spread > unit / 10), None)
        columns[language(UNITS[unit], name=name) if unit else name] = (
            cells / unit if unit else cells
        )
    return pd.DataFrame(columns)


def calibration_bands(validation: Validation) -> pd.DataFrame:
    """The observed rate in equally wide bands of probability, beside the mean `predicted`."""
    count = 10 if len(validation.outcomes) >= ROWS_FOR_TEN_BANDS else 5
    band = np.searchsorted(np.arange(1, count) / count, validation.probabilities)
    table = rates(validation.outcomes, band)
    table["predicted"] = pd.Series(validation.probabilities).groupby(band).mean()
    return table.rename(lambda each: f"{each / count:.0%}–{(each + 1) / count:.0%}")


def calibration_chart(bands: pd.DataFrame, language: Language) -> str:
    """An SVG picture, as a data URL."""
    figure = Figure(figsize=(4.2, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], "--", color="#98a2ad", linewidth=1)
    axes.vlines(bands.predicted, bands.low, bands.high, color="#1f6f8b", alpha=0.45, linewidth=2)
    axes.plot(bands.predicted, bands.rate, "o", color="#1f6f8b")
    axes.set(xlabel=language("predicted"), ylabel=language("observed"))
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    picture = io.BytesIO()
    with rc_context({"svg.hashsalt": "kancil"}):  # the same data then gives the same bytes
        figure.savefig(picture, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"
