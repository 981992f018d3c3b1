"""Comparing agents over many seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from kancil.agents.registry import agent_list
from kancil.evaluation.studies import statistics
from kancil.evaluation.studies.plan import (
    Plan,
    checkpoint_list,
    make_entrant,
    make_tasks,
    seed_list,
    share_out,
)
from kancil.evaluation.studies.study import open_study
from kancil.evaluation.studies.tables import failures, final_rows
from kancil.files import FilePath


@dataclass(frozen=True)
class Comparison:
    """What `compare` found. All but `results` describe the last checkpoint.

    Attributes:
        results: a row for each environment, agent, seed and checkpoint.
        summary: a row for each agent, and for each environment if there are several.
        differences: a row for each pair of agents.
        overall: with several environments, each agent's interquartile mean of normalised scores.
        failures: the runs that raised an error.
        settings: everything needed to repeat the comparison.
        best_returns: for each environment, the best expected return of an episode, if known.
        references: for each environment with no known optimum, figures to compare with.
        reasons: for each environment, why its scores are sampled or have no optimum.
    """

    results: pd.DataFrame
    summary: pd.DataFrame
    differences: pd.DataFrame
    overall: pd.DataFrame
    failures: pd.DataFrame
    settings: dict[str, Any]
    best_returns: dict[str, float | None]
    references: dict[str, dict[str, float]]
    reasons: dict[str, str | None]

    def figure(self) -> Any:
        """The learning curves, as a matplotlib Figure."""
        from kancil.evaluation.studies.plots import draw_curves

        return draw_curves(self.results, self.settings, self.best_returns, self.references)


def compare(
    env: Any,
    agents: Sequence[Any] = ("q-learning", "sarsa"),
    *,
    seeds: int | Sequence[int] = 30,
    steps: int = 100_000,
    gamma: float | None = None,
    settings: Mapping[str, Any] | None = None,
    env_args: Mapping[str, Any] | None = None,
    checkpoints: int = 20,
    workers: int | None = None,
    cluster: str | None = None,
    out: FilePath | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Comparison:
    """Train each agent once for each seed, and score it at evenly spaced checkpoints.

    Args:
        env: an environment, a Gymnasium id, a built-in maze or a maze file; a list of those; or a
            dictionary from labels to them.
        agents: names or classes, each alone or in a pair with a dictionary of its own settings.
        seeds: how many, counting from 0, or the seeds themselves.
        settings: "alpha" is for every agent that has it, and "sarsa.alpha" for that one.
        env_args: for every environment that is given by name.
        workers: how many processes; all cores by default. The results do not depend on it.
        cluster: the address of a Dask scheduler, to use instead.
        out: a folder that keeps each finished run. The same call again carries on from them.
    """
    entries = [each if isinstance(each, tuple) else (each, {}) for each in agent_list(agents)]
    shares = share_out(settings or {}, [agent for agent, _ in entries])
    entrants = [
        make_entrant(agent, shared, dict(own))
        for (agent, own), shared in zip(entries, shares, strict=True)
    ]
    sizes = seed_list(seeds), checkpoint_list(steps, checkpoints)
    plan = Plan(make_tasks(env, gamma, env_args, [{}]), entrants, *sizes)
    with open_study(plan, plan.record(), out, overwrite, workers, cluster, progress) as study:
        results = study.run(range(len(entrants)), plan.seeds, "Learning")
        last = final_rows(results)
        summary, overall = statistics.summarise(last), pd.DataFrame()
        if len(plan.tasks) > 1:
            overall = statistics.across_environments(last, statistics.scales(plan.tasks, last))
        else:
            summary = summary.drop(columns="environment")
        tables = {
            "results": results,
            "summary": summary,
            "differences": statistics.differences(last),
            "overall": overall,
        }
        comparison = Comparison(
            **tables,
            failures=failures(results),
            settings=study.record,
            best_returns={task.label: task.scorer.best_return for task in plan.tasks},
            references={task.label: task.scorer.references for task in plan.tasks},
            reasons={task.label: task.reason for task in plan.tasks},
        )
        study.publish(tables, "curves.png", comparison.figure)
    return comparison
