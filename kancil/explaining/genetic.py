"""One generation of the simple genetic algorithm: roulette, one-point crossover and mutation."""

import ast
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from kancil.checks import number, whole_number
from kancil.evolution import PROBLEMS, make_problem, operators
from kancil.explaining import examples
from kancil.explaining.given import Given, column_of, names_in, naming_columns, numbers_in
from kancil.explaining.working import Sheet
from kancil.tables.table import Table

Fitness = Callable[[np.ndarray], np.ndarray]
_OPERATORS: dict[type, Any] = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide,
    ast.Pow: np.power, ast.USub: np.negative, ast.UAdd: np.positive,
}  # fmt: skip
_FUNCTIONS = ("sin", "cos", "tan", "exp", "log", "sqrt", "abs")


def genetic(
    page: Sheet,
    given: Given,
    fitness: Any = None,
    bounds: Any = None,
    bits: int | None = None,
    draws: Any = None,
    cuts: Any = None,
    mutations: Any = None,
    crossover_rate: float = 1,
    mutation_rate: float = 0.05,
    capacity: float | None = None,
    seed: int = 0,
) -> None:
    table = given.table(page, examples.GENOMES)
    stated = table.find(given.label or "fitness") if given.label or table.has("fitness") else None
    population = _population(table, names_in(given.features), stated, bits)
    (n, genes), rng = population.shape, np.random.default_rng(whole_number("seed", seed))
    low, high = (0, 2.0**genes - 1) if bounds is None else numbers_in("bounds", bounds, 2, 1)[0]

    def decoded(genomes: np.ndarray) -> np.ndarray:
        return low + (high - low) / (2.0**genes - 1) * (genomes @ 2.0 ** np.arange(genes)[::-1])

    if fitness is None and not stated and given.data is not None:
        raise ValueError(
            'Give a column called fitness, or a setting such as fitness="x^2" or fitness=onemax.'
        )
    fitness = "x^2" if fitness is None and not stated else fitness
    judge = None if fitness is None else _judge(page, fitness, decoded, genes, capacity)
    scores = judge(population) if judge else column_of(table, stated or "", True).to_numpy()
    scores = operators.checked_fitness(scores, n)
    shares = operators.roulette_slices(scores) / operators.roulette_slices(scores).sum()
    ends, numbers = shares.cumsum() / shares.cumsum()[-1], range(1, n + 1)
    lines = [
        f"f = {fitness}" * isinstance(fitness, str),
        page("decoding", low=low, high=high, bits=genes),
    ]
    lines += [
        page("roulette_formula", total=scores.sum(), mean=scores.mean()),
        page("negative_fitness") * bool(scores.min() < 0),
    ]
    header = ["", page("chromosome"), "x", "f", "p", page("cumulative"), "n × p"]
    page.step(
        page("roulette"),
        lines,
        header,
        zip(
            numbers,
            _texts(population),
            decoded(population),
            scores,
            shares,
            ends,
            n * shares,
            strict=True,
        ),
    )

    spins = np.round(rng.random(n), 3) if draws is None else numbers_in("draws", draws, n, 1)[0]
    if spins.min() < 0 or spins.max() > 1:
        raise ValueError("Each of the draws must be from 0 to 1.")
    chosen = np.searchsorted(ends, np.maximum(spins - 1e-12, 1e-300))
    parents, is_drawn = population[chosen], draws is None or cuts is None or mutations is None
    page.step(
        page("parents"),
        [page("spin_rule"), page("drawn_numbers", seed=seed) * is_drawn],
        ["", "r", page("chosen"), page("chromosome")],
        zip(numbers, spins, chosen + 1, _texts(parents), strict=True),
    )

    if cuts is None:
        places = (~operators.one_point(n // 2, genes, rng)).sum(axis=1)
        places *= rng.random(n // 2) < number("crossover_rate", crossover_rate, 0, 1)
    else:
        places = np.array(
            [
                whole_number("A cut", cut, 0, genes - 1)
                for cut in _whole(numbers_in("cuts", cuts, n // 2, 1)[0])
            ]
        )
    children, rows = parents.copy(), []
    for pair, cut in enumerate(places):
        both = slice(2 * pair, 2 * pair + 2)
        children[both, cut or genes :] = parents[both][::-1, cut or genes :]
        shown = [
            f"{text[:cut]}|{text[cut:]}" if cut else text
            for text in _texts(np.vstack([parents[both], children[both]]))
        ]
        rows += [[2 * pair + 1 + i, shown[i], cut, shown[2 + i]] for i in range(2)]
    page.step(
        page("crossover"),
        [page("cut_rule")],
        ["", page("parent"), page("cut"), page("child")],
        rows,
    )

    if mutations is None:
        sites = operators.mutation_sites(
            n * genes, number("mutation_rate", mutation_rate, 0, 1), rng
        )
    else:
        typed = _whole(numbers_in("mutations", mutations if np.size(mutations) else 0, None, 1)[0])
        sites = np.array(
            [whole_number("A mutation", site, 1, n * genes) - 1 for site in typed if site],
            dtype=int,
        )
    mutants, sites = children.copy(), np.unique(sites)
    mutants.flat[sites] ^= True
    rows = [
        [
            site + 1,
            site // genes + 1,
            site % genes + 1,
            *_texts(np.array([children[site // genes], mutants[site // genes]])),
        ]
        for site in sites
    ]
    page.step(
        page("mutation"),
        [page("mutation_rule", count=n * genes, flips=len(sites))],
        ["", page("child"), "bit", page("old"), page("new")],
        rows,
    )

    new = operators.checked_fitness(judge(mutants), n) if judge else np.full(n, np.nan)
    lines = [
        page(
            "progress",
            best=scores.max(),
            new_best=new.max(),
            mean=scores.mean(),
            new_mean=new.mean(),
        )
    ] * bool(judge)
    page.step(
        page("result"),
        lines,
        header[:4],
        zip(numbers, _texts(mutants), decoded(mutants), new, strict=True),
    )
    page.conclude(chances=shares, parents=chosen + 1, population=_texts(mutants), fitness=new)


def _population(
    table: Table, features: list[str], stated: str | None, bits: int | None
) -> np.ndarray:
    """One column of bit strings, or a column for each gene."""
    headers = [each for each in table.cells if each != stated]
    is_bits = {h: table.cells[h].str.fullmatch(r"[\s01,;'\[\]]+").all() for h in headers}
    naming = [h for h in naming_columns(table, headers) if not is_bits[h]]
    used = list(map(table.find, features)) or [h for h in headers if h not in naming]
    if not features and (
        strings := [
            h for h in used if is_bits[h] and table.cells[h].str.strip().str.len().max() > 1
        ]
    ):
        used = strings
    for header in used:
        for line, cell in table.cells[header].items():
            if not re.fullmatch(r"[\s,;'\[\]]*[01][\s01,;'\[\]]*", cell):
                raise table.error(line, header, "is not a string of 0 and 1.")
    texts = [re.sub("[^01]", "", "".join(row)) for row in table.cells[used].to_numpy()]
    longest = max(map(len, texts))
    genes = whole_number("The number of bits", bits or longest, max(2, longest), 1000)
    if len(texts) < 2:
        raise ValueError(f"{table.source} needs at least two chromosomes.")
    for line, text in zip(table.cells.index, texts, strict=True):
        if len(text) < genes and (len(used) > 1 or (text != "0" and text.startswith("0"))):
            raise table.error(line, used[0], f"does not have {genes} bits, as the others do.")
    return np.array(
        [[bit == "1" for bit in text.zfill(genes)] for text in texts]
    )  # Excel drops zeros


def _judge(
    page: Sheet, fitness: Any, decoded: Fitness, genes: int, capacity: float | None
) -> Fitness:
    if callable(fitness):
        return fitness
    if not (
        str(fitness).lower() in PROBLEMS
        or (len(str(fitness)) < 200 and Path(str(fitness)).is_file())
    ):
        return lambda genomes: _formula(str(fitness), decoded(genomes))
    is_named = str(fitness).lower() in PROBLEMS
    page.working.inputs += [] if is_named else [fitness]
    settings: dict[str, Any] = {"size": genes} if is_named else {"capacity": capacity}
    if (problem := make_problem(fitness, **settings)).n_bits != genes:
        raise ValueError(f"{fitness} does not take chromosomes of {genes} bits.")
    return problem


def _formula(text: str, x: np.ndarray) -> np.ndarray:
    """Arithmetic in x. It is read, and never run as code."""

    def value(node: ast.AST) -> Any:
        match node:
            case ast.Constant(int() | float() as constant):
                return float(constant)
            case ast.Name("x" | "pi" | "e" as name):
                return {"x": x, "pi": np.pi, "e": np.e}[name]
            case ast.BinOp(left, operator, right):
                return _OPERATORS[type(operator)](value(left), value(right))
            case ast.UnaryOp(sign, operand):
                return _OPERATORS[type(sign)](value(operand))
            case ast.Call(ast.Name(name), [argument], []) if name in _FUNCTIONS:
                return getattr(np, name)(value(argument))
        raise SyntaxError

    typed = re.sub(
        r"(?<=[\d)])\s*(?=[x(])", "*", text.lower().strip().replace("^", "**").replace("²", "**2")
    )
    try:
        with np.errstate(all="ignore"):
            return value(ast.parse(typed if len(typed) < 500 else "", mode="eval").body) + 0 * x
    except (SyntaxError, KeyError, RecursionError, OverflowError):
        raise ValueError(
            "fitness must be a problem, a knapsack file, or arithmetic in x with "
            f"{', '.join(_FUNCTIONS)}, not {text[:60]!r}."
        ) from None


def _texts(genomes: np.ndarray) -> list[str]:
    return ["".join(map(str, genome)) for genome in genomes.astype(int)]


def _whole(numbers: np.ndarray) -> list[Any]:
    return [int(each) if each % 1 == 0 else each for each in numbers.tolist()]
