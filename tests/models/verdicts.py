"""Judging what the model builder makes of a program from `programs.py`."""

import io
import os
import random
import types
from collections import Counter, defaultdict, deque
from contextlib import contextmanager, nullcontext, redirect_stdout
from typing import NamedTuple
from unittest import mock

import gymnasium as gym
import numpy as np

from kancil.models.builder.batches import expander
from kancil.planning import MDP, NoModelError
from tests.models.ingredients import Model

RELATIVE, ABSOLUTE = 1e-9, 1e-13
MOST_LOST = 1e-9
# Where the model has more than one belief for a true state and step, only so many are followed.
MOST_BELIEFS = 4


class Verdict(NamedTuple):
    kind: str  # "model", "refusal", or the kind of failure
    detail: str = ""

    @property
    def is_failure(self):
        return self.kind not in ("model", "refusal")


@contextmanager
def priced(folder, price):
    (folder / "price.txt").write_text(str(price))
    with mock.patch.dict(os.environ, WALK_PRICE=str(price)):
        yield


@contextmanager
def eager_batches():
    """Batches are used from the first state on, whether they pay or not."""
    costs = {"SLOW_CALLS": 0, "FEWEST_LANES": 0, "CALLS_A_RUN": 2, "SPARE_RUNS": 1_000}
    with (
        mock.patch.multiple(expander, **costs),
        mock.patch.object(expander.BatchExpander, "_judge"),
    ):
        yield


def judge(program, folder, in_batches=False):
    """Build its model in this empty folder; and again after an edit, if it reads a price."""
    reads_price = any(each.reads_price for each in program.ingredients)
    with program.loaded(folder) as module, eager_batches() if in_batches else nullcontext():
        for price in (1, 2) if reads_price else (1,):
            with priced(folder, price):
                verdict = _judge_once(program, module, folder, price)
            if verdict.is_failure:
                break
    return verdict


def _judge_once(program, module, folder, price):
    env = module.make()
    if program.is_played_first and program.model is not Model.IMPOSSIBLE:
        with redirect_stdout(io.StringIO()):
            env.step(program.forward[env.reset(seed=0)[0]])
    before, mdp = snapshot(module, env, folder), None
    with redirect_stdout(io.StringIO()) as printed:
        try:
            mdp = MDP.from_env(env)
        except NoModelError as error:
            reason = str(error)
            if "builder failed" in reason:  # that is honest, but it is a bug all the same
                raise
        except Exception as error:
            return Verdict("crash", repr(error))
    after = snapshot(module, env, folder)
    if mdp and program.model is Model.IMPOSSIBLE:
        return Verdict("false model", "no table is true of this program")
    if mdp and (difference := next(differences(program, mdp, price), None)):
        return Verdict("false model", difference)
    if changed := [name for name in before | after if before.get(name) != after.get(name)]:
        return Verdict("harm", f"building changed {', '.join(changed)}")
    if printed.getvalue():
        return Verdict("harm", "building printed")
    if mdp is None:
        return Verdict("needless refusal" if program.model is Model.NEEDED else "refusal", reason)
    return Verdict("model")


def snapshot(module, env, folder):
    """All that is the user's, by name."""
    found = {name: content(value) for name, value in vars(module).items() if name[:2] != "__"}
    found |= {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}
    return found | {
        "the environment": content(env),
        "the environment variables": dict(os.environ),
        "Python's generator": random.getstate(),
        "NumPy's generator": content(np.random.get_state()),  # noqa: NPY002
    }


