"""Hebb's rule, the perceptron and backpropagation, with a row for each pattern."""

from typing import Any

import numpy as np

from kancil.checks import number, one_of, whole_number
from kancil.components.neural.patterns import class_targets, off_value, with_bias
from kancil.components.neural.propagation import SQUARED, Units, backward, downhill, forward
from kancil.components.neural.single_layer import response
from kancil.explaining import examples
from kancil.explaining.given import Data, Given, labels_as_words, numbers_in
from kancil.explaining.working import Sheet

MOST_UPDATES = 500_000


def hebb(page: Sheet, given: Given, weights: Any = None, bias: float = 0, case: Any = None) -> None:
    data = given.read(page, given.table(page, examples.AND), numeric=True, case=case)
    (t, note), x, w = _targets(page, data, None), with_bias(data.rows), _first(data, weights, bias)
    changes = x * _one_output(data, t)
    after, symbols = w + changes.cumsum(axis=0), _symbols(data)
    header = [page("row"), *data.X, "t", *(f"Δ{s}" for s in symbols), *symbols]
    rows = (
        [name, *inputs[:-1], *target, *change, *new]
        for name, inputs, target, change, new in zip(data.names, x, t, changes, after, strict=True)
    )
    page.step(
        page("epoch", count=1),
        [note, page("hebb_formula"), f"{page.n(symbols)} = {page.n(w)}"],
        header,
        rows,
    )
    _show_result(
        page, data, t, after[-1], "", lambda net: np.where(net > 0, 1, 0 if t.min() == 0 else -1)
    )
    page.conclude(weights=after[-1, :-1], bias=after[-1, -1])


