"""The cost of a frame: with overlays, and as `rgb_array` beside Gymnasium's FrozenLake."""

from timing import best_seconds, print_table

# isort: split
import gymnasium as gym
import numpy as np

from kancil.envs import MazeEnv, generate_maze
from kancil.rendering.maze import Overlays, best_actions

# isort: split
from pygame import Surface  # after kancil.rendering, which hides its banner

FRAMES = 100


def milliseconds(draw):
    draw()
    return 1000 * best_seconds(lambda: [draw() is None for _ in range(FRAMES)]) / FRAMES


def overlay_frame(env, names):
    """Every number changes in every frame, as it does while an agent learns."""
    surface, random = Surface((800, 700)), np.random.default_rng(0)
    q = random.uniform(-20, 0, (env.mdp.n_states, 4))
    visits = random.integers(1000, size=len(q))
    marks = {"arrows": best_actions(q), "wrong": visits < 200, "route": range(10, 16)}

    def draw():
        scale = random.uniform(0.5, 1)
        numbers = {"values": q[:, 0], "q": q, "visits": visits}
        overlays = Overlays(**{n: marks[n] if n in marks else numbers[n] * scale for n in names})
        env.painter.draw(surface, (0, 0, 800, 650), env.state, overlays=overlays)
        env.painter.draw_legend(surface, (0, 650, 800, 50), overlays)

    return f"{milliseconds(draw):.2f}"


def rgb_array_row():
    ours = MazeEnv("classic", render_mode="rgb_array")
    ours.reset(seed=0)
    height, width, _ = ours.render().shape
    lake = gym.make("FrozenLake8x8-v1", render_mode="rgb_array").unwrapped
    lake.window_size, lake.cell_size = (width, height), (width // 8, height // 8)
    lake.reset(seed=0)
    assert lake.render().shape == (height, width, 3)
    return [f"{width}×{height}", *(f"{milliseconds(env.render):.2f}" for env in (lake, ours))]


if __name__ == "__main__":
    classic, huge = MazeEnv("classic"), MazeEnv(generate_maze(500, 500, seed=0))
    cases = [
        ("classic", classic, ["values", "arrows"]),
        ("classic", classic, ["q", "arrows", "visits", "wrong", "route"]),
        ("500×500", huge, ["values", "arrows"]),
    ]
    print_table(
        "An 800×700 frame with overlays",
        ["Maze", "Overlays", "ms"],
        [[name, ", ".join(names), overlay_frame(env, names)] for name, env, names in cases],
    )
    print_table("rgb_array, ms a frame", ["Size", "FrozenLake 8×8", "classic"], [rgb_array_row()])
