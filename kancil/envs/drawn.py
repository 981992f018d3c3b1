"""The base of environments that draw one picture of a fixed size."""

from typing import Any, ClassVar

import gymnasium as gym
import numpy as np


class DrawnEnv(gym.Env):
    """Gives the modes "rgb_array" and "human" to a subclass that can `_draw` on a surface."""

    picture_size: ClassVar[tuple[int, int]]
    _screen: Any = None

    def render(self) -> Any:
        if self.render_mode == "human":
            from kancil.envs.screen import Screen

            self._screen = self._screen or Screen(self.picture_size, self.metadata["render_fps"])
            self._screen.show(self._draw)
        return self._frame(self.picture_size) if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        if self._screen:
            self._screen.window.close()
        self._screen = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_screen": None}  # a window cannot be copied

    def _draw(self, surface: Any, *details: Any) -> None:
        raise NotImplementedError

    def _frame(self, size: tuple[int, int], *details: object) -> np.ndarray:
        from kancil.rendering.window import pygame, to_array

        surface = pygame.Surface(size)
        self._draw(surface, *details)
        return to_array(surface)
