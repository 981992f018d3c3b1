"""A classifier as a policy: imitation with DAgger (Ross, Gordon and Bagnell, 2011)."""

import copy
from pathlib import Path
from typing import Any

import numpy as np

from kancil.agents.base import AGENTS, Agent
from kancil.agents.fitted.rounds import FittedAgent, Sight
from kancil.agents.registry import load, make
from kancil.agents.stepping import Transition
from kancil.checks import one_of, whole_number
from kancil.planning.env_model import copy_if_possible, observations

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

    model: Any = "c45"
    teacher: Any = None
    teacher_steps: int = 100_000

    role, file_settings = "policy", ("teacher",)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.teacher_steps = whole_number("teacher_steps", self.teacher_steps)
        if isinstance(self.teacher, Path):
            self.teacher = str(self.teacher)
        if not (
            self.teacher is None
            or isinstance(self.teacher, str)
            or hasattr(self.teacher, "predict")
        ):
            raise ValueError(f"A teacher is an agent, a file or a name, not {self.teacher!r}.")
        self.classifier: Any = None
        self._teacher: Any = None
        self._teacher_seed = int(self._rng.integers(2**32))
        self._rows: list[np.ndarray] = []
        self._labels: list[int] = []
        self._asked: set[bytes] = set()  # in this round

    def rules(self) -> list[str] | None:
        """The policy as if-then rules, if the classifier is a tree of ours."""
        return self.classifier.rules() if hasattr(self.classifier, "rules") else None

    def saved_settings(self) -> dict[str, Any]:
        """A teacher that was given as an object is left out, so the lessons end here."""
        if not hasattr(self.teacher, "predict"):
            return self.settings
        done = min(self.rounds, self.steps // self.round_steps)
        if done == 0:
            raise ValueError(f"Learn for {self.round_steps:,} steps first: a teacher is not saved.")
        return self.settings | {"teacher": None, "rounds": done}

    def state_dict(self) -> dict[str, Any]:
        lessons = {"rows": np.array(self._rows), "labels": np.array(self._labels, dtype=int)}
        return super().state_dict() | lessons | {"classifier": self.classifier}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        super().load_state_dict(saved)
        self.classifier = saved["classifier"]
        self._rows, self._labels = list(saved["rows"]), saved["labels"].tolist()

    def _observe(self, transition: Transition) -> None:
        self._ask(transition.row.observation, transition.row.row)

    def _refit(self) -> None:
        mdp = self._mdp
        if self.classifier is None and mdp and mdp.reachable.sum() <= MOST_STATES_ASKED:
            for observation in observations(self.env, np.flatnonzero(mdp.reachable).tolist()):
                self._ask(observation, self.columns.rows(observation)[0])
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
        chosen = np.asarray(self.classifier.predict(self.columns.table(rows)))
        return 1.0 * (chosen[:, None] == self.columns.actions)

    def _guidance(self, sight: Sight) -> np.ndarray:
        if self.classifier is None:
            return 1.0 * (np.arange(self.n_actions) == self._advice(sight.observation))
        return super()._guidance(sight)

    def _ask(self, observation: Any, row: np.ndarray) -> None:
        if row.tobytes() not in self._asked:
            self._asked.add(row.tobytes())
            self._labels.append(self._advice(observation))
            self._rows.append(row)

    def _advice(self, observation: Any) -> int:
        if self._teacher is None:
            self._teacher = self._find_teacher()
        return int(self._teacher.predict(observation, deterministic=True)[0]) - self.first_action

    def _find_teacher(self) -> Agent:
        if hasattr(self.teacher, "predict"):
            return self.teacher
        env = copy_if_possible(self.env)
        name = self.teacher or ("policy-iteration" if self._mdp else "sarsa-lambda")
        if name not in AGENTS and Path(name).is_file():
            return load(name, env)
        teacher = make(
            one_of("teacher", name, AGENTS), env, gamma=self.gamma, seed=self._teacher_seed
        )
        return teacher.learn(self.teacher_steps)
