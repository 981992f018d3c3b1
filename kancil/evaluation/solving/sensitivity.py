"""How the optimum and the optimal policy change with one argument of the environment."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
import pandas as pd

from kancil import display
from kancil.envs.lookup import opened
from kancil.evaluation.solving.arrangement import AxesChoice, arrange
from kancil.evaluation.solving.optimum import Optimum, solve
from kancil.evaluation.solving.saving import write_table
from kancil.files import FilePath

if TYPE_CHECKING:
    from kancil.figures import Figure

EPISODE_FIGURES = ("best_episode_return", "episode_return", "episode_gap")


@dataclass(frozen=True, repr=False)
class Sensitivity:
    """`optima` has what `solve` found for each of the `values` of the `argument`."""

    argument: str
    values: list[Any]
    optima: list[Optimum]

    @property
    def summary(self) -> pd.DataFrame:
        """The optimum for each value; and the episode's figures, if a time limit matters."""
        columns = {self._column: self._levels, "optimum": [best.value for best in self.optima]}
        for name in EPISODE_FIGURES if self.limit_note else ():
            columns[name] = [getattr(best, name) for best in self.optima]
        return pd.DataFrame(columns)

    @property
    def limit_note(self) -> str | None:
        if not any(best.limit_lines for best in self.optima):
            return None
        note = "An episode's return is not discounted, and stops at the time limit."
        if any(best.ignores_limit for best in self.optima):
            note += " The optimum and its policy ignore that limit."
        return note

    @property
    def table(self) -> pd.DataFrame:
        """All the policies' tables, after a column for the argument."""
        tables = [best.table for best in self.optima]
        joined = pd.concat(tables, ignore_index=True)
        joined.insert(0, self._column, self._levels.repeat(list(map(len, tables))))
        return joined

    @property
    def policies(self) -> pd.DataFrame:
        """A row for each observation, and a column with the best action for each value."""
        table = self.table.astype({"action": object})
        parts = [name for name in table if name not in (self._column, "action", "value")]
        actions = table.drop_duplicates([self._column, *parts]).pivot(
            index=parts, columns=self._column, values="action"
        )
        return actions.reindex(columns=self._levels).fillna("").reset_index()

    def figure(self, axes: AxesChoice = None) -> "Figure":
        """The optimum against the argument, above the policy with the argument as one more part."""
        from kancil.evaluation.solving.pictures import BLUE, PolicyData, PolicyPicture
        from kancil.figures import Figure

        figure = Figure(figsize=(12, 9), dpi=120, layout="constrained")
        each = [PolicyData.of(best) for best in self.optima]
        longest = max((data.action_labels for data in each), key=len)
        are_alike = all(
            data.parts.keys() == each[0].parts.keys()
            and data.action_labels == longest[: len(data.action_labels)]
            for data in each
        )
        if are_alike:
            above, below = figure.subfigures(2, 1, height_ratios=(1, 2.2))
            parts = {self._column: self._levels.repeat([len(data.actions) for data in each])}
            parts |= {key: np.concatenate([x.parts[key] for x in each]) for key in each[0].parts}
            widths = [((0, 0), (0, len(longest) - len(data.action_labels))) for data in each]
            joined = PolicyData(
                parts,
                np.concatenate([data.actions for data in each]),
                np.concatenate([data.values for data in each]),
                np.vstack([np.pad(x.is_optimal, w) for x, w in zip(each, widths, strict=True)]),
                np.concatenate([data.visits for data in each]),
                longest,
                each[0].value_name,
            )
            PolicyPicture(joined, axes or self._usual_axes(each[0].parts), figure=below)
            curve = above.subplots()
        else:
            figure.set_size_inches(8, 4.5)
            curve = figure.subplots()
        summary = self.summary.sort_values(self._column)
        curve.plot(summary[self._column], summary.optimum, "o-", color=BLUE)
        curve.set_title(f"{self.optima[0].name}. {self.criterion}", parse_math=False)
        ignores = any(best.ignores_limit and not best.horizon for best in self.optima)
        curve.set(
            xlabel=self.argument, ylabel="Optimum, with no time limit" if ignores else "Optimum"
        )
        curve.grid(alpha=0.25)
        curve.spines[["top", "right"]].set_visible(False)
        return figure

    def save(self, path: FilePath, overwrite: bool = False) -> None:
        """Write `table` as CSV or XLSX."""
        write_table(self.table, path, overwrite)

    def __repr__(self) -> str:
        lines = self.criterion, self.summary.to_string(index=False), self.limit_note
        return "\n".join(filter(None, lines))

    def _repr_html_(self) -> str:
        picture = display.picture(self.figure(), f"The optimum against {self.argument}")
        return display.page(display.frame(self.summary), display.text(self.limit_note), picture)

    def _usual_axes(self, parts: dict[str, np.ndarray]) -> list[str]:
        """With one part, a single map. With more, a panel for each value of the argument."""
        names = [x.name for x in arrange(parts, self.optima[0].visits, None, 2).scales]
        return [self._column, *names] if len(names) == 1 else [*names, self._column]

    @property
    def criterion(self) -> str:
        criteria = {best.criterion for best in self.optima}
        return criteria.pop() if len(criteria) == 1 else "Optimal value of the start"

    @property
    def _column(self) -> str:
        taken = {"action", "value", "optimum", *EPISODE_FIGURES}
        taken.update(*(best.parts for best in self.optima))
        return f"env.{self.argument}" if self.argument in taken else self.argument

    @property
    def _levels(self) -> np.ndarray:
        if all(type(value) in (int, float) for value in self.values):
            return np.array(self.values)
        return np.array([str(value) for value in self.values], dtype=object)


def sensitivity(
    env: Callable[..., gym.Env] | FilePath,
    argument: str,
    values: Iterable[Any],
    *,
    env_args: dict[str, Any] | None = None,
    **question: Any,
) -> Sensitivity:
    """Solve once for each value of one argument. The other keywords are those of `solve`.

    `env` is a name, as in `solve`, or a class or function that makes the environment.
    """
    if isinstance(env, gym.Env):
        raise ValueError(f"To set {argument}, give the environment's class or its name.")
    listed = [value.item() if isinstance(value, np.generic) else value for value in values]
    if not listed:
        raise ValueError(f"Give at least one value for {argument}.")
    optima = []
    for value in listed:
        arguments = (env_args or {}) | {argument: value}
        with opened(env(**arguments)) if callable(env) else opened(env, **arguments) as made:
            try:
                if not isinstance(best := solve(made, **question), Optimum):
                    raise ValueError(
                        f"{best.name} hides part of its state, so its policies cannot be set side "
                        "by side. Solve it for one value at a time."
                    )
                optima.append(best)
            except ValueError as error:
                error.args = (f"With {argument}={value}: {error}",)
                raise
    return Sensitivity(argument, listed, optima)
