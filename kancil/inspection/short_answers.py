"""Reading a `step` that returns two to four things, where Gymnasium asks for five."""

import ast
import inspect
import re
import textwrap
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

_REWARD = re.compile(r"(self\.)?(rew|reward)")
_DONE = re.compile(r"(self\.)?(is_)?(done|terminal|terminated|finished|game_over)(\(\))?")


class ShortAnswers(NamedTuple):
    """Values cannot tell (state, reward, done) from (reward, state, done), but their names can."""

    places: tuple[int, ...] = (0, 1, 2)  # of the observation, the reward and the ending
    fourth_is_truncation: bool = False
    has_no_observation: bool = False  # it returns `reward, done`

    @staticmethod
    def of(step: Callable[..., object]) -> "ShortAnswers":
        try:
            tree = ast.parse(textwrap.dedent(inspect.getsource(step)))
        except (OSError, TypeError, SyntaxError):
            return ShortAnswers()
        returned = [node.value for node in ast.walk(tree) if isinstance(node, ast.Return)]
        answers = [list(map(ast.unparse, e.elts)) for e in returned if isinstance(e, ast.Tuple)]
        if any(len(names) == 2 and _REWARD.fullmatch(names[0]) for names in answers):
            return ShortAnswers(has_no_observation=True)
        answers = [names for names in answers if len(names) in (3, 4)]
        named = [None, _place_of(_REWARD, answers), _place_of(_DONE, answers)]
        free = (place for place in range(3) if place not in named)
        places = tuple(next(free) if place is None else place for place in named)
        return ShortAnswers(places, any("trunc" in "".join(names[3:]) for names in answers))

    def as_five(self, returned: Sequence[object]) -> Sequence[Any]:
        """The answer as Gymnasium has it; or unchanged, if it cannot be understood."""
        if len(returned) == 2:  # a bandit, which shows nothing
            is_plain = self.has_no_observation and isinstance(returned[1], bool | np.bool_)
            return (None, returned[0], bool(returned[1]), False, {}) if is_plain else returned
        observation, reward, done = (returned[place] for place in self.places)
        fourth = returned[3] if len(returned) == 4 else None
        if isinstance(fourth, dict):
            truncated = bool(fourth.get("TimeLimit.truncated"))
            return observation, reward, bool(done) and not truncated, truncated, fourth
        if isinstance(done, dict | str | float | list | tuple | None):
            return returned
        return observation, reward, bool(done), self.fourth_is_truncation and bool(fourth), {}


def _place_of(name: re.Pattern[str], answers: list[list[str]]) -> int | None:
    places = {place for names in answers for place in range(3) if name.fullmatch(names[place])}
    return places.pop() if len(places) == 1 else None
