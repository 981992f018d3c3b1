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
    agents: Annotated[
        str, Option(help="Names or file.py:Class, with commas between.")
    ] = "q-learning,sarsa",
    seeds: Annotated[int, Option(help="How many runs of each agent.")] = 30,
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
    checkpoints: Annotated[int, Option(help="How often each run is scored.")] = 20,
    workers: options.Workers = None,
    cluster: options.Cluster = None,
    out: options.StudyFolder = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Compare agents over many seeds, against the optimum."""
    from kancil import evaluation
    from kancil.cli.study_tables import print_differences, print_summary
    from kancil.evaluation.studies.findings import check_paper_file
    from kancil.evaluation.studies.study import FailedRunsWarning
    from kancil.evaluation.studies.tables import is_exact

    for path in paper or ():
        check_paper_file(path, overwrite)
    with warnings.catch_warnings(action="ignore", category=FailedRunsWarning):
        found = evaluation.compare(
            envs,
            options.labelled(agents, labels),
            seeds=seeds,
            steps=steps,
            learn_episodes=learn_episodes,
            objective=objective,
            policy=policy,
            score_on=score_on,
            episodes=episodes,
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
    objective = found.settings["objective"]
    for label, described in found.settings["environments"].items():
        results, summary, differences = (
            table[table.environment == label] if "environment" in table else table
            for table in (found.results, found.summary, found.differences)
        )
        kind = "exact" if is_exact(results) else "sampled, not exact"
        length = (
            f"{found.settings['checkpoints'][-1]:,} {'episodes' if learn_episodes else 'steps'}"
        )
        scored = f", scored on {score_on}" if score_on else ""
        print(f"{label} after {length}{scored}, at gamma {described['gamma']:g} ({kind})\n")
        print_summary(summary, objective)
        print_references(found.references[label])
        if reason := found.reasons[label]:
            print(reason)
        print()
        print_differences(differences, objective)
    if len(found.overall):
        print(
            "Across the environments, from random (0) to optimal (1)\n"
            if objective == "value"
            else "Across the environments, from the worst agent (0) to the best (1)\n"
        )
        means = [
            (r.agent, figure(r.iqm), interval(r.iqm_low, r.iqm_high))
            for r in found.overall.itertuples()
        ]
        print_table(["Agent", "Interquartile mean", "95% interval"], means)
        print()
    for path in paper or ():
        found.save(path, overwrite=overwrite)
    report_study(found.failures, out, "curves.png")
