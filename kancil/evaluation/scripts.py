"""What the scripts in experiments/ share: a command line, tables, mazes and figures."""

import argparse
import inspect
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
import joblib
import numpy as np

from kancil.agents.policies.followed import FollowedPolicy
from kancil.checks import whole_number
from kancil.evaluation.scoring import Scorer
from kancil.files import FilePath, atomic_path

WORTH_SHARING_SECONDS = 4


def run_script(main: Callable[..., object]) -> None:
    """Call `main`, with a command-line option for each of its parameters."""
    parser = argparse.ArgumentParser(description=sys.modules[main.__module__].__doc__)
    for name, parameter in inspect.signature(main).parameters.items():
        flag, default = f"--{name.replace('_', '-')}", parameter.default
        if default is False:
            parser.add_argument(flag, action="store_true")
        elif isinstance(default, tuple):
            shown = f"default: {' '.join(map(str, default))}"
            parser.add_argument(flag, default=default, type=type(default[0]), nargs="+", help=shown)
        else:
            kind = Path if default is None else type(default)
            parser.add_argument(flag, default=default, type=kind, help="default: %(default)s")
    try:
        main(**vars(parser.parse_args()))
    except (ValueError, OSError) as error:
        parser.exit(1, f"Error: {error}\n")


def print_beside(source: str, rows: Mapping[str, tuple[float, float]]) -> None:
    """Print each (Kancil's, reference) pair. `source` says where the references come from."""
    width = max(map(len, rows))
    print(f"{'':{width}}  {'Kancil':>10}  {source:>10}")
    for label, (found, reference) in rows.items():
        print(f"{label:{width}}  {found + 0.0:10.6g}  {reference + 0.0:{max(10, len(source))}.6g}")
    print()


def learn_episodes(agent: Any, episodes: int) -> Any:
    """Learn until this many episodes have ended in all, as textbooks count. Gives the agent."""
    return agent.learn_episodes(max(0, whole_number("episodes", episodes, 1) - len(agent.episodes)))


def over_runs(run: Callable[..., object], env: gym.Env, runs: int, *cases: object) -> np.ndarray:
    """`run(env, seed, case)` for each case and each seed from 0, as an array of cases × seeds.

    The runs share one reading of the environment's model. Long work is spread over the cores.
    """
    scorer, seeds = Scorer(env), range(whole_number("runs", runs, 1))
    first = _some_runs(run, scorer, seeds[:1], cases)  # which may have to compile
    began = time.perf_counter()
    parts, rest = [first, _some_runs(run, scorer, seeds[1:2], cases)], seeds[2:]
    if (time.perf_counter() - began) * len(rest) < WORTH_SHARING_SECONDS:
        parts.append(_some_runs(run, scorer, rest, cases))
    else:
        shares = np.array_split(rest, cores := joblib.cpu_count())
        jobs = (joblib.delayed(_some_runs)(run, scorer, share, cases) for share in shares)
        parts += joblib.Parallel(cores)(jobs)
    return np.array([row for part in parts for row in part]).swapaxes(0, 1)


def _some_runs(run: Callable[..., Any], scorer: Scorer, seeds: Any, cases: Any) -> list[Any]:
    env = scorer.new_env()
    return [[run(env, int(seed), case) for case in cases] for seed in seeds]


def true_values(env: gym.Env, policy: object = None, gamma: float | None = None) -> np.ndarray:
    """The exact value of each state under a policy, by default the uniform one."""
    scorer = Scorer(env, gamma)
    table = FollowedPolicy(policy, env, scorer.model, None, explores=False).table
    if table is None:
        raise ValueError(scorer.reason or "The policy does not tell the chance of each action.")
    return scorer.true_values(table)


def errors_by_episode(
    agent: Any, true: np.ndarray, episodes: int, every: int = 1, shares: Any = None
) -> np.ndarray:
    """Learn, and give the RMS error on a random walk after each `every` episodes.

    `shares` weights the states between the two ends; by default they count alike.
    """
    values = [agent.learn_episodes(every).values for _ in range(episodes // every)]
    with np.errstate(over="ignore", invalid="ignore"):
        return np.sqrt(np.average((values - true)[:, 1:-1] ** 2, axis=1, weights=shares))


def visits_to_the_long_walk() -> np.ndarray:
    """How often an episode comes to each of the 1,000 states: Sutton and Barto (9.2)."""
    apart = abs(np.arange(1000) - np.arange(1000)[:, None])
    return np.linalg.solve(np.eye(1000) - ((apart > 0) & (apart <= 100)) / 200, np.eye(1000)[499])


def new_figure(columns: int = 1, rows: int = 1) -> tuple[Any, Any]:
    """A figure and its panels."""
    from kancil.figures import Figure

    figure = Figure(figsize=(5 * columns, 3.7 * rows), layout="constrained")
    return figure, figure.subplots(rows, columns)


def greedy_route(agent: Any, env: gym.Env, most_steps: int = 100) -> list[int]:
    """The states that an agent passes through, first and last included, when it never explores."""
    route = [env.reset(seed=0)[0]]
    for _ in range(most_steps):
        state, _, terminated, truncated, _ = env.step(
            agent.predict(route[-1], deterministic=True)[0]
        )
        route.append(state)
        if terminated or truncated:
            break
    return route


def draw_maze(
    axes: Any, env: Any, title: str, best_of: Any = None, legend: bool = True, **overlays: Any
) -> None:
    """Show a maze on Matplotlib axes, with `Overlays` and an arrow for each best action of a Q."""
    from kancil.envs.maze.view import LEGEND_HEIGHT, MazeView
    from kancil.rendering.maze import Overlays, best_actions
    from kancil.rendering.window import to_array

    if best_of is not None:
        overlays["arrows"] = best_actions(np.asarray(best_of), tolerance=1e-5)
    pixels = to_array(MazeView(env.unwrapped.painter.scenery).poster(Overlays(**overlays)))
    axes.imshow(pixels if legend else pixels[:-LEGEND_HEIGHT])
    axes.set_title(title)
    axes.set_axis_off()


def save_figure(figure: Any, path: FilePath, overwrite: bool = False) -> None:
    """Write it whole or not at all. Panels with labelled lines get a legend."""
    with atomic_path(path, overwrite) as temporary:
        for axes in figure.axes:
            if axes.get_legend() is None and axes.get_legend_handles_labels()[0]:
                axes.legend(fontsize="small")
        figure.savefig(temporary, dpi=130)
    print(f"Saved {path}")
