"""Watching agents learn: a window for a lecture, or a GIF for a page."""

import kancil.rendering  # noqa: F401  (first, because it silences Pygame's greeting)
from kancil.viewer.app import Viewer, watch
from kancil.viewer.film import record
from kancil.viewer.lesson import Lesson

__all__ = ["Lesson", "Viewer", "record", "watch"]
