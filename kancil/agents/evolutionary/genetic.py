"""A genetic algorithm over policies, whose fitness is the return of an episode."""

import math
from dataclasses import InitVar, field
from itertools import pairwise
from typing import Any, Self, cast

import gymnasium as gym
import numpy as np

from kancil.agents.base import Settings
from kancil.agents.engine.choices import masked, one_hot
from kancil.agents.features.base import Partition
from kancil.agents.features.choice import make_features
from kancil.agents.features.numbering import Catalogue, Numbering
from kancil.agents.features.warm_up import warm_up
from kancil.agents.learning.python_agent import PythonAgent, Transition
from kancil.agents.policies.flat_actions import FlatActions
from kancil.agents.saving.file import State, restore
from kancil.checks import number, one_of, whole_number
from kancil.evolution import breed
from kancil.inspection.contract import Action, Batch, Observation
from kancil.inspection.masks import split
from kancil.inspection.spaces import batch_size, count_observations, finite_rows, row_reader
from kancil.planning import MDP

PRESSURE = 4
LONGEST_EPISODE = 10_000
# A table's episode is cut after this many steps for each state met so far: it is going in circles.
PATIENCE = 4


Inputs = tuple[Any, np.ndarray | None]  # what the policy reads, and which outputs are legal
MOST_GENES = 1_000_000


class TableShape:
    """The genome holds the outputs for each state."""

    mutation_rate, sigma, limit = 0.03, 1.0, 1.0

    def __init__(self, features: Any, n_outputs: int) -> None:
        self.features: Partition = features
        self.n_outputs, self.n_genes = n_outputs, _checked_genes(features.n_states * n_outputs)

        self.has_a_row_for_each_observation = isinstance(features, Numbering | Catalogue)

    def read(self, observation: Observation) -> Any:
        return self.features.state(observation)

    def read_batch(self, observation: Observation) -> np.ndarray:
        return self.features.states(observation)

    def outputs(self, genome: np.ndarray, inputs: Any) -> np.ndarray:
        return genome.reshape(-1, self.n_outputs)[inputs]

    def fitted(self) -> Any:
        return self.features.fitted()


