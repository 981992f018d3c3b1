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
ROUTE: Colour = (244, 172, 40)
PORTAL: Colour = (150, 70, 140)
VISITS: Colour = (104, 30, 96)

# Each scale darkens steadily from low to high, and stays light enough to write on in INK.
VALUE_SCALE: tuple[Colour, ...] = ((255, 240, 184), (172, 220, 196), (84, 166, 222))
VISIT_SCALE: tuple[Colour, ...] = (FLOOR, (238, 196, 216), (196, 130, 186))
