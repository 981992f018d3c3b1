from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from typer import Option

from kancil.cli import options
from kancil.cli.printing import figure, print_json, print_table
from kancil.files import check_writable

if TYPE_CHECKING:
    from kancil.planning import MDP, Solution

MOST_COLUMNS, MOST_ROWS = 24, 120
COMPASS = "↑→↓←"


def solve(
    env: options.Env,
    gamma: options.Gamma = None,
    tolerance: Annotated[
        float | None, Option(help="The largest error allowed.  [default: six digits]")
    ] = None,
    env_args: options.EnvArgs = None,
    as_json: options.Json = False,
    png: Annotated[
        Path | None, Option(metavar="FILE", help="Draw a grid's values and best actions.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Compute the optimal values and policy exactly."""
    from kancil import planning
    from kancil.inspection.offers import gamma_for
    from kancil.planning.solver import solve_to_scale

    options.protect_inputs([png], [env], env_args)
    environment = options.open_env(env, env_args)
    gamma = gamma_for(environment, gamma)
    mdp = planning.MDP.from_env(environment)
    grid = _grid_of(environment.unwrapped)
    if png:
        check_writable(png, overwrite)
        if not grid:
            raise ValueError(f"--png draws mazes, FrozenLake and CliffWalking, but not {env}.")
    if tolerance is None:
        best = solve_to_scale(mdp, gamma)
    else:
        best = planning.solve(mdp, gamma, tolerance=tolerance)
    if png and grid:
        _draw_grid(environment.unwrapped, *grid, best, png, overwrite)
    start_value = mdp.start_value(best.values) if mdp.start_known else None
    if as_json:
        answer = {"values": best.values, "policy": best.policy, "error_bound": best.error_bound}
        print_json({"environment": env, "gamma": gamma, "start_value": start_value, **answer})
        return
    if grid:
        _print_grid(*grid, mdp, best)
    else:
        _print_states(mdp, best)
    print(
        f"\nOptimal value of the start at gamma {gamma:g}: {figure(start_value)} "
        f"(error at most {best.error_bound:.2g})"
    )
    if png:
        print(f"Wrote {png}")


def _grid_of(env: Any) -> tuple[np.ndarray, str] | None:
    """The characters of a grid world, and an arrow for each of its actions."""
    from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv

    from kancil.envs import MazeEnv, read_maze

    if isinstance(env, MazeEnv):
        return env.maze.symbols, COMPASS
    if isinstance(env, CliffWalkingEnv):
        return read_maze("cliff").symbols, COMPASS
    if isinstance(env, FrozenLakeEnv):
        return np.asarray(env.desc).astype(str), "←↓→↑"
    return None


def _draw_grid(
    env: Any,
    symbols: np.ndarray,
    arrows: str,
    best: "Solution",
    path: Path,
    overwrite: bool,
) -> None:
    from kancil.envs import MazeEnv
    from kancil.envs.maze.view import MazeView
    from kancil.rendering.maze import Overlays, best_actions
    from kancil.rendering.recording import write_png
    from kancil.rendering.scenery import Scenery

    if isinstance(env, MazeEnv):
        scenery = env.painter.scenery
    else:
        playable = ~np.isin(symbols.ravel(), list("GHC"))
        scenery = Scenery(np.where(symbols == "F", ".", symbols), playable)
    q = best.q[:, [arrows.index(arrow) for arrow in COMPASS]]
    # Actions closer than the solver's error cannot be told apart.
    ties = best_actions(q, max(2 * best.error_bound, 1e-9))
    write_png(MazeView(scenery).poster(Overlays(best.values, arrows=ties)), path, overwrite)


def _print_grid(symbols: np.ndarray, arrows: str, mdp: "MDP", best: "Solution") -> None:
    def cell(row: int, column: int) -> str:
        state, symbol = row * symbols.shape[1] + column, symbols[row, column]
        if mdp.terminal[state] or (not mdp.reachable[state] and symbol in "GHC"):
            return f"{symbol} "
        return f"{'S ' * (symbol == 'S')}{best.values[state] + 0.0:.4g}{arrows[best.policy[state]]}"

    rows, columns = np.minimum(symbols.shape, (MOST_ROWS, MOST_COLUMNS))
    cells = [[cell(row, column) for column in range(columns)] for row in range(rows)]
    width = max(len(text) for line in cells for text in line)
    for line in cells:
        print(" ".join(text.rjust(width) for text in line).rstrip())
    if (rows, columns) != symbols.shape:
        print(f"This is the top left {rows} × {columns}. --json gives every cell.")


def _print_states(mdp: "MDP", best: "Solution") -> None:
    states = np.flatnonzero(mdp.reachable)
    rows = [(state, figure(best.values[state]), best.policy[state]) for state in states[:MOST_ROWS]]
    print_table(["State", "Value", "Action"], rows, left=0)
    if len(states) > MOST_ROWS:
        print(f"These are the first {MOST_ROWS} of {len(states):,} states. --json gives them all.")
