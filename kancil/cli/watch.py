from pathlib import Path
from typing import Annotated, Any

from typer import Option

from kancil.cli import options


def watch(
    env: options.Env,
    agent: Annotated[
        str | None,
        Option(
            "--agent",
            "--agents",
            help="One name, or several with commas between.  [default: q-learning]",
        ),
    ] = None,
    load: Annotated[Path | None, Option(help="Replay this saved agent.")] = None,
    gamma: options.Gamma = None,
    seed: Annotated[int, Option(help="The same seed repeats a run.")] = 0,
    settings: options.Settings = None,
    env_args: options.EnvArgs = None,
    speed: Annotated[float | None, Option(help="Steps a second, to begin with.")] = None,
    show: Annotated[
        str, Option(help="Overlays, from values, q, arrows, visits, wrong and route.")
    ] = "values,arrows,route",
    gif: Annotated[Path | None, Option(help="Write a GIF instead of opening a window.")] = None,
    png: Annotated[Path | None, Option(help="Write the last picture of learning.")] = None,
    steps: Annotated[int, Option(help="How long to learn for --gif and --png.")] = 20_000,
    overwrite: options.Overwrite = False,
) -> None:
    """Watch agents learn, in a window (F1 lists the keys) or as a GIF."""
    from kancil import agents, viewer
    from kancil.envs.lookup import make_copyable

    options.protect_inputs([gif, png], [env, load], env_args, settings)
    environment = make_copyable(env, options.pairs(env_args))
    entries: list[Any] = [agents.load(load, environment)] if load else []
    if agent or not load:
        entries += (agent or "q-learning").split(",")
    lesson = viewer.Lesson(
        environment, entries, gamma=gamma, seed=seed, settings=options.pairs(settings)
    )
    lesson.title = Path(env).name
    overlays = [name.strip() for name in show.split(",") if name.strip()]
    if gif or png:
        viewer.record(lesson, gif=gif, png=png, steps=steps, overlays=overlays, overwrite=overwrite)
        print(f"Wrote {' and '.join(str(path) for path in (gif, png) if path)}")
    else:
        viewer.Viewer(lesson, speed, overlays).run()
