import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces

import kancil
from kancil.agents import DQN, PPO, make
from tests import habits
from tests.toys import Opaque


class Squash(torch.nn.Tanh):
    pass


@pytest.mark.parametrize("name", ["dqn", "a2c"])
@pytest.mark.parametrize(
    "policy",
    [
        {"activation_fn": torch.nn.ReLU, "optimizer_class": torch.optim.RMSprop},
        {"activation_fn": "ELU", "optimizer_class": "NAdam"},
        {"optimizer_class": torch.optim.SGD, "optimizer_kwargs": {"momentum": 0.9}},
    ],
)
def test_layers_and_optimisers_can_be_chosen_and_saved(name, policy, tmp_path):
    env, early = Opaque(habits.Path()), {"learning_starts": 0} if name == "dqn" else {}
    agent = make(name, env, layers=4, options={"policy_kwargs": policy, **early}, seed=0).learn(32)
    agent.save(tmp_path / "agent")
    loaded = kancil.load(tmp_path / "agent", env)
    np.testing.assert_equal(loaded.state_dict(), agent.state_dict())
    assert loaded.options == agent.options and loaded.learn(32).steps == 64
    assert type(loaded.sb3.policy.optimizer).__name__ in str(policy["optimizer_class"])


def test_a_users_own_layer_opens_only_when_it_is_trusted(tmp_path):
    env = Opaque(habits.Path())
    PPO(env, options={"policy_kwargs": {"activation_fn": Squash}}).save(tmp_path / "agent")
    with pytest.raises(ValueError, match=r"trusted=\[Squash\]"):
        kancil.load(tmp_path / "agent", env)
    assert kancil.load(tmp_path / "agent", env, trusted=[Squash]).sb3.policy.activation_fn is Squash


@pytest.mark.parametrize(
    ("name", "env_id"), [("ppo", "Pendulum-v1"), ("a2c", "Blackjack-v1"), ("dqn", "FrozenLake-v1")]
)
def test_the_stable_baselines3_model_predicts_what_the_agent_does(name, env_id):
    env = gym.make(env_id)
    agent = make(name, env, layers=8, seed=0).learn(130)
    env.observation_space.seed(0)
    for observation in (env.observation_space.sample() for _ in range(5)):
        ours, theirs = (
            each.predict(observation, deterministic=True)[0] for each in (agent, agent.sb3)
        )
        assert np.array_equal(ours, theirs)


@pytest.mark.parametrize(("shape", "channels"), [((4, 8, 9), 4), ((8, 9, 4), 4), ((2, 9, 3), 3)])
def test_channels_may_come_first(shape, channels):
    space = spaces.Box(0, 255, shape, np.uint8)
    env = gym.wrappers.TransformObservation(
        habits.Path(), lambda p: np.full(shape, p, np.uint8), space
    )
    assert DQN(Opaque(env)).learn(40).sb3.q_net.features_extractor.layers[0].in_channels == channels


def test_a_changed_option_keeps_the_weights_and_the_replayed_steps():
    agent = DQN(Opaque(habits.Path()), layers=4, options={"learning_starts": 0}, seed=0).learn(64)
    before, latest = agent.state_dict(), agent.sb3.replay_buffer.observations[24:64].copy()
    agent.options["buffer_size"], agent.learning_rate = 40, 0.5
    np.testing.assert_equal(agent.learn(0).state_dict(), before)
    assert np.array_equal(agent.sb3.replay_buffer.observations, latest)
    assert agent.learn(32).sb3.policy.optimizer.param_groups[0]["lr"] == 0.5
