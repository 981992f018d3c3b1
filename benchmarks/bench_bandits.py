"""Bandits on the UCI student data, beside MABWiser and Vowpal Wabbit.

Every policy plays the same shuffles through the same environment, one decision at a time. The
peers are untuned and get standardised columns; there are 10 shuffles. Needs uci_dropout.csv in the
folder KANCIL_DATA. No default was tuned on this file, but `bandit`'s splines were added after a
straight boundary fell short on it. Kancil is made to step the environment, as the peers must.
A speed is that of the quickest shuffle, in CPU time, with the making of the agent included.
"""

from timing import print_table  # isort: skip

import os
import sys
import time
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
from mabwiser.mab import MAB, LearningPolicy
from vowpalwabbit import Workspace

from kancil.agents import make
from kancil.applicants.reading import read_table

SHUFFLES = 10
TWO = [f"Curricular units 1st sem ({part})" for part in ("grade", "approved")]
# The outcome, what is recorded after the first semester, and what should not decide an award.
LEFT_OUT = ("Target", "2nd sem", "Gender", "Nacionality", "International", "Marital status")
LEFT_OUT += ("Scholarship holder", "Debtor", "Tuition fees")


class FixedShuffle(gym.Wrapper):
    def __init__(self, env, shuffle):
        super().__init__(env)
        self.shuffle, self.step = shuffle, env.step

    def reset(self, *, seed=None, options=None):
        return self.env.reset(seed=self.shuffle)


def kancil_total(name, env, seed):
    return make(name, env, seed=seed).learn(len(env.unwrapped.pool)).episodes.returns[0]


def standardiser(env):
    pool = env.unwrapped.pool
    is_category = np.isin(pool, (0, 1)).all(axis=0)
    mean, spread = pool.mean(axis=0) * ~is_category, np.where(is_category, 1, pool.std(axis=0))
    return lambda observation: (observation - mean) / spread


def mabwiser_total(policy, env, seed):
    scale, model = standardiser(env), MAB([0, 1], policy, seed=seed)
    observation, total, ended, step = env.reset()[0], 0.0, False, 0
    while not ended:
        context = scale(observation)[None]
        action = (
            step if step < 2 else model.predict(context)
        )  # it must be fitted before it predicts
        observation, reward, ended, _, _ = env.step(action)
        model.partial_fit([action], [reward], context)
        total, step = total + reward, step + 1
    return total


def vowpal_total(env, seed):
    scale, rng = standardiser(env), np.random.default_rng(seed)
    model = Workspace("--cb_explore_adf --squarecb -q ua --quiet")
    observation, total, ended = env.reset()[0], 0.0, False
    while not ended:
        context = scale(observation)
        active = np.flatnonzero(context)
        text = " ".join(map("{}:{:.4f}".format, active.tolist(), context[active].tolist()))
        lines = [f"shared |u {text}", "|a reject", "|a award"]
        chances = model.predict(lines)
        action = int(rng.random() < chances[1])
        observation, reward, ended, _, _ = env.step(action)
        lines[1 + action] = f"0:{-reward}:{chances[action]} {lines[1 + action]}"
        model.learn(lines)
        total += reward
    model.finish()
    return total


def measure(play, env):
    totals, seconds = [], []
    for seed in range(SHUFFLES):
        began = time.process_time()
        totals.append(play(FixedShuffle(env, seed), seed))
        seconds.append(time.process_time() - began)
    return np.mean(totals), min(totals), len(env.unwrapped.pool) / min(seconds)


def main(path):
    headers = read_table(path).cells.columns
    many = [name for name in headers if not any(part in name for part in LEFT_OUT)]
    codes = ("Course", "occupation", "Application mode")
    categories = [n for n in many if n.endswith(("qualification", *codes))]
    ours = ("bandit", "logistic-thompson", "linucb", "linear-thompson")
    policies = {f"Kancil `{name}`": partial(kancil_total, name) for name in ours} | {
        "Vowpal Wabbit, SquareCB": vowpal_total,
        "MABWiser, LinUCB": partial(mabwiser_total, LearningPolicy.LinUCB()),
        "MABWiser, LinTS": partial(mabwiser_total, LearningPolicy.LinTS()),
    }
    build = partial(
        gym.make,
        "kancil/Beasiswa-v0",
        data=path,
        label="Target",
        positive="Graduate",
        hold_out=False,
    )
    for title, env, names in (
        ("Two columns", build(features=TWO), policies),
        (
            f"{len(many)} columns, categories one-hot",
            build(features=many, categorical=categories),
            list(policies)[:5],
        ),
        (f"{len(many)} columns, category codes as numbers", build(features=many), policies),
    ):
        found = {name: measure(policies[name], env) for name in names}
        peer_rate = found["Vowpal Wabbit, SquareCB"][2]
        rows = [
            (name, f"{mean:,.0f}", f"{worst:,.0f}", f"{rate:,.0f}", f"{rate / peer_rate:.2f}×")
            for name, (mean, worst, rate) in found.items()
        ]
        header = ["Policy", "Mean total", "Worst", "Decisions/s", "Against Vowpal Wabbit"]
        print_table(f"Scholarship bandit: {title.lower()}", header, rows)


if __name__ == "__main__":
    if "KANCIL_DATA" not in os.environ:
        print("Skipped: set KANCIL_DATA to a folder with uci_dropout.csv.", file=sys.stderr)
    else:
        main(Path(os.environ["KANCIL_DATA"], "uci_dropout.csv"))
