"""Learning on continuous observations, beside the release, which steps the real environment.

Speeds are the best of five turns, which the two versions take alternately. Returns are those of
the greedy policy, over 100 episodes.
"""

from timing import print_table  # isort: skip

import numpy as np
from release import ROOT, released, run_in

CONTROL = ("MountainCar-v0", "CartPole-v1", "Acrobot-v1")
JOBS = [("q-learning", CONTROL[0], {"features": {"kind": "tiles", "tilings": 32}})]
JOBS += [("sarsa-lambda", name, {}) for name in CONTROL]
STEPS, SEEDS = 100_000, 20
START = "import json, time, gymnasium as gym, kancil\nfrom kancil.agents import make\n"
SPEEDS = f"""{START}
speeds = []
for agent, name, settings in {JOBS}:
    agent = make(agent, gym.make(name), seed=0, **settings).learn(1)
    began = time.perf_counter()
    agent.learn({STEPS // 2})
    speeds.append({STEPS // 2} / (time.perf_counter() - began))
print(speeds)
"""
RETURNS = f"""{START}
def last(name, seed):
    env = gym.make(name)
    return kancil.score(make("sarsa-lambda", env, seed=seed).learn({STEPS}), env).episode_return
print(json.dumps([[last(name, seed) for seed in range({SEEDS})] for name in {CONTROL}]))
"""

if __name__ == "__main__":
    with released() as release:
        turns = [[run_in(folder, SPEEDS) for folder in (release, ROOT)] for _ in range(5)]
        returns = [run_in(folder, RETURNS) for folder in (release, ROOT)]
    print_table(
        "Steps a second",
        ["Agent", "Environment", "Release", "Kancil", "Ratio"],
        [
            (
                agent + ", 32 tilings" * bool(settings),
                name,
                f"{then:,.0f}",
                f"{now:,.0f}",
                f"{now / then:.0f}×",
            )
            for (agent, name, settings), then, now in zip(JOBS, *np.max(turns, axis=0), strict=True)
        ],
    )
    print_table(
        f"sarsa-lambda's return after {STEPS:,} steps: the median of {SEEDS} seeds, and the worst",
        ["Environment", "Release", "Kancil"],
        [
            (name, *(f"{np.median(each):.1f} ({min(each):.1f})" for each in both))
            for name, *both in zip(CONTROL, *returns, strict=True)
        ],
    )
