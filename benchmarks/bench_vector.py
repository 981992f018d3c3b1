"""The batched maze beside Gymnasium's SyncVectorEnv over single mazes."""

from timing import best_seconds, print_table  # isort: skip

import gymnasium as gym
import numpy as np

NUM_ENVS = 1024
CASES = [{}, {"slip": 0.1}, {"observation": "coordinates"}, {"observation": "image"}]


def steps_per_second(mode, batches, **maze_args):
    envs = gym.make_vec("kancil:kancil/Maze-v0", NUM_ENVS, vectorization_mode=mode, **maze_args)
    actions = np.random.default_rng(0).integers(4, size=(batches, NUM_ENVS))
    envs.reset(seed=0)

    def play():
        for batch in actions:
            envs.step(batch)

    return actions.size / best_seconds(play, repeats=5)


def main():
    rows = []
    for case in CASES:
        ours = steps_per_second("vector_entry_point", 1000, **case)
        theirs = steps_per_second("sync", 10, **case)
        label = ", ".join(f"{key}={value}" for key, value in case.items()) or "defaults"
        rows.append([label, f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.0f}×"])
    header = ["Classic maze", "Kancil", "SyncVectorEnv", "Ratio"]
    print_table(f"Steps a second in {NUM_ENVS:,} environments", header, rows)


if __name__ == "__main__":
    main()
