import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import pytest

import kancil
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


def test_an_environment_can_finish_its_log_when_the_command_ends(tmp_path):
    (tmp_path / "logged.py").write_text("""
import gymnasium as gym

class Logged(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)
    exploration_budget = 0

    def __init__(self):
        self.log = open("steps.log", "a")

    def __del__(self):
        self.log.close()

    def reset(self, seed=None, options=None):
        return 0, {}

    def step(self, action):
        self.log.write("step\\n")
        return 0, 1.0, True, False, {}
""")
    line = [sys.executable, "-m", "kancil", "train", "logged.py", "--steps", "200"]
    subprocess.run(line, cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "steps.log").read_text().count("step") >= 200
