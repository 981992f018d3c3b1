"""Probability laws. SciPy has their probabilities, and these tables say how it names each draw."""

import functools
import math
from collections.abc import Callable, Hashable
from importlib import import_module
from statistics import NormalDist
from typing import Any, NamedTuple, Protocol

import numpy as np

TAIL = 1e-17  # counts that are less likely than this are left out
MOST_VALUES = 1_000_000


class Law(Hashable, Protocol):
    def cdf(self, x: float, /) -> float: ...
    def inv_cdf(self, p: float, /) -> float: ...


class Uniform(NamedTuple):
    """On [0, 1). With a `grain`, it takes only the multiples of that, as a float32 draw does."""

    grain: float = 0.0

    def cdf(self, x: float) -> float:
        if self.grain and 0 < x < 1:
            return math.ceil(float(np.float32(x)) / self.grain) * self.grain
        return x

    def inv_cdf(self, p: float) -> float:
        return p // self.grain * self.grain if self.grain else p


class SciPyLaw(NamedTuple):
    family: Any  # a distribution of `scipy.stats`, or its name
    shapes: tuple[float, ...] = ()

    @property
    def scipy(self) -> Any:
        is_named = isinstance(self.family, str)
        return getattr(import_module("scipy.stats"), self.family) if is_named else self.family

    @functools.lru_cache(2**16)  # noqa: B019
    def cdf(self, x: float) -> float:
        return float(self.scipy.cdf(x, *self.shapes))

    @functools.lru_cache(2**16)  # noqa: B019
    def inv_cdf(self, p: float) -> float:
        return float(self.scipy.ppf(p, *self.shapes))


# These two need no SciPy, whose `stats` takes longer to import than a small model takes to build.
UNIFORM, NORMAL = Uniform(), NormalDist()
Scaled = tuple[Law, float, float]  # a law, then its location and its scale


def _law(family: str, *shapes: float, loc: float = 0.0, scale: float = 1.0) -> Scaled:
    return SciPyLaw(family, shapes), loc, scale


def _triangular(left: float, mode: float, right: float) -> Scaled:
    return _law("triang", (mode - left) / (right - left), loc=left, scale=right - left)


# Each has the parameters of NumPy's method of that name, without `size`.
NUMPY_CONTINUOUS: dict[str, Callable[..., Scaled]] = {
    "beta": lambda a, b: _law("beta", a, b),
    "chisquare": lambda df: _law("chi2", df),
    "exponential": lambda scale=1.0: _law("expon", scale=scale),
    "f": lambda dfnum, dfden: _law("f", dfnum, dfden),
    "gamma": lambda shape, scale=1.0: _law("gamma", shape, scale=scale),
    "gumbel": lambda loc=0.0, scale=1.0: _law("gumbel_r", loc=loc, scale=scale),
    "laplace": lambda loc=0.0, scale=1.0: _law("laplace", loc=loc, scale=scale),
    "logistic": lambda loc=0.0, scale=1.0: _law("logistic", loc=loc, scale=scale),
    "lognormal": lambda mean=0.0, sigma=1.0: _law("lognorm", sigma, scale=math.exp(mean)),
    "normal": lambda loc=0.0, scale=1.0: (NORMAL, loc, scale),
    "pareto": lambda a: _law("lomax", a),
    "power": lambda a: _law("powerlaw", a),
    "rayleigh": lambda scale=1.0: _law("rayleigh", scale=scale),
    "standard_cauchy": lambda: _law("cauchy"),
    "standard_exponential": lambda: _law("expon"),
    "standard_gamma": lambda shape: _law("gamma", shape),
    "standard_normal": lambda: (NORMAL, 0.0, 1.0),
    "standard_t": lambda df: _law("t", df),
    "triangular": _triangular,
    "uniform": lambda low=0.0, high=1.0: (UNIFORM, low, high - low),
    "wald": lambda mean, scale: _law("invgauss", mean / scale, scale=scale),
    "weibull": lambda a: _law("weibull_min", a),
}
NUMPY_DISCRETE: dict[str, Callable[..., SciPyLaw]] = {
    "binomial": lambda n, p: SciPyLaw("binom", (int(n), p)),
    "geometric": lambda p: SciPyLaw("geom", (p,)),
    "hypergeometric": lambda ngood, nbad, nsample: SciPyLaw(
        "hypergeom", (ngood + nbad, ngood, nsample)
    ),
    "logseries": lambda p: SciPyLaw("logser", (p,)),
    "negative_binomial": lambda n, p: SciPyLaw("nbinom", (n, p)),
    "poisson": lambda lam=1.0: SciPyLaw("poisson", (lam,)),
    "zipf": lambda a: SciPyLaw("zipf", (a,)),
}
PYTHON_CONTINUOUS: dict[str, Callable[..., Scaled]] = {
    "betavariate": lambda alpha, beta: _law("beta", alpha, beta),
    "expovariate": lambda lambd=1.0: _law("expon", scale=1 / lambd),
    "gammavariate": lambda alpha, beta: _law("gamma", alpha, scale=beta),
    "gauss": lambda mu=0.0, sigma=1.0: (NORMAL, mu, sigma),
    "lognormvariate": lambda mu, sigma: _law("lognorm", abs(sigma), scale=math.exp(mu)),
    "normalvariate": lambda mu=0.0, sigma=1.0: (NORMAL, mu, sigma),
    "paretovariate": lambda alpha: _law("pareto", alpha),
    "triangular": lambda low=0.0, high=1.0, mode=None: _triangular(
        low, (low + high) / 2 if mode is None else mode, high
    ),
    "weibullvariate": lambda alpha, beta: _law("weibull_min", beta, scale=alpha),
}


@functools.lru_cache(4096)
def table_of(law: SciPyLaw) -> tuple[list[int], tuple[float, ...]] | None:
    """The values of a discrete law that are not negligible, and their chances. None if too many."""
    if hasattr(law.family, "xk"):  # a law that was given by its values
        return law.family.xk[law.family.pk > 0].tolist(), tuple(law.family.pk[law.family.pk > 0])
    is_poisson = law.family == "poisson"
    has_a_plain_mean = is_poisson or law.family == "binom"  # SciPy's median is slow
    middle, reach = (
        (math.prod(law.shapes) if has_a_plain_mean else law.scipy.median(*law.shapes)),
        64,
    )
    while reach <= MOST_VALUES:
        values = np.arange(int(middle) - reach, int(middle) + reach + 1)
        chances = _poisson(middle, values) if is_poisson else law.scipy.pmf(values, *law.shapes)
        if max(chances[0], chances[-1]) <= TAIL and chances.sum() > 1 - 1e-9:
            return values[chances > TAIL].tolist(), tuple(chances[chances > TAIL].tolist())
        reach *= 4
    return None


def _poisson(mean: float, counts: np.ndarray) -> np.ndarray:
    """The commonest law of all is written out, to spare a small model the import of SciPy."""
    if mean == 0:
        return (counts == 0) * 1.0
    logs = (
        k * math.log(mean) - mean - math.lgamma(k + 1) if k >= 0 else -math.inf
        for k in counts.tolist()
    )
    return np.array(list(map(math.exp, logs)))
