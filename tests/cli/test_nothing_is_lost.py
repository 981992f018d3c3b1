import gc
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import pytest

import kancil
from kancil.envs.lookup import make_copyable
from tests import habits


class Eventful(habits.Path):
    """Something happens in the world outside at its 150th step."""

    steps = exploration_budget = 0

    def __init__(self, event=None):
        super().__init__()
        self.event = event

    def step(self, action):
        self.steps += 1
        if self.steps == 150 and self.event == "taken":
            Path("agent").write_text("precious")
        elif self.steps == 150 and self.event:
            signal.raise_signal(getattr(signal, self.event))
        return super().step(action)


gym.register("Eventful-v0", Eventful, max_episode_steps=20)


@pytest.mark.parametrize("agent", ["q-learning", "genetic"])
@pytest.mark.parametrize("event", ["SIGINT", "SIGTERM"])
def test_training_that_is_stopped_is_saved(kancil_command, agent, event):
    line = (
        f"train Eventful-v0 --env-arg event={event} --agent {agent} --steps 10000000 --save agent"
    )
    code, printed = kancil_command(line)
    steps = kancil.load("agent", gym.make("Eventful-v0")).steps
    assert code == 130 and f"Stopped after {steps:,} steps" in printed and steps >= 150
    assert f"{steps + 10:,} steps" in kancil_command("train Eventful-v0 --load agent --steps 10")[1]


def test_a_name_that_is_taken_meanwhile_costs_neither_file(kancil_command):
    code, printed = kancil_command(
        "train Eventful-v0 --env-arg event=taken --steps 200 --save agent"
    )
    assert code == 1 and "agent-1" in printed and Path("agent").read_text() == "precious"
    assert kancil.load("agent-1", gym.make("Eventful-v0")).steps == 200


@pytest.mark.parametrize("command", ["train classic", "watch classic --png a.png"])
@pytest.mark.parametrize("key", ["name", "env"])
def test_any_unknown_setting_is_one_message(kancil_command, command, key):
    code, printed = kancil_command(f"{command} --set {key}=x")
    assert code == 1 and f"Unknown q-learning setting '{key}'" in printed


def learn_in_a_new_process(variables, before=None):
    code = (
        "import gymnasium, kancil.agents as agents; env = gymnasium.make('kancil/Maze-v0');"
        "print(agents.QLearning(env, seed=0).learn(500).q.sum())"
    )
    line, env = [sys.executable, "-c", code], os.environ | variables
    return subprocess.run(line, env=env, preexec_fn=before, capture_output=True, text=True)


def test_learning_needs_neither_a_compiler_nor_room_for_its_cache(tmp_path):
    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    expected = kancil.agents.QLearning(gym.make("kancil/Maze-v0"), seed=0).learn(500).q.sum()
    assert float(learn_in_a_new_process({"NUMBA_DISABLE_JIT": "1"}).stdout) == expected
    cramped = learn_in_a_new_process({"NUMBA_CACHE_DIR": str(tmp_path)}, fill_the_disk)
    assert float(cramped.stdout) == expected and "cannot be cached" in cramped.stderr


LOGGED = """
import gymnasium as gym

class Logged({base}):
    observation_space = action_space = gym.spaces.Discrete(2)
    exploration_budget = 0

    def __init__(self):
        self.log, self.steps = open("steps.log", "a"), 0

    def {ending}(self):
        print(self.steps, file=self.log, flush=True)

    def reset(self, seed=None, options=None):
        return 0, {{}}

    def step(self, action):
        self.steps += 1
        return 0, 1.0, True, False, {{}}
"""


def logged_steps():
    return list(map(int, Path("steps.log").read_text().split()))


def test_an_environment_can_finish_its_log_as_python_ends(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("logged.py").write_text(LOGGED.format(base="gym.Env", ending="__del__"))
    line = [sys.executable, "-m", "kancil", "train", "logged.py", "--steps", "200"]
    subprocess.run(line, check=True, capture_output=True)
    assert max(logged_steps()) >= 200


@pytest.mark.parametrize("base", ["gym.Env", "object"])
def test_a_command_closes_its_environment_once(kancil_command, base):
    Path("logged.py").write_text(LOGGED.format(base=base, ending="close"))
    assert kancil_command("train logged.py --steps 200")[0] == 0
    (steps,) = logged_steps()
    assert steps >= 200


def test_it_is_closed_after_an_error_too(kancil_command):
    Path("logged.py").write_text(LOGGED.format(base="gym.Env", ending="close"))
    assert kancil_command("train logged.py --set alpha=-1")[0] == 1
    assert logged_steps() == [0]


def test_a_study_closes_the_environment_of_every_run(kancil_command):
    Path("logged.py").write_text(LOGGED.format(base="gym.Env", ending="close"))
    line = "compare logged.py --seeds 3 --steps 77 --checkpoints 1 --episodes 5 --workers 1"
    assert kancil_command(line)[0] == 0
    assert logged_steps().count(77) == logged_steps().count(5) == 6


def closing_with(code):
    text = LOGGED.format(base="gym.Env", ending="finish")
    Path("logged.py").write_text(f"{text}\n    def close(self):\n        {code}\n")


@pytest.mark.parametrize("command", ["train", "compare --seeds 2 --workers 1"])
def test_a_close_that_fails_or_exits_costs_no_result(kancil_command, command):
    closing_with("raise SystemExit(3)")
    code, printed = kancil_command(f"{command} logged.py --steps 20")
    assert code == 0 and "q-learning" in printed
    closing_with("self.viewer.close()")
    with pytest.warns(UserWarning, match="could not be closed.*viewer"):
        assert kancil_command(f"{command} logged.py --steps 20") == (code, printed)
        gc.collect()


def test_closing_a_copy_leaves_the_viewers_pygame_running(kancil_command):
    closing_with("import pygame; pygame.quit()")
    assert kancil_command("watch logged.py --steps 50 --png a.png")[0] == 0
    pygame = sys.modules["pygame"]
    pygame.font.init()
    make_copyable("logged.py", {}).close()
    assert pygame.font.get_init()
