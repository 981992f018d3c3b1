"""C4.5 recovers a temperament quiz's marking rule from synthetic answer sheets.

A tree tests one column at a time, so on the four scores it can only approximate a rule that
compares them. Given their differences too, it finds the rule itself.
"""

from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd

from kancil.components import C45
from kancil.evaluation.scripts import run_script, save_figure
from kancil.files import check_writable

TEMPERAMENTS = ["sanguine", "choleric", "melancholic", "phlegmatic"]
QUESTIONS = 40


def mark(scores):
    """The larger pair wins, then the larger of that pair. Ties go to the first."""
    s, c, m, p = scores.to_numpy().T
    return np.select(
        [(s + c >= m + p) & (s >= c), s + c >= m + p, m >= p], TEMPERAMENTS[:3], "phlegmatic"
    )


def with_differences(scores):
    """Adds every comparison of one score with another, and of one pair with the other pair."""
    table = scores.copy()
    for a, b in combinations(TEMPERAMENTS, 2):
        table[f"{a} - {b}"] = scores[a] - scores[b]
    first, *others = TEMPERAMENTS
    for partner in others:
        pair = scores[first] + scores[partner]
        table[f"{first} + {partner} - the rest"] = pair - (QUESTIONS - pair)
    return table


def main(people=2000, seed=0, out=Path("runs/temperament_quiz"), overwrite=False):
    picture = check_writable(out / "tree.png", overwrite)
    rng = np.random.default_rng(seed)
    leanings = rng.dirichlet([3, 3, 3, 3], size=people)
    sheets = pd.DataFrame(rng.multinomial(QUESTIONS, leanings), columns=TEMPERAMENTS)
    triples = product(range(QUESTIONS + 1), repeat=3)
    possible = [(*three, QUESTIONS - sum(three)) for three in triples if sum(three) <= QUESTIONS]
    every_sheet = pd.DataFrame(possible, columns=TEMPERAMENTS)

    print(f"Trained on {people:,} synthetic sheets, tested on all {len(possible):,} possible ones")
    print("the quiz's own rule: 4 rules, 100.0% right")
    results = {}
    for name, describe in {"scores": pd.DataFrame, "differences": with_differences}.items():
        tree = C45().fit(describe(sheets), mark(sheets))
        accuracy = tree.score(describe(every_sheet), mark(every_sheet))
        results[name] = {"rules": len(tree.rules()), "accuracy": accuracy}
        print(f"C4.5 on {name}: {len(tree.rules())} rules, {accuracy:.1%} right")
    print("", *tree.rules(), sep="\n")
    save_figure(tree.draw(), picture, overwrite)
    return results


if __name__ == "__main__":
    run_script(main)
