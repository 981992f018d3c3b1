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
CASES = np.arange(2**COLUMNS)[:, None] >> np.arange(COLUMNS) & 1


def independent(ones, y):
    """P(case, class): each column copies the class with chance 0.7."""
    return np.where(ones == y, 0.7, 0.3).prod(axis=1) / 2


def exclusive_or(ones, y):
    return (ones[:, 0] ^ ones[:, 1] == y) / len(ones)


def accuracy(model, joint, rows, rng):
    """Exact, over all cases, after learning from so many drawn rows."""
    cases, classes = np.divmod(rng.choice(joint.size, rows, p=joint.ravel()), 2)
    return joint[np.arange(len(CASES)), model.fit(CASES[cases], classes).predict(CASES)].sum()


def main(seed=0, out=Path("runs/joint_table"), overwrite=False):
    picture, rng = check_writable(out / "joint_table.png", overwrite), np.random.default_rng(seed)
    (figure, panels), found = new_figure(2), {}
    for axes, chances in zip(panels, (independent, exclusive_or), strict=True):
        joint = np.column_stack([chances(CASES, y) for y in (0, 1)])
        best, name = joint.max(axis=1).sum(), chances.__name__.replace("_", " ")
        for model in (Bayes(), NaiveBayes(categorical=range(COLUMNS))):
            scores = [accuracy(model, joint, size, rng) for size in SIZES]
            axes.semilogx(SIZES, scores, marker=".", label=type(model).__name__)
            found[f"{type(model).__name__}, {name}"] = scores[-1], best
        axes.axhline(best, color="black", linestyle=":", label="exact: the best possible")
        axes.set(title=name.capitalize(), xlabel="Training rows", ylabel="Accuracy")
    print_beside("exact best", found)
    save_figure(figure, picture, overwrite)
    return found


if __name__ == "__main__":
    run_script(main)
