"""C4.5 beside scikit-learn's entropy tree: the time to fit, and the held-out accuracy."""

from timing import best_seconds, print_table  # isort: skip

from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

from kancil.components import C45

ROWS, HELD_OUT, COLUMNS = 100_000, 20_000, 20
PROBLEMS = {
    "2 classes, clean": {"n_classes": 2, "flip_y": 0.0},
    "5 classes, 10% random labels": {"n_classes": 5, "flip_y": 0.1},
}


def measure(tree, X, y, repeats):
    tree.fit(X[:200], y[:200])  # compiles
    seconds = best_seconds(lambda: tree.fit(X[:ROWS], y[:ROWS]), repeats)
    return seconds, tree.score(X[ROWS:], y[ROWS:])


def compare(name, repeats=3):
    X, y = make_classification(
        ROWS + HELD_OUT, COLUMNS, n_informative=10, random_state=0, **PROBLEMS[name]
    )
    seconds, accuracy = measure(C45(), X, y, repeats)
    peer = DecisionTreeClassifier(criterion="entropy", random_state=0)
    peer_seconds, peer_accuracy = measure(peer, X, y, repeats)
    times = f"{seconds:.1f}", f"{peer_seconds:.1f}", f"{seconds / peer_seconds:.2f}"
    return name, *times, f"{accuracy:.1%}", f"{peer_accuracy:.1%}"


if __name__ == "__main__":
    print_table(
        f"Fitting a tree to {ROWS:,} × {COLUMNS} synthetic numbers",
        ["Problem", "C4.5, s", "scikit-learn, s", "Ratio", "C4.5", "scikit-learn"],
        [compare(name) for name in PROBLEMS],
    )
