"""One run: an agent learns from one seed, and is scored at checkpoints."""

import copy
import math
import signal
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np

from kancil import interrupts
from kancil.agents import Agent, make
from kancil.evaluation.scoring import Scorer

# Without a model each checkpoint costs real episodes, so only the last gets many.
EPISODES_ON_THE_WAY, EPISODES_AT_THE_END = 10, 100


@dataclass(frozen=True)
class Run:
    label: str
    agent: type[Agent]
    settings: dict[str, Any]
    seed: int
    checkpoints: Sequence[int]


def perform(run: Run, scorer: Scorer) -> list[dict[str, Any]]:
    """A row of results for each checkpoint."""
    # An environment with a model remembers nothing past a reset, so runs can share it.
    env = scorer.env if scorer.model else copy.deepcopy(scorer.env)
    agent = make(run.agent, env, seed=run.seed, **run.settings)
    rows = []
    for step in run.checkpoints:
        episodes_before = len(agent.episodes)
        agent.learn(step - agent.steps)
        online = agent.episodes.returns[episodes_before:]
        episodes = EPISODES_AT_THE_END if step == run.checkpoints[-1] else EPISODES_ON_THE_WAY
        score = scorer(agent, episodes=episodes, seed=run.seed)
        rows.append(
            {
                "agent": run.label,
                "seed": run.seed,
                "step": step,
                "episodes": len(agent.episodes),
                "online_return": float(np.mean(online)) if len(online) else math.nan,
                "value": score.value,
                "optimum": math.nan if score.optimum is None else score.optimum,
                "gap": math.nan if score.gap is None else score.gap,
                "never_ends": score.never_ends,
                "exact": score.exact,
            }
        )
    return rows


def perform_all(
    runs: Sequence[Run], scorer: Scorer, workers: int | None
) -> Iterator[list[dict[str, Any]]]:
    """Start the runs on `workers` processes, and yield their rows in the order of `runs`."""
    workers = min(workers or joblib.cpu_count(), len(runs))
    parallel = joblib.Parallel(workers, return_as="generator", max_nbytes=None)
    # Workers inherit this, so Ctrl-C reaches only us, and joblib then stops them.
    with interrupts.handled_by(signal.SIG_IGN):
        return parallel(joblib.delayed(perform)(run, scorer) for run in runs)
