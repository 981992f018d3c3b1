"""Steering a genetic algorithm, as a Gymnasium environment."""

import math
import os
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from kancil.checks import one_of, whole_number
from kancil.envs.drawn import DrawnEnv
from kancil.envs.genetic.controls import MENU, Setting
from kancil.evolution import PROBLEMS, GeneticAlgorithm, Problem, make_problem
from kancil.evolution.algorithm import OnPopulation
from kancil.files import FilePath
from kancil.inspection.contract import Action

HALF_WAY_DEVIATIONS = 5.0

HALF_WAY_STAGNATION = 5


class Progress:
    """How far the best fitness has come from that of the first population.

    The unit is a hundredth of the way to the optimum. If that is unknown, it is the standard
    deviation of the first population's fitness, or the first gain where all were equally fit.
    """

    def __init__(self, first_fitness: np.ndarray, optimum: float | None) -> None:
        self._first = self._best = float(first_fitness.max())
        self._optimum = optimum
        if optimum is not None:
            self._unit = (optimum - self._first) / 100
        else:
            # Dividing first keeps the squares of a huge or tiny fitness within a float's range.
            width = float(np.ptp(first_fitness))
            self._unit = width and width * float(((first_fitness - self._first) / width).std())

    def advance(self, best: float) -> float:
        """Record the best fitness so far, and give its gain in units."""
        gain, self._best = best - self._best, best
        if gain and self._unit <= 0:
            self._unit = gain
        return gain and gain / self._unit

    @property
    def at_optimum(self) -> bool:
        return self._optimum is not None and self._best >= self._optimum

    @property
    def share(self) -> float:
        """From 0 to 1: the share of the way to the optimum, or else a curve that levels off."""
        if self.at_optimum:
            return 1.0
        units = (self._best - self._first) / (self._unit or 1.0)
        if self._optimum is None:
            return 1 - HALF_WAY_DEVIATIONS / (units + HALF_WAY_DEVIATIONS)
        return units / 100


