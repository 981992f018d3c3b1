"""Results in the terminal."""

import json
import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from kancil.evaluation import Score

MOST_STATES_NAMED = 12


def figure(value: float | None) -> str:
    return "-" if value is None or math.isnan(value) else f"{value + 0.0:.6g}"


def interval(low: float, high: float) -> str:
    return "-" if math.isnan(low) else f"{figure(low)} to {figure(high)}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> None:
    """The first `left` columns are words; the others are aligned as numbers."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, title in enumerate(header):
        table.add_column(title, justify="left" if index < left else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    console.print(table)


def print_json(record: dict[str, Any]) -> None:
    print(json.dumps(plain(record), allow_nan=False))


def score_record(score: "Score") -> dict[str, Any]:
    public = {key: value for key, value in vars(score).items() if not key.startswith("_")}
    lazy = "episode_return", "best_episode_return", "episode_gap", "average_reward"
    return public | {name: getattr(score, name) for name in (*lazy, "optimum_bounds")}


def print_score(score: "Score", as_json: bool = False, predicts: bool = False) -> None:
    if as_json:
        print_json(score_record(score))
        return
    lines = {"Value": f"{figure(score.value)} (exact)"}
    if score.interval:
        spread = f"95% interval {interval(*score.interval)}"
        spread = "no interval, as nothing varied" if math.isnan(score.interval[0]) else spread
        sample = f"{spread}, from {score.episodes} episodes"
        lines = {"Sampled value": f"{figure(score.value)} (not exact: {sample})"}
    if score.policy == "own":
        lines["Policy"] = "its own probabilities, not the greedy one"
    if predicts:
        lines["Policy"] = "the one that it evaluates"
        lines["Value error"] = f"{figure(score.value_error)} (root mean square, over the states)"
    elif score.optimum is not None:
        lines["Optimum"] = figure(score.optimum)
        if score.gap is not None:
            lines["Gap"] = figure(score.gap)
    elif bounds := score.optimum_bounds:
        lines["Optimum"] = bounds.as_range()
        if gaps := score.gap_bounds:
            lines["Gap"] = gaps.as_range()
    lines["Episode return"] = figure(score.episode_return)
    if score.limit_that_matters and score.best_episode_return is not None and not predicts:
        best = figure(score.best_episode_return)
        lines["Episode gap"] = (
            f"{figure(score.episode_gap)} (the best episode return within "
            f"{score.limit_that_matters} is {best})"
        )
    if score.average_reward is not None:
        sampled = "" if score.exact else " (not exact: of the sampled steps)"
        lines["Average reward"] = figure(score.average_reward) + sampled
    if score.wrong_states is not None and not predicts:
        count = len(score.wrong_states)
        named = ", ".join(map(str, score.wrong_states[:MOST_STATES_NAMED]))
        more = ", ..." if count > MOST_STATES_NAMED else ""
        lines["Wrong states"] = f"{count} ({named}{more})" if count else "none"
    for label, text in lines.items():
        print(f"{label + ':':16}{text}")
    print_references(score.references)
    for note in (*filter(None, [score.limit_note, score.reason]), *score.notes):
        print(note)
    if score.never_ends:
        print("Never ends: with this policy an episode may go on until a limit cuts it off.")


def print_references(references: dict[str, float]) -> None:
    from kancil.evaluation.scoring import SEEING_THE_STATE

    if SEEING_THE_STATE in references:
        print(f"{'Bound:':16}{figure(references[SEEING_THE_STATE])}, for {SEEING_THE_STATE}")
    elif references:
        levels = ", ".join(f"{name} {figure(level)}" for name, level in references.items())
        print(f"{'References:':16}{levels} (these see every outcome; no optimum is known)")


def plain(value: object) -> Any:
    """JSON has no infinity or NaN, so those become null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
