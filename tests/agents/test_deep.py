import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces

import kancil
from kancil.agents import A2C, DQN, PPO, Decay, make
from tests.toys import paying_loop

SAMPLES = Path(__file__).parent / "samples"
every_agent = pytest.mark.parametrize("name", ["dqn", "ppo", "a2c"])
EARLY_UPDATES = {
    "dqn": {"options": {"learning_starts": 20, "batch_size": 16}},
    "ppo": {"rollout": 32, "options": {"batch_size": 32, "n_epochs": 2}},
    "a2c": {},
}


class Echo(gym.Env):
    """One step, which pays for repeating the signal in the observation."""

    def __init__(self, observation_space, show, action_space, reward):
        self.observation_space, self.action_space = observation_space, action_space
        self.show, self.reward = show, reward

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.signal = int(self.np_random.integers(2))
        return self.show(self.signal), {}

    def step(self, action):
        assert action in self.action_space
        return self.show(self.signal), self.reward(self.signal, action), True, False, {}


def eager(name, env, seed=0):
    return make(name, env, seed=seed, **EARLY_UPDATES[name])


def maze(**args):
    return gym.make("kancil/Maze-v0", **args)


@every_agent
def test_the_defaults_solve_the_classic_maze(name):
    steps = 10_000 if name == "ppo" else 6000
    score = kancil.score(make(name, maze(), seed=0).learn(steps), maze())
    assert score.exact
    assert score.gap == pytest.approx(0, abs=1e-6)


@every_agent
def test_the_defaults_learn_cartpole(name):
    agent = make(name, gym.make("CartPole-v1"), seed=0)
    best_ten_in_a_row = 0
    while agent.steps < 10_000 and best_ten_in_a_row <= 150:  # more steps cannot lower the best
        returns = agent.learn(500).episodes.returns
        best_ten_in_a_row = np.convolve(returns, np.ones(10) / 10, "valid").max()
    assert best_ten_in_a_row > 150  # a random episode makes 22


@every_agent
def test_nested_observations_and_offset_actions(name):
    inner = spaces.Dict(signal=spaces.Discrete(2, start=-7), noise=spaces.Box(0, 1, (2,)))
    env = Echo(
        spaces.Tuple([spaces.Discrete(3, start=5), inner]),
        lambda signal: (6, {"signal": signal - 7, "noise": np.zeros(2, np.float32)}),
        spaces.Discrete(3, start=10),
        lambda signal, action: float(action == 11 + signal),
    )
    agent = eager(name, env).learn(1000)
    action, _ = agent.predict(env.show(1), deterministic=True)
    assert (type(action), action) == (int, 12)
    batch = (np.array([6, 6]), {"signal": np.array([-7, -6]), "noise": np.zeros((2, 2))})
    assert agent.predict(batch, deterministic=True)[0].tolist() == [11, 12]
    with pytest.raises(ValueError, match="not an observation"):
        agent.predict(env.show(2))


@pytest.mark.parametrize("name", ["ppo", "a2c"])
def test_continuous_actions(name):
    def reward(signal, action):
        return -abs(float(action[0]) - (120, 180)[signal]) / 10

    agent = eager(name, Echo(spaces.Discrete(2), int, spaces.Box(100, 200), reward)).learn(1500)
    actions, _ = agent.predict(np.arange(2), deterministic=True)
    assert actions[0, 0] < 135 < 165 < actions[1, 0]
    assert agent.predict(0)[0] in agent.env.action_space


def test_nested_actions():
    def reward(signal, action):
        return float(action[0] == 3 + signal) + float(action[1]["bits"][0] != signal)

    space = spaces.Tuple([spaces.Discrete(2, start=3), spaces.Dict(bits=spaces.MultiBinary(1))])
    agent = eager("ppo", Echo(spaces.Discrete(2), int, space, reward)).learn(600)
    np.testing.assert_equal(agent.predict(1, deterministic=True)[0], (4, {"bits": [0]}))
    assert agent.predict(np.arange(2), deterministic=True)[0][0].tolist() == [3, 4]


@pytest.mark.parametrize(("terminates", "value"), [(False, 2), (True, 1)])
@pytest.mark.parametrize("name", ["dqn", "a2c"])
def test_only_truncation_bootstraps(name, terminates, value):
    env = gym.wrappers.TimeLimit(paying_loop(terminates), 1)
    agent = make(name, env, gamma=0.5, seed=0, rollout=8, **EARLY_UPDATES[name]).learn(800)
    policy, row = agent.sb3.policy, torch.zeros(1, 1)
    learned = policy.q_net(row) if name == "dqn" else policy.predict_values(row)
    assert learned.item() / agent.reward_scale == pytest.approx(value, abs=0.1)


