"""What the scripts in experiments/ share: a command line, tables, mazes and figures."""

import argparse
import inspect
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from kancil.checks import whole_number
from kancil.files import FilePath, atomic_path


def run_script(main: Callable[..., Any]) -> None:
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
    with atomic_path(path, overwrite) as temporary:
        figure.savefig(temporary, dpi=130)
    print(f"Saved {path}")
