from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from kancil.cli import options
from kancil.cli.printing import figure, interval, print_json, print_score, print_table, score_record
from kancil.files import atomic_path

if TYPE_CHECKING:
    from kancil.evaluation import Description

MOST_VISITS_SHOWN = 10
_DESCRIBE = "Also give the spread of an episode's return, the numbers in info, and the visits."
_PNG = "With --describe, draw the chance of each return."
_MAX_STEPS = "With --describe, cut each episode off after so many steps."


def score(
    env: options.Env,
    load: Annotated[Path, Option(help="The saved agent.")],
    gamma: Annotated[float | None, Option(help="The discount.  [default: the agent's]")] = None,
    episodes: options.Episodes = None,
    policy: options.Policy = None,
    seed: Annotated[int, Option(help="The seed of those episodes.")] = 0,
    env_args: options.EnvArgs = None,
    as_json: options.Json = False,
    describe: Annotated[bool, Option("--describe", help=_DESCRIBE)] = False,
    png: Annotated[Path | None, Option(metavar="FILE", help=_PNG)] = None,
    max_steps: Annotated[int | None, Option(help=_MAX_STEPS)] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Score a saved agent: exactly, wherever there is a model."""
    from kancil import agents, evaluation

    if not describe and (png or max_steps is not None):
        raise ValueError("--png and --max-steps go with --describe. Give that too.")
    options.protect_inputs([png], [env, load], env_args)
    if png:
        options.check_picture_file(png, overwrite)
    environment = options.open_env(env, env_args)
    agent = agents.load(load, environment)
    found = evaluation.score(agent, environment, gamma, episodes=episodes, seed=seed, policy=policy)
    if not describe:
        print_score(found, as_json, isinstance(agent, agents.Predictor))
        return
    described = evaluation.describe(
        agent, environment, episodes=episodes, max_steps=max_steps, seed=seed, policy=policy
    )
    if png:
        picture = described.figure()
        with atomic_path(png, overwrite) as temporary:
            picture.savefig(temporary)
    if as_json:
        print_json(score_record(found) | {"description": _record(described)})
        return
    print_score(found, predicts=isinstance(agent, agents.Predictor))
    print(f"\n{described}")
    if (visits := described.visits) is not None:
        most = visits[visits > 0].nlargest(MOST_VISITS_SHOWN).map(figure).to_frame()
        if (ends := described.visits_interval) is not None:
            most["95% interval"] = [interval(*each) for each in ends.loc[most.index].to_numpy()]
        most = most.reset_index()
        print("\nThe most visited:")
        print_table(list(most), most.itertuples(index=False), left=0)
    if png:
        print(f"Wrote {png}")


def _record(described: "Description") -> dict[str, object]:
    visits, ends = described.visits, described.visits_interval
    return {
        "exact": described.exact,
        "episodes": described.episodes,
        "statistics": {
            name: {"value": float(each), **vars(each)}
            for name, each in described.statistics.items()
        },
        "visits": None if visits is None else visits[visits > 0].reset_index().to_dict("records"),
        "visits_interval": None if ends is None else ends.to_numpy(),
        "notes": described.notes,
    }
