"""Stand-ins for NumPy's and Python's random generators, whose draws are choices."""

import copy
import functools
import inspect
import math
import operator
import random
from collections.abc import Callable, Hashable, MutableSequence, Sequence
from typing import Any, NoReturn, Protocol, TypeAlias

import numpy as np
from gymnasium.envs.toy_text import utils as toy_text_utils
from numpy.typing import ArrayLike, DTypeLike

from kancil import compat
from kancil.models import laws
from kancil.models.builder.draws.choices import ONE_OF_MANY, OWN, ChoiceSequence, Result
from kancil.models.builder.draws.continuous import SLIVER, Continuous, slices
from kancil.models.builder.draws.deferred import DrawsAhead, Recipe, cast_to
from kancil.models.builder.state.kinds import SCALARS
from kancil.models.builder.stops import GiveUp
from kancil.models.laws import UNIFORM, Law, SciPyLaw

Size: TypeAlias = int | Sequence[int] | None
Drawn: TypeAlias = Any  # one draw or an array of them, as the size and the parameters decide


class InBatches(Protocol):
    """What makes the draws while a batch runs. Where it gives None, the slow way's code does."""

    def method(self, generator: Any, name: str, given: tuple, more: dict) -> Drawn: ...
    def number(self, generator: Any, draw: Callable, given: tuple, more: dict) -> Drawn: ...
    def real(self, value: Result) -> Result: ...


class _Draws:
    """What both libraries' draws are made of. A draw is `alone` if it is its call's first."""

    sequence: ChoiceSequence
    ahead: DrawsAhead
    real: object  # a real generator, which judges the arguments
    batch: InBatches | None = None

    def _below(self, count: int, alone: bool = True) -> int:
        return self.sequence.choose(count, None, OWN if alone else ONE_OF_MANY)

    def _weighted(self, weights: Sequence[float], alone: bool = True) -> int:
        possible, chances = _normalised(tuple(weights))
        return possible[self.sequence.choose(len(possible), chances, OWN if alone else ONE_OF_MANY)]

    def _distinct(self, count: int, wanted: int, weights: list[float] | None = None) -> list[int]:
        left = list(range(count))
        if weights is None:
            return [left.pop(self._below(len(left), False)) for _ in range(wanted)]
        return [left.pop(self._weighted([weights[i] for i in left], False)) for _ in range(wanted)]

    def _count(self, law: SciPyLaw, alone: bool) -> int:
        if (table := laws.table_of(law)) is None:
            self._refuse(str(getattr(law.family, "name", law.family)))
        (values, chances), self.sequence.has_tables = table, True
        return values[self.sequence.choose(len(values), chances, OWN if alone else ONE_OF_MANY)]

    def _number(self, law: Law, loc: float, scale: float, alone: bool) -> Drawn:
        return Continuous.drawn(self.sequence, law, alone, loc, scale)

    def _refuse(self, name: str) -> NoReturn:
        reason = f"Kancil cannot list the outcomes of its draw `{name}`"
        raise self.sequence.stopper.stop(GiveUp(reason))

    def seed(self, seed: object = None, *_: object) -> None:
        if seed is not None:
            reason = "it seeds a generator with a number of its own"
            raise self.sequence.stopper.stop(GiveUp(reason))


