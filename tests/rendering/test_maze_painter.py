import numpy as np
import pytest
from pygame import Rect, Surface

from kancil.envs import BUILT_IN_MAZES, Maze, MazeEnv, generate_maze
from kancil.rendering import theme
from kancil.rendering.maze import Overlays, best_actions
from kancil.rendering.window import to_array

ENV = MazeEnv(Maze(["S..", "#HG"]))
LOW, _, ZERO, _, HIGH = theme.VALUE_SCALE


def picture(env=ENV, size=(300, 200), state=None, heading=1, **overlays):
    surface = Surface(size)
    env.painter.draw(surface, surface.get_rect(), state, heading, Overlays(**overlays))
    return to_array(surface)


def every_overlay(n):
    q = np.random.default_rng(0).normal(size=(n, 4))
    q[0] = -np.inf, np.nan, np.inf, 1e300
    marks = {"arrows": best_actions(q), "wrong": np.ones(n, bool), "route": [0, 1]}
    return {"values": q[:, 0], "q": q, "visits": np.arange(n), **marks}


def inked(pixels):
    return (pixels == theme.INK).all(axis=-1)


def test_values_are_shaded_from_low_to_high_and_written():
    pixels = picture(values=np.array([np.nan, -5, 7, 99, 99, 99]))
    assert [tuple(pixels[90, x]) for x in (50, 150, 250)] == [theme.FLOOR, LOW, HIGH]
    assert inked(pixels[35:65, 120:180]).any()


def test_a_shared_scale_replaces_the_pictures_own():
    assert tuple(picture(values=-np.arange(6), value_range=(-2, 9))[90, 250]) == LOW


@pytest.mark.parametrize(("action", "y", "x"), [(0, 25, 50), (1, 50, 75), (2, 75, 50), (3, 50, 25)])
def test_arrows_and_triangles_lie_on_their_actions_side(action, y, x):
    q = np.zeros((6, 4))
    q[1, action] = 1
    arrows = picture(arrows=q > 0)[:, 100:]
    assert inked(arrows)[y, x] and not inked(arrows)[100 - y, 100 - x]
    triangles, y, x = picture(q=q)[:, 100:], (y + 100) // 3, (x + 100) // 3
    assert (tuple(triangles[y, x]), tuple(triangles[100 - y, 100 - x])) == (HIGH, ZERO)


@pytest.mark.parametrize("name", every_overlay(6))
def test_an_overlay_marks_the_floor_but_no_wall_or_ending(name):
    pixels, bare = picture(**{name: every_overlay(6)[name]}), picture()
    assert np.array_equal(pixels[100:], bare[100:])
    assert not np.array_equal(pixels[:100], bare[:100])


def test_the_deer_is_in_its_cell_and_faces_where_it_goes():
    rows, columns = np.nonzero((picture(state=1) != picture()).any(axis=2))
    assert rows.max() < 100 and 100 <= columns.min() < columns.max() < 200
    assert not np.array_equal(picture(state=1), picture(state=1, heading=3))


@pytest.mark.parametrize("name", BUILT_IN_MAZES)
@pytest.mark.parametrize("size", [(0, 0), (3, 2), (60, 50), (200, 170), (700, 600)])
def test_nothing_spills_out_of_the_rect(name, size):
    env, surface, rect = MazeEnv(name), Surface((740, 640)), Rect((20, 20), size)
    overlays = Overlays(**every_overlay(env.mdp.n_states))
    env.painter.draw(surface, rect, env.state, overlays=overlays)
    env.painter.draw_legend(surface, rect, overlays)
    surface.fill("black", rect)
    assert not to_array(surface).any()


def test_more_cells_than_pixels_keep_their_heat_map():
    env = MazeEnv(generate_maze(500, 500, walls=0, seed=0))
    pixels = picture(env, (200, 200), values=np.arange(250_000) // 125_000)
    assert (pixels[5:95] == ZERO).all() and (pixels[105:170] == HIGH).all()


def test_pixels_map_back_to_cells():
    spots = [(60, 10), (359, 209), (59, 10), (360, 10)]
    cells = [ENV.painter.cell_at((10, 10, 400, 200), spot) for spot in spots]
    assert cells == [(0, 0), (1, 2), None, None]


def test_best_actions_keeps_every_tie():
    assert best_actions([[1, 1 - 1e-12, 0, np.nan]]).tolist() == [[True, True, False, False]]


@pytest.mark.parametrize("bad", [{"values": np.zeros(5)}, {"route": [6]}, {"state": 6}])
def test_what_does_not_fit_the_maze_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        picture(**bad)


def test_q_is_shaded_even_while_every_cells_best_is_the_same():
    pixels = picture(q=np.tile([0, -1, -1, -1], (6, 1)))
    assert (tuple(pixels[5, 150]), tuple(pixels[95, 150])) == (ZERO, LOW)


def test_the_route_keeps_off_the_numbers():
    values, q = np.arange(6.0), np.arange(24.0).reshape(6, 4)
    for shown in ({"values": values}, {"q": q}):
        plain, routed = picture(**shown), picture(**shown, route=[0, 1, 2, 5])
        assert (plain != routed).any() and np.array_equal(plain[8:92, 8:292], routed[8:92, 8:292])
