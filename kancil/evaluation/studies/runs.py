"""One run: an agent learns from one seed, and is scored at checkpoints. Workers import this."""

import math
import os
import pickle
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kancil.agents import Agent
from kancil.agents.registry import build
from kancil.evaluation.scoring import Scorer

COLUMNS = ("episodes", "online_return", "value", "optimum", "gap", "never_ends", "exact")
# Without a model each checkpoint costs real episodes, so only the last gets many.
EPISODES_ON_THE_WAY, EPISODES_AT_THE_END = 10, 100
KITS_KEPT = 2


class Key(NamedTuple):
    """Which run: indices into the plan's tasks and entrants, and the seed."""

    task: int
    entrant: int
    seed: int


class Outcome(NamedTuple):
    key: Key
    rows: np.ndarray | None  # checkpoints × COLUMNS
    error: str = ""


class TravellingFile(NamedTuple):
    """A file that a setting names, carried along because a worker may not share our disk."""

    name: str
    content: bytes


class Kit(NamedTuple):
    """All that a worker needs for the runs on one environment."""

    scorer: Scorer
    entrants: list[tuple[type[Agent], dict[str, Any]]]
    checkpoints: Sequence[int]


def packed(cls: type[Agent], settings: dict[str, Any]) -> tuple[type[Agent], dict[str, Any]]:
    files = {
        name: TravellingFile(Path(path).name, Path(path).read_bytes())
        for name in cls.file_settings
        if isinstance(path := settings.get(name), str | os.PathLike) and Path(path).is_file()
    }
    return cls, settings | files


def perform(kit: Kit, key: Key) -> Outcome:
    try:
        cls, settings = kit.entrants[key.entrant]
        if not any(isinstance(value, TravellingFile) for value in settings.values()):
            return Outcome(key, _learn_and_score(kit, cls, settings, key.seed))
        with tempfile.TemporaryDirectory() as folder:
            unpacked = {
                name: _unpacked(value, Path(folder, name)) for name, value in settings.items()
            }
            return Outcome(key, _learn_and_score(kit, cls, unpacked, key.seed))
    except Exception as error:
        return Outcome(key, None, f"{type(error).__name__}: {error}")


_kits: dict[str, Kit] = {}
_one_at_a_time = threading.Lock()  # runs share a kit's environment, and torch's random stream


def perform_remotely(name: str, kit: bytes | None, key: Key) -> Outcome | None:
    """The run's outcome; or None, which asks the caller to send the kit."""
    with _one_at_a_time:
        if name not in _kits:
            if kit is None:
                return None
            if len(_kits) >= KITS_KEPT:
                del _kits[next(iter(_kits))]
            _kits[name] = pickle.loads(kit)  # from the study that this worker serves, never a file
        return perform(_kits[name], key)


def _unpacked(value: Any, folder: Path) -> Any:
    if not isinstance(value, TravellingFile):
        return value
    folder.mkdir()
    (folder / value.name).write_bytes(value.content)
    return str(folder / value.name)


def _learn_and_score(kit: Kit, cls: type[Agent], settings: dict[str, Any], seed: int) -> np.ndarray:
    scorer = kit.scorer
    # An environment with a model remembers nothing past a reset, so runs can share it.
    if scorer.model and not scorer.current.must_be_stepped:
        scorer.current.lend_to(env := scorer.env)
    else:
        env = scorer.new_env()
    agent = build(cls, env, {"gamma": scorer.gamma, "seed": seed} | settings)
    rows = []
    for step in kit.checkpoints:
        episodes_before = len(agent.episodes)
        agent.learn(step - agent.steps)
        online = agent.episodes.since(episodes_before)[:, 0]
        episodes = EPISODES_AT_THE_END if step == kit.checkpoints[-1] else EPISODES_ON_THE_WAY
        score = scorer(agent, episodes=episodes, seed=seed)
        online_return = online.mean() if len(online) else math.nan
        judged = score.value, score.optimum, score.gap, score.never_ends, score.exact
        rows.append((len(agent.episodes), online_return, *judged))
    return np.array(rows, dtype=float)