def perceptron(
    page: Sheet,
    given: Given,
    weights: Any = None,
    bias: float = 0,
    learning_rate: float = 1,
    theta: float | None = None,
    outputs: str | None = None,
    epochs: int = 100,
    case: Any = None,
) -> None:
    data = given.read(page, given.table(page, examples.AND), numeric=True, case=case)
    outputs = outputs or ("binary" if set(data.y) == {0, 1} else "bipolar")
    is_binary, rate = (
        one_of("outputs", outputs, ("binary", "bipolar")) == "binary",
        number("learning_rate", learning_rate, 1e-12),
    )
    limit = number(
        "theta", (0 if is_binary else 0.2) if theta is None else theta, -np.inf if is_binary else 0
    )
    (t, note), x = _targets(page, data, off_value("outputs", outputs)), with_bias(data.rows)
    _one_output(data, t)
    w, symbols = _first(data, weights, bias)[:, None].copy(), _symbols(data)

    def respond(net: Any) -> Any:
        net = np.round(net, 10)  # by hand, 0.1 + 0.2 is not above 0.3
        return 1 * (net > limit) if is_binary else response(net, limit)

    page.step(
        page("formulas"),
        [
            note,
            page(f"{outputs}_perceptron", theta=limit, rate=rate),
            f"{page.n(symbols)} = {page.n(w[:, 0])}",
        ],
    )
    for count in range(1, whole_number("epochs", epochs, 1, MOST_UPDATES // len(x)) + 1):
        rows, mistakes = [], 0
        for row, name in enumerate(data.names):
            net = round(float(x[row] @ w[:, 0]), 10)
            y = respond(net)
            change = rate * (t[row, 0] - y if is_binary else t[row, 0] * (y != t[row, 0])) * x[row]
            w[:, 0], mistakes = (w[:, 0] + change).round(12), mistakes + int(y != t[row, 0])
            rows.append([name, *x[row, :-1], t[row, 0], net, y, *change, *w[:, 0]])
        if page.has_room():
            header = [page("row"), *data.X, "t", "net", "y", *(f"Δ{s}" for s in symbols), *symbols]
            page.step(page("epoch", count=count), [page("mistakes", count=mistakes)], header, rows)
        if not mistakes:
            break
    _show_result(
        page,
        data,
        t,
        w[:, 0],
        page("not_separated" if mistakes else "no_mistakes", count=count),
        respond,
    )
    page.conclude(weights=w[:-1, 0], bias=w[-1, 0], epochs=count)


def backprop(
    page: Sheet,
    given: Given,
    hidden_weights: Any = None,
    output_weights: Any = None,
    hidden: int | None = None,
    learning_rate: float = 0.2,
    activation: str | None = None,
    epochs: int = 1,
    target_error: float = 0,
    seed: int = 0,
) -> None:
    data = given.read(page, given.table(page, examples.XOR), numeric=True)
    activation = activation or (
        "bipolar" if data.y.dtype.kind == "f" and data.y.min() < 0 else "binary"
    )
    units = Units(off_value("activation", activation), False, SQUARED, 0.0)
    is_in_range = data.y.dtype.kind == "f" and units.off <= data.y.min() <= data.y.max() <= 1
    if data.y.dtype.kind == "f" and not is_in_range and len(set(data.y)) > max(3, len(data.y) // 2):
        raise ValueError(
            f"A sigmoid cannot reach the numbers in {data.label}. Scale them to between "
            f"{units.off:g} and 1."
        )
    (t, note), x = (
        (data.y[:, None], "") if is_in_range else _targets(page, data, units.off),
        data.rows,
    )
    rng, rate = (
        np.random.default_rng(whole_number("seed", seed)),
        number("learning_rate", learning_rate, 1e-12),
    )

    def layer(name: str, typed: Any, inputs: int, size: int | None) -> np.ndarray:
        if typed is None:
            return rng.uniform(
                -0.5, 0.5, (inputs + 1, whole_number("hidden", size or 2, 1, 200))
            ).round(2)
        numbers = numbers_in(f"{name} (each input, and last the bias)", typed)
        return numbers_in(
            f"{name} (each input, and last the bias)",
            numbers.T.tolist() if len(numbers) == 1 else typed,
            size,
            inputs + 1,
        )

    layers = [layer("hidden_weights", hidden_weights, x.shape[1], hidden)]
    layers.append(layer("output_weights", output_weights, layers[0].shape[1], t.shape[1]))
    names = [
        list(data.X),
        *(
            [f"{letter}{i + 1}" for i in range(each.shape[1])]
            for letter, each in zip("zy", layers, strict=True)
        ),
    ]
    links = [
        (k, i, j, f"{source} → {unit}")
        for k in range(2)
        for i, source in enumerate([*names[k], "bias"])
        for j, unit in enumerate(names[k + 1])
    ]
    is_drawn = hidden_weights is None or output_weights is None
    lines = [
        note,
        page(f"{activation}_sigmoid"),
        page("backprop_formulas", rate=rate),
        page("drawn_weights", seed=seed) * is_drawn,
    ]
    page.step(
        page("first_weights"),
        lines,
        ["", page("weight")],
        ([name, layers[k][i, j]] for k, i, j, name in links),
    )
    errors, target_error = [], number("target_error", target_error, 0)
    for count in range(1, whole_number("epochs", epochs, 1, MOST_UPDATES // len(x)) + 1):
        rows, error = [], 0.0
        for row, name in enumerate(data.names):
            values = forward(layers, x[row : row + 1], units)
            deltas = backward(layers, values, t[row : row + 1], units)
            changes = [rate * slope for slope in downhill(values, deltas)]
            miss = float(((t[row] - values[-1]) ** 2).sum())
            if count == 1 and row < 4 and page.has_room():
                _show_pattern(page, name, names, layers, values, deltas, t[row], units)
                working = (
                    [
                        link,
                        f"{page.n(rate)} × {page.term(deltas[k][0, j])} × "
                        f"{page.term(with_bias(values[k])[0, i])}",
                        layers[k][i, j],
                        changes[k][i, j],
                        layers[k][i, j] + changes[k][i, j],
                    ]
                    for k, i, j, link in links
                )
                page.step(
                    page("changes_for", name=name),
                    [],
                    ["", page("working"), page("old"), "Δ", page("new")],
                    working,
                )
            layers, error = (
                [old + change for old, change in zip(layers, changes, strict=True)],
                error + miss,
            )
            if len(page.working.steps) <= page.most_steps:
                rows.append(
                    [
                        name,
                        *t[row],
                        *values[2][0],
                        miss,
                        *values[1][0],
                        *deltas[1][0],
                        *deltas[0][0],
                    ]
                )
        errors.append(error)
        if page.has_room():
            header = [
                page("row"),
                *(f"t{name[1:]}" for name in names[2]),
                *names[2],
                "e²",
                *names[1],
                *(f"δ {name}" for name in names[2] + names[1]),
            ]
            page.step(page("epoch", count=count), [f"Σe² = {page.n(error)}"], header, rows)
        if error < target_error:
            break
    page.step(
        page("result"),
        [page("after_epochs", count=count, error=error)],
        ["", page("weight")],
        ([name, layers[k][i, j]] for k, i, j, name in links),
    )
    page.conclude(hidden_weights=layers[0], output_weights=layers[1], errors=errors, epochs=count)


def _show_pattern(
    page: Sheet,
    name: str,
    names: list[list[str]],
    layers: list[np.ndarray],
    values: list[np.ndarray],
    deltas: list[np.ndarray],
    targets: np.ndarray,
    units: Units,
) -> None:
    rows = []
    for k, weights in enumerate(layers):
        inputs = with_bias(values[k])[0]
        for j, unit in enumerate(names[k + 1]):
            f = page.term(values[k + 1][0, j])
            net = page.listed(
                (
                    f"{page.term(a)} × {page.term(w)}"
                    for a, w in zip(inputs, weights[:, j], strict=True)
                ),
                " + ",
            )
            onward = (
                f"{page.term(d)} × {page.term(w)}"
                for d, w in zip(deltas[1][0], layers[1][j], strict=True)
            )
            blame = f"{page.n(targets[j])} - {f}" if k else page.listed(onward, " + ")
            slope = f"(1 + {f}) × (1 - {f}) / 2" if units.off else f"{f} × (1 - {f})"
            rows.append(
                [
                    unit,
                    net,
                    inputs @ weights[:, j],
                    values[k + 1][0, j],
                    f"({blame}) × {slope}",
                    deltas[k][0, j],
                ]
            )
    page.step(
        page("pattern", name=name),
        [],
        ["", page("working"), "net", "f(net)", page("working"), "δ"],
        rows,
    )


def _targets(page: Sheet, data: Data, off: float | None) -> tuple[np.ndarray, str]:
    """With None, targets that are 0 and 1, or -1 and 1, stay as they are."""
    for low in (-1.0, 0.0):
        if set(data.y) <= {low, 1} and off in (None, low):
            return data.y[:, None], ""
    values, first = np.unique(data.y, return_index=True)
    off, words = -1.0 if off is None else off, labels_as_words(data.y)[first]
    note = (
        page("targets", off=words[0], low=off, on=words[1])
        if len(words) == 2
        else page("output_units", names=list(words))
    )
    return class_targets(data.y, values, off), note


def _one_output(data: Data, targets: np.ndarray) -> np.ndarray:
    if targets.shape[1] > 1:
        raise ValueError(
            f"One unit tells two classes apart, and the column {data.label} has {targets.shape[1]}."
        )
    return targets


def _first(data: Data, weights: Any, bias: float) -> np.ndarray:
    width = data.X.shape[1]
    first = np.zeros(width) if weights is None else numbers_in("weights", weights, width, 1)[0]
    return np.append(first, number("bias", bias))


def _symbols(data: Data) -> list[str]:
    return [*(f"w{i + 1}" for i in range(data.X.shape[1])), "b"]


def _show_result(
    page: Sheet, data: Data, t: np.ndarray, w: np.ndarray, note: str, respond: Any
) -> None:
    rows = np.vstack([data.rows, data.cases.to_numpy(dtype=float)])
    net, names, targets = (
        with_bias(rows) @ w,
        data.names + ["?"] * len(data.cases),
        [*t[:, 0], *[None] * len(data.cases)],
    )
    table = (
        [name, *row, *rest]
        for name, row, *rest in zip(names, rows, net.round(10), respond(net), targets, strict=True)
    )
    page.step(
        page("result"),
        [note, f"{page.n(_symbols(data))} = {page.n(w)}"],
        [page("row"), *data.X, "net", "y", "t"],
        table,
    )
