"""Hebb, the perceptron, backpropagation and Quickprop on AND and XOR: epochs and boundaries."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from kancil.components import Backprop, Hebb, Perceptron, Quickprop
from kancil.evaluation.scripts import run_script, save_figure
from kancil.files import check_writable

PATTERNS = np.array([[1, 1], [1, 0], [0, 1], [0, 0]])
GATES = {"AND": np.array([1, 0, 0, 0]), "XOR": np.array([0, 1, 1, 0])}
FIRST_WEIGHTS = [
    [
        [0.1970, 0.3191, -0.1448, 0.3594],
        [0.3099, 0.1904, -0.0347, -0.4861],
        [-0.3378, 0.2771, 0.2859, -0.3329],
    ],
    [[0.4919], [-0.2913], [-0.3979], [0.3581], [-0.1401]],
]
TEXTBOOK_EPOCHS = {
    ("AND", "binary", "Perceptron"): 10,
    ("AND", "bipolar", "Perceptron"): 2,
    ("XOR", "binary", "Backprop"): 2891,
    ("XOR", "bipolar", "Backprop"): 387,
}


def main(rate=0.2, target_error=0.05, out=Path("runs/and_xor"), overwrite=False):
    picture = check_writable(out / "boundaries.png", overwrite)
    figure = Figure(figsize=(10, 10), layout="constrained")
    panels = iter(figure.subplots(4, 4).flat)
    settings = {"learning_rate": rate, "target_error": target_error, "max_epochs": 10_000}

    results = {}
    print("gate  coding   network     right  epochs  textbook")
    for gate, y in GATES.items():
        for coding, X in {"binary": PATTERNS, "bipolar": 2 * PATTERNS - 1}.items():
            layered = {"hidden": 4, "activation": coding, "first_weights": FIRST_WEIGHTS} | settings
            for net in Hebb(), Perceptron(), Backprop(**layered), Quickprop(**layered):
                name, right = type(net).__name__, int(np.sum(net.fit(X, y).predict(X) == y))
                epochs = getattr(net, "n_epochs_", 1)
                results[gate, coding, name] = {"right": right, "epochs": epochs}
                textbook = TEXTBOOK_EPOCHS.get((gate, coding, name), "")
                print(f"{gate:6}{coding:9}{name:12}{right:3}/4{epochs:8}{textbook:10}")
                title = f"{name}: {coding} {gate}\n{right} of 4 right at epoch {epochs:,}"
                draw(next(panels), net, X, y, title)
    figure.suptitle("Orange is true and blue is false. Dots are targets; shading is the answer.")
    save_figure(figure, picture, overwrite)
    return results


def draw(panel, net, X, y, title):
    margin = 0.3 * np.ptp(X)
    line = np.linspace(X.min() - margin, X.max() + margin, 300)
    grid = np.stack(np.meshgrid(line, line), axis=-1)
    answers = net.predict(grid.reshape(-1, 2)).reshape(grid.shape[:2])
    panel.contourf(line, line, answers, levels=[-1, 0.5, 2], colors=["#cfe2f3", "#fde0c0"])
    panel.scatter(*X.T, c=np.where(y, "tab:orange", "tab:blue"), s=110, edgecolors="black")
    panel.set(xticks=np.unique(X), yticks=np.unique(X), aspect="equal")
    panel.set_title(title, fontsize=10)


if __name__ == "__main__":
    run_script(main)
