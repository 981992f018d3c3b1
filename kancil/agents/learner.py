"""The agent that feeds a learning rule, through the compiled loop wherever it can."""

import copy
from collections.abc import Iterator
from dataclasses import InitVar, field
from functools import cached_property
from typing import Any, ClassVar, Self, cast

import gymnasium as gym
import numpy as np

from kancil.agents.engine import choices
from kancil.agents.engine.choices import EXPLORATIONS
from kancil.agents.engine.loop import ChooseAction, Rates, Update
from kancil.agents.engine.memory import Changing, carried_over, changing_parts
from kancil.agents.engine.runner import Algorithm, Runner
from kancil.agents.engine.schedules import PER_STEP, PER_VISIT, Decay, as_schedule, scheduled
from kancil.agents.engine.step import NONE, Choice, Memory, Step
from kancil.agents.engine.values import AnyValues, LinearValues, TableValues
from kancil.agents.explanations import Estimates, Explanation
from kancil.agents.features import Partition, make_features
from kancil.agents.features.numbering import Catalogue, Numbering
from kancil.agents.running import RunningAgent
from kancil.agents.saving import State, restore
from kancil.checks import number, one_of
from kancil.inspection.contract import Batch
from kancil.inspection.randomness import Randomness
from kancil.inspection.spaces import count_observations
from kancil.jit import mentions
from kancil.planning import MDP

RATES = {"alpha", "epsilon", "temperature"}


