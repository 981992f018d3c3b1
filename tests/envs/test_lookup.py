import gymnasium as gym
import pytest

from kancil.envs import make_env
from kancil.planning import MDP


def test_the_three_kinds_of_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "garden").write_text("S.G")
    (tmp_path / "cliff").mkdir()
    assert make_env("FrozenLake-v1", map_name="8x8").observation_space.n == 64
    assert make_env("kancil:kancil/Maze-v0", maze="dyna").observation_space.n == 54
    assert make_env("cliff", slip=0.5, max_episode_steps=9).unwrapped.maze.slip == 0.5
    assert make_env("garden").observation_space.n == 3
    assert make_env(tmp_path / "garden").observation_space.n == 3


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "args", "message"),
    [
        ("clasic", {}, "Did you mean 'classic'"),
        ("four_rooms", {}, "Did you mean 'four-rooms'"),
        ("FrozenLak-v1", {}, "Did you mean 'FrozenLake-v1'"),
        ("cartpole", {}, "Did you mean 'CartPole-v1'"),
        ("gambler", {}, "Did you mean 'kancil/Gambler-v0'"),
        ("Taxi-v3", {}, "Taxi-v4"),
        ("Taxi-v9", {}, "Taxi-v4"),
        ("Taxi", {}, "Taxi-v4"),
        ("", {}, "a built-in maze: classic"),
        ("what is this?", {}, "a built-in maze: classic"),
        ("missing.toml", {}, "missing.toml does not exist"),
        ("mazes/missing", {}, "a maze file that exists"),
        (r"C:\mazes\missing", {}, "a maze file that exists"),
        ("no_such_module:Thing-v0", {}, "No module named 'no_such_module'"),
        ("classic", {"slipp": 0.1}, "Did you mean 'slip'"),
        ("classic", {"slip": "high"}, "slip must be a number"),
        ("classic", {"maze": "dyna"}, "is a maze already"),
        ("classic", {"max_episode_steps": 0}, "max_episode_steps must be"),
        ("FrozenLake-v1", {"slippery": False}, "Did you mean 'is_slippery'"),
        ("FrozenLake-v1", {"map_name": "9x9"}, "FrozenLake-v1 with map_name='9x9'"),
        ("FrozenLake-v1", {"is_slippery": "flase"}, "is_slippery must be true or false"),
        ("FrozenLake-v1", {"render_mode": "rgb"}, "render mode 'rgb'"),
        ("classic", {"render_mode": "rgb"}, "render mode 'rgb'"),
    ],
)
def test_mistakes_become_one_clear_error(name, args, message):
    with pytest.raises(ValueError, match=message):
        make_env(name, **args)


@pytest.mark.parametrize(
    ("name", "own"), [("kancil/Maze-v0", {"maze": "4x4"}), ("kancil/CarRental-v0", {})]
)
def test_the_users_time_limit_replaces_a_shorter_one(name, own):
    env = gym.make(name, max_episode_steps=2000, **own)
    assert MDP.from_env(env).time_limit == MDP.from_env(gym.make(env.spec)).time_limit == 2000
    env.reset(seed=0)
    action = 1 if own else 5  # into a wall; move no car
    assert [env.step(action)[3] for _ in range(2000)].index(True) == 1999
    assert MDP.from_env(gym.make(name, max_episode_steps=2000, time_limit=7)).time_limit == 7
