from kancil.rendering.numbers import short_number


def test_a_number_is_rounded_only_once():
    assert short_number(0.7053) == "0.71"
