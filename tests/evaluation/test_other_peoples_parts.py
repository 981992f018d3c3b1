"""Models, data files, environments and systems that Kancil did not make."""

import sqlite3
import sys
from pathlib import Path, PureWindowsPath
from unittest.mock import Mock

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.spaces import Box, Discrete

import kancil
from kancil import cli, processes
from kancil.agents.policies.given import as_policy
from kancil.evaluation import load_results
from kancil.evaluation.studies.journal import sqlite_uri
from kancil.viewer.frames import as_rgb
from tests import habits

SHOP = """
import gymnasium as gym, numpy as np, pandas as pd
rng = np.random.default_rng()  # it ignores the seed, so no trial of it can be repeated

def price():
    return {reader}

{at_import}

class Shop(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def __init__(self):
        self.clock = 0
        {in_init}

    def reset(self, *, seed=None, options=None):
        self.clock = 0
        {in_reset}
        return 0, {{}}

    def step(self, action):
        self.clock += 1
        return 0, float(rng.normal()) ** 2 * {in_step}, self.clock >= 220, False, {{}}
"""
READERS = {
    "open": "float(open('price.csv').read())",
    "pandas": "float(pd.read_csv('price.csv', header=None).iloc[0, 0])",
    "numpy": "float(np.loadtxt('price.csv'))",
}
PLACES = {
    "import": {"at_import": "PRICE = price()", "in_step": "PRICE"},
    "init": {"in_init": "self.price = price()"},
    "reset": {"in_reset": "self.price = price()"},
    "late step": {"in_step": "(price() if self.clock == 215 else 0)"},
}


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
@pytest.mark.parametrize("by_name", [True, False])
@pytest.mark.parametrize(("place", "reader"), list(zip(PLACES, [*READERS, "numpy"], strict=True)))
def test_a_study_is_refused_once_its_data_is_edited(place, reader, by_name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    parts = {"at_import": "", "in_init": "", "in_reset": "", "in_step": "self.price"}
    file = tmp_path / "shop.py"
    file.write_text(SHOP.format(reader=READERS[reader], **parts | PLACES[place]))

    def study():
        env = str(file)
        if not by_name:
            names = {"__name__": "__main__"}
            exec(compile(file.read_text(), env, "exec"), names)
            env = names["Shop"]()
        sizes = {"seeds": 1, "steps": 10, "checkpoints": 1, "episodes": 1, "workers": 1}
        return kancil.compare(env, ["random"], out="out", **sizes).summary.value[0]

    monkeypatch.setattr("kancil.evaluation.studies.study.Study.publish", lambda *_: None)
    Path("price.csv").write_text("1")
    assert study() == study()
    Path("price.csv").write_text("5")
    with pytest.raises(ValueError, match=r"price\.csv has changed|\.data\..*(price|PRICE)"):
        study()


def test_a_study_of_format_3_opens():
    folder = Path(__file__).parent / "samples" / "study-v3"
    stored, results = pd.read_csv(folder / "results.csv"), load_results(folder)
    for name in ("value", "episode_gap"):
        assert results[name].tolist() == pytest.approx(stored[name].tolist())
    assert results.best_episode_return.tolist() == pytest.approx([0.7442] * len(stored), abs=5e-5)


class Idle:
    def __init__(self, env):
        pass

    def learn(self, steps):
        pass

    def predict(self, observation):
        return 0, None


@pytest.mark.parametrize("name", ["FrozenLake-v1", "kancil/AccessControl-v0"])
def test_an_agent_that_plays_no_step_has_no_regret(name):
    found = kancil.compare(name, [Idle, "random"], seeds=1, steps=500, checkpoints=1, workers=1)
    assert found.summary.regret.isna().tolist() == [True, False]
    assert found.results.online_reward.isna().tolist() == [True, False]


def test_the_journal_on_a_windows_share(tmp_path):
    assert sqlite_uri(PureWindowsPath(r"\\lab\a b\runs.db")) == "file:////lab/a%20b/runs.db"
    assert sqlite_uri(PureWindowsPath(r"C:\runs.db")) == "file:///C:/runs.db"
    if sys.platform != "win32":  # where a path that begins with two slashes is a local one
        like_a_share = PureWindowsPath(f"/{tmp_path}/runs.db")
        sqlite3.connect(sqlite_uri(like_a_share), uri=True).close()
        assert (tmp_path / "runs.db").exists()


def test_a_worker_on_windows_waits_on_its_parents_handle(monkeypatch):
    system = Mock()
    with monkeypatch.context() as patch:
        patch.setattr("ctypes.windll", Mock(kernel32=system), raising=False)
        patch.setattr(sys, "platform", "win32")
        processes.wait_for_the_end_of(1234)
    system.OpenProcess.assert_called_once_with(0x100000, False, 1234)
    system.WaitForSingleObject.assert_called_once_with(system.OpenProcess(), -1)


@pytest.mark.parametrize(
    "pixel", [[1.0, 0.2, 0.0], [255.0, 51.0, 0.0], [1.0, 0.2, 0.0, 1.0], [255, 51, 0, 255]]
)
def test_any_usual_picture_is_drawn(pixel):
    frame = as_rgb(np.tile(pixel, (5, 6, 1)))
    assert frame.dtype == np.uint8 and frame.shape == (5, 6, 3) and (frame == (255, 51, 0)).all()


def test_grey_pictures_and_what_is_no_picture():
    assert (as_rgb(np.full((5, 6), 0.2)) == np.full((5, 6, 3), 51)).all()
    with pytest.raises(ValueError, match="`render` must give"):
        as_rgb("S.G")


def test_a_spoiled_pygame_is_a_message(monkeypatch, capsys):
    monkeypatch.setattr(cli, "app", Mock(side_effect=ImportError("Use pygame-ce.", name="pygame")))
    with pytest.raises(SystemExit):
        cli.main()
    assert capsys.readouterr().err == "Error: Use pygame-ce.\n"


class Sign(gym.Env):
    """The right action is the side of 100 on which the observation lies."""

    observation_space, action_space = Box(0, 200, (1,)), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side = int(self.np_random.integers(2))
        return np.array([99 + 2 * self.side], np.float32), {}

    def step(self, action):
        return np.array([100], np.float32), float(action == self.side), True, False, {}


def test_an_array_as_the_action_space_lists_the_actions():
    env = Sign()
    env.action_space = np.arange(2)
    found = kancil.score(lambda _: 0, env)
    assert found.exact and (found.value, found.optimum) == (0.5, 1)
    env.action_space = np.zeros((2, 2))
    with pytest.raises(ValueError, match=r"an array of the shape \(2, 2\).*Discrete\(4\)"):
        kancil.score(lambda _: 0, env)


def test_an_observation_outside_its_space_is_scored_exactly():
    env = habits.Path()
    env.observation_space = Discrete(3)
    found = kancil.score(lambda _: 1, env, 0.5)
    assert found.exact and found.value == -1.875 and "not in Discrete(3)" in found.notes[0]
    assert kancil.score(kancil.solve(env), env).gap == 0


@pytest.fixture(scope="module")
def sb3():
    pytest.importorskip("stable_baselines3.common.vec_env")
    return sys.modules["stable_baselines3"]


def test_a_model_trained_under_vec_normalize(sb3, tmp_path):
    vec = sb3.common.vec_env
    venv = vec.VecMonitor(vec.VecNormalize(vec.DummyVecEnv([Sign] * 4)))
    model = sb3.A2C("MlpPolicy", venv, seed=0, learning_rate=0.01).learn(800)
    assert kancil.score(lambda seen: model.predict(seen, deterministic=True), Sign()).gap == 0.5
    count = venv.obs_rms.count
    assert kancil.score(model, Sign()).gap == kancil.score(model.predict, Sign()).gap == 0
    assert venv.obs_rms.count == count
    with pytest.raises(ValueError, match=r"is a VecEnv.*gym\.make"):
        kancil.solve(venv)
    assert kancil.score(model, venv).gap == 0
    assert kancil.score(lambda seen: int(seen[0] > 0), venv).gap == 0
    model.save(tmp_path / "model")
    assert kancil.score(sb3.A2C.load(tmp_path / "model", venv), Sign()).gap == 0
    assert kancil.score(sb3.A2C.load(tmp_path / "model"), venv).gap == 0
    with pytest.raises(ValueError, match=r"VecNormalize\.load"):
        kancil.score(sb3.A2C.load(tmp_path / "model"), Sign())


@pytest.mark.parametrize("low", [0, -1000])  # a normalised observation is inside the second space
def test_a_loaded_dqn_shows_whether_it_had_a_normaliser(sb3, tmp_path, low):
    def make():
        env = Sign()
        env.observation_space = Box(low, 1000, (1,))
        return env

    vec = sb3.common.vec_env
    sb3.DQN("MlpPolicy", make(), seed=0, buffer_size=99).learn(20).save(tmp_path / "plain")
    assert kancil.score(sb3.DQN.load(tmp_path / "plain"), make()).exact
    venv = vec.VecNormalize(vec.DummyVecEnv([make] * 4))
    sb3.DQN("MlpPolicy", venv, seed=0, buffer_size=99).learn(20).save(tmp_path / "normalised")
    with pytest.raises(ValueError, match=r"VecNormalize\.load"):
        kancil.score(sb3.DQN.load(tmp_path / "normalised"), make())


def test_a_normaliser_of_rewards_is_not_needed_for_numbered_observations(sb3, tmp_path):
    vec, env = sb3.common.vec_env, gym.make("FrozenLake-v1")
    venv = vec.VecNormalize(vec.DummyVecEnv([lambda: env]), norm_obs=False)
    model = sb3.A2C("MlpPolicy", venv, seed=0).learn(5)
    model.save(tmp_path / "model")
    assert kancil.score(sb3.A2C.load(tmp_path / "model"), env) == kancil.score(model, env)


class Pictures(gym.Env):
    observation_space, action_space = Box(0, 255, (8, 9, 1), np.uint8), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(0)[0], {}

    def step(self, action):
        return self.np_random.integers(256, size=(8, 9, 1), dtype=np.uint8), 0.0, False, False, {}


@pytest.mark.parametrize("make", [Pictures, lambda: gym.make("CartPole-v1")])
def test_a_model_sees_the_frames_that_its_wrappers_give(sb3, make):
    vec, env = sb3.common.vec_env, make()
    model = sb3.A2C("MlpPolicy", vec.VecFrameStack(vec.DummyVecEnv([make] * 2), 3))
    model.predict = Mock(wraps=model.predict, __self__=model)
    policy, venv = as_policy(model, env), model.get_env()
    for seed in range(2):
        venv.seed(seed)
        policy.begin_episode()
        seen, wrapped = env.reset(seed=seed)[0], venv.reset()
        for _ in range(4):
            policy.action(seen, None)
            assert np.array_equal(model.predict.call_args.args[0], wrapped[0])
            seen, wrapped = env.step(0)[0], venv.step(np.zeros(2, int))[0]


def test_an_unknown_vec_wrapper_is_refused(sb3):
    vec = sb3.common.vec_env

    class Doubled(vec.VecMonitor):
        def reset(self):
            return 2 * super().reset()

    with pytest.raises(ValueError, match="trained under Doubled"):
        kancil.score(sb3.A2C("MlpPolicy", Doubled(vec.DummyVecEnv([Sign]))), Sign())
