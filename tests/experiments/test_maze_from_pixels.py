import pytest

from experiments.maze_from_pixels import main


def test_the_maze_is_solved_from_pixels_and_the_figure_is_kept(tmp_path):
    assert main(steps=6000, seeds=1, checkpoints=2, out=tmp_path) == [pytest.approx(0, abs=1e-6)]
    assert (tmp_path / "curves.png").stat().st_size > 0
    with pytest.raises(ValueError, match="already exists"):
        main(out=tmp_path)
