"""A tree as a picture: the root on the left and one line a leaf, so that no labels collide."""

from typing import Any

import numpy as np
from matplotlib import colormaps

from kancil.components.mixed_columns import Column
from kancil.components.trees.rules import branch_label
from kancil.components.trees.tree import Tree
from kancil.figures import Figure

MAX_LINES = 200
LINE_INCHES, LETTER_INCHES = 0.42, 0.085
_TEXT: dict[str, Any] = {"fontsize": 10, "va": "center", "parse_math": False}


def draw_tree(tree: Tree, columns: list[Column], classes: np.ndarray, max_depth: int) -> Figure:
    depths = {node: depth for node, depth in tree.walk() if depth <= max_depth}
    children = {node: tree.children(node) for node in depths if depths[node] < max_depth}
    tips = [node for node in depths if not children.get(node)]
    if len(tips) > MAX_LINES:
        raise ValueError(
            f"The picture would have {len(tips):,} leaves, and {MAX_LINES} fit. "
            f"Lower max_depth, or use rules()."
        )
    texts = {node: _tip_text(tree, classes, node) for node in tips}
    texts |= {node: columns[tree.column[node]].name for node in depths if children.get(node)}
    labels = {
        child: branch_label(tree, columns, node, child)
        for node in children
        for child in children[node]
    }

    # Positions are in inches. A parent is level with the middle of its children.
    y = {node: (line + 1) * LINE_INCHES for line, node in enumerate(tips)}
    for node in reversed(depths):
        if children.get(node):
            y[node] = (y[children[node][0]] + y[children[node][-1]]) / 2
    x, fork = {0: 0.3}, {}
    for node in depths:
        fork[node] = x[node] + _width(texts[node])
        room = max((_width(labels[child]) for child in children.get(node, ())), default=0)
        x |= dict.fromkeys(children.get(node, ()), fork[node] + room)

    width, height = max(fork.values()) + 0.2, (len(tips) + 1) * LINE_INCHES
    figure = Figure(figsize=(width, height))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    palette = colormaps["Set3"]
    for node in depths:
        is_test = bool(children.get(node))
        colour = "white" if is_test else palette(tree.counts[node].argmax() % palette.N)
        box = {"boxstyle": "round,pad=0.35", "facecolor": colour, "edgecolor": "0.4"}
        axes.text(x[node], y[node], texts[node], bbox=box, **_TEXT)
        for child in children.get(node, ()):
            corners = [x[node], fork[node], fork[node], x[child]], [y[node]] * 2 + [y[child]] * 2
            axes.plot(*corners, color="0.6", linewidth=1)
            place = fork[node] + 0.08, y[child] - 0.11
            axes.text(*place, labels[child], color="0.2", **_TEXT)
    return figure


def _width(text: str) -> float:
    return len(text) * LETTER_INCHES + 0.35


def _tip_text(tree: Tree, classes: np.ndarray, node: int) -> str:
    counts = tree.counts[node]
    right, total = (f"{round(each, 1):.10g}" for each in (counts.max(), counts.sum()))
    goes_on = " ..." if tree.children(node) else ""
    return f"{classes[counts.argmax()]} ({right} of {total}){goes_on}"
