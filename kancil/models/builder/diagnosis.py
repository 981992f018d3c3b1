"""Why a search does not end: the variable that grows, or the draw that multiplies."""

import math
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np

from kancil.code import code_objects, line_at, lines_that_assign, numbers_in
from kancil.inspection.spaces import count_observations
from kancil.models.builder.sandbox.sandbox import Sandbox
from kancil.models.builder.search import Search
from kancil.models.builder.state.encoding import Shape
from kancil.models.builder.state.variables import State
from kancil.models.builder.stops import GiveUp

SAMPLED_STATES, MANY_OUTCOMES, MOST_WORTH_A_BUDGET = 400, 40, 100_000
MANY_VALUES = 12  # a variable with fewer is not what makes the states many
RECENT_STATES, MOST_STOPS = 4, 12
LONG_WALK, TRIES_A_STEP = 160, 8
FAR = 10**7  # steps further on, where a counter that has no bound still counts


def refuse_an_endless_counter(sandbox: Sandbox, search: Search) -> None:
    """Unless something else, such as a count of days, runs out and ends the episode first."""
    if search.has_a_last_depth:
        return
    if not (recent := list(islice(search.latest_states(), RECENT_STATES))):
        return
    endless = []
    for name, (first, middle, last) in _progress(sandbox, search).items():
        changes = _gains(sandbox, recent[0], name, 1) if first != last else []
        is_counting = bool(changes) and (min(changes) > 0 or max(changes) < 0)
        sign = 1 if (changes[0] if is_counting else last - first) > 0 else -1
        gains = [sign * each for each in changes]
        is_growing = sign * first < sign * middle < sign * last
        only_advances = bool(gains) and min(gains) >= 0 < max(gains)
        if not (is_growing or only_advances):
            continue
        # The walk meets the nearer stops itself.
        walked = last + sign * is_counting * min(gains, default=0) * (LONG_WALK - 1)
        ahead = list(_best_gains_ahead(sandbox, recent, name, walked, sign))
        if all(best and max(best) > 0 and min(best) > -FAR / 2 for best in ahead):
            # From the latest state, the episode may be all but over.
            if any(_keeps_growing(sandbox, each, name, sign, last) for each in recent):
                begin, end = sorted((first, last), reverse=sign < 0)
                endless.append(_growth(sandbox, name, begin, end, search))
        elif only_advances and not all(map(any, ahead)):  # it comes to a halt
            others = _sample(search)[:: SAMPLED_STATES // 10]
            if all(x >= 0 for each in others for x in _gains(sandbox, each, name, sign)):
                return
    if endless:
        raise GiveUp(f"the {endless[0]}. {_CAP}")


def _best_gains_ahead(
    sandbox: Sandbox, states: list[State], name: str, last: float, sign: int
) -> Iterator[list[float]]:
    """In each state that can go on: far ahead, and at each number in the code that may stop it."""
    numbers = {way * int(x) for x in (0, *_numbers_of(sandbox)) if abs(x) < FAR for way in (1, -1)}
    stops = [each for each in numbers if sign * (each - last) >= 0]
    if len(stops) > MOST_STOPS:
        yield []
        return
    for value in (last + sign * FAR, *(stop - sign * short for stop in stops for short in (1, 0))):
        moved = filter(None, (_with_number(sandbox, each, name, value) for each in states))
        yield [max(gains) for each in moved if (gains := _gains(sandbox, each, name, sign))]


def _keeps_growing(sandbox: Sandbox, state: State, name: str, sign: int, last: float) -> bool:
    """Whether a long greedy walk adds to it all the way. Items to take would run out."""
    rng, values = random.Random(0), list[float]()
    with sandbox.trial():
        for _ in range(LONG_WALK):
            if not (reached := _some_steps(sandbox, state, name, sign, rng)):
                break
            state = max(reached, key=reached.__getitem__)
            values.append(reached[state])
    if len(values) < LONG_WALK:
        return False
    records = np.reshape(values, (4, -1)).max(axis=1)
    return bool((np.diff(records) > 0).all() and records[-1] > sign * last)


def _gains(sandbox: Sandbox, state: State, name: str, sign: int) -> list[float]:
    """How far the variable advances in some steps from this state."""
    before, reached = sign * _numbers(sandbox, state).get(name, 0), {}
    with sandbox.trial():
        reached = _some_steps(sandbox, state, name, sign, random.Random(state))
    return [each - before for each in reached.values()]


def _some_steps(
    sandbox: Sandbox, state: State, name: str, sign: int, rng: random.Random
) -> dict[State, float]:
    """States in which an episode may go on, each with the variable's value times `sign`."""
    legal = sandbox.legal(sandbox.state.mask_of(state))
    actions = islice(cycle(rng.sample(legal, len(legal))), TRIES_A_STEP)
    runs = (partial(sandbox.outcome, state, action) for action in actions)
    return {
        outcome.state: sign * _numbers(sandbox, outcome.state).get(name, 0)
        for outcome in (sandbox.choices.sample(run, rng) for run in runs)
        if not (outcome.terminated or outcome.truncation is True)
    }


def _with_number(sandbox: Sandbox, state: State, name: str, value: float) -> State | None:
    """The state, with another value for what `_numbers` gives. None if it could not hold that."""
    changed: list[Any] = []
    for part, (shape, numbers) in sandbox.state.parts(state).items():
        if part == name and (array := _array_in(shape, numbers)) is not None:
            if not (array.size and array.dtype.kind in "iuf" and array.itemsize >= 4):
                return None
            array[np.abs(array).argmax()] = np.array(value).astype(array.dtype)
            numbers = [array.tobytes()]
        elif part == name and (plain := [x for x in numbers if type(x) in (int, float)]):
            old = max(plain, key=abs)
            numbers[numbers.index(old)] = type(old)(value)
        changed += numbers
    return sandbox.state.with_numbers(state, changed)


def _array_in(shape: Shape, numbers: list) -> np.ndarray | None:
    if len(numbers) == 1 and type(numbers[0]) is bytes and isinstance(shape[1], np.dtype):
        return np.frombuffer(numbers[0], shape[1]).copy()
    return None


def diagnosis(sandbox: Sandbox, search: Search | None) -> str:
    """What the budget went on, and what would help."""
    draws = _draws(sandbox)
    if search is None or len(search.states) < 20:
        is_unfinished = sandbox.choices.refused and sandbox.choices.draws  # more draws would follow
        is_hopeless = is_unfinished or _count_outcomes(sandbox) > MOST_WORTH_A_BUDGET
        return ". ".join(filter(None, [draws, _FEWER if is_hopeless else _MORE]))
    found = f"It had found {len(search.states):,} states, with {search.n_waiting:,} still to try"
    found += f". {draws}" if draws else ""
    done, space = len(search.states) - search.n_waiting, sandbox.env.observation_space
    variety = _variety(sandbox, search)
    growing = {
        name: values
        for name, values in _progress(sandbox, search).items()
        if values[1] != values[2] and variety[name] >= MANY_VALUES
    }
    if growing and len(search.states) > min(count_observations(space), 1e4):
        name = max(growing, key=lambda each: abs(growing[each][2] - growing[each][1]))
        first, _, last = growing[name]
        return f"{found}. The {_growth(sandbox, name, first, last, None)}. {_CAP_OR_MORE}"
    if len(search.states) <= count_observations(space) < 1e7:
        calls = sandbox.calls * count_observations(space) / max(done, 1)
        return f"{found}. {_MORE}: about {float(f'{calls:.1g}'):,.0f} would reach every observation"
    name = max(variety, key=variety.__getitem__, default="")
    is_hidden = len(search.states) > 100 * count_observations(space)
    if is_hidden and variety.get(name, 0) > SAMPLED_STATES / 2:
        return (
            f"{found}, far more than it has observations. `{name}`{_place(sandbox, name)} takes "
            "the most values. A larger budget is not likely to help: keep less of the past"
        )
    if search.n_waiting < done:
        return f"{found}. {_MORE}"
    return (
        f"{found}, and they multiply fast. `{name}`{_place(sandbox, name)} takes the most values. "
        "A larger budget is not likely to help: try a smaller task, or a coarser state"
    )


_CAP = "A larger budget would not help. Give it a bound, as with `min`, or end the episode there"
_CAP_OR_MORE = "If it has no bound, give it one. If it has, a larger `exploration_budget` may help"
_FEWER = "Draw fewer values at a time, or draw each only when it is needed"
_MORE = "Raise `exploration_budget` to allow more"


def _growth(sandbox: Sandbox, name: str, first: float, last: float, search: Search | None) -> str:
    states = f" in {len(search.states):,} states" if search else ""
    place = _place(sandbox, name)
    return f"variable `{name}`{place} keeps changing, from {first:g} to {last:g}{states}"


def _sample(search: Search) -> list[State]:
    return list(islice(search.states, 0, None, 1 + len(search.states) // SAMPLED_STATES))


def _numbers(sandbox: Sandbox, state: State) -> dict[str, float]:
    """The number of each variable that is furthest from 0."""
    found = {}
    for name, (shape, numbers) in sandbox.state.parts(state).items():
        if (array := _array_in(shape, numbers)) is not None:
            numbers = array.tolist()
        if plain := [each for each in numbers if isinstance(each, int | float)]:
            found[name] = max(plain, key=abs)
    return found


def _progress(sandbox: Sandbox, search: Search) -> dict[str, tuple[float, float, float]]:
    """Each variable's first value, its furthest in the first eighth of the states, and in all."""
    series = defaultdict(list)
    for state in [*_sample(search), next(reversed(search.states))]:
        for name, number in _numbers(sandbox, state).items():
            series[name].append(number)
    return {
        name: (each[0], _furthest(each[: 1 + len(each) // 8]), _furthest(each))
        for name, each in series.items()
    }


def _furthest(values: list[float]) -> float:
    return max(values, key=lambda each: abs(each - values[0]))


def _variety(sandbox: Sandbox, search: Search) -> dict[str, int]:
    values = defaultdict(set)
    for state in _sample(search):
        for name, (shape, numbers) in sandbox.state.parts(state).items():
            values[name].add((shape, *numbers))
    return {name: len(each) for name, each in values.items()}


def _numbers_of(sandbox: Sandbox) -> Iterable[float]:
    graph = sandbox.state.graph
    held = (
        first
        for variable, first in graph.variables.values()
        if variable not in sandbox.state.variables
    )
    yield from (float(each) for each in held if isinstance(each, int | float | np.integer))
    yield from (test.number - test.offset for test in sandbox.symbols.all_tests)
    for _, code in graph.code:
        yield from numbers_in(code)


def _place(sandbox: Sandbox, name: str) -> str:
    functions = [code for _, code in sandbox.state.graph.code if code.co_name != "__init__"]
    for code in sorted(functions, key=lambda each: "reset" in each.co_name):
        for line in lines_that_assign(code, name.rpartition(".")[2]):
            return f" ({_shown(code, line)})"
    return ""


def _count_outcomes(sandbox: Sandbox) -> float:
    draws = sandbox.choices.draws + sandbox.choices.refused
    return min(math.prod(each.count for each in draws), 1e300)


def _draws(sandbox: Sandbox) -> str:
    """The draws of the latest call, if they have many outcomes together."""
    draws, count = sandbox.choices.draws + sandbox.choices.refused, _count_outcomes(sandbox)
    places, own = [], {part for _, code in sandbox.state.graph.code for part in code_objects(code)}
    for site in (each.site for each in draws if isinstance(each.site, tuple)):
        theirs = [(code, at) for code, at in site if code in own]
        places += [_shown(code, line_at(code, at)) for code, at in theirs[:1]]
    if count < MANY_OUTCOMES:
        return ""
    made = "1 draw" if len(draws) == 1 else f"{len(draws):,} draws"
    where = f" ({'; '.join(dict.fromkeys(places))})" if places else ""
    return f"One call makes {made}{where}, with {count:,.3g} or more outcomes together"


def _shown(code: CodeType, line: int | None) -> str:
    return f"{Path(code.co_filename).name}, line {line}"
