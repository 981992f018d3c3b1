"""Finding out what an agent would do in every state of a model."""

from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from kancil.agents import Agent
from kancil.planning import MDP
from kancil.planning.env_model import BatchPolicy, observations

BATCH_BYTES = 2**26
REPEATED_QUESTIONS = 5_000


def greedy_action(agent: Any, observation: Any, space: gym.Space) -> Any:
    """The agent's deterministic action, in the form that `env.step` takes."""
    answer = agent.predict(observation, deterministic=True)
    action = answer[0] if isinstance(answer, tuple) else answer
    if not isinstance(space, gym.spaces.Discrete):
        return action
    action = np.asarray(action).item()
    if action not in range(space.start, space.start + space.n):
        raise ValueError(f"The agent chose the action {action!r}, which is not in {space}.")
    return int(action)


class HiddenRandomnessError(Exception):
    """A `predict` gave two answers to one observation."""


def batch_policy(agent: Any, space: Any) -> BatchPolicy:
    """The agent's greedy policy over Discrete actions. It may raise HiddenRandomnessError."""
    if isinstance(agent, Agent):
        return partial(agent.action_probabilities, deterministic=True)
    repeats_left = REPEATED_QUESTIONS

    def ask_one_by_one(seen: np.ndarray) -> np.ndarray:
        nonlocal repeats_left
        actions = [greedy_action(agent, observation, space) for observation in seen]
        again = [greedy_action(agent, observation, space) for observation in seen[:repeats_left]]
        if again != actions[: len(again)]:
            raise HiddenRandomnessError
        repeats_left -= len(again)
        return np.eye(space.n)[np.array(actions) - space.start]

    return ask_one_by_one


def tabulate(agent: Any, env: Any, mdp: MDP) -> np.ndarray | None:
    """The agent's greedy policy as S×A probabilities; None if it is random in a way it hides."""
    policy = np.full((mdp.n_states, mdp.n_actions), 1 / mdp.n_actions)
    acting = np.flatnonzero(~mdp.terminal)
    if isinstance(agent, Agent):
        size = max(1, BATCH_BYTES // (64 + 8 * int(np.prod(env.observation_space.shape))))
        for states in np.array_split(acting, -(-len(acting) // size)):
            seen = np.array(list(observations(env, states.tolist())))
            policy[states] = agent.action_probabilities(seen, deterministic=True)
        return policy

    # A stranger's `predict` shows whether it is random only by being asked more than once.
    space, repeats = env.action_space, max(2, 1000 // mdp.n_states)
    for state, observation in zip(acting, observations(env, acting.tolist()), strict=True):
        actions = {greedy_action(agent, observation, space) for _ in range(repeats)}
        if len(actions) > 1:
            return None
        policy[state] = np.arange(mdp.n_actions) == actions.pop() - space.start
    return policy
