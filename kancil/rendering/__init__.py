"""Pygame drawing: arrays in, frames out. Only a `Window` needs a display."""

import os

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
