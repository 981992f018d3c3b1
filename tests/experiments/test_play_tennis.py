import pytest

from experiments.play_tennis import main


def test_the_published_numbers_come_out(tmp_path):
    found = main(out=tmp_path)
    assert found["entropy"] == pytest.approx(0.940286, abs=1e-6)
    assert found["gain"] == pytest.approx([0.246750, 0.029223, 0.151836, 0.048127], abs=1e-6)
    assert found["gain ratio"] == pytest.approx([0.156428, 0.018773, 0.151836, 0.048849], abs=1e-6)
    assert found["P(no)"] == pytest.approx(0.795417, abs=1e-6)
    assert (tmp_path / "tree.png").stat().st_size > 0
