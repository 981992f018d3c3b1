"""Whole commands by the clock, and the memory of a long run."""

from timing import best_seconds, print_table  # isort: skip

import subprocess
import sys
import tempfile

LEARN = """
import resource, tempfile, gymnasium as gym, kancil
from kancil.agents import QLearning
agent = QLearning(gym.make("kancil/Maze-v0", maze="4x4"), seed=0).learn({steps})
with tempfile.TemporaryDirectory() as folder:
    agent.save(folder + "/agent")
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, len(agent.episodes))
"""


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], check=True, capture_output=True, text=True)


def seconds(line):
    with tempfile.TemporaryDirectory() as folder:
        arguments = line.replace("DIR", f"{folder} --overwrite").split()
        return best_seconds(lambda: python("-m", *arguments))


if __name__ == "__main__":
    floor = best_seconds(lambda: python("-c", "import gymnasium"))
    lines = ["kancil --help", "kancil compare Taxi-v4 --seeds 30 --steps 1000000 --out DIR"]
    rows = [(f"`{line}`", seconds(line)) for line in lines]
    print_table(
        "Commands, from start to exit",
        ["Command", "Seconds", "Against `import gymnasium`"],
        [(line, f"{taken:.2f}", f"{taken / floor:.1f}×") for line, taken in rows],
    )
    rows = []
    for steps in (1_000_000, 1_000_000_000):
        peak, episodes = map(float, python("-c", LEARN.format(steps=steps)).stdout.split())
        rows.append((f"{steps:,}", f"{peak:.0f}", f"{episodes:,.0f}"))
    print_table(
        "Memory of Q-learning on 4x4, saving included", ["Steps", "Peak MB", "Episodes"], rows
    )
