import numpy as np
import pandas as pd
import pytest

from kancil.applicants.cohort import synthetic_cohort
from kancil.applicants.encoding import Encoding


def test_the_cohort_is_seeded_and_on_indonesian_scales():
    table = synthetic_cohort().table
    assert list(table) == ["NIM", "IP", "SKS", "Beasiswa"]
    assert table.equals(synthetic_cohort().table)
    assert not table.equals(synthetic_cohort(seed=1).table)
    assert table.NIM.is_unique
    assert table.IP.between(0, 4).all()
    assert table.SKS.between(9, 24).all()
    assert table.SKS[table.IP < 3].max() == 21


def test_labels_follow_the_stated_probabilities():
    cohort = synthetic_cohort(20_000)
    for group in np.array_split(np.argsort(cohort.probabilities), 5):
        chances, good = cohort.probabilities[group], cohort.table.Beasiswa[group] == "Ya"
        assert abs(good.sum() - chances.sum()) < 4 * np.sqrt(chances @ (1 - chances))


def test_blanks_and_categories_are_encoded_as_in_the_first_table():
    first = pd.DataFrame({"IP": [2.0, np.nan, 3.0], "Prodi": ["TI", "SI", np.nan]})
    encoding = Encoding(first)
    assert encoding.names == ["IP", "IP is blank", "Prodi=SI", "Prodi=TI"]
    assert encoding.encode(first).tolist() == [[2, 0, 0, 1], [2.5, 1, 1, 0], [3, 0, 0, 0]]
    later = pd.DataFrame({"Prodi": ["Hukum"], "IP": [np.nan]})
    assert encoding.encode(later).tolist() == [[2.5, 1, 0, 0]]


@pytest.mark.parametrize(("cell", "cause"), [("high", "must hold numbers"), (1e39, "beyond")])
def test_a_column_that_cannot_be_encoded_is_named(cell, cause):
    with pytest.raises(ValueError, match=f"IP .*{cause}"):
        Encoding(pd.DataFrame({"IP": [3.0]})).encode(pd.DataFrame({"IP": [cell]}))