class Learner(RunningAgent, abstract=True):
    """Learns Q-values with a `rule`. A subclass supplies the rule, and nothing else need change.

    Settings:
        alpha: the step size, a number or a Decay.
        exploration: "epsilon-greedy" or "softmax", unless the class has its own `choose_action`.
        epsilon: the chance of a random action, a number or a Decay.
        temperature: the same for softmax; lower is greedier.
        initial_q: the first estimate of every Q-value. A high one encourages exploring.
        features: how observations are read; by default, chosen from the space.

    A rate that is left as None comes from `defaults`, or with overlapping features from
    `linear_defaults`.
    """

    alpha: float | Decay | None = None
    exploration: str = "epsilon-greedy"
    epsilon: float | Decay | None = None
    temperature: float | Decay = 1.0
    initial_q: float = 0.0
    features: Any = None
    # From a saved agent, to take the place of a warm-up.
    fitted_features: InitVar[Any] = field(default=cast(Any, None))

    choose_action: ClassVar[ChooseAction | None] = None
    # Whether the rule needs `step.next_action`. Left as None, your rule's own code shows that.
    on_policy: ClassVar[bool | None] = None
    learns_q: ClassVar[bool] = True  # if not, alpha decays with the visits to a state alone
    # A one-step rule changes only the two states of its step, so it runs on any features.
    # Another needs a method `linear_rule` for overlapping ones.
    is_one_step: ClassVar[bool] = True
    prefers_tiles: ClassVar[bool] = False  # to bins, for continuous observations
    defaults: ClassVar[dict[str, float | Decay]] = {
        "alpha": Decay(1.0, 0.0, half_life=30),
        "epsilon": Decay(1.0, 0.0, half_life=100),
    }
    # Exploring does not bias an off-policy rule's values, so it can afford to explore for longer.
    off_policy_epsilon: ClassVar[Decay] = Decay(1.0, 0.0, half_life=1000)
    linear_defaults: ClassVar[dict[str, float | Decay]] = {
        "alpha": Decay(0.3, 0.0, half_life=100_000, per="step"),
        "epsilon": Decay(0.2, 0.0, half_life=10_000, per="step"),
    }
    fixed_settings = (*RunningAgent.fixed_settings, "features", "initial_q")

    def __post_init__(self, fitted_features: Any = None) -> None:
        super().__post_init__()
        self._values = self._new_values(fitted_features or self.features)
        self._use_runner(Runner(self.env, self._values, self.episodes, self._rng))
        self._check_rates()
        self._tables: list[np.ndarray] = []
        self.memory = self._made_memory()

    @staticmethod
    def rule(q: np.ndarray, step: Step) -> float | None:
        """Change q after one step, and give the target that it was moved towards."""
        raise NotImplementedError

    def new_memory(self) -> Memory:
        """What the rule finds in `step.memory`: numbers, arrays, Generators, and tuples of them."""
        return ()

    def new_table(self, columns: int | None = None) -> np.ndarray:
        """For `new_memory`: zeros with a row for each state, and by default for each action.

        With overlapping features it is approximated just as `q` is.
        """
        columns = columns or self.n_actions
        if not self.is_linear:
            return self._values.new_table(columns)
        if self._tables_given == len(self._tables):  # after a change of settings they exist
            self._tables.append(self._values.new_table(columns))
        self._tables_given += 1
        return self._tables[self._tables_given - 1]

    @property
    def q(self) -> np.ndarray:
        """The table, with a row for each observation. An action that is never legal is -inf."""
        if isinstance(self._values, TableValues):
            return self._values.q
        if "memory" not in vars(self):
            raise self._needs_a_table("its memory is made from `q`")
        if (by_state := self.estimates(self._model.mdp)) is None:
            raise AttributeError("A linear agent has no table; use action_values(observation).")
        return by_state.q

    @q.setter
    def q(self, values: np.ndarray) -> None:
        if self.is_linear:
            raise ValueError("A linear agent's Q-values come from its weights, and cannot be set.")
        restore(self.q, values)

    @property
    def visits(self) -> np.ndarray:
        if self.is_linear:
            raise self._needs_a_table("it counts visits")
        return self._values.stored.visits

    @property
    def state_values(self) -> np.ndarray:
        """The agent's estimate of each state's value."""
        return self.q.max(axis=1)

    @property
    def tells_its_own_chances(self) -> bool:
        return type(self).choose_action is None

    @property
    def is_linear(self) -> bool:
        return isinstance(self._values, LinearValues)

    @property
    def last_update(self) -> Update | None:
        return self._runner.last_update

    def action_values(self, observation: Batch, action_masks: object = None) -> np.ndarray:
        """The Q-values, with a row for each observation. Illegal actions are worth -inf."""
        legal = self._by_action(self._masks(observation, action_masks))
        return self._masked(self._action_values(observation), legal)

    def rates(self) -> Rates:
        """The settings as they stand now, checked, in the form that the loop reads."""
        alpha = as_schedule("alpha", self._rate("alpha"))
        if self.exploration == "softmax":
            amount = as_schedule("temperature", self.temperature, high=np.inf)
        else:
            amount = as_schedule("epsilon", self._rate("epsilon"))
        if self.is_linear:  # there are no visits to count
            alpha, amount = (
                each._replace(clock=PER_STEP) if each.clock == PER_VISIT else each
                for each in (alpha, amount)
            )
        return Rates(number("gamma", self.gamma, 0, 1), alpha, amount)

    def restart_schedules(self) -> None:
        """Forget the visit counts, so that a decayed agent explores and adapts again."""
        self._values.stored.visits[:] = self._values.stored.state_visits[:] = 0

    def explain(self) -> Explanation | None:
        if (update := self.last_update) is None:
            return None
        is_numbered = isinstance(self._values.features, Numbering | Catalogue)
        has_states = is_numbered or (self.is_linear and self.compiled)
        position = update.position if self.compiled else None
        return Explanation(
            update, "Q" if self.learns_q else "Preference", True, has_states, position
        )

    def estimates(self, mdp: MDP | None) -> Estimates | None:
        values = self._values
        if mdp is None or mdp.observations is None:
            if not isinstance(values.features, Numbering):
                return None
            return Estimates(self.q.copy(), self.state_values.copy(), values.stored.state_visits)
        parts = []
        for states, seen in mdp.observations.in_batches():
            q = self._masked(self._action_values(seen), mdp.allowed[states])
            parts.append((q, self._state_values(seen, q), values.visits_to(seen)))
        q, state_values, visits = map(np.concatenate, zip(*parts, strict=True))
        return Estimates(q, state_values, None if self.is_linear else visits)

    def state_dict(self) -> State:
        state = super().state_dict()
        for name, part in self._learned_parts():
            state[name] = part if isinstance(part, np.ndarray) else part.bit_generator.state
        return state | {"features": self._values.features.fitted()}

    @classmethod
    def restored(cls, env: gym.Env, settings: dict[str, Any], saved: State) -> Self:
        return super().restored(env, settings | {"fitted_features": saved["features"]}, saved)

    def load_state_dict(self, saved: State) -> None:
        for name, part in self._learned_parts():
            if name.startswith("memory") and name not in saved and "memory_has_gaps" in saved:
                if name == "memory" and isinstance(part, np.ndarray) and "memory_rows" in saved:
                    restore(part[:99], saved["memory_rows"])
            elif isinstance(part, np.ndarray):
                restore(part, saved[name])
            else:
                part.bit_generator.state = saved[name]
        super().load_state_dict(saved)

    def _run(self, steps: int) -> None:
        self._runner.run(self._algorithm(), self._rules_memory(), self.rates(), steps)

    def _rules_memory(self) -> Memory:
        return self.memory

    def _algorithm(self) -> Algorithm:
        cls = type(self)
        rule = (self.is_linear and self._rule_class("linear_rule")) or cls.rule
        own = cls.choose_action
        choose = choices.checked(own) if own else EXPLORATIONS[self.exploration].choose
        is_ours = str(rule.__module__).startswith("kancil.") and not own
        return Algorithm(self.name, rule, choose, self._is_on_policy, self.learns_q, is_ours)

    @cached_property
    def _is_on_policy(self) -> bool:
        if self.on_policy is not None:
            return self.on_policy
        rule = type(self).rule
        return str(rule.__module__).startswith("kancil.") or mentions(rule, "next_action")

    def _action_values(self, observation: Batch) -> np.ndarray:
        return self._values.of(observation)

    def _state_values(self, observation: Batch, q: np.ndarray) -> np.ndarray:
        return q.max(axis=1)

    def _masked(self, q: np.ndarray, legal: np.ndarray | None) -> np.ndarray:
        """An action that is legal for the first time has its first estimate."""
        if legal is None:
            return q
        return np.where(legal, np.where(q == -np.inf, self.initial_q, q), -np.inf)

    def _probabilities(
        self, observation: Batch, deterministic: bool, legal: np.ndarray | None
    ) -> np.ndarray:
        q = self._masked(self._values.of(observation), legal)
        if deterministic:
            return choices.greedy_probabilities(q)
        visits = self._values.visits_to(observation)
        amount = scheduled(self.rates().exploration, visits, self.steps, len(self.episodes))
        amounts = np.broadcast_to(amount, len(q))
        if type(self).choose_action is None:
            return EXPLORATIONS[self.exploration].probabilities(q, amounts)
        return choices.one_hot(self._own_choices(observation, q, amounts), self.n_actions)

    def _own_choices(self, observation: Batch, q: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        values, choose = self._values, self._algorithm().choose_action
        rows = np.full(len(q), NONE)
        if isinstance(values, TableValues):
            rows = values.features.states(observation)
        # Predicting must not change what the agent has learned.
        now = self.steps, len(self.episodes), copy.deepcopy(self.memory), self._predict_rng
        return np.array(
            [
                choose(each, Choice(row, amount, values.stored.visits[row], *now))
                for each, row, amount in zip(q, rows, amounts, strict=True)
            ]
        )

    def _check_settings(self) -> None:
        super()._check_settings()
        one_of("exploration", self.exploration, EXPLORATIONS)
        if type(self).rule is Learner.rule:
            raise ValueError(f"{type(self).__name__} needs a method rule(q, step).")

    def _check_rates(self) -> None:
        self.alpha, self.epsilon = self._rate("alpha"), self._rate("epsilon")
        self.rates()

    def _rate(self, name: str) -> float | Decay | None:
        defaults = self.linear_defaults if self.is_linear else self.defaults
        if defaults is Learner.defaults and not self._is_on_policy:
            defaults = defaults | {"epsilon": self.off_policy_epsilon}
        return defaults.get(name) if getattr(self, name) is None else getattr(self, name)

    def _settings_changed(self, old: dict[str, Any]) -> None:
        self._check_rates()
        if old.keys() <= RATES and self.new_memory.__module__.startswith("kancil."):
            return
        as_it_was = copy.copy(self)
        vars(as_it_was).update(old)
        now, before, after = self.memory, as_it_was._made_memory(), self._made_memory()
        self.memory = carried_over(now, before, after)
        if _shapes(before) != _shapes(after):
            self._runner.end_episode()

    def _made_memory(self) -> Memory:
        self._tables_given = 0
        if self.new_memory.__module__.startswith("kancil."):
            return self.new_memory()
        with Randomness(self.seed if self.seed is not None else int(self._rng.integers(2**32))):
            memory = self.new_memory()
        n_observations = count_observations(self.env.observation_space)
        for name, part in changing_parts(memory):
            is_by_state = np.shape(part)[:1] == (n_observations,)  # type: ignore[arg-type]
            if self.is_linear and is_by_state and not any(part is each for each in self._tables):
                raise self._needs_a_table(f"{name} has a row for each state")
        return memory

    def _learned_parts(self) -> Iterator[tuple[str, Changing]]:
        yield from self._values.arrays().items()
        for name, part in changing_parts(self.memory):
            yield name, self._values.learned_part(part) if isinstance(part, np.ndarray) else part

    def _rule_class(self, name: str) -> Any:
        """A class attribute, unless a subclass has changed the rule since it was set."""
        for cls in type(self).__mro__:
            if name in vars(cls) or "rule" in vars(cls):
                return getattr(cls, name) if name in vars(cls) else None
        return None

    def _new_values(self, features: Any) -> AnyValues:
        choice = getattr(type(self).choose_action, "__code__", None)
        counts_visits = choice is not None and "visits" in choice.co_names
        tiles = bool(self._rule_class("prefers_tiles")) and not counts_visits
        made = make_features(features, self.env, self._model.mdp, self._rng.spawn(1)[0], tiles)
        initial_q = number("initial_q", self.initial_q)
        if self._model.is_a_fault and isinstance(made, Numbering):
            raise ValueError(self._model.reason)
        if isinstance(made, Partition):
            return TableValues(made, self.n_actions, initial_q)
        if counts_visits:
            raise self._needs_a_table("its choice of actions counts visits")
        if not (self.is_one_step or self._rule_class("linear_rule")):
            raise self._needs_a_table("its rule changes more states than those of one step")
        return LinearValues(made, self.n_actions, initial_q)

    def _needs_a_table(self, reason: str) -> ValueError:
        return ValueError(
            f"{self.name} keeps a table, because {reason}. So it takes bins or a clusterer as "
            "features. Overlapping ones suit sarsa-lambda, and one-step rules whose memory makes "
            "its tables with `self.new_table()`."
        )


def _shapes(memory: Memory) -> list[tuple[int, ...]]:
    return [part.shape for _, part in changing_parts(memory) if isinstance(part, np.ndarray)]
