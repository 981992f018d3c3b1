import copy
import os
import pickle
import signal
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pygame
import pytest

from kancil.envs import Maze, MazeEnv, make_env
from kancil.planning import MDP
from kancil.rendering.window import Window, to_array


@pytest.fixture
def watched(monkeypatch):
    """Two environments, each with its window open."""
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    envs = [MazeEnv(name, render_mode="human") for name in ("cliff", "classic")]
    for env in envs:
        env.reset()
    yield envs
    for env in envs:
        env.close()


def window_of(env):
    return env._view.screen.window


def shows_its_state(env):
    twin = copy.deepcopy(env)
    twin.render_mode = "rgb_array"
    return np.array_equal(to_array(window_of(env).surface), twin.render())


def test_text_marks_the_agent():
    env = MazeEnv(Maze(["S.", "#G"]), render_mode="ansi")
    env.reset()
    env.step(1)
    assert env.render() == "S@\n#G\n"


def test_every_state_has_its_own_image():
    env = MazeEnv(Maze(["S.H", "#.G"]), observation="image")
    assert len({env.observe(state).tobytes() for state in range(6)}) == 6
    assert env.reset()[0].tolist() == [
        [[255, 0, 0], [0, 0, 0], [0, 0, 128]],
        [[0, 0, 255], [0, 0, 0], [0, 255, 0]],
    ]


def test_record_video_saves_an_episode(tmp_path):
    import imageio_ffmpeg

    env = gym.wrappers.RecordVideo(make_env("4x3", render_mode="rgb_array"), str(tmp_path / "v"))
    env.reset(seed=0)
    for _ in range(3):
        env.step(0)
    env.close()
    (video,) = (tmp_path / "v").glob("*.mp4")
    assert imageio_ffmpeg.count_frames_and_secs(str(video))[0] == 4


def test_a_watched_environment_keeps_its_model_and_pickles(watched):
    assert MDP.from_env(pickle.loads(pickle.dumps(watched[0]))).n_states == 48


def test_the_close_button_shuts_only_its_own_window(watched):
    first, second = watched
    pygame.event.post(pygame.Event(pygame.WINDOWCLOSE, window=window_of(first)._native))
    for env in (second, first, first):
        env.step(0)
    assert window_of(first).closed and first.state == 12
    assert shows_its_state(second)


def test_a_window_outlives_other_environments(watched):
    watched[0].close()
    lake = gym.make("FrozenLake-v1", render_mode="human")
    lake.reset()
    lake.close()
    watched[1].step(1)
    assert shows_its_state(watched[1])


def test_events_of_no_window_go_to_whoever_asks(watched):
    window = Window("third", (50, 50))
    pygame.event.post(pygame.Event(pygame.KEYDOWN, key=pygame.K_a))
    assert [e.key for e in window.events() if e.type == pygame.KEYDOWN] == [pygame.K_a]
    window.close()


def start_walking(**variables):
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR", "SDL_VIDEODRIVER")
    kept = {k: v for k, v in os.environ.items() if k not in (*hidden, "PYGAME_HIDE_SUPPORT_PROMPT")}
    script = (
        "from kancil.envs import MazeEnv\n"
        "env = MazeEnv(render_mode='human'); env.reset(); print('open', flush=True)\n"
        "for _ in range(200): env.step(0)"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", script], env=kept | variables, **pipes)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can be without a display")
def test_without_a_display_it_says_so():
    printed, error = start_walking().communicate()
    assert printed == "" and "ValueError: There is no display" in error


def test_a_window_does_not_swallow_the_signal_to_stop():
    with start_walking(SDL_VIDEODRIVER="dummy") as process:
        assert process.stdout.readline() == "open\n"
        process.terminate()
        assert process.wait() == -signal.SIGTERM
