"""From probabilities to yes, no or tie."""

from typing import NamedTuple

import numpy as np

YES, TIE, NO = "yes", "tie", "no"
THRESHOLD = 0.5


class Decisions(NamedTuple):
    recommended: np.ndarray
    remarks: np.ndarray  # what to say before each applicant's reason; mostly empty
    summary: list[str]


def decide(probabilities: np.ndarray, quota: int | None) -> Decisions:
    """Yes above one half or, with a quota, for that many of the highest, however low they are.

    Equals who do not all fit in the places left are all marked as a tie, and none is chosen.
    """
    count = len(probabilities)
    likely = probabilities > THRESHOLD
    chosen, tied = likely, np.zeros(count, dtype=bool)
    if quota is not None:
        first_outside = np.sort(probabilities)[-quota - 1] if quota < count else -np.inf
        chosen = probabilities > first_outside
        tied = (probabilities == first_outside) & (chosen.sum() < quota)

    remarks = np.full(count, "", dtype=object)
    rule = f"probability above {THRESHOLD}" if quota is None else f"quota {quota:,}"
    summary = [f"Recommended: {chosen.sum():,} of {count:,} applicants ({rule})."]
    if quota is not None and tied.any():
        left = quota - chosen.sum()
        places = "1 place" if left == 1 else f"{left:,} places"
        tie = f"Tie at the quota's edge: {tied.sum():,} applicants for {places}."
        remarks[tied] = f"{tie} "
        summary.append(f"{tie} They are marked '{TIE}', for people to settle.")
    if (fillers := chosen & ~likely).any():
        remarks[fillers] = f"Fills the quota, though not above {THRESHOLD}. "
        summary.append(
            f"Recommended only to fill the quota, at {THRESHOLD} or less: {fillers.sum():,}."
        )
    remarks[likely & ~chosen & ~tied] = f"Above {THRESHOLD}, but outside the quota. "
    return Decisions(np.select([chosen, tied], [YES, TIE], NO), remarks, summary)
