"""The genetic algorithm's frames and window. Importing this loads Pygame."""

import numpy as np
from numpy.typing import ArrayLike

from kancil.envs.genetic.controls import Setting
from kancil.envs.screen import Screen
from kancil.evolution import GeneticAlgorithm
from kancil.rendering.population import Scene, draw_scene
from kancil.rendering.window import to_array

# isort: split
from pygame import Surface  # after kancil.rendering, which hides its banner

SIZE = (840, 560)


def frame(scene: Scene) -> np.ndarray:
    surface = Surface(SIZE)
    draw_scene(surface, scene)
    return to_array(surface)


def show(scene: Scene, screen: Screen | None, fps: float) -> Screen:
    screen = screen or Screen("Kancil", SIZE, fps)
    if screen.is_open():
        draw_scene(screen.window.surface, scene)
        screen.show()
    return screen


def scene_of(
    problem: object, bounds: ArrayLike | None, run: GeneticAlgorithm, setting: Setting | None
) -> Scene:
    genes = run.population[np.argsort(-run.fitness, kind="stable")]
    has_bits = genes.dtype == bool
    if not has_bits:
        low, high = np.array(getattr(problem, "bounds", None) if bounds is None else bounds).T
        genes = ((genes - low) / (high - low)).clip(0, 1)
    _, _, best, mean, diversity = np.transpose(run.history)
    name = getattr(problem, "name", "Your fitness function")
    return Scene(
        title=f"{name}: {run.evaluations:,} of {run.budget:,} evaluations",
        caption=str(setting or "the first population").capitalize(),
        genes=genes,
        has_bits=has_bits,
        best=best,
        mean=mean,
        diversity=diversity,
        optimum=getattr(problem, "optimum", None),
    )
