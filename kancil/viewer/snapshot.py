"""All that one frame shows. A lesson makes it; the screen only reads it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kancil.rendering.maze import Overlays

Series = dict[str, tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Board:
    """One agent, or the person playing."""

    title: str
    verdict: str
    caption: str
    state: int | None = None
    heading: int = 1
    overlays: Overlays = field(default_factory=Overlays)
    frame: np.ndarray | None = None  # the picture of an environment that is not a maze


@dataclass(frozen=True)
class Curve:
    title: str
    x_label: str
    series: Series
    optimum: float | None
    references: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Snapshot:
    title: str
    painter: Any  # None unless the environment is a maze
    boards: list[Board]
    greedy: Curve | None
    online: Curve
    settings: dict[str, str]
    mode: str
    message: str
