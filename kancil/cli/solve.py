import inspect
import os
import re
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import numpy as np
from typer import Option

from kancil.cli import options
from kancil.cli.controllers import report_controller
from kancil.cli.printing import figure, plain, print_json, print_table
from kancil.files import atomic_path

if TYPE_CHECKING:
    import gymnasium as gym

    from kancil.evaluation.solving.bounded import BoundedOptimum
    from kancil.evaluation.solving.optimum import Optimum
    from kancil.evaluation.solving.sensitivity import Sensitivity
    from kancil.planning import MDP, Solution

    Solved = Optimum | BoundedOptimum | Sensitivity

MOST_COLUMNS, MOST_ROWS, MOST_NUMBERS = 24, 120, 30
MOST_RECORDS = 10_000  # of a plan in JSON, where each repeats its observation
RULE_FACTS = ("lines", "value", "gap", "allowed", "is_rounded")
COMPASS = "↑→↓←"
_ENV_ARG = "An argument of the environment: slip=0.1. With slip=0,0.1,0.2 each value is solved."
_AXES = "The parts to draw: x,y and up to two more for panels. day=3 holds a part still."
_LOSS = "The share of the optimum that the rules may lose.  [default: 0.01]"


def solve(
    env: options.Env,
    gamma: options.Gamma = None,
    horizon: Annotated[
        int | None, Option(help="Plan for this many periods, by default at gamma 1.")
    ] = None,
    average: Annotated[
        bool, Option("--average", help="Maximise the average reward of a step.")
    ] = False,
    tolerance: Annotated[
        float | None, Option(help="The largest error allowed.  [default: six digits]")
    ] = None,
    budget: Annotated[
        float, Option(help="Where state is hidden: the work allowed, as a multiple of the usual.")
    ] = 1.0,
    env_args: Annotated[
        list[str] | None, Option("--env-arg", metavar="KEY=VALUE", help=_ENV_ARG)
    ] = None,
    as_json: options.Json = False,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the policy as .csv or .xlsx.")
    ] = None,
    png: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the best actions and the values.")
    ] = None,
    axes: Annotated[str | None, Option(metavar="PARTS", help=_AXES)] = None,
    rules: Annotated[bool, Option("--rules", help="Put the policy into a few rules.")] = False,
    loss: Annotated[float | None, Option(help=_LOSS)] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Compute the optimal values and policy exactly, or bounds where state is hidden."""
    from kancil.checks import number
    from kancil.evaluation.solving import optimum, saving

    options.protect_inputs([png, out], [env], env_args)
    if axes and not png:
        raise ValueError("--axes says what --png draws. Give --png FILE too.")
    if png:
        options.check_picture_file(png, overwrite)
    if out:
        saving.check_table_file(out, overwrite)
    wants_rules = rules or loss is not None
    loss = number("loss", optimum.USUAL_LOSS if loss is None else loss, 0) if wants_rules else None
    question: dict[str, Any] = {"gamma": gamma, "horizon": horizon, "average": average}
    found = _solved(env, env_args or [], question | {"tolerance": tolerance, "budget": budget})
    if isinstance(found, optimum.BoundedOptimum) and loss is not None:
        found.rules(loss)  # it has none, and says so before anything is written
    if png:
        _draw(found, axes, png, overwrite)
    if out:
        found.save(out, overwrite)
    if isinstance(found, optimum.Optimum):
        _report(env, found, loss, as_json)
        notes = found.notes
    elif isinstance(found, optimum.BoundedOptimum):
        report_controller(env, found, as_json)
        notes = found.notes
    else:
        _report_sensitivity(env, found, loss, as_json)
        notes = tuple(dict.fromkeys(note for best in found.optima for note in best.notes))
    for line in (*notes, *(f"Wrote {path}" for path in (out, png) if path)):
        print(line, file=sys.stderr if as_json else sys.stdout)


def _solved(env: str, env_args: list[str], question: dict[str, Any]) -> "Solved":
    from kancil import evaluation

    with_commas = [text for text in env_args if _has_bare_commas(text)]
    listed = [text for text in with_commas if _takes_one_value(env, env_args, text)]
    if with_commas and not listed and _opened(env, env_args) is None:
        listed = with_commas  # neither reading works, so the error names the value at fault
    if not listed:
        return evaluation.solve(options.open_env(env, env_args), **question)
    if len(listed) > 1:
        raise ValueError(
            f"Only one --env-arg may list values, not both {listed[0]} and {listed[1]}. Put a "
            "single value that has commas in brackets: size=(3,4)."
        )
    ((argument, values),) = options.lists(listed).items()
    others = options.pairs([text for text in env_args if text not in listed])
    with redirect_stdout(sys.stderr):  # what the file prints must not spoil the JSON
        found = evaluation.sensitivity(env, argument, values, env_args=others, **question)
    options.print_numbering(found.optima[0].env)
    return found


def _takes_one_value(env: str, env_args: list[str], text: str) -> bool:
    """`fee=0,6` lists two fees, but `start=0,6` is one place: the environment tells which."""
    name, first = text.partition("=")[0].strip(), text.partition(",")[0]
    made = _opened(env, [first if each == text else each for each in env_args])
    if made is None or name == "actions":
        return False
    parameter = inspect.signature(type(made.unwrapped)).parameters.get(name)
    return not (parameter and isinstance(parameter.default, tuple | list))


def _opened(env: str, env_args: list[str]) -> "gym.Env | None":
    try:
        (made := options.open_quietly(env, env_args)).reset(seed=0)
    except Exception:  # the user's code may refuse an argument in any way
        return None
    return made


def _has_bare_commas(text: str) -> bool:
    """Whether it has commas outside brackets and quotes. A file's name may have them too."""
    value = text.partition("=")[2].strip()
    bare, count = re.sub(r"'[^']*'|\"[^\"]*\"", "", value), 1
    while count:  # the innermost brackets go first
        bare, count = re.subn(r"[(\[{][^(\[{]*?[)\]}]", "", bare)
    return "," in bare and not os.path.exists(value)  # noqa: PTH110


