import sys
import time
from pathlib import Path

import gymnasium as gym
import pytest

from kancil.checking import running
from kancil.checking.running import StopProgram, make_as_meant
from tests.checking.programs import notebook


def run_file(path, make):
    cells = running.cells_of(path)
    with running.unattended(cells), running.making_with(make), running.as_main(path) as variables:
        return variables, running.run_cells(cells, variables)


def test_a_game_loop_does_not_wait_for_its_frames(tmp_path):
    pytest.importorskip("pygame")
    (file := tmp_path / "game.py").write_text("import pygame\nwaited = pygame.time.wait(500)")
    variables, errors = run_file(file, gym.make)
    assert not errors and not variables["waited"]


def test_a_notebook_runs_with_nobody_there(tmp_path):
    file, sleep, make = tmp_path / "work.ipynb", time.sleep, gym.make
    cells = [
        "!pip install nothing \\\n  more\n%matplotlib inline\nimport gym, time, seaborn\nfrom google.colab import drive",
        "%%bash\nexit 1",
        "%%time\ntime.sleep(1000)\n%time answer = input()\nrest = (7\n  % 4)",
        "import matplotlib\nmatplotlib.use('TkAgg')\nimport matplotlib.pyplot as plt\nplt.plot([1])\nplt.show()\nplt.close()",
        "1 / 0",
        "env = gym.make('FrozenLake-v0', render_mode='human')\nmany = gym.make_vec('CartPole-v1', 2)",
    ]
    file.write_text(notebook(*cells))
    ids = []
    variables, errors = run_file(
        file, lambda id, **more: ids.append(id) or make_as_meant(id, **more)
    )
    assert [type(each) for each in errors] == [ZeroDivisionError]
    assert ids == ["FrozenLake-v0", "CartPole-v1", "CartPole-v1"]
    assert (variables["rest"], variables["env"].spec.id) == (3, "FrozenLake-v1")
    assert variables["env"].render_mode is None
    assert (time.sleep, gym.make) == (sleep, make) and "seaborn" not in sys.modules


def test_a_script_is_the_main_program_until_it_is_stopped(tmp_path):
    def stop(id):
        raise StopProgram

    Path(tmp_path, "neighbour.py").write_text("from gymnasium import make")
    text = "import neighbour\nname = __name__\ntry:\n    neighbour.make('X')\nexcept Exception:\n    pass\nname = 0"
    (file := tmp_path / "work.py").write_text(text, "utf-8-sig")
    variables, errors = run_file(file, stop)
    assert (variables["name"], errors) == ("__main__", []) and "neighbour" not in sys.modules
    (file := tmp_path / "broken.ipynb").write_text("[1]")
    with pytest.raises(ValueError, match="not a notebook"):
        run_file(file, stop)
