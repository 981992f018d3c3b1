"""How near `model-based` comes to the optimal control of LeadingOnes, by the steps that it saw.

The scores are exact. The agent has its default settings, and sees only steps, never the model.
"""

from timing import print_table  # isort: skip

import gymnasium as gym

import kancil

if __name__ == "__main__":
    env = gym.make("kancil/LeadingOnes-v0", n=200, choices=(1, 2, 4, 8, 16))
    results = kancil.compare(env, ["model-based"], seeds=5, steps=20_000_000).results
    excess = (results.gap / -results.optimum).groupby(results.step)
    print_table(
        "LeadingOnes, n = 200, five choices: running time above the optimum, 5 seeds",
        ["Steps", "Median", "Worst"],
        [
            (f"{steps:,}", f"{excess.median()[steps]:.2%}", f"{excess.max()[steps]:.2%}")
            for steps in (1_000_000, 5_000_000, 20_000_000)
        ],
    )
