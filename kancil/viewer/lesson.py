"""The agents, their environment and every change to them. It knows nothing of windows."""

import os
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import gymnasium as gym
import numpy as np

from kancil.agents import Agent, Learner
from kancil.agents.policies.external import ExternalAgent, PolicyHolder
from kancil.agents.registry import agent_list, build
from kancil.envs import Maze, MazeEnv, MazeError, write_maze
from kancil.envs.lookup import make_copyable
from kancil.envs.maze.cells import FLOOR, START
from kancil.envs.maze.env import textbook_gamma
from kancil.evaluation import Scorer
from kancil.evaluation.scoring import sorted_references
from kancil.files import FilePath, free_name
from kancil.inspection.api import as_env
from kancil.inspection.copies import copy_env, is_shared
from kancil.inspection.wrappers import env_name
from kancil.viewer.agent_views import AgentView, env_for_a_view, make_view
from kancil.viewer.snapshot import Curve, Snapshot, is_painted
from kancil.viewer.walker import Player

LADDERS = {
    "epsilon": (0, 0.01, 0.05, 0.1, 0.2, 0.3, 0.5, 1),
    "alpha": (0.01, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1),
    "gamma": (0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99, 0.999, 1),
    "slip": (0, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1),
}
MOST_AGENTS = 4
LEARN, REPLAY, PLAY = "learn", "replay", "play"


