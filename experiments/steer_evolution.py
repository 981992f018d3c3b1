"""A learned controller of a genetic algorithm against a fixed setting and the one-fifth rule.

Each rival is tuned with about as many generations as the agent has to learn in. Then all three
play the same fresh seeds, so they start from the same instances and first populations.
"""

import math
from dataclasses import dataclass
from functools import partial
from itertools import count, islice, product
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from matplotlib.figure import Figure

from kancil.agents import Tiles, make
from kancil.checks import whole_number
from kancil.envs import make_env
from kancil.envs.genetic import MENU, Setting
from kancil.evaluation.intervals import mean_interval
from kancil.evaluation.scripts import run_script, save_figure
from kancil.files import check_writable

FEWEST_MUTATIONS, MOST_MUTATIONS = MENU[0].mutations, MENU[-1].mutations
# One generation's gain is noisy, so the agent looks only a few ahead and generalises widely.
AGENT_SETTINGS = {
    "actor-critic": {"gamma": 0.8, "alpha": 0.05, "actor_rate": 0.6, "features": Tiles(16, 3)}
}


@dataclass
class Learned:
    agent: object

    def __call__(self, observation, run):
        return MENU[int(self.agent.predict(observation, deterministic=True)[0])]

    def __str__(self):
        return f"{self.agent.name} after {self.agent.steps:,} generations"


@dataclass
class Fixed:
    setting: Setting

    def __call__(self, observation, run):
        return self.setting

    def __str__(self):
        return str(self.setting)


@dataclass
class OneFifth:
    """Rechenberg's rule: mutate more while over a fifth of the trials succeed, and less otherwise.

    A trial is a "child" or a whole "generation". It succeeds if it beats the best so far.
    """

    start: Setting
    factor: float
    trial: str

    def __call__(self, observation, run):
        if run.generation == 0:
            self.mutations = self.start.mutations
        else:
            before, now = run.history[-2:]
            winners = np.count_nonzero(run.fitness > before.best)
            children = now.evaluations - before.evaluations
            success = winners / children if self.trial == "child" else float(winners > 0)
            mutations = self.mutations * self.factor ** (success - (1 - success) / 4)
            self.mutations = min(max(mutations, FEWEST_MUTATIONS), MOST_MUTATIONS)
        return self.start._replace(mutations=self.mutations)

    def __str__(self):
        return f"from {self.start}; factor {self.factor}, per {self.trial}"


def play(env, controller, seed):
    """One run: the reward and the mutations of each generation."""
    observation, _ = env.reset(seed=seed)
    steps, ended = [], False
    while not ended:
        setting = controller(observation, env.unwrapped.algorithm)
        observation, reward, ended, _, _ = env.step(setting.to_box())
        steps.append((reward, setting.mutations))
    return np.array(steps)


def tune(env, candidates, runs, first_seed):
    """Successive halving: the worse half is dropped, and the rest get more runs each."""
    runs_a_round = runs // math.ceil(math.log2(len(candidates)))
    seeds = count(first_seed)
    totals = dict.fromkeys(range(len(candidates)), 0.0)
    while len(totals) > 1:
        for seed in islice(seeds, max(1, runs_a_round // len(totals))):
            for index in totals:
                totals[index] += play(env, candidates[index], seed)[:, 0].sum()
        better = sorted(totals, key=totals.get, reverse=True)[: math.ceil(len(totals) / 2)]
        totals = {index: totals[index] for index in better}
    return candidates[next(iter(totals))]


def learn(build, agent, steps, seed):
    learner = make(agent, build(), seed=seed, **AGENT_SETTINGS.get(agent, {}))
    return {"learned": Learned(learner.learn(steps))}


def tune_rivals(build, runs, first_seed):
    env = build(actions="box")
    fixed = tune(env, [Fixed(setting) for setting in MENU], runs, first_seed)
    mutations = {min(times * fixed.setting.mutations, MOST_MUTATIONS) for times in (1, 2, 4)}
    starts = [fixed.setting._replace(mutations=each) for each in sorted(mutations)]
    rules = product(starts, (1.03, 1.1, 1.3, 2.0), ("child", "generation"))
    one_fifth = tune(env, [OneFifth(*rule) for rule in rules], runs, first_seed)
    return {"best fixed": fixed, "one-fifth": one_fifth}


def examine(prepare, build, seeds):
    """For each controller that `prepare` gives: its description, and its runs on `seeds`."""
    env = build(actions="box")
    return {
        name: (str(controller), [play(env, controller, seed) for seed in seeds])
        for name, controller in prepare().items()
    }


def report(label, samples):
    mean, (low, high) = float(np.mean(samples)), mean_interval(samples)
    print(f"{label:<22}{mean:7.2f}  [{low:.2f}, {high:.2f}]")
    return mean, low, high


def draw(title, played, differences):
    figure = Figure(figsize=(10, 4), layout="constrained")
    figure.suptitle(title)
    schedules, margins = figure.subplots(1, 2)
    for name, (_, runs) in played.items():
        generations = range(max(map(len, runs)))
        means = [np.mean([run[i, 1] for run in runs if i < len(run)]) for i in generations]
        schedules.plot(np.add(generations, 1), means, label=name)
    schedules.set(xlabel="Generation", ylabel="Mutations in a child, mean over runs", ylim=0)
    schedules.legend()
    for rival, (mean, low, high) in differences.items():
        margins.errorbar([rival], mean, [[abs(mean - low)], [abs(high - mean)]], fmt="o", c="C0")
    margins.axhline(0, color="black", linestyle=":")
    margins.set(ylabel="Lead of the learned controller, 95% interval", xlim=(-0.5, 1.5))
    return figure


def main(
    problem="onemax",
    size=300,
    population=10,
    evaluations=500,
    agent="actor-critic",
    steps=25_000,
    runs=200,
    seed=0,
    jobs=2,
    out=Path("runs/steer_evolution"),
    overwrite=False,
):
    """Returns (mean, low, high) of each controller's return, and of the learned one's leads."""
    picture = check_writable(out / "controllers.png", overwrite)
    steps, runs = whole_number("steps", steps, 1), whole_number("runs", runs, 2)
    task = {"size": size or None, "population": population, "evaluations": evaluations}
    build = partial(make_env, "kancil/Genetic-v0", problem=problem, **task)
    tuning_runs = steps // len(play(build(actions="box"), Fixed(MENU[0]), seed=0))
    first_seed = int(np.random.SeedSequence(whole_number("seed", seed)).generate_state(1)[0])
    fresh_seeds = range(first_seed, first_seed + runs)

    preparations = (
        partial(learn, build, agent, steps, seed),
        partial(tune_rivals, build, tuning_runs, first_seed=fresh_seeds.stop),
    )
    learned, rivals = Parallel(jobs)(
        delayed(examine)(prepare, build, fresh_seeds) for prepare in preparations
    )
    played = learned | rivals
    for name, (description, _) in played.items():
        print(f"{name}: {description}")

    print(f"\nMean return over {runs} fresh runs, with its 95% interval")
    returns = {name: np.array([run[:, 0].sum() for run in played[name][1]]) for name in played}
    means = {name: report(name, returns[name]) for name in played}
    leads = {
        name: report(f"learned - {name}", returns["learned"] - returns[name]) for name in rivals
    }
    save_figure(draw(f"Steering evolution on {problem}", played, leads), picture, overwrite)
    return {"means": means, "leads": leads}


if __name__ == "__main__":
    run_script(main)
