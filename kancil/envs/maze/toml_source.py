"""What tomllib does not offer: where a value stands in the text, and a limit on its work."""

import re
from itertools import islice

_STRING_OR_COMMENT = r"""
    '''.*?(?:'''|\Z)
  | "{3}(?:\\.|[^\\"]++|"(?!""))*+(?:"{3})?
  | '[^'\n]*+'?
  | "(?:\\.|[^\\"\n]++)*+"?
  | \#[^\n]*+
"""
_TOKEN = re.compile(_STRING_OR_COMMENT + r"| [\w-]++ | \S", re.VERBOSE | re.DOTALL)
_AFTER_KEY = re.compile(r"[ \t]*[=.\]]")

MAX_TOKENS = 20_000  # a list of rows and a wind for the largest maze need 8,200
MAX_DOTS = 1_000  # tomllib needs memory that grows with the square of the dots in a key


def is_too_complex(text: str) -> bool:
    tokens = [token[0] for token in islice(_TOKEN.finditer(text), MAX_TOKENS + 1)]
    return len(tokens) > MAX_TOKENS or tokens.count(".") > MAX_DOTS


def find_key(text: str, key: tuple[str, ...]) -> int:
    """The position of the last part of a key such as ("cells", "A", "reward")."""
    position, tokens = 0, _TOKEN.finditer(text)
    for part in key:
        for token in tokens:
            if token[0].strip("\"'") == part and _AFTER_KEY.match(text, token.end()):
                position = token.start()
                break
    return position


def find_line(text: str, key: str, lines: list[str], column: int) -> int:
    """The position of a column in the last of `lines`, which begin the value of `key`."""
    key_position = find_key(text, (key,))
    after_key = list(_TOKEN.finditer(text, key_position))[1:]
    strings = [token for token in after_key if token[0][0] in "\"'"]
    if after_key[1][0] == "[":
        position, lines = strings[len(lines) - 1].start() + 1, lines[-1:]
    else:
        position = strings[0].start() + 1
        if text.startswith(("'''\n", '"""\n'), position - 1):
            position += 3  # TOML drops a line break that follows the opening quotes
    found = position
    for line in lines:
        found = text.find(line, position)
        if found < 0:  # it was typed with escapes
            return key_position
        position = found + len(line) + 1
    return found + column


def line_and_column(text: str, position: int) -> tuple[int, int]:
    return text.count("\n", 0, position) + 1, position - text.rfind("\n", 0, position)
