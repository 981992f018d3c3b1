import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from kancil import interrupts
from kancil.cli import options
from kancil.cli.printing import print_score
from kancil.files import check_writable, free_name

if TYPE_CHECKING:
    from kancil.agents import Agent


def train(
    env: options.Env,
    agent: Annotated[str | None, Option(help="See `kancil list`.  [default: q-learning]")] = None,
    steps: options.Steps = 100_000,
    gamma: options.Gamma = None,
    seed: Annotated[int | None, Option(help="The same seed repeats a run.  [default: 0]")] = None,
    settings: options.Settings = None,
    env_args: options.EnvArgs = None,
    load: Annotated[Path | None, Option(help="Carry on from this saved agent.")] = None,
    save: Annotated[Path | None, Option("--save", "--out", help="Save the agent here.")] = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Train one agent, score it, and save it if asked."""
    from kancil import agents, evaluation
    from kancil.agents.registry import build

    options.protect_inputs([save], [env], env_args, settings)
    if save:
        check_writable(save, overwrite)
    environment = options.open_env(env, env_args)
    given: dict[str, Any] = {"gamma": gamma, "seed": seed}
    given = {key: value for key, value in given.items() if value is not None}
    given |= options.pairs(settings)
    if not load:
        learner = build(agent or "q-learning", environment, {"seed": 0} | given)
    elif agent or given:
        raise ValueError("A loaded agent keeps its settings: omit --agent, --gamma, --seed, --set.")
    else:
        learner = agents.load(load, environment)
    try:
        with interrupts.termination_as_ctrl_c():
            learner.learn(steps)
    except KeyboardInterrupt:
        if save:
            _save(learner, save, overwrite)
            print(f"Stopped after {learner.steps:,} steps. Saved to {save}: --load carries on.")
        raise
    if save:
        _save(learner, save, overwrite)
    if not as_json:
        saved = f" Saved to {save}." if save else ""
        print(
            f"{learner.label} on {env}, gamma {learner.gamma:g}: "
            f"{learner.steps:,} steps, {len(learner.episodes):,} episodes.{saved}"
        )
        if learner.episodes.note:
            print(learner.episodes.note)
        if isinstance(learner, agents.Clone) and (rules := learner.rules()):
            print("", *rules, "", sep="\n")
    print_score(
        evaluation.score(learner, environment), as_json, isinstance(learner, agents.Predictor)
    )


def _save(agent: "Agent", path: Path, overwrite: bool) -> None:
    """If the place has become unusable while the agent learned, it is saved somewhere else."""
    with interrupts.postponed():
        try:
            agent.save(path, overwrite)
        except (ValueError, OSError) as error:
            for folder in (path.parent, Path(), Path(tempfile.gettempdir())):
                try:
                    agent.save(instead := free_name(folder / path.name))
                except (ValueError, OSError):
                    continue
                raise ValueError(
                    f"{error} Nothing is lost: the agent is in {instead}, for --load."
                ) from error
            raise