@pytest.mark.parametrize(
    ("name", "env"), [("dqn", "CartPole-v1"), ("a2c", "FrozenLake-v1"), ("ppo", "Pendulum-v1")]
)
def test_a_run_depends_on_its_seed_alone(name, env):
    whole = eager(name, gym.make(env)).learn(210)
    split, other = eager(name, gym.make(env)), eager(name, gym.make(env), seed=1)
    for steps in (1, 1, 0, 30, 77, 101):
        torch.manual_seed(steps)
        torch_state, numpy_state = torch.get_rng_state(), np.random.get_bit_generator().state
        split.learn(steps)
        assert torch.equal(torch.get_rng_state(), torch_state)
        np.testing.assert_equal(np.random.get_bit_generator().state, numpy_state)
        other.learn(steps)
        split.predict(split.env.observation_space.sample())
        kancil.score(split, split.env, episodes=2, max_steps=3)
    assert split.steps == 210
    assert split.episodes.ends.tolist() == split.episodes.lengths.cumsum().tolist() != []
    ignored = {"predict_rng": None}
    np.testing.assert_equal(split.state_dict() | ignored, whole.state_dict() | ignored)
    assert not torch.equal(*(next(a.sb3.policy.parameters()) for a in (whole, other)))


@pytest.mark.parametrize("observation", ["index", "coordinates", "image"])
@every_agent
def test_a_saved_agent_is_the_same_and_is_scored_exactly(name, observation, tmp_path):
    env = maze(maze="4x3", observation=observation)
    agent = eager(name, env).learn(70)
    agent.save(tmp_path / "deep.kancil")
    loaded = kancil.load(tmp_path / "deep.kancil", env)
    np.testing.assert_equal(loaded.state_dict(), agent.state_dict())
    assert any(key.startswith("optimiser.") for key in loaded.state_dict())
    assert kancil.score(loaded, env).exact
    assert kancil.score(loaded, env).value == kancil.score(agent, env).value
    assert loaded.learn(70).steps == 140


def test_a_version_1_file_opens_and_carries_on():
    env = maze(maze="4x4")
    agent = kancil.load(SAMPLES / "ppo-v1.kancil", env)
    assert (agent.name, agent.steps, agent.layers) == ("ppo", 8000, (16,))
    assert kancil.score(agent, env).gap == pytest.approx(0, abs=1e-6)
    assert agent.learn(300).episodes.returns[-50:].mean() > -4


def test_large_pictures_are_shrunk():
    space = spaces.Box(0, 255, (40, 50, 1), np.uint8)
    env = Echo(
        space,
        lambda signal: np.full(space.shape, 200 * signal, np.uint8),
        spaces.Discrete(2),
        lambda signal, action: float(action == signal),
    )
    agent = eager("dqn", env).learn(320)
    assert [agent.predict(env.show(signal), deterministic=True)[0] for signal in (0, 1)] == [0, 1]


@pytest.mark.parametrize(
    ("cls", "settings", "message"),
    [
        (PPO, {"options": {"n_epoch": 3}}, "Did you mean 'n_epochs'"),
        (PPO, {"options": {"n_epochs": 0}}, "n_epochs must be"),
        (PPO, {"options": {"policy_kwargs": {"size": 1}}}, "cannot use these options"),
        (A2C, {"layers": [8, 0]}, "layers"),
        (A2C, {"learning_rate": "high"}, "learning_rate"),
        (DQN, {"epsilon": Decay()}, "counts no visits"),
    ],
)
def test_bad_settings_are_refused(cls, settings, message):
    with pytest.raises(ValueError, match=message):
        cls(maze(), **settings)


def test_dqn_refuses_continuous_actions():
    with pytest.raises(ValueError, match="ppo, a2c and genetic"):
        DQN(gym.make("Pendulum-v1"))


def test_without_the_extra_the_rest_works_and_the_error_says_what_to_install():
    code = (
        "import sys, gymnasium, kancil.agents; assert 'torch' not in sys.modules;"
        "sys.modules['stable_baselines3'] = None; kancil.agents.PPO(gymnasium.make('CartPole-v1'))"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert printed.strip().endswith('--editable ".[deep]"')