def _draw(found: "Solved", axes: str | None, path: Path, overwrite: bool) -> None:
    from kancil.evaluation import Optimum

    is_usual = not axes and path.suffix.lower() == ".png"
    if isinstance(found, Optimum) and is_usual and (grid := _grid_of(found)):
        _draw_grid(found.env.unwrapped, *grid, cast("Solution", found.answer), path, overwrite)
        return
    picture = found.figure(axes)
    with atomic_path(path, overwrite) as temporary:
        picture.savefig(temporary)


def _report(env: str, best: "Optimum", loss: float | None, as_json: bool) -> None:
    if as_json:
        print_json({"environment": env, **_as_record(best, loss)})
        return
    if grid := _grid_of(best):
        _print_grid(*grid, best.mdp, cast("Solution", best.answer))
    else:
        _print_policy(best)
    _print_value(best)
    if loss is not None:
        print(f"\n{best.rules(loss)}")


def _report_sensitivity(env: str, found: "Sensitivity", loss: float | None, as_json: bool) -> None:
    from kancil.evaluation.solving.sensitivity import EPISODE_FIGURES

    if as_json:
        pairs = zip(found.values, found.optima, strict=True)
        answers = [{"env_arg": value, **_as_record(best, loss)} for value, best in pairs]
        print_json({"environment": env, "argument": found.argument, "answers": answers})
        return
    columns = [f"{found.argument}={value}" for value in found.values]
    policies = found.policies
    print("The best action:")
    rows = policies.head(MOST_ROWS).itertuples(index=False)
    print_table(
        [*policies.columns[: -len(columns)], *columns], ([*map(_brief, x)] for x in rows), 0
    )
    _say_if_cut(len(policies))
    print(f"\n{found.criterion}:")
    figures = {"Optimum": [figure(best.value) for best in found.optima]}
    figures["Error at most"] = [f"{best.error_bound:.2g}" for best in found.optima]
    if found.limit_note:
        for name in EPISODE_FIGURES:
            title = name.replace("_", " ").capitalize()
            figures[title] = [figure(getattr(best, name)) for best in found.optima]
    print_table([found.argument, *figures], zip(found.values, *figures.values(), strict=True), 0)
    if found.limit_note:
        print(found.limit_note)
    if loss is not None:
        for column, best in zip(columns, found.optima, strict=True):
            print(f"\nWith {column}:\n{best.rules(loss)}")


def _say_if_cut(count: int) -> None:
    if count > MOST_ROWS:
        print(f"These are the first {MOST_ROWS} of {count:,} rows. --out FILE.csv writes them all.")


def _as_record(best: "Optimum", loss: float | None) -> dict[str, Any]:
    from kancil.planning import LongRun

    answer, value = best.answer, best.value if best.mdp.start_known else None
    record: dict[str, Any] = {
        "gamma": best.gamma,
        "horizon": best.horizon,
        "start_value": None if isinstance(answer, LongRun) else value,
        "average_reward": best.value if isinstance(answer, LongRun) else None,
        "values": answer.bias if isinstance(answer, LongRun) else answer.values,
        "policy": answer.policy,
        "error_bound": best.error_bound,
        "time_limit": best.mdp.time_limit,
        "best_episode_return": best.best_episode_return,
        "episode_return": best.episode_return,
        "episode_gap": best.episode_gap,
    }
    if best.mdp.is_derived:
        is_long = best.n_periods and len(best.rows.states) > MOST_RECORDS
        rows = np.flatnonzero(best.visits)[:MOST_RECORDS] if is_long else slice(None)
        record["by_observation"] = _by_observation(best, rows)
        record["is_abridged"] = bool(is_long)
    if loss is not None:
        rules = best.rules(loss)
        record["rules"] = {key: x for key, x in vars(rules).items() if key in RULE_FACTS}
    return record


