"""Judging a planner on its own environment: do its values satisfy the Bellman equation there?"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice, product
from typing import Any

import numpy as np

from kancil.checking.algorithms.diagnosis import unexplained
from kancil.checking.algorithms.mistakes import OF_PLANNERS, PLANS_AS_THE_BOOK, ROUND_GAMMAS, shown
from kancil.checking.algorithms.planning import OVER_ACTIONS, OVER_OUTCOMES, Backup, actions_in
from kancil.checking.algorithms.program import tables_in
from kancil.checking.findings import Check, Finding

CLOSE, EXACT = 2e-3, 1e-5  # of the largest value
FEWEST_VALUES, MOST_OUTCOMES, MOST_GUESSES = 3, 1_000_000, 8


class OwnModel:
    """A table `P` as arrays. Short lists of outcomes are filled up with ones of the chance 0."""

    def __init__(self, P: Any) -> None:
        rows = [[list(P[s][a]) for a in range(len(P[0]))] for s in range(len(P))]
        width = max(len(each) for row in rows for each in row)
        if len(rows) * len(rows[0]) * width > MOST_OUTCOMES:
            raise ValueError("it is too large")
        filled = [
            [each + [(0, *each[0][1:])] * (width - len(each)) for each in row] for row in rows
        ]
        self.chances, after, self.rewards, ends = np.moveaxis(np.array(filled, dtype=float), 3, 0)
        self.after, self.ends = after.astype(int), ends.astype(bool)
        self.shape = self.after.shape[:2]
        # A terminal state may hold anything.
        self.acts = ~np.isin(range(len(rows)), self.after[self.ends])
        if not np.allclose(self.chances.sum(axis=2), 1) or self.after.max() >= len(rows):
            raise ValueError("it is no table of outcomes")

    def q_values(self, values: np.ndarray, backup: Backup) -> np.ndarray:
        ahead = values[self.after] * (backup.bootstraps | ~self.ends)
        return OVER_OUTCOMES[backup.over_outcomes](self.chances, self.rewards, ahead, backup.gamma)

    def error(self, values: np.ndarray, backup: Backup, policy: np.ndarray) -> float:
        """How far one more sweep would move these values, as a share of the largest."""
        swept = OVER_ACTIONS[backup.over_actions](self.q_values(values, backup), policy)
        return float(abs(swept - values)[self.acts].max() / abs(values[self.acts]).max())


def models_among(values: Iterable[Any]) -> Iterator[OwnModel]:
    for value in {id(each): each for each in values}.values():
        if isinstance(value, dict | list) and len(value) > 2:
            try:
                if type(value) in (dict, list) or 0 in value:
                    yield OwnModel(value)
            except (TypeError, ValueError, LookupError):
                continue


def _models_in_arrays(values: Iterable[Any]) -> Iterator[OwnModel]:
    """Each array that may hold the chances of next states, with each that may hold the rewards."""
    arrays = {id(x): x for x in values if isinstance(x, np.ndarray) and x.dtype.kind in "fi"}
    cubes = [each for each in arrays.values() if each.ndim == 3]
    for axes in ((0, 1, 2), (1, 0, 2)):  # the state or the action comes first
        for cube, rewards in product(cubes, arrays.values()):
            chances = cube.transpose(axes)
            n, m, n_next = chances.shape
            if rewards is cube or n != n_next or not np.allclose(chances.sum(axis=2), 1):
                continue
            if rewards.shape == cube.shape:
                by_outcome = rewards.transpose(axes)
            elif rewards.shape in ((n, m), (n,)):
                by_outcome = np.broadcast_to(rewards.reshape(n, -1, 1), chances.shape)
            else:
                continue
            P = [
                [
                    [(p[t], t, r[t], False) for t in np.flatnonzero(p)]
                    for p, r in zip(*row, strict=True)
                ]
                for row in zip(chances, by_outcome, strict=True)
            ]
            yield from models_among([P])


def judged_on_its_own(
    models: Iterable[OwnModel], results: list[Any], name: str, wanted: Mapping[str, float]
) -> Check:
    """`results` is all that the program has left, which may hold values and policies."""
    checks = [check for each in models if (check := _judged(each, results, name, wanted))]
    if not checks:  # an array may be taken for the wrong thing, so this never accuses
        guesses = islice(_models_in_arrays(results), MOST_GUESSES)
        checks = [c for each in guesses if (c := _judged(each, results, name, wanted)) and c.ok]
    if not checks:
        return unexplained(
            "None of the program's arrays satisfies the Bellman equation of a model that it "
            "holds. It may stop early, or keep its model or its values in another form."
        )
    return min(checks, key=lambda check: not check.ok)


def _judged(
    model: OwnModel, results: list[Any], name: str, wanted: Mapping[str, float]
) -> Check | None:
    tables = [t for each in results for t in tables_in(_flat(each, model), *model.shape)]
    tables = list({each.tobytes(): each for each in tables if np.isfinite(each).all()}.values())
    policies = [t for each in tables if (t := actions_in(each, model.shape[1])) is not None]
    vectors = [each if each.ndim == 1 else each.max(axis=1) for each in tables]
    vectors = [each for each in vectors if len(np.unique(each[model.acts])) >= FEWEST_VALUES]
    evaluates, uniform = name == "policy-evaluation", np.full(model.shape, 1 / model.shape[1])
    followed = [uniform, *policies[:5]] if evaluates else [uniform]
    right = Backup("policy" if evaluates else "max", 1.0)
    changes = [each for each in OF_PLANNERS if "over_outcomes" in each.parts]
    gammas = list(dict.fromkeys([wanted.get("gamma", 1.0), *ROUND_GAMMAS[:53]]))

    def closest(parts: Mapping[str, Any]) -> tuple[float, Backup, np.ndarray, np.ndarray]:
        backups = (right._replace(gamma=gamma, **parts) for gamma in gammas)
        tries = (
            (model.error(v, b, p), b, v, p) for b in backups for v in vectors for p in followed
        )
        return min(tries, key=lambda each: round(each[0], 9))

    if not vectors:
        return None
    error, backup, values, policy = closest({})
    if error > CLOSE:
        error, backup, values, policy = closest({"bootstraps": True})
    findings = [PLANS_AS_THE_BOOK] * backup.bootstraps
    if error > CLOSE:
        named = [each for each in changes if closest(each.parts)[0] <= EXACT]
        return Check("", [Finding(named[0].kind, named[0].message)]) if named else None
    q = model.q_values(values, backup)
    is_poor = (q < q.max(axis=1, keepdims=True) - 5 * CLOSE * abs(values).max())[model.acts]
    chosen = [each for each in policies if np.ptp(each, axis=0).any()]
    if chosen and not evaluates and all((is_poor & (p[model.acts] > 0)).any() for p in chosen):
        return unexplained("The values are right, and no policy that was found is greedy in them.")
    if abs(wanted.get("gamma", backup.gamma) - backup.gamma) > 1e-4:
        message = f"The discount is {shown(backup.gamma)}, and should be {shown(wanted['gamma'])}."
        kind = "no-discount" if backup.gamma == 1 else "wrong-discount"
        findings = [*findings, Finding(kind if error <= EXACT else "unexplained", message)]
    hidden = {
        each.kind
        for each in OF_PLANNERS
        if each.parts.keys() & {"over_outcomes", "over_actions", "bootstraps"}
        and (wrong := backup._replace(**each.parts)) != backup
        and model.error(values, wrong, policy) <= CLOSE
    }
    notes = [f"It was judged on its own environment, where gamma is {shown(backup.gamma)}."]
    if hidden:
        notes.append(
            "The check was not exhaustive: in that environment, these mistakes would give the "
            f"same values: {', '.join(sorted(hidden))}."
        )
    return Check("", findings, not hidden, notes, backup.gamma)


def _flat(result: Any, model: OwnModel) -> Any:
    is_a_grid = isinstance(result, np.ndarray) and result.size == model.shape[0]
    return result.ravel() if is_a_grid else result
