"""On continuous observations: the agent's own work beside the environment's, and what it learns."""

from timing import best_seconds, print_table  # isort: skip

import gymnasium as gym
import numpy as np
from joblib import Parallel, delayed

import kancil
from kancil.agents import make

CONTROL = ("MountainCar-v0", "Acrobot-v1", "CartPole-v1")
AGENTS = ("sarsa-lambda", "q-learning", "actor-critic")
TIMED_STEPS, STEPS, SEEDS = 20_000, 500_000, 5


def step_only(env, actions):
    env.reset(seed=0)
    for action in actions:
        if any(env.step(action)[2:4]):
            env.reset()


def overhead(name):
    env = gym.make(name)
    actions = np.random.default_rng(0).integers(env.action_space.n, size=TIMED_STEPS).tolist()
    alone = best_seconds(lambda: step_only(env, actions))
    row = [name, f"{alone / TIMED_STEPS * 1e6:.1f}"]
    for agent_name in AGENTS:
        agent = make(agent_name, env, seed=0).learn(TIMED_STEPS)
        together = best_seconds(lambda agent=agent: agent.learn(TIMED_STEPS))
        row.append(f"{(together - alone) / alone:.2f}×")
    return row


def final_return(name, seed):
    env = gym.make(name)
    return kancil.score(make("sarsa-lambda", env, seed=seed).learn(STEPS), env).episode_return


if __name__ == "__main__":
    print_table(
        "The agent's own work, as a multiple of the environment's step",
        ["Environment", "Step µs", *AGENTS],
        [overhead(name) for name in (*CONTROL, "Blackjack-v1")],
    )
    rows = []
    for name in CONTROL:
        returns = Parallel(-1)(delayed(final_return)(name, seed) for seed in range(SEEDS))
        rows.append([name, *(f"{pick(returns):.1f}" for pick in (np.median, min, max))])
    print_table(
        f"sarsa-lambda's greedy return after {STEPS:,} steps, {SEEDS} seeds",
        ["Environment", "Median", "Worst", "Best"],
        rows,
    )
