"""When and where to plan (Sutton and Barto, figures 8.4 and 8.5, examples 8.4 and 8.6).

Dyna-Q+ notices a change. Prioritized sweeping and real-time dynamic programming save updates.
"""

from pathlib import Path

import numpy as np

import kancil
from kancil.agents import make
from kancil.envs import Maze, MazeEnv, make_env, read_maze
from kancil.evaluation import Scorer
from kancil.evaluation.scripts import new_figure, over_runs, print_beside, run_script, save_figure
from kancil.files import check_writable

BOOK = {"alpha": 1.0, "epsilon": 0.1, "gamma": 0.95}
DYNAS = {"dyna-q": {"last_outcome_only": True}, "dyna-q-plus": {"kappa": 1e-3}}
# The steps in all, that of the change, and the shortest routes before and after it.
CHANGES = {"Blocking": (3000, 1000, 10, 16), "Shortcut": (6000, 3000, 16, 10)}
PLANNERS = ("dyna-q", "prioritized-sweeping")


def rewards_so_far(env, seed, case):
    name, steps = case
    agent = make(name, env, seed=seed, planning_steps=50, **BOOK, **DYNAS[name])
    return agent.trace(steps)["reward"].cumsum()


def finer(factor):
    """The Dyna maze, with each cell cut into factor × factor."""
    maze = read_maze("dyna")
    symbols = maze.symbols.repeat(factor, axis=0).repeat(factor, axis=1)
    for symbol in "SG":  # only one cell of each
        symbols.flat[np.flatnonzero(symbols == symbol)[1:]] = "."
    grid = list(map("".join, symbols))
    return MazeEnv(Maze(grid, step_reward=0, cells=maze.cells, time_limit=None))


def updates_needed(env, seed, name):
    """Until the greedy route is at most a fifth longer than the shortest."""
    agent, scorer = make(name, env, seed=seed, planning_steps=5, **BOOK), Scorer(env, 0.95)
    while scorer(agent.learn_episodes(1)).value < scorer.optimum**1.2:
        pass
    return 6 * agent.steps if name == "dyna-q" else agent.updates


def main(runs=20, largest=4, out=Path("runs/planning"), overwrite=False):
    picture, found = check_writable(out / "planning.png", overwrite), {}
    figure, (changes, (sweeping, racing)) = new_figure(2, 2)
    for axes, (maze, (steps, change, *routes)) in zip(changes, CHANGES.items(), strict=True):
        env, cases = make_env(f"kancil/{maze}Maze-v0"), [(name, steps) for name in DYNAS]
        found[maze] = over_runs(rewards_so_far, env, runs, *cases).mean(axis=1)
        axes.plot(found[maze].T, label=list(DYNAS))
        best = np.repeat(1 / np.array(routes), [change, steps - change]).cumsum()
        axes.plot(best, "k:", label="exact: always the shortest route")
        axes.axvline(change, color="grey", linewidth=0.5)
        axes.set(title=f"{maze} maze", xlabel="Steps", ylabel="Reward so far")
        print(
            f"{maze} maze: Dyna-Q earns {found[maze][0, -1]:.0f}, Dyna-Q+ {found[maze][1, -1]:.0f}"
        )

    mazes = [finer(factor) for factor in range(1, largest + 1)]
    updates = [
        over_runs(updates_needed, env, -(-runs // 4), *PLANNERS).mean(axis=1) for env in mazes
    ]
    sizes = [env.maze.open_cells for env in mazes]
    sweeping.loglog(sizes, updates, marker=".", label=list(PLANNERS))
    sweeping.set(title="Ever finer mazes", xlabel="States", ylabel="Updates until nearly optimal")
    sweeping.minorticks_off()
    sweeping.set_xticks(sizes, sizes)

    env = make_env("kancil/Racetrack-v0")
    agent = make("rtdp", env, seed=0).learn_episodes(8000)
    score, visits = kancil.score(agent, env), agent.visits.sum(axis=1)[env.unwrapped.mdp.reachable]
    racing.plot(agent.episodes.lengths.reshape(-1, 20).mean(axis=1).repeat(20), label="rtdp")
    racing.axhline(-score.optimum, color="black", linestyle=":", label="exact: the best policy")
    racing.set(title="Racetrack", xlabel="Episodes", ylabel="Steps to the finish")
    print(f"RTDP came to {np.mean(visits <= 100):.0%} of {len(visits):,} states at most 100 times.")
    print_beside("exact best", {"Its steps to the finish": (-score.value, -score.optimum)})
    save_figure(figure, picture, overwrite)
    return found | {"updates": np.array(updates), "racetrack": score}


if __name__ == "__main__":
    run_script(main)
