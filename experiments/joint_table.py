"""Full Bayes beside naive Bayes, on synthetic data whose best accuracy is known.

Where the columns are independent within a class, naive Bayes needs far fewer rows. Where the class
is the XOR of two columns, it never learns.
"""

from pathlib import Path

import numpy as np

from kancil.components import Bayes, NaiveBayes
from kancil.evaluation.scripts import new_figure, print_beside, run_script, save_figure
from kancil.files import check_writable

COLUMNS, SIZES = 9, (30, 100, 300, 1000, 3000, 10_000)


def independent(rows, rng):
    """Each column copies the class with chance 0.7, so a majority vote is right in 90.1%."""
    y = rng.integers(2, size=rows)
    return y[:, None] ^ (rng.random((rows, COLUMNS)) < 0.3), y


def exclusive_or(rows, rng):
    X = rng.integers(2, size=(rows, COLUMNS))
    return X, X[:, 0] ^ X[:, 1]


def main(seed=0, out=Path("runs/joint_table"), overwrite=False):
    picture, rng = check_writable(out / "joint_table.png", overwrite), np.random.default_rng(seed)
    (figure, panels), found = new_figure(2), {}
    for axes, (draw, best) in zip(
        panels, ((independent, 0.901191), (exclusive_or, 1)), strict=True
    ):
        unseen, name = draw(5000, rng), draw.__name__.replace("_", " ")
        for model in (Bayes(), NaiveBayes(categorical=range(COLUMNS))):
            scores = [model.fit(*draw(size, rng)).score(*unseen) for size in SIZES]
            axes.semilogx(SIZES, scores, marker=".", label=type(model).__name__)
            found[f"{type(model).__name__}, {name}"] = scores[-1], best
        axes.axhline(best, color="black", linestyle=":", label="exact: the best possible")
        axes.set(title=name.capitalize(), xlabel="Training rows", ylabel="Accuracy")
    print_beside("exact best", found)
    save_figure(figure, picture, overwrite)
    return found


if __name__ == "__main__":
    run_script(main)
