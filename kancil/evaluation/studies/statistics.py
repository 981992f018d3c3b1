"""Summaries over seeds and environments. A failed run is NaN, and so is all that it is part of."""

import math
from itertools import combinations

import numpy as np
import pandas as pd

from kancil.agents import make
from kancil.evaluation.intervals import RESAMPLES, mean_interval
from kancil.evaluation.studies.plan import Task

# Values that differ by less than this share are a tie, not a win.
TIE = 1e-9


def summarise(last: pd.DataFrame) -> pd.DataFrame:
    """A row for each environment and agent. `never_ends` counts seeds."""
    rows = []
    for (environment, agent), runs in last.groupby(["environment", "agent"], sort=False):
        low, high = mean_interval(runs.value)
        rows.append(
            {
                "environment": environment,
                "agent": agent,
                "seeds": len(runs),
                "value": _mean(runs.value),
                "value_low": low,
                "value_high": high,
                "optimum": runs.optimum.max(),
                "gap": _mean(runs.gap),
                "never_ends": int(runs.never_ends.sum()),
            }
        )
    return pd.DataFrame(rows)


def differences(last: pd.DataFrame) -> pd.DataFrame:
    """For each pair of agents: the mean difference, paired by seed, and the chance of winning."""
    rows = []
    for environment, runs in last.groupby("environment", sort=False):
        values = {agent: each.value.to_numpy() for agent, each in runs.groupby("agent", sort=False)}
        for first, second in combinations(values, 2):
            a, b = values[first], values[second]
            with np.errstate(invalid="ignore"):
                lead = np.where(a == b, 0.0, a - b)
            rows.append(
                (
                    environment,
                    first,
                    second,
                    _mean(lead),
                    *mean_interval(lead),
                    chance_of_winning(a, b),
                )
            )
    names = ["environment", "agent", "other", "difference", "low", "high", "chance_of_winning"]
    return pd.DataFrame(rows, columns=names)


def chance_of_winning(a: np.ndarray, b: np.ndarray) -> float:
    """The chance that a run of a beats a run of b, a tie counting half (Mann and Whitney)."""
    if np.isnan(a).any() or np.isnan(b).any():
        return math.nan
    margin, b = TIE * np.abs(np.where(np.isfinite(a), a, 0)), np.sort(b)
    beaten = np.searchsorted(b, a - margin, "left") + np.searchsorted(b, a + margin, "right")
    return float(beaten.mean() / 2 / len(b))


def scales(tasks: list[Task], last: pd.DataFrame) -> dict[str, tuple[float, float]]:
    """What counts as 0 and as 1 in each environment: the random agent's value, and the optimum.

    With no optimum, 1 is the best agent's mean. If random play is worth -inf, 0 is the worst run.
    """
    found = {}
    for label, scorer, _ in tasks:
        runs = last[(last.environment == label) & np.isfinite(last.value)]
        floor = scorer(make("random", scorer.env, seed=0)).value
        floor = floor if np.isfinite(floor) else runs.value.min()
        top = runs.groupby("agent").value.mean().max() if scorer.optimum is None else scorer.optimum
        # Where nothing beat random play, there is no scale, and values are only shifted.
        found[label] = floor, top if top > floor else floor + max(1.0, abs(floor))
    return found


def normalised(rows: pd.DataFrame, scale: dict[str, tuple[float, float]]) -> pd.Series:
    floor, top = (rows.environment.map({k: v[i] for k, v in scale.items()}) for i in (0, 1))
    return (rows.value - floor) / (top - floor)


def interquartile_mean(scores: np.ndarray) -> np.ndarray:
    """The mean of the middle half, along the last axis."""
    quarter = scores.shape[-1] // 4
    middle = np.sort(scores)[..., quarter : scores.shape[-1] - quarter]
    return np.where(np.isnan(scores).any(axis=-1), np.nan, middle.mean(axis=-1))


def across_environments(last: pd.DataFrame, scale: dict[str, tuple[float, float]]) -> pd.DataFrame:
    """Each agent's interquartile mean, with a stratified bootstrap (Agarwal and others, 2021)."""
    rows = []
    for agent, runs in last.assign(score=normalised(last, scale)).groupby("agent", sort=False):
        scores = runs.pivot(index="environment", columns="seed", values="score").to_numpy()
        rng, low, high = np.random.default_rng(0), math.nan, math.nan
        if scores.shape[1] > 1 and not np.isnan(scores).any():
            blocks = math.ceil(RESAMPLES * scores.size / 2_000_000)
            shape = (RESAMPLES // blocks + 1, *scores.shape)
            means = [
                interquartile_mean(
                    np.take_along_axis(scores[None], rng.integers(shape[2], size=shape), 2).reshape(
                        shape[0], -1
                    )
                )
                for _ in range(blocks)
            ]
            low, high = np.quantile(np.concatenate(means), [0.025, 0.975], method="nearest")
        rows.append((agent, float(interquartile_mean(scores.ravel())), low, high))
    return pd.DataFrame(rows, columns=["agent", "iqm", "iqm_low", "iqm_high"])


def _mean(values: pd.Series | np.ndarray) -> float:
    with np.errstate(invalid="ignore"):  # at gamma 1 a value may be infinite
        return float(np.asarray(values).mean())
