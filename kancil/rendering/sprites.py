"""The little pictures. Each is drawn large on a 100 × 100 grid, then shrunk to smooth it."""

from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise

import pygame
from pygame import Surface, Vector2

from kancil.rendering import theme
from kancil.rendering.theme import INK, PANEL, Colour

ZOOM = 4
FUR, DARK_FUR, CREAM, PINK = (190, 116, 56), (104, 58, 28), (255, 240, 214), (240, 164, 150)
RIND, DARK_RIND, FLESH = (62, 150, 72), (26, 92, 48), (222, 243, 190)
EARTH, DEPTH, WATER = (176, 138, 98), (28, 22, 20), (38, 66, 104)

Spot = tuple[float, float]


class Pen:
    def __init__(self) -> None:
        self.surface = Surface((100 * ZOOM, 100 * ZOOM), pygame.SRCALPHA)
        self.surface.fill((*theme.MUTED, 0))  # shrinking blends this colour into the edges

    def oval(self, colour: Colour, x: float, y: float, across: float, down: float) -> None:
        box = [ZOOM * length for length in (x - across, y - down, 2 * across, 2 * down)]
        pygame.draw.ellipse(self.surface, colour, box)

    def shape(self, colour: Colour, *corners: Spot) -> None:
        pygame.draw.polygon(self.surface, colour, [Vector2(corner) * ZOOM for corner in corners])

    def stroke(self, colour: Colour, width: float, *spots: Spot) -> None:
        for start, end in pairwise(map(Vector2, spots)):
            side = (end - start).normalize().rotate(90) * width / 2
            corners = (start + side, end + side, end - side, start - side)
            self.shape(colour, *((corner.x, corner.y) for corner in corners))
        for spot in spots:
            self.oval(colour, *spot, width / 2, width / 2)


Drawing = Callable[[Pen], None]


@lru_cache(maxsize=256)
def sprite(drawing: Drawing, size: int, turns: int = 0, mirrored: bool = False) -> Surface:
    """A drawing `size` pixels square, after so many quarter turns clockwise."""
    image = pygame.transform.smoothscale(_large(drawing), (max(size, 1), max(size, 1)))
    return pygame.transform.rotate(pygame.transform.flip(image, mirrored, False), -90 * turns)


@lru_cache(maxsize=32)
def _large(drawing: Drawing) -> Surface:
    pen = Pen()
    drawing(pen)
    return pen.surface


def mouse_deer(pen: Pen) -> None:
    """Facing east: a round rump, pencil legs, a big eye and a white-striped throat."""
    pen.stroke(DARK_FUR, 4, (32, 66), (29, 79), (33, 91))
    pen.stroke(DARK_FUR, 4, (56, 66), (60, 79), (63, 91))
    for colour, rim in ((DARK_FUR, 2), (FUR, 0)):
        pen.stroke(colour, 3 + 1.5 * rim, (23, 62), (18, 78), (20, 91))
        pen.stroke(colour, 3 + 1.5 * rim, (51, 64), (51, 91))
        pen.stroke(colour, 6 + 2 * rim, (14, 48), (7, 43))
        pen.oval(colour, 32, 54, 21 + rim, 19 + rim)
        pen.oval(colour, 45, 56, 20 + rim, 15 + rim)
        pen.stroke(colour, 17 + 2 * rim, (56, 54), (66, 38))
        pen.oval(colour, 71, 17, 5 + rim, 9 + rim)
        pen.oval(colour, 57, 18, 7 + rim, 10 + rim)
        pen.oval(colour, 69, 34, 16 + rim, 14 + rim)
        pen.stroke(colour, 11 + 2 * rim, (74, 35), (88, 40))
    pen.oval(PINK, 57, 17, 3.6, 6.5)
    pen.oval(CREAM, 41, 67, 14, 4)
    pen.stroke(CREAM, 3.4, (81, 44), (69, 46), (63, 58))
    pen.stroke(CREAM, 2.4, (63, 46), (57, 54))
    pen.oval(INK, 93, 39, 3.4, 3)
    pen.oval(INK, 73, 32, 5, 5.6)
    pen.oval(PANEL, 74.6, 30, 1.9, 1.9)
    pen.oval(PINK, 65, 39, 3.4, 2.2)
    for x in (20, 51):
        pen.oval(INK, x + 0.5, 92, 3.4, 2.4)


