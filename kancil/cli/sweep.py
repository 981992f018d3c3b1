import warnings
from typing import Annotated, Any

from typer import Argument, Option

from kancil.cli import options
from kancil.cli.printing import figure, interval, print_table, report_study


def sweep(
    envs: Annotated[
        list[str],
        Argument(metavar="ENV...", help="Environments; or one TOML file that describes the sweep."),
    ],
    agents: Annotated[str | None, Option(help="Names, with commas.  [default: q-learning]")] = None,
    grid: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=A,B", help="Values to try: alpha=0.1,0.5, sarsa.alpha=... or env.slip=..."
        ),
    ] = None,
    seeds: Annotated[int | None, Option(help="Runs of each combination.  [default: 10]")] = None,
    confirm_seeds: Annotated[
        int | None, Option(help="Fresh runs of each winner.  [default: 30]")
    ] = None,
    steps: options.RunSteps = None,
    learn_episodes: options.LearnEpisodes = None,
    objective: options.Objective = None,
    policy: options.Policy = None,
    score_on: options.ScoreOn = None,
    episodes: options.Episodes = None,
    labels: options.Labels = None,
    paper: options.Paper = None,
    gamma: options.Gamma = None,
    settings: options.StudySettings = None,
    env_args: options.EnvArgs = None,
    checkpoints: Annotated[int | None, Option(help="Scorings of each run.  [default: 10]")] = None,
    workers: options.Workers = None,
    cluster: options.Cluster = None,
    out: options.StudyFolder = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Try a grid of settings, and confirm the best on fresh seeds."""
    from kancil import evaluation
    from kancil.cli.study_tables import print_differences, print_summary
    from kancil.evaluation.studies.findings import check_paper_file
    from kancil.evaluation.studies.study import FailedRunsWarning
    from kancil.evaluation.studies.sweep_file import is_sweep_file

    arguments: dict[str, Any] = {"env": envs}
    if len(envs) == 1 and is_sweep_file(envs[0]):
        arguments = evaluation.read_sweep(envs[0])
    flags = {"agents": agents, "seeds": seeds, "confirm_seeds": confirm_seeds, "steps": steps}
    flags |= {"checkpoints": checkpoints, "learn_episodes": learn_episodes, "episodes": episodes}
    flags |= {"objective": objective, "policy": policy, "score_on": score_on}
    arguments |= {
        key: value for key, value in (*flags.items(), ("gamma", gamma)) if value is not None
    }
    sections = {
        "grid": options.lists(grid),
        "settings": options.pairs(settings),
        "env_args": options.pairs(env_args),
    }
    arguments |= {key: arguments.get(key, {}) | given for key, given in sections.items()}
    arguments["agents"] = options.labelled(arguments.get("agents", "q-learning"), labels)
    for path in paper or ():
        check_paper_file(path, overwrite)
    with warnings.catch_warnings(action="ignore", category=FailedRunsWarning):
        found = evaluation.sweep(
            **arguments,
            workers=workers,
            cluster=cluster,
            out=out,
            overwrite=overwrite,
            progress=True,
        )

    tried, fresh = len(found.settings["agents"]), len(found.settings["confirm_seeds"])
    print(
        f"Tried {tried:,} combinations. Each agent's best, measured again on {fresh} fresh seeds:\n"
    )
    rows = [(r.agent, figure(r.score), interval(r.low, r.high)) for r in found.winners.itertuples()]
    objective = str(found.settings["objective"])
    if "gap" in found.winners:
        names = {"score": objective, "low": f"{objective}_low", "high": f"{objective}_high"}
        print_summary(found.winners.rename(columns=names), objective, "Winner")
    else:
        print_table(
            [
                "Winner",
                "Interquartile mean (0 random, 1 optimal)"
                if objective == "value"
                else "Interquartile mean (0 worst, 1 best)",
                "95% interval",
            ],
            rows,
        )
    print(*filter(None, found.reasons.values()), sep="\n")
    print_differences(found.differences, objective)
    for path in paper or ():
        found.save(path, overwrite=overwrite)
    report_study(found.failures, out, "sensitivity.png")
