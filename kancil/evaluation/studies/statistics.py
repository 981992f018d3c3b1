"""Summaries over seeds and environments. A failed run is NaN, and so is all that it is part of."""

import math
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd

from kancil.agents import Decay, make
from kancil.evaluation.intervals import CONFIDENCE, TIE, are_equal, mean_interval
from kancil.evaluation.studies.measures import MEASURES
from kancil.evaluation.studies.plan import StudyTask, show

RESAMPLES = 5_000
SUMMARISED = (
    "episode_return",
    "best_episode_return",
    "episode_gap",
    "average_reward",
    "regret",
    "value_error",
)
REACHED = 1e-6  # a gap this small a share of the optimum counts as none


def summarise(last: pd.DataFrame, record: dict[str, Any], objective: str = "value") -> pd.DataFrame:
    """A row for each environment and agent. `never_ends` and `optimal` count seeds."""
    rows = []
    for environment, of_all in last.groupby("environment", sort=False):
        settings = record["environments"][environment]["agents"]
        differing = differing_settings({agent: settings[agent] for agent in of_all.agent.unique()})
        for agent, runs in of_all.groupby("agent", sort=False):
            row = {"environment": environment, "agent": agent, "seeds": len(runs)}
            for name in dict.fromkeys(("value", objective)):
                low, high = mean_interval(runs[name])
                row |= {name: _mean(runs[name]), f"{name}_low": low, f"{name}_high": high}
            is_known = runs.gap.notna().all() and runs.exact.all()
            reached = (runs.gap <= REACHED * runs.optimum.abs()).sum()
            row |= {
                "optimum": mean_optimum(runs),
                "gap": _mean(runs.gap),
                "never_ends": int(runs.never_ends.sum()),
                "optimal": reached if is_known else math.nan,
                "exact": bool(runs.exact[runs.error == ""].all()),
                "all_equal": len(runs) > 1 and are_equal(runs[objective]),
            }
            row |= {name: _mean(runs[name]) for name in SUMMARISED if name not in row}
            policy = record["agents"][agent]["policy"]
            rows.append(row | {"policy": policy, "settings": differing[agent]})
    return pd.DataFrame(rows)


def mean_optimum(runs: pd.DataFrame) -> float:
    """It differs between runs where a task is drawn anew for each seed."""
    return runs.optimum.max() if runs.optimum.nunique() < 2 else runs.optimum.mean()


def differing_settings(agents: dict[Any, dict[str, Any]]) -> dict[Any, str]:
    """For each agent, its settings that are not the same for all, defaults included."""
    names = dict.fromkeys(name for settings in agents.values() for name in settings)
    differing = [
        name
        for name in names
        if len({repr(settings.get(name, ...)) for settings in agents.values()}) > 1
    ]
    return {
        agent: ", ".join(in_brief(name, settings[name]) for name in differing if name in settings)
        for agent, settings in agents.items()
    }


def in_brief(name: str, value: Any) -> str:
    """A setting for a table. A schedule is written as in Python, since that is short."""
    if not (isinstance(value, dict) and value.keys() == vars(Decay()).keys()):
        return f"{name}={show(value)}"
    numbers = ", ".join(show(value[key]) for key in ("start", "end", "half_life"))
    clock = "" if value["per"] == Decay.per else f", {value['per']!r}"
    return f"{name}=Decay({numbers}{clock})"


def differences(last: pd.DataFrame, objective: str = "value") -> pd.DataFrame:
    """For each pair of agents: the mean difference, paired by seed, and the chance of winning.

    The intervals hold all together with a chance of 95% (Bonferroni's correction). A sampled
    value that a time limit cut short is not compared with an exact one, which ignores the limit.
    """
    pairs, unlike = [], set()
    for environment, runs in last.groupby("environment", sort=False):
        agents = runs.groupby("agent", sort=False)
        if objective == "value" and "exact" in runs:
            cut_short = runs.agent[~runs.exact & runs.optimum.notna() & runs.gap.isna()]
            for pair in product(cut_short.unique(), runs.agent[runs.exact].unique()):
                unlike.add((environment, frozenset(pair)))
        values = [(agent, each[objective].to_numpy()) for agent, each in agents]
        pairs += [(environment, *pair) for pair in combinations(values, 2)]
    rows, better = [], MEASURES[objective].better
    for environment, (first, a), (second, b) in pairs:
        if (environment, frozenset((first, second))) in unlike:
            a = np.full(len(a), np.nan)
        with np.errstate(invalid="ignore"):
            lead = np.where(np.isclose(a, b, rtol=TIE, atol=0), 0.0, a - b)
        confidence = 1 - (1 - CONFIDENCE) / len(pairs)
        winning = chance_of_winning(better * a, better * b)
        interval = mean_interval(lead, confidence)
        rows.append((environment, first, second, _mean(lead), *interval, winning, confidence))
    names = ["environment", "agent", "other", "difference", "low", "high", "chance_of_winning"]
    return pd.DataFrame(rows, columns=[*names, "confidence"])


