"""`kancil.solve`: the best policy of an environment, to read, to draw and to play."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import gymnasium as gym
import numpy as np

from kancil import display, planning
from kancil.checks import number, whole_number
from kancil.envs.lookup import opened
from kancil.evaluation.solving.arrangement import AxesChoice
from kancil.evaluation.solving.bounded import BoundedOptimum
from kancil.evaluation.solving.decisions import DecisionTable, best_answer, criterion_of
from kancil.evaluation.solving.saving import write_table
from kancil.evaluation.time_limits import EpisodeOptimum, shortfall
from kancil.files import FilePath
from kancil.inspection.copies import copy_env
from kancil.inspection.dynamics import changing_task
from kancil.inspection.metadata import gamma_for
from kancil.inspection.wrappers import env_name
from kancil.models.finding import read_model
from kancil.planning import MDP
from kancil.planning.finite_horizon import plan_value
from kancil.planning.hidden import clock_ends_within, hides_more_than_time
from kancil.planning.long_run import is_continuing
from kancil.planning.pomdp.solver import Bounds, solve_within_limit

if TYPE_CHECKING:
    import pandas as pd

    from kancil.evaluation.solving.rules import PolicyRules
    from kancil.figures import Figure

USUAL_LOSS = 0.01


class Optimum(DecisionTable):
    """What `solve` found. It is a policy too: `score`, `compare` and `watch` take it.

    Attributes:
        value: the optimal value of the start; or the best average reward of a step.
        error_bound: the true optimum lies no further from `value`.
        table: a DataFrame with each part of the observation, `period` if the best action depends
            on it, `action` and `value`. Under the average reward, `value` there is the bias.
        gamma: the discount; None for the average reward.
        horizon: the number of periods, if the plan stops after so many.
        best_episode_return, episode_return, episode_gap: where there is a time limit, the most
            that an episode can earn within it, what this policy earns, and the difference.
        mdp: the model.
        notes: what to know about the model.
    """

    notes: tuple[str, ...] = ()

    @cached_property
    def table(self) -> "pd.DataFrame":
        import pandas as pd  # the command starts sooner without it

        listed = map(self.actions.numbered, range(self.mdp.n_actions))
        each = pd.Series(
            [tuple(x.tolist()) if isinstance(x, np.ndarray) and x.ndim else x for x in listed]
        )
        actions = each.to_numpy()[self.rows.actions]
        table = pd.DataFrame(self.parts | {"action": actions, "value": self.rows.values})
        order = sorted(self.parts, key=lambda name: name != "period")
        return table.sort_values(order, kind="stable", ignore_index=True)

    @property
    def criterion(self) -> str:
        """What `value` is, in words."""
        return criterion_of(self.gamma, self.horizon)

    @property
    def bounds(self) -> Bounds:
        """The optimum lies between these."""
        return Bounds(self.value - self.error_bound, self.value + self.error_bound)

    @cached_property
    def best_episode_return(self) -> float | None:
        if not (self.mdp.start_known and self._episode.has_limit):
            return None
        return self.value if self._is_the_episode_return else self._episode.best_return

    @cached_property
    def episode_return(self) -> float | None:
        if self.best_episode_return is None or self._is_the_episode_return:
            return self.best_episode_return
        if self.horizon:
            return plan_value(self.mdp, list(self.actions_by_state), 1.0, self.mdp.time_limit)
        return planning.episode_return(self.mdp, self.actions_by_state)

    @property
    def episode_gap(self) -> float | None:
        return shortfall(self.best_episode_return, self.episode_return)

    @property
    def ignores_limit(self) -> bool:
        """Whether there is a time limit that `value` does not stop at."""
        return bool(self._episode.ignored_limit)

    @property
    def limit_lines(self) -> list[str]:
        """What to say beside `value`, if a time limit changes the result."""
        episode, lines = self._episode, list[str]()
        if not (self.mdp.start_known and episode.limit_matters(self.episode_gap)):
            return lines
        if self.ignores_limit:
            lines.append(f"That value and its policy ignore {episode.limit_name}.")
        if self.episode_return is not None:
            figures = self.best_episode_return, self.episode_return, self.episode_gap
            best, earned, gap = map(display.as_words, figures)
            lines.append(f"Best episode return within {episode.limit_name}, not discounted: {best}")
            lines.append(f"Episode return of this policy: {earned} (episode gap {gap})")
        return lines

    def figure(self, axes: AxesChoice = None) -> "Figure":
        """The best actions and the values, as a matplotlib Figure.

        `axes` names up to four parts: x, y, and the panels across and down. "day=3" holds one.
        """
        from kancil.evaluation.solving.pictures import PolicyData, PolicyPicture

        picture = PolicyPicture(PolicyData.of(self), axes, title=self._heading)
        return cast("Figure", picture.figure)

    def rules(self, loss: float = USUAL_LOSS) -> "PolicyRules":
        """The fewest if-then rules found that lose at most this share of the optimum's size."""
        from kancil.evaluation.solving.rules import find_rules

        return find_rules(self, loss)

    def save(self, path: FilePath, overwrite: bool = False) -> None:
        """Write the table as CSV or XLSX."""
        write_table(self.table, path, overwrite)

    @cached_property
    def _episode(self) -> EpisodeOptimum:
        return EpisodeOptimum(self.mdp, self.horizon)

    @property
    def _is_the_episode_return(self) -> bool:
        """Whether `value` is not discounted, and stops at the time limit."""
        stops = not self.ignores_limit and self.horizon in (None, self.mdp.time_limit)
        return self.gamma == 1 and stops

    @property
    def _heading(self) -> str:
        ignores = ", with no time limit" if self.ignores_limit and not self.horizon else ""
        return f"{self.name}. {self.criterion}{ignores}: {self.value + 0.0:.6g}"

    def __repr__(self) -> str:
        return f"Optimum({self._heading})"

    def _repr_html_(self) -> str:
        return display.page(
            display.text(self._heading, strong=True),
            display.picture(self.figure(), "The best actions and the values"),
            display.frame(self.table.head(display.MOST_ROWS + 1)),
            *map(display.text, (*self.limit_lines, *self.notes)),
        )


