from types import SimpleNamespace

import numpy as np
import pytest

from experiments.steer_evolution import Fixed, OneFifth, main, tune
from kancil.envs.genetic import GeneticEnv, Setting
from kancil.evolution import Generation


def test_a_small_study_gives_means_leads_and_a_figure(tmp_path):
    result = main("onemax", 100, 10, 100, steps=2000, runs=20, jobs=1, out=tmp_path)
    means, leads = result["means"], result["leads"]
    assert list(means) == ["learned", "best fixed", "one-fifth"]
    assert all(0 < low < mean < high < 100 for mean, low, high in means.values())
    for rival in ("best fixed", "one-fifth"):
        assert leads[rival][0] == pytest.approx(means["learned"][0] - means[rival][0])
    assert (tmp_path / "controllers.png").stat().st_size > 0
    with pytest.raises(ValueError, match="already exists"):
        main(out=tmp_path)


def test_tuning_prefers_a_sound_rate_to_random_search():
    env = GeneticEnv("onemax", size=32, evaluations=300, actions="box")
    random_search, sound = Fixed(Setting(16, 1, 8)), Fixed(Setting(1, 1, 8))
    assert tune(env, [random_search, sound, random_search], runs=20, first_seed=0) is sound


@pytest.mark.parametrize(
    ("trial", "winners", "mutations"),
    [("child", 0, 1), ("child", 1, 2), ("child", 2, 4), ("generation", 1, 16)],
)
def test_the_one_fifth_rule_holds_still_at_one_success_in_five(trial, winners, mutations):
    rule = OneFifth(Setting(2, 1, 8), factor=16, trial=trial)
    assert rule(None, SimpleNamespace(generation=0)) == (2, 1, 8)
    history = [Generation(0, 6, 0, 0, 1), Generation(1, 11, 1, 0, 1)]
    run = SimpleNamespace(generation=1, history=history, fitness=np.arange(6) < winners)
    assert rule(None, run) == pytest.approx((mutations, 1, 8))
