"""Do outcomes come as often as the held-out probabilities say?"""

import base64
import io

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.ticker import PercentFormatter

from kancil.applicants.rates import rates
from kancil.applicants.validation import Validation
from kancil.figures import Figure
from kancil.texts import Language

ROWS_FOR_TEN_BANDS = 500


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