def solve(
    env: gym.Env | FilePath,
    gamma: float | None = None,
    horizon: int | None = None,
    average: bool = False,
    *,
    tolerance: float | None = None,
    budget: float = 1.0,
) -> Optimum | BoundedOptimum:
    """The optimal policy of an environment, a Gymnasium id, a maze or a file of your own.

    Where more than the time is hidden from an agent, the result has `bounds` on the optimum, and
    its policy is a finite controller.

    Args:
        gamma: the discount. By default it is the environment's usual one, or 1 with a horizon.
        horizon: plan for this many periods. At gamma 1 the time limit is the horizon, where the
            rewards would have no finite total without it.
        average: maximise the average reward of a step, in a task that never ends.
        tolerance: the largest error allowed; by default six digits.
        budget: where state is hidden, the work allowed, as a multiple of the usual amount.

    Raises:
        NoModelError: there is no exact model, or the average reward is asked of hidden state.
    """
    if average and (gamma is not None or horizon is not None):
        raise ValueError("The average reward has no gamma and no horizon. Give only one question.")
    horizon = None if horizon is None else whole_number("horizon", horizon, 1)
    tolerance = None if tolerance is None else number("tolerance", tolerance)
    budget = number("budget", budget, 0)
    with opened(env) as solved:
        gamma = gamma_for(solved, 1 if horizon and gamma is None else gamma)
        name, notes = env_name(solved), list[str]()
        if changing_task(solved):
            notes.append(f"{name} is not always the same. This is how it begins, with seed 0.")
            (trial := copy_env(solved)).reset(seed=0)
            task: Any = trial.unwrapped
            solved = task.frozen(task.state)
        result = read_model(solved)
        mdp = MDP.from_result(result)
        if average and not is_continuing(mdp):
            raise ValueError(f"{name} has no average reward, because its episodes can end.")
        if horizon and clock_ends_within(mdp, horizon):
            horizon = None
        if hides_more_than_time(mdp) and not average:
            solution, horizon = solve_within_limit(
                mdp, gamma, horizon, tolerance=tolerance, budget=budget
            )
            bounded = BoundedOptimum(solved, mdp, solution, gamma, horizon)
            bounded.name, bounded.notes = name, (*notes, *result.notes)
            return bounded
        discount = None if average else gamma
        found = Optimum(solved, mdp, best_answer(mdp, discount, horizon, tolerance, name), discount)
        found.name, found.notes = name, (*notes, *result.notes)
        found.keeps_a_log = result.keeps_a_log
    return found
