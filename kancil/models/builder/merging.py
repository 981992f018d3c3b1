"""Stage 4, Merge: the smallest model that behaves as the graph does."""

from itertools import islice
from typing import NamedTuple

import gymnasium as gym
import numpy as np

from kancil.inspection.contract import Observation
from kancil.inspection.spaces import (
    as_rows,
    bounds,
    count_columns,
    count_observations,
    is_numeric,
    key_of,
    leaves,
    stack,
)
from kancil.models.builder.grouping import distinct, summed
from kancil.models.builder.nodes import NodeGraph
from kancil.models.builder.search import CUT_OFF, GOES_ON, TERMINATED
from kancil.models.builder.state.encoding import PackedObservations
from kancil.models.builder.stops import GiveUp
from kancil.models.noise import Noise, RewardNoise
from kancil.models.observations import Listing, Observations
from kancil.models.outcomes import ModelArrays, Outcomes

MOST_NUMBERED = 200_000
MOST_MERGING_WORK = 50_000_000
OBSERVATIONS_AT_ONCE, MOST_COLUMNS_AT_ONCE = 256, 32


class ObservationIds(NamedTuple):
    """A number that only equal observations share."""

    ids: np.ndarray
    are_places: bool  # each is the observation's place in its space
    outside: str = ""  # what is wrong, if one is not in its space


class _OutsideSpace(Exception):
    pass


def observation_ids(space: gym.Space, seen: PackedObservations) -> ObservationIds:
    outside = ""
    is_narrow = is_numeric(space) and count_columns(space) <= MOST_COLUMNS_AT_ONCE
    rows = seen.rows(space) if is_narrow else None
    try:
        if rows is not None and count_observations(space) <= max(MOST_NUMBERED, 4 * len(seen)):
            return ObservationIds(_places_of_rows(space, rows, seen), True)
        if count_observations(space) <= MOST_NUMBERED:
            left = iter(seen)
            groups = iter(lambda: list(islice(left, OBSERVATIONS_AT_ONCE)), [])
            return ObservationIds(np.concatenate([_places(space, each) for each in groups]), True)
    except _OutsideSpace as error:
        outside = str(error)
    if rows is not None:
        return ObservationIds(_ids_of_rows(space, rows), False, outside)
    try:
        keys = np.fromiter((_key(space, each) for each in seen), "V16", len(seen))
    except _OutsideSpace as error:
        raise UnreadableObservation(str(error)) from None
    _, firsts, ids = np.unique(keys, return_index=True, return_inverse=True)
    in_order_of_meeting = firsts.argsort().argsort()[ids].astype(np.int32)
    return ObservationIds(in_order_of_meeting, False, outside)


class UnreadableObservation(GiveUp):
    """No table could hold it."""


def bisimulation_classes(graph: NodeGraph, looks: np.ndarray) -> np.ndarray:
    """Split the nodes that look alike until all in each class behave alike.

    `looks` has the observation id of each node.
    """
    classes, work = _ranks(3 * looks + graph.endings), 0
    while True:
        in_doubt = np.flatnonzero((np.bincount(classes)[classes] > 1) & (graph.endings == GOES_ON))
        if not len(in_doubt):
            return classes
        if (work := work + graph.count_edges(in_doubt).sum() + len(graph)) > MOST_MERGING_WORK:
            return np.arange(len(graph))  # still right, though it may seem to hide its state
        signatures = np.zeros(len(graph), dtype=np.uint64)
        _add_signatures(graph, classes, in_doubt, signatures)
        finer = _ranks(_hashed(classes, signatures))
        if finer.max() == classes.max():
            return classes
        classes = finer


