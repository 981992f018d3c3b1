"""Comparing agents over many seeds."""

import json
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd
from rich.console import Console
from rich.progress import track

from kancil.agents import Agent, make
from kancil.agents.registry import agent_list
from kancil.checks import whole_number
from kancil.envs import make_env
from kancil.evaluation.intervals import mean_interval
from kancil.evaluation.runs import Run, perform_all
from kancil.evaluation.scoring import Scorer
from kancil.files import FilePath, atomic_path, check_writable
from kancil.planning.env_model import env_name, gamma_for, layers, time_limit

FORMAT_VERSION = 1
FILES = ("results.csv", "summary.csv", "settings.json", "curves.png")
PACKAGES = ("kancil", "gymnasium", "numpy", "numba", "scipy")


@dataclass(frozen=True)
class Comparison:
    """What `compare` found.

    Attributes:
        results: a row for each agent, seed and checkpoint.
        settings: everything needed to repeat the comparison.
        best_return: the best expected return of an episode, if it is known.
        references: where no optimum can be known, returns of an episode to compare with.
    """

    results: pd.DataFrame
    settings: dict[str, Any]
    best_return: float | None
    references: dict[str, float] = field(default_factory=dict)

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each agent at the last checkpoint. `never_ends` counts seeds."""
        last = self.results[self.results.step == self.results.step.max()]
        rows = []
        for agent, runs in last.groupby("agent", sort=False):
            low, high = mean_interval(runs.value)
            rows.append(
                {
                    "agent": agent,
                    "seeds": len(runs),
                    "value": runs.value.mean(skipna=False),
                    "value_low": low,
                    "value_high": high,
                    "optimum": runs.optimum.iloc[0],
                    "gap": runs.gap.mean(skipna=False),
                    "never_ends": int(runs.never_ends.sum()),
                }
            )
        return pd.DataFrame(rows)

    def save(self, folder: FilePath, overwrite: bool = False) -> None:
        from kancil.evaluation.plots import draw_curves

        results, summary, settings, curves = _check_folder(folder, overwrite)
        for table, path in ((self.results, results), (self.summary, summary)):
            with atomic_path(path, overwrite) as temporary:
                table.to_csv(temporary, index=False)
        with atomic_path(settings, overwrite) as temporary:
            temporary.write_text(json.dumps(self.settings, indent=2, default=repr), "utf-8")
        with atomic_path(curves, overwrite) as temporary:
            draw_curves(self).savefig(temporary)


def compare(
    env: gym.Env | FilePath,
    agents: Sequence[str | type[Agent]] = ("q-learning", "sarsa"),
    *,
    seeds: int | Sequence[int] = 30,
    steps: int = 100_000,
    gamma: float | None = None,
    settings: Mapping[str, Any] | None = None,
    checkpoints: int = 20,
    workers: int | None = None,
    out: FilePath | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Comparison:
    """Train each agent once for each seed, and score it at evenly spaced checkpoints.

    Args:
        env: an environment, a Gymnasium id, a built-in maze or a maze file.
        agents: names or classes.
        seeds: how many, counting from 0, or the seeds themselves.
        settings: given to every agent.
        workers: how many processes; all cores by default. The results do not depend on it.
        out: a folder for the tables, the settings and the plot.
    """
    env = env if isinstance(env, gym.Env) else make_env(str(env))
    seeds, steps = _seed_list(seeds), whole_number("steps", steps, 1)
    count = min(whole_number("checkpoints", checkpoints, 1), steps)
    marks = [steps * (index + 1) // count for index in range(count)]
    workers = None if workers is None else whole_number("workers", workers, 1)
    gamma = gamma_for(env, gamma)
    entrants = _entrants(agents, env, gamma, dict(settings or {}))
    if out is not None:
        _check_folder(out, overwrite)

    scorer = Scorer(env, gamma)
    runs = [
        Run(label, cls, chosen, seed, marks)
        for label, (cls, chosen) in entrants.items()
        for seed in seeds
    ]
    finished = perform_all(runs, scorer, workers)
    best_return = scorer.best_return
    console = Console(stderr=True)
    hidden = not (progress and console.is_terminal)
    bar = track(finished, "Learning", len(runs), console=console, transient=True, disable=hidden)
    results = pd.DataFrame([row for rows in bar for row in rows])
    record = {
        "format_version": FORMAT_VERSION,
        "environment": describe_env(env),
        "agents": {label: chosen for label, (_, chosen) in entrants.items()},
        "gamma": scorer.gamma,
        "seeds": seeds,
        "steps": steps,
        "checkpoints": count,
        "versions": {"python": platform.python_version()} | {p: version(p) for p in PACKAGES},
    }
    comparison = Comparison(results, record, best_return, scorer.references)
    if out is not None:
        comparison.save(out, overwrite)
    return comparison


def describe_env(env: Any) -> dict[str, Any]:
    inner = env.unwrapped
    arguments = dict(inner.spec.kwargs) if inner.spec else {}
    if hasattr(inner, "maze") and hasattr(inner.maze, "to_toml"):
        arguments["maze"] = inner.maze.to_toml()  # the file may change or be lost
    return {
        "id": env_name(env),
        "arguments": arguments,
        "time_limit": time_limit(env),
        "wrappers": [type(layer).__name__ for layer in layers(env)][:-1],
    }


def _entrants(
    agents: Sequence[str | type[Agent]], env: gym.Env, gamma: float, settings: dict[str, Any]
) -> dict[str, tuple[type[Agent], dict[str, Any]]]:
    """Each agent's class and full settings. Building it now reports a mistake before any work."""
    if reserved := {"gamma", "seed"} & set(settings):
        raise ValueError(f"{min(reserved)} belongs to the comparison, not to an agent's settings.")
    entrants = {}
    for entry in agent_list(agents):
        agent = make(entry, env, gamma=gamma, **settings)
        if agent.label in entrants:
            raise ValueError(f"The agent {agent.label} is named twice.")
        chosen = {key: value for key, value in agent.settings.items() if key != "seed"}
        entrants[agent.label] = type(agent), chosen
    return entrants


def _seed_list(seeds: Any) -> list[int]:
    if np.ndim(seeds) == 0:
        return list(range(whole_number("seeds", seeds, 1)))
    chosen = [whole_number("seed", seed) for seed in seeds]
    if not chosen or len(set(chosen)) < len(chosen):
        raise ValueError("Give at least one seed, and none twice.")
    return chosen


def _check_folder(folder: FilePath, overwrite: bool) -> list[Path]:
    return [check_writable(Path(folder, name), overwrite) for name in FILES]
