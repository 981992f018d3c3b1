"""The five stages, for `solve`, `score`, the learners and `check` alike.

Discover finds the state variables. Expand lists the outcomes of states, and Search calls it until
no new state comes up. Merge joins the states that behave alike. Validate compares the model with
the untouched code.
"""

from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

import gymnasium as gym
import numpy as np

from kancil.inspection.actions import Actions
from kancil.inspection.copies import copy_env
from kancil.inspection.faults import Fault
from kancil.inspection.spaces import count_columns
from kancil.inspection.wrappers import env_name
from kancil.models.builder.batches.expander import BatchExpander
from kancil.models.builder.diagnosis import diagnosis, refuse_an_endless_counter
from kancil.models.builder.discovery import discover, find_draws_made_ahead
from kancil.models.builder.expansion import BranchExpander
from kancil.models.builder.merging import (
    UnreadableObservation,
    bisimulation_classes,
    classes_by_period,
    observation_ids,
    quotient,
)
from kancil.models.builder.nodes import NodeGraph
from kancil.models.builder.progress import ProgressLine
from kancil.models.builder.resets import LEAKY, OddStart, Resets
from kancil.models.builder.rounding import without_rounding
from kancil.models.builder.sandbox.outside import Inputs
from kancil.models.builder.sandbox.sandbox import Sandbox
from kancil.models.builder.search import ReachableGraph, Search
from kancil.models.builder.state.encoding import PackedObservations
from kancil.models.builder.state.variables import State
from kancil.models.builder.stops import GiveUp, Nondeterminism, OutOfBudget, Prepare, Restart
from kancil.models.builder.symbolic.values import VariableId
from kancil.models.builder.unrolling import NotUnrollable, unrolled
from kancil.models.builder.validation.concrete import ConcreteCheck
from kancil.models.builder.validation.real_play import Referee, validate
from kancil.models.builder.validation.tails import refuse_a_heavy_tail
from kancil.models.observations import Observations
from kancil.models.outcomes import ModelArrays

Result = TypeVar("Result")
LARGEST_OBSERVATION = 50_000
MOST_BYTES = 3_000_000_000
SAMPLED_RESETS = (
    "`reset` reads what the last episode left, and has too many outcomes to try each from every "
    "state. The exact figures hold if it starts afresh, as it did in all that were tried."
)
LANES_AN_OUTCOME = 4  # a lane that adds no outcome of its own is this much cheaper
OUTCOMES_A_STATE = 50  # a new state is as much work as so many outcomes
BYTES_AN_OUTCOME = 48  # at the peak, in the graph and in the model together
FIRST_DIAGNOSIS = 10_000  # calls


@dataclass
class Evidence:
    """What `check` needs, besides the model, to show a fault. It may be of an unfinished search."""

    sandbox: Sandbox
    graph: NodeGraph
    start_chances: np.ndarray
    states: list[State]
    seen: PackedObservations
    faults: dict[int, Fault]  # by the observation that came with each
    leaks: list[OddStart]
    doubtful_starts: list[OddStart]  # they leak unless they behave as the usual ones do
    looks: np.ndarray | None = None  # the observation id of each node
    classes: np.ndarray | None = None  # of the nodes that behave alike

    @property
    def is_sound(self) -> bool:
        """Whether nothing is wrong but the types of observations."""
        return not self.leaks and all(fault.cause == "type" for fault in self.faults.values())


@dataclass
class Built:
    """A model; or with no `arrays`, the `reason`."""

    arrays: ModelArrays | None = None
    observations: Observations | None = None
    time_limit: int | None = None
    keeps_a_log: bool = False
    reason: str = ""
    is_env_fault: bool = False  # no table could learn from it either
    ran_out: bool = False
    needed: float = 0.0  # the least budget that gives this result; if it ran out, more than that
    needed_outcomes: float = 0.0
    advice: str = "Raise `exploration_budget` to allow more"  # if it ran out
    outside: str = ""  # what is wrong, if an observation is not in its space
    info_keys: tuple[str, ...] = ()
    irrelevant: frozenset[VariableId] = frozenset()  # other values of these give the same result
    inputs: Inputs = field(default_factory=Inputs)
    notes: tuple[str, ...] = ()
    evidence: Evidence | None = field(default=None, repr=False)


def why_not(env: gym.Env, calls: float) -> str | None:
    """What rules a model out from the start."""
    if calls == 0:
        return "exploring is switched off"
    if not Actions(env.action_space).n:
        return "its actions are continuous, or too many to list"
    if count_columns(env.observation_space) > LARGEST_OBSERVATION:
        return f"an observation has more than {LARGEST_OBSERVATION:,} numbers"
    return None


def out_of_budget(calls: float, advice: str) -> str:
    return f"exploring it takes more than {int(calls):,} calls of `step`. {advice}"


def with_preparations(attempt: Callable[[set[Hashable]], Result]) -> Result:
    """Attempt until nothing is left to import or compile. An error of the builder's is a GiveUp."""
    prepared: set[Hashable] = set()
    while True:
        try:
            return attempt(prepared)
        except Prepare as stop:
            with suppress(Exception):  # the next attempt meets it again, in its place
                stop.work()
        except Exception as error:
            raise GiveUp(f"Kancil's model builder failed on it, with {error!r}") from error


