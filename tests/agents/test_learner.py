import signal
from functools import cache

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kancil
from kancil.agents import AGENTS, Decay, Learner, QLearning, Sarsa, make
from tests.toys import Opaque, TableEnv, both_ways, paying_loop

LEARNERS = [
    name
    for name, cls in AGENTS.items()
    if issubclass(cls, Learner) and cls.__module__.startswith("kancil")
]
# Off-policy, on-policy with a rule that reads the temperature, and a learned policy.
WITH_SOFTMAX = ["q-learning", "expected-sarsa", "reinforce"]
# A rule meets endings, time limits and illegal actions.
FOR_EVERY_RULE = [
    ("kancil/Maze-v0", {"maze": "4x3"}),
    ("kancil/Maze-v0", {"maze": "cliff", "slip": 0.2, "max_episode_steps": 30}),
    ("kancil/Gambler-v0", {}),
]
# It never sees how observations are numbered, or how a long row of outcomes is sampled.
FOR_THE_WORLD = [
    ("kancil/Maze-v0", {"maze": "5x5", "observation": "coordinates"}),
    ("kancil/CarRental-v0", {}),
]
made_once = cache(gym.make)  # the car rental's model takes longer to build than to learn in


@pytest.mark.parametrize(
    ("env_id", "arguments", "name"),
    [
        *(
            (*env, name)
            for env in FOR_EVERY_RULE
            for name in LEARNERS
            if not AGENTS[name].needs_a_model
        ),
        *((*env, name) for env in FOR_THE_WORLD for name in ("q-learning", "sarsa", "dyna-q")),
    ],
)
def test_both_loops_learn_the_same_table(name, env_id, arguments):
    fast, slow = (make(name, env, seed=3) for env in both_ways(made_once(env_id, **arguments)))
    assert fast.compiled and not slow.compiled
    fast.learn(1000)
    slow.learn(300).learn(700)
    assert np.array_equal(fast.q, slow.q)
    assert np.array_equal(fast.episodes.rows, slow.episodes.rows)
    assert fast.q[np.isfinite(fast.q)].any()


@pytest.mark.parametrize("name", WITH_SOFTMAX)
def test_softmax_is_the_same_in_both_loops_and_legal(name):
    env = gym.make("kancil/Gambler-v0")
    fast, slow = (make(name, each, seed=3, exploration="softmax") for each in both_ways(env))
    assert fast.learn(1000).compiled
    assert np.array_equal(fast.q, slow.learn(300).learn(700).q)
    assert fast.visits[~env.unwrapped.mdp.legal].sum() == 0


@given(st.lists(st.integers(0, 3000), max_size=5), st.integers(0, 2**40))
def test_pausing_changes_nothing(pieces, seed):
    env = gym.make("FrozenLake-v1")
    whole, paused = Sarsa(env, seed=seed).learn(sum(pieces)), Sarsa(env, seed=seed)
    for piece in pieces:
        paused.learn(piece)
    assert np.array_equal(whole.q, paused.q)
    assert whole.steps == paused.steps == whole.visits.sum()


