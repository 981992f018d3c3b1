from string import Formatter

import pytest

from kancil.texts import Language, catalogue, say


def fields(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name}


@pytest.mark.parametrize("topic", ["", "working-"])
def test_both_catalogues_have_the_same_texts_with_the_same_fields(topic):
    english, indonesian = (
        {key: fields(text) for key, text in catalogue(topic + code).items()}
        for code in ("en", "id")
    )
    assert english == indonesian


def test_a_phrase_is_said_again_with_its_parts_and_numbers():
    phrase = say("tie_summary", tie=say("tie", count=1200, places=1))
    assert phrase.startswith("Tie at the quota's edge: 1,200 applicants for 1 place.")
    assert Language("id").show(phrase).startswith("Seri di batas kuota: 1.200 pendaftar")
