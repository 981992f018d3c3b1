import pandas as pd
import pytest

from experiments.temperament_quiz import TEMPERAMENTS, main, mark


def test_the_larger_pair_beats_the_largest_score():
    sheets = pd.DataFrame([[10, 10, 19, 1], [9, 12, 19, 0], [19, 0, 11, 10], [19, 0, 10, 11]])
    assert mark(sheets).tolist() == TEMPERAMENTS


@pytest.mark.parametrize("seed", range(3))
def test_differences_give_the_rule_itself_and_scores_only_come_close(tmp_path, seed):
    found = main(seed=seed, out=tmp_path)
    assert found["differences"] == {"rules": 4, "accuracy": 1.0}
    assert found["scores"]["rules"] > 4
    assert 0.85 < found["scores"]["accuracy"] < 1
    assert (tmp_path / "tree.png").stat().st_size > 0