@pytest.mark.parametrize("cls", [QLearning, Sarsa])
@pytest.mark.parametrize("limit", [1, 3])
def test_a_time_limit_is_not_an_ending(cls, limit):
    for env in both_ways(gym.wrappers.TimeLimit(paying_loop(), limit)):
        agent = cls(env, gamma=0.9, alpha=0.5, seed=0).learn(900)
        assert agent.q[0, 0] == pytest.approx(10)
        assert agent.episodes.returns.tolist() == [limit] * (900 // limit)
        assert agent.episodes.ends[-1] == agent.episodes.lengths.sum() == 900


@pytest.mark.parametrize("cls", [QLearning, Sarsa])
def test_termination_wins_when_both_flags_are_set(cls):
    for env in both_ways(gym.wrappers.TimeLimit(paying_loop(terminates=True), 1)):
        assert cls(env, gamma=0.9, seed=0).learn(500).q[0, 0] == pytest.approx(1)


def test_a_random_last_reward_is_averaged():
    for env in both_ways(TableEnv({0: {0: [(0.5, 0, 0.0, True), (0.5, 0, 10.0, True)]}})):
        agent = QLearning(env, alpha=Decay(half_life=1), seed=0).learn(4000)
        assert set(agent.episodes.returns) == {0, 10}
        assert agent.q[0, 0] == pytest.approx(agent.episodes.returns.mean())


def test_ties_are_broken_at_random():
    env = gym.make("FrozenLake-v1", is_slippery=False)
    for seed in range(20):
        assert QLearning(env, epsilon=0.0, seed=seed).learn(20_000).episodes.returns.max() == 1


def test_spaces_need_not_start_at_zero():
    table = {
        5: {-1: [(1.0, 5, 0.0, True)], 0: [(1.0, 6, 0.0, False)]},
        6: {-1: [(1.0, 5, 1.0, True)], 0: [(1.0, 5, 0.0, True)]},
    }
    for env in both_ways(TableEnv(table)):
        agent = QLearning(env, gamma=0.5, seed=np.int64(3)).learn(500)
        assert agent.predict(np.array([5, 6]), deterministic=True)[0].tolist() == [0, -1]
        assert kancil.score(agent, env).value == 0.5


def test_exploring_is_independent_of_the_environments_luck():
    # With one stream for both, each action would always meet the same outcome.
    coin = [(0.5, 0, 0.0, True), (0.5, 0, 1.0, True)]
    agent = QLearning(
        Opaque(TableEnv({0: {0: coin, 1: coin}})), epsilon=1, alpha=Decay(half_life=1), seed=7
    )
    assert agent.learn(4000).q[0] == pytest.approx([0.5, 0.5], abs=0.05)


def test_scoring_and_predicting_leave_learning_alone():
    for env in both_ways(gym.make("FrozenLake-v1")):
        expected = QLearning(env, seed=1).learn(4000).q
        agent = QLearning(env, seed=1).learn(2003)
        kancil.score(agent, env, episodes=5)
        agent.predict(0)
        assert np.array_equal(agent.learn(1997).q, expected)


def test_an_episode_that_someone_else_disturbed_is_not_continued():
    chain = {state: {0: [(1.0, (state + 1) % 4, float(state), state == 3)]} for state in range(4)}
    env = Opaque(TableEnv(chain))
    agent = QLearning(env, gamma=0, alpha=1, seed=0).learn(2)
    env.reset()
    assert agent.learn(2).q[:, 0].tolist() == [0, 1, 0, 0]
    assert agent.visits[:, 0].tolist() == [2, 2, 0, 0]


def test_a_recording_wrapper_sees_every_episode():
    env = gym.wrappers.RecordEpisodeStatistics(gym.make("FrozenLake-v1"))
    agent = QLearning(env, seed=0).learn(500)
    assert env.episode_count == len(agent.episodes) > 0


@pytest.mark.parametrize("name", LEARNERS)
def test_illegal_actions_are_never_taken(name):
    env = gym.make("kancil/Gambler-v0")
    legal = env.unwrapped.mdp.legal
    agent = make(name, env, gamma=1, seed=0).learn(20_000)
    assert agent.visits[~legal].sum() == 0
    states = np.tile(np.arange(1, 100), 20)
    assert legal[states, agent.predict(states)[0]].all()


def test_predict_explores_at_the_set_rate():
    agent = QLearning(gym.make("FrozenLake-v1"), epsilon=0.2, seed=0)
    agent.q[0, 2] = 1
    assert agent.predict(0, deterministic=True) == (2, None)
    assert type(agent.predict(np.int64(0))[0]) is int
    shares = np.bincount(agent.predict(np.zeros(20_000, dtype=int))[0]) / 20_000
    assert shares == pytest.approx([0.05, 0.05, 0.85, 0.05], abs=0.01)


def test_learning_explores_at_the_set_rate():
    arms = {0: {action: [(1.0, 0, float(action == 2), True)] for action in range(4)}}
    agent = QLearning(TableEnv(arms), epsilon=0.2, seed=0).learn(200_000)
    assert agent.visits[0] / 200_000 == pytest.approx([0.05, 0.05, 0.85, 0.05], abs=0.005)


@pytest.mark.parametrize(("per", "second_alpha"), [("visit", 0.4), ("step", 0.4), ("episode", 0.6)])
def test_decay_follows_its_formula(per, second_alpha):
    alpha = Decay(0.6, 0.2, half_life=1, per=per)
    agent = QLearning(paying_loop(), gamma=0, alpha=alpha, seed=0).learn(2)
    assert agent.q[0, 0] == pytest.approx(0.6 + second_alpha * 0.4)


def test_ctrl_c_leaves_an_agent_that_can_carry_on():
    env = gym.make("Taxi-v4")
    agent = QLearning(env, seed=0).learn(1)
    previous = signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.setitimer(signal.ITIMER_REAL, 0.1, 1)  # again, if a finaliser swallows the first
    try:
        with pytest.raises(KeyboardInterrupt):
            agent.learn(10**12)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    agent.learn(1000)
    assert np.array_equal(agent.q, QLearning(env, seed=0).learn(agent.steps).q)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alpha": 1.5}, "alpha must be a number from 0 to 1"),
        ({"epsilon": Decay(2, 0)}, "epsilon must be"),
        ({"epsilon": {"begin": 1}}, "Unknown part of epsilon 'begin'"),
        ({"gamma": float("nan")}, "gamma must be"),
        ({"seed": -1}, "seed must be"),
        ({"alfa": 0.1}, "Did you mean 'alpha'"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        make("sarsa", gym.make("FrozenLake-v1"), **settings)


@pytest.mark.parametrize("observation", [-1, 16, 0.5, [[1, 2]]])
def test_a_foreign_observation_is_refused(observation):
    with pytest.raises(ValueError, match="observation"):
        QLearning(gym.make("FrozenLake-v1")).predict(observation)


def test_a_reward_that_is_not_a_number_is_refused():
    env = gym.wrappers.TransformReward(gym.make("FrozenLake-v1"), lambda _: float("nan"))
    with pytest.raises(ValueError, match="reward nan"):
        QLearning(env).learn(1)
