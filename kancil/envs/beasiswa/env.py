"""Choosing scholarship holders, as a Gymnasium environment."""

from __future__ import annotations

from collections.abc import Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from kancil.applicants.encoding import Encoding
from kancil.checks import one_of, whole_number
from kancil.envs.beasiswa.dynamics import (
    AWARDS_LEFT,
    DONE,
    QUEUE,
    decide,
    is_over,
    line_up,
    row_shown,
    show,
)
from kancil.envs.beasiswa.judge import BeasiswaJudge
from kancil.envs.beasiswa.task import LABEL, AwardTask
from kancil.envs.drawn import DrawnEnv
from kancil.files import FilePath
from kancil.inspection.contract import Action, BatchPolicy, Dynamics

if TYPE_CHECKING:
    import pandas as pd

    from kancil.applicants.cohort import Cohort

REJECT, AWARD = 0, 1
MOST_PLANNED_STATES = 50_000_000


class BeasiswaEnv(DrawnEnv):
    """`kancil/Beasiswa-v0`: award or refuse a scholarship, one applicant at a time.

    Observation: the applicant's features, as float32. Numbers keep their units; a blank becomes
    the median, marked in a column of its own. Categories are one-hot. With a quota, two last
    columns hold the awards left and the applicants left, this one included.

    Action: 0 rejects, 1 awards.

    Reward: an award pays +1 for a good outcome and -1 otherwise. A rejection pays 0, and its
    outcome is shown nowhere.

    Ending: when the applicants are through, or the quota is spent.

    An episode is one shuffled pass over the applicants. The built-in cohort is 1,000 synthetic
    students, whose outcomes are drawn anew in each episode from known probabilities. Under a
    quota they are drawn with replacement, because backward induction gives the true optimum only
    if arrivals are independent.

    On your own table, episodes show half of the rows, and scores come from the other half. An
    agent that only remembers its applicants therefore earns nothing for that.

    Args:
        data: a CSV or XLSX file, a DataFrame or a `Cohort`; by default the built-in cohort.
        label: the column of outcomes.
        positive: the good outcome, if it is not a word such as Ya, Layak or 1.
        features: the columns that agents see, as a list or with commas between. By default all
            but IDs, names, gender and religion.
        categorical: columns of numbers that are codes for categories.
        quota: the most awards in an episode.
        sheet: of a workbook, if several have the label.
        hold_out: false puts all the rows of your table in each episode, and scores on them too.
        render_mode: "human" for a window, "rgb_array" for frames.

    Attributes:
        pool: the features of the applicants in episodes, without outcomes or the quota's columns.
        observation_names: a name for each column of an observation.
        notes: what was used and what was left out of the table.
        fixed_rewards: the actions whose reward is known beforehand.
    """

    picture_size, tall_size = (840, 580), (540, 760)
    metadata: dict[str, Any] = {"render_modes": ["human", "rgb_array"], "render_fps": 30}  # noqa: RUF012
    fixed_rewards = MappingProxyType({REJECT: 0.0})
    reward_range = (-1.0, 1.0)
    default_gamma = 1.0
    action_names = ("Reject", "Award")

    def __init__(
        self,
        data: FilePath | pd.DataFrame | Cohort | None = None,
        label: str = LABEL,
        positive: object = None,
        features: str | Sequence[str] | None = None,
        categorical: str | Sequence[str] = (),
        quota: int | None = None,
        render_mode: str | None = None,
        hold_out: bool = True,
        sheet: str | None = None,
    ) -> None:
        from kancil.envs.beasiswa import reading  # a study's workers start sooner without it

        if render_mode is not None:
            one_of("render mode", render_mode, self.metadata["render_modes"])
        self.render_mode, self._label, self._positive = render_mode, label, positive
        columns, chances, self.notes, self._history, alike = reading.read(
            data, label, positive, features, categorical, sheet
        )
        self.quota = None if quota is None else whole_number("quota", quota, 1, len(columns))
        if alike is None and len(columns) * (self.quota or 0) > MOST_PLANNED_STATES:
            raise ValueError(
                f"A cohort's size times the quota must be at most {MOST_PLANNED_STATES:,}."
            )

        self._encoding = Encoding(columns)
        rows = self._encoding.encode(columns)
        if alike is not None:
            self._task, self._scored = reading.tasks_of_a_table(
                rows, chances, alike, self.quota, hold_out
            )
            self.notes.append(_how_it_is_scored(self._task, self._scored))
        else:
            self._task = self._scored = AwardTask(rows, chances, None, self.quota)
        if self._scored is not self._task:
            self.exploration_budget = 0  # a model of its episodes would lack the scored rows
        self.pool = self._task.pool.astype(float)
        self.observation_names = list(self._encoding.names)
        low, high = rows.min(axis=0), rows.max(axis=0)
        high = np.where(low < high, high, np.maximum(low + 1, np.nextafter(low, np.inf)))
        if self.quota:
            self.observation_names += ["awards left", "applicants left"]
            low, high = np.append(low, [0, 0]), np.append(high, [self.quota, len(rows)])
        self.observation_space = gym.spaces.Box(low.astype(np.float32), high.astype(np.float32))
        self.action_space = gym.spaces.Discrete(2)
        self.state = np.zeros(0)  # as dynamics.py lays it out

    @property
    def dynamics(self) -> Dynamics:
        return Dynamics(line_up, decide, show, self._task.applicants, QUEUE + 3 * self._task.size)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=None if seed is None else int(seed))
        n, intake = self._task.size, self._task.draw_intake(self.np_random)
        is_bad = ~(self.np_random.random(n) < self._task.chances[intake])  # as a draw: 0 or 1
        self.state = np.concatenate([(0, self.quota or n), intake, is_bad, np.zeros(n)])
        if self.render_mode == "human":
            self.render()
        return self._observe(ended=False), {}

    def step(self, action: Action) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if not len(self.state) or is_over(self.state, self._task.size):
            raise ValueError("No applicant is waiting. Call reset to begin an episode.")
        if action not in (REJECT, AWARD):
            raise ValueError(f"The action must be 0 (reject) or 1 (award), not {action!r}.")
        chosen = AWARD if action == AWARD else REJECT
        reward, ended = decide(self.state, chosen, self._task.applicants, self.np_random)
        if self.render_mode == "human":
            self.render()
        return self._observe(ended), reward, ended, False, {}

    def past_decisions(
        self, data: FilePath | pd.DataFrame
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A history table as (contexts, actions, rewards), for a warm start.

        Each row with a label counts as an award with that outcome. Contexts are laid out as `pool`.
        """
        from kancil.envs.beasiswa.reading import copies_of, past_awards

        contexts, rewards = past_awards(
            data, self._label, self._positive, self._encoding, self._history
        )
        if self._scored is not self._task:
            is_fair = ~copies_of(self._scored, contexts, rewards)
            contexts, rewards = contexts[is_fair], rewards[is_fair]
        return contexts, np.full(len(contexts), AWARD), rewards

    def for_scoring(self) -> None:
        """From now on, episodes show the rows that were held out. Scores call this on a copy."""
        self._task, self.state = self._scored, np.zeros(0)

    def make_judge(self, gamma: float) -> BeasiswaJudge:
        """What `kancil.score` scores with. It knows every outcome, so it is not for agents."""
        return BeasiswaJudge(self._scored, gamma, self.notes)

    def picture(self, policy: BatchPolicy | None = None, tall: bool = False) -> np.ndarray:
        """The episode so far as an RGB frame, with the decision boundary of `policy` if given."""
        return self._frame(self.tall_size if tall else self.picture_size, policy)

    def _draw(self, surface: Any, policy: BatchPolicy | None = None, *details: Any) -> None:
        from kancil.envs.beasiswa.view import scene_of
        from kancil.rendering.applicants import draw_scene

        queue, draws, decisions = self.state[QUEUE:].reshape(3, -1)
        intake, done = queue.astype(int), int(self.state[DONE]) if len(queue) else 0
        rewards = (decisions * np.where(draws < self._task.chances[intake], 1.0, -1.0))[:done] + 0.0
        scene = scene_of(self._task, self._encoding, intake.tolist(), rewards.tolist(), policy)
        draw_scene(surface, scene)

    def _observe(self, ended: bool) -> np.ndarray:
        state, n = self.state, self._task.size
        row = self._task.pool[row_shown(state, n, ended)]
        if not self.quota:
            return row.copy()
        return np.concatenate([row, (state[AWARDS_LEFT], n - state[DONE])], dtype=np.float32)


def _how_it_is_scored(learned: AwardTask, scored: AwardTask) -> str:
    if scored is learned:
        return "Scores come from the rows that agents learn from, so remembering them pays."
    return f"Episodes show {learned.size:,} rows. Scores come from the other {scored.size:,}."
