from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from typer import Option

from kancil.cli import options
from kancil.cli.printing import figure, print_json, print_table

if TYPE_CHECKING:
    from kancil.planning import MDP, Solution

MOST_COLUMNS, MOST_ROWS = 24, 120


def solve(
    env: options.Env,
    gamma: options.Gamma = 0.99,
    tolerance: Annotated[float, Option(help="The largest error allowed in a value.")] = 1e-6,
    env_args: options.EnvArgs = None,
    as_json: options.Json = False,
) -> None:
    """Compute the optimal values and policy exactly."""
    from kancil import planning

    environment = options.open_env(env, env_args)
    mdp = planning.MDP.from_env(environment)
    best = planning.solve(mdp, gamma, tolerance=tolerance)
    start_value = mdp.start_value(best.values) if mdp.start_known else None
    if as_json:
        answer = {"values": best.values, "policy": best.policy, "error_bound": best.error_bound}
        print_json({"environment": env, "gamma": gamma, "start_value": start_value, **answer})
        return
    if grid := _grid_of(environment.unwrapped):
        _print_grid(*grid, mdp, best)
    else:
        _print_states(mdp, best)
    print(
        f"\nOptimal value of the start at gamma {gamma:g}: {figure(start_value)} "
        f"(error at most {best.error_bound:.2g})"
    )


def _grid_of(env: Any) -> tuple[np.ndarray, str] | None:
    """The characters of a grid world, and an arrow for each of its actions."""
    from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv

    from kancil.envs import MazeEnv, read_maze

    if isinstance(env, MazeEnv):
        return env.maze.symbols, "↑→↓←"
    if isinstance(env, CliffWalkingEnv):
        return read_maze("cliff").symbols, "↑→↓←"
    if isinstance(env, FrozenLakeEnv):
        return np.asarray(env.desc).astype(str), "←↓→↑"
    return None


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
