"""The colours. Those that carry meaning are Okabe and Ito's, which colour-blind eyes tell apart."""

Colour = tuple[int, int, int]

BACKGROUND: Colour = (250, 244, 232)
PANEL: Colour = (255, 253, 248)
INK: Colour = (43, 35, 30)
MUTED: Colour = (112, 99, 87)
RULE: Colour = (226, 215, 197)
ACCENT: Colour = (0, 114, 178)
WARNING: Colour = (200, 78, 0)
SERIES: tuple[Colour, ...] = (
    ACCENT,
    (213, 94, 0),
    (0, 158, 115),
    (204, 121, 167),
    (230, 159, 0),
    (86, 180, 233),
)

FLOOR: Colour = (255, 251, 240)
WALL: Colour = (104, 88, 74)
ROUTE: Colour = (0, 140, 102)
PORTAL: Colour = (150, 70, 140)
VISITS: Colour = (104, 30, 96)

# Scales stay light enough to write on in INK. Losses are orange, zero is white, gains are blue.
VALUE_SCALE: tuple[Colour, ...] = (
    (236, 136, 62),
    (254, 216, 150),
    (252, 252, 250),
    (178, 218, 240),
    (84, 160, 222),
)
VISIT_SCALE: tuple[Colour, ...] = (FLOOR, (238, 196, 216), (196, 130, 186))
