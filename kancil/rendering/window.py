"""Windows that live and close independently of each other."""

import os
from collections import deque
from weakref import WeakSet

import numpy as np
import pygame
from pygame import Event, Surface

MOST_WAITING_EVENTS = 1024

_open_windows: "WeakSet[Window]" = WeakSet()


def has_display() -> bool:
    """Whether a window would be seen. A driver chosen with SDL_VIDEODRIVER is taken on trust."""
    # Otherwise SDL turns SIGTERM into an event, and a busy process cannot be stopped.
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
    try:
        pygame.display.init()
    except pygame.error:
        return False
    is_hidden = pygame.display.get_driver() in ("offscreen", "dummy", "evdev")
    return not is_hidden or bool(os.environ.get("SDL_VIDEODRIVER"))


def to_array(surface: Surface) -> np.ndarray:
    """A copy of the pixels, as height × width × RGB."""
    pixels = np.empty((surface.height, surface.width, 3), dtype=np.uint8)
    opaque = surface
    if surface.get_flags() & pygame.SRCALPHA:
        opaque = pygame.image.frombytes(pygame.image.tobytes(surface, "RGB"), surface.size, "RGB")
    pygame.image.frombuffer(pixels.data, surface.size, "RGB").blit(opaque, (0, 0))
    return pixels


class Window:
    """Draw on `surface`, then `show` it. Its close button arrives as a WINDOWCLOSE event."""

    def __init__(self, title: str, size: tuple[int, int], resizable: bool = True) -> None:
        self._title, self._size, self._resizable = title, size, resizable
        self._waiting: deque[Event] = deque(maxlen=MOST_WAITING_EVENTS)
        self._native: pygame.Window | None = None
        self.closed = False
        self._opened()

    @property
    def surface(self) -> Surface:
        """The surface at the window's current size. Ask for it anew each frame."""
        surface = self._opened().get_surface()
        self._size = surface.size
        return surface

    def show(self) -> None:
        native = self._opened()
        native.get_surface()  # a resize leaves the old one invalid
        native.flip()

    def events(self) -> list[Event]:
        """This window's events, and those of no window. Other windows' events wait for them."""
        self._opened()
        for event in pygame.event.get():
            target = getattr(event, "window", None)
            for window in _open_windows if target else [self]:
                if not target or window._native is target:
                    window._waiting.append(event)
        events = list(self._waiting)
        self._waiting.clear()
        return events

    def close(self) -> None:
        self.closed = True
        self._release()

    def _opened(self) -> pygame.Window:
        if self.closed:
            raise ValueError(f"The window {self._title!r} is closed.")
        if self._native is None:
            if not has_display():
                raise ValueError("There is no display to open a window on.")
            self._native = pygame.Window(self._title, self._size, resizable=self._resizable)
            _open_windows.add(self)
            # Closing one of Gymnasium's own environments quits pygame. The window then reopens.
            pygame.register_quit(_release_all)
        return self._native

    def _release(self) -> None:
        if self._native is not None:
            self._native.destroy()
        self._native = None
        _open_windows.discard(self)


def _release_all() -> None:
    for window in list(_open_windows):
        window._release()
