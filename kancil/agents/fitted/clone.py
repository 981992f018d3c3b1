"""A classifier as a policy: imitation with DAgger (Ross, Gordon and Bagnell, 2011)."""

import copy
from pathlib import Path
from typing import Any

import numpy as np

from kancil.agents.base import AGENTS, Agent, Settings
from kancil.agents.fitted.rounds import FittedAgent, Situation
from kancil.agents.learning.python_agent import Transition
from kancil.agents.policies.predicting import PredictPolicy
from kancil.agents.registry import load, make
from kancil.agents.saving.file import State
from kancil.checks import one_of, whole_number
from kancil.inspection.copies import copy_env

# With a model of up to this many states, the teacher is asked about all of them at the start.
MOST_STATES_ASKED = 5_000


class Clone(FittedAgent):
    """A classifier that imitates a teacher, such as clone:c45.

    The teacher drives in the first round and the classifier in the others, so that it is also
    taught in the places to which its own mistakes lead.

    Settings:
        teacher: a trained agent, a saved one, or the name of one to train for `teacher_steps`;
            by default a planner, or without a model sarsa-lambda.
    """

    model: object = "c45"
    teacher: Any = None
    teacher_steps: int = 100_000

    role, file_settings = "policy", ("teacher",)
    fixed_settings = (*FittedAgent.fixed_settings, "teacher", "teacher_steps")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.teacher_steps = whole_number("teacher_steps", self.teacher_steps)
        if isinstance(self.teacher, Path):
            self.teacher = str(self.teacher)
        if not (isinstance(self.teacher, str | None) or hasattr(self.teacher, "predict")):
            raise ValueError(f"A teacher is an agent, a file or a name, not {self.teacher!r}.")
        self.classifier: Any = None
        self._teacher: PredictPolicy | None = None
        self._teacher_seed = int(self._rng.integers(2**32))
        self._rows: list[np.ndarray] = []
        self._labels: list[int] = []
        self._asked: set[bytes] = set()  # in this round
        self._ranks_actions = False  # once it has met a mask, it needs a second choice too

    def rules(self) -> list[str] | None:
        """The policy as if-then rules, if the classifier is a tree of ours."""
        return self.classifier.rules() if hasattr(self.classifier, "rules") else None

    def saved_settings(self) -> Settings:
        """A teacher that was given as an object is not saved, so a loaded agent learns no more."""
        if not hasattr(self.teacher, "predict"):
            return self.settings
        done = min(self.rounds, self.steps // self.round_steps)
        if done == 0:
            raise ValueError(f"Learn for {self.round_steps:,} steps first: a teacher is not saved.")
        return self.settings | {"teacher": None, "rounds": done}

    def state_dict(self) -> State:
        lessons = {"rows": np.array(self._rows), "labels": np.array(self._labels, dtype=int)}
        fitted = {"classifier": self.classifier, "ranks_actions": self._ranks_actions}
        return super().state_dict() | lessons | fitted

    def load_state_dict(self, saved: State) -> None:
        super().load_state_dict(saved)
        self.classifier, self._ranks_actions = saved["classifier"], bool(saved["ranks_actions"])
        self._rows, self._labels = list(saved["rows"]), saved["labels"].tolist()

    def _observe(self, transition: Transition[Situation]) -> None:
        self._ask(transition.seen)

    def _refit(self) -> None:
        mdp = self._model.mdp
        if self.classifier is None and mdp and mdp.reachable.sum() <= MOST_STATES_ASKED:
            assert mdp.observations is not None
            for state in np.flatnonzero(mdp.reachable):
                observation = mdp.observations[state]
                row = self.columns.rows(observation)[0]
                self._ask(Situation(observation, row, mdp.legal[state]))
        self._asked.clear()
        table, labels = self.columns.table(np.array(self._rows)), self.columns.actions[self._labels]
        if len(set(self._labels)) == 1:  # many classifiers refuse a single class
            from sklearn.dummy import DummyClassifier

            self.classifier = DummyClassifier().fit(table, labels)
        else:
            self.classifier = copy.deepcopy(self._template).fit(table, labels)

    def _preferences(self, rows: np.ndarray) -> np.ndarray:
        if self.classifier is None:
            return np.zeros((len(rows), self.n_actions))
        table = self.columns.table(rows)
        chosen = np.asarray(self.classifier.predict(table))
        preferences = 1.0 * (chosen[:, None] == self.columns.actions)
        if self._ranks_actions and hasattr(self.classifier, "predict_proba"):
            is_class = np.asarray(self.classifier.classes_)[:, None] == self.columns.actions
            preferences += self.classifier.predict_proba(table) @ is_class / 2
        return preferences

    def _guidance(self, seen: Situation) -> np.ndarray:
        if self.classifier is None:
            return 1.0 * (np.arange(self.n_actions) == self._advice(seen))
        return super()._guidance(seen)

    def _ask(self, seen: Situation) -> None:
        if (key := seen.row.tobytes() + seen.legal.tobytes()) not in self._asked:
            self._asked.add(key)
            self._labels.append(self._advice(seen))
            self._rows.append(seen.row)
            self._ranks_actions |= not seen.legal.all()

    def _advice(self, seen: Situation) -> int:
        if self._teacher is None:
            self._teacher = PredictPolicy(self._find_teacher().predict, self.env)
        mask = None if seen.legal.all() else seen.legal.reshape(self._actions.sizes)
        return self._teacher.number(seen.observation, mask)

    def _find_teacher(self) -> Agent:
        if hasattr(self.teacher, "predict"):
            return self.teacher
        env = copy_env(self.env)
        self._model.share_with(env)
        mdp = self._model.mdp
        name = self.teacher or (
            "policy-iteration" if mdp and not mdp.hides_state else "sarsa-lambda"
        )
        if name not in AGENTS and Path(name).is_file():
            return load(name, env)
        teacher = make(
            one_of("teacher", name, AGENTS), env, gamma=self.gamma, seed=self._teacher_seed
        )
        return teacher.learn(self.teacher_steps)