def _print_value(best: "Optimum") -> None:
    from kancil.envs.maze.env import textbook_gamma

    value = best.value if best.mdp.start_known or best.gamma is None else None
    print(f"\n{best.criterion}: {figure(value)} (error at most {best.error_bound:.2g})")
    for line in best.limit_lines:
        print(line)
    if (usual := textbook_gamma(best.env)) not in (None, best.gamma):
        print(
            f"The textbook solves this maze at gamma {usual:g}. For its numbers, add --gamma "
            f"{usual:g}."
        )


def _grid_of(best: "Optimum") -> tuple[np.ndarray, str] | None:
    """The characters of a grid world, and an arrow for each of its actions."""
    from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv

    from kancil.envs import MazeEnv, read_maze

    env = best.env.unwrapped
    if best.mdp.is_derived or best.horizon or best.gamma is None:
        return None
    if isinstance(env, MazeEnv):
        return env.maze.symbols, COMPASS
    if isinstance(env, CliffWalkingEnv):
        return read_maze("cliff").symbols, COMPASS
    if isinstance(env, FrozenLakeEnv):
        return np.asarray(env.desc).astype(str), "←↓→↑"
    return None


def _draw_grid(
    env: "gym.Env",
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
        text = f"{best.values[state] + 0.0:.4g}{arrows[best.policy[state]]}"
        return f"S {text}" if symbol == "S" else text

    rows, columns = np.minimum(symbols.shape, (MOST_ROWS, MOST_COLUMNS))
    cells = [[cell(row, column) for column in range(columns)] for row in range(rows)]
    width = max(len(text) for line in cells for text in line)
    for line in cells:
        print(" ".join(text.rjust(width) for text in line).rstrip())
    if (rows, columns) != symbols.shape:
        print(f"This is the top left {rows} × {columns}. --json gives every cell.")


def _by_observation(best: "Optimum", rows: np.ndarray | slice) -> list[dict[str, Any]]:
    """A row for each thing that an agent can see, in each period if that matters."""
    mdp, records = best.mdp, []
    known: dict[int, Any] = {}  # an observation comes up again in each period
    for period, state, action, value in zip(*(each[rows] for each in best.rows), strict=True):
        if (seen := mdp.observation_ids[state]) not in known:
            known[seen] = state if mdp.observations is None else mdp.observations[state]
        record = {
            "observation": known[seen],
            "legal": np.flatnonzero(mdp.legal[state]),
            "value": value,
            "action": best.actions.numbered(action),
        }
        records.append(record | {"period": period} if best.n_periods else record)
    return records


def _print_policy(best: "Optimum") -> None:
    if best.n_periods and _print_periods(best):
        return
    rows, count = _by_observation(best, slice(MOST_ROWS)), len(best.rows.states)
    columns: dict[str, list[Any]] = {
        "Period": [row.get("period") for row in rows],
        "Observation": [_brief(row["observation"]) for row in rows],
        "Legal actions": [_brief(row["legal"]) for row in rows],
        "Bias" if best.gamma is None else "Value": [figure(row["value"]) for row in rows],
        "Action": [_brief(row["action"]) for row in rows],
    }
    if len(set(columns["Observation"])) == len(rows) or not best.mdp.has_illegal_actions:
        del columns["Legal actions"]
    if not best.n_periods:
        del columns["Period"]
    print_table(list(columns), zip(*columns.values(), strict=True), left=0)
    _say_if_cut(count)


def _print_periods(best: "Optimum") -> bool:
    """A row for each observation and a column for each period, if they fit."""
    mdp, rows, count = best.mdp, best.rows, best.n_periods or 1
    _, first, lines = np.unique(
        mdp.observation_ids[rows.states], return_index=True, return_inverse=True
    )
    if count > MOST_COLUMNS or len(first) > MOST_ROWS or mdp.observations is None:
        return False
    cells = np.full((len(first), count), "", dtype=object)
    cells[lines, rows.periods] = [_brief(best.actions.numbered(each)) for each in rows.actions]
    seen = [_brief(mdp.observations[state]) for state in rows.states[first]]
    if len(set(seen)) < len(seen):
        return False
    order = np.lexsort([part[first] for name, part in best.parts.items() if name != "period"][::-1])
    print("The best action in each period:")
    print_table(["Observation", *map(str, range(count))], ([seen[i], *cells[i]] for i in order), 0)
    return True


def _brief(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}={_brief(item)}" for key, item in value.items())
    if isinstance(value, np.ndarray) and value.size > MOST_NUMBERS:
        return f"({' × '.join(map(str, value.shape))} numbers)"
    if isinstance(value := plain(value), list):
        return f"[{', '.join(map(_brief, value))}]"
    return figure(value) if isinstance(value, float) else str(value)