def cucumber(pen: Pen) -> None:
    pen.stroke(DARK_RIND, 4, (76, 22), (84, 13), (89, 13))
    spine = ((21, 72), (31, 54), (43, 41), (56, 32), (71, 26))
    pen.stroke(DARK_RIND, 27, *spine)
    pen.stroke(RIND, 22, *spine)
    pen.stroke((150, 208, 118), 3, (18, 66), (27, 50), (40, 36), (54, 27), (67, 21))
    for x, y in ((24, 72), (31, 62), (36, 51), (46, 45), (53, 36), (63, 34), (72, 27)):
        pen.oval(DARK_RIND, x, y, 1.5, 1.5)
    for colour, radius in ((DARK_RIND, 19), (RIND, 17), (FLESH, 14.5)):
        pen.oval(colour, 68, 70, radius, radius)
    for angle in range(0, 360, 60):
        inner, outer = (Vector2(68, 70) + Vector2(r, 0).rotate(angle) for r in (5, 8.5))
        pen.stroke((132, 182, 100), 2.8, (inner.x, inner.y), (outer.x, outer.y))


def hole(pen: Pen) -> None:
    pen.oval(EARTH, 50, 50, 43, 32)
    pen.oval(DARK_FUR, 50, 50, 36, 25)
    pen.oval(DEPTH, 50, 55, 33, 20)
    for x, y, radius in ((14, 78, 4), (23, 84, 2.5), (86, 22, 3.5)):
        pen.oval(EARTH, x, y, radius * 1.3, radius)


def cliff(pen: Pen) -> None:
    """A rock face above deep water. Side by side, these join up."""
    pen.surface.fill(WATER)
    brink = ((0, 44), (16, 58), (30, 42), (50, 62), (68, 44), (84, 56), (100, 44))
    pen.shape(DARK_FUR, (0, 0), *brink, (100, 0))
    for left, tip in ((0, brink[1]), (30, brink[3]), (68, brink[5])):
        pen.shape((146, 98, 58), (left, 10), (left, 43), tip, (tip[0] - 3, 10))
    pen.shape(EARTH, (0, 0), (0, 14), (20, 20), (38, 12), (60, 21), (80, 12), (100, 14), (100, 0))
    for x, y in ((8, 76), (56, 87)):
        pen.stroke((150, 196, 230), 3, *((x + 9 * i, y - 5 * (i % 2)) for i in range(5)))


def wall(pen: Pen) -> None:
    pen.surface.fill(theme.WALL)
    mortar = (88, 73, 61)
    for y, joints in ((0, (25, 75)), (50, (0, 50, 100))):
        pen.stroke(mortar, 3, (0, y + 1), (100, y + 1))
        for x in joints:
            pen.stroke(mortar, 3, (x, y), (x, y + 50))


def start(pen: Pen) -> None:
    pen.shape(theme.WARNING, (22, 8), (90, 32), (22, 58))
    pen.stroke(INK, 9, (20, 9), (20, 92))


def finish(pen: Pen) -> None:
    pen.shape(INK, (26, 12), (82, 12), (82, 56), (26, 56))
    for x, y in ((28, 14), (54, 14), (41, 27.5), (67, 27.5), (28, 41), (54, 41)):
        pen.shape(PANEL, (x, y), (x + 13, y), (x + 13, y + 13), (x, y + 13))
    pen.stroke(INK, 5, (25, 12), (25, 88))


def portal(pen: Pen) -> None:
    pen.oval((240, 220, 238), 50, 50, 46, 46)
    coil = (Vector2(50, 50) + Vector2(3 + step * 0.6, 0).rotate(step * 14) for step in range(60))
    pen.stroke(theme.PORTAL, 7, *((spot.x, spot.y) for spot in coil))


def patch(pen: Pen) -> None:
    pen.oval(DARK_FUR, 50, 50, 44, 44)
    pen.oval((240, 214, 150), 50, 50, 38, 38)


def gust(pen: Pen) -> None:
    pen.stroke(theme.ACCENT, 14, (14, 62), (50, 30), (86, 62))


def arrow(pen: Pen) -> None:
    """From the middle of a cell, northwards."""
    pen.stroke(INK, 6, (50, 50), (50, 28))
    pen.shape(INK, (50, 12), (62, 31), (38, 31))


def arrowhead(pen: Pen) -> None:
    """At the north edge of a cell, which leaves the middle for a number."""
    pen.shape(INK, (50, 3), (60, 16), (40, 16))


def wrong(pen: Pen) -> None:
    for edge in pairwise(((4, 4), (96, 4), (96, 96), (4, 96), (4, 4))):
        pen.stroke(theme.WARNING, 5, *edge)
    pen.shape(theme.WARNING, (74, 74), (96, 74), (96, 96), (74, 96))
    pen.stroke(PANEL, 4, (80, 80), (92, 92))
    pen.stroke(PANEL, 4, (92, 80), (80, 92))


def pointer(pen: Pen) -> None:
    pen.stroke(INK, 11, (16, 50), (60, 50))
    pen.shape(INK, (92, 50), (56, 26), (56, 74))


def route(pen: Pen) -> None:
    pen.stroke(theme.ROUTE, 16, (12, 72), (50, 72), (50, 28), (88, 28))


def changed(pen: Pen) -> None:
    pen.stroke(theme.PORTAL, 12, (16, 16), (84, 16), (84, 84), (16, 84), (16, 16))
