"""The buttons beside the boards, and the help that lists their keys."""

from typing import NamedTuple

import pygame
from pygame import Rect, Surface

from kancil.rendering import theme
from kancil.rendering.text import draw_text
from kancil.viewer import controls
from kancil.viewer.controls import Control, View
from kancil.viewer.snapshot import Snapshot

ROWS = 12  # of buttons and headings, when all are shown


class Button(NamedTuple):
    rect: Rect
    control: Control
    direction: int = 1


def draw_toolbar(surface: Surface, area: Rect, snapshot: Snapshot, view: View) -> list[Button]:
    groups: list[tuple[str, tuple[Control, ...], int]] = [("", controls.RUNNING, 4)]
    if snapshot.painter:
        groups += [("Show", controls.SHOWING, 4), ("Click a cell to place", controls.EDITING, 3)]
    height, top, buttons = area.height / ROWS, float(area.top), []
    size = int(min(height * 0.56, area.width / 20))

    def place(index: int, across: int) -> Rect:
        row, column = divmod(index, across)
        width = area.width / across
        return Rect(area.left + column * width, top + row * height, width, height).inflate(-4, -4)

    def draw(button: Button, label: str) -> None:
        is_on = _is_on(button.control, snapshot, view)
        fill, ink = (theme.ACCENT, theme.PANEL) if is_on else (theme.PANEL, theme.INK)
        pygame.draw.rect(surface, fill, button.rect, border_radius=6)
        pygame.draw.rect(surface, theme.MUTED, button.rect, 1, border_radius=6)
        draw_text(surface, label, button.rect.center, size, ink, "center", button.rect.width - 6)
        buttons.append(button)

    for heading, group, across in groups:
        if heading:
            corner = (area.left + 4, int(top + height * 0.85))
            draw_text(surface, heading, corner, size, theme.MUTED, "bottomleft")
            top += height * 0.9
        for index, control in enumerate(group):
            draw(Button(place(index, across), control), control.label)
        top += height * -(-len(group) // across)

    top += height * 0.5
    for index, control in enumerate(c for c in controls.SETTINGS if c.label in snapshot.settings):
        cell = place(index, 2).inflate(-8, 0).move(8 * (index % 2) - 4, 0)
        side = min(cell.height, cell.width // 6)
        draw(Button(Rect(cell.left, cell.top, side, cell.height), control, -1), "−")
        draw(Button(Rect(cell.right - side, cell.top, side, cell.height), control, +1), "+")
        label = f"{control.label} {snapshot.settings[control.label]}"
        draw_text(surface, label, cell.center, size, theme.INK, "center", cell.width - 2 * side - 6)
    if snapshot.textbook_gamma is not None:
        label = f"The textbook has gamma {snapshot.textbook_gamma:g}. Use it"
        draw(Button(place(2, 1), controls.TEXTBOOK), label)
    return buttons


def draw_help(surface: Surface) -> None:
    surface.fill(theme.BACKGROUND)
    area = surface.get_rect().scale_by(0.92)
    pygame.draw.rect(surface, theme.PANEL, area, border_radius=12)
    pygame.draw.rect(surface, theme.INK, area, 2, border_radius=12)
    lines = [(controls.key_name(control.key), control.help) for control in controls.CONTROLS]
    lines += [("Arrows", "choose the learner's action"), ("Esc", "close this help, or the window")]
    per_column = -(-len(lines) // 2)
    height, width = area.height / (per_column + 2.5), area.width / 2
    size = int(min(height * 0.6, width / 26))
    draw_text(
        surface, "Keys", (area.centerx, int(area.top + height)), size * 3 // 2, anchor="center"
    )
    for index, (key, meaning) in enumerate(lines):
        column, row = divmod(index, per_column)
        x, y = int(area.left + (column + 0.19) * width), int(area.top + (row + 2.4) * height)
        draw_text(surface, key, (x, y), size, theme.ACCENT, "midright")
        draw_text(surface, meaning, (x + size, y), size, theme.INK, "midleft", int(width * 0.75))


def _is_on(control: Control, snapshot: Snapshot, view: View) -> bool:
    return {
        "pause": view.paused,
        "curve": view.shows_online,
        "help": view.shows_help,
        "mode": control.argument == snapshot.mode,
        "overlay": control.argument in view.overlays,
        "tool": control.argument == view.tool,
    }.get(control.command, False)