def build(env: gym.Env, calls: float, outcomes: float, keeps_faults: bool = False) -> Built:
    """With `keeps_faults`, a step that breaks ends its episode, and there is `evidence`."""
    if reason := why_not(env, calls):
        return Built(reason=reason)
    built = Built()

    def run(prepared: set[Hashable]) -> None:
        vars(built).update(vars(Built()))
        _Pipeline(env, Sandbox(env, calls, prepared, keeps_faults), outcomes, built).run()

    try:
        with_preparations(run)
    except GiveUp as stop:
        built.arrays, built.is_env_fault = None, isinstance(stop, UnreadableObservation)
        built.ran_out = isinstance(stop, OutOfBudget)
        built.reason = out_of_budget(calls, built.advice) if built.ran_out else str(stop)
        if built.ran_out:
            built.needed, built.needed_outcomes = calls, outcomes
    return built


class _Pipeline:
    def __init__(self, env: gym.Env, sandbox: Sandbox, most_outcomes: float, built: Built) -> None:
        self._most_outcomes, self._next_diagnosis = most_outcomes, FIRST_DIAGNOSIS
        self._search: Search | None = None
        self._env, self._sandbox, self._built = env, sandbox, built
        self._progress = ProgressLine(env_name(env), sandbox.budget)
        self._resets: Resets | None = None

    def run(self) -> None:
        sandbox, built = self._sandbox, self._built
        built.inputs, untouched = sandbox.outside.inputs, copy_env(self._env)
        with self._progress, sandbox.guarded():
            with sandbox.isolated():
                overwritten, evidence = self._search_all()
            self._merge(evidence)
            assert built.arrays and built.observations
            if evidence.is_sound:
                del evidence
                referee = Referee(untouched, built.arrays, built.observations, built.time_limit)
                validate(untouched, referee, self._order, sandbox)
        if not built.inputs.are_current():
            raise GiveUp("a file or a setting that it reads changed while Kancil explored it")
        built.irrelevant = overwritten
        built.info_keys = tuple(sorted(each for each in sandbox.info_keys if isinstance(each, str)))
        built.keeps_a_log |= sandbox.clocks.keeps_a_log or sandbox.isolation.logs

    def _search_all(self) -> tuple[frozenset[VariableId], Evidence]:
        """Discover, expand and search, until no more state variables turn up."""
        sandbox, built = self._sandbox, self._built
        try:
            sandbox.begin()
            find_draws_made_ahead(sandbox)
            while True:
                try:
                    return self._search_once()
                except Restart:
                    continue
                except Nondeterminism:
                    reason = "it does not do the same twice from the same state and draws"
                    raise GiveUp(reason) from None
        except GiveUp as stop:
            if isinstance(stop, OutOfBudget):
                built.advice = diagnosis(sandbox, self._search)
            if sandbox.keeps_faults and self._resets and self._search:
                self._evidence(self._search.graph(), self._resets)
            raise
        finally:
            built.needed = max(built.needed, sandbox.calls)
            built.irrelevant = frozenset(each.label for each in sandbox.state.variables)

    def _search_once(self) -> tuple[frozenset[VariableId], Evidence]:
        sandbox, built, self._resets, self._search = self._sandbox, self._built, None, None
        discovery = discover(sandbox)
        run = ConcreteCheck(sandbox, discovery).outcome
        expander = BranchExpander(sandbox, run)
        self._batches = BatchExpander(sandbox, expander, discovery.samples)
        self._search = search = Search(
            self._batches.expand, sandbox.actions.n, expander.limit_so_far
        )
        self._resets = resets = Resets(sandbox, run, discovery, search)
        resets.check_from([discovery.as_found] * 3)
        checked = 0
        while checked < len(search.states):  # the check may find more starts
            search.run(self._keep_within_limits)
            checked = resets.check_from_the_rest(checked)
        sandbox.check_that_nothing_was_missed()
        built.time_limit = expander.limit_so_far()
        built.keeps_a_log = bool(resets.must_be_bisimilar)
        built.notes = (SAMPLED_RESETS,) if resets.is_sampled else ()
        self._lost, self._noises = max(resets.lost, expander.lost), list(expander.noises)
        overwritten, graph, self._search = resets.overwritten(), search.graph(), None
        del self._batches
        if self._lost or sandbox.choices.has_tables or sandbox.spare_generators.sequence.has_tables:
            refuse_a_heavy_tail(graph.outcomes["probability"], graph.outcomes["reward"])
        if len(expander.periods) == 1:
            steps = built.time_limit or search.longest_episode
            sandbox.ahead.clock_reads.check(sandbox.symbols.course_of, steps)
            return overwritten, self._evidence(graph, resets)
        limits, periods = (built.time_limit, sandbox.outer_limit), list(expander.periods)
        most = min(self._most_outcomes, MOST_BYTES / BYTES_AN_OUTCOME)
        try:
            flat = unrolled(graph, resets.entries, periods, limits, most)
        except NotUnrollable:
            raise sandbox.symbols.concretise(sandbox.symbols.clocks) from None
        if flat is None:
            raise OutOfBudget()
        sandbox.ahead.clock_reads.check(sandbox.symbols.course_of, int(flat[2].max()) + 1)
        built.needed_outcomes = max(built.needed_outcomes, len(flat[0].outcomes["reward"]))
        return overwritten, self._evidence(flat[0], resets, *flat[1:])

    def _keep_within_limits(self, search: Search) -> None:
        sandbox = self._sandbox
        fewest_actions = 1 if sandbox.has_masks else sandbox.actions.n
        waiting = 0 if self._batches.is_helping else search.n_waiting * fewest_actions
        self._require(sandbox.calls + waiting)
        # The states that wait will have outcomes too: at least half as many as the others, say.
        share = 1 + search.n_waiting / 2 / max(1, len(search.states) - search.n_waiting)
        outcomes = search.n_outcomes * share
        layouts = sandbox.state.encoder.nbytes + sandbox.observations.nbytes
        if (size := search.nbytes + layouts + BYTES_AN_OUTCOME * outcomes) > MOST_BYTES:
            raise GiveUp(
                f"its model would take more than {MOST_BYTES / 1e9:g} GB: it has at least "
                f"{len(search.states):,} states and about {outcomes:,.0f} outcomes, which need "
                f"{size / 1e9:.1f} GB. Try a smaller task, or a coarser state"
            )
        work = max(outcomes, self._batches.lanes / LANES_AN_OUTCOME)
        work += OUTCOMES_A_STATE * len(search.states)
        self._built.needed_outcomes = max(self._built.needed_outcomes, work)
        if work > self._most_outcomes:
            raise OutOfBudget()
        if max(sandbox.calls, len(search.states)) > self._next_diagnosis:
            self._next_diagnosis *= 4
            refuse_an_endless_counter(sandbox, search)
        self._progress.show(len(search.states), sandbox.calls)

    def _require(self, calls: float) -> None:
        self._built.needed = max(self._built.needed, calls)
        if calls > self._sandbox.budget:
            raise OutOfBudget()

    def _evidence(
        self,
        reachable: ReachableGraph,
        resets: Resets,
        entries: np.ndarray | None = None,
        periods: np.ndarray | None = None,
    ) -> Evidence:
        sandbox, self._resets, self._search = self._sandbox, None, None
        self._n_outcomes = len(reachable.outcomes["reward"])
        graph = NodeGraph(reachable, resets.entries if entries is None else entries)
        self._periods = None if periods is None else periods[graph.states]
        packed = enumerate(reachable.observations if sandbox.faults else ())
        faults = {index: sandbox.faults[each] for index, each in packed if each in sandbox.faults}
        evidence = Evidence(
            sandbox,
            graph,
            resets.starts["probability"],
            reachable.states if sandbox.keeps_faults else [],
            PackedObservations(sandbox.observations.layouts, reachable.observations),
            faults,
            resets.leaks,
            list(resets.must_be_bisimilar.values()),
        )
        self._built.evidence = evidence if sandbox.keeps_faults else None
        return evidence

    def _merge(self, evidence: Evidence) -> None:
        graph, space, built = evidence.graph, self._env.observation_space, self._built
        repeated = graph.count_edges(np.arange(len(graph))).sum() - self._n_outcomes
        built.needed_outcomes = max(built.needed_outcomes, self._n_outcomes + repeated)
        if built.needed_outcomes > self._most_outcomes:
            raise OutOfBudget()
        if not self._n_outcomes:
            raise GiveUp("no episode can begin")
        # A broken step has no observation. It ends the episode, so any other will do in its place.
        broken = [index for index, fault in evidence.faults.items() if fault.is_fatal]
        for index in broken:
            sound = next(each for each in range(len(evidence.seen)) if each not in broken)
            evidence.seen.packed[index] = evidence.seen.packed[sound]
        ids, are_places, built.outside = observation_ids(space, evidence.seen)
        looks, reward_error = ids[graph.observations], 0.0
        variants: list[tuple[object, object]] = []
        if self._periods is not None:
            classes = classes_by_period(graph, looks, self._periods)
        else:
            classes = bisimulation_classes(graph, looks)
            if merged := without_rounding(graph, space, evidence.seen, ids, classes):
                classes, looks, reward_error, variants = merged
        evidence.looks, evidence.classes = looks, classes
        pairs = classes[graph.entry_nodes[len(evidence.start_chances) :]].reshape(-1, 2)
        for start, (one, other) in zip(evidence.doubtful_starts, pairs, strict=True):
            if one != other:
                evidence.leaks.append(start)
        if evidence.leaks and not self._sandbox.keeps_faults:
            raise GiveUp(LEAKY)
        arrays, built.observations, self._order = quotient(
            graph,
            classes,
            looks,
            are_places,
            evidence.seen,
            space,
            evidence.start_chances,
            self._noises,
        )
        built.arrays = arrays._replace(lost=self._lost, reward_error=reward_error)
        built.observations.variants = variants
