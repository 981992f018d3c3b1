from pathlib import Path
from typing import Annotated

from typer import Option

from kancil.cli import options
from kancil.cli.printing import figure, print_references, print_table


def compare(
    env: options.Env,
    agents: Annotated[str, Option(help="Names, with commas between.")] = "q-learning,sarsa",
    seeds: Annotated[int, Option(help="How many runs of each agent.")] = 30,
    steps: options.Steps = 100_000,
    gamma: options.Gamma = None,
    settings: options.Settings = None,
    env_args: options.EnvArgs = None,
    checkpoints: Annotated[int, Option(help="How often each run is scored.")] = 20,
    workers: Annotated[int | None, Option(help="Processes.  [default: all cores]")] = None,
    out: Annotated[Path | None, Option(help="A folder for the tables and the plot.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Compare agents over many seeds, against the optimum."""
    from kancil import evaluation

    comparison = evaluation.compare(
        options.open_env(env, env_args),
        agents,
        seeds=seeds,
        steps=steps,
        gamma=gamma,
        settings=options.pairs(settings),
        checkpoints=checkpoints,
        workers=workers,
        out=out,
        overwrite=overwrite,
        progress=True,
    )
    gamma = comparison.settings["gamma"]
    kind = "exact" if comparison.results.exact.all() else "sampled, not exact"
    print(f"{env} after {steps:,} steps: the greedy policy's value at gamma {gamma:g} ({kind})\n")
    rows = [
        (
            row.agent,
            row.seeds,
            figure(row.value),
            f"{figure(row.value_low)} to {figure(row.value_high)}" if row.seeds > 1 else "-",
            figure(row.optimum),
            figure(row.gap),
            row.never_ends,
        )
        for row in comparison.summary.itertuples()
    ]
    print_table(["Agent", "Seeds", "Value", "95% interval", "Optimum", "Gap", "Never ends"], rows)
    print_references(comparison.references)
    if out:
        print(f"\nThe tables, the settings and curves.png are in {out}")