def chance_of_winning(a: np.ndarray, b: np.ndarray) -> float:
    """The chance that a run of a beats a run of b, a tie counting half (Mann and Whitney)."""
    if np.isnan(a).any() or np.isnan(b).any():
        return math.nan
    margin, b = TIE * np.abs(np.where(np.isfinite(a), a, 0)), np.sort(b)
    beaten = np.searchsorted(b, a - margin, "left") + np.searchsorted(b, a + margin, "right")
    return float(beaten.mean() / 2 / len(b))


def scales(
    tasks: list[StudyTask], last: pd.DataFrame, objective: str
) -> dict[str, tuple[float, float]]:
    """What counts as 0 and as 1 in each environment: the random agent's value, and the optimum.

    With no optimum, 1 is the best agent's mean. If random play is worth -inf, 0 is the worst run.
    For another objective than the value, they are the worst agent's mean and the best's.
    """
    found = {}
    for label, scorer, *_ in tasks:
        runs = last[(last.environment == label) & np.isfinite(last[objective])]
        if objective != "value":
            better = MEASURES[objective].better
            means = better * runs.groupby("agent")[objective].mean()
            found[label] = better * means.min(), better * max(means.max(), means.min() + TIE)
            continue
        floor = scorer(make("random", scorer.env, seed=0)).value
        floor = floor if np.isfinite(floor) and not scorer.task else runs.value.min()
        top = runs.groupby("agent").value.mean().max() if scorer.optimum is None else scorer.optimum
        # Where nothing beat random play, there is no scale, and values are only shifted.
        found[label] = floor, top if top > floor else floor + max(1.0, abs(floor))
    return found


def normalised(
    rows: pd.DataFrame, scale: dict[str, tuple[float, float]], objective: str
) -> pd.Series:
    floor, top = (rows.environment.map({k: v[i] for k, v in scale.items()}) for i in (0, 1))
    return (rows[objective] - floor) / (top - floor)


def interquartile_mean(scores: np.ndarray) -> np.ndarray:
    """The mean of the middle half, along the last axis."""
    quarter = scores.shape[-1] // 4
    middle = np.sort(scores)[..., quarter : scores.shape[-1] - quarter]
    return np.where(np.isnan(scores).any(axis=-1), np.nan, middle.mean(axis=-1))


def across_environments(
    last: pd.DataFrame, scale: dict[str, tuple[float, float]], objective: str
) -> pd.DataFrame:
    """Each agent's interquartile mean, with a stratified bootstrap (Agarwal and others, 2021)."""
    from scipy.stats import bootstrap

    def pooled(*samples: np.ndarray, axis: int) -> np.ndarray:
        return interquartile_mean(np.concatenate(samples, axis))

    rows, last = [], last.assign(score=normalised(last, scale, objective))
    for agent, runs in last.groupby("agent", sort=False):
        scores = runs.pivot(index="environment", columns="seed", values="score").to_numpy()
        interval = (math.nan, math.nan)
        if np.isfinite(scores).all() and not all(map(are_equal, scores)):
            sizes = {"n_resamples": RESAMPLES, "batch": 2_000_000 // scores.size + 1}
            found = bootstrap(list(scores), pooled, method="percentile", rng=0, **sizes)
            if not are_equal(found.confidence_interval):
                interval = found.confidence_interval
        rows.append((agent, float(interquartile_mean(scores.ravel())), *interval))
    return pd.DataFrame(rows, columns=["agent", "iqm", "iqm_low", "iqm_high"])


def _mean(values: pd.Series | np.ndarray) -> float:
    with np.errstate(invalid="ignore"):  # at gamma 1 a value may be infinite
        return float(np.asarray(values).mean())