class GeneticEnv(DrawnEnv):
    """`kancil/Genetic-v0`: set a genetic algorithm's parameters, one generation at a time.

    Observation: four float32 numbers from 0 to 1.
        progress: the share of the way from the first population's best fitness to the optimum.
            If that is unknown, it is r / (r + 5), where r is the sum of the rewards so far.
        diversity: 1 for a random population, 0 when all genomes are the same.
        stagnation: s / (s + 5), after s generations without a better best.
        budget left: the share of the evaluations still to spend, the first population's aside.

    Action: the mutations in a child (0.5 to 16 genes on average; at most half of its bits, or all
    of its real genes), the crossover rate (0 to 1) and the selection pressure (tournaments of 2 to
    8). It is an index into `MENU`, or a Box from -1 to 1 in each part, in which mutations and
    pressure are on a log scale.

    Reward: the gain in best fitness, in percent of the way from the first population's best to
    the optimum. If that is unknown, the unit is the standard deviation of the first population's
    fitness (the first gain, should all be equally fit). So the fitness may have any scale.

    Ending: termination, when the budget is spent or a known optimum is reached.

    In each generation the fittest fifth of the population lives on, and children made by uniform
    crossover replace the rest. `info` holds `best_fitness` and `evaluations`.

    Args:
        problem: a name in `kancil.evolution.PROBLEMS`, a knapsack file, a `Problem`, or a function
            from a population to its fitness. "knapsack" is a fresh instance in every episode.
        size: the number of genes of a problem given by name.
        n_bits: the length of a function's bit strings.
        bounds: a (low, high) pair for each of a function's real genes.
        population: how many genomes live at once.
        evaluations: an episode's budget, the first population included.
        actions: "discrete" or "box".
        render_mode: "human" for a window, "rgb_array" for frames.

    Attributes:
        problem: this episode's fitness function.
        algorithm: this episode's `GeneticAlgorithm`, with its `best` genome and its `history`.
    """

    picture_size = (840, 560)
    metadata: dict[str, Any] = {"render_modes": ["human", "rgb_array"], "render_fps": 15}  # noqa: RUF012
    default_gamma = 1.0
    observation_names = ("progress", "diversity", "stagnation", "budget left")

    def __init__(
        self,
        problem: FilePath | OnPopulation = "leading-ones",
        size: int | None = None,
        n_bits: int | None = None,
        bounds: ArrayLike | None = None,
        population: int = 20,
        evaluations: int = 1000,
        actions: str = "discrete",
        render_mode: str | None = None,
    ) -> None:
        if render_mode is not None:
            one_of("render mode", render_mode, self.metadata["render_modes"])
        self.render_mode = render_mode
        self.problem = _fitness_function(problem, size)
        self._name = problem if isinstance(problem, str) and problem in PROBLEMS else None
        self._size, self._n_bits, self._bounds = size, n_bits, bounds
        self.population = whole_number("population", population, 2)
        self.evaluations = whole_number("evaluations", evaluations, self.population + 1)

        self.observation_space = gym.spaces.Box(0, 1, (len(self.observation_names),), np.float32)
        if one_of("kind of actions", actions, ("discrete", "box")) == "box":
            self.action_space = gym.spaces.Box(-1, 1, (len(Setting._fields),), np.float32)
        else:
            self.action_space = gym.spaces.Discrete(len(MENU))
            self.action_names = tuple(map(str, MENU))
        self._setting: Setting | None = None
        self._stagnation = 0
        self._begin(seed=0)  # so that a bad genome or fitness function is refused here
        self._running = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=None if seed is None else int(seed))
        instance_seed, run_seed = self.np_random.integers(2**63, size=2).tolist()
        if self._name:
            self.problem = make_problem(self._name, self._size, instance_seed)
        self._begin(run_seed)
        self._running = True
        if self.render_mode == "human":
            self.render()
        return self._observe(), self._info()

    def step(self, action: Action) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if not self._running:
            raise ValueError("No run is under way. Call reset to begin an episode.")
        setting = self._setting = self._read(action)
        genomes = self.algorithm.population
        # Flipping more than half of the bits would undo randomness, not add to it.
        highest_rate = 0.5 if genomes.dtype == bool else 1.0
        mutation_rate = min(setting.mutations / genomes.shape[1], highest_rate)
        if genomes.dtype.kind == "i":  # a permutation is inverted as a whole
            mutation_rate = min(setting.mutations, 1.0)
        self.algorithm.step(mutation_rate, setting.crossover_rate, setting.pressure)

        reward = self._progress.advance(self.algorithm.best_fitness)
        self._stagnation = 0 if reward else self._stagnation + 1
        self._running = not (self.algorithm.stopped_by or self._progress.at_optimum)
        if self.render_mode == "human":
            self.render()
        return self._observe(), reward, not self._running, False, self._info()

    def _draw(self, surface: Any, *details: Any) -> None:
        from kancil.rendering.population import PopulationScene, draw_scene  # loads Pygame

        problem, bounds, run = self.problem, self._bounds, self.algorithm
        genes = run.population[np.argsort(-run.fitness, kind="stable")]
        has_bits = genes.dtype == bool
        if not has_bits:
            low, high = np.array(getattr(problem, "bounds", None) if bounds is None else bounds).T
            genes = ((genes - low) / (high - low)).clip(0, 1)
        _, _, best, mean, diversity = np.transpose(run.history)
        name = getattr(problem, "name", "Your fitness function")
        scene = PopulationScene(
            title=f"{name}: {run.evaluations:,} of {run.budget:,} evaluations",
            caption=str(self._setting or "the first population").capitalize(),
            genes=genes,
            has_bits=has_bits,
            best=best,
            mean=mean,
            diversity=diversity,
            optimum=getattr(problem, "optimum", None),
        )
        draw_scene(surface, scene)

    def _begin(self, seed: int) -> None:
        self.algorithm = GeneticAlgorithm(
            self.problem,
            n_bits=self._n_bits,
            bounds=self._bounds,
            evaluations=self.evaluations,
            population=self.population,
            elites=math.ceil(self.population / 5),
            selection="tournament",
            seed=seed,
        )
        optimum = self.problem.optimum if isinstance(self.problem, Problem) else None
        self._progress = Progress(self.algorithm.fitness, optimum)
        self._stagnation = 0
        self._setting = None

    def _read(self, action: Action) -> Setting:
        if isinstance(self.action_space, gym.spaces.Box):
            return Setting.from_box(action)
        index = action.item() if isinstance(action, np.ndarray) and action.size == 1 else action
        return MENU[whole_number("The action", index, 0, len(MENU) - 1)]

    def _observe(self) -> np.ndarray:
        stagnation = self._stagnation / (self._stagnation + HALF_WAY_STAGNATION)
        unspent = self.evaluations - self.algorithm.evaluations
        budget_left = unspent / (self.evaluations - self.population)
        parts = (self._progress.share, self.algorithm.diversity, stagnation, budget_left)
        return np.array(parts, dtype=np.float32)

    def _info(self) -> dict[str, Any]:
        run = self.algorithm
        return {"best_fitness": run.best_fitness, "evaluations": run.evaluations}


def _fitness_function(problem: object, size: int | None) -> OnPopulation:
    if isinstance(problem, str | os.PathLike):
        return make_problem(problem, size)
    if not callable(problem):
        raise ValueError(f"problem must be a name, a file or a fitness function, not {problem!r}.")
    if size is not None:
        raise ValueError("size is for a problem given by name. A function takes n_bits or bounds.")
    return problem
