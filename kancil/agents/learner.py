"""The agent that feeds a learning rule, through the compiled loop wherever it can."""

from collections.abc import Callable
from dataclasses import InitVar, field
from typing import Any, ClassVar, Self, cast

import gymnasium as gym
import numpy as np

from kancil.agents.base import Agent
from kancil.agents.engine.driver import Driver
from kancil.agents.engine.estimates import Estimates, LinearEstimates, TabularEstimates
from kancil.agents.engine.exploration import EXPLORATIONS, greedy_probabilities
from kancil.agents.engine.loop import Rates, Update
from kancil.agents.engine.schedules import PER_STEP, PER_VISIT, Decay, as_schedule, scheduled
from kancil.agents.features import Partition, make_features
from kancil.agents.saving import restore
from kancil.checks import number, one_of
from kancil.planning.env_model import exact_model


class Learner(Agent, abstract=True):
    """Learns Q-values with a `rule`. A subclass supplies the rule, and nothing else need change.

    Settings:
        alpha: the step size, a number or a Decay.
        exploration: "epsilon-greedy" or "softmax".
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

    rule: ClassVar[Callable[..., Any]]
    linear_rule: ClassVar[Callable[..., Any] | None] = None  # the rule for overlapping features
    on_policy: ClassVar[bool] = True  # whether the rule reads `step.next_action`
    learns_q: ClassVar[bool] = True  # if not, alpha decays with the visits to a state alone
    defaults: ClassVar[dict[str, Any]] = {
        "alpha": Decay(1.0, 0.0, half_life=30),
        "epsilon": Decay(1.0, 0.0, half_life=100),
    }
    linear_defaults: ClassVar[dict[str, Any]] = {
        "alpha": Decay(0.3, 0.0, half_life=100_000, per="step"),
        "epsilon": Decay(0.2, 0.0, half_life=10_000, per="step"),
    }

    def __post_init__(self, fitted_features: Any = None) -> None:
        super().__post_init__()
        one_of("exploration", self.exploration, EXPLORATIONS)
        self.model = exact_model(self.env)
        self.estimates = self._new_estimates(fitted_features or self.features)
        for name, value in (self.linear_defaults if self.is_linear else self.defaults).items():
            if getattr(self, name) is None:
                setattr(self, name, value)
        self.rates()
        self.memory = self.new_memory()
        self._driver = Driver(self, self._rng)

    def new_memory(self) -> Any:
        """What the rule finds in `step.memory`: a NamedTuple of numbers, arrays and Generators."""
        return ()

    @property
    def q(self) -> np.ndarray:
        """The table. Illegal actions are worth -inf."""
        if isinstance(self.estimates, LinearEstimates):
            if not self.estimates.by_state:
                raise AttributeError("A linear agent has no table; use action_values(observation).")
            self.estimates.refresh_all()
        return self.estimates.table.q

    @q.setter
    def q(self, values: np.ndarray) -> None:
        if self.is_linear:
            raise ValueError("A linear agent's Q-values come from its weights, and cannot be set.")
        restore(self.q, values)

    @property
    def visits(self) -> np.ndarray:
        return self.estimates.table.visits

    @property
    def state_values(self) -> np.ndarray:
        """The agent's estimate of each state's value."""
        return self.q.max(axis=1)

    @property
    def is_linear(self) -> bool:
        return isinstance(self.estimates, LinearEstimates)

    @property
    def compiled(self) -> bool:
        """Whether learning runs compiled over the model, and so never calls `env.step`."""
        return self._driver.is_compiled

    @property
    def last_update(self) -> Update | None:
        return self._driver.last_update

    def action_values(self, observation: Any) -> np.ndarray:
        """The Q-values, with a row for each observation."""
        return self.estimates.values(observation)[0]

    def action_probabilities(self, observation: Any, deterministic: bool = False) -> np.ndarray:
        q, visits = self.estimates.values(observation)
        if deterministic:
            return greedy_probabilities(q)
        amount = scheduled(self.rates().exploration, visits, self.steps, len(self.episodes))
        return EXPLORATIONS[self.exploration].probabilities(q, np.broadcast_to(amount, len(q)))

    def rates(self) -> Rates:
        """The settings as they stand now, checked, in the form that the loop reads."""
        alpha = as_schedule("alpha", self.alpha)
        if self.exploration == "softmax":
            amount = as_schedule("temperature", self.temperature, high=np.inf)
        else:
            amount = as_schedule("epsilon", self.epsilon)
        if self.is_linear:  # there are no visits to count
            alpha, amount = (
                each._replace(clock=PER_STEP) if each.clock == PER_VISIT else each
                for each in (alpha, amount)
            )
        return Rates(number("gamma", self.gamma, 0, 1), alpha, amount)

    def restart_schedules(self) -> None:
        """Forget the visit counts, so that a decayed agent explores and adapts again."""
        self.visits[:] = self.estimates.table.state_visits[:] = 0

    def render(self) -> Any:
        frame = super().render()
        self._driver.leave()  # drawing may change the environment, but that disturbs no episode
        return frame

    def state_dict(self) -> dict[str, Any]:
        state = super().state_dict() | self._driver.state_dict() | self.estimates.arrays()
        for name, value in self._memories():
            state[name] = value if isinstance(value, np.ndarray) else value.bit_generator.state
        return state | {"features": self.estimates.features.fitted()}

    @classmethod
    def restored(cls, env: gym.Env, settings: dict[str, Any], saved: dict[str, Any]) -> Self:
        return super().restored(env, settings | {"fitted_features": saved.get("features")}, saved)

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        super().load_state_dict(saved)
        for name, value in (*self.estimates.arrays().items(), *self._memories()):
            if isinstance(value, np.ndarray):
                restore(value, saved[name])
            else:
                value.bit_generator.state = saved[name]
        self.estimates.mark_known_masks()
        self._driver.load_state_dict(saved)

    def _learn(self, steps: int) -> None:
        self._driver.run(steps)

    def _memories(self) -> list[tuple[str, Any]]:
        """The parts of the memory that change. Its numbers are settings."""
        parts = zip(getattr(self.memory, "_fields", range(99)), self.memory, strict=False)
        changing = np.ndarray | np.random.Generator
        return [(f"memory.{name}", part) for name, part in parts if isinstance(part, changing)]

    def _new_estimates(self, features: Any) -> Estimates:
        # A subclass that changes the rule does not inherit a linear rule that says otherwise.
        author = next((cls for cls in type(self).__mro__ if "rule" in vars(cls)), None)
        if author is None:
            raise ValueError(f"{type(self).__name__} needs a method rule(q, step).")
        is_linear_too = any(
            vars(cls).get("linear_rule") for cls in type(self).__mro__ if issubclass(cls, author)
        )
        made = make_features(features, self.env, self.model, self._rng.spawn(1)[0], is_linear_too)
        initial_q = number("initial_q", self.initial_q)
        if isinstance(made, Partition):
            return TabularEstimates(self.env, made, initial_q)
        if not is_linear_too:
            raise ValueError(
                f"{self.name} keeps a table, so it takes bins or a clusterer as features. For "
                "overlapping ones, use sarsa-lambda, q-learning, sarsa or actor-critic."
            )
        return LinearEstimates(self.env, made, initial_q, self.model)
