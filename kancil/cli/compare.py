import warnings
from typing import Annotated

from typer import Argument, Option

from kancil.cli import options
from kancil.cli.printing import figure, interval, print_references, print_table, report_study


def compare(
    envs: Annotated[
        list[str],
        Argument(metavar="ENV...", help="Gymnasium ids, mazes, or your own file.py[:Class]."),
    ],
    agents: Annotated[str, Option(help="Names, with commas between.")] = "q-learning,sarsa",
    seeds: Annotated[int, Option(help="How many runs of each agent.")] = 30,
    steps: options.Steps = 100_000,
    gamma: options.Gamma = None,
    settings: options.StudySettings = None,
    env_args: options.EnvArgs = None,
    checkpoints: Annotated[int, Option(help="How often each run is scored.")] = 20,
    workers: options.Workers = None,
    cluster: options.Cluster = None,
    out: options.StudyFolder = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Compare agents over many seeds, against the optimum."""
    from kancil import evaluation
    from kancil.evaluation.studies.study import FailedRunsWarning
    from kancil.evaluation.studies.tables import is_exact

    with warnings.catch_warnings(action="ignore", category=FailedRunsWarning):
        found = evaluation.compare(
            envs,
            agents,
            seeds=seeds,
            steps=steps,
            gamma=gamma,
            settings=options.pairs(settings),
            env_args=options.pairs(env_args),
            checkpoints=checkpoints,
            workers=workers,
            cluster=cluster,
            out=out,
            overwrite=overwrite,
            progress=True,
        )
    for label, described in found.settings["environments"].items():
        results, summary, differences = (
            table[table.environment == label] if "environment" in table else table
            for table in (found.results, found.summary, found.differences)
        )
        kind = "exact" if is_exact(results) else "sampled, not exact"
        print(f"{label} after {steps:,} steps: the greedy policy's value", end=" ")
        print(f"at gamma {described['gamma']:g} ({kind})\n")
        rows = [
            (
                row.agent,
                row.seeds,
                figure(row.value),
                interval(row.value_low, row.value_high),
                figure(row.optimum),
                figure(row.gap),
                row.never_ends,
            )
            for row in summary.itertuples()
        ]
        print_table(
            ["Agent", "Seeds", "Value", "95% interval", "Optimum", "Gap", "Never ends"], rows
        )
        print_references(found.references[label])
        if reason := found.reasons[label]:
            print(reason)
        print()
        if len(differences):
            pairs = [
                (
                    f"{row.agent} - {row.other}",
                    figure(row.difference),
                    interval(row.low, row.high),
                    figure(round(row.chance_of_winning, 2)),
                )
                for row in differences.itertuples()
            ]
            print_table(["Pair", "Difference", "95% interval", "Chance that the first wins"], pairs)
            print()
    if len(found.overall):
        print("Across the environments, from random (0) to optimal (1)\n")
        means = [
            (r.agent, figure(r.iqm), interval(r.iqm_low, r.iqm_high))
            for r in found.overall.itertuples()
        ]
        print_table(["Agent", "Interquartile mean", "95% interval"], means)
        print()
    report_study(found.failures, out, "curves.png")
