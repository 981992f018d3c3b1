"""What offices and students read, in each language. A topic's files hold the same keys."""

import tomllib
from functools import cache
from importlib.resources import files
from numbers import Integral, Real
from string import Formatter
from typing import Any

from kancil.checks import one_of

LANGUAGES = ("en", "id")


class Phrase(str):
    """English text that a `Language` can say again."""

    key: str
    details: dict[str, Any]


class Language(Formatter):
    """Fills in a catalogue's texts. `{count:row|rows}` gives "1 row" or "2 rows"."""

    def __init__(self, code: str, topic: str = "") -> None:
        self.code = one_of("language", code.lower(), LANGUAGES)
        self._texts = catalogue(self.code) | catalogue(topic + self.code)
        self._marks = str.maketrans(",.", self._texts["thousands"] + self._texts["decimals"])

    def __call__(self, key: str, /, **details: object) -> str:
        return self.vformat(self._texts[key], (), details)

    def show(self, value: object, form: str = "") -> str:
        if isinstance(value, Phrase):
            return self(value.key, **value.details)
        if isinstance(value, list):
            return ", ".join(map(self.show, value))
        if "|" in form:
            return f"{self.show(value)} {form.split('|')[int(value != 1)]}"
        if isinstance(value, float | Real):
            usual = "," if isinstance(value, Integral) else ",.12g"
            return format(value, form or usual).translate(self._marks)
        return str(value)

    def format_field(self, value: object, format_spec: str) -> str:
        return self.show(value, format_spec)


@cache
def catalogue(code: str) -> dict[str, str]:
    return tomllib.loads(files(__name__).joinpath(f"{code}.toml").read_text("utf-8"))


def say(key: str, /, **details: object) -> Phrase:
    phrase = Phrase(Language("en")(key, **details))
    phrase.key, phrase.details = key, details
    return phrase
