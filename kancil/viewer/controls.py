"""Every key and button in one table, from which the toolbar and the help are drawn."""

from dataclasses import dataclass, field
from typing import NamedTuple

import pygame

from kancil.checks import one_of
from kancil.envs.maze.cells import CLIFF, GOAL, HOLE, START, WALL

SPEEDS = (1, 3, 10, 30, 100, 300, 1_000, 10_000, 100_000, 1_000_000, float("inf"))
OVERLAYS = ("values", "q", "arrows", "visits", "wrong", "route")
USUAL_OVERLAYS = ("values", "arrows", "route")
ARROW_KEYS = (pygame.K_UP, pygame.K_RIGHT, pygame.K_DOWN, pygame.K_LEFT)


@dataclass
class View:
    """What the person has chosen. Changing it needs no work from the lesson."""

    speed: float = 30
    paused: bool = False
    overlays: set[str] = field(default_factory=set)
    tool: str = WALL
    shows_online: bool = False
    shows_help: bool = False
    is_busy: bool = False

    def __post_init__(self) -> None:
        for name in self.overlays:
            one_of("overlay", name, OVERLAYS)


class Control(NamedTuple):
    label: str
    key: int
    command: str
    argument: object = None
    help: str = ""


RUNNING = (
    Control("Pause", pygame.K_SPACE, "pause", help="pause, or go on"),
    Control("Step", pygame.K_n, "step", help="one step or sweep, with its numbers"),
    Control("Slower", pygame.K_MINUS, "speed", -1, "slower"),
    Control("Faster", pygame.K_EQUALS, "speed", +1, "faster, up to full speed"),
    Control("Restart", pygame.K_r, "restart", help="start learning again"),
    Control("Replay", pygame.K_t, "mode", "replay", "try out the greedy policy"),
    Control("Returns", pygame.K_l, "curve", help="curve: returns or greedy value"),
    Control("Help", pygame.K_F1, "help", help="this help (also ?)"),
)
SHOWING = (
    Control("Values", pygame.K_1, "overlay", "values", "values"),
    Control("Q", pygame.K_2, "overlay", "q", "the four Q-values"),
    Control("Arrows", pygame.K_3, "overlay", "arrows", "policy arrows"),
    Control("Visits", pygame.K_4, "overlay", "visits", "visit counts"),
    Control("Wrong", pygame.K_5, "overlay", "wrong", "actions that are not optimal"),
    Control("Route", pygame.K_6, "overlay", "route", "the greedy route"),
    Control("Play", pygame.K_p, "mode", "play", "play alone, or stop playing"),
)
EDITING = (
    Control("Wall", pygame.K_w, "tool", WALL, "a click places or clears a wall"),
    Control("Goal", pygame.K_g, "tool", GOAL, "… a goal"),
    Control("Hole", pygame.K_h, "tool", HOLE, "… a hole"),
    Control("Cliff", pygame.K_c, "tool", CLIFF, "… a cliff"),
    Control("Start", pygame.K_b, "tool", START, "a click moves the start"),
    Control("Save", pygame.K_s, "save", help="save the maze to a new file"),
)
SETTINGS = (
    Control("epsilon", pygame.K_e, "adjust", "epsilon", "raise epsilon; Shift lowers"),
    Control("alpha", pygame.K_a, "adjust", "alpha", "raise alpha; Shift lowers"),
    Control("gamma", pygame.K_d, "adjust", "gamma", "raise gamma; Shift lowers"),
    Control("slip", pygame.K_i, "adjust", "slip", "raise slip; Shift lowers"),
)
TEXTBOOK = Control("Textbook", pygame.K_x, "textbook", help="use the textbook's gamma")
CONTROLS = (*RUNNING, *SHOWING, *EDITING, *SETTINGS, TEXTBOOK)

BY_KEY = {control.key: control for control in CONTROLS}
for alias, key in (
    (pygame.K_PLUS, pygame.K_EQUALS),
    (pygame.K_KP_PLUS, pygame.K_EQUALS),
    (pygame.K_KP_MINUS, pygame.K_MINUS),
    (pygame.K_SLASH, pygame.K_F1),
    (pygame.K_QUESTION, pygame.K_F1),
):
    BY_KEY[alias] = BY_KEY[key]


def key_name(key: int) -> str:
    special = {pygame.K_SPACE: "Space", pygame.K_F1: "F1", pygame.K_EQUALS: "+"}
    return special.get(key) or chr(key).upper()
