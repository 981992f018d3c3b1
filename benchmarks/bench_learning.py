"""Q-learning's steps a second, beside the usual NumPy loop over gym.make.

Kancil keeps its episode log. "Same settings" are the loop's: alpha 0.1 and epsilon 0.1. The last
table has the best of several turns, which this version and the release take alternately.
"""

from timing import best_seconds, print_table  # isort: skip

import gymnasium as gym
import numpy as np
from release import ROOT, released, run_in

from kancil.agents import QLearning

ALPHA, EPSILON, GAMMA = 0.1, 0.1, 0.99
PEER_STEPS, STEPS = 100_000, 20_000_000
NAMES = ("FrozenLake8x8-v1", "Taxi-v4", "CliffWalking-v1")
ONE_TURN = f"""
import gymnasium as gym, time
from kancil.agents import QLearning
speeds = []
for name in {NAMES}:
    agent = QLearning(gym.make(name), seed=0).learn(1)
    began = time.perf_counter()
    agent.learn({STEPS})
    speeds.append({STEPS} / (time.perf_counter() - began))
print(speeds)
"""


def numpy_loop(env, steps):
    rng = np.random.default_rng(1)
    q = np.zeros((env.observation_space.n, env.action_space.n))
    state, _ = env.reset(seed=0)
    for _ in range(steps):
        explore = rng.random() < EPSILON
        action = env.action_space.sample() if explore else int(np.argmax(q[state]))
        next_state, reward, terminated, truncated, _ = env.step(action)
        target = reward + (not terminated) * GAMMA * np.max(q[next_state])
        q[state, action] += ALPHA * (target - q[state, action])
        state = env.reset()[0] if terminated or truncated else next_state


def measure(name):
    env = gym.make(name)
    QLearning(env).learn(1)
    peer = PEER_STEPS / best_seconds(lambda: numpy_loop(env, PEER_STEPS))
    row = [name, f"{peer:,.0f}"]
    for settings in ({"alpha": ALPHA, "epsilon": EPSILON}, {}):
        ours = STEPS / best_seconds(lambda s=settings: QLearning(env, seed=0, **s).learn(STEPS))
        row.append(f"{ours / 1e6:.1f}M ({ours / peer:,.0f}×)")
    return row


if __name__ == "__main__":
    print_table(
        "Q-learning, steps a second",
        ["Environment", "NumPy loop", "Kancil, same settings", "Kancil, defaults"],
        [measure(name) for name in NAMES],
    )
    with released() as release:
        turns = [[run_in(folder, ONE_TURN) for folder in (release, ROOT)] for _ in range(7)]
    print_table(
        "Q-learning with its defaults, beside the release",
        ["Environment", "Ratio of steps a second"],
        [
            (name, f"{now / then:.2f}×")
            for name, then, now in zip(NAMES, *np.max(turns, axis=0), strict=True)
        ],
    )