def classes_by_period(graph: NodeGraph, looks: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """`bisimulation_classes` in one pass, from the last period back. Periods are kept apart."""
    is_acting = graph.endings == GOES_ON
    periods = np.where(is_acting, periods, -1)
    classes = _ranks((periods + 1) * 3 * (int(looks.max()) + 1) + 3 * looks + graph.endings)
    in_doubt = np.flatnonzero((np.bincount(classes)[classes] > 1) & is_acting)
    in_doubt = in_doubt[np.argsort(-periods[in_doubt], kind="stable")]
    signatures, count = np.zeros(len(graph), dtype=np.uint64), int(classes.max()) + 1
    for nodes in np.split(in_doubt, np.flatnonzero(np.diff(periods[in_doubt])) + 1):
        _add_signatures(graph, classes, nodes, signatures)
        classes[nodes] = count + _ranks(_hashed(classes[nodes], signatures[nodes]))
        count += len(nodes)
    return _ranks(classes)


def hides_state(graph: NodeGraph, classes: np.ndarray, looks: np.ndarray) -> bool:
    acting = graph.endings == GOES_ON
    n_classes, n_looks = (np.count_nonzero(np.bincount(x[acting])) for x in (classes, looks))
    return bool(n_classes > n_looks)


def _add_signatures(
    graph: NodeGraph, classes: np.ndarray, nodes: np.ndarray, signatures: np.ndarray
) -> None:
    """A hash of all that each of these nodes can lead to, by the classes of the targets."""
    for (sources, actions, targets, chances, rewards), noise in graph.edges_in_parts(nodes):
        first, chances = summed(chances, sources, actions, classes[targets], rewards, noise)
        # The last bits of a sum depend on the order of its terms.
        rounded = (chances.view(np.uint64) + np.uint64(2**11)) >> np.uint64(12)
        paid = (rewards[first] + 0.0).view(np.uint64)
        hashes = _hashed(actions[first], classes[targets[first]], paid, noise[first], rounded)
        np.add.at(signatures, sources[first], hashes)


def quotient(
    graph: NodeGraph,
    classes: np.ndarray,
    looks: np.ndarray,
    are_places: bool,
    seen: PackedObservations,
    space: gym.Space,
    start_chances: np.ndarray,
    noises: list[Noise],
) -> tuple[ModelArrays, Observations, np.ndarray]:
    """The model with a state for each class. Where it can, that has its observation's number.

    The last array tells for each state how late the search found it.
    """
    members = np.zeros(classes.max() + 1, np.int32)  # the first of each class
    members[classes[::-1]] = np.arange(len(classes))[::-1]
    members = members[np.lexsort((members, looks[members]))]
    acting = members[graph.endings[members] == GOES_ON]
    count = count_observations(space)
    if are_places and np.diff(looks[acting]).all() and CUT_OFF not in graph.endings:
        states, places = looks, np.full(int(count), -1, np.int32)
        places[looks] = graph.observations
        observations = Observations.numbered(space, seen, places)
    else:
        states = np.argsort(classes[members]).astype(np.int32)[classes]
        # One spare state tells a policy that goes by state from one that goes by observation.
        listed = np.append(members, members[:1]) if len(members) == count else members
        observations = Observations.listed(space, seen, graph.observations[listed], looks[listed])
    outcomes, kinds = _outcomes(graph, acting, states, observations.n_states, len(noises) > 1)
    starts = states[graph.entry_nodes[: len(start_chances)]]
    start = np.bincount(starts, start_chances, minlength=observations.n_states)
    noise = RewardNoise(kinds, noises) if kinds.any() else None
    order = np.zeros(observations.n_states, np.int32)
    order[states[acting]] = graph.states[acting]
    return ModelArrays(outcomes, graph.n_actions, start=start, noise=noise), observations, order


def _outcomes(
    graph: NodeGraph, acting: np.ndarray, states: np.ndarray, n_states: int, has_noise: bool
) -> tuple[Outcomes, np.ndarray]:
    """Those of the `acting` nodes, which are in the order of their states; and their noise."""
    most, used = graph.count_edges(acting).sum(), 0
    offsets = np.zeros(n_states * graph.n_actions + 1, np.int64)
    columns = [np.empty(most, dtype) for dtype in (np.int32, float, float, bool)]
    kinds = np.zeros(most if has_noise else 0, np.uint16)
    for (sources, actions, targets, chances, rewards), noise in graph.edges_in_parts(acting):
        rows = states[sources].astype(np.int64) * graph.n_actions + actions
        after, ends = states[targets], graph.endings[targets] == TERMINATED
        first, chances = summed(chances, rows, after, rewards, 2 * noise.astype(np.int32) + ends)
        if len(first):
            counts = np.bincount(rows[first] - rows[0])
            offsets[rows[0] + 1 : rows[0] + 1 + len(counts)] = counts
        parts = after[first], chances, rewards[first], ends[first]
        for column, part in zip(columns, parts, strict=True):
            column[used : used + len(first)] = part
        if has_noise:
            kinds[used : used + len(first)] = noise[first]
        used += len(first)
    for column in columns:
        column.resize(used, refcheck=False)
    return Outcomes(np.cumsum(offsets, out=offsets), *columns), kinds[:used]


def _ranks(values: np.ndarray) -> np.ndarray:
    return (
        distinct([values], len(values))[1]
        if values.dtype.kind == "i" and len(values)
        else np.unique(values, return_inverse=True)[1]
    )


def _hashed(*columns: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser, applied after each column."""
    mixed = np.zeros(len(columns[0]), dtype=np.uint64)
    for column in columns:
        mixed += column.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed


def _places(space: gym.Space, seen: list[Observation]) -> np.ndarray:
    """The place of each in its space, last column fastest."""
    try:
        rows = as_rows(space, stack(space, seen))
    except (ValueError, LookupError, TypeError):
        rows = np.array([_row(space, each) for each in seen])
    return _places_of_rows(space, rows, seen)


def _places_of_rows(space: gym.Space, rows: np.ndarray, seen: Listing) -> np.ndarray:
    low, high, _ = bounds(space)
    valid = ((rows >= low) & (rows <= high) & (rows == rows.round())).all(axis=1)
    if not valid.all():
        raise _outside(space, seen[int(valid.argmin())])
    sizes = high - low + 1
    strides = np.append(np.cumprod(sizes[:0:-1])[::-1], 1)
    return ((rows - low) @ strides).astype(np.int32)


def _ids_of_rows(space: gym.Space, rows: np.ndarray) -> np.ndarray:
    """Equal where `key_of` is, and in the order of meeting."""
    dtypes = [leaf.dtype for leaf, _ in leaves(space) for _ in range(count_columns(leaf))]
    columns = [
        column.astype(np.float32 if dtype in (np.float32, np.uint8) else float) + 0
        for column, dtype in zip(rows.T, dtypes, strict=True)
    ]
    kinds = distinct(columns, len(rows))[1]
    firsts = np.zeros(kinds.max() + 1, int)
    firsts[kinds[::-1]] = np.arange(len(rows))[::-1]
    return firsts.argsort().argsort()[kinds].astype(np.int32)


def _row(space: gym.Space, observation: Observation) -> np.ndarray:
    try:
        (row,) = as_rows(space, observation)
    except ValueError:
        raise _outside(space, observation) from None
    return row


def _key(space: gym.Space, observation: Observation) -> bytes:
    try:
        return key_of(space, observation)
    except (ValueError, LookupError, TypeError):
        raise _outside(space, observation) from None


def _outside(space: gym.Space, observation: Observation) -> _OutsideSpace:
    return _OutsideSpace(
        f"`step` or `reset` can give the observation {observation!r}, which is not in {space}"
    )