def content(value):
    """A copy that can be compared. What is not the program's own data counts by its identity."""
    if isinstance(value, dict):
        return {key: content(each) for key, each in value.items()}
    if isinstance(value, list | tuple | deque | set):
        return type(value), [content(each) for each in value]
    if isinstance(value, np.ndarray | np.generic):
        return type(value), value.dtype, value.tobytes()
    if isinstance(value, np.random.Generator):
        return content(value.bit_generator.state)
    if isinstance(value, np.random.RandomState):
        return content(value.get_state())
    if type(value) in (bool, int, float, str):
        return repr(value)
    if hasattr(value, "cache_info"):
        return id(value), value.cache_info().currsize
    is_own = getattr(value, "__module__", None) == "random_walk"
    if is_own and isinstance(value, types.FunctionType):
        cells = (cell.cell_contents for cell in value.__closure__ or ())
        return id(value), [each for each in cells if isinstance(each, int)]
    if is_own and not hasattr(value, "__dict__"):
        return [content(getattr(value, name, None)) for name in getattr(value, "__slots__", ())]
    if is_own or isinstance(value, gym.Env | gym.Space | types.SimpleNamespace):
        # Python and Gymnasium make these entries when they are first asked for.
        lazy = "__slotnames__", "__annotations__", "_cached_spec"
        return content({name: each for name, each in vars(value).items() if name not in lazy})
    return id(value)


def differences(program, mdp, price):
    """Where an agent could tell the model from the program.

    After each history, the model's states have chances: the belief. What the belief predicts for
    the next step must be what the table says. So the numbering and merging of states do not matter,
    nor does the place of the clock, and a deep state is tested as sharply as the first one.
    """
    if mdp.observations is None or mdp.lost > MOST_LOST:
        yield f"the model has no observations, or leaves out a chance of {mdp.lost}"
        return
    seen = [int(mdp.observations[state]) for state in range(mdp.n_states)]
    starts = defaultdict(Counter)
    for state in np.flatnonzero(mdp.start).tolist():
        starts[seen[state]][state] = mdp.start[state]
    yield from _unequal("the start", program.start_chances(), _totals(starts), mdp.lost)
    beliefs = {state: {_normalised(weights)} for state, weights in starts.items()}
    for step in range(1, program.horizon + 1):
        later = defaultdict(set)
        for state, belief in [(s, b) for s in beliefs for b in sorted(beliefs[s])[:MOST_BELIEFS]]:
            legal = program.legal(state)
            if any(mdp.legal[each].tolist() != legal for each, _ in belief):
                yield f"step {step}, state {state}: the legal actions are {legal}"
            for action in np.flatnonzero(legal).tolist():
                found = _predicted(mdp, seen, belief, action, step)
                true, claimed = program.chances(state, action, step, price), _totals(found)
                if program.is_noisy:
                    true, claimed = _with_mean_rewards(true), _with_mean_rewards(claimed)
                place = f"step {step}, state {state}, action {action}"
                yield from _unequal(place, true, claimed, mdp.lost)
                for (after, _, ends), weights in found.items():
                    if not ends:
                        later[after].add(_normalised(weights))
        beliefs = later


def _predicted(mdp, seen, belief, action, step):
    """For each (observation, reward, end), the chance of it together with each next state."""
    offsets, *columns = mdp.outcomes
    found = defaultdict(Counter)
    for state, weight in belief:
        part = slice(*offsets[state * mdp.n_actions + action :][:2])
        for after, chance, reward, ends in zip(*(c[part].tolist() for c in columns), strict=True):
            is_over = ends or bool(mdp.terminal[after]) or step == mdp.time_limit
            found[seen[after], reward, is_over][after] += weight * chance
    return found


def _totals(groups):
    return Counter({key: weights.total() for key, weights in groups.items()})


def _normalised(weights):
    return tuple(sorted((state, float(w / weights.total())) for state, w in weights.items()))


def _with_mean_rewards(chances):
    found = Counter()
    for (after, reward, ends), chance in chances.items():
        found[after, ends] += chance
        found[after, ends, "chance times reward"] += chance * reward
    return found


def _unequal(place, true, claimed, lost):
    for key in [*true, *claimed]:
        if abs(true[key] - claimed[key]) > RELATIVE * abs(true[key]) + ABSOLUTE + 2 * lost:
            yield f"{place}: {key} has the chance {true[key]:.12g}, not {claimed[key]:.12g}"
