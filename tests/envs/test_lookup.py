import pytest

from kancil.envs import make_env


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