class NetworkShape:
    """The genome holds the weights of a network with tanh layers; with none, it is linear."""

    mutation_rate, sigma, limit = 0.3, 0.3, 5.0
    has_a_row_for_each_observation = False

    def __init__(
        self, space: gym.Space, scaling: object, hidden: list[int], n_outputs: int
    ) -> None:
        self.space, self._read = space, row_reader(space)
        self.mean, self.spread = np.array(scaling, dtype=float)
        widths = [len(self.mean), *hidden, n_outputs]
        self.shapes = [(fan_in + 1, fan_out) for fan_in, fan_out in pairwise(widths)]
        self.n_genes = _checked_genes(sum(rows * columns for rows, columns in self.shapes))

    def read(self, observation: Observation) -> np.ndarray:
        row = self._read(observation)
        if not math.isfinite(row.sum()):
            finite_rows(self.space, observation)
        return (row - self.mean) / self.spread

    def read_batch(self, observation: Observation) -> np.ndarray:
        return (finite_rows(self.space, observation) - self.mean) / self.spread

    def outputs(self, genome: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        used = 0
        for layer, (rows, columns) in enumerate(self.shapes):
            weights = genome[used : used + rows * columns].reshape(rows, columns)
            inputs = (np.tanh(inputs) if layer else inputs) @ weights[:-1] + weights[-1]
            used += rows * columns
        return inputs

    def fitted(self) -> Any:
        return [self.mean.tolist(), self.spread.tolist()]


def _checked_genes(n_genes: int) -> int:
    if n_genes > MOST_GENES:
        raise ValueError(
            f"This policy has {n_genes:,} genes, and the limit is {MOST_GENES:,}. Use dqn or ppo."
        )
    return n_genes


class Genetic(PythonAgent[Inputs]):
    """Evolves a table, linear or small neural policy; continuous actions too.

    In each generation every genome plays one episode. The fittest then challenges the champion,
    which is the policy that `predict` follows, over `trials` fresh episodes, because one lucky
    episode proves little. Among tables with equal returns, the one that reached the rarest state
    is fitter: before any has found a maze's goal, nothing else tells them apart.

    Settings:
        policy: "table", "linear" or "neural"; by default a table for discrete observations.
        hidden: the width of the neural policy's one hidden layer.
        mutation_rate, sigma: the chance that a gene changes, and by about how much.
    """

    policy: str | None = None
    hidden: int = 8
    population: int = 30
    trials: int = 5
    mutation_rate: float | None = None
    sigma: float | None = None
    # From a saved agent, to take the place of a warm-up.
    fitted_inputs: InitVar[Any] = field(default=cast(Any, None))

    fixed_settings = (*PythonAgent.fixed_settings, "policy", "hidden", "population")

    def __post_init__(self, fitted_inputs: object = None) -> None:
        super().__post_init__()
        mdp = self._model.mdp
        if self.policy is None:
            is_small = mdp or count_observations(self.env.observation_space) <= 10_000
            self.policy = "table" if is_small else "linear"
        self.shape = self._new_shape(mdp, fitted_inputs)
        self.population = whole_number(
            "population", self.population, 4, 10**8 // self.shape.n_genes
        )
        self._settings_changed({})
        self.genomes = self._rng.uniform(-1, 1, (self.population, self.shape.n_genes))
        self.champion, self.generation = self.genomes[0].copy(), 0
        self._champions_returns: list[float] = []
        self._played: list[tuple[float, float]] = []  # return and novelty, in this generation
        self._path: list[int] = []  # the states of the fittest's first trial
        n_states = self.shape.features.n_states if isinstance(self.shape, TableShape) else 0
        self._visitors = np.zeros(n_states)  # the episodes that have been in each state
        self._horizon = self._next_horizon()
        self._start_afresh()

    def _settings_changed(self, old: Settings) -> None:
        for name, high in (("mutation_rate", 1), ("sigma", np.inf)):
            given = getattr(self, name)
            usual = getattr(self.shape, name)
            setattr(self, name, usual if given is None else number(name, given, 0, high))
        self.trials = whole_number("trials", self.trials, 1)
        if old.keys() & {"gamma", "trials"}:  # the generation begins again
            self._played, self._champions_returns, self._session = [], [], None

    def _predict(self, observation: Batch, deterministic: bool, masks: np.ndarray | None) -> Action:
        flat = self._champions_actions(observation, masks)
        if batch_size(self.env.observation_space, observation) is None:
            return self._flat.decode(flat[0])
        return self._flat.decode_batch(flat)

    def _probabilities(
        self, observation: Batch, deterministic: bool, legal: np.ndarray | None
    ) -> np.ndarray:
        sizes = self._actions.sizes
        masks = None if legal is None else legal.reshape(-1, *sizes)
        parts = self._champions_actions(observation, masks).reshape(-1, len(sizes))
        return one_hot(np.asarray(np.ravel_multi_index(tuple(parts.T), sizes)), self.n_actions)

    def state_dict(self) -> State:
        return super().state_dict() | {
            "genomes": self.genomes,
            "champion": self.champion,
            "path": self._path,
            "visitors": self._visitors,
            "inputs": self.shape.fitted(),
            "progress": [self.generation, self._horizon, self._played, self._champions_returns],
        }

    @classmethod
    def restored(cls, env: gym.Env, settings: Settings, saved: State) -> Self:
        return super().restored(env, settings | {"fitted_inputs": saved["inputs"]}, saved)

    def load_state_dict(self, saved: State) -> None:
        super().load_state_dict(saved)
        restore(self.genomes, saved["genomes"])
        restore(self.champion, saved["champion"])
        restore(self._visitors, saved["visitors"])
        self.generation, self._horizon, played, returns = saved["progress"]
        self._path = list(saved["path"])
        self._played, self._champions_returns = list(played), list(returns)

    def _check_actions(self) -> None:
        self._flat = FlatActions(self._actions)

    def _new_shape(self, mdp: MDP | None, fitted: object) -> TableShape | NetworkShape:
        n_outputs, rng = gym.spaces.flatdim(self._flat.flat), self._rng.spawn(1)[0]
        if one_of("policy", self.policy, ("table", "linear", "neural")) == "table":
            return TableShape(make_features(fitted, self.env, mdp, rng, False), n_outputs)
        if fitted is None:
            seen = warm_up(self.env, rng)
            fitted = seen.mean(axis=0), np.where(seen.std(axis=0) > 0, seen.std(axis=0), 1)
        hidden = [whole_number("hidden", self.hidden, 1)] if self.policy == "neural" else []
        return NetworkShape(self.env.observation_space, fitted, hidden, n_outputs)

    def _champions_actions(self, observation: Batch, masks: np.ndarray | None) -> np.ndarray:
        legal = None if masks is None else np.array(list(map(self._flat.legal_outputs, masks)))
        return self._act(self.champion, self.shape.read_batch(observation), legal)

    def _act(self, genome: np.ndarray, inputs: Any, legal: np.ndarray | None) -> np.ndarray:
        outputs, flat = masked(self.shape.outputs(genome, inputs), legal), self._flat.flat
        if isinstance(flat, gym.spaces.Discrete):
            return outputs.argmax(axis=-1)
        if isinstance(flat, gym.spaces.MultiDiscrete):
            parts = split(self._actions, outputs)
            return np.stack([part.argmax(axis=-1) for part in parts], axis=-1)
        return outputs.clip(-1, 1)

    def _encode(self, observation: Observation, mask: np.ndarray | None) -> Inputs:
        legal = None if mask is None else self._flat.legal_outputs(mask)
        return self.shape.read(observation), legal

    def _choose(self, seen: Inputs) -> np.ndarray:
        return self._act(self._player, *seen)

    def _real_action(self, chosen: np.ndarray) -> Action:
        return self._flat.decode(chosen)

    def _observe(self, transition: Transition[Inputs]) -> None:
        self._discounted += self.gamma ** (self._length - 1) * transition.reward
        if len(self._visitors):
            self._states_met.add(transition.seen[0])
        if self._seen is not None and self._length >= self._horizon:
            self._end_episode()
        if self._seen is None:
            states = sorted(self._states_met)
            self._visitors[states] += 1
            self._played.append(
                (self._discounted, float(np.max(1 / self._visitors[states], initial=0)))
            )
            if len(self._played) == len(self.genomes) + 1:
                self._path = states
            if len(self._played) == len(self.genomes) + 2 * self.trials:
                self._next_generation()
            self._start_afresh()

    def _start_afresh(self) -> None:
        """Each genome plays once, then the fittest plays its trials, and then the champion."""
        self._discounted, self._states_met = 0.0, cast(set[int], set())
        turn = len(self._played)
        if turn < len(self.genomes):
            self._player = self.genomes[turn]
        elif turn < len(self.genomes) + self.trials:
            self._player = self.genomes[self._ranks().argmax()]
        else:
            self._player = self.champion

    def _ranks(self) -> np.ndarray:
        returns, novelties = np.array(self._played[: len(self.genomes)]).T
        return np.lexsort((novelties, returns)).argsort()

    def _next_generation(self) -> None:
        ranks, size = self._ranks(), len(self.genomes)
        fittest, returns = self.genomes[ranks.argmax()], [each[0] for each in self._played[size:]]
        self._champions_returns += returns[self.trials :]
        if np.mean(returns[: self.trials]) > np.mean(self._champions_returns) + 1e-9:
            self.champion, self._champions_returns = fittest.copy(), returns[: self.trials]
        children = breed(
            self.genomes,
            ranks,
            size - 2,
            self._rng,
            pressure=PRESSURE,
            mutation_rate=self.mutation_rate,
            sigma=cast(float, self.sigma),
        )
        if self._path:
            children[::2] = [self._variant(fittest) for _ in children[::2]]
        limit = self.shape.limit
        self.genomes = np.vstack([self.champion, fittest, children.clip(-limit, limit)])
        self.generation, self._played = self.generation + 1, []
        if self._horizon != self._next_horizon():  # returns from shorter episodes do not compare
            self._horizon, self._champions_returns = self._next_horizon(), []

    def _variant(self, table: np.ndarray) -> np.ndarray:
        """The fittest table with one state on its path drawn afresh, most likely a rare one.

        Most of a table is never used, so blind mutation seldom hits the state that matters.
        """
        rows, rarity = table.reshape(len(self._visitors), -1).copy(), 1 / self._visitors[self._path]
        state = self._rng.choice(self._path, p=rarity / rarity.sum())
        rows[state] = self._rng.uniform(-1, 1, rows.shape[1])
        return rows.ravel()

    def _next_horizon(self) -> int:
        if not self.shape.has_a_row_for_each_observation:
            return LONGEST_EPISODE
        return min(LONGEST_EPISODE, PATIENCE * (int(np.count_nonzero(self._visitors)) + 5))
