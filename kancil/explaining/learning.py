"""Q-learning and SARSA: each update along a given episode, made by the agents' own rules."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from kancil.agents import QLearning, Sarsa
from kancil.agents.engine.step import NONE, Step
from kancil.checks import number, whole_number
from kancil.evolution.square_tables import grids_in
from kancil.explaining import models
from kancil.explaining.episodes import GivenEpisode, played, walked, written
from kancil.explaining.given import Given, Names, column_of, names_in
from kancil.explaining.rooms import read_rooms, show_converged
from kancil.explaining.working import Sheet
from kancil.tables.layout import NoTableError, find_table
from kancil.tables.table import Table

MOST_UPDATES = 200_000
PASSES = 3  # through every door of a reward matrix


def _learn(
    agent: type[QLearning | Sarsa],
    page: Sheet,
    given: Given,
    alpha: float | None = None,
    gamma: float | None = None,
    q: object = 0,
    actions: Names = None,
    start: Names = None,
    repeats: int | None = None,
    seed: int = 0,
    episodes: Names = None,
    no_door: float | None = None,
    terminal: Names = None,
) -> None:
    is_sarsa = agent is Sarsa
    stated = None if isinstance(q, int | float) else _q_table(page, q)
    rooms = None
    if square := models.reward_matrix(page, given):
        _refuse("a reward matrix, which takes episodes", actions=actions, start=start)
        last = [models.place_of("room", name, list(square.cells)) for name in names_in(terminal)]
        rooms = read_rooms(page, square, no_door, last)
        episode = walked(page, rooms, episodes, is_sarsa)
    elif models.is_a_table(given):
        unused = {"start": start, "episodes": episodes, "no_door": no_door, "terminal": terminal}
        _refuse("a table of steps", **unused)
        episode = written(page, given.table(page), stated, actions, is_sarsa)
    else:
        _refuse("an environment", episodes=episodes, no_door=no_door, terminal=terminal)
        episode = played(page, models.model_of(page, given, gamma), actions, start, seed, is_sarsa)
    moves, states, names, legal, usual, note = episode
    alpha = number("alpha", (1 if rooms else 0.5) if alpha is None else alpha, 0, 1)
    gamma = number("gamma", usual if gamma is None else gamma, 0, 1)
    if repeats is None:
        repeats = PASSES if rooms and episodes is None else 1
    repeats = whole_number("repeats", repeats, 1, min(1_000, MOST_UPDATES // (len(moves) or 1)))
    q = np.where(legal, 0.0 if stated else number("q", q), -np.inf)
    if stated:
        _fill(q, stated, episode)
    if rooms or not models.is_a_table(given):
        q[~legal] = -np.inf  # a printed Q matrix has 0 where there is no door
    for move in moves:
        for state, action in ((move.state, move.action), (move.next_state, move.next_action)):
            if action != NONE and q[state, action] == -np.inf:
                raise ValueError(
                    f"The episode takes {names[action]} in {states[state]}, whose Q-value is blank."
                )
    met = {move.state for move in moves} | {move.next_state for move in moves if not move.ends}
    met |= set(range(len(states))) if rooms else set()

    def show(title: str, lines: list[str]) -> None:
        rows = ([states[s], *np.where(q[s] > -np.inf, q[s], np.nan)] for s in sorted(met))
        page.step(title, lines, [page("state"), *names], rows)

    rates = f"α = {page.n(alpha)}; γ = {page.n(gamma)}"
    show(page("first_values"), [page(agent.name), rates, note])
    symbols = ["s", "a", "r", "s'", "a'"] if is_sarsa else ["s", "a", "r", "s'"]
    for count in range(1, repeats + 1):
        table = []
        for state, action, reward, after, next_action, ends in moves:
            old = q[state, action]
            row = np.zeros(len(names)) if ends else q[after]
            ahead = f"max{page.n(row[row > -np.inf])}"
            if is_sarsa or ends:
                ahead = page.term(row[next_action])
            both = np.array([q[state], row])
            step = Step(0, action, reward, 1, next_action, 0.0 if ends else gamma, alpha)
            target = agent.rule(both, step)
            q[state] = both[0]
            error = f"{page.n(reward)} + {page.n(gamma)} × {ahead} - {page.term(old)}"
            working = f"{page.n(old)} + {page.n(alpha)} × ({error})"
            cells = [states[state], names[action], reward, "" if after == NONE else states[after]]
            if is_sarsa:
                cells.append("" if next_action == NONE else names[next_action])
            table.append([*cells, working, target, q[state, action]])
        if page.has_room():
            header = [*symbols, page("working"), "target", "Q(s, a)"]
            page.step(page("updates", count=count), [], header, table)
    show(page("q_after_updates" if rooms else "result"), [])
    limit = show_converged(page, rooms, gamma) if rooms and not is_sarsa else {}
    page.conclude(states=states, actions=names, q=q, **limit)


q_learning, sarsa = partial(_learn, QLearning), partial(_learn, Sarsa)


def _refuse(data: str, **settings: object) -> None:
    for name, value in settings.items():
        if value is not None:
            raise ValueError(f"{name} is not a setting for {data}.")


def _q_table(page: Sheet, data: Any) -> Table:
    try:
        return Given(data).table(page)
    except NoTableError:  # the actions may be numbers
        page.working.inputs.append(data)
        return find_table(next(grids_in(Path(data))), lambda row: sum(map(bool, row)) > 1)


def _fill(q: np.ndarray, stated: Table, episode: GivenEpisode) -> None:
    """A blank says that the state does not have the action."""
    rows = [models.place_of("state", name, episode.states) for name in stated.cells.iloc[:, 0]]
    for header in stated.cells.columns[1:]:
        cells = column_of(stated, header)
        if cells.dtype.kind != "f" and cells.notna().any():
            cells = column_of(stated, header, True)
        action = models.place_of("action", header, episode.actions)
        q[rows, action] = cells.astype(float).fillna(-np.inf)
