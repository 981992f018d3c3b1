"""An environment's model: its own, Gymnasium's table, or one built from its code."""

import copy
import pickle
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Discrete

from kancil.checks import whole_number
from kancil.inspection.contract import (
    FiniteModel,
    OffersBudget,
    OffersJudge,
    OffersModel,
    OffersTable,
)
from kancil.inspection.dynamics import changing_task
from kancil.inspection.wrappers import (
    authors,
    change_to_behaviour,
    env_name,
    layers,
    time_limit,
)
from kancil.models.budget import WHOLE_BUDGET, Budget
from kancil.models.builder.memo import build_or_recall
from kancil.models.builder.sandbox.outside import Inputs
from kancil.models.builder.state.objects import ObjectGraph
from kancil.models.errors import NoModelError
from kancil.models.observations import Observations, own_observations
from kancil.models.outcomes import ModelArrays, Outcomes

CALLS_AN_ENTRY = 20  # an environment that lists its outcomes in `P` gets this many for each


class ModelResult(NamedTuple):
    """A model as it was read. `observations` is None if they depend on more than the state."""

    model: FiniteModel | ModelArrays
    observations: Observations | None
    time_limit: int | None
    is_derived: bool = False
    keeps_a_log: bool = False
    notes: tuple[str, ...] = ()
    inputs: Inputs | None = None  # what a derived model's code read from outside
    outside: str = ""  # what is wrong, if an observation is not in its space
    info_keys: tuple[str, ...] = ()  # all that a derived model's `info` can have


def read_model(env: gym.Env, budget: Budget = WHOLE_BUDGET) -> ModelResult:
    if task := changing_task(env):
        how = "changes with time" if task.changes_with_time else "is drawn anew for each seed"
        raise NoModelError(f"{env_name(env)} has no single model: it {how}.")
    inner, is_unchanged = env.unwrapped, not change_to_behaviour(env)
    own = None
    if samples_its_model(env):
        assert isinstance(inner, OffersModel)
        own = ModelResult(inner.mdp, own_observations(env), time_limit(env))
        if own.observations:
            return own
    table = read_table(env)
    if is_unchanged and table and type(inner).__module__.startswith("gymnasium.envs.toy_text"):
        return ModelResult(table, Observations.numbered(env.observation_space), time_limit(env))
    if isinstance(inner, OffersJudge) and is_unchanged:
        raise NoModelError(f"{env_name(env)} has a judge of its own, and no table of states.")

    built = build_or_recall(env, budget_for(env, budget, table))
    if built.arrays is None:
        if own:
            return own
        error = NoModelError(f"{env_name(env)} has no exact model: {built.reason}.")
        error.ran_out, error.is_env_fault = built.ran_out, built.is_env_fault
        raise error
    arrays, notes = built.arrays, built.notes
    if is_unchanged and table and built.observations and built.observations.are_numbered:
        if not any(differences(arrays, table, 1e-12)):
            arrays = table._replace(start=arrays.start)  # it also has the states that none reach
        elif wrong := next(differences(arrays, table), None):
            place = f"action {wrong.action} in state {wrong.state}"
            notes += (f"`P` and `step` disagree on {place}. Kancil follows `step`.",)
    if built.outside:
        notes += (f"{built.outside}. No agent can learn there until the space holds it.",)
    limit = built.time_limit
    return ModelResult(
        arrays,
        built.observations,
        limit,
        True,
        built.keeps_a_log,
        notes,
        built.inputs,
        built.outside,
        built.info_keys,
    )


def samples_its_model(env: gym.Env) -> bool:
    writers = authors(env.unwrapped, "step")
    return any("step_samples_mdp" in vars(cls) for cls in writers) and not change_to_behaviour(env)


def watch_for_edits(env: gym.Env, inputs: Inputs | None) -> Callable[[], bool]:
    """A quick test of whether what the model was read from may have been edited."""
    if inputs:
        graph = ObjectGraph(env)
        return lambda: not (graph.is_unchanged() and inputs.are_current())
    outline, table = _outline(env), _copied(getattr(env.unwrapped, "P", None))
    return lambda: outline != _outline(env) or table != getattr(env.unwrapped, "P", None)


def _copied(table: object) -> object:
    try:
        return pickle.loads(pickle.dumps(table))  # ten times as quick as `deepcopy`
    except (pickle.PicklingError, AttributeError, TypeError):
        return copy.deepcopy(table)


def budget_for(env: gym.Env, budget: Budget, table: ModelArrays | None) -> Budget:
    for layer in layers(env):
        if isinstance(layer, OffersBudget) and budget.calls:
            return Budget(whole_number("exploration_budget", layer.exploration_budget))
    listed = CALLS_AN_ENTRY * len(table.outcomes.rewards) if table and budget.calls else 0
    return Budget(listed) if listed > budget.calls else budget


def _outline(env: gym.Env) -> list[object]:
    inner = env.unwrapped
    start = getattr(inner, "initial_state_distrib", None)
    return [
        [type(layer) for layer in layers(env)],
        change_to_behaviour(env),
        time_limit(env),
        getattr(inner, "mdp", None),
        None if start is None else np.asarray(start).tobytes(),
    ]


def read_table(env: gym.Env) -> ModelArrays | None:
    """`P`, if there is one in the usual form."""
    inner, states, actions = env.unwrapped, env.observation_space, env.action_space
    if not (isinstance(states, Discrete) and isinstance(actions, Discrete)):
        return None
    if not isinstance(inner, OffersTable):
        return None
    try:
        rows = [
            [outcome for outcome in inner.P[state][action] if outcome[0] != 0]
            for state in range(states.start, states.start + states.n)
            for action in range(actions.start, actions.start + actions.n)
        ]
        flat = np.array([outcome for row in rows for outcome in row], dtype=np.float64)
        probabilities, next_states, rewards, terminated = flat.T
    except (LookupError, TypeError, ValueError):
        return None
    offsets = np.cumsum([0, *map(len, rows)])
    outcomes = Outcomes(offsets, next_states - states.start, probabilities, rewards, terminated)
    start = getattr(inner, "initial_state_distrib", None)
    return ModelArrays(outcomes, int(actions.n), start=start)


class Difference(NamedTuple):
    """The chance of each (next state, reward, terminated), by the code and by the table."""

    state: int
    action: int
    real: Counter
    claimed: Counter


def differences(
    built: ModelArrays, table: ModelArrays, share: float = 1e-6
) -> Iterator[Difference]:
    """The rows in which the table is not what the code does, by more than float32's rounding."""

    def row_of(outcomes: Outcomes, row: int) -> Counter:
        found: Counter = Counter()
        part = slice(*outcomes.offsets[row : row + 2])
        for after, chance, *rest in zip(
            *(each[part].tolist() for each in outcomes[1:]), strict=True
        ):
            found[after, *rest] += chance
        return found

    lengths = np.diff(built.outcomes.offsets).reshape(-1, built.n_actions)
    for row in np.flatnonzero(np.repeat(lengths.any(axis=1), built.n_actions)).tolist():
        real, claimed = row_of(built.outcomes, row), row_of(table.outcomes, row)
        if any(abs(real[key] - claimed[key]) > share * real[key] for key in real | claimed):
            yield Difference(*divmod(row, built.n_actions), real, claimed)
