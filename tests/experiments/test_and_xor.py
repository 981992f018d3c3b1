import pytest

from experiments.and_xor import main


def test_only_hidden_layers_learn_xor_and_the_epochs_are_the_textbooks(tmp_path):
    results = main(out=tmp_path)
    assert results["XOR", "binary", "Backprop"]["epochs"] == 2891
    assert results["XOR", "bipolar", "Backprop"]["epochs"] == 387
    for (gate, coding, name), result in results.items():
        has_hidden_layer = name in ("Backprop", "Quickprop")
        can_learn = has_hidden_layer or (gate == "AND" and (coding, name) != ("binary", "Hebb"))
        assert (result["right"] == 4) == can_learn
    assert (tmp_path / "boundaries.png").stat().st_size > 0
    with pytest.raises(ValueError, match="already exists"):
        main(out=tmp_path)