class Lesson:
    """Agents side by side in one environment.

    Args:
        env: an environment, a Gymnasium id, a built-in maze or a maze file.
        agents: names, classes, or trained agents, which are copied and start by replaying.
            Anything else that `score` takes is replayed too; `table` is as it is there.
        gamma: a trained agent's own, or the environment's default, unless given.
    """

    def __init__(
        self,
        env: gym.Env | FilePath,
        agents: object = ("q-learning",),
        *,
        gamma: float | None = None,
        seed: int = 0,
        settings: Mapping[str, object] | None = None,
        table: str | None = None,
    ) -> None:
        if isinstance(env, str | os.PathLike):
            self.title, env = Path(env).name, make_copyable(env, {})
        else:
            env = copy_env(as_env(env))
            self.title = env_name(env)
        if "rgb_array" in env.metadata.get("render_modes", ()):
            env.unwrapped.render_mode = "rgb_array"
        self._entries, self._settings = agent_list(agents), {"seed": seed, **(settings or {})}
        if len(self._entries) > MOST_AGENTS:
            raise ValueError(f"At most {MOST_AGENTS} agents fit side by side.")
        if len(self._entries) > 1 and is_shared(copy_env(env), env):
            raise ValueError(
                f"{self.title} cannot be copied, so only one agent can be watched in it. To watch "
                "more, give the environment by name."
            )
        self._entries = [_as_entry(entry, env, table) for entry in self._entries]
        trained = [entry for entry in self._entries if isinstance(entry, Agent)]
        self.scorer = Scorer(
            env, (trained[0].gamma if trained else None) if gamma is None else gamma
        )
        is_expected = self.scorer.judge or self.scorer.task or self.scorer.current.dynamics
        self.message = "" if is_expected else self.scorer.reason or ""
        self.mode = REPLAY if trained else LEARN
        self.player: Player | None = None
        self.restart()

    @property
    def maze(self) -> Maze | None:
        """The maze, if that is what the agents see and so it can be edited and played."""
        inner, mdp = self.scorer.env.unwrapped, self.scorer.model
        return inner.maze if isinstance(inner, MazeEnv) and mdp and not mdp.is_derived else None

    @property
    def finished(self) -> bool:
        return all(view.finished for view in self.views)

    def restart(self) -> None:
        self.views = [self._make_view(entry) for entry in self._entries]
        if len({view.agent.evaluates_a_policy for view in self.views}) > 1:
            raise ValueError(
                "Agents that predict and agents that control share no curve. Watch them apart."
            )
        self.rescore()

    def advance(self, steps: int) -> None:
        """Learn for so many steps or sweeps; or, in a replay, make one move."""
        if self.mode == PLAY:
            return
        for view in self.views:
            if self.mode == REPLAY or view.finished:
                view.walk()
            else:
                view.advance(steps)
                self.is_scored = False

    def rescore(self) -> None:
        began = time.perf_counter()
        for view in self.views:
            view.rescore()
        self.is_scored, self.scored_at = True, time.perf_counter()
        self.scoring_seconds = self.scored_at - began

    def switch_mode(self, mode: str) -> None:
        """Go into `mode`, or from it back to learning."""
        if mode == PLAY:
            self._editable_maze()
            self.player = Player(self.scorer)
        self.mode = LEARN if self.mode == mode else mode

    @property
    def can_be_driven(self) -> bool:
        learns = any(view.agent.can_be_steered for view in self.views)
        return learns and self.mode != PLAY and self.maze is not None

    @property
    def textbook_gamma(self) -> float | None:
        """That of a built-in maze, if it is not the one in use."""
        gamma = textbook_gamma(self.scorer.env)
        return None if gamma == self.scorer.gamma else gamma

    def use_textbook_gamma(self) -> None:
        if self.textbook_gamma is not None:
            self._change(None, self.textbook_gamma)

    def steer(self, action: int) -> None:
        """Each learner takes this action and learns from it. Without one, the person plays."""
        if not self.can_be_driven:
            self.play(action)
            return
        self.mode, self.is_scored = LEARN, False
        for view in self.views:
            if view.agent.can_be_steered:
                cast(Learner, view.agent).learn_from(action)

    def play(self, action: int) -> None:
        if self.mode != PLAY:
            self.switch_mode(PLAY)
        assert self.player is not None
        self.player.move(action)

    def place(self, symbol: str, row: int, column: int) -> None:
        """Put `symbol` in a cell, or clear the cell if it is there already. The start moves."""
        maze = self._editable_maze()
        grid = [line.replace(START, FLOOR) if symbol == START else line for line in maze.grid]
        line = grid[row]
        grid[row] = (
            line[:column] + (FLOOR if line[column] == symbol else symbol) + line[column + 1 :]
        )
        try:
            self._change(replace(maze, grid=grid), self.scorer.gamma)
        except MazeError as error:
            raise ValueError(f"That edit was not made. {error.problem}") from error

    def adjust(self, name: str, direction: int) -> None:
        """Move a setting one rung up or down its ladder. A decaying one becomes constant."""
        current = self._setting(name)
        if current is None:
            raise ValueError(f"Nothing here has a {name} to change.")
        value = 0.1
        if isinstance(current, int | float):
            further = [
                rung for rung in LADDERS[name][::direction] if (rung - current) * direction > 0
            ]
            value = further[0] if further else current
        if name == "gamma":
            self._change(None, value)
        elif name == "slip":
            self._change(replace(self._editable_maze(), slip=value), self.scorer.gamma)
        else:
            agents = self._agents_with(name)
            for agent in agents:
                setattr(agent, name, value)
            if len(agents) == len(self.views):
                self._settings[name] = value

    def save_maze(self) -> None:
        path = free_name(Path("maze.toml"))
        write_maze(self._editable_maze(), path)
        self.message = f"Saved the maze to {path.absolute()}"

    def snapshot(self) -> Snapshot:
        for view in self.views:
            view.has_tall_board = len(self.views) == 2  # two stand side by side
        if self.player and self.mode == PLAY:
            boards = [self.player.board()]
        else:
            boards = [view.board(walking=self.mode == REPLAY) for view in self.views]
        x_label = " or ".join(sorted({view.unit for view in self.views})).capitalize()
        returns = {view.agent.label: view.online_returns() for view in self.views}
        scorer = self.views[0].scorer
        for_returns, references = sorted_references(scorer.references, scorer.gamma)
        online = Curve("Return while learning", "Steps", returns, scorer.best_return, for_returns)
        greedy = None
        if scorer.model or scorer.judge:
            values: Any = {p.agent.label: tuple(np.array(p.history).T) for p in self.views}
            title = "Value of the greedy policy"
            if any(view.ignores_limit for view in self.views):
                title = "Greedy value, with no time limit"
            greedy = Curve(title, x_label, values, scorer.optimum, references)
            if all(view.agent.evaluates_a_policy for view in self.views):
                greedy = Curve("Error of the values (root mean square)", x_label, values, None)
        settings = {
            name: f"{value:g}" if isinstance(value, int | float) else "decays"
            for name in LADDERS
            if (value := self._setting(name)) is not None
        }
        inner = scorer.env.unwrapped
        painter = inner.painter if is_painted(inner) else None
        return Snapshot(
            self.title,
            painter,
            boards,
            greedy,
            online,
            settings,
            self.mode,
            self.message,
            self.textbook_gamma,
        )

    def _make_view(self, entry: str | type | Agent) -> AgentView:
        env, gamma = env_for_a_view(self.scorer), self.scorer.gamma
        if isinstance(entry, PolicyHolder):
            return AgentView(entry, self.scorer)
        if isinstance(entry, Agent):
            return AgentView(entry.moved_to(env, gamma=gamma), self.scorer)
        return make_view(build(entry, env, self._settings | {"gamma": gamma}), self.scorer)

    def _agents_with(self, rate: str) -> list[Agent]:
        return [view.agent for view in self.views if rate in view.agent.adjustable_rates()]

    def _setting(self, name: str) -> object:
        if name == "gamma":
            return self.scorer.gamma
        if name == "slip":
            return self.maze and self.maze.slip
        return next((getattr(agent, name) for agent in self._agents_with(name)), None)

    def _editable_maze(self) -> Maze:
        if self.maze is None:
            raise ValueError("Only Kancil's mazes can be edited and played.")
        return self.maze

    def _change(self, maze: Maze | None, gamma: float) -> None:
        """Carry the agents over to a new maze or gamma. If that fails, nothing has changed."""
        env: Any = self.scorer.env
        if maze is not None:
            limit = env.spec.max_episode_steps if env.spec else None
            observation = env.unwrapped.observation
            env = gym.make("kancil/Maze-v0", limit, maze=maze, observation=observation)
        scorer = Scorer(env, gamma)
        if scorer.horizon and not self.scorer.horizon:  # a learner's values would grow for ever
            raise ValueError("That change would make the values unbounded, but for the time limit.")
        self.views, self.scorer = [view.moved_to(scorer) for view in self.views], scorer
        self.player = Player(scorer) if self.mode == PLAY else None
        self.rescore()


def _as_entry(given: object, env: gym.Env, table: str | None) -> str | type | Agent:
    """A name, a class or an agent. Another's policy becomes an agent that learns nothing."""
    if isinstance(given, str | type | Agent) and not isinstance(given, ExternalAgent):
        return given
    gamma = cast(float, getattr(given, "gamma", None))
    return PolicyHolder(env, gamma=gamma).hold(given, table)
