"""Hosmer and Lemeshow's study of low birth weight: a logistic report beside the published one."""

import os
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from kancil.components.logistic import logistic_report
from kancil.evaluation.scripts import run_script, save_figure
from kancil.files import check_writable

COLUMNS = ["age", "lwt", "race", "ftv"]
PUBLISHED = pd.DataFrame(
    {
        "coefficient": [1.2954, -0.0238, -0.0142, 1.0039, 0.4331, -0.0493],
        "wald": [1.4617, 0.4988, 4.7430, 4.0660, 1.4296, 0.0869],
    },
    index=["(intercept)", "age", "lwt", "race = 2", "race = 3", "ftv"],
)
WHERE_TO_GET_IT = """\
This needs Hosmer and Lemeshow's 189 births, the table `birthwt` in R's package MASS (GPL).
Save it from R with  write.csv(MASS::birthwt, "birthwt.csv")  and pass --data birthwt.csv,
or set KANCIL_DATA to the folder that holds it."""


def main(data=None, out=Path("runs/birth_weight"), overwrite=False):
    if data is None:
        data = Path(os.environ.get("KANCIL_DATA", "")) / "birthwt.csv"
        if not data.is_file():
            print(WHERE_TO_GET_IT)
            return None
    picture = check_writable(out / "coefficients.png", overwrite)
    births = pd.read_csv(data, usecols=["low", *COLUMNS])
    report = logistic_report(births[COLUMNS], births["low"], categorical=["race"])
    print(report, end="\n\n")

    beside = {"Kancil": report.coefficients[PUBLISHED.columns], "published": PUBLISHED}
    print(pd.concat(beside, axis=1).round(4))
    print(f"\nLikelihood ratio, Kancil:    {report.likelihood_ratio}")
    print("Likelihood ratio, published: chi-squared 12.0991, 5 df, p 0.0335")

    figure = Figure(figsize=(7, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.barh(PUBLISHED.index, report.coefficients.coefficient, label="Kancil")
    axes.plot(PUBLISHED.coefficient, PUBLISHED.index, "k|", markersize=14, label="published")
    axes.set(xlabel="Change in the log odds of a low birth weight")
    axes.invert_yaxis()
    axes.legend()
    save_figure(figure, picture, overwrite)
    return report


if __name__ == "__main__":
    run_script(main)
