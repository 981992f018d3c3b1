"""A student's decision process, with names: from an environment, or from a table of transitions."""

import os
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import pandas as pd

from kancil.checks import number, one_of
from kancil.envs.lookup import opened
from kancil.envs.maze.env import textbook_gamma
from kancil.explaining.given import Given, column_of
from kancil.explaining.rooms import GAMMA, read_rooms
from kancil.explaining.working import Sheet
from kancil.inspection.actions import Actions
from kancil.inspection.metadata import action_names, gamma_for, state_parts
from kancil.models.outcomes import Outcomes
from kancil.planning import MDP
from kancil.tables.grids import WORKBOOKS
from kancil.tables.numbers import is_number
from kancil.tables.table import Table
from kancil.tables.text import header_key, key

MOST_STATES = 5_000
HEADERS = {
    "state": ("state", "s", "from", "keadaan", "dari"),
    "action": ("action", "a", "aksi", "tindakan"),
    "next_state": (
        "nextstate",
        "next",
        "s'",
        "s2",
        "to",
        "keadaanberikutnya",
        "stateberikutnya",
        "ke",
    ),
    "reward": ("reward", "r", "imbalan", "hadiah"),
    "probability": ("probability", "prob", "p", "peluang", "probabilitas"),
    "next_action": ("nextaction", "a'", "a2", "aksiberikutnya"),
    "done": ("done", "terminated", "terminal", "ends", "selesai"),
}
NEEDED = ("state", "action", "reward", "next_state")
YES = ("1", "true", "yes", "ya", "y", "benar")
NO = ("", "0", "false", "no", "tidak", "n", "salah")


class Model(NamedTuple):
    mdp: MDP
    states: list[str]
    actions: list[str]
    gamma: float
    shape: tuple[int, ...] = ()  # of its grid

    @property
    def acting(self) -> list[int]:
        """The states that are not terminal."""
        return np.flatnonzero(~self.mdp.terminal).tolist()


def is_a_table(given: Given) -> bool:
    if isinstance(given.data, str | os.PathLike):
        return Path(given.data).suffix.lower() in (".csv", ".tsv", *WORKBOOKS)
    return isinstance(given.data, pd.DataFrame)


def reward_matrix(page: Sheet, given: Given) -> Table | None:
    """The data, if it is a reward matrix, and not a list of steps that happens to be square."""
    square = given.square(page, are_distances=False) if is_a_table(given) else None
    headers = set() if square is None else set(map(header_key, square.cells))
    is_list = all(headers & set(HEADERS[each]) for each in ("state", "reward", "next_state"))
    return None if is_list else square


def model_of(page: Sheet, given: Given, gamma: float | None, no_door: float | None = None) -> Model:
    """The model that the data describes. With no `gamma`, it gets its usual one."""
    if square := reward_matrix(page, given):
        rooms = read_rooms(page, square, no_door)
        model = Model(rooms.mdp, rooms.names, rooms.names, GAMMA)
    elif no_door is not None:
        raise ValueError("no_door is a setting for a reward matrix.")
    elif is_a_table(given):
        model = _from_transitions(given.table(page))
    else:
        with opened("4x3" if given.data is None else given.data) as env:
            model = _from_env(env)
    return model._replace(gamma=number("gamma", model.gamma if gamma is None else gamma, 0, 1))


def _from_env(env: gym.Env) -> Model:
    mdp, actions = MDP.from_env(env), Actions(env.action_space)
    if mdp.n_states > MOST_STATES:
        raise ValueError(
            f"{mdp.n_states:,} states are too many to work through. The limit is {MOST_STATES:,}."
        )
    shape = () if mdp.is_derived else tuple(state_parts(env).values())
    states = [mdp.name_of(state) for state in range(mdp.n_states)]
    if len(shape) == 2 and np.prod(shape) == mdp.n_states:
        states = ["({},{})".format(*divmod(state, shape[1])) for state in range(mdp.n_states)]
    numbers = [str(actions.numbered(each)) for each in range(mdp.n_actions)]
    names = list(action_names(env)) or numbers
    gamma = textbook_gamma(env) or gamma_for(env, None)
    return Model(mdp, states, names, gamma, shape if len(shape) == 2 else ())


def header_for(table: Table, meaning: str, is_needed: bool = True) -> str:
    found = [each for each in table.cells if header_key(each).replace("’", "'") in HEADERS[meaning]]  # noqa: RUF001
    if len(found) > 1 or (is_needed and not found):
        raise ValueError(
            f"{table.source} needs one column called {meaning}. It has {', '.join(table.cells)}. "
            "(A reward matrix has the same names in its header and in its first column.)"
        )
    return found[0] if found else ""


def numbered(
    table: Table, *headers: str, known: list[str] | None = None
) -> tuple[list[str], list[np.ndarray]]:
    """The names in these columns in order of appearance, and each cell's number; -1 if blank."""
    names: dict[str, str] = {}
    for cell in [*(known or ()), *(cell for header in headers for cell in table.cells[header])]:
        if key(cell):
            names.setdefault(key(cell), cell.strip())
    places = {name: place for place, name in enumerate(names)}
    columns = [np.array([places.get(key(cell), -1) for cell in table.cells[h]]) for h in headers]
    return list(names.values()), columns


def require(table: Table, header: str, numbers: np.ndarray) -> None:
    if numbers.min() < 0:
        raise table.error(table.cells.index[numbers.argmin()], header, "may not be empty.")


def endings(table: Table) -> np.ndarray:
    if not (header := header_for(table, "done", False)):
        return np.zeros(len(table.cells), dtype=bool)
    for line, cell in table.cells[header].items():
        if key(cell) not in YES + NO:
            raise table.error(line, header, "is neither yes nor no.")
    return np.array([key(cell) in YES for cell in table.cells[header]])


def place_of(kind: str, name: object, names: list[str]) -> int:
    """By its name in any case, by the start of that name, or by its number."""
    typed, keys = key(str(name)), list(map(key, names))
    if typed not in keys:
        starting = [i for i, k in enumerate(keys) if k.startswith(typed) and not is_number(k)]
        if len(starting) == 1:
            return starting[0]
        if typed.isdigit() and int(typed) < len(names) and not any(map(is_number, names)):
            return int(typed)
    return keys.index(one_of(kind, typed, keys))


def _from_transitions(table: Table) -> Model:
    state, action, reward, after = (header_for(table, each) for each in NEEDED)
    states, (origins, targets) = numbered(table, state, after)
    actions, (taken,) = numbered(table, action)
    for header, numbers in ((state, origins), (after, targets), (action, taken)):
        require(table, header, numbers)
    chance = header_for(table, "probability", False)
    chances = column_of(table, chance, True).to_numpy() if chance else np.ones(len(origins))
    pairs = origins * len(actions) + taken
    totals = np.bincount(pairs, chances)[pairs]
    if (wrong := np.flatnonzero((np.abs(totals - 1) > 1e-5) | (chances < 0))).size:
        raise table.error(
            table.cells.index[wrong[0]],
            action,
            f"has probabilities that sum to {totals[wrong[0]]:g} in this state. They must sum to "
            "1, and none may be negative.",
        )
    order = pairs.argsort(kind="stable")
    offsets = np.searchsorted(pairs[order], np.arange(len(states) * len(actions) + 1))
    rewards = column_of(table, reward, True).to_numpy()
    columns = targets, chances, rewards, endings(table) | ~np.isin(targets, origins)
    mdp = MDP(Outcomes(offsets, *(each[order] for each in columns)), len(actions))
    return Model(mdp, states, actions, 0.9)
