"""The default model: a logistic regression in which each number counts in one direction."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from kancil.applicants.evidence import covariance_of, without_evidence
from kancil.applicants.meanings import HIGHER, LOWER, usual_direction
from kancil.applicants.orders import Order, is_no_answer, usual_order, yes_above_no
from kancil.tables.units import Unit

LEAST_WEIGHT = 0.01  # log-odds for one standard deviation: enough to order applicants who are equal
CLEARLY = 3.0  # standard errors
FEWEST_ROWS = 3  # for a word to have a weight of its own. A rarer one is as good as unknown
MOST_WORDS = 500


class Monotone:
    """Log-odds are a sum of one term for each column, with a penalty of half the squared weights.

    Numbers and ordered words are standardised, and a blank or a new word adds nothing. A direction
    in `fixed` is always kept. A usual one, such as for a grade, is kept unless the history clearly
    shows the opposite. Any other column counts only if the history shows that it matters.
    `stated` has the office's own orders, and `units` what is written beside the numbers.

    Attributes:
        directions: HIGHER or LOWER for each column in use that has an order.
        usual: the direction that each of them commonly has, or None.
        overruled: the columns whose direction the history does not support.
        contradicted: those of them in which it shows the opposite, by two standard errors.
        set_aside: the columns that do not count.
        shares: of each column in use, in the spread of the history's log-odds, largest first.
    """

    def __init__(
        self,
        fixed: Mapping[str, int] | None = None,
        stated: Mapping[str, Order] | None = None,
        units: Mapping[str, Unit] | None = None,
    ) -> None:
        self.fixed, self.stated = dict(fixed or {}), dict(stated or {})
        self.units = dict(units or {})

    def fit(self, features: pd.DataFrame, outcomes: np.ndarray) -> Self:
        found = {name: self.stated.get(name) or usual_order(features[name]) for name in features}
        found |= {name: found[name] or yes_above_no(features[name]) for name in self.fixed}
        self.orders = {name: order for name, order in found.items() if order}
        self._columns = list(features)
        self.usual = {
            name: usual_direction(f"{name} {self.units.get(name, Unit()).prefix}")
            for name in self.amounts(features.iloc[:0])
        }
        untested = [name for name in features if name in self.fixed or self.usual.get(name)]
        tests = len(self._columns) - len(untested)
        while True:
            design = self._lay_out(features)
            self._weights = _fitted(design, outcomes, {}, np.zeros(design.shape[1]))
            covariance = covariance_of(design, self._weights)
            tested = {name: self._terms(name) for name in self._columns if name not in untested}
            if not (weak := without_evidence(self._weights, covariance, tested, tests)):
                break
            self._columns = [name for name in self._columns if name not in weak]
        self.set_aside = [name for name in features if name not in self._columns]
        self._keep_directions(design, outcomes, self._weights / np.sqrt(np.diag(covariance)))
        signs = zip(self.middle.index, self._weights, strict=False)
        self.directions = {name: HIGHER if weight >= 0 else LOWER for name, weight in signs}

        # A word's effect is measured from the history's average, as a number's from its middle.
        self._averages: dict[str, float] = {}
        effects = self.effects(features)[self._columns]
        self._averages = {n: effects[n].mean() for n in self._words if n not in self.orders}
        spreads = effects.std(ddof=0)
        self.shares = (spreads / spreads.sum()).fillna(0).sort_values(ascending=False)
        return self

    def amounts(self, features: pd.DataFrame) -> pd.DataFrame:
        """The columns in use that have an order. An ordered word counts as its place."""
        found = features[self._columns].select_dtypes(float).copy()
        for name in self._columns:
            if name in self.orders:
                found[name] = self.orders[name].places(features[name])
        return found

    def is_unknown(self, features: pd.DataFrame) -> pd.DataFrame:
        """For the columns in use: the blanks, and the words that have neither place nor weight."""
        found = self.amounts(features).isna().reindex(columns=self._columns, fill_value=True)
        for name, words in self._words.items():
            found[name] &= ~features[name].isin(words)
        return found

    def effects(self, features: pd.DataFrame) -> pd.DataFrame:
        """What each cell adds to the log-odds."""
        scaled = self._scaled(features)
        found = (scaled * self._weights[: scaled.shape[1]]).reindex(
            columns=features.columns, fill_value=0.0
        )
        for name, words in self._words.items():
            weights = self._weights[self._terms(name)[-len(words) :]] - self._averages.get(name, 0)
            found[name] += np.append(weights, 0)[words.get_indexer(pd.Index(features[name]))]
        return found

    def decision_function(self, features: pd.DataFrame) -> np.ndarray:
        intercept = self._weights[-1] + sum(self._averages.values())
        return self.effects(features).to_numpy(float).sum(axis=1) + intercept

    def predict_proba(self, features: pd.DataFrame) -> np.ndarray:
        return expit(np.outer(self.decision_function(features), [-1, 1]))

    def _keep_directions(
        self, design: sparse.csr_array, outcomes: np.ndarray, z: np.ndarray
    ) -> None:
        held, names = {}, list(self.middle.index)
        for place, name in enumerate(names):
            usual = self.usual[name]
            if name in self.fixed:
                held[place] = self.fixed[name]
            elif usual and usual * z[place] > -CLEARLY:
                held[place] = usual
        self.overruled = [names[at] for at, direction in held.items() if direction * z[at] < 0]
        self.contradicted = [names[at] for at, way in held.items() if way * z[at] < -2]
        if any(direction * self._weights[at] < LEAST_WEIGHT for at, direction in held.items()):
            self._weights = _fitted(design, outcomes, held, self._weights)

    def _lay_out(self, features: pd.DataFrame) -> sparse.csr_array:
        """Learns the scales and the words of the columns in use, and gives their design matrix."""
        amounts = self.amounts(features)
        self.middle = amounts.quantile(0.5, interpolation="lower").fillna(0)
        self._spread = amounts.std(ddof=0)
        self._spread = self._spread.where(self._spread > 0, 1.0)
        self._words: dict[str, pd.Index] = {}
        for name in features[self._columns].select_dtypes(exclude=float):
            # In an ordered column, only words off the scale: "Belum Terdata" among deciles.
            cells = features[name][amounts[name].isna()] if name in amounts else features[name]
            counts = cells.value_counts().sort_index().nlargest(MOST_WORDS)
            if words := [w for w in counts.index[counts >= FEWEST_ROWS] if not is_no_answer(w)]:
                self._words[name] = pd.Index(sorted(words, key=str.casefold))
        return self._design(features)

    def _terms(self, name: str) -> list[int]:
        """The places of a column's weights: its amount's, and then its words'."""
        owners = [*self.middle.index, *(n for n, words in self._words.items() for _ in words)]
        return [place for place, owner in enumerate(owners) if owner == name]

    def _scaled(self, features: pd.DataFrame) -> pd.DataFrame:
        return ((self.amounts(features) - self.middle) / self._spread).fillna(0)

    def _design(self, features: pd.DataFrame) -> sparse.csr_array:
        """The numbers, a 0/1 column for each word, and a column of ones."""
        numbers, ones = self._scaled(features).to_numpy(float), np.ones((len(features), 1))
        if not self._words:
            return np.asfortranarray(np.hstack([numbers, ones]))
        blocks = [sparse.csr_array(numbers)]
        for name, words in self._words.items():
            codes = words.get_indexer(pd.Index(features[name]))
            rows = np.flatnonzero(codes >= 0)
            shape = len(features), len(words)
            blocks.append(sparse.csr_array((np.ones(len(rows)), (rows, codes[rows])), shape))
        return sparse.hstack([*blocks, sparse.csr_array(ones)], "csr")


def _fitted(
    design: sparse.csr_array, outcomes: np.ndarray, held: dict[int, int], start: np.ndarray
) -> np.ndarray:
    """The weights. Those in `held` keep their direction. The last is the intercept."""
    signs, count = np.where(outcomes, 1.0, -1.0), len(outcomes)
    is_penalised = np.append(np.ones(design.shape[1] - 1), 0)

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        margins, penalised = signs * (design @ weights), is_penalised * weights
        odds = np.exp(-margins.clip(-500, 500))  # against what really happened
        loss = penalised @ penalised / 2 + np.log1p(odds).sum()
        return loss / count, (penalised - (signs * odds / (1 + odds)) @ design) / count

    ranges = {HIGHER: (LEAST_WEIGHT, None), LOWER: (None, -LEAST_WEIGHT), None: (None, None)}
    bounds = [ranges[held.get(place)] for place in range(design.shape[1])]
    options = {"ftol": 1e-12, "gtol": 1e-6 if count < 10_000 else 1e-4}
    return minimize(loss_and_gradient, start, jac=True, bounds=bounds, options=options).x