class _NumpyDraws(_Draws):
    def each(self, draw: Callable[..., Drawn], size: Size, dtype: DTypeLike, *given: Any) -> Drawn:
        """One draw, or an array of them for a size or for arrays of parameters."""
        if SCALARS.issuperset(map(type, given)):
            if size is None:
                return draw(True, *given)
            if type(size) is int:
                return np.array([draw(index == 0, *given) for index in range(size)], dtype)
        shape = np.broadcast_shapes(*map(np.shape, given)) if size is None else size
        drawn = np.empty(shape, dtype)
        columns = [np.broadcast_to(each, drawn.shape).ravel().tolist() for each in given]
        for index in range(drawn.size):
            drawn.flat[index] = draw(index == 0, *(column[index] for column in columns))
        return drawn.item() if size is None and not drawn.ndim else drawn

    def numbers(self, law_of: Callable[..., laws.Scaled], size: Size, *given: Any) -> Drawn:
        def draw(alone: bool, *parameters: float) -> Drawn:
            return self._number(*law_of(*map(float, parameters)), alone)

        return self.each(draw, size, float if self.sequence.gives_numbers else object, *given)

    def counts(self, law_of: Callable[..., SciPyLaw], size: Size, *given: Any) -> Drawn:
        def draw(alone: bool, *parameters: float) -> int:
            return self._count(law_of(*map(float, parameters)), alone)

        return self.each(draw, size, int, *given)

    def _integers(self, low: Any, high: Any, size: Size, dtype: Any, endpoint: bool) -> Drawn:
        def draw(alone: bool, low: int, high: int) -> int:
            return int(low) + self._below(int(high) - int(low) + endpoint, alone)

        drawn = self.each(draw, size, dtype, *((0, low) if high is None else (low, high)))
        return (
            (dtype if dtype in (int, bool) else np.dtype(dtype).type)(drawn)
            if (type(drawn) is int)
            else drawn
        )

    def random(self, size: Size = None, dtype: DTypeLike = float) -> Drawn:
        if size is None and dtype is float:
            return self._number(UNIFORM, 0.0, 1.0, True)
        law = laws.Uniform(2.0**-24) if np.dtype(dtype) == np.float32 else UNIFORM
        drawn = self.numbers(lambda: (law, 0.0, 1.0), size)
        return drawn.astype(dtype) if size is not None and self.sequence.gives_numbers else drawn

    def multinomial(self, n: int, pvals: Sequence[float], size: Size = None) -> np.ndarray:
        if size is not None:
            rows = [self.multinomial(n, pvals) for _ in np.ndindex(*np.ravel(size))]
            return np.reshape(rows, (*np.ravel(size), -1))
        counts, left = np.zeros(len(pvals), dtype=int), 1.0
        for index, chance in enumerate(map(float, pvals[:-1])):
            share = min(1.0, chance / left) if left > 0 else 0.0
            counts[index] = self._count(SciPyLaw("binom", (n - counts.sum(), share)), index == 0)
            left -= chance
        counts[-1] = n - counts.sum()
        return counts

    def choice(
        self,
        a: ArrayLike,
        size: Size = None,
        replace: bool = True,
        p: ArrayLike | None = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Drawn:
        items = np.asarray(a)
        count = items.shape[axis] if items.ndim else int(items)
        weights = None if p is None else np.asarray(p, float).tolist()
        if size is not None and not replace:
            wanted = int(np.prod(size))
            if not (shuffle or weights):
                index = self._floyds_sample(count, wanted)
            else:
                index = self._distinct(count, wanted, weights)
            chosen: Drawn = np.array(index, int).reshape(size)
        elif weights:
            chosen = self.each(lambda alone: self._weighted(weights, alone), size, int)
        else:
            chosen = self.each(lambda alone: self._below(count, alone), size, int)
        return items.take(chosen, axis) if items.ndim else chosen

    def _floyds_sample(self, count: int, wanted: int) -> list[int]:
        """NumPy's method for a small population. Unshuffled, not every order is as likely."""
        if count > 10_000:
            self._refuse("choice")
        sample: list[int] = []
        for last in range(count - wanted, count):
            index = self._below(last + 1, False)
            sample.append(last if index in sample else index)
        return sample

    def shuffle(self, x: MutableSequence | np.ndarray, axis: int = 0) -> None:
        if isinstance(x, np.ndarray):
            x[...] = x.take(self._distinct(x.shape[axis], x.shape[axis]), axis)
            return
        for place, item in enumerate([x[i] for i in self._distinct(len(x), len(x))]):
            x[place] = item

    def permutation(self, x: Any, axis: int = 0) -> np.ndarray:
        items = np.arange(x) if np.ndim(x) == 0 else np.array(x)
        _NumpyDraws.shuffle(self, items, axis)
        return items


class _NewStyle(_NumpyDraws):
    def integers(
        self,
        low: ArrayLike,
        high: ArrayLike | None = None,
        size: Size = None,
        dtype: DTypeLike = np.int64,
        endpoint: bool = False,
    ) -> Drawn:
        return self._integers(low, high, size, dtype, endpoint)


class _OldStyle(_NumpyDraws):
    def randint(
        self,
        low: ArrayLike,
        high: ArrayLike | None = None,
        size: Size = None,
        dtype: DTypeLike = int,
    ) -> Drawn:
        return self._integers(low, high, size, dtype, False)

    def random_integers(self, low: int, high: int | None = None, size: Size = None) -> Drawn:
        return self._integers(*((1, low) if high is None else (low, high)), size, np.int64, True)

    def rand(self, *shape: int) -> Drawn:
        return _NumpyDraws.random(self, shape or None)

    def randn(self, *shape: int) -> Drawn:
        return self.numbers(laws.NUMPY_CONTINUOUS["normal"], shape or None)

    random_sample = _NumpyDraws.random


class _PythonDraws(_Draws):
    """`random.Random` builds `randint`, `choice`, `sample` and `uniform` on these."""

    def random(self) -> Drawn:
        return self._number(UNIFORM, 0.0, 1.0, True)

    def getrandbits(self, k: int) -> int:
        return self._below(2**k)

    def shuffle(self, x: MutableSequence) -> None:
        """Python swaps items, which for the rows of an array is not a shuffle."""
        for last in reversed(range(1, len(x))):
            other = self._below(last + 1, False)
            x[last], x[other] = x[other], x[last]

    def binomialvariate(self, n: int = 1, p: float = 0.5) -> int:
        return self._count(SciPyLaw("binom", (n, p)), True)

    def choices(
        self, population: Sequence, weights: Any = None, *, cum_weights: Any = None, k: int = 1
    ) -> list:
        if cum_weights is not None:
            weights = np.diff(cum_weights, prepend=0)
        weights = [1.0] * len(population) if weights is None else [float(w) for w in weights]
        if min(weights) < 0:
            reason = "it gives `choices` a negative weight, which Python does not check"
            raise self.sequence.stopper.stop(GiveUp(reason))
        return [population[self._weighted(weights, index == 0)] for index in range(k)]


class Generators:
    """One stand-in of each kind. Each is also an instance of the class that it stands for."""

    def __init__(self, sequence: ChoiceSequence, ahead: DrawsAhead) -> None:
        reals = np.random.default_rng(0), np.random.RandomState(0), random.Random(0)
        self.sequence, self._classes = sequence, tuple(map(type, reals))
        self.new: Any = _stand_in(_NewStyle, np.random.Generator)(np.random.PCG64(0))
        self.old: Any = _stand_in(_OldStyle, np.random.RandomState)(0)
        self.python: Any = _stand_in(_PythonDraws, random.Random)()
        self.all = self.new, self.old, self.python
        for each, real in zip(self.all, reals, strict=True):
            each.sequence, each.ahead, each.real = sequence, ahead, real

    def draw_in(self, batch: InBatches | None) -> None:
        for each in self.all:
            each.batch = batch

    def without_lanes(self, value: Result) -> Result:
        """In a batch, the lanes are divided until it has one real value."""
        return self.new.batch.real(value) if self.new.batch else value

    def standing_for(self, real: object) -> object | None:
        """A subclass may draw in another way, so it has none."""
        pairs = zip(self.all, self._classes, strict=True)
        return next((ours for ours, cls in pairs if type(real) is cls or real is ours), None)


def scipys_draw(generators: Generators, real: Callable[..., Drawn]) -> Callable[..., Drawn]:
    """For the method `rvs` of a distribution of `scipy.stats`."""

    def rvs(family: Any, *given: Any, random_state: object = None, **more: Any) -> Drawn:
        ours = family.random_state if random_state is None else random_state
        if random_state is None:
            ours = generators.standing_for(ours)
        if not isinstance(ours, _NumpyDraws):  # a seed, so no chance is involved
            return real(family, *given, random_state=random_state, **more)
        if ours.batch and (drawn := ours.batch.number(ours, _rvs(family), given, more)) is not None:
            return drawn
        shapes = [name.strip() for name in (family.shapes or "").split(",") if name]
        is_discrete = hasattr(family, "pmf")
        names = [*shapes, "loc", *([] if is_discrete else ["scale"]), "size"]
        if ours.sequence.is_past_its_path():
            with ours.sequence.paused():
                real(family, *given, random_state=ours.real, **more)
        named: dict[str, Any] = {"loc": 0, "scale": 1.0}
        named |= dict(zip(names, given, strict=False)) | more
        size, parameters = named.get("size"), [named[each] for each in shapes]
        if is_discrete:
            return ours.counts(lambda *of: SciPyLaw(family, of), size, *parameters) + named["loc"]

        def law_of(loc: float, scale: float, *of: float) -> laws.Scaled:
            return laws.NORMAL if family.name == "norm" else SciPyLaw(family, of), loc, scale

        return ours.numbers(law_of, size, named["loc"], named["scale"], *parameters)

    return rvs


@functools.lru_cache(256)
def _rvs(family: Any) -> Callable[..., Drawn]:
    return lambda generator, *given, **more: family.rvs(*given, random_state=generator, **more)


def box_sample(real: Callable[..., Drawn]) -> Callable[..., Drawn]:
    """For `Box.sample`, which makes whole numbers by rounding continuous ones in an array."""

    def sample(box: Any, *given: object, **more: object) -> Drawn:
        if box.dtype.kind not in "iu" or not box.is_bounded() or any((*given, *more.values())):
            return real(box, *given, **more)
        return box.np_random.integers(box.low, box.high, endpoint=True).astype(box.dtype)

    return sample


def categorical_sample(prob_n: ArrayLike, np_random: Any) -> np.intp:
    """Gymnasium's function of this name, as one choice. Its grids call it at every step."""
    if not isinstance(np_random, _Draws):
        return toy_text_utils.categorical_sample(prob_n, np_random)
    given = np.asarray(prob_n)
    indices, chances = _categories(given.tobytes(), given.dtype)
    return indices[np_random.sequence.choose(len(chances), chances)]


@functools.lru_cache(1024)
def _categories(prob_n: bytes, dtype: np.dtype) -> tuple[list[np.intp], list[float]]:
    """The first index whose sum is above a uniform draw is taken; or 0, if there is none."""
    sums = np.frombuffer(prob_n, dtype).cumsum().astype(float)
    _, edges, chances = slices(UNIFORM, sums.tobytes(), 0.0, 1.0)
    return [np.argmax(sums >= edge - SLIVER * (edge == 1)) for edge in edges[1:]], chances


@functools.lru_cache(1024)
def _normalised(weights: tuple[float, ...]) -> tuple[list[int], list[float]]:
    possible, total = [i for i, weight in enumerate(weights) if weight > 0], math.fsum(weights)
    return possible, [weights[index] / total for index in possible]


@functools.cache
def _stand_in(draws: type, real: type) -> type:
    """Every draw that is not known here ends the building."""
    known: dict[str, Callable[..., Drawn]] = {}
    if real is random.Random:
        known |= {name: getattr(real, name) for name in (*compat.BUILT_ON_RANDBELOW, "uniform")}
        known |= {name: _python_law(law) for name, law in laws.PYTHON_CONTINUOUS.items()}
    else:
        for kind, table in (("numbers", laws.NUMPY_CONTINUOUS), ("counts", laws.NUMPY_DISCRETE)):
            known |= {name: _numpy_law(kind, law) for name, law in table.items()}
    names = {name for name in dir(real) if not name.startswith("_")} - {"seed", "VERSION"}
    known |= {name: getattr(draws, name) for name in names if hasattr(draws, name)}
    members: dict[str, object] = {
        name: _checked(name, known[name])
        if name in known
        else property(functools.partial(_Draws._refuse, name=name))
        for name in names
    }
    members |= {compat.RANDBELOW: _Draws._below, "__module__": __name__}
    members |= {
        name: members.get("random_sample") for name in ("sample", "ranf") if draws is _OldStyle
    }
    return type(f"StandIn{real.__name__}", (draws, real), members)


def _python_law(law_of: Callable[..., laws.Scaled]) -> Callable[..., Drawn]:
    return lambda self, *given, **more: self._number(*law_of(*given, **more), True)


def _numpy_law(kind: str, law_of: Callable[..., object]) -> Callable[..., Drawn]:
    parameters = inspect.signature(law_of).parameters

    def draw(self: _NumpyDraws, *given: Any, **more: Any) -> Drawn:
        size = given[len(parameters)] if len(given) > len(parameters) else more.pop("size", None)
        rest = list(parameters.values())[len(given) :]
        values = [*given[: len(parameters)], *(more.pop(each.name, each.default) for each in rest)]
        if more or len(given) > len(parameters) + 1:
            raise TypeError("an option that is not known")
        return getattr(self, kind)(law_of, size, *values)

    return draw


def _checked(name: str, draw: Callable[..., Drawn]) -> Callable[..., Drawn]:
    """The real generator gets the arguments first, so that the same ones are refused."""

    def checked(self: _Draws, *given: Any, **more: Any) -> Drawn:
        if self.batch and name not in ("shuffle", "sample"):
            if (drawn := self.batch.method(self, name, given, more)) is not None:
                return drawn
            if name != "choices":
                given, more = self.batch.real((given, more))
        site = self.ahead.site() if self.ahead.sites or self.ahead.is_probing else None
        if site and (deferred := _deferred(self, site, name, given, more)) is not None:
            return deferred
        if not ((given or more) and self.sequence.is_past_its_path()):
            return draw(self, *given, **more)
        copies = map(copy.copy, given) if name == "shuffle" else given
        real = getattr(self.real, name)(*copies, **more)
        try:
            ours = draw(self, *given, **more)
        except Exception:
            self._refuse(name)
        if not _are_of_one_type(ours, real) and name not in ("choice", "choices", "sample"):
            self._refuse(name)
        return ours

    checked.__name__ = name
    return checked


def _deferred(generator: _Draws, site: Hashable, name: str, given: tuple, more: dict) -> Drawn:
    """None unless the call gives numbers that are drawn one by one, each for itself."""
    if name == "choices" and more.get("k", 1) > 1 and more.keys() <= {"k", "weights"}:
        generator.real.choices(*given, **more)  # type: ignore[attr-defined]
        arguments = _hashable((*given, *([more["weights"]] if "weights" in more else [])))
        recipe = Recipe(site, generator, name, arguments or (), ((operator.getitem, (), (0,)),))
        return arguments and [generator.ahead.new(recipe) for _ in range(more["k"])]
    if isinstance(generator, _NumpyDraws):
        call = parameters_and_size(name, given, more)
    else:
        call = None if more or name in _NEVER_DEFERRED else (given, None)
    if call is None:
        return None
    real, ahead, given = getattr(generator.real, name)(*given, **more), generator.ahead, call[0]
    if type(real) is not np.ndarray:
        is_a_number = type(real) is not bool and isinstance(real, int | float | np.number)
        arguments = _hashable(given)
        if not (is_a_number and arguments is not None):
            return None
        return ahead.new(Recipe(site, generator, name, arguments))
    if real.dtype.kind not in "iuf" or (name == "choice" and np.ndim(given[0]) > 1):
        return None
    if name == "choice" or not given:
        rows = [_hashable(given)] * real.size
    else:
        columns = (np.broadcast_to(each, real.shape).ravel().tolist() for each in given)
        rows = list(map(_hashable, zip(*columns, strict=True)))
    if None in rows:
        return None
    typed = ((cast_to, (), (real.dtype,)),)
    items = [ahead.new(Recipe(site, generator, name, row or (), typed)) for row in rows]
    return ahead.array(items, real.shape, real.dtype)


def parameters_and_size(name: str, given: tuple, more: dict) -> tuple[tuple, Any] | None:
    """Of a call of NumPy's whose numbers are drawn each for itself. None for any other."""
    if name in ("rand", "randn"):
        return None if more else ((), given or None)
    if (parameters := _PARAMETERS.get(name)) is None or len(given) > len(parameters) + 1:
        return None
    named = dict(zip([*parameters, "size"], given, strict=False)) | more
    if not named.keys() <= {*parameters, "size"}:
        return None
    size = named.pop("size", None)
    if name == "choice" and not named.get("replace", True):
        return None
    return tuple(named.get(each, default) for each, default in parameters.items()), size


def _hashable(arguments: tuple) -> tuple | None:
    """With tuples for lists and arrays of numbers. None if there is anything else."""
    is_listed = [type(each) in (list, tuple, np.ndarray) for each in arguments]
    plain = tuple(tuple(x) if listed else x for x, listed in zip(arguments, is_listed, strict=True))
    items = (
        item for x, listed in zip(plain, is_listed, strict=True) for item in (x if listed else [x])
    )
    is_plain = all(
        type(each) in SCALARS and type(each) not in (bool, str)
        for each in items
        if each is not True
    )
    return plain if is_plain else None


_NEVER_DEFERRED = {"shuffle", "sample", "choices", "getrandbits"}
# The parameters of NumPy's draws before `size`, with their defaults. For `choice`, with it.
_PARAMETERS: dict[str, dict[str, object]] = {
    name: {key: each.default for key, each in inspect.signature(law).parameters.items()}
    for name, law in (*laws.NUMPY_CONTINUOUS.items(), *laws.NUMPY_DISCRETE.items())
}
_PARAMETERS |= {name: {"low": None, "high": None} for name in ("integers", "randint")}
_PARAMETERS |= {"random": {}, "random_sample": {}}
_PARAMETERS["choice"] = {"a": None, "size": None, "replace": True, "p": None}


def _are_of_one_type(ours: Drawn, real: Drawn) -> bool:
    if type(ours) is np.ndarray and type(real) is np.ndarray:
        return ours.shape == real.shape and ours.dtype in (real.dtype, object)
    return type(ours) is type(real) or (type(ours) is Continuous and isinstance(real, float))
